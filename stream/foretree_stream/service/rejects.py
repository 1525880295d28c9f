"""Reports of the messages that were refused."""

import logging
from contextlib import suppress
from time import monotonic

from confluent_kafka import KafkaException, Message

from foretree_stream.log.kafka import Connection
from foretree_stream.protocol import wire
from foretree_stream.telemetry.logs import place

SECONDS_BETWEEN_LOG_LINES = 1.0

log = logging.getLogger(__name__)


class Rejects:
    """Never waits: a flood of bad messages may cost reports, and nothing else."""

    def __init__(self, connection: Connection) -> None:
        self._topic = connection.topics.rejected
        self._producer = connection.producer({"delivery.report.only.error": True})
        self._quiet_until = 0.0

    def report(self, message: Message, problem: wire.Problem) -> None:
        rejection = wire.Rejection(**place(message), code=problem.code, message=problem.message)
        with suppress(BufferError, KafkaException):
            self.poll()
            self._producer.produce(self._topic, wire.encode(rejection, as_json=True))
        if monotonic() >= self._quiet_until:
            self._quiet_until = monotonic() + SECONDS_BETWEEN_LOG_LINES
            log.warning("rejected a message", extra=place(message) | {"reason": problem.message})

    def poll(self) -> None:
        self._producer.poll(0)

    def close(self) -> None:
        self._producer.flush(2)
        self._producer.purge()
