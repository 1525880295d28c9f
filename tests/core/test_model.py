from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pandas as pd
import pytest

from foretree import InputError, Model
from foretree.limits import MAX_ITEM_LENGTH, MAX_K, MAX_SESSION_LENGTH
from foretree.records import Batch
from foretree.store.shard import Position, Shard

ITEM_COLUMN = pd.DataFrame({"item": ["b"]})


def random_sessions(random, count, items=40):
    return [
        [f"i{random.randrange(items)}" for _ in range(random.randint(1, 9))] for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_sessions_come_back_for_any_batches_and_shards_and_after_a_reload(seed, tmp_path):
    random = Random(seed)
    sessions = random_sessions(random, random.choice([5, 900, 40_000]), random.choice([2, 5000]))
    model, cut = Model(shards=random.choice([1, 3, 12])), random.randrange(len(sessions))
    model.fit(sessions[:cut]).fit(iter(sessions[cut:]))
    model.save(tmp_path)
    assert sorted(model.sessions()) == sorted(sessions)
    assert Model.load(tmp_path).sessions() == model.sessions()


def test_real_sessions_come_back_in_order(data):
    sessions = [line.split() for line in (data / "sessions/nasa.txt").read_text().splitlines()]
    assert Model().fit(sessions).sessions() == sessions


def test_integers_arrays_and_batches_are_the_same_sessions():
    model = Model().fit([[42, "42"], np.array([7, 42]), ("007",), []])
    model.fit(Batch(["unused", "7"], np.array([1, 1], np.int32), np.array([2], np.int32)))
    model.add([np.int64(7)], visitor=np.int64(1), time=np.float64(5))
    assert model.sessions() == [["42", "42"], ["7", "42"], ["007"], ["7", "7"], ["7"]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.fit(["a", "b"]), "a session must be a list of items, not str"),
        (lambda model: model.fit([1, 2]), "not int"),
        (lambda model: model.fit(None), "iterable of sessions"),
        (lambda model: model.fit([[["a"]]]), "an item is a string or an integer"),
        (lambda model: model.fit([["a", None]]), "not None"),
        (lambda model: model.fit([[1.5]]), "not 1.5"),
        (lambda model: model.fit([[True]]), "not True"),
        (lambda model: model.fit([[""]]), "characters, not 0"),
        (lambda model: model.fit([["\ud800"]]), "not valid Unicode"),
        (lambda model: model.fit([["a" * (MAX_ITEM_LENGTH + 1)]]), "characters"),
        (lambda model: model.fit([["a"] * (MAX_SESSION_LENGTH + 1)]), "at most"),
        (lambda model: model.add("ab"), "not str"),
        (lambda model: model.add([]), "at least one item"),
        (lambda model: model.add(["a"], time=1.7e12), "time"),
        (lambda model: model.add(["a"], time=float("nan")), "time"),
        (lambda model: model.add(["a"], visitor=""), "visitor"),
        (lambda model: model.add(["a"], visitor="\ud800"), "Unicode"),
        (lambda model: model.predict("ab"), "a query must be a list"),
        (lambda model: model.predict_many(["a", "b"]), "a query must be a list"),
        (lambda model: model.predict(["a"], k=0), "k must"),
        (lambda model: model.predict(["a"], k=MAX_K + 1), "k must"),
        (lambda model: model.predict(["a"], exclude="ab"), "exclude must be a list"),
        (lambda model: model.predict(["a"], exclude=ITEM_COLUMN), "one of its columns"),
        (lambda model: model.predict(["a"], only=ITEM_COLUMN), "one of its columns"),
        (lambda model: model.recommend(pin=ITEM_COLUMN), "one of its columns"),
        (lambda model: model.rank(ITEM_COLUMN), "one of its columns"),
        (lambda model: model.set_available(ITEM_COLUMN, False), "one of its columns"),
        (lambda model: model.explain(candidates=["a"]), "only a prediction or a shelf"),
        (lambda model: model.forget(None), "not None"),
        (lambda model: model.forget("ann", user="account-7"), "user=True"),
        (lambda _: Model("markov"), "scorer must be one of"),
        (lambda _: Model(shards=-1), "shards"),
        (lambda _: Model(min_visitors=0), "min_visitors"),
        (lambda _: Model(noise=1), "no option 'noise'"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(call, cause):
    model = Model().fit([["a", "b"]])
    with pytest.raises(InputError, match=cause):
        call(model)
    assert model.sessions() == [["a", "b"]]


def test_a_fit_that_fails_late_says_how_much_it_learned():
    model = Model()
    with pytest.raises(InputError, match="sessions were learned") as raised:
        model.fit([["a"]] * 50_000 + ["oops"])
    assert f"first {len(model.sessions()):,} sessions" in str(raised.value)


def test_an_item_is_offered_only_once_enough_distinct_visitors_have_seen_it():
    model = Model(shards=4, min_visitors=3)

    def offered():
        return {each.item for each in model.predict(["login"]) + model.popular()}

    for session, visitor in enumerate(["ann"] * 9 + ["bob"]):
        model.add(["login", "reset"], session=session, visitor=visitor)
    assert "reset" not in offered()
    model.add(["login", "reset"])
    assert "reset" in offered()
    model.forget("bob")
    assert "reset" not in offered()


def test_popular_items_follow_the_traffic_and_the_filters():
    model = Model().fit([["a", "a", "a", "b"], ["b", "c"]])
    assert model.popular(k=2) == [("a", 3 / 6), ("b", 2 / 6)]
    assert model.popular(["a"], k=1, exclude=["b"], exclude_seen=True) == [("c", 1 / 6)]
    assert model.popular(only=["c", "unknown"]) == [("c", 1 / 6)]
    model.fit([["d"] * 4])
    assert model.popular(k=1) == [("d", 0.4)]
    assert Model().popular() == []


def test_an_unavailable_item_is_in_no_answer_whether_learned_before_after_or_never():
    model = Model().fit([["a", "before", "b"]])
    model.set_available(["before", "after", "never"], False)
    model.fit([["a", "after"]])
    answers = model.predict(["never", "a"]) + model.popular()
    assert {each.item for each in answers} == {"a", "b"}
    model.set_available(["after"], True)
    assert "after" in {each.item for each in model.popular()}


def test_a_forgotten_visitor_leaves_the_model_as_if_never_seen():
    model = Model(shards=3)
    model.add(["a", "b"], visitor="ann", time=10)
    model.add(["a", "secret"], visitor="bob", time=20)
    model.add(["secret"], visitor="bob", session="s", time=30)
    assert model.forget(visitor="bob") == 2
    model.add(["late"], visitor="bob", time=25)
    assert model.sessions() == [["a", "b"]]
    assert "secret" not in model.store.vocabulary.names
    model.add(["back"], visitor="bob", time=31)
    assert model.trail(visitor="bob") == ["back"]


def test_a_shard_that_does_not_vote_shows_in_no_answer():
    model = Model().fit([["a", "b"]])
    model.store.attach("p0", Shard(Position(0)))
    model.store.set_active("0", False)
    assert [each.item for each in model.predict(["a"]) + model.popular()] in ([], ["a"])


def test_predictions_stay_sound_while_other_threads_learn_evict_and_forget():
    model = Model(shards=2, max_events=3_000).fit([["a0", "b0"]])

    def learn():
        for turn in range(40):
            model.fit([f"a{n}", f"b{n}"] for n in range(turn * 500, turn * 500 + 1000))
            model.add(["x"], visitor="v")
            model.forget("v")

    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(learn)
        while not learning.done():
            numbers = range(0, 20_000, 50)
            answers = model.predict_many([[f"a{n}"] for n in numbers], exclude_seen=True)
            for number, answer in zip(numbers, answers):
                assert [each.item for each in answer] in ([], [f"b{number}"])
        learning.result()
