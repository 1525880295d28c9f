import datetime
import random
import threading
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from foretree import InputError, Model, limits
from foretree.catalogue.entries import check_entries

TENT = {"item": "tent", "category": "Camping/Tents", "price": 199, "brand": "Ridge", "_margin": 0.4}
STOVE = {"item": "stove", "category": "Camping/Cooking", "price": 39.5, "tags": ["gas", "light"]}


def shop(*entries):
    model = Model()
    model.set_items(entries or [TENT, STOVE])
    return model


def selected(model, where, **options):
    found = model.catalogue.select(model.catalogue.parse(where, **options))
    return {model.store.vocabulary.names[n] for n in found}


def test_an_update_changes_only_what_it_names_and_null_clears():
    model = shop()
    model.set_items([{"item": "tent", "price": 149, "brand": None}])
    assert model.catalogue.describe(["tent", "nothing"], ["price", "brand", "category"]) == [
        {"price": 149, "category": "Camping/Tents"},
        {},
    ]


def test_news_of_stock_alone_does_not_publish_an_item():
    model = shop()
    model.set_available(["/reset/TOKEN"], False)
    model.set_available(["/reset/TOKEN"], True)
    model.set_items([{"item": "bare"}])
    assert selected(model, {}) == {"tent", "stove", "bare"}


def test_a_category_knows_its_parent_and_its_items():
    model = shop(TENT, STOVE, {"item": "mat", "category": " Camping > Tents /"})
    vocabulary, by_id = model.store.vocabulary, model.catalogue.by_id
    tents = by_id.category[vocabulary.get("tent")]
    camping = by_id.parents[tents]
    assert selected(model, {"category": "Camping/Tents"}) == {"tent", "mat"}
    assert len(selected(model, {"category": "Camping"})) == 3
    assert by_id.category[vocabulary.get("mat")] == tents
    assert by_id.parents[camping] == 0


BAD_ENTRIES = [
    ("tent", "an object with an `item`"),
    ({"price": 1}, "no `item`"),
    ({"item": 1.5}, "a string or an integer"),
    ({"item": "x" * 3000}, "2,048 characters"),
    ({"item": "\ud800"}, "not valid Unicode"),
    ({"item": "a", "title": "\ud800"}, "not valid Unicode"),
    ({"item": "a", "price": "cheap"}, "'price' is a number, not 'cheap'"),
    ({"item": "a", "price": True}, "'price' is a number, not True"),
    ({"item": "a", "price": float("inf")}, "too large"),
    ({"item": "a", "ean": 10**400}, "give it as text"),
    ({"item": "a", "_margin": "high"}, "'_margin' is a number"),
    ({"item": "a", "available": "no"}, "'available' is true or false"),
    ({"item": "a", "removed": "yes"}, "'removed' is true or false"),
    ({"item": "a", "size": {"eu": 42}}, "'size' must be a string, a number"),
    ({"item": "a", "tags": ["x", 1]}, "only strings"),
    ({"item": "a", "tags": ["x"] * 257}, "more than 256"),
    ({"item": "a", "title": "é" * 9000}, "18,000 bytes"),
    ({"item": "a", "category": ["A", "B"]}, "one path"),
    ({"item": "a", "category": "a/" * 20}, "16 levels"),
    ({"item": "a", "purchased": True}, "`purchased`"),
    ({"item": "a", 7: 1}, "attribute's name"),
    ({"item": "a", "n" * 101: 1}, "attribute's name"),
    ({"item": "a", **{f"a{n}": 1 for n in range(100)}}, "at most 100 attributes"),
]


