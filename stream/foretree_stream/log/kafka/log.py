"""The log on Kafka, with the topics that a service needs there."""

import logging
from collections.abc import Callable
from threading import Event

from foretree_stream.log.kafka.connection import Connection, KafkaUnavailable
from foretree_stream.log.kafka.outbox import Outbox
from foretree_stream.log.kafka.reader import KafkaReader
from foretree_stream.log.kafka.sender import Sender
from foretree_stream.log.kafka.topics import cleanup_policy, ensure_topics

WATCH_SECONDS = 0.2

log = logging.getLogger(__name__)


class Stranded(KafkaUnavailable):
    """It takes a new service to reach Kafka again."""


class KafkaLog(Sender):
    def __init__(self, connection: Connection, partitions: int, optional: list[str]) -> None:
        """It goes on without any of the `optional` topics that it may not create."""
        _prepare_topics(connection, partitions, optional)
        super().__init__(connection)
        self._readers: list[KafkaReader] = []
        self._outboxes: list[Outbox] = []

    @property
    def problem(self) -> str | None:
        return next((reader.problem for reader in self._readers if reader.problem), None)

    def read_sessions(self) -> KafkaReader:
        reader = KafkaReader(self.connection, self.connection.topics.sessions, on_gap="error")
        self._readers.append(reader)
        return reader

    def read_catalogue(self) -> KafkaReader:
        return KafkaReader(self.connection, self.connection.topics.catalogue, on_gap="earliest")

    def read_experiments(self) -> KafkaReader:
        return KafkaReader(self.connection, self.connection.topics.experiments, on_gap="earliest")

    def outbox(self, topic: str, on_loss: Callable[[], None] = lambda: None) -> Outbox:
        self._outboxes.append(outbox := Outbox(self.connection, topic, on_loss))
        return outbox

    def watch(self, stopping: Event) -> None:
        """Raise `Stranded` once Kafka is back after a client of it lost every broker for good."""
        while not self.connection.is_stranded():
            for outbox in self._outboxes:
                outbox.poll()
            if stopping.wait(WATCH_SECONDS):
                return
        log.warning("a Kafka client is stranded")
        # HTTP goes on for as long as Kafka is away, which a new service could not start without.
        while not stopping.wait(WATCH_SECONDS):
            try:
                self.connection.check()
            except KafkaUnavailable:
                continue
            raise Stranded("Kafka is back, and a client that it left with no broker cannot see it")

    def close(self) -> None:
        for outbox in self._outboxes:
            outbox.close()
        super().close()


def _prepare_topics(connection: Connection, partitions: int, optional: list[str]) -> None:
    """Create the missing topics, and refuse those whose settings would lose data."""
    topics = connection.topics
    needed = topics.sessions, topics.requests, topics.replies, topics.catalogue
    ensure_topics(connection, needed, partitions)
    if "compact" in (cleanup_policy(connection, topics.sessions) or ""):
        raise KafkaUnavailable(
            f"the topic {topics.sessions} is compacted, which would keep only each visitor's "
            "last record: set its cleanup.policy to delete"
        )
    if "delete" in (cleanup_policy(connection, topics.catalogue) or ""):
        raise KafkaUnavailable(
            f"the topic {topics.catalogue} deletes old records, which would bring unavailable "
            "items back: set its cleanup.policy to compact"
        )
    for topic in topics.rejected, *optional:
        try:
            ensure_topics(connection, [topic], partitions)
        except KafkaUnavailable as error:
            log.warning("going on without a topic", extra={"topic": topic, "reason": error})
