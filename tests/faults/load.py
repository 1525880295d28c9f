"""Records and requests that keep coming while things break."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event, Lock

from foretree.records import Record
from foretree_stream import ReplyTimeout
from foretree_stream.client.futures import FutureClient
from foretree_stream.log.kafka import KafkaUnavailable
from foretree_stream.protocol.errors import ServiceUnavailable
from tests.faults.script import Oracle, batches

REPLY_SECONDS = 3
PATIENCE_SECONDS = 300
PAUSE_SECONDS = 0.04
STREAK, IN_FLIGHT = 20, 5


class Load:
    """`write(records, partition)` must return once the log has each record, exactly once."""

    def __init__(self, transport, write, partitions, seed):
        self.oracle, self.written = Oracle(), []
        self.outage = Event()
        """Set while a fault takes away the one thing that could accept a request."""
        self._client, self._write, self._batches = FutureClient(transport), write, batches(seed)
        # Each shard alone knows one sequel to "probe", so an answer shows which shards had a say.
        self._marks = [f"mark-{partition}" for partition in range(partitions)]
        self._calls, self._excused = [], set()
        self._teaching, self._ending = Lock(), Event()
        self._threads, self._running = ThreadPoolExecutor(2), []

    def start(self):
        for partition, mark in enumerate(self._marks):
            self._send([Record(["probe", mark], time=1)] * 3, partition)
        self._running = [self._threads.submit(self._repeat, self._teach)]

    def start_asking(self):
        self._running.append(self._threads.submit(self._repeat, self._ask))

    @contextmanager
    def holding_records(self):
        """Within it the log has exactly the records that the oracle has."""
        with self._teaching:
            for thread in self._running:
                assert not thread.done(), thread.exception()
            yield

    def is_answered_in_full(self):
        """Whether the latest requests, which fall on all partitions, get complete answers."""
        latest = self._calls[-STREAK - IN_FLIGHT : -IN_FLIGHT]
        complete = [call for call in latest if call.done() and self._outcome(call) == "complete"]
        return len(complete) == STREAK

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

    def _send(self, records, partition=None):
        self._write(records, partition)
        self.written += records
        for record in records:
            self.oracle.apply(record)

    def _ask(self):
        try:
            call = self._client.predict(["probe"], only=self._marks)
        except KafkaUnavailable as error:
            call = Future()
            call.set_exception(error)
        call.add_done_callback(lambda _: self.outage.is_set() and self._excused.add(call))
        self._calls.append(call)

    def _outcome(self, call):
        try:
            answer = call.result(PATIENCE_SECONDS)
        except ReplyTimeout:
            return "timed out"
        except (KafkaUnavailable, ServiceUnavailable) as error:
            assert self.outage.is_set() or call in self._excused, f"refused for no fault: {error}"
            return "refused in an outage"
        if answer.partial:
            return "marked partial"
        offered = sorted(prediction.item for prediction in answer)
        assert offered == self._marks, f"an incomplete answer went out unmarked: {offered}"
        return "complete"
