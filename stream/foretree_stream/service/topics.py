"""The topics that the service cannot run without, and those that it can."""

import logging

from foretree_stream.log.kafka import Connection, KafkaUnavailable, ensure_topics
from foretree_stream.log.kafka.topics import cleanup_policy
from foretree_stream.settings import Settings

log = logging.getLogger(__name__)


def prepare_topics(connection: Connection, settings: Settings) -> None:
    topics, partitions = connection.topics, settings.partitions
    ensure_topics(connection, [topics.sessions, topics.requests, topics.replies], partitions)
    if "compact" in (cleanup_policy(connection, topics.sessions) or ""):
        raise KafkaUnavailable(
            f"the topic {topics.sessions} is compacted, which would keep only each visitor's "
            "last record: set its cleanup.policy to delete"
        )
    outcomes = [topics.outcomes] if settings.outcomes_share else []
    for topic in topics.rejected, *outcomes:
        try:
            ensure_topics(connection, [topic], partitions)
        except KafkaUnavailable as error:
            log.warning("going on without a topic", extra={"topic": topic, "reason": error})
