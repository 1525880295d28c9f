import random
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from threading import Barrier

import pytest

from foretree import InputError, Model, Visit
from foretree.answering.requests import Boost, Request
from foretree.answering.shelves import sources

SHELVES = ["next", "together", "personal", "trending"]
CATALOGUE = [
    {"item": "tent", "category": "Camping/Tents", "price": 200, "group": "tent", "_margin": 0.4},
    {"item": "tent-red", "category": "Camping/Tents", "price": 210, "group": "tent"},
    {"item": "stove", "category": "Camping/Cooking", "price": 40, "brand": "Ridge"},
    {"item": "kettle", "category": "Camping/Cooking", "price": 15, "brand": "Fern"},
    {"item": "pegs", "category": "Camping/Parts", "price": 5, "brand": "Ridge"},
    {"item": "socks", "category": "Clothing", "price": 9},
]
DEEP = reduce(lambda inner, _: [inner], range(5_000), [])


def names(predictions):
    return [each.item for each in predictions]


@pytest.fixture
def shop():
    model = Model(min_visitors=3)
    model.set_items(CATALOGUE)
    for number in range(30):
        model.add(["tent", "stove", "kettle"][: 2 + number % 2], visitor=f"looker-{number}")
    for number in range(4):
        model.add(["tent", "pegs"], visitor=f"buyer-{number}", action="purchase")
    model.fit([["socks"]] * 60)
    return model


def test_the_product_page_shows_what_is_seen_next_and_the_cart_what_is_bought_with_it(shop):
    assert names(shop.recommend(["tent"], k=1)) == ["stove"]
    assert names(shop.recommend(["tent"], k=2, shelf="together")) == ["pegs", "stove"]


@pytest.mark.parametrize("shelf", ["together", "personal"])
def test_one_shelf_does_not_wait_while_another_gathers_its_evidence(shop, monkeypatch, shelf):
    both_gathering, gather = Barrier(2, timeout=30), sources.co_purchases

    def gather_together(*arguments):
        both_gathering.wait()
        return gather(*arguments)

    alone = shop.recommend(["tent"], shelf=shelf, visitor="buyer-0")
    monkeypatch.setattr(sources, "co_purchases", gather_together)
    with ThreadPoolExecutor(2) as pool:
        asked = [pool.submit(shop.recommend, ["tent"], 10, shelf, "buyer-0") for _ in range(2)]
    assert [each.result() for each in asked] == [alone, alone]


@pytest.mark.parametrize("shelf", SHELVES)
def test_pages_do_not_crowd_out_products_that_the_catalogue_lacks(shelf):
    pages = [f"/page-{number}" for number in range(20)]
    model = Model().fit([["tent", page] for page in pages] * 5 + [["tent", "pegs"]] * 2)
    model.set_items([{"item": "new"}])
    assert names(model.recommend(["tent"], k=1, shelf=shelf)) == ["pegs"]
    assert names(model.recommend(["tent"], k=2, shelf=shelf)) == ["pegs", "new"]


def test_views_stand_in_for_an_item_that_nobody_bought(shop):
    assert names(shop.recommend(["kettle"], k=2, shelf="together")) in (
        ["tent", "stove"],
        ["stove", "tent"],
    )


def test_the_cart_prefers_an_item_that_goes_with_it_to_one_that_goes_with_everything():
    model = Model()
    for order in [["tent", "pegs"]] * 20 + [["tent", "bag"]] * 21 + [["socks", "bag"]] * 300:
        model.add(order, action="purchase")
    assert names(model.recommend(["tent"], k=2, shelf="together")) == ["pegs", "bag"]


def test_the_cart_prefers_what_this_visitor_bought_with_it_before():
    model = Model()
    for number, order in enumerate([["tea", "milk"], ["gin", "lemon"]]):
        model.add(order, visitor="ann", session=number, action="purchase")
    for order in [["tea", "lemon"]] * 11 + [["tea", "milk"]] * 9:
        model.add(order, action="purchase")
    assert model.recommend(["tea"], shelf="together")[0].item == "lemon"
    assert model.recommend(["tea"], shelf="together", visitor="ann")[0].item == "milk"


