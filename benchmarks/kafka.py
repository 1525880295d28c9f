"""`foretree serve` on real Apache Kafka, beside bare loops on the same broker.

A rate of learning is that of working off a backlog, which is written while the service is paused.
Requests are also set beside the release whose Python is `FORETREE_RELEASED`, if that is set.
"""

import gc
import os
import re
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles
from threading import Thread

import msgpack
import msgspec
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from benchmarks.harness import FULL_JVM, Row, best_of, data_path, in_turns, sessions
from foretree import Model
from foretree.records import Record
from foretree_stream import Client
from foretree_stream.log.kafka import Connection, ensure_topics, take
from foretree_stream.protocol import wire
from tests.support import Process, Server, shared_broker, unique_prefix

PEERS = sys.executable, "-m", "benchmarks.kafka_peers"
LEARNED, CPU = "foretree_records_learned_total", "process_cpu_seconds_total"
OPEN_VISITS = 5_000
ROUNDS, SHORT_ROUNDS, WARM_UPS = 3, 15, 6
"""Latencies are taken in turns, and the middle round counts. The broker compiles for a while."""


def rows(quick):
    scale, nasa = 0.03 if quick else 1, sessions("nasa")
    stored = nasa[: int(len(nasa) * 0.9 * scale)]
    queries = [each[:cut] for each in nasa[-8_000:] for cut in range(1, min(len(each), 8))]
    gc.freeze()  # The bare loop runs in this process, and must not pay for its data.
    with shared_broker(jvm=FULL_JVM) as brokers:
        yield from under_load(brokers, stored, queries, seconds=max(1, 10 * scale))
        yield from answering(brokers, stored, queries, scale)
        yield from learning(brokers, nasa, int(3_000_000 * scale))
        yield clicks(brokers, nasa, int(2_000_000 * scale))


def learning(brokers, nasa, count):
    with service(brokers) as (connection, (server,)):
        ours = learning_rate(connection, server, map(Record, islice(cycle(nasa), count)))
        usual = bare_rate(connection, count, msgpack.unpackb)
        fastest = bare_rate(connection, count, msgspec.msgpack.Decoder().decode)
    row = "Learn whole sessions", "Kafka", "records/s", ours
    yield Row(*row, "only decoding, by msgpack", usual, at_least=0.4)
    yield Row(*row, "only decoding, by msgspec", fastest)


