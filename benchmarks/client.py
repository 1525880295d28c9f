"""What `Client` adds to bare confluent-kafka calls that check nothing, on real Kafka."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from confluent_kafka import TopicPartition
from msgspec import msgpack

from benchmarks.harness import FULL_JVM, Row, best_of, sessions
from foretree_stream import Client
from foretree_stream.log.kafka import Connection
from foretree_stream.protocol import wire
from tests.support import Server, shared_broker, unique_prefix

BARE = "a bare confluent-kafka loop"


def rows(quick: bool) -> Iterator[Row]:
    nasa = sessions("nasa")[: 1_000 if quick else None]
    with (
        shared_broker(jvm=FULL_JVM) as brokers,
        unique_prefix(brokers) as prefix,
        Client(brokers, prefix, timeout=60) as client,
        TemporaryDirectory() as state,
    ):
        connection = Connection(brokers, prefix)
        yield sending(client, connection, nasa)
        with Server(brokers, prefix, Path(state)) as server:
            server.wait_until_ready()
            yield asking(client, connection, nasa[: 20 if quick else 1_000])


def sending(client: Client, connection: Connection, visits: list[list[str]]) -> Row:
    producer = connection.producer()

    def bare() -> None:
        for items in visits:
            producer.produce(connection.topics.sessions, msgpack.encode({"items": items}))
        producer.flush()

    ours = len(visits) / best_of(lambda: client.learn_many(visits))
    theirs = len(visits) / best_of(bare)
    return Row("`Client.learn_many`", "Kafka", "sessions/s", ours, BARE, theirs, at_least=0.4)


def asking(client: Client, connection: Connection, queries: list[list[str]]) -> Row:
    producer, headers = connection.producer({"linger.ms": 0}), {wire.REPLY_PARTITION: bytes(4)}
    with closing(connection.consumer()) as consumer:
        consumer.assign([TopicPartition(connection.topics.replies, 0, 0)])

        def bare(items: list[str]) -> None:
            request = msgpack.encode({"items": items})
            producer.produce(connection.topics.requests, request, headers=headers)
            msgpack.decode(consumer.poll(60).value())

        # The bare loop takes any reply for its own, so it has to run before the client does.
        median_ms(bare, queries)  # It also warms the broker up.
        theirs = median_ms(bare, queries)
    ours = median_ms(client.predict, queries)
    return Row("`Client.predict`, median round trip", "Kafka", "ms", ours, BARE, theirs)


def median_ms(ask: Callable[[list[str]], object], queries: list[list[str]]) -> float:
    return 1000 * median(best_of(lambda query=query: ask(query), repeats=1) for query in queries)
