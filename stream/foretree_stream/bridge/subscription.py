"""What one member of a consumer group has been given and has read."""

import time

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition


class Subscription:
    """Its rebalance callbacks only take note, so a stage does all its work outside `poll`."""

    def __init__(self, consumer: Consumer, topic: str) -> None:
        self._consumer = consumer
        self._messages: list[Message] = []
        self._assignment: list[TopicPartition] | None = []
        consumer.subscribe([topic], on_assign=self._assigned, on_revoke=self._revoked)

    def fetch(
        self, limit: int, seconds: float
    ) -> tuple[list[TopicPartition] | None, list[Message]]:
        """Its partitions if they are new, or else None, and the next messages from them."""
        # One by one: a rebalance within a batch call would leave it unclear what came before.
        self._messages = []
        deadline = time.monotonic() + seconds
        while len(self._messages) < limit and (left := deadline - time.monotonic()) > 0:
            if (message := self._consumer.poll(left)) is None:
                continue
            error = message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            self._messages.append(message)
        assignment, self._assignment = self._assignment, None
        return assignment, self._messages

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.assign(partitions)
        consumer.resume(partitions)
        self._assignment = partitions

    def _revoked(self, _consumer: Consumer, _partitions: list[TopicPartition]) -> None:
        self._messages.clear()
        self._assignment = []