def clicks(brokers, nasa, count):
    with service(brokers) as (connection, (server,)):
        ours = learning_rate(connection, server, islice(interleaved(nasa), count))
        with peer("faust", connection, count // 10, server.state.with_name("faust")) as faust:
            theirs = float(faust.wait_for(lambda: re.search(r"rate=(\S+) ", faust.output))[1])
    return Row("Learn single clicks", "Kafka", "clicks/s", ours, "Faust agent", theirs, at_least=20)


def answering(brokers, stored, queries, scale):
    many, few = (
        list(islice(cycle(queries), int(100_000 * scale))),
        queries[: max(20, int(100 * scale))],
    )
    with service(brokers, stored) as (alone, (server,)):
        cost = cpu_per_request(alone, [server], many)
        with service(brokers, stored, processes=3) as (split, servers):
            fewer = many[: len(many) // 5]
            split_cost = cpu_per_request(split, servers, fewer)
            votes = topic_bytes(split, split.topics.votes) / len(fewer)
            replies = topic_bytes(split, split.topics.replies) / len(fewer)
            split_trip, trip = latencies(median, few, 50, split, alone, rounds=SHORT_ROUNDS)
        server.stop()
        model = Model.load(server.state)
    library = best_of(lambda: model.predict_many(many), clock=time.process_time) / len(many)
    rates = "requests/CPU s", 1 / cost, "`predict_many`", 1 / library
    yield Row("Answer requests", "Kafka", *rates, at_least=0.7)
    if python := os.environ.get("FORETREE_RELEASED"):
        # It must find neither this checkout nor its compiled kernels.
        unset = [f"-u{name}" for name in os.environ if name.startswith(("PYTHONPATH", "NUMBA_"))]
        program = "env", *unset, python, "-m", "foretree_stream"
        with service(brokers, stored, program=program) as (old, servers):
            released = 1 / cpu_per_request(old, servers, many)
        yield Row("Answer requests", "Kafka", *rates[:2], "released", released, at_least=3)
    work, one = "Three split processes", "one process"
    yield Row(f"{work}: CPU time a request", "Kafka", "µs", split_cost * 1e6, one, cost * 1e6)
    yield Row(f"{work}: votes a request, not compressed", "Kafka", "bytes", votes, "reply", replies)
    yield Row(f"{work}: median round trip", "Kafka", "ms", split_trip, one, trip, at_most=3)


def under_load(brokers, stored, queries, seconds):
    """The service goes on learning and saving while the echo responder has its turn."""
    asked = list(islice(cycle(queries), int(1_000 * seconds)))
    flags = "--snapshot-interval", 5, "--min-visitors", 1
    with (
        service(brokers, stored, *flags) as (connection, _),
        peer("feed", connection, 50_000, 120 + 20 * seconds) as feed,
    ):
        echoing = Connection(brokers, f"{connection.prefix}-echo")
        ensure_topics(echoing, [echoing.topics.requests, echoing.topics.replies])
        with peer("echo", echoing) as echo:
            for process in feed, echo:
                process.wait_for_output("ready")
            for _ in range(WARM_UPS):
                trips(echoing, asked, 1_000)
            ours, theirs = latencies(p99, asked, 1_000, connection, echoing)
        with Client(brokers, connection.prefix) as client:
            lag = p99([click_to_prediction(client, n) for n in range(int(40 * seconds))][5:])
            stock = p99([change_to_answer(client, n) for n in range(int(20 * seconds))][5:])
    work = "p99 round trip at 1,000 requests/s, learning 50,000 events/s"
    yield Row(work, "Kafka", "ms", ours, "echo responder", theirs, at_most=2)
    yield Row("p99 from a click to a prediction", "Kafka", "ms", lag, "the aim", 100, at_most=1)
    work = "p99 from a change of stock to an answer"
    yield Row(work, "Kafka", "ms", stock, "the aim", 100, at_most=1)


def latencies(statistic, queries, rate, *connections, rounds=ROUNDS):
    measures = (lambda to=each: statistic(trips(to, queries, rate)) for each in connections)
    return in_turns(measures, rounds, median)


@contextmanager
def service(brokers, stored=(), *flags, processes=1, **options):
    """Ready servers that have learned the `stored` sessions."""
    flags = *flags, "--request-ttl", "10m", *["--split"] * (processes > 1)
    with ExitStack() as stack:
        prefix = stack.enter_context(unique_prefix(brokers))
        state = Path(stack.enter_context(tempfile.TemporaryDirectory()), "state")
        servers = [
            stack.enter_context(
                Server(brokers, prefix, state, *flags, **options)
            ).wait_until_ready()
            for _ in range(processes)
        ]
        with Client(brokers, prefix) as client:
            client.learn_many(stored)
        servers[-1].wait_for(lambda: total(servers, "foretree_sessions") == len(stored))
        yield Connection(brokers, prefix), servers


def peer(role, connection, *arguments):
    data = {"FORETREE_DATA": str(data_path(""))}
    return Process(role, connection.brokers, connection.prefix, *arguments, program=PEERS, env=data)


def total(servers, metric):
    return sum(server.metric(metric) for server in servers)


def write(connection, topic, messages):
    """Send pairs of a key and a message, and return how many there were."""
    producer, count = connection.producer({"queue.buffering.max.messages": 0}), 0
    for count, (key, message) in enumerate(messages, 1):
        producer.produce(topic, wire.encode(message), key)
        if count % 50_000 == 0:
            producer.flush()
    producer.flush()
    return count


def interleaved(visits):
    """Single clicks, of many visits at a time."""
    numbered = enumerate(cycle(visits))
    while True:
        group = [(f"visitor-{n}", visit) for n, visit in islice(numbered, OPEN_VISITS)]
        clicks = ((step, who, item) for who, visit in group for step, item in enumerate(visit))
        yield from (Record([item], visitor=who) for _, who, item in sorted(clicks))


def learning_rate(connection, server, records):
    server.pause()
    count = write(
        connection, connection.topics.sessions, ((wire.record_key(r), r) for r in records)
    )
    began = time.perf_counter()
    server.resume()
    server.wait_for(lambda: server.metric(LEARNED) == count, interval=0.2)
    return count / (time.perf_counter() - began)


def bare_rate(connection, count, decode):
    left = count
    with reader(connection, connection.topics.sessions) as consumer:
        left -= len(take(consumer, 1, 60))
        began = time.perf_counter()
        while left:
            messages = take(consumer, 4_096, 1)
            for message in messages:
                decode(message.value())
            left -= len(messages)
        return count / (time.perf_counter() - began)


def reader(connection, topic, from_start=True):
    consumer = connection.consumer()
    places = [
        TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(connection.partitions(topic))
    ]
    for place in [] if from_start else places:
        _, place.offset = consumer.get_watermark_offsets(place, 60)
    consumer.assign(places)
    return consumer


def topic_bytes(connection, topic):
    with reader(connection, topic) as consumer:
        batches = iter(lambda: take(consumer, 1_000, 2), [])
        return sum(len(message) for batch in batches for message in batch)


def cpu_per_request(connection, servers, queries):
    requests = ((None, wire.Request(number, query)) for number, query in enumerate(queries))
    with reader(connection, connection.topics.replies, from_start=False) as replies:
        before, left = total(servers, CPU), write(connection, connection.topics.requests, requests)
        while left > 0:
            left -= len(replies.consume(min(left, 10_000), 1))
    return (total(servers, CPU) - before) / len(queries)


def trips(connection, queries, rate):
    """Each request's round trip in ms, at a rate that does not wait for the replies."""
    producer = connection.producer({"linger.ms": 0, "enable.idempotence": False})
    values = [wire.encode(wire.Request(n, query)) for n, query in enumerate(queries[:20] + queries)]
    sent, taken = {}, {}

    def send():
        producer.list_topics(connection.topics.requests, 60)
        began = time.perf_counter()
        for number, value in enumerate(values):
            time.sleep(max(began + number / rate - time.perf_counter(), 0))
            sent[number] = time.perf_counter()
            producer.produce(connection.topics.requests, value)
            producer.poll(0)

    with reader(connection, connection.topics.replies, from_start=False) as replies:
        Thread(target=send).start()
        while len(taken) < len(values):
            messages, now = take(replies, 1_000, 60), time.perf_counter()
            assert messages, "a request got no reply"
            for reply in (msgspec.msgpack.decode(message.value()) for message in messages):
                assert not reply.keys() & {"error", "partial"}, reply
                taken.setdefault(reply["id"], (now - sent[reply["id"]]) * 1000)
    return [taken[number] for number in range(20, len(values))]


def click_to_prediction(client, number):
    """From sending a click to the first answer that has it, in ms."""
    page, following = f"page-{number}", f"after-{number}"
    client.learn([page], visitor=number)
    time.sleep(number % 10 * 0.003)  # So as not to fall in step with the service's batches.
    began = time.perf_counter()
    client.learn([following], visitor=number)
    while following not in (each.item for each in client.predict([page])):
        assert time.perf_counter() < began + 60, "a click never showed"
    return (time.perf_counter() - began) * 1000


def change_to_answer(client, number):
    """From marking the most popular item unavailable to the first answer without it, in ms."""
    (top,) = (each.item for each in client.predict([], k=1))
    time.sleep(number % 10 * 0.003)
    began = time.perf_counter()
    client.set_available([top], False)
    while client.predict([], k=1)[0].item == top:
        assert time.perf_counter() < began + 60, "a change never showed"
    return (time.perf_counter() - began) * 1000


def p99(values):
    return quantiles(values, n=100, method="inclusive")[-1]
