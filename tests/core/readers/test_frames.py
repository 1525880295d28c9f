from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from foretree import Miner, Model
from foretree.errors import InputError
from foretree.readers import read

CLICKS = {
    "user_id": ["u", "v", "u", "u"],
    "item_id": [8, 9, 7, None],
    "timestamp": [datetime(2024, 1, 31, 14, minute, tzinfo=UTC) for minute in (2, 3, 1, 4)],
}
SESSIONS = [["7", "8"], ["9"]]


class OnlyTheInterface:
    def __init__(self, columns):
        self._table = pa.table(columns)

    def __arrow_c_stream__(self, requested_schema=None):
        return self._table.__arrow_c_stream__(requested_schema)


FRAMES = {
    "pandas": pd.DataFrame,
    "pandas with an index": lambda columns: pd.DataFrame(columns).set_index("timestamp"),
    "pandas categories": lambda columns: pd.DataFrame(columns).astype("category"),
    "polars": pl.DataFrame,
    "polars categories": lambda columns: pl.DataFrame(columns).cast({"user_id": pl.Categorical}),
    "polars in another zone": lambda columns: pl.DataFrame(columns).with_columns(
        pl.col("timestamp").dt.convert_time_zone("Asia/Tokyo")
    ),
    "arrow": pa.table,
    "arrow stream": lambda columns: pa.table(columns).to_reader(1),
    "any other": OnlyTheInterface,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_is_mined_as_a_model_of_it_would_be(kind):
    found = Miner(FRAMES[kind](CLICKS)).patterns(1)
    assert list(found) == list(Model(frozen=True).fit(FRAMES[kind](CLICKS)).patterns(1)) != []


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frames_rows_are_clicks(kind):
    reading = read(FRAMES[kind](CLICKS))
    records = list(reading.records())
    assert [record.items for record in records] == SESSIONS
    assert records[0].time == CLICKS["timestamp"][2].timestamp()
    assert reading.report.broken == ["the data frame:4: no item"]
    assert list(Model().fit(FRAMES[kind](CLICKS)).sessions()) == SESSIONS


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_is_never_learned_column_by_column(frame):
    model, unknown = Model(), frame({"a": ["x", "y"], "b": ["z", "w"]})
    with pytest.raises(InputError, match="no column looks like the item"):
        model.fit(unknown)
    for misuse in (lambda: model.fit([unknown]), lambda: model.add(unknown)):
        with pytest.raises(InputError, match="not a DataFrame"):
            misuse()
    assert list(model.sessions()) == []
    assert list(read(unknown, session="a", item="b").sessions()) == [["z"], ["w"]]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_lists_is_whole_sessions(frame):
    lists = frame({"items": SESSIONS})
    assert list(Model().fit(lists).sessions()) == SESSIONS
    assert list(Model().fit(lists["items"]).sessions()) == SESSIONS


@pytest.mark.parametrize(
    "frame", [pl.LazyFrame(CLICKS), pd.DataFrame({"user": [1, 1], "item": [1, "a"]})]
)
def test_a_frame_that_arrow_cannot_read_is_refused_with_the_cure(frame):
    with pytest.raises(InputError, match=r"Collect a lazy frame first.*one type"):
        Model().fit(frame)


def test_a_missing_or_absurd_timestamp_breaks_only_its_row():
    for odd in (None, datetime(1, 1, 1, tzinfo=UTC)):
        columns = CLICKS | {"item_id": [8, 9, 7, 6], "timestamp": [*CLICKS["timestamp"][:3], odd]}
        reading = read(pa.table(columns))
        assert (list(reading.sessions()), reading.report.dropped) == (SESSIONS, {"broken": 1})


def test_times_that_are_durations_keep_their_unit():
    elapsed = pa.array([0, 2 * 10**9, 3_600 * 10**9], pa.duration("ns"))
    frame = pa.table({"user": [1, 1, 1], "item": ["a", "b", "c"], "time": elapsed})
    assert list(read(frame).sessions()) == [["a", "b"], ["c"]]


def test_periods_are_refused_and_not_read_as_seconds():
    minutes = pd.period_range("2024-01-01", periods=2, freq="min")
    with pytest.raises(InputError, match="make them timestamps"):
        Model().fit(pd.DataFrame({"user": [1, 1], "item": ["a", "b"], "time": minutes}))
