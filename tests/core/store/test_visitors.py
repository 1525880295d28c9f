"""What the index of visitors gives: erasure by account, tombstones, and a limit on influence."""

import pytest

from foretree import Model
from foretree.limits import SESSIONS_PER_VISITOR
from foretree.records import Record
from foretree.snapshots.directory import StateDirectory
from foretree.store.shard import Position, Shard

NOON = 1_700_000_000


def with_logs(model, *names):
    for name in names:
        model.store.attach(name, Shard(Position(0)))
    return model


def test_erasing_an_account_reaches_all_sessions_of_its_visitors_and_no_others(tmp_path):
    model = Model(shards=3)
    model.add(["before login"], visitor="phone", session=1, time=NOON)
    model.add(["in"], visitor="phone", session=2, time=NOON + 1, user=7)
    model.add(["in"], visitor="laptop", time=NOON + 2, user=7)
    model.add(["only the account"], time=NOON + 3, user=7)
    model.add(["another's"], visitor="tablet", time=NOON + 4, user=8)
    model.save(tmp_path)
    model = Model.load(tmp_path)
    assert model.forget(8) == 0
    assert model.forget(7, user=True) == 4
    model.add(["late"], visitor="unknown so far", time=NOON, user=7)
    assert model.sessions() == [["another's"]]


def test_the_link_to_an_account_outlasts_the_session_of_the_login():
    model = Model(max_events=1)
    model.add(["login"], visitor="phone", session=1, user="ann")
    model.add(["later"], visitor="phone", session=2)
    assert model.forget("ann", user=True) == 1


@pytest.mark.parametrize("order", [("p0", "p1"), ("p1", "p0")])
def test_an_account_that_only_a_trained_shard_knows_is_erased_from_the_logs_shards(order):
    model = Model()
    model.add(["trained"], visitor="phone", time=NOON, user="ann")
    with_logs(model, "p0", "p1")
    records = [Record(["live"], visitor="phone", time=NOON + 9), Record(["kept"], visitor="bob")]
    model.trainer.learn("p1", records, Position(2))
    for name in order:
        model.trainer.learn(name, [Record(forget="ann", user="ann", time=NOON + 10)], Position(3))
    assert model.sessions() == [["kept"]]


def test_a_logs_erasure_leaves_a_tombstone_in_trained_shards(tmp_path):
    model = with_logs(Model(), "p0")
    model.trainer.learn("p0", [Record(forget="bob", time=NOON)], Position(1))
    state = StateDirectory(tmp_path)
    state.claim("0")
    state.save(model.store, "0", model.profile())
    model = Model.load(tmp_path)
    model.add(["before"], visitor="bob", time=NOON - 1)
    model.add(["after"], visitor="bob", time=NOON + 1)
    assert model.sessions() == [["after"]]


def test_a_visitor_who_came_back_is_not_erased_again_by_a_reload(tmp_path):
    model = with_logs(Model(), "p0")
    model.trainer.learn("p0", [Record(forget="bob", time=NOON)], Position(1))
    model.add(["after"], visitor="bob", time=NOON + 1)
    model.save(tmp_path)
    assert Model.load(tmp_path).sessions() == [["after"]]


@pytest.mark.parametrize("scorer", ["blend", "cpt"])
def test_one_visitors_thousands_of_sessions_count_as_a_few(scorer):
    def after(bot_sessions):
        model = with_logs(Model(scorer, shards=0, min_visitors=3, frozen=True), "p0")
        crowd = [Record(["/", f"/{n % 12}"], visitor=n) for n in range(600)]
        bot = [Record(["/", "/7"], visitor="bot", session=n) for n in range(bot_sessions)]
        model.trainer.learn("p0", crowd + bot, Position(0))
        assert len(model.sessions()) == 600 + bot_sessions
        return model

    flooded, plain = after(2_000), after(SESSIONS_PER_VISITOR)
    assert [item for item, _ in flooded.popular(k=2)] == ["/", "/7"]
    flooded_score, plain_score = (
        dict(model.predict(["/"], k=13))["/7"] for model in (flooded, plain)
    )
    assert flooded_score <= 1.25 * plain_score


def test_a_loyal_customers_different_sessions_all_teach():
    model = Model(frozen=True)
    for n in range(300):
        model.add(["/", f"tool {n}", f"part {n}"], visitor="ann", session=n)
    for n in 0, 150, 299:
        offered = model.predict([f"tool {n}"], k=1, exclude=["/"], exclude_seen=True)
        assert offered[0].item == f"part {n}"


def test_an_account_stands_in_for_a_missing_visitor():
    model = Model()
    for session in range(9):
        model.add(["a"], session=session, user="bot")
    assert len(model.history("bot")) == 9
    assert model.store.counts(model.store.active_shards()).tolist() == [SESSIONS_PER_VISITOR]


def test_erasing_an_account_spares_another_accounts_visitor_with_the_same_id():
    model = Model()
    model.add(["kept"], visitor=7, user=9)
    model.add(["erased"], visitor=8, user=7)
    model.forget(7, user=True)
    assert model.sessions() == [["kept"]]
