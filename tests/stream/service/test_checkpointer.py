import errno
from contextlib import suppress

import pytest

from foretree import InputError, Model, SnapshotError
from foretree.snapshots.folder import Folder
from foretree_stream.service import checkpointer as checkpointer
from foretree_stream.settings import MODEL_DEFAULTS
from tests.stream.service.topics import wait_until_holding
from tests.support import wait_for


def files_hold(state, text):
    with suppress(FileNotFoundError):  # A snapshot is being written: look again.
        return any(text in file.read_bytes() for file in state.rglob("*") if file.is_file())
    return None


def test_a_forget_clears_memory_and_every_file_long_before_the_next_snapshot(
    start, client, state, monkeypatch
):
    monkeypatch.setattr(checkpointer, "PROMPT_SECONDS", 0.2)
    service = start(snapshot_interval=3_600, partitions=2)
    client.learn(["home", "diagnosis"], visitor="ann")
    client.learn(["home"], visitor="bob")
    wait_until_holding(service, [["home", "diagnosis"], ["home"]])
    service.snapshot()
    assert files_hold(state, b"diagnosis")

    client.forget("ann")
    wait_for(lambda: files_hold(state, b"diagnosis") is False)
    assert "diagnosis" not in service.model.store.vocabulary.names
    assert start(state=state.with_name("replayed")).model.sessions() == [["home"]]


def test_a_full_disk_shows_in_the_metrics_and_stops_nothing(start, client, state, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    service = start(snapshot_interval=0.1)
    client.learn(["a"])
    wait_until_holding(service, [["a"]])
    service.snapshot()
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", no_room)
        client.learn(["b"])
        wait_for(lambda: service.metrics.shards()["p0"]["failures"])
        wait_until_holding(service, [["a"], ["b"]])
        assert not service.unready()
        assert Model.load(state).sessions() == [["a"]]
    service.stop()
    assert Model.load(state).sessions() == [["a"], ["b"]]


def test_the_default_cap_never_trims_a_saved_shard(start, state, monkeypatch):
    monkeypatch.setitem(MODEL_DEFAULTS, "max_events", 3)
    Model().fit([["a", "b"], ["c", "d"]]).save(state)
    with pytest.raises(InputError, match=r"holds 4 events.*--max-events"):
        start()
    assert start(model={"max_events": 3}).model.sessions() == [["c", "d"]]


def test_the_learned_weights_come_back_with_the_snapshot(start, state):
    trained = Model().fit([["a", "b", "c"]] * 200)
    trained.save(state)
    assert start().model.scorer.learned() == trained.scorer.learned() != Model().scorer.learned()


def test_a_second_service_cannot_use_the_same_directory(start):
    start()
    with pytest.raises(SnapshotError, match="another process"):
        start()
