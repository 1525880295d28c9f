"""From a run of the sessions topic to records that have a time."""

from collections.abc import Callable, Sequence

from foretree.limits import MAX_SKEW_SECONDS
from foretree.records import Record
from foretree_stream.log import Run
from foretree_stream.protocol.wire import BadMessage, decode_record


def records_of(
    run: Run, refuse: Callable[[int, BadMessage], None]
) -> tuple[list[Record], Sequence[float]]:
    """The sound records, and when each was written. `refuse` gets the others' offsets."""
    try:
        records, times = list(map(decode_record, run.values)), run.times
    except BadMessage:
        records, times = [], []
        for value, offset, time in zip(run.values, run.offsets, run.times):
            try:
                records.append(decode_record(value))
                times.append(time)
            except BadMessage as error:
                refuse(offset, error)
    set_times(records, times)
    return records, times


def set_times(records: Sequence[Record], written_at: Sequence[float]) -> None:
    """Only the log's own timestamps are used, so that a replay gives the same times."""
    for record, time in zip(records, written_at):
        if record.time is None:
            record.time = time or None
        # An import that is sent again must keep its time, to be known as a repeat.
        elif time and record.time > time + MAX_SKEW_SECONDS and not record.imported:
            record.time = time + MAX_SKEW_SECONDS
