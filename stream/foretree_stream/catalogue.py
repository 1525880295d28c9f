"""The items that a shop cannot sell now. A compacted topic holds them, so no snapshot has to."""

import logging
from threading import Event
from typing import TYPE_CHECKING

from confluent_kafka import OFFSET_BEGINNING, KafkaError, Message, TopicPartition
from msgspec import Struct

from foretree.errors import InputError
from foretree.records import Item, item_name, not_unicode
from foretree_stream.log.kafka import Connection, KafkaUnavailable, ensure_topics, take
from foretree_stream.log.kafka.topics import cleanup_policy
from foretree_stream.protocol import wire
from foretree_stream.telemetry.logs import place

if TYPE_CHECKING:
    from foretree import Model

BATCH = 10_000
POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


class Availability(Struct):
    available: bool


_decode = wire.Decoder(Availability)


def entry(item: Item, available: bool) -> tuple[bytes, bytes | None]:
    """A record's key and value. Compaction drops a null value, so the topic stays small."""
    value = None if available else wire.encode(Availability(False), as_json=True)
    try:
        return item_name(item).encode(), value
    except UnicodeEncodeError as error:
        raise not_unicode(error) from None


class Catalogue:
    """Follows the topic from its start. Nothing may be answered until `loaded` is set."""

    def __init__(self, connection: Connection, model: "Model") -> None:
        self._connection, self._model = connection, model
        self._topic = connection.topics.catalogue
        self.loaded = Event()
        self._partitions = ensure_topics(connection, [self._topic])[self._topic]
        if "delete" in (cleanup_policy(connection, self._topic) or ""):
            raise KafkaUnavailable(
                f"the topic {self._topic} deletes old records, which would bring unavailable items "
                "back: set its cleanup.policy to compact"
            )

    def run(self, stopping: Event) -> None:
        unread = set(range(self._partitions))
        needs = {"enable.partition.eof": True, "auto.offset.reset": "earliest"}
        with self._connection.consumer(needs) as consumer:
            consumer.assign([TopicPartition(self._topic, n, OFFSET_BEGINNING) for n in unread])
            while not stopping.is_set():
                for message in take(consumer, BATCH, POLL_SECONDS):
                    if (error := message.error()) is None:
                        self._apply(message)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unread.discard(message.partition())
                    else:
                        log.warning("cannot read %s: %s", self._topic, error.str())
                if not unread:
                    self.loaded.set()

    def _apply(self, message: Message) -> None:
        key, value = message.key(), message.value()
        try:
            if not key:
                raise InputError("its key must be the item")
            self._model.set_available([key.decode()], not value or _decode(value).available)
        except (InputError, UnicodeError) as error:
            log.warning("catalogue entry skipped", extra={**place(message), "reason": str(error)})
