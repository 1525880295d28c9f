"""Records and requests that keep coming while things break."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from threading import Event, Lock

from foretree.records import Record
from foretree_stream import ReplyTimeout
from foretree_stream.client.futures import FutureClient
from foretree_stream.client.kafka import KafkaTransport
from foretree_stream.log.kafka import KafkaUnavailable
from foretree_stream.log.kafka.sender import ANY_PARTITION
from foretree_stream.protocol import wire
from tests.faults.script import Oracle, batches

REPLY_SECONDS = 3
PATIENCE_SECONDS = 300
PAUSE_SECONDS = 0.05
STREAK = 20


class Load:
    def __init__(self, connection, partitions, seed):
        self.oracle = Oracle()
        self._connection, self._batches = connection, batches(seed)
        self._client = FutureClient(KafkaTransport(connection, REPLY_SECONDS))
        # It is idempotent and never gives up, so the log gets each record once, whatever breaks.
        self._producer = connection.producer({"message.timeout.ms": 0})
        # Each shard alone knows one sequel to "probe", so an answer shows which shards had a say.
        self._marks = [f"mark-{partition}" for partition in range(partitions)]
        self._calls = []
        self._teaching, self._ending = Lock(), Event()
        self._threads, self._running = ThreadPoolExecutor(2), []

    def plant_marks(self):
        for partition, mark in enumerate(self._marks):
            self._send([Record(["probe", mark], time=1)] * 3, partition)

    def start(self):
        self._client.transport.asker()
        self._running = [
            self._threads.submit(self._repeat, each) for each in (self._teach, self._ask)
        ]

    @contextmanager
    def holding_records(self):
        """Within it Kafka has exactly the records that the oracle has."""
        with self._teaching:
            for thread in self._running:
                assert not thread.done(), thread.exception()
            yield

    def is_answered_in_full(self):
        """Whether the latest requests, which fall on all partitions, get complete answers."""
        latest = self._calls[-STREAK:]
        return len(latest) == STREAK and all(self._outcome(call) == "complete" for call in latest)

    def outcomes(self):
        """Stop, and count how the requests ended."""
        self._ending.set()
        for thread in self._running:
            thread.result()
        assert not wait(self._calls, PATIENCE_SECONDS).not_done, "a request never ended"
        return Counter(map(self._outcome, self._calls))

    def close(self):
        self._ending.set()
        self._threads.shutdown()
        self._client.close()

    def _repeat(self, action):
        while not self._ending.wait(PAUSE_SECONDS):
            action()

    def _teach(self):
        with self._teaching:
            self._send(next(self._batches))

    def _send(self, records, partition=ANY_PARTITION):
        topic, errors = self._connection.topics.sessions, []
        for record in records:
            value, key = wire.encode(record), wire.record_key(record)
            for place in range(len(self._marks)) if record.forget else [partition]:
                self._producer.produce(topic, value, key, place, lambda e, _: errors.append(e))
            self.oracle.apply(record)
        assert not self._producer.flush(PATIENCE_SECONDS) and not any(errors), errors

    def _ask(self):
        with suppress(KafkaUnavailable):  # A stranded client cannot be replaced during a restart.
            self._calls.append(self._client.predict(["probe"], exclude=(), only=self._marks))

    def _outcome(self, call):
        try:
            answer = call.result(PATIENCE_SECONDS)
        except ReplyTimeout:
            return "timed out"
        if answer.partial:
            return "marked partial"
        offered = sorted(prediction.item for prediction in answer)
        assert offered == self._marks, f"an incomplete answer went out unmarked: {offered}"
        return "complete"
