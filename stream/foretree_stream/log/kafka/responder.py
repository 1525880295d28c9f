"""The prediction consumer: requests in, replies out, and offsets committed after the replies."""

import logging
from collections.abc import Callable
from contextlib import suppress
from operator import call
from threading import Event
from time import monotonic, time
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from foretree.answering.requests import Answer, Request
from foretree_stream.log.kafka.connection import TIMEOUT_SECONDS, Connection
from foretree_stream.log.kafka.consumers import leave, place, take
from foretree_stream.log.kafka.sender import ANY_PARTITION
from foretree_stream.protocol import wire
from foretree_stream.protocol.wire import BadMessage, Failure, Problem, Reply

BATCH = 256
POLL_SECONDS = 0.1
COMMIT_SECONDS = 2.0
FLUSH_SECONDS = 0.005

log = logging.getLogger(__name__)


class Route(NamedTuple):
    """Where a reply goes."""

    topic: str
    partition: int = ANY_PARTITION
    headers: Any = None


class Responder:
    """`answer` gets requests and their `times`. `refuse` gets a bad one's place and `error`."""

    def __init__(
        self,
        connection: Connection,
        ttl: float,
        answer: Callable[..., list[Answer]],
        refuse: Callable[..., None],
    ) -> None:
        self._connection, self._ttl, self._answer, self._refuse = connection, ttl, answer, refuse
        self._default_route = Route(self._connection.topics.replies)
        self._consumer = self._connection.member("responders")
        self._producer = self._connection.producer(
            {
                "linger.ms": 0,
                "enable.idempotence": False,
                "allow.auto.create.topics": self._connection.is_embedded,
                "topic.metadata.propagation.max.ms": 2_000,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._note_loss(error),
            }
        )
        self._lost: list[object] = []
        self.has_joined = False

    def run(self, stopping: Event) -> None:
        topic = self._connection.topics.requests
        self._consumer.subscribe([topic], self._skip_stale)
        commit_at = 0.0
        while not stopping.is_set():
            if messages := take(self._consumer, BATCH, POLL_SECONDS):
                self._respond(messages)
            if monotonic() > commit_at:
                self._commit(FLUSH_SECONDS)
                commit_at = monotonic() + COMMIT_SECONDS
        self._commit(TIMEOUT_SECONDS)

    def close(self) -> None:
        leave(self._consumer)
        self._producer.purge()

    def _respond(self, messages: list[Message]) -> None:
        requests, pending, times, oldest = [], [], [], time() - self._ttl
        for message in messages:
            if trouble := message.error():
                log.warning("cannot read requests", extra={"reason": trouble.str()})
                continue
            value, route = message.value(), self._default_route
            try:
                if headers := _headers_of(message):
                    route = route._replace(headers=_echoed(headers))
                    route = self._redirected(route, headers)
                if 0 < (asked_at := message.timestamp()[1] / 1000) < oldest:
                    raise BadMessage("expired", f"the request is more than {self._ttl:g} s old")
                requests.append(wire.decode_request(value))
                pending.append((route, wire.is_json(value)))
                times.append(asked_at)
            except BadMessage as error:
                self._refuse(**place(message), error=error)
                self._send(
                    Failure(wire.request_id(value), error.problem), route, wire.is_json(value)
                )
        if requests:
            for reply, (route, as_json) in zip(self._replies(requests, times), pending):
                self._send(reply, route, as_json)

    def _replies(self, requests: list[Request], times: list[float]) -> list[Reply | Failure]:
        """A request that ended the process would be read again, and end every replica in turn."""
        try:
            return list(map(wire.reply_to, requests, self._answer(requests, times=times)))
        except Exception:
            if len(requests) > 1:
                return [self._replies([each], [at])[0] for each, at in zip(requests, times)]
            log.exception("a request failed")
            problem = Problem("internal", "the service failed: its log says why")
            return [Failure(requests[0].id, problem)]

    def _redirected(self, route: Route, headers: dict[str, Any]) -> Route:
        topic, partition = route.topic, route.partition
        if (named := headers.get(wire.REPLY_TOPIC)) is not None:
            topic = named.decode(errors="replace")
            if not (topic.startswith(route.topic) and wire.TOPIC_NAME.fullmatch(topic)):
                raise BadMessage("invalid", f"a reply topic's name must start with {route.topic}")
        if (number := headers.get(wire.REPLY_PARTITION)) is not None:
            partition = int.from_bytes(number, "big", signed=True)
            if len(number) != 4 or partition < 0:
                raise BadMessage("invalid", "a reply partition is 4 bytes, big-endian")
        return Route(topic, partition, route.headers)

    def _send(self, reply: Reply | Failure, route: Route, as_json: bool) -> None:
        value = wire.encode(reply, as_json)
        if len(value) > wire.MAX_MESSAGE_BYTES:
            problem = Problem("too_large", "the reply is too large for Kafka: ask for a lower k")
            value = wire.encode(Failure(reply.id, problem), as_json)
        try:
            self._producer.produce(route.topic, value, None, route.partition, headers=route.headers)
        except (BufferError, KafkaException) as error:
            self._note_loss(error)

    def _note_loss(self, error: object) -> None:
        if error:
            self._lost.append(error)

    def _commit(self, patience: float) -> None:
        """Commit only with no reply in flight, so that after a crash none is missing."""
        if not self._producer.flush(patience):
            with suppress(KafkaException):
                self._consumer.commit(asynchronous=True)
        if self._lost:
            log.warning("lost replies", extra={"count": len(self._lost), "reason": self._lost[0]})
            self._lost.clear()

    def _skip_stale(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        """Start past the requests that expired while nobody was reading, however many they are."""
        if assigned and not self._connection.is_embedded:
            with suppress(KafkaException):
                assigned = list(
                    map(self._first_fresh, consumer.committed(assigned, TIMEOUT_SECONDS))
                )
        consumer.incremental_assign(assigned)
        self.has_joined = True

    def _first_fresh(self, committed: TopicPartition) -> TopicPartition:
        topic, partition = committed.topic, committed.partition
        _, end = self._consumer.get_watermark_offsets(committed, TIMEOUT_SECONDS)
        since = TopicPartition(topic, partition, max(int((time() - self._ttl) * 1000), 0))
        (fresh,) = self._consumer.offsets_for_times([since], TIMEOUT_SECONDS)
        first = end if fresh.offset < 0 else max(fresh.offset, committed.offset)
        return TopicPartition(topic, partition, first)


def _headers_of(message: Message) -> dict[str, Any]:
    # For such a name confluent-kafka sets an error and also returns a list that crashes its reader.
    # `call` always turns that into a SystemError. A plain call stops doing so once it is hot.
    try:
        return dict(call(message.headers) or ())
    except (UnicodeError, SystemError):
        raise BadMessage("invalid", "a header's name is not UTF-8") from None


def _echoed(headers: dict[str, Any]) -> Any:
    correlation = headers.get(wire.CORRELATION_ID)
    return None if correlation is None else [(wire.CORRELATION_ID, correlation)]
