"""Requests out and replies back, over Kafka."""

import logging
import random
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from threading import Event, Lock, Thread

from confluent_kafka import KafkaError, Message, TopicPartition

from foretree.errors import ForetreeError
from foretree_stream.log.kafka.connection import Connection, KafkaUnavailable
from foretree_stream.log.kafka.consumers import take
from foretree_stream.protocol import wire
from foretree_stream.protocol.errors import ReplyTimeout, RequestFailed

REPLIES_PER_TURN = 1_000
POLL_SECONDS = 0.05

log = logging.getLogger(__name__)


class Call(Future[list[wire.Reply]]):
    """Some requests that were sent together. It ends when each has its reply."""

    def __init__(self, requests: int, deadline: float) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self.deadline = deadline
        self._requests = requests
        self._replies: dict[int, wire.Reply] = {}

    def note(self, number: int, reply: wire.Reply) -> None:
        self._replies.setdefault(number, reply)  # A reply may come twice.
        if len(self._replies) == self._requests:
            self.set_result([self._replies[number] for number in range(self._requests)])


class Asker:
    """Any thread may ask. One thread of its own reads a reply partition, and ends every call."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout
        self._requests, replies = connection.topics.requests, connection.topics.replies
        if not (partitions := connection.partitions(replies)):
            raise KafkaUnavailable(
                f"there is no topic {replies} at {connection.brokers}: "
                f"start `foretree serve` there with --prefix {connection.prefix}"
            )
        place = TopicPartition(replies, random.SystemRandom().randrange(partitions))
        self._headers: list[tuple[str, str | bytes | None]] = [
            (wire.REPLY_PARTITION, place.partition.to_bytes(4, "big"))
        ]
        self._consumer = connection.consumer()
        # "The latest offset" would be looked up only later, perhaps after the first reply.
        with connection.explained(f"read {replies}"):
            _, place.offset = self._consumer.get_watermark_offsets(place, max(timeout, 5))
        self._consumer.assign([place])
        self._producer = connection.producer(
            {
                "enable.idempotence": False,  # Asking twice does no harm.
                "linger.ms": 0,
                "message.timeout.ms": max(1, round(timeout * 1000)),
                "delivery.report.only.error": True,
                "on_delivery": self._undelivered,
            }
        )
        self._calls: dict[str, Call] = {}
        self.is_stranded = False
        self._lock, self._closing = Lock(), Event()
        self._listener = Thread(target=self._listen, name="foretree-replies", daemon=True)
        self._listener.start()

    def ask(self, requests: Sequence[wire.Request]) -> Future[list[wire.Reply]]:
        """Give each request an id, and send it. This does not block."""
        name, call = secrets.token_hex(8), Call(len(requests), time.monotonic() + self._timeout)
        with self._lock:
            if self._closing.is_set():
                raise KafkaUnavailable("the client is closed")
            self._calls[name] = call
        with self._connection.explained(f"write to {self._requests}"):
            for number, request in enumerate(requests):
                request.id = f"{name}-{number}"
                wire.check_size(value := wire.encode(request))
                try:
                    self._producer.produce(self._requests, value, headers=self._headers)
                except BufferError:
                    raise KafkaUnavailable("too many requests are waiting for Kafka") from None
        return call

    def close(self) -> None:
        self._closing.set()
        self._listener.join()
        self._consumer.close()

    def _listen(self) -> None:
        try:
            while not self._closing.is_set():
                for message in take(self._consumer, REPLIES_PER_TURN, POLL_SECONDS):
                    self._receive(message)
                self._producer.poll(0)
                self._sweep()
                self.is_stranded = self._connection.is_stranded()
        finally:
            self._closing.set()
            self._sweep()

    def _receive(self, message: Message) -> None:
        if error := message.error():
            log.warning("reading replies: %s", error.str())
            return
        with suppress(wire.BadMessage):  # Others may write to this partition too.
            reply = wire.decode_reply(message.value())
            name, _, number = str(reply.id).partition("-")
            if call := self._waiting(name):
                if isinstance(reply, wire.Failure):
                    call.set_exception(RequestFailed(reply.error))
                else:
                    call.note(int(number), reply)

    def _undelivered(self, error: KafkaError, message: Message) -> None:
        name, _, _ = str(wire.request_id(message.value())).partition("-")
        # A request that expires on its way is left to end like any other with no reply.
        if error.code() != KafkaError._MSG_TIMED_OUT and (call := self._waiting(name)):
            call.set_exception(KafkaUnavailable(f"Kafka did not take the request: {error.str()}"))

    def _waiting(self, name: str) -> Call | None:
        call = self._calls.get(name)
        return None if call is None or call.done() else call

    def _sweep(self) -> None:
        """Drop the oldest calls, up to the first that is still waiting. Fail the unanswered."""
        now, closing, over = time.monotonic(), self._closing.is_set(), []
        with self._lock:
            for name, call in self._calls.items():
                if not (closing or call.done() or call.deadline < now):
                    break
                over.append(name)
            calls = [self._calls.pop(name) for name in over]
        for call in calls:
            if not call.done():
                call.set_exception(self._no_reply(closing))

    def _no_reply(self, closing: bool) -> ForetreeError:
        if closing:
            return KafkaUnavailable("the client was closed before the reply came")
        return ReplyTimeout(
            f"no reply within {self._timeout:g} s: is Kafka up at {self._connection.brokers}, "
            f"and `foretree serve` running with --prefix {self._connection.prefix}?"
        )
