import asyncio
import sys
from pathlib import Path

from foretree_stream import AsyncClient, Client
from foretree_stream.log.kafka import Connection, take
from tests.support import Process

SESSIONS = [["home", "shoes", "cart"]] * 5 + [["home", "hats", "faq"]] * 3
EXAMPLE = Path(__file__).parents[3] / "docs" / "faust_agent.py"


def items(answer):
    return [prediction.item for prediction in answer]


def test_the_client_teaches_asks_hides_and_erases(brokers, prefix, serve):
    server = serve()
    with Client(brokers, prefix, timeout=120) as client:
        client.learn_many(SESSIONS)
        for _ in range(2):
            client.learn(["home", "hats"], visitor="ann", id="sent-twice")
        server.wait_for(lambda: server.metric("foretree_records_duplicate_total") == 1)
        server.wait_for(lambda: server.metric("foretree_events") == 26)

        assert items(client.predict(visitor="ann", k=1)) == ["faq"]
        answers = client.predict_many([["shoes"], ["hats"]] * 1500, k=1)
        assert list(map(items, answers)) == [["cart"], ["faq"]] * 1500
        assert client.predict(["unheard-of"], exclude_seen=True).source == "popular"

        client.set_available(["cart"], False)
        server.wait_for(lambda: "cart" not in items(client.predict(["shoes"])))
        client.forget("ann")
        server.wait_for(lambda: server.metric("foretree_events") == 24)


def test_the_async_client_does_the_same(brokers, prefix, serve):
    server = serve()

    async def use():
        async with AsyncClient(brokers, prefix, timeout=120) as client:
            await client.learn_many(SESSIONS)
            await client.learn(["home", "hats"], visitor="ann")
            server.wait_for(lambda: server.metric("foretree_events") == 26)

            asked = [client.predict(["shoes"], k=1), client.predict(visitor="ann", k=1)]
            assert list(map(items, await asyncio.gather(*asked))) == [["cart"], ["faq"]]
            assert list(map(items, await client.predict_many([["hats"]], k=1))) == [["faq"]]

            await client.set_available(["cart"], False)
            while "cart" in items(await client.predict(["shoes"])):
                await asyncio.sleep(0.05)
            await client.forget("ann")
            server.wait_for(lambda: server.metric("foretree_events") == 24)

    asyncio.run(use())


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
