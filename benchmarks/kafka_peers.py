"""The other processes of the Kafka benchmark. They take a role, the brokers and a prefix."""

import sys
import time
from itertools import cycle

import msgspec

from benchmarks.harness import sessions
from foretree_stream.log.kafka import Connection, take


def echo(connection: Connection) -> None:
    """Send each request back as its own reply, through clients set up like the service's."""
    consumer = connection.member("responders")
    producer = connection.producer({"linger.ms": 0, "enable.idempotence": False})
    consumer.subscribe([connection.topics.requests], lambda *_: print("ready", flush=True))
    while True:
        for message in take(consumer, 256, 0.1):
            producer.produce(connection.topics.replies, message.value())
        producer.poll(0)


def feed(connection: Connection, events_per_second: str, seconds: str) -> None:
    producer, began, sent = connection.producer(), time.monotonic(), 0
    records = [(msgspec.msgpack.encode({"items": each}), len(each)) for each in sessions("nasa")]
    print("ready", flush=True)
    for value, events in cycle(records):
        producer.produce(connection.topics.sessions, value)
        sent += events
        if (ahead := began + sent / float(events_per_second) - time.monotonic()) > 0.005:
            producer.poll(0)
            time.sleep(ahead)
        if time.monotonic() > began + float(seconds):
            return


def faust_agent(connection: Connection, count: str, folder: str) -> None:
    """Print the rate of an agent that only decodes."""
    import faust

    app = faust.App(
        connection.group("faust"),
        broker=f"kafka://{connection.brokers}",
        datadir=folder,
        key_serializer="raw",
        value_serializer="raw",
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )

    @app.agent(app.topic(connection.topics.sessions))
    async def read(stream):
        began = None
        async for number, value in stream.enumerate():
            msgspec.msgpack.decode(value)
            began = began or time.perf_counter()
            if number == int(count):
                print(f"rate={number / (time.perf_counter() - began)} ", flush=True)

    faust.Worker(
        app, loglevel="error", quiet=True, redirect_stdouts=False
    ).execute_from_commandline()


if __name__ == "__main__":
    role, brokers, prefix, *arguments = sys.argv[1:]
    {"echo": echo, "feed": feed, "faust": faust_agent}[role](
        Connection(brokers, prefix), *arguments
    )