@pytest.mark.parametrize(("entry", "reason"), BAD_ENTRIES, ids=[r for _, r in BAD_ENTRIES])
def test_a_bad_entry_is_counted_and_named_and_its_neighbours_load(entry, reason):
    model = Model()
    with pytest.warns(UserWarning, match="Loaded 2 of 3"):
        loaded = model.set_items([TENT, entry, STOVE])
    assert (loaded.items, loaded.skipped, loaded.problems[0].row) == (2, 1, 1)
    assert reason in loaded.problems[0].reason
    assert selected(model, {}) == {"tent", "stove"}
    assert check_entries([TENT, entry, STOVE]) == ([TENT, STOVE], loaded)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("item", "a", None),
        ("item", "a", "x" * 3000),
        ("price", 1.0, float("inf")),
        ("ean", 1, 2**60),
        ("title", "ok", "x" * 20_000),
        ("tags", ["x"], ["x"] * 257),
        ("tags", ["x"], ["x" * 9000] * 2),
        ("tags", ["x"], ["x", None]),
        ("category", "A", "a/" * 20),
        ("price", None, "cheap"),
        ("purchased", None, True),
    ],
    ids=lambda value: f"{value!r:.12}",
)
def test_a_table_is_held_to_the_same_limits_as_objects(name, good, bad):
    rows = [{"item": f"i{n}", name: value} for n, value in enumerate([good, bad, good])]
    loaded = Model().catalogue.update(pa.Table.from_pylist(rows))
    assert loaded == Model().catalogue.update(rows)
    assert 1 in [problem.row for problem in loaded.problems]


def test_a_table_may_have_any_of_arrows_usual_types():
    table = pa.table(
        {
            "item": pa.array([7, 8], pa.int16()),
            "category": [12, None],
            "brand": pa.array(["Ridge", ""]).dictionary_encode(),
            "title": pa.array(["Tent", None], pa.string_view()),
            "price": pa.array([Decimal("19.99"), None]),
            "weight": pa.array([1.1, float("nan")], pa.float32()),
            "tags": pa.array([["a", "b"], []]),
            "added": [datetime.date(2026, 5, 1), None],
            "nothing": [None, None],
        }
    )
    model = Model()
    model.set_items(table)
    first = {"category": "12", "brand": "Ridge", "title": "Tent", "price": 19.99, "weight": 1.1}
    assert model.catalogue.describe([7, 8]) == [
        {"available": True, **first, "tags": ["a", "b"], "added": "2026-05-01"},
        {"available": True},
    ]
    assert selected(model, {"category": 12}) == {"7"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (TENT, "a table or a list of objects, not dict"),
        ("items.csv", "not str"),
        (pa.table({"sku": ["a"]}), "needs a column `item`, and has sku"),
        (pa.table({"item": ["a"], "size": [{"eu": 42}]}), "column 'size' holds struct"),
        (pa.table([["a"], [1], [2]], names=["item", "n", "n"]), "two columns named 'n'"),
    ],
)
def test_what_is_no_catalogue_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Model().set_items(given)


def test_numpy_and_decimal_values_are_taken_as_plain_ones():
    entry = {"item": np.int64(3), "price": Decimal("2.5"), "tags": ("a",), "new": np.True_}
    assert check_entries([entry])[0] == [{"item": "3", "price": 2.5, "tags": ["a"], "new": True}]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"colour": "red"}, "unknown attribute 'colour'"),
        ({"price": {"below": 5}}, "unknown operator 'below' for 'price'"),
        ({"price": {"lt": "5"}}, "'price' is a number, not '5'"),
        ({"price": "cheap"}, "'price' is a number, not 'cheap'"),
        ({"price": {"lt": float("nan")}}, "'price' is a number, not nan"),
        ({"price": {}}, "no operator"),
        ({"brand": {"lt": 5}}, "`lt` compares numbers, and 'brand' is text"),
        ({"brand": None}, "'brand' is text, not None"),
        ({"brand": [["Ridge"]]}, "'brand' is text"),
        ({"brand": "\ud800"}, "not valid Unicode"),
        ({"brand": {"same": "yes"}}, "`same` is true or false"),
        ({"brand": {"not": {"not": "Ridge"}}}, "one other operator"),
        ({"brand": list(map(str, range(1001)))}, "at most 1,000 values"),
        ("brand=Ridge", "where is an object"),
    ],
    ids=lambda value: f"{value!r:.30}",
)
def test_a_mistake_in_a_filter_is_named(where, message):
    with pytest.raises(InputError, match=message):
        selected(shop(), where)


