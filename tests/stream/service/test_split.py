import random
from threading import Event
from time import monotonic

import msgpack
import pytest

from foretree import InputError, Model, SnapshotError
from foretree.answering.item_stats import AskCounts
from foretree.records import Record
from foretree_stream.log.kafka import bus
from foretree_stream.log.kafka.connection import SESSION_SECONDS
from foretree_stream.protocol import wire
from foretree_stream.protocol.wire import Request
from foretree_stream.service import learner
from foretree_stream.service.split import pauses
from tests.stream.http.calls import call
from tests.support import wait_for
from tests.support.mutations import with_another_value
from tests.support.services import caught_up

SPLIT = {"split": True, "partitions": 6, "model": {"frozen": True}, "vote_deadline": 60}
PUBLIC = {"http": ":0", "rate_limit": 0}


@pytest.fixture
def unsplit(state):
    """The settings of one process that holds the same model."""
    return SPLIT | {"split": False, "state": state.with_name("whole")}


def walks(count, seed):
    rng = random.Random(seed)
    starts = (int(rng.paretovariate(0.6)) % 300 for _ in range(count))
    return [[f"i{start + rng.randrange(9)}" for _ in range(rng.randint(1, 9))] for start in starts]


def held(service):
    return sum(shard.sessions for shard in service.model.stats().values())


