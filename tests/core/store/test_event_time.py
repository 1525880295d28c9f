"""A session's start decides how old it is, whenever it arrives."""

import time
from random import Random

import numpy as np
import pytest

from foretree import Model
from foretree.records import Batch, Record
from foretree.store.shard import Position
from tests.core.store.test_tree import assert_index_matches_sessions, log_model

NOW, DAY = int(time.time()) - 3_600, 86_400


def visits(page, count, start, step=1):
    return [Record(["/home", page], time=start + step * n) for n in range(count)]


def batch(records):
    names = sorted({item for record in records for item in record.items})
    codes = [names.index(item) for record in records for item in record.items]
    lengths, times = [len(r.items) for r in records], [r.time for r in records]
    return Batch(names, np.int32(codes), np.int32(lengths), times=np.float64(times))


def by_log(*files, **options):
    model = log_model(**options)
    for records in files:
        model.trainer.learn("p0", records, Position(0))
    return model


def by_fit(*files, **options):
    model = Model(frozen=True, **options)
    for records in files:
        model.fit(batch(records))
    return model


@pytest.fixture(params=[by_log, by_fit])
def learned(request):
    return request.param


def test_a_backfill_does_not_flip_answers(learned):
    live, old = visits("/new", 2_000, NOW), visits("/old", 20_000, NOW - 400 * DAY)
    model = learned(live, old)
    assert model.predict(["/home"], k=1, exclude_seen=True)[0].item == "/new"
    assert model.sessions() == [record.items for record in old + live]


def test_a_backfill_past_the_age_limit_is_not_kept(learned):
    old = visits("/old", 500, NOW - 400 * DAY) + visits("/recent", 5, NOW - 20 * DAY)
    model = learned(visits("/new", 10, NOW), old, max_age=30 * DAY)
    assert model.sessions() == [["/home", "/recent"]] * 5 + [["/home", "/new"]] * 10


def test_at_the_cap_a_backfill_evicts_only_what_is_older(learned):
    oldest, live = visits("/oldest", 100, NOW - 9 * DAY), visits("/new", 300, NOW)
    model = learned(oldest + live, visits("/old", 5_000, NOW - 5 * DAY), max_events=1_000)
    assert model.sessions() == [["/home", "/old"]] * 200 + [["/home", "/new"]] * 300


@pytest.mark.parametrize("misdated", [2, 6_000])
def test_no_number_of_rows_from_the_future_evicts_anything(misdated, learned, tmp_path):
    rows = visits("/a", 5_000, NOW - 50 * DAY, 800) + visits("/b", misdated, NOW + 365 * DAY)
    learned(rows).save(tmp_path)
    assert len(Model.load(tmp_path, max_age=90 * DAY).sessions()) == len(rows)
    model = learned(rows, visits("/live", 3, NOW), max_age=90 * DAY)
    assert model.sessions() == [record.items for record in rows] + [["/home", "/live"]] * 3


def test_a_late_session_counts_at_once_and_can_be_continued():
    model = Model()
    model.add(["today"], time=NOW)
    model.add(["a"], session="s", time=NOW - DAY)
    model.add(["b"], session="s", time=NOW - DAY + 5)
    assert model.predict(["a"], k=1, exclude_seen=True)[0].item == "b"
    assert model.sessions() == [["a", "b"], ["today"]]


def test_a_late_session_that_takes_an_evicted_ones_number_is_not_continued_by_its_clicks():
    model = Model(max_events=2)
    model.add(["ann's"], visitor="ann", session="s", time=NOW - DAY)
    model.add(["b"], visitor="bob", time=NOW)
    model.add(["c"], visitor="cy", time=NOW)
    model.forget("cy")
    model.add(["late"], visitor="dee", time=NOW - DAY)
    assert model.trail("s", "ann") == []


@pytest.mark.slow
def test_a_shard_is_the_same_however_a_large_backfill_is_batched_and_restarted(tmp_path):
    random = Random(0)
    records = [
        Record(
            [random.randrange(50), random.randrange(9)],
            visitor=random.choice([None, random.randrange(3_000)]),
            time=NOW - 40_000 + n - (random.randrange(30 * DAY) if n % 20_000 > 4_000 else 0),
        )
        for n in range(40_000)
    ]
    whole, pieces = by_log(records, max_events=60_000), log_model(max_events=60_000)
    for start in range(0, len(records), 7_001):
        pieces.trainer.learn("p0", records[start : start + 7_001], Position(0))
        pieces.save(tmp_path)
        pieces = Model.load(tmp_path)
    assert whole.stats()["p0"].evicted > 5_000
    assert pieces.sessions() == whole.sessions()
    assert pieces.predict_many([[n] for n in range(50)]) == whole.predict_many(
        [[n] for n in range(50)]
    )
    assert_index_matches_sessions(whole)


@pytest.mark.parametrize("misdated", [1, 5])
@pytest.mark.parametrize("shard", ["0", "p0"])
def test_clicks_from_the_distant_past_evict_no_session_that_has_no_time(misdated, shard):
    model = log_model(max_age=90 * DAY).fit([["undated"]] * 50)
    for record in visits("/2001", misdated, 978_307_200) + visits("/live", 3, NOW):
        model.trainer.learn(shard, [record], model.store.shards[shard].position)
    assert model.sessions().count(["undated"]) == 50


def test_sessions_with_no_time_do_not_shield_a_backfill_from_the_age_limit():
    model = Model(max_age=30 * DAY).fit([["undated"]])
    model.fit(batch(visits("/live", 2, NOW) + visits("/old", 9, NOW - 400 * DAY)))
    assert model.sessions() == [["undated"]] + [["/home", "/live"]] * 2