def test_an_untrusted_caller_cannot_tell_whether_a_private_attribute_exists():
    def refusals(catalogue):
        for ask in (
            lambda name: catalogue.parse({name: {"lt": "text"}}, trusted=False),
            lambda name: catalogue.keys(name, np.zeros(1, np.int32), trusted=False),
            lambda name: catalogue.describe(["tent"], [name], trusted=False),
        ):
            for name in ("_margin", "margin"):
                with pytest.raises(InputError) as refusal:
                    ask(name)
                yield str(refusal.value)

    with_secret, without = shop(TENT).catalogue, shop({**TENT, "_margin": None}).catalogue
    assert len(with_secret.select(with_secret.parse({"_margin": 0.4}))) == 1
    assert list(refusals(with_secret)) == list(refusals(without))
    assert with_secret.describe(["tent"], trusted=False) == without.describe(["tent"])


def test_an_attribute_that_no_item_has_can_be_filtered_on_and_can_change_its_kind():
    model = shop({"item": "a", "size": 42})
    model.set_items([{"item": "a", "size": None}])
    assert selected(model, {"size": {"lt": 50}}) == set()
    model.set_items([{"item": "a", "size": "XL"}, {"item": "b", "size": 42}])
    assert selected(model, {"size": ["XL", 42]}) == {"a", "b"}


def test_the_outcome_does_not_depend_on_how_a_log_is_cut_into_batches():
    rng = random.Random(1)
    updates = [{"size": 1.5}, {"size": "XL"}, {"size": True}, {"size": None}, {"removed": True}]
    log = [{"item": rng.choice("ab"), **rng.choice(updates)} for _ in range(300)]
    whole, singly = Model().catalogue, Model().catalogue
    for start in range(0, len(log), 20):
        skipped = sum(singly.update([entry]).skipped for entry in log[start : start + 20])
        assert whole.update(log[start : start + 20]).skipped == skipped
        assert whole.describe("ab") == singly.describe("ab")


def test_unused_attributes_give_up_their_places():
    model = Model()
    for n in range(limits.MAX_ATTRIBUTES + 5):
        model.set_items([{"item": "a", f"a{n}": 1, f"a{n - 1}": None}])
    assert model.catalogue.describe(["a"]) == [{"available": True, "a104": 1}]
    with pytest.raises(InputError, match="unknown attribute 'a0'"):
        selected(model, {"a0": 1})


def test_bytes_count_the_text_and_do_not_grow_as_it_is_replaced():
    model, sizes = Model(), []
    for n in range(30):
        model.set_items([{"item": item, "title": f"{n:1000}"} for item in range(100)])
        sizes.append(model.catalogue.nbytes)
    assert 100_000 < sizes[0] < 110_000
    assert max(sizes) < 5 * sizes[0]


def test_a_generator_of_entries_may_call_the_model():
    model = Model().fit([["a", "b"]])
    model.set_available((each.item for _ in "x" for each in model.popular()), False)
    assert model.popular() == []


def test_readers_never_see_half_an_update():
    model, done, seen = shop({"item": "a", "price": 0, "title": "0"}), threading.Event(), []

    def read():
        while not done.is_set():
            with model.store.reading:
                cheap = selected(model, {"price": {"lt": 0.5}})
                [values] = model.catalogue.attributes([0])
                seen.append(len(cheap) == 1 - values["price"] == 1 - int(values["title"]) % 2)

    readers = [threading.Thread(target=read) for _ in range(3)]
    for reader in readers:
        reader.start()
    for n in range(60):
        model.set_items([{"item": "a", "price": n % 2, "title": str(n)}])
    done.set()
    for reader in readers:
        reader.join()
    assert seen
    assert all(seen)


def test_a_frames_columns_are_named_as_a_files_are_and_its_costs_stay_private():
    model = Model().fit([["tent", "stove"], ["tent", "pegs"]])
    columns = {"Item": ["stove", "pegs"], "Available": [False, True], "Cost per item": [9, 1]}
    model.set_items(pa.table(columns))
    assert [each.item for each in model.recommend(["tent"])] == ["pegs"]
    assert model.catalogue.describe(["pegs"], ["_cost_per_item"]) == [{"_cost_per_item": 1}]
