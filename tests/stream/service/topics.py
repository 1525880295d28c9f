"""Reading and writing the topics as any other program would."""

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from foretree_stream.log.kafka import take
from foretree_stream.protocol import wire
from tests.support import wait_for


def write(connection, topic, *values, **details):
    producer = connection.producer()
    for value in values:
        encoded = wire.encode(value, as_json=True) if isinstance(value, dict) else value
        producer.produce(topic, encoded, **details)
    assert producer.flush(60) == 0


def read(connection, topic, count):
    """The topic's messages, once it has `count`."""
    messages = []
    with connection.consumer() as consumer:
        partitions = range(connection.partitions(topic))
        consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in partitions])
        wait_for(lambda: messages.extend(take(consumer, 1000, 0.1)) or len(messages) >= count)
    return messages


def wait_until_holding(service, sessions):
    """Wait until the service holds just these sessions, in any order."""
    wait_for(lambda: sorted(service.model.sessions()) == sorted(sessions), f"{sessions[:3]}...")
