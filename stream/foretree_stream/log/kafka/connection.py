"""Where Kafka is, what foretree's topics are called there, and clients that are set up for it."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import monotonic
from typing import Any, NamedTuple, Self, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from foretree.errors import InputError
from foretree_stream.log.interface import LogUnavailable
from foretree_stream.log.kafka.iam import with_iam_login
from foretree_stream.log.kafka.stranding import StrandingDetector

TIMEOUT_SECONDS = 5.0
SESSION_SECONDS = 6
"""How long a consumer group waits for a silent member: the least that brokers allow by default."""

SECRET_SETTING = re.compile(r"password|secret|passphrase|\.pem$|jaas|oauthbearer\.config")
PRODUCER = {
    "message.max.bytes": 1 << 20,
    "partitioner": "murmur2_random",
    "enable.idempotence": True,
    "linger.ms": 2,
}
CONSUMER = {
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 16_384,
}
CLASSIC_GROUP = {"session.timeout.ms": SESSION_SECONDS * 1000, "heartbeat.interval.ms": 500}

log = logging.getLogger(__name__)
Config = Mapping[str, Any]
Client = TypeVar("Client")


class KafkaUnavailable(LogUnavailable):
    """Kafka cannot be reached, or will not do what was asked."""


class Topics(NamedTuple):
    sessions: str
    requests: str
    replies: str
    rejected: str
    outcomes: str
    catalogue: str
    votes: str
    users: str
    experiments: str


@dataclass(frozen=True)
class Connection:
    """`settings` go to librdkafka as they are. They outrank the defaults here, and yield to a
    client's `needs`, on which its promises rest."""

    brokers: str
    prefix: str = "foretree"
    settings: Config = field(default_factory=dict, repr=False)
    detector: StrandingDetector | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.brokers, str) and self.brokers.strip()):
            raise InputError(f"brokers is a string such as 'a:9092,b:9092', not {self.brokers!r}")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", self.prefix):
            raise InputError(f"a prefix has letters, digits, '.', '_' and '-', not {self.prefix!r}")

    @cached_property
    def topics(self) -> Topics:
        return Topics(*(f"{self.prefix}.{role}" for role in Topics._fields))

    def group(self, role: str) -> str:
        return f"{self.prefix}.{role}"

    def watched(self) -> Self:
        """A copy for long-lived clients. Its owner polls each, and keeps asking `is_stranded`."""
        return replace(self, detector=StrandingDetector())

    def is_stranded(self) -> bool:
        """Whether one of its clients has lost Kafka for good."""
        if (admin := self._admins.get(os.getpid())) is not None:
            admin.poll(0)
        return bool(self.detector and self.detector.saw_stranded)

    @cached_property
    def client_settings(self) -> Config:
        """`settings`, with a login that needs a callback spelled out."""
        return with_iam_login(self.brokers, self.settings)

    def compression(self, default: str = "none") -> str:
        """The codec to write with. Some services take only one, so the user's always counts."""
        return self.settings.get("compression.type") or self.settings.get(
            "compression.codec", default
        )

    def producer(self, needs: Config | None = None) -> Producer:
        return self._client(Producer, PRODUCER, needs)

    def consumer(self, needs: Config | None = None) -> Consumer:
        """A consumer to `assign` partitions to. It never joins the group that it has to name."""
        # The embedded broker holds an empty fetch for all of the wait, whatever arrives meanwhile.
        waits = {"fetch.wait.max.ms": 2 if self.is_embedded else 100}
        return self._client(
            Consumer, CONSUMER | waits, {"group.id": self.group("readers"), **(needs or {})}
        )

    def member(self, role: str, needs: Config | None = None) -> Consumer:
        """A consumer to `subscribe` with, in the group of that role.

        Its rebalance callbacks must not call its `list_topics`, nor `bounds`, which does. After
        that, confluent-kafka aborts the process if the same `poll` runs one more callback.
        """
        protocol = self.settings.get(
            "group.protocol", "consumer" if self.is_embedded else "classic"
        )
        group: dict[str, Any] = {"group.id": self.group(role), "group.protocol": protocol}
        if protocol == "classic":
            group |= {name: self.settings.get(name, each) for name, each in CLASSIC_GROUP.items()}
            # Every member assigns incrementally, which fails under any other strategy.
            group["partition.assignment.strategy"] = "cooperative-sticky"
        return self.consumer({**group, **(needs or {})})

    @property
    def admin(self) -> AdminClient:
        if (process := os.getpid()) not in self._admins:
            made = self._client(AdminClient, {"allow.auto.create.topics": False}, None)
            self._admins.setdefault(process, made)
        return self._admins[process]

    @cached_property
    def _admins(self) -> dict[int, AdminClient]:
        """By process id, since a client does not survive a fork."""
        return {}

    @cached_property
    def is_embedded(self) -> bool:
        return self.check().startswith("mockCluster")

    def check(self) -> str:
        """The cluster's id, or an error that says why there is no cluster to talk to."""
        errors: list[KafkaError] = []
        probe = self._client(Producer, {}, {"error_cb": errors.append, "log_level": 0})
        try:
            if (cluster := probe.list_topics(timeout=TIMEOUT_SECONDS)).brokers:
                return cluster.cluster_id or ""
            raise KafkaUnavailable(f"Kafka at {self.brokers} lists no brokers")
        except KafkaException:
            probe.poll(0)
        causes = [each.str() for each in errors if each.code() != KafkaError._ALL_BROKERS_DOWN]
        cause = self._redact(causes[-1]) if causes else "no answer. Does it need TLS or SASL?"
        raise KafkaUnavailable(f"cannot reach Kafka at {self.brokers}: {cause}")

    def partitions(self, topic: str) -> int:
        """How many partitions the topic has now, or 0 if there is no such topic."""
        # The embedded broker makes a topic when a producer asks after it, and in no other way.
        client = self.producer() if self.is_embedded else self.admin
        with self.explained(f"look up the topic {topic}"):
            found = client.list_topics(topic, timeout=TIMEOUT_SECONDS).topics[topic]
            if found.error and found.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise KafkaException(found.error)
        return len(found.partitions)

    @contextmanager
    def explained(self, action: str) -> Iterator[None]:
        """Turn librdkafka's errors into a plain message."""
        try:
            yield
        except KafkaException as error:
            cause = self._redact(error.args[0].str())
            raise KafkaUnavailable(f"cannot {action} at {self.brokers}: {cause}") from None

    def _client(
        self, kind: Callable[..., Client], defaults: Config, needs: Config | None
    ) -> Client:
        common = {
            "bootstrap.servers": self.brokers,
            "client.id": "foretree",
            "socket.nagle.disable": True,
            "topic.metadata.refresh.interval.ms": 10_000,
            "reconnect.backoff.max.ms": 1000,
            "logger": _Relay(self._redact),
            **(self.detector.settings if self.detector else {}),
        }
        try:
            return kind({**common, **defaults, **self.client_settings, **(needs or {})})
        except KafkaException as error:
            raise InputError(f"Kafka settings: {self._redact(error.args[0].str())}") from None

    def _redact(self, text: str) -> str:
        for name, value in self.settings.items():
            if value and SECRET_SETTING.search(name):
                text = text.replace(str(value), "[redacted]")
        return text


class _Relay:
    """Stands in for a logger, to pass on librdkafka's lines with no secret in them."""

    _quiet_until = 0.0
    """Shared, since while a broker is down every client says so many times a second."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact

    def log(self, level: int, template: str, facility: str, *details: str) -> None:
        # All clients get the same settings, so each would warn of those meant for the others.
        if facility == "CONFWARN" or (facility == "FAIL" and monotonic() < _Relay._quiet_until):
            return
        if facility == "FAIL":
            _Relay._quiet_until = monotonic() + TIMEOUT_SECONDS
        log.log(level, "%s", self._redact(template % (facility, *details)))


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Run librdkafka's mock cluster and give its address. It keeps 5 MiB for each partition."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = host.list_topics(timeout=TIMEOUT_SECONDS).brokers.values()
    try:
        yield f"{broker.host}:{broker.port}"
    finally:
        host.close()
