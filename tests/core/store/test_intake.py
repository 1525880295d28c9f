from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from foretree import InputError, Model
from foretree.limits import IDLE_SECONDS, MAX_SESSION_LENGTH, RECENT_KEYS
from foretree.records import Record
from foretree.store.shard import Position, Shard

NOW, DAY = 1.7e9, 86_400


def test_a_click_counts_in_predictions_at_once():
    model = Model()
    model.add(["home"], visitor="ann")
    model.add(["shoes"], visitor="ann")
    assert model.predict(["home"], k=1, exclude_seen=True)[0].item == "shoes"
    assert model.trail(visitor="ann") == ["home", "shoes"]


def test_an_idle_gap_ends_a_visitors_session_but_not_a_named_one():
    model = Model()
    for item, time in ("a", NOW), ("b", NOW + IDLE_SECONDS), ("c", NOW + 2 * IDLE_SECONDS + 1):
        model.add([item], visitor="x", time=time)
        model.add([item], session="x", time=time)
    assert model.sessions() == [["a", "b"], ["a", "b", "c"], ["c"]]


def test_a_full_session_rolls_over():
    model = Model()
    model.add(["a"] * (MAX_SESSION_LENGTH - 1), session="s")
    for item in "bcd":
        model.add([item], session="s")
    assert [session[-2:] for session in model.sessions()] == [["a", "b"], ["c", "d"]]


def test_open_sessions_and_ids_are_remembered_for_exactly_the_stated_window():
    model = Model(shards=0, frozen=True)
    model.store.attach("p0", Shard(Position(0)))
    records = [Record(["a"], session=n, id=n) for n in range(RECENT_KEYS + 1)]
    model.trainer.learn("p0", records, Position(1))
    assert (model.trail(session=0), model.trail(session=1)) == ([], ["a"])
    model.trainer.learn("p0", [Record(["inside"], id=1), Record(["past"], id=0)], Position(2))
    assert model.sessions()[RECENT_KEYS + 1 :] == [["past"]]
    assert model.stats()["p0"].duplicates == 1


def test_one_event_dated_years_ahead_ends_no_session_and_evicts_nothing():
    model = Model(max_age=DAY)
    model.add(["a"], visitor="ann", time=NOW)
    model.add(["b"], visitor="ann", time=NOW + 1)
    model.add(["wrong"], visitor="bob", time=NOW + 3000 * DAY)
    model.add(["c"], visitor="ann", time=NOW + 2)
    assert model.sessions() == [["a", "b", "c"], ["wrong"]]


def test_a_misdated_session_does_not_shield_later_ones_from_the_age_limit():
    model = Model(max_age=DAY)
    for item, day in ("a", 0), ("b", 0), ("wrong", 3000), ("c", 0), ("d", 5), ("e", 5):
        model.add([item], time=NOW + day * DAY)
    assert model.sessions() == [["d"], ["e"]]


def test_sessions_without_a_time_age_from_the_first_time_seen():
    model = Model(max_age=100).fit([["old"]])
    for seconds in 0, 1, 100:
        model.add(["new"], time=NOW + seconds)
    assert ["old"] in model.sessions()
    model.add(["new"], time=NOW + 101)
    assert ["old"] not in model.sessions()


def test_endless_distinct_items_do_not_grow_the_model():
    model, sizes = Model(max_events=5_000, frozen=True), []
    for turn in range(60):
        model.fit([f"{turn}/{n}", "home"] for n in range(5_000))
        sizes.append((len(model.store.vocabulary.names), model.stats()["0"].bytes))
    for early, late in zip(zip(*sizes[:30]), zip(*sizes[30:])):
        assert max(late) <= 1.1 * max(early)
    assert model.sessions()[-1] == ["59/4999", "home"]


def test_short_session_and_visitor_names_never_share_a_session():
    model = Model(shards=0, frozen=True)
    model.store.attach("p0", Shard(Position(0)))
    keys = [key for n in range(1_000) for key in ((n, n), (n, None), (None, n))]
    model.trainer.learn("p0", [Record(["a"], *key) for key in keys], Position(1))
    assert len(model.sessions()) == len(keys)


@pytest.mark.parametrize(
    "moment",
    [
        datetime(2023, 11, 14, 22, 13, 20),
        datetime(2023, 11, 14, 23, 13, 20, tzinfo=timezone(timedelta(hours=1))),
        np.datetime64("2023-11-14T22:13:20", "ns"),
        np.int64(NOW),
    ],
)
def test_timestamps_and_numpy_integers_are_arguments_like_any_other(moment):
    model = Model(shards=np.int64(2), max_events=np.int32(9), max_age=timedelta(days=1))
    model.add([np.int64(1)], visitor=np.int64(5), time=moment)
    assert (model.options.max_age, model.history(5)[0].time) == (DAY, NOW)
    assert model.forget(np.int64(5), moment) == 1
    with pytest.raises(InputError, match="time"):
        model.add(["a"], time=np.datetime64("NaT"))
