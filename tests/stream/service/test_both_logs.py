"""What a service promises whichever log it runs on."""

import errno
import time

import numpy as np
import pytest

from foretree import InputError, Model, SnapshotError
from foretree.answering.requests import Request
from foretree.limits import LEAST_DEFAULT_BYTES, MAX_SKEW_SECONDS
from foretree.records import Batch, Record, fingerprints
from foretree.snapshots.folder import Folder
from foretree_stream.service import checkpointer
from foretree_stream.settings import MODEL_DEFAULTS, STANDALONE_DEFAULTS
from tests.stream.service.conftest import on_both_logs
from tests.support import wait_for
from tests.support.services import caught_up, files_hold

pytestmark = on_both_logs
DAY = 86_400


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
    assert list(times) == pytest.approx([-900, 0, MAX_SKEW_SECONDS], abs=60)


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


def test_an_erased_visitor_stays_out_when_the_file_is_trained_on_again(start, state):
    def train(model):
        visitors = fingerprints(["ann", "bob"])
        model.fit(Batch(["private", "home"], np.int32([0, 1]), np.int32([1, 1]), visitors))
        model.save(state)
        return model.sessions()

    train(Model())
    service = start()
    assert learn(service, Record(forget="ann")) == [["home"]]
    service.stop()
    assert train(Model.load(state)) == [["home"]]


def test_erasing_an_account_reaches_its_visitors_in_every_shard_and_file(start, state):
    trained = Model()
    trained.add(["secret-1"], visitor="laptop", user="annabel")
    trained.save(state)
    service = start(partitions=3)
    clicks = [Record([f"secret-{n}"], visitor=f"phone-{n}", user="annabel") for n in range(2, 9)]
    learn(service, *clicks, Record(["secret-9"], visitor="laptop"), Record(["home"], visitor="bob"))
    assert learn(service, Record(forget="annabel", user="annabel")) == [["home"]]
    service.snapshot()
    assert not files_hold(state, b"secret") and not files_hold(state, b"annabel")


def test_a_backfill_evicts_no_live_session_and_does_not_outlive_the_age_limit(start):
    service, now = start(model={"max_events": 4_000, "max_age": 30 * DAY}), time.time()
    learn(service, *[Record(["home", "new-sale"])] * 1_000)
    for age in 400 * DAY, 20 * DAY:
        old = Record(["home", f"sale-{age // DAY}"], time=now - age, imported=True)
        sessions = learn(service, *[old] * 3_000)
    assert sessions == [["home", "new-sale"]] * 1_000 + [["home", "sale-20"]] * 1_000
    assert service.answer([Request(items=["home"], k=1)])[0].predictions[0].item == "new-sale"


def test_an_import_that_is_sent_again_adds_nothing_also_after_a_restart(start):
    owners = {"visitor": "ann"}, {"session": "s1"}, {"user": "u1"}, {"visitor": "bob", "time": 4e9}
    records = [
        Record([f"/reset/{n}"], **{"time": 1e9, **owner}, imported=True)
        for n in range(5)
        for owner in owners
    ]
    service = start(partitions=4)
    once = learn(service, *records)
    assert len(once) == len(records) and learn(service, *records) == once
    service.stop()
    assert learn(start(), *records) == once


def test_a_replay_of_what_was_trained_on_adds_nothing(start, state):
    visitors, times = fingerprints(["ann"]), np.float64([1e9])
    Model().fit(Batch(["home"], np.int32([0]), np.int32([1]), visitors, times)).save(state)
    again = Record(["home"], visitor="ann", time=1e9, imported=True)
    assert learn(start(), again) == [["home"]]


def test_long_distinct_names_are_capped_and_reported_by_default(start):
    service = start(model={"max_events": 100_000})
    learn(service, *(Record([f"{n:02000}"]) for n in range(25_000)))
    assert figure(service, "sessions_evicted_total") > 5_000
    assert 0.7 < figure(service, "model_bytes") / LEAST_DEFAULT_BYTES < 1.5


def test_a_part_that_goes_bad_on_the_disk_is_written_again(start, state):
    service = start()
    sessions = learn(service, *(Record([f"page-{n}"]) for n in range(100)))
    service.snapshot()
    for part in state.rglob("*.part"):
        part.write_bytes(part.read_bytes()[:-1] + b"?")
    service.snapshot()
    assert sorted(Model.load(state).sessions()) == sessions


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
    for defaults in MODEL_DEFAULTS, STANDALONE_DEFAULTS:
        monkeypatch.setitem(defaults, "max_events", 3)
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