@pytest.mark.parametrize("shards", [1, 3])
def test_the_home_page_prefers_what_people_buy_again(shards):
    model = Model(shards=shards)
    for number in range(60):
        model.add(["coffee"], visitor=number // 3, time=1e9 + 9_000 * number, action="purchase")
        for buyer in f"a{number}", f"b{number}":
            model.add(["kettle"], visitor=buyer, time=1e9 + 9_000 * number, action="purchase")
    model.add(["kettle", "coffee"], visitor="ann", time=1e9 + 9_000 * 60, action="purchase")
    assert names(model.recommend(shelf="trending")) == ["kettle", "coffee"]
    assert names(model.recommend(shelf="personal", visitor="ann")) == ["coffee", "kettle"]


def test_a_returning_visitor_gets_their_own_items_and_a_stranger_what_trends(shop):
    shop.add(["kettle"], visitor="ann", session="yesterday", action="purchase")
    assert names(shop.recommend(k=1, shelf="personal", visitor="ann")) == ["kettle"]
    hidden = shop.recommend(shelf="personal", visitor="ann", where={"purchased": False})
    assert set(names(hidden)) == {each["item"] for each in CATALOGUE} - {"kettle"}
    trending = shop.recommend(shelf="trending")
    assert trending[0].item == "socks"
    assert shop.recommend(shelf="personal", visitor="nobody") == trending


@pytest.mark.parametrize("shards", [1, 4])
def test_what_trends_is_recent_and_not_most_frequent(shards):
    model = Model(shards=shards).fit([["old"]] * 2_000 + [["new"]] * 300)
    assert model.popular(k=1)[0].item == "old"
    assert names(model.recommend(shelf="trending")) == ["new", "old"]


def test_a_new_product_is_offered_at_once_and_its_page_shows_its_like(shop):
    shop.recommend(shelf="trending")
    shop.set_items([{"item": "pan", "category": "Camping/Cooking", "price": 1}])
    assert names(shop.recommend(["tent"], where={"price": {"lt": 2}})) == ["pan"]
    assert set(names(shop.recommend(["pan"], k=2))) == {"stove", "kettle"}


@pytest.mark.parametrize("shelf", SHELVES)
def test_a_shop_with_a_catalogue_gets_no_pages_on_its_shelves(shop, shelf):
    shop.set_items([{"item": "/products/pan"}])
    shop.fit([["tent", "/cart", "/products/pan", "voucher"]] * 200)
    offered = set(names(shop.recommend(["tent"], shelf=shelf)))
    assert offered == {"/products/pan", "voucher", "tent-red", "stove", "kettle", "pegs", "socks"}


def test_pins_lead_if_they_are_available_and_boosts_multiply_scores(shop):
    shop.set_available(["socks"], False)
    assert names(shop.recommend(["tent"], k=3, pin=["socks", "gift", "tent", "pegs"])) == [
        "gift",
        "pegs",
        "stove",
    ]
    plain = dict(shop.recommend(["tent"]))
    boosted = shop.recommend(["tent"], k=1, boost=[{"where": {"brand": "Fern"}, "by": 1e6}])
    assert boosted == [("kettle", pytest.approx(1e6 * plain["kettle"]))]
    lowered = shop.recommend(["tent"], k=1, boost=[{"where": {"price": 40}, "by": 1e-6}])
    assert names(lowered) == list(plain)[1:2]


def test_a_pin_leads_even_if_the_shelf_hides_what_the_visitor_bought(shop):
    rules = {"where": {"purchased": False}, "pin": ["pegs"]}
    shelf = shop.recommend(shelf="personal", visitor="buyer-0", **rules)
    assert shelf[0].item == "pegs" and "tent" not in names(shelf)


def test_a_shelf_finds_a_rare_value_behind_thousands_of_items_with_a_common_one():
    model = Model().fit([[n] for n in range(5_000)])
    model.set_items([{"item": n, "group": "common"} for n in range(5_000)])
    model.set_items([{"item": "odd", "group": "rare"}])
    shelf = model.recommend(k=3, shelf="trending", distinct="group")
    assert len(shelf) == 2 and shelf[1].item == "odd"


def test_a_ranking_has_every_candidate_and_keeps_their_order_without_evidence(shop):
    page = ["socks", "unknown", "kettle", "stove", "tent-red"]
    assert names(shop.rank(page)) == names(shop.rank(page, ["never seen"])) == page
    shop.set_available(["socks"], False)
    assert names(shop.rank(page, ["tent"])) == ["stove", "kettle", "tent-red", "unknown", "socks"]
    shop.add(["tent-red"], visitor="ann", session="yesterday", action="cart")
    assert shop.rank(page, visitor="ann")[0].item == "tent-red"


@pytest.mark.parametrize("shards", [1, 3])
def test_a_ranking_prefers_an_item_seen_with_the_likely_ones_to_a_best_seller(shards):
    trails = [["tent", f"stove-{n}"] for n in range(40)] + [["socks"]] * 50
    model = Model(shards=shards).fit(trails + [["tent", "pegs"]] * 9 + [["mallet", "pegs"]])
    assert names(model.rank(["socks", "tent", "mallet"], ["tent"]))[0] == "mallet"
    assert model.rank([], ["tent"]) == []
    assert sorted(names(model.rank([7, "7", "socks"], ["tent"]))) == ["7", "socks"]


def test_a_history_has_times_and_actions_until_the_visitor_is_erased():
    model = Model(shards=3)
    model.add(["tent", "stove"], visitor="ann", time=1e9)
    model.add(["stove"], visitor="ann", time=1e9 + 9, action="cart")
    model.add(["stove", "pegs"], visitor="ann", time=1e9 + 86_400, action="purchase")
    model.add(["socks"], visitor="bob", time=1e9 + 86_400)
    assert model.history("ann") == [
        Visit(1e9, ["tent", "stove", "stove"], ["view", "view", "cart"]),
        Visit(1e9 + 86_400, ["stove", "pegs"], ["purchase", "purchase"]),
    ]
    model.forget("ann")
    assert model.history("ann") == []


@pytest.mark.parametrize("shelf", SHELVES)
def test_the_evidence_of_a_shelf_adds_up_to_its_scores(shop, shelf):
    rules = {"shelf": shelf, "visitor": "buyer-0", "pin": ["gift"]}
    rules["boost"] = [{"where": {"brand": "Ridge"}, "by": 2}]
    explained = shop.explain(["kettle"], k=5, **rules)
    assert [each[:2] for each in explained] == shop.recommend(["kettle"], k=5, **rules)
    for item, score, evidence, sessions in explained:
        assert sum(evidence.values()) == pytest.approx(score)
        assert all(item in session for session in sessions)
    assert any(each.sessions for each in explained)


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"shelf": "similar"}, "similar"),
        ({"where": {"colour": "red"}}, "colour"),
        ({"where": {"price": {"under": 5}}}, "under"),
        ({"where": {"price": {"lt": "five"}}}, "price"),
        ({"where": {"purchased": "no"}}, "purchased"),
        ({"where": {"price": 10**400}}, "'price' is too large"),
        ({"where": {"brand": 10**5_000}}, "'brand' is too large"),
        ({"where": {"brand": DEEP}}, "'brand' is text"),
        ({"where": {"brand": {"same": DEEP}}}, "`same` is true or false"),
        ({"distinct": "colour"}, "colour"),
        ({"boost": {"where": {}, "by": 2}}, "list of rules"),
        ({"boost": [{"where": {"colour": "red"}, "by": 2}]}, "colour"),
        ({"boost": [{"where": {}, "by": 0}]}, "by"),
        ({"boost": [{"where": {}, "by": 1e-320}]}, "by"),
        ({"boost": [{"where": {"purchased": True}, "by": 2}]}, "not in a boost"),
        ({"pin": "gift"}, "pin"),
    ],
)
def test_a_bad_rule_is_named(shop, rules, cause):
    with pytest.raises(InputError, match=cause):
        shop.recommend(["tent"], **rules)


