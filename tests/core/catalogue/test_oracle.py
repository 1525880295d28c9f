"""Random updates and filters, beside a catalogue made of plain dictionaries."""

import operator
import random

import numpy as np
import pyarrow as pa
import pytest

from foretree import Model
from foretree.catalogue import catalogue, columns, filters
from foretree.catalogue.sets import as_ids, holds

ITEMS = [f"item-{n}" for n in range(60)]
VALUES = {
    "category": ["A", "A/B", "A/B/C", "A/BC", "AB", "D/B", "Zelte/Größe"],
    "price": [0, 1, 2.5, 10, -3],
    "brand": ["Ridge", "Fern", "ridge", "森"],
    "tags": [["x"], ["x", "y"], ["z", "y", "w"]],
    "new": [True, False],
    "_margin": [0.1, 0.4],
    "available": [True, True, False],
}


class PlainCatalogue:
    def __init__(self):
        self.listed, self.unavailable = {}, set()

    def update(self, entry):
        item, given = entry["item"], {k: v for k, v in entry.items() if k != "item"}
        if given.get("removed"):
            self.listed.pop(item, None)
            self.unavailable.discard(item)
            return
        if list(given) != ["available"]:
            self.listed.setdefault(item, {})
        for name, value in given.items():
            if name == "available":
                (self.unavailable.add if value is False else self.unavailable.discard)(item)
            elif value is None:
                self.listed[item].pop(name, None)
            else:
                self.listed[item][name] = value

    def attributes(self, item):
        if item not in self.listed:
            return {}
        return {**self.listed[item], "available": item not in self.unavailable}

    def select(self, where, last):
        return {
            item
            for item in self.listed.keys() - self.unavailable
            if all(self.meets(item, name, wanted, last) for name, wanted in where.items())
        }

    def meets(self, item, name, wanted, last):
        value = self.attributes(item).get(name)
        if not isinstance(wanted, dict):
            pairs = [(mine, each) for mine in as_list(value) for each in as_list(wanted)]
            if name == "category":
                return any(f"{mine}/".startswith(f"{each}/") for mine, each in pairs)
            return any(mine == each for mine, each in pairs)
        results = []
        for op, operand in wanted.items():
            if op == "not":
                results.append(not self.meets(item, name, operand, last))
            elif op == "same":
                same = self.meets(item, name, self.attributes(last).get(name), last)
                results.append(same == operand)
            else:
                results.append(value is not None and getattr(operator, op)(value, operand))
        return all(results)


def as_list(value):
    return [] if value is None else value if isinstance(value, list) else [value]


def random_entries(rng):
    def entry(names):
        values = {name: rng.choice([*VALUES[name], None]) for name in names}
        return {"item": rng.choice(ITEMS), **values}

    def some_names():
        return rng.sample(list(VALUES), rng.choice([0, 1, 1, 3, 7]))

    count = rng.choice([1, 3, 40])
    if rng.random() < 0.4:
        names = some_names()
        entries = [entry(names) for _ in range(count)]
        return entries, pa.Table.from_pylist(entries)
    removal = {"item": rng.choice(ITEMS), "removed": True}
    entries = [removal if rng.random() < 0.1 else entry(some_names()) for _ in range(count)]
    return entries, entries


def random_where(rng):
    def wanted(name):
        values = ["x", "y", "w", "q"] if name == "tags" else VALUES[name]
        forms = [rng.choice(values), rng.sample(values, 2), [], {"same": rng.random() < 0.7}]
        if name in ("price", "_margin"):
            forms += [{op: rng.choice(values)} for op in ("lt", "le", "gt", "ge")]
        form = rng.choice(forms)
        if name == "price" and rng.random() < 0.2:
            return {"ge": rng.choice(values), "not": form}
        return {"not": form} if rng.random() < 0.3 else form

    return {name: wanted(name) for name in rng.sample(list(VALUES), rng.choice([0, 1, 1, 2, 3]))}


def assert_same(model, plain, wheres, rng):
    shop, vocabulary = model.catalogue, model.store.vocabulary
    assert shop.describe(ITEMS) == list(map(plain.attributes, ITEMS))
    assert len(shop) == len(plain.listed)
    ids = np.array([vocabulary.get(item) for item in plain.listed], np.int32)
    for where in wheres:
        last = rng.choice(ITEMS)
        expected = plain.select(where, last)
        found = shop.select(shop.parse(where, last))
        assert {vocabulary.names[item] for item in found} == expected, (where, last)
        assert holds(found, ids).tolist() == [item in expected for item in plain.listed]
        flags = shop.flags(shop.parse(where, last))
        assert np.flatnonzero(flags).tolist() == as_ids(found).tolist()
    for name in VALUES:
        values = [repr(plain.attributes(item).get(name)) for item in plain.listed]
        pairs = set(zip(shop.keys(name, ids).tolist(), values))
        assert len(pairs) == len(set(values)) == len({key for key, _ in pairs})
        assert all((key == 0) == (value == "None") for key, value in pairs)
    held = plain.listed.keys() | plain.unavailable
    strings = [
        each
        for values in plain.listed.values()
        for name in ("brand", "tags")
        for each in as_list(values.get(name))
    ]
    size = sum(188 + len(item) for item in held) + sum(20 + len(each.encode()) for each in strings)
    assert shop.usage().items == len(held)
    assert 0 <= shop.usage().text_bytes - size < 3_000  # The categories take the rest.
    by_id = shop.by_id
    assert {vocabulary.names[item] for item in np.flatnonzero(by_id.listed)} == set(plain.listed)
    unavailable = np.flatnonzero(by_id.unavailable)
    assert {vocabulary.names[item] for item in unavailable} == plain.unavailable


@pytest.mark.parametrize("seed", range(6))
def test_filters_and_values_equal_the_plain_catalogues_through_updates(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(catalogue, "SLICE_ROWS", 7)
        monkeypatch.setattr(catalogue, "PART_ROWS", 11)
        monkeypatch.setattr(catalogue, "FIRST_ROOM", 2)
        monkeypatch.setattr(columns, "RECENT_CHANGES", 16)
        monkeypatch.setattr(filters, "CACHE_BYTES", 30_000)
    rng, plain = random.Random(seed), PlainCatalogue()
    model = Model().fit([["page", *ITEMS[::7]]])
    first = [{"item": ITEMS[0], **{name: values[0] for name, values in VALUES.items()}}]
    wheres = [random_where(rng) for _ in range(40)]
    for entries, given in [(first, first), *(random_entries(rng) for _ in range(60))]:
        assert model.set_items(given).items == len(entries)
        for entry in entries:
            plain.update(entry)
        if rng.random() < 0.2:
            model.store.scrub()
        assert_same(model, plain, rng.sample(wheres, 15), rng)
    restored = Model().fit([ITEMS[::-3]])
    restored.catalogue.restore(model.catalogue.parts())
    assert_same(restored, plain, wheres, rng)