def settle(services, sessions):
    """Wait until the processes hold equal numbers of shards, and these many sessions together."""

    def is_settled():
        shares = {len(service.shards()) for service in services}
        is_ready = not any(service.unready() for service in services)
        return shares == {6 // len(services)} and is_ready and sum(map(held, services)) == sessions

    wait_for(is_settled)


def assert_same_answers(services, whole, requests):
    expected = whole.answer(requests)
    for service in services:
        service.answer(requests[:1])  # It hears of the last records' count, if it had not yet.
        assert service.answer(requests) == expected
    return expected


def test_three_processes_hold_a_third_each_and_give_one_processs_answers(
    start, unsplit, client, brokers, monkeypatch
):
    monkeypatch.setattr(bus, "PIECE_BYTES", 50_000)
    whole = start(**unsplit)
    services = [start(**SPLIT) for _ in range(3)]
    records = [Record(walk, visitor=n, session="visit") for n, walk in enumerate(walks(3_000, 0))]
    records += [Record(["i1", "anns"], visitor="ann", session=n) for n in range(30)]
    records += [Record(["i2", "shared"], visitor=f"v{n}") for n in range(3)]
    whole.send(records).result(60)
    settle(services, len(records))
    wait_for(lambda: held(whole) == len(records))
    assert all(0.28 < held(service) / len(records) < 0.39 for service in services)

    for service in whole, *services:
        service.model.set_available(["i4"], False)
    requests = [Request(n, walk, k=1 + n) for n, walk in enumerate(walks(100, 1))] + [
        Request("excluding", ["i1"], exclude=["i2", "i3"], exclude_seen=True),
        Request("private", ["i1"], only=["anns"]),
        Request("own", ["anns", "i1"], only=["anns"]),
        Request("public", ["i2"], only=["shared", "nowhere"]),
        Request("named", ["i5"], visitor=7, session="visit"),
        Request("unknown", ["never seen"]),
        Request("empty", []),
        Request("past 64 bits", [2**100], session=2**100, visitor=-(2**100), only=[2**100]),
    ]
    ids = [request.id for request in requests]
    replies = dict(zip(ids, assert_same_answers(services, whole, requests)))
    sources = [replies[id].source for id in ("private", "own", "public", "named", "unknown")]
    assert sources == ["none", "model", "model", "model", "popular"]
    assert client.predict(["i2"], only=["shared"])[0].item == "shared"

    whole.send([Record(forget="v0")]).result(60)
    services.pop().stop()
    settle(services, len(records) - 1)
    wait_for(lambda: held(whole) == len(records) - 1)
    replies = dict(zip(ids, assert_same_answers(services, whole, requests)))
    assert replies["public"].source == "none"


def test_popular_items_are_found_behind_any_number_that_cannot_be_offered(start, unsplit):
    whole = start(**unsplit)
    services = [start(**SPLIT) for _ in range(2)]
    records = [Record([f"bot-{n}-{p}" for p in range(10)] * 9, visitor=n) for n in range(150)]
    records += [Record([f"page-{n % 20}"]) for n in range(100)]
    whole.send(records).result(60)
    settle(services, len(records))
    wait_for(lambda: held(whole) == len(records))
    (reply,) = assert_same_answers(services, whole, [Request(1, ["unknown"])])
    assert reply.source == "popular" and len(reply.predictions) == 10


def test_of_a_session_that_moved_to_another_partition_the_newer_half_counts(
    start, unsplit, connection
):
    whole = start(**unsplit)
    services = [start(**SPLIT) for _ in range(2)]
    with connection.producer() as producer:
        for visitor in range(12):
            halves = (["old", "older"], visitor % 6), (["new"], (visitor + 1 + visitor // 6) % 6)
            for time, (items, partition) in enumerate(halves, 1):
                value = wire.encode(Record(items, visitor=visitor, time=time))
                producer.produce(connection.topics.sessions, value, partition=partition)
    settle(services, 24)
    wait_for(lambda: held(whole) == 24)
    for service in whole, *services:
        answers = service.answer([Request(visitor=n) for n in range(12)])
        assert [answer.query for answer in answers] == [["new"]] * 12


def test_after_a_pause_a_process_uses_its_shards_only_once_it_has_heard_from_its_group(
    start, monkeypatch
):
    """They may have gone to another process, and missed an erasure."""
    service = start(**SPLIT | {"vote_deadline": 0.1})
    service.send(Record(["a", "secret"], visitor=n) for n in range(60)).result(60)
    settle([service], 60)
    can_hear, poll, hour_later = (
        Event(),
        service._learner._membership.poll,
        lambda: monotonic() + 3600,
    )

    def ask():
        (reply,) = service.answer([Request(1, ["a"], k=1)])
        return [each.item for each in reply.predictions], reply.partial

    assert ask() == (["secret"], False)
    monkeypatch.setattr(service._learner._membership, "poll", lambda: can_hear.wait(60) and poll())
    for module in pauses, learner:
        monkeypatch.setattr(module, "monotonic", hour_later)
    woke_at = hour_later()
    while hour_later() < woke_at + 2 * pauses.SETTLE_SECONDS:
        assert ask() == ([], True)
    can_hear.set()
    wait_for(lambda: ask() == (["secret"], False))


def test_a_process_that_is_slow_to_learn_goes_on_voting(start):
    asker, busy = (start(**SPLIT) for _ in range(2))
    asker.send(Record(walk) for walk in walks(300, 0)).result(60)
    settle([asker, busy], 300)
    with busy.model.store.writing:
        asker.send(Record(walk) for walk in walks(300, 1)).result(60)
        wait_for(lambda: monotonic() - busy._learner.assigned_at > SESSION_SECONDS)
        wait_for(lambda: not asker.answer([Request(1, ["i1"])])[0].partial, timeout=10)


def test_browsers_get_one_processs_plans(start, unsplit):
    whole = start(**unsplit, **PUBLIC)
    services = [start(**SPLIT, **PUBLIC) for _ in range(3)]
    visits = [[f"/{item}" for item in walk] for walk in walks(2_000, 0)]
    records = [Record(visit, visitor=n) for n, visit in enumerate(visits)]
    records += [Record(["/anns", "/i1"], visitor="ann", session=n) for n in range(30)]
    records += [Record(["/shared"], visitor=f"v{n}") for n in range(3)]
    whole.send(records).result(60)
    settle(services, len(records))
    wait_for(lambda: held(whole) == len(records))

    def plans(service):
        trails = [[], ["/anns"], ["/shared"], ["/new"], *visits[:20]]
        asked = [{"items": t, "threshold": 0.1, "links": ["/anns", "/shared"]} for t in trails]
        return [call(service.listeners.public, "/v1/prefetch", each).json for each in asked]

    expected = plans(whole)
    assert [plan["onward"] for plan in expected[:2]] == [1, 0.5] and expected[2]["onward"] < 0.3
    assert any(plan["pages"] for plan in expected)
    for service in services:
        wait_for(lambda each=service: plans(each) == expected)


@pytest.mark.parametrize("route", ["predict", "prefetch", "speculation-rules"])
def test_a_shard_that_misses_only_the_check_for_rare_items_is_owned_up_to(
    start, route, monkeypatch
):
    asker, slow = (start(**SPLIT | {"vote_deadline": 0.5}, **PUBLIC) for _ in range(2))
    asker.send(Record(["/a", "/b"], visitor=n) for n in range(300)).result(60)
    settle([asker, slow], 300)

    def is_partial():
        request = ("", {"items": ["/a"]}) if route == "prefetch" else ("?items=/a",)
        response = call(asker.listeners.public, f"/v1/{route}{request[0]}", *request[1:])
        return response.json.get("partial") or "Foretree-Partial" in response.headers

    wait_for(lambda: not is_partial())
    count, has_missed = AskCounts.answer, Event()

    def count_late_once(question, own):
        if own is slow.model.own_shards and not has_missed.is_set():
            has_missed.set()
            Event().wait(0.6)
        return count(question, own)

    monkeypatch.setattr(AskCounts, "answer", count_late_once)
    assert is_partial()


def test_a_shard_that_misses_the_deadline_makes_the_reply_partial(start):
    asker, slow = (start(**SPLIT | {"vote_deadline": 0.5}) for _ in range(2))
    asker.send(Record(walk, visitor=n) for n, walk in enumerate(walks(300, 0))).result(60)
    settle([asker, slow], 300)
    request = Request(1, ["i1"])
    wait_for(lambda: not asker.answer([request])[0].partial)
    count = asker.metrics.registry.get_sample_value
    before = count("foretree_partial_replies_total")

    with slow.model.store.changing:
        (reply,) = asker.answer([request])
    assert reply.partial and reply.predictions
    assert count("foretree_partial_replies_total") == before + 1


def with_short_buffers(value):
    if isinstance(value, dict):
        return {key: with_short_buffers(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(with_short_buffers, value))
    return value[: len(value) // 2] if isinstance(value, bytes) else value


def test_malformed_messages_on_the_votes_topic_cost_a_partial_reply_and_no_more(start, monkeypatch):
    asker, other = (start(**SPLIT | {"vote_deadline": 0.5}) for _ in range(2))
    asker.send(Record(walk, visitor=n) for n, walk in enumerate(walks(300, 0))).result(60)
    settle([asker, other], 300)
    requests = [Request(1, ["i1"]), Request(2, []), Request(3, ["i1"], visitor=1, shelf="together")]
    requests += [Request(4, visitor=1, shelf="personal"), Request(5, ["i1"], candidates=["i2"])]
    expected = wait_for(lambda: not (found := asker.answer(requests))[0].partial and found)
    ask, reply, calls = asker._peers._bus.send, other._peers._bus.send, []

    def reply_short(content, *to):
        reply(msgpack.packb(with_short_buffers(msgpack.unpackb(content))), *to)

    with monkeypatch.context() as patch:
        patch.setattr(other._peers._bus, "send", reply_short)
        assert asker.answer(requests[:1])[0].partial
    monkeypatch.setattr(asker._peers._bus, "send", lambda sent: calls.append(sent) or ask(sent))
    asker.answer(requests)
    dice = random.Random(0)
    for sent in map(msgpack.unpackb, calls * 30):
        ask(msgpack.packb(with_another_value(dice, sent | {"number": -1})))
    wait_for(lambda: asker.answer(requests) == expected)
    assert not asker.faults() and not other.faults()


def test_neither_a_replica_nor_a_command_may_write_where_split_processes_do(start, state):
    start(split=True)
    for intrude in start, lambda: Model().save(state):
        with pytest.raises(SnapshotError, match="another process"):
            intrude()


def test_what_needs_every_shard_is_refused(start):
    with pytest.raises(InputError, match="only with the scorer blend"):
        start(split=True, model={"scorer": "cpt"})
    with pytest.raises(InputError, match="explain needs every shard"):
        start(split=True).backend().require_every_shard("explain")


def test_erasing_an_account_follows_its_links_from_one_process_to_another(start, state):
    laptops, phones = [f"laptop-{n}" for n in range(12)], [f"phone-{n}" for n in range(12)]
    trained = Model()
    for laptop, phone in zip(laptops, phones):
        trained.add(["signed in"], visitor=laptop, user="ann")
        trained.add(["not yet signed in"], visitor=phone)
    trained.save(state)
    services = [start(**SPLIT) for _ in range(2)]
    records = [Record(["signed out"], visitor=laptop) for laptop in laptops]
    records += [Record(["signed in"], visitor=phone, user="ann") for phone in phones]
    services[0].send([*records, Record(["home"], visitor="bob")]).result(60)

    def sessions():
        return [session for service in services for session in service.model.sessions()]

    wait_for(lambda: all(len(each.shards()) >= 3 for each in services) and len(sessions()) == 49)
    services[0].send([Record(forget="ann", user="ann")]).result(60)
    wait_for(lambda: sessions() == [["home"]])


def test_an_account_is_erased_although_its_trained_links_were_loaded_after_the_erasure(
    start, state, monkeypatch
):
    trained = Model()
    for n in range(12):
        trained.add(["signed in"], visitor=f"laptop-{n}", user="ann")
    trained.save(state)
    # Until it is set, nobody holds partition 0 and the trained shard, as during a failover.
    is_free, partitions = Event(), learner.Learner.partitions.fget

    def assigned(self):
        return partitions(self) if is_free.is_set() else (partitions(self) or set()) - {0}

    monkeypatch.setattr(learner.Learner, "partitions", property(assigned))
    service = start(**SPLIT)
    records = [Record(["signed out"], visitor=f"laptop-{n}") for n in range(12)]
    service.send([*records, Record(forget="ann", user="ann")]).result(60)
    wait_for(lambda: len(service.shards()) == 5)
    assert caught_up(service)
    is_free.set()
    wait_for(lambda: len(service.shards()) == 7 and not service.model.sessions())
