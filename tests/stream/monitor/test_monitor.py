"""`foretree monitor` beside `foretree serve`, on real Kafka."""

import random
import time

import pytest

from foretree_stream import Client
from foretree_stream.log.kafka import Connection, ensure_topics
from foretree_stream.protocol import outcomes
from foretree_stream.protocol.outcomes import VISIT_SECONDS, Clicked, Served, Tick
from tests.support import Process, foretree, free_port, wait_for
from tests.support.scrapes import fetch, total


class Monitor(Process):
    def __init__(self, brokers, prefix):
        self.address = f"127.0.0.1:{free_port()}"
        where = ["--brokers", brokers, "--prefix", prefix, "--listen", self.address]
        super().__init__("monitor", *where)

    def total(self, name):
        return total(self.address, f"foretree_monitor_{name}")


class Visitors:
    """Click, ask and click again, and keep the score themselves."""

    def __init__(self, client):
        self.client, self.rng = client, random.Random(0)
        self.pages, self.offers, self.ranks = {}, {}, []

    def browse(self, clicks):
        for _ in range(clicks):
            visitor = f"visitor-{self.rng.randrange(30)}"
            page = (self.pages.get(visitor, 0) + self.rng.choice([0, 1, 1, 1, 2, 3, 9])) % 20
            if (offer := self.offers.get(visitor)) is not None:
                self.ranks.append(offer.index(page) + 1 if page in offer else 0)
            time.sleep(0.002)  # Kafka's timestamps are in milliseconds, and they tell the order.
            self.client.learn([page], visitor=visitor)
            answer = self.client.predict([page], k=3, visitor=visitor)
            self.pages[visitor], self.offers[visitor] = page, [int(each.item) for each in answer]

    def are_matched_by(self, *monitors):
        hits = [rank for rank in self.ranks if rank]
        expected = [len(self.ranks), len(hits), sum(1 / rank for rank in hits)]
        names = ("judged_total", "hits_total", "reciprocal_ranks_total")

        def exported():
            return [sum(monitor.total(name) for monitor in monitors) for name in names]

        wait_for(lambda: exported() == pytest.approx(expected), expected, interval=0.2)


def test_the_figures_equal_offline_ones_through_restarts_and_rebalances(
    serve, brokers, prefix, tmp_path
):
    for replica in "ab":
        serve("--outcomes-share", 1, state=tmp_path / replica)
    with Client(brokers, prefix, timeout=120) as client:
        visitors = Visitors(client)
        visitors.browse(200)  # with no monitor yet
        with Monitor(brokers, prefix) as first:
            visitors.are_matched_by(first)

            assert first.stop() == 0
            visitors.browse(50)
            first.start()
            visitors.are_matched_by(first)

            visitors.browse(100)
            first.kill()
            first.start()
            visitors.are_matched_by(first)

            with Monitor(brokers, prefix) as second:
                second.wait_for(lambda: second.total("judged_total"))
                visitors.browse(100)
                visitors.are_matched_by(first, second)
                assert second.stop() == 0
            visitors.browse(50)
            visitors.are_matched_by(first)
    assert 0 < visitors.ranks.count(0) < len(visitors.ranks) == 470


def test_bad_records_are_passed_over_and_expired_visitors_stay_gone(brokers, prefix):
    connection = Connection(brokers, prefix)
    topic, producer, now = connection.topics.outcomes, connection.producer(), time.time()
    ensure_topics(connection, [topic], partitions=1)
    for value in (b"\xc1", None, b"\x92\xa6Served\x01"):
        producer.produce(topic, value, b"visitor")
    for outcome in Served(now, "blend", "none", None, (1,), 0.5), Clicked(now + 1, 1, 1):
        producer.produce(topic, outcomes.encode(outcome), b"visitor")
    producer.flush()

    with Monitor(brokers, prefix) as monitor:
        monitor.wait_for(lambda: monitor.total("hits_total") == monitor.total("visitors") == 1)
        assert f"topic={topic} partition=0 offset=0" in monitor.output
        producer.produce(topic, outcomes.encode(Tick(time.time() + VISIT_SECONDS + 1)))
        producer.flush()
        monitor.wait_for(lambda: not monitor.total("visitors") and monitor.total("hits_total"))
        assert monitor.stop() == 0
        monitor.start()
        monitor.wait_for(lambda: monitor.total("hits_total") == 1)
        assert monitor.total("visitors") == 0
        assert fetch(monitor.address, "/readyz")


def test_a_changelog_that_does_not_match_its_source_is_refused_plainly(brokers, prefix):
    connection = Connection(brokers, prefix)
    ensure_topics(connection, [f"{prefix}.outcomes"], partitions=2)
    ensure_topics(connection, [f"{prefix}.outcomes-table"], partitions=1)
    result = foretree("monitor", "--brokers", brokers, "--prefix", prefix, check=False)
    assert result.returncode == 1
    assert "must have 2 partitions" in result.stderr and "Traceback" not in result.stderr
