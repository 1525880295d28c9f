import sys
from pathlib import Path

from foretree_stream import Client
from foretree_stream.log.kafka import Connection, take
from tests.support import Process

SESSIONS = [["home", "shoes", "cart"]] * 5 + [["home", "hats", "faq"]] * 3
EXAMPLE = Path(__file__).parents[3] / "docs" / "faust_agent.py"


def test_the_faust_example_suggests_a_page_for_each_click(brokers, prefix, serve, tmp_path):
    server = serve()
    with Client(brokers, prefix) as client:
        client.learn_many(SESSIONS)
    server.wait_for(lambda: server.metric("foretree_events") == 24)
    connection = Connection(brokers, prefix)
    producer = connection.producer()
    producer.produce(f"{prefix}.clicks", b'{"visitor": "ann", "page": "shoes"}')
    producer.flush()

    env = {"BROKERS": brokers, "PREFIX": prefix}
    arguments = EXAMPLE, "--datadir", tmp_path, "worker", "--without-web"
    with (
        Process(*arguments, program=[sys.executable], env=env) as worker,
        connection.member("test") as consumer,
    ):
        worker.wait_for(lambda: connection.partitions(f"{prefix}.suggestions"))
        consumer.subscribe([f"{prefix}.suggestions"])
        (suggestion,) = worker.wait_for(lambda: take(consumer, 2, 1))
        server.wait_for(lambda: server.metric("foretree_events") == 25)
    assert suggestion.key() == b"ann" and suggestion.value().startswith(b'["cart"')
