import time

from foretree.records import Prediction, Record
from foretree_stream.log.kafka import Connection, outbox
from foretree_stream.protocol import outcomes
from foretree_stream.protocol.outcomes import VISIT_SECONDS, Clicked, Served
from foretree_stream.telemetry.sampler import Sampler
from tests.support import free_port

OFFER = [Prediction("secret-page", 0.5)]


def sampling(share):
    """A sampler, and the list of the keys and values that it sends."""
    sent = []
    return Sampler(lambda value, key: sent.append((key, value)), share, "blend"), sent


def test_a_share_of_visitors_is_copied_whole_and_only_as_hashes():
    (sampler, sent), now = sampling(0.25), time.time()
    visitors = [f"secret-{number}" for number in range(1000)]
    for visitor in visitors:
        sampler.served(visitor, ["secret-home"], OFFER, "model", now)
    records = [Record(["secret-page"], session="s", visitor=visitor) for visitor in visitors]
    sampler.clicked(records, [now + 1] * len(records))

    assert not any(b"secret" in key + value for key, value in sent)
    decoded = [(key, outcomes.decode(value)) for key, value in sent]
    offered = {key: each.items[0] for key, each in decoded if isinstance(each, Served)}
    assert offered == {key: each.first for key, each in decoded if isinstance(each, Clicked)}
    assert 200 < len(offered) < 300
    assert len(set(offered.values())) == len(offered), "an item's hash differs by visitor"


def test_old_clicks_erasures_and_nameless_sessions_are_not_copied():
    (sampler, sent), now = sampling(1), time.time()
    records = [Record(["a"], visitor="old"), Record(forget="v"), Record(["a"]), Record([7], 42)]
    sampler.clicked(records, [now - VISIT_SECONDS - 1, now, now, now])
    sampler.served(None, ["a"], OFFER, "model", now)
    sampler.served("42", ["7"], OFFER, "popular", now)

    (key, click), (same_key, reply) = sent
    assert key == same_key
    assert outcomes.decode(click).last == outcomes.decode(reply).after
    assert outcomes.decode(reply).confidence is None


def test_with_kafka_away_copies_are_dropped_and_counted(monkeypatch):
    monkeypatch.setitem(outbox.PRODUCER, "queue.buffering.max.messages", 10)
    losses = []
    away = outbox.Outbox(Connection(f"127.0.0.1:{free_port()}"), "t", lambda: losses.append(1))
    for visitor in range(25):
        Sampler(away.send, 1, "blend").served(visitor, ["a"], OFFER, "model", time.time())
    assert len(losses) == 15
    away.close()
