import errno
import os
import shutil
from random import Random

import pytest
from xxhash import xxh3_128_digest

from foretree import Model, SnapshotError
from foretree.errors import DamagedSnapshotError, FencedError
from foretree.records import Record
from foretree.snapshots.directory import StateDirectory
from foretree.snapshots.folder import GENERATIONS, Folder
from foretree.snapshots.format import MAGIC, VERSION
from foretree.store.shard import Position, Shard


def files(path, pattern="*.*"):
    return sorted(path.glob(f"shard-*/owner-*/{pattern}"))


def resealed(payload, version=VERSION):
    checked = version.to_bytes(4, "little") + payload
    return MAGIC + xxh3_128_digest(checked) + checked


def claimed(path, name="0"):
    state = StateDirectory(path)
    state.claim(name)
    return state


def test_options_weights_and_answers_survive_a_reload(tmp_path):
    random = Random(0)
    sessions = [[random.randrange(20) for _ in range(6)] for _ in range(500)]
    model = Model(shards=2, min_visitors=2, max_age=60).fit(sessions)
    model.save(tmp_path)
    loaded = Model.load(tmp_path)
    assert loaded.options == model.options
    assert loaded.predict_many(sessions) == model.predict_many(sessions)
    assert Model.load(tmp_path, max_events=60).stats()["0"].sessions == 10


def test_a_snapshot_writes_what_changed_and_keeps_a_few_generations(tmp_path):
    model = Model(frozen=True).fit([n % 999, n % 71, n % 5] for n in range(200_000))
    state = claimed(tmp_path)
    whole = state.save(model.store, "0", model.profile())
    assert state.save(model.store, "0", model.profile()) == 0
    model = Model.load(tmp_path)
    for item in "abcde":
        model.add([item])
        assert 0 < state.save(model.store, "0", model.profile()) < whole / 10
    assert len(files(tmp_path, "*.manifest")) == GENERATIONS
    assert Model.load(tmp_path).sessions() == model.sessions()


@pytest.mark.parametrize("suffix", [".manifest", ".part"])
@pytest.mark.parametrize("harm", [os.remove, lambda file: os.truncate(file, 30)])
def test_a_damaged_generation_gives_way_to_the_one_before(suffix, harm, tmp_path, caplog):
    model = Model().fit([["old"]])
    model.save(tmp_path)
    before = {file.name for file in files(tmp_path)}
    model.fit([["new"]]).save(tmp_path)
    victim = next(file for file in files(tmp_path, f"*{suffix}") if file.name not in before)
    harm(victim)
    recovered = Model.load(tmp_path)
    assert recovered.sessions() == [["old"]]
    assert victim.name in caplog.text or (harm, suffix) == (os.remove, ".manifest")
    recovered.fit([["new"]]).save(tmp_path)
    assert Model.load(tmp_path).sessions() == [["old"], ["new"]]


def test_with_no_sound_generation_loading_fails_and_names_the_file(tmp_path):
    Model().fit([["a"]]).save(tmp_path)
    victim = files(tmp_path, "*.part")[0]
    victim.write_bytes(victim.read_bytes()[:-1] + b"?")
    with pytest.raises(DamagedSnapshotError, match=victim.name):
        Model.load(tmp_path)


def test_a_newer_format_is_refused_even_when_an_older_generation_would_do(tmp_path):
    model = Model().fit([["a"]])
    model.save(tmp_path)
    model.fit([["b"]]).save(tmp_path)
    files(tmp_path, "*.manifest")[-1].write_bytes(resealed(b"anything", VERSION + 1))
    with pytest.raises(SnapshotError, match="upgrade foretree"):
        Model.load(tmp_path)
    with pytest.raises(SnapshotError, match="upgrade foretree"):
        model.save(tmp_path)


def test_an_empty_directory_or_a_file_is_no_snapshot(tmp_path):
    (tmp_path / "file").touch()
    for path in tmp_path, tmp_path / "absent", tmp_path / "file":
        with pytest.raises(SnapshotError, match="no snapshot"):
            Model.load(path)
    with pytest.raises(SnapshotError, match="cannot write"):
        Model().save(tmp_path / "file")


