"""A save is whole, and stays whole."""

import copy
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import joblib
import pytest

from foretree import Model, SnapshotError
from foretree.snapshots.directory import StateDirectory
from foretree.snapshots.folder import GENERATIONS
from tests.core.snapshots.test_directory import claimed, files


def shop(tag, shards):
    model = Model(shards=shards, frozen=True).fit([tag, n] for n in range(12))
    model.set_items([{"item": tag, "price": 5}])
    return model


def contents(model):
    return sorted(model.sessions()), model.catalogue.describe(["old", "new"])


def copies_at_every_step(save, state, monkeypatch):
    """The directory as a crash would leave it, before each rename and deletion of a save."""
    copies = []

    def watched(usual):
        def step(*arguments, **keywords):
            copies.append(shutil.copytree(state, state.with_name(f"crash-{len(copies)}")))
            return usual(*arguments, **keywords)

        return step

    with monkeypatch.context() as patch:
        for name in "replace", "rename", "unlink":
            patch.setattr(os, name, watched(getattr(os, name)))
        save(state)
    return copies


@pytest.mark.parametrize(("old_shards", "new_shards"), [(3, 2), (1, 2)])
def test_a_crash_at_any_step_leaves_the_old_model_or_the_new(
    old_shards, new_shards, tmp_path, monkeypatch
):
    old, new, state = shop("old", old_shards), shop("new", new_shards), tmp_path / "state"
    old.save(state)
    outcomes = []
    for crashed in copies_at_every_step(new.save, state, monkeypatch):
        found = contents(Model.load(crashed))
        with StateDirectory(crashed).lock(shared=True):
            assert contents(Model.load(crashed)) == found
        assert not (crashed / "committed").exists()
        outcomes.append([contents(old), contents(new)].index(found))
    assert outcomes == sorted(outcomes) and set(outcomes) == {0, 1}


def test_ctrl_c_during_a_first_save_leaves_no_piece_that_loads(tmp_path, monkeypatch):
    replace, manifests = os.replace, count()

    def interrupt_at_the_second_shard(source, target):
        if str(target).endswith(".manifest") and next(manifests):
            raise KeyboardInterrupt
        replace(source, target)

    monkeypatch.setattr(os, "replace", interrupt_at_the_second_shard)
    with pytest.raises(KeyboardInterrupt):
        shop("new", 6).save(tmp_path)
    with pytest.raises(SnapshotError, match="no snapshot"):
        Model.load(tmp_path)


def test_loading_during_saves_gives_one_whole_model_and_reports_no_damage(tmp_path, caplog):
    model = Model(shards=3, frozen=True)

    def save(turn):
        # The erasure makes each save delete every generation before it.
        model.forget(turn - 1)
        model.add(["visit"], visitor=turn)
        model.fit([[f"turn {turn}"]] * 6).save(tmp_path)

    save(0)
    with ThreadPoolExecutor(1) as pool:
        saves = pool.map(save, range(1, 25))
        while len(sessions := Model.load(tmp_path).sessions()) < 25 * 6:
            assert len(sessions) % 6 == sessions.count(["visit"]) == 1
        list(saves)
    assert not caplog.text


@pytest.mark.parametrize("by_service", [False, True])
def test_a_damaged_part_is_noticed_and_written_again(by_service, tmp_path, caplog):
    model = shop("old", 1)
    model.save(tmp_path)
    for victim in tmp_path.glob("*/owner-*/*.part"):
        victim.write_bytes(victim.read_bytes()[:-1] + bytes([victim.read_bytes()[-1] ^ 1]))
    if by_service:
        claimed(tmp_path).save(model.store, "0", model.profile(), model.catalogue)
    else:
        model.save(tmp_path)
    assert "writing it again" in caplog.text
    assert contents(Model.load(tmp_path)) == contents(model)


def test_forgetting_an_unknown_visitor_keeps_the_generations(tmp_path):
    model = Model(frozen=True)
    for turn in range(GENERATIONS):
        model.add(["a"], visitor=turn)
        model.save(tmp_path)
    model.forget("nobody")
    model.save(tmp_path)
    assert len(files(tmp_path, "*.manifest")) == GENERATIONS
    model.forget(0)
    model.save(tmp_path)
    assert len(files(tmp_path, "*.manifest")) == 1


def test_availability_is_saved(tmp_path):
    model = Model().fit([["a", "gone"], ["a", "b"]])
    model.set_available(["gone"], False)
    model.save(tmp_path)
    assert [item for item, _ in Model.load(tmp_path).predict(["a"], exclude_seen=True)] == ["b"]
    Model().fit([["a", "gone"]]).save(tmp_path)
    assert Model.load(tmp_path).predict(["a"], exclude_seen=True)[0].item == "gone"


def test_shards_that_different_processes_saved_load_together(tmp_path):
    for name, sessions in ("0", [["a", "b"], ["c"]]), ("1", [["c", "d", "a"]]):
        model = Model(shards=0)
        model.store.attach(name, Model().store.shards["0"])
        claimed(tmp_path, name).save(model.fit(sessions).store, name, model.profile())
    for _ in range(2):
        model = Model.load(tmp_path)
        assert model.sessions() == [["a", "b"], ["c"], ["c", "d", "a"]]
        model.save(tmp_path)


def through_joblib(model, tmp_path):
    joblib.dump(model, tmp_path / "model")
    return joblib.load(tmp_path / "model")


@pytest.mark.parametrize(
    "copied",
    [lambda m, _: pickle.loads(pickle.dumps(m)), lambda m, _: copy.deepcopy(m), through_joblib],
)
def test_a_copy_answers_alike_and_learns_apart(copied, tmp_path):
    model = Model(shards=2, min_visitors=2).fit([n % 7, n % 5, n % 3] for n in range(300))
    model.add([1], visitor="ann", action="cart")
    model.set_items([{"item": "new", "price": 5}])
    twin = copied(model, tmp_path)
    assert (twin.options, contents(twin)) == (model.options, contents(model))
    assert twin.predict([1, 2]) == model.predict([1, 2])
    twin.add([2], visitor="ann")
    assert twin.history("ann")[0].actions == ["cart", "view"]
    assert model.trail(visitor="ann") == ["1"]