def test_a_stranger_cannot_use_private_attributes_and_fails_no_other_request(shop):
    margin = {"_margin": {"gt": 0.1}}
    requests = [Request(where=margin), Request(boost=[Boost(margin, 2)])]
    requests += [Request(distinct="_margin"), Request(items=["tent"], k=1)]
    *refused, answered = shop.engine.answer(requests, trusted=False)
    assert all("needs the token" in each.error for each in refused)
    assert names(answered.predictions) == ["stove"]
    assert not any(each.error for each in shop.engine.answer(requests))


def test_to_a_stranger_a_ranking_with_a_rare_item_is_like_one_with_an_unknown_item(shop):
    shop.add(["kettle", "/users/alice"], visitor="alice", action="purchase")
    requests = [
        Request(items=["kettle"], candidates=["stove", "socks", last])
        for last in ("/users/alice", "/users/nobody")
    ]
    rare, unknown = shop.engine.answer(requests, trusted=False)
    assert [score for _, score in rare.predictions] == [score for _, score in unknown.predictions]


class RandomShop:
    """A model, and what it was told in plain Python."""

    def __init__(self, rng):
        self.rng, self.min_visitors = rng, rng.choice([1, 3])
        self.model = Model(shards=rng.choice([1, 3]), min_visitors=self.min_visitors, frozen=True)
        self.entries, self.unavailable, self.seen, self.bought = {}, set(), {}, {}

    def change(self):
        rng = self.rng
        for item in rng.sample(range(40), 12):
            entry = {"price": rng.randrange(50), "group": f"g{rng.randrange(9)}"}
            entry["category"] = rng.choice(["a/x", "a/y", "b"])
            self.entries[str(item)] = entry
            self.model.set_items([{"item": item, **entry}])
        item, available = str(rng.randrange(50)), rng.random() < 0.3
        self.model.set_available([item], available)
        (self.unavailable.discard if available else self.unavailable.add)(item)
        for _ in range(15):
            visitor, action = f"v{rng.randrange(8)}", rng.choice(["view", "cart", "purchase"])
            items = [str(rng.randrange(10, 60)) for _ in range(3)] + [f"secret-{visitor}"]
            self.model.add(items, visitor=visitor, session=str(rng.random()), action=action)
            self.seen.setdefault(visitor, set()).update(items)
            self.bought.setdefault(visitor, set()).update(items if action == "purchase" else ())

    def rules(self):
        rng = self.rng
        conditions = [("price", {"lt": 25}), ("category", rng.choice(["a", "a/x"]))]
        conditions += [("group", {"same": True}), ("purchased", False)]
        return {
            "items": [str(rng.randrange(60)) for _ in range(rng.randrange(4))],
            "k": rng.choice([1, 5, 80]),
            "shelf": rng.choice(SHELVES),
            "visitor": rng.choice([None, "v0", "v1"]),
            "where": dict(rng.sample(conditions, rng.randrange(3))),
            "exclude": [str(rng.randrange(60)) for _ in range(rng.randrange(9))],
            "boost": [{"where": {"category": "b"}, "by": rng.choice([0.1, 9])}][: rng.randrange(2)],
            "distinct": rng.choice([None, None, "group"]),
        }

    def is_public(self, item):
        visitors = sum(item in seen for seen in self.seen.values())
        return item in self.entries or visitors >= self.min_visitors

    def passes(self, item, items, visitor, where, exclude, **_):
        entry, last = self.entries.get(item), self.entries.get(items[-1] if items else None)
        tests = {
            "price": lambda: entry and entry["price"] < 25,
            "category": lambda: entry and entry["category"].startswith(where["category"]),
            "group": lambda: entry and last and entry["group"] == last["group"],
            "purchased": lambda: item not in self.bought.get(visitor, ()),
        }
        is_allowed = item not in {*items, *exclude, *self.unavailable}
        return is_allowed and all(tests[name]() for name in where)

    def places(self, items, distinct):
        return {self.entries.get(item, {}).get(distinct, item) for item in items}


