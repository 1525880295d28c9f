"""What a service promises whichever log it runs on."""

import errno
import time

import pytest

from foretree import InputError, Model, SnapshotError
from foretree.answering.requests import Request
from foretree.records import Record
from foretree.snapshots.folder import Folder
from foretree_stream.protocol import wire
from foretree_stream.service import checkpointer
from foretree_stream.settings import MODEL_DEFAULTS
from tests.stream.service.conftest import on_both_logs
from tests.support import wait_for
from tests.support.services import caught_up, files_hold

pytestmark = on_both_logs


def learn(service, *records):
    service.send(records).result(60)
    return sorted(caught_up(service))


def figure(service, name):
    """Of the service's one shard that follows the log."""
    (shard,) = (name for name, state in service.shards().items() if state.phase != "untied")
    return service.metrics.registry.get_sample_value(f"foretree_{name}", {"shard": shard})


def test_a_click_changes_the_answers(start):
    service = start()
    learn(service, *[Record(["tea", "pot"])] * 3)
    (answer,) = service.answer([Request(items=["tea"], k=1)])
    assert (answer.predictions[0].item, answer.source) == ("pot", "model")


def test_a_time_defaults_to_the_timestamp_and_cannot_lead_it_far(start):
    service, now = start(), time.time()
    learn(service, *(Record(["a"], time=each) for each in (now - 900, None, now + 9_000)))
    times = service.model.store.export().times - now
    assert list(times) == pytest.approx([-900, 0, wire.MAX_SKEW_SECONDS], abs=60)


def test_a_restart_goes_on_from_the_snapshot_and_is_ready_only_when_caught_up(start, monkeypatch):
    first = start(partitions=2)
    learn(first, Record(["a"], visitor="ann"))
    first.snapshot()
    monkeypatch.setattr(first.checkpointer, "save", lambda names: 0)
    learn(first, *[Record(["c"])] * 20_000, Record(["b"], visitor="ann"))
    first.stop()

    second = start()
    assert sorted(second.model.sessions()) == [["a", "b"]] + [["c"]] * 20_000
    assert sum(shard.records for shard in second.model.stats().values()) == 20_001


def test_a_record_that_is_too_large_is_refused_with_its_whole_call(start):
    service = start()
    with pytest.raises(InputError, match="at most 1,000,000 bytes"):
        service.send([Record(["a"]), Record(["a" * 2_000] * 600)])
    assert learn(service, Record(["b"])) == [["b"]]


def test_a_forget_clears_memory_and_every_file_long_before_the_next_snapshot(
    start, state, monkeypatch
):
    monkeypatch.setattr(checkpointer, "PROMPT_SECONDS", 0.2)
    service = start(snapshot_interval=3_600, partitions=2)
    learn(service, Record(["home", "diagnosis"], visitor="ann"), Record(["home"], visitor="bob"))
    service.snapshot()
    assert files_hold(state, b"diagnosis")

    learn(service, Record(forget="ann"))
    wait_for(lambda: files_hold(state, b"diagnosis") is False)
    assert "diagnosis" not in service.model.store.vocabulary
    service.stop()
    assert start().model.sessions() == [["home"]]


def test_a_warm_start_keeps_trained_shards_and_erases_from_them(start, state):
    trained = Model(shards=2).fit([["a", "b"]])
    trained.add(["private"], visitor="ann")
    trained.save(state)
    service = start()
    assert [shard.phase for shard in service.shards().values()] == ["untied", "untied", "live"]
    assert learn(service, Record(["c"]), Record(forget="ann")) == [["a", "b"], ["c"]]
    service.stop()
    assert sorted(Model.load(state).sessions()) == [["a", "b"], ["c"]]


def test_a_snapshot_that_finds_no_room_shows_in_the_metrics_and_stops_nothing(
    start, state, monkeypatch
):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    service = start(snapshot_interval=0.1)
    learn(service, Record(["a"]))
    service.snapshot()
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", no_room)
        assert learn(service, Record(["b"])) == [["a"], ["b"]]
        wait_for(lambda: figure(service, "snapshot_failing"))
        assert figure(service, "snapshot_failures_total") and not service.unready()
        assert Model.load(state).sessions() == [["a"]]
    service.stop()
    assert not figure(service, "snapshot_failing")
    assert Model.load(state).sessions() == [["a"], ["b"]]


def test_a_click_that_comes_during_a_snapshot_counts_as_unsaved(start, monkeypatch):
    service, write = start(), Folder.write
    learn(service, Record(["a"]))
    late = [Record(["b"])]

    def write_after_a_click(*arguments):
        if late:
            learn(service, late.pop())
        return write(*arguments)

    monkeypatch.setattr(Folder, "write", write_after_a_click)
    service.snapshot()
    assert figure(service, "unsaved_seconds") > 0
    service.snapshot()
    assert figure(service, "unsaved_seconds") == 0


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
