"""Read, process, write: each step's output and offsets are committed together or not at all."""

import logging
import secrets
from abc import ABC, abstractmethod
from contextlib import suppress
from threading import Event
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from foretree_stream.bridge.messages import RegistryUnavailable
from foretree_stream.bridge.subscription import Subscription
from foretree_stream.log.kafka import Connection, leave
from foretree_stream.log.kafka.stranding import StrandingDetector

STEP_SECONDS = 0.1
STEP_MESSAGES = 10_000
TRANSACTION_SECONDS = 10
"""Also how long the open transaction of a killed process can hold up the topic's readers."""

REFUSALS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError._INVALID_ARG,
}
"""Errors that trying again does not cure."""

log = logging.getLogger(__name__)


class Output(NamedTuple):
    topic: str
    value: bytes
    key: bytes | None = None
    partition: int = -1


class Stage(ABC):
    def __init__(self, connection: Connection, topic: str, group: str) -> None:
        self.connection, self.topic, self._group = connection, topic, group
        self._identity = f"{connection.group(group)}.{secrets.token_hex(8)}"

    @abstractmethod
    def start(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Forget all that was not committed, and take on these partitions."""

    @abstractmethod
    def step(
        self, consumer: Consumer, messages: list[Message]
    ) -> tuple[list[Output], list[TopicPartition]]:
        """What to write, and the offsets to commit with it. Ends of partitions are messages too."""

    @abstractmethod
    def committed(self) -> None:
        """The last step has taken effect."""

    def run(self, stopping: Event) -> None:
        with self.connection.explained(f"bridge {self.topic}"):
            while not stopping.is_set():
                try:
                    self._serve(stopping)
                except KafkaException as error:
                    if error.args[0].code() in REFUSALS:
                        raise
                    cause = {"topic": self.topic, "reason": error.args[0].name()}
                    log.warning("going back to the last commit", extra=cause)
                    stopping.wait(1)
                except RegistryUnavailable as error:
                    log.warning("going back to the last commit", extra={"reason": str(error)})
                    stopping.wait(1)

    def _serve(self, stopping: Event) -> None:
        producer = self.connection.producer(
            {
                "transactional.id": self._identity,
                "transaction.timeout.ms": TRANSACTION_SECONDS * 1000,
                "compression.type": self.connection.compression("lz4"),
                "retry.backoff.ms": 10,
            }
        )
        producer.init_transactions(TRANSACTION_SECONDS)
        # An eager rebalance takes every partition away, which leaves just one way to resume.
        eager = {"group.protocol": "classic", "partition.assignment.strategy": "range"}
        needs = {**eager, "enable.partition.eof": True, "enable.auto.commit": False}
        # A stranded producer needs no detector, since its commit times out.
        detector = StrandingDetector()
        consumer = self.connection.member(self._group, needs | detector.settings)
        try:
            subscription = Subscription(consumer, self.topic)
            while not stopping.is_set():
                if detector.saw_stranded:
                    raise KafkaException(KafkaError(KafkaError._ALL_BROKERS_DOWN))
                partitions, messages = subscription.fetch(STEP_MESSAGES, STEP_SECONDS)
                if partitions is not None:
                    self._take_on(consumer, partitions)
                outputs, offsets = self.step(consumer, messages)
                if outputs or offsets:
                    _commit(producer, consumer, outputs, offsets)
                    self.committed()
        finally:
            leave(consumer)

    def _take_on(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.start(consumer, partitions)
        if numbers := [partition.partition for partition in partitions]:
            log.info("partitions assigned", extra={"topic": self.topic, "partitions": numbers})


def _commit(
    producer: Producer, consumer: Consumer, outputs: list[Output], offsets: list[TopicPartition]
) -> None:
    producer.begin_transaction()
    try:
        for output in outputs:
            try:
                producer.produce(*output)
            except BufferError:
                producer.flush()
                producer.produce(*output)
        if offsets:
            # The broker refuses these if the group has given the partitions to another member.
            membership = consumer.consumer_group_metadata()
            producer.send_offsets_to_transaction(offsets, membership, TRANSACTION_SECONDS)
        producer.commit_transaction(TRANSACTION_SECONDS)
    except KafkaException:
        with suppress(KafkaException):
            producer.abort_transaction(TRANSACTION_SECONDS)
        raise