@pytest.mark.parametrize("seed", range(8))
def test_every_shelf_obeys_its_filters_is_full_and_shows_nobody_anothers_history(seed):
    shop = RandomShop(random.Random(seed))
    for _ in range(4):
        shop.change()
        for rules in (shop.rules() for _ in range(30)):
            shelf = shop.model.recommend(**rules)
            known = set(shop.entries).union(*shop.seen.values())
            passing = {item for item in known if shop.passes(item, **rules)}
            public = set(filter(shop.is_public, passing))
            own = passing & shop.seen.get(rules["visitor"], set())
            assert set(names(shelf)) <= public | own, rules
            assert len(shop.places(names(shelf), rules["distinct"])) == len(shelf), rules
            assert len(shelf) >= min(rules["k"], len(shop.places(public, rules["distinct"]))), rules
            assert shelf == sorted(shelf, key=lambda each: -each.score), rules


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_a_cart_changes_nothing(seed):
    shop = RandomShop(rng := random.Random(seed))
    shop.change()
    for size in 2, 5, 30:
        cart = rng.sample(range(60), size)
        shelves = [shop.model.recommend(rng.sample(cart, size), 40, "together") for _ in range(3)]
        assert shelves[0] == shelves[1] == shelves[2]
        assert shop.model.recommend(set(cart), 40, "together") == shelves[0]