@pytest.mark.parametrize("files_that_fit", range(6))
def test_a_full_disk_keeps_the_last_snapshot_and_no_litter(files_that_fit, tmp_path, monkeypatch):
    model = Model().fit([["old"]])
    model.save(tmp_path)
    before = [file.name for file in files(tmp_path)]
    model.add(["new"], session="s")
    room, replace = iter(range(files_that_fit)), os.replace

    def replace_while_there_is_room(source, target):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_while_there_is_room)
        with pytest.raises(SnapshotError, match="No space left"):
            model.save(tmp_path)
    assert [file.name for file in files(tmp_path)] == before
    assert Model.load(tmp_path).sessions() == [["old"]]
    model.save(tmp_path)
    assert Model.load(tmp_path).sessions() == [["old"], ["new"]]


@pytest.mark.parametrize("shared", [False, True])
def test_a_second_writer_is_refused(shared, tmp_path):
    refusal = pytest.raises(SnapshotError, match="another process")
    with StateDirectory(tmp_path).lock(shared), refusal:
        Model().save(tmp_path)
    Model().save(tmp_path)


def test_a_backup_copied_over_a_later_state_is_refused_and_not_picked_by_chance(tmp_path):
    state, model = tmp_path / "state", Model().fit([["old"]])
    model.save(state)
    backup = shutil.copytree(state, tmp_path / "backup")
    model.fit([["new"]]).save(state)
    shutil.copytree(backup, state, dirs_exist_ok=True)
    with pytest.raises(SnapshotError, match="more than one owner- folder"):
        Model.load(state)


def test_a_process_that_lost_a_shard_cannot_touch_its_snapshots(tmp_path):
    stale, current = Model().fit([["stale"]]), Model().fit([["current"]])
    loser = claimed(tmp_path)
    loser.save(stale.store, "0", stale.profile())
    claimed(tmp_path).save(current.store, "0", current.profile())
    with pytest.raises(FencedError):
        loser.save(stale.store, "0", stale.profile())
    assert Model.load(tmp_path).sessions() == [["current"]]


@pytest.mark.parametrize("step", ["manifests", "content"])
def test_a_shard_that_is_taken_away_amid_a_takeover_is_neither_empty_nor_damaged(
    step, tmp_path, monkeypatch
):
    Model().fit([["a"]]).save(tmp_path)
    strike_before(monkeypatch, step, lambda: claimed(tmp_path))
    store = Model(shards=0).store
    with pytest.raises(FencedError):
        StateDirectory(tmp_path).take_over(store, "0")
    assert not store.shards


def test_a_shard_that_changes_hands_just_then_is_listed(tmp_path, monkeypatch):
    Model(shards=2).fit([["a"], ["b"]]).save(tmp_path)
    strike_before(monkeypatch, "manifests", lambda: [claimed(tmp_path, name) for name in "01"])
    assert StateDirectory(tmp_path).shard_names() == ["0", "1"]


def strike_before(monkeypatch, method, rival):
    """Let a rival act just before the next call of that method of a folder."""
    usual = getattr(Folder, method)

    def late(*arguments):
        monkeypatch.undo()
        rival()
        return usual(*arguments)

    monkeypatch.setattr(Folder, method, late)


def test_saving_replaces_the_model_that_was_there(tmp_path):
    Model(shards=3).fit([["a"], ["b"], ["c"]]).save(tmp_path)
    Model().fit([["d"]]).save(tmp_path)
    assert Model.load(tmp_path).sessions() == [["d"]]


@pytest.mark.parametrize("max_events", [2, 100])
def test_no_file_holds_a_forgotten_visitors_items_even_if_already_evicted(max_events, tmp_path):
    model = Model(max_events=max_events)
    model.add(["/reset/token"], visitor="bob")
    model.save(tmp_path)
    assert any(b"/reset/token" in file.read_bytes() for file in files(tmp_path))
    model.fit([["a", "b"]]).save(tmp_path)
    model.forget("bob")
    model.save(tmp_path)
    assert not any(b"/reset/token" in file.read_bytes() for file in files(tmp_path))


def test_a_forget_reaches_a_warm_start_shard_whose_snapshot_missed_it(tmp_path):
    model = Model()
    model.add(["secret"], visitor="bob")
    model.save(tmp_path)
    model.store.attach("p0", Shard(Position(0)))
    model.trainer.learn("p0", [Record(forget="bob", time=5.0)], Position(1))
    assert model.sessions() == []
    claimed(tmp_path, "p0").save(model.store, "p0", model.profile())
    assert Model.load(tmp_path).sessions() == []
