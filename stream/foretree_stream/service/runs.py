"""A batch of the sessions topic's messages, as one run of decoded records for each partition."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, Message

from foretree.limits import MAX_TIME
from foretree.records import Record
from foretree_stream.protocol.wire import (
    MAX_SKEW_SECONDS,
    BadMessage,
    decode_plain_records,
    decode_record,
)
from foretree_stream.service.feeds import Feed

Refuse = Callable[[Message, BadMessage], None]


class Run(NamedTuple):
    feed: Feed | None
    records: list[Record]
    sources: list[Message]
    """The message that each record came in."""
    end: int
    """The offset to go on from, or 0 if the run does not tell."""
    is_at_end: bool
    errors: list[KafkaError]


def runs_of(messages: list[Any], feeds: Mapping[int, Feed], refuse: Refuse) -> Iterator[Run]:
    partition_of: Any = Message.partition
    for partition, grouped in groupby(sorted(messages, key=partition_of), partition_of):
        run, errors, eofs = list(grouped), [], []
        if any(map(Message.error, run)):
            notices = [(each, error) for each in run if (error := each.error())]
            eofs = [each for each, error in notices if error.code() == KafkaError._PARTITION_EOF]
            errors = [error for _, error in notices if error.code() != KafkaError._PARTITION_EOF]
            run = [each for each in run if not each.error()]
        # Transaction markers and compaction leave offsets that no record has.
        end = max([0, *(last.offset() + 1 for last in run[-1:]), *(eof.offset() for eof in eofs)])
        records, sources = _decoded(run, refuse)
        _settle_times(records, sources)
        yield Run(feeds.get(partition), records, sources, end, bool(eofs), errors)


def _decoded(messages: list[Message], refuse: Refuse) -> tuple[list[Record], list[Message]]:
    if records := decode_plain_records(list(map(Message.value, messages))):
        return records, messages
    records, sources = [], []
    for message in messages:
        try:
            records.append(decode_record(message.value()))
            sources.append(message)
        except BadMessage as error:
            refuse(message, error)
    return records, sources


def _settle_times(records: list[Record], sources: list[Message]) -> None:
    """Only the log's own timestamps are used, so that a replay gives the same times."""
    last_stamp, seconds = None, None
    for record, (_, stamp) in zip(records, map(Message.timestamp, sources)):
        if stamp != last_stamp:
            last_stamp, seconds = stamp, stamp / 1000 if 0 < stamp < MAX_TIME * 1000 else None
        if record.time is None:
            record.time = seconds
        elif seconds and record.time > seconds + MAX_SKEW_SECONDS:
            record.time = seconds + MAX_SKEW_SECONDS
