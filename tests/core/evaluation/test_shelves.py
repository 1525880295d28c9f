from collections import Counter
from math import exp
from random import Random
from statistics import median

import numpy as np
import pytest

from foretree.evaluation import collect, evaluate, split
from foretree.evaluation.baselines.orders import Orders
from foretree.evaluation.batches import orders_in
from foretree.evaluation.shelves import ShelfTasks
from foretree.records import CART, PURCHASE, VIEW

BLEND = {"blend": {}}
CODES = {"?": VIEW, "+": CART, "$": PURCHASE}


def shop(*sessions):
    """From texts like `7: ?a $a $b`, in which visitor 7 views a, and then buys a and b."""
    visitors, events = zip(*(session.split(":") for session in sessions))
    words = [text.split() for text in events]
    return collect([[word[1:] for word in each] for each in words])._replace(
        visitors=np.array(list(map(int, visitors)), np.uint64),
        actions=np.array([CODES[word[0]] for each in words for word in each], np.uint8),
    )


def regulars(count):
    """Each of 40 customers keeps buying a tent and its pegs, after a look at something else."""
    visitors = Random(0).choices(range(1, 41), k=count)
    return shop(*(f"{n}: ?stove{n % 7} $tent{n} $pegs{n}" for n in visitors))


def test_an_order_is_a_sessions_distinct_purchases():
    orders = orders_in(shop("1: ?a +b $b $c $b", "2: ?d", "3: $a"), purchases_only=True)
    assert (list(orders.sessions()), orders.visitors.tolist()) == ([["b", "c"], ["a"]], [1, 3])
    assert "d" not in orders.names


@pytest.mark.parametrize("seed", range(3))
def test_co_purchase_scores_as_its_definition_does(seed):
    random = Random(seed)
    baskets = [random.sample("abcdefghij", random.randint(1, 5)) for _ in range(40)]
    weights = [exp(-6 * (39 - n) / 40) / len(basket) ** 0.7 for n, basket in enumerate(baskets)]

    def weight(*items):
        return sum(each for each, basket in zip(weights, baskets) if {*items} <= {*basket})

    batch = collect(baskets)
    usual = median(map(weight, batch.names))
    expected = [
        sum((weight(item, other) / (weight(item) + usual)) ** 2 for item in "ab")
        for other in batch.names
    ]
    assert Orders(batch).co_purchase(["a", "new", "b"]) == pytest.approx(expected)


def test_buy_again_is_the_visitors_own_and_best_sellers_fill_the_shelf():
    orders = Orders(shop("1: $a $b", "1: $b $c", "2: $d $c", "0: $d $e", "0: $d"))
    assert orders.top(orders.times_bought(1), 4) == ["b", "c", "a", "d"]
    assert orders.top(orders.times_bought(1), 2, exclude=["b"]) == ["c", "a"]
    assert orders.top(orders.times_bought(None), 1) == orders.best_sellers(1) == ["d"]


def test_a_cart_is_up_to_five_items_of_an_order_and_never_holds_the_hidden_one():
    test = shop("1: $a", "2: ?x $a $b", "3: " + " ".join(f"${n}" for n in range(9)))
    cases = sorted(ShelfTasks(shop("1: $a"), test).together(with_visitor=True).cases)
    assert [(case.visitor, len(case.items)) for case in cases] == [(2, 1), (3, 5)]
    assert {*cases[0].items, *cases[0].targets} == {"a", "b"}
    assert cases[1].targets.isdisjoint(cases[1].items)


def test_personal_asks_only_for_the_first_new_order_of_a_known_visitor():
    tasks = ShelfTasks(shop("1: $a", "0: $a"), shop("1: ?b", "1: $c $d", "1: $e", "2: $a", "0: $a"))
    assert [(case.visitor, case.targets) for case in tasks.personal().cases] == [(1, {"c", "d"})]


def test_a_page_is_the_target_at_any_place_among_unseen_others_of_its_category():
    categories = {str(item): f"shelf {item % 2}" for item in range(200)}
    sessions = [Random(n).sample(range(200), 4) for n in range(1_000)]
    cases = ShelfTasks(*split(sessions)).rank(categories).cases
    for case in cases:
        assert len(set(case.candidates) - set(case.items)) == len(case.candidates) == 48
        assert len({categories[item] for item in case.candidates}) == 1
    places = Counter(case.candidates.index(*case.targets) for case in cases)
    assert len(places) == 48


@pytest.mark.slow
@pytest.mark.parametrize("plan", [{}, {"steps": 2}])
def test_purchases_bring_every_shelf_beside_its_baselines(plan):
    found = evaluate(regulars(600), models=BLEND, ks=[2], **plan)
    mrr = {each.name: {r.name: r.mrr.value for r in each.results} for each in found.shelves}
    assert list(mrr) == [
        "next",
        "together",
        "together, with the visitor",
        "personal",
        "trending",
        "rank",
    ]
    assert mrr["together"]["co-purchase"] == mrr["personal"]["buy-again"] == 1
    assert mrr["together"]["best-sellers"] < 0.2
    for shelf in "together", "personal":
        assert mrr[shelf]["blend"] > 3 * mrr[shelf]["best-sellers"] > 0
    assert set(mrr) < set(found.table()["task"].to_pylist())


@pytest.mark.slow
def test_without_purchases_shelves_are_judged_on_request_or_with_a_catalogue():
    sessions = [[f"tent{n % 9}", f"pegs{n % 9}"] for n in range(200)]
    assert evaluate(sessions, models=BLEND).shelves == []
    sold_out = ({"item": f"pegs{n}", "category": "Pegs", "available": False} for n in range(9))
    found = evaluate(sessions, models=BLEND, items=sold_out)
    assert [shelf.name for shelf in found.shelves] == ["next", "together", "trending", "rank"]
    assert "others of its category" in found.shelves[-1].method
    assert found.lead.scorer_mrr == found.shelves[0].lead.scorer_mrr == 1
