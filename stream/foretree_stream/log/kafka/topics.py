"""Making foretree's topics, and telling one log from another of the same name."""

import logging
import time
from collections.abc import Iterable

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import ConfigResource, NewTopic, ResourceType

from foretree_stream.log.kafka.connection import TIMEOUT_SECONDS, Connection, KafkaUnavailable
from foretree_stream.settings import DEFAULT_PARTITIONS

RETRY_SECONDS = 0.05
MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000

log = logging.getLogger(__name__)


def _kept_for(milliseconds: int) -> dict[str, str]:
    # Kafka deletes only whole segments, so they have to end well within the retention.
    spans = {"retention.ms": milliseconds, "segment.ms": milliseconds // 6}
    return {"cleanup.policy": "delete"} | {name: str(span) for name, span in spans.items()}


CONFIGS = {
    "sessions": _kept_for(7 * DAY),
    "requests": _kept_for(HOUR),
    "replies": _kept_for(HOUR),
    "rejected": _kept_for(7 * DAY),
    "outcomes": _kept_for(HOUR),
    "outcomes-table": _kept_for(DAY)
    | {"cleanup.policy": "compact,delete", "segment.ms": str(10 * MINUTE)},
    "experiments": {"cleanup.policy": "compact", "segment.ms": str(10 * MINUTE)},
    "experiments-table": _kept_for(31 * DAY)
    | {
        "cleanup.policy": "compact,delete",
        "segment.ms": str(HOUR),
        "max.compaction.lag.ms": str(DAY),
    },
    "catalogue": {"cleanup.policy": "compact"},
    "bridge": _kept_for(7 * DAY),
    "users": {"cleanup.policy": "compact", "max.compaction.lag.ms": str(DAY)},
    "votes": _kept_for(10 * MINUTE),
}
ESSENTIAL = ("cleanup.policy", "retention.ms")
"""Managed services refuse the other settings, which only make old records leave sooner."""
REFUSED_SETTING = (
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_REQUEST,
)
EMBEDDED_PARTITIONS = 4
UNDIVIDED = {"rejected", "catalogue", "experiments"}


def ensure_topics(
    connection: Connection, names: Iterable[str], partitions: int = DEFAULT_PARTITIONS
) -> dict[str, int]:
    """Create those of foretree's topics that are missing. Return each one's partition count."""
    return {
        name: connection.partitions(name) or _create(connection, name, partitions) for name in names
    }


def describe(connection: Connection, topic: str, cluster: str) -> tuple[str, int]:
    """The topic's identity, and its partition count. One that is made again has another id."""
    if connection.is_embedded:
        return cluster, EMBEDDED_PARTITIONS
    with connection.explained(f"look up the topic {topic}"):
        asked = TopicCollection([topic])
        answers = connection.admin.describe_topics(asked, request_timeout=TIMEOUT_SECONDS)
        found = answers[topic].result()
    return f"{cluster}/{found.topic_id}", len(found.partitions)


def bounds(consumer: Consumer, topic: str, partition: int) -> tuple[int, int]:
    """A partition's oldest offset and its next one. A new partition has no leader for a moment."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        try:
            return consumer.get_watermark_offsets(TopicPartition(topic, partition), TIMEOUT_SECONDS)
        except KafkaException:
            if time.monotonic() > deadline:
                raise
        time.sleep(RETRY_SECONDS)
        consumer.list_topics(topic, TIMEOUT_SECONDS)


def cleanup_policy(connection: Connection, topic: str) -> str | None:
    """The topic's `cleanup.policy`, or None if the broker will not tell."""
    if connection.is_embedded:
        return None
    resource = ConfigResource(ResourceType.TOPIC, topic)
    try:
        answers = connection.admin.describe_configs([resource], request_timeout=TIMEOUT_SECONDS)
        return answers[resource].result()["cleanup.policy"].value
    except KafkaException as error:
        log.warning("cannot check the cleanup.policy of %s: %s", topic, error.args[0].str())
        return None


def _ask_for(connection: Connection, topic: NewTopic) -> None:
    try:
        created = connection.admin.create_topics([topic], request_timeout=TIMEOUT_SECONDS * 3)
        created[topic.topic].result()
        log.info("created the topic %s", topic.topic)
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise


def _create(connection: Connection, name: str, partitions: int) -> int:
    role = name.removeprefix(f"{connection.prefix}.").partition(".")[0]
    partitions, config = 1 if role in UNDIVIDED else partitions, CONFIGS[role]
    with connection.explained(f"create the missing topic {name}"):
        try:
            _ask_for(connection, NewTopic(name, partitions, config=config))
        except KafkaException as error:
            if error.args[0].code() not in REFUSED_SETTING:
                raise
            log.warning("creating %s with the broker's segments: %s", name, error.args[0].str())
            essential = {key: value for key, value in config.items() if key in ESSENTIAL}
            _ask_for(connection, NewTopic(name, partitions, config=essential))
    deadline = time.monotonic() + TIMEOUT_SECONDS * 3
    while not (count := connection.partitions(name)):
        if time.monotonic() > deadline:
            raise KafkaUnavailable(f"the topic {name} was created, but the brokers do not list it")
        time.sleep(RETRY_SECONDS)
    with connection.explained(f"read the new topic {name}"), connection.consumer() as consumer:
        for partition in range(count):
            bounds(consumer, name, partition)
    return count
