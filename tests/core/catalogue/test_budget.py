import pyarrow as pa
import pytest

from foretree import InputError, Model

CAP = 100_000


def products(numbers, title="A tent"):
    return [
        {"item": f"sku-{n:04}", "title": title, "category": f"Camping/{n % 7}", "price": n}
        for n in numbers
    ]


@pytest.fixture
def full():
    model = Model(max_catalogue_bytes=CAP).fit([["sku-0000", "sku-0001"]])
    model.catalogue.update(products(range(1_000)))
    return model


@pytest.mark.parametrize("given", [list, pa.Table.from_pylist])
def test_entries_past_the_cap_are_counted_and_named_and_the_others_load(given):
    model = Model(max_catalogue_bytes=CAP)
    with pytest.warns(UserWarning, match="full at 100,000 bytes.*max_catalogue_bytes"):
        loaded = model.set_items(given(products(range(1_000))))
    assert loaded.items == len(model.catalogue) == 1_000 - loaded.skipped
    assert loaded.problems[0].item == f"sku-{loaded.items:04}"
    assert 0.97 * CAP < model.catalogue.usage().total <= CAP


@pytest.mark.parametrize("given", [list, pa.Table.from_pylist])
@pytest.mark.parametrize("separator", ["/", " > "])
def test_every_level_of_a_category_counts_towards_the_cap(given, separator):
    catalogue = Model(max_catalogue_bytes=CAP).catalogue
    items = [{"item": n, "category": separator.join([str(n), *"abcd"])} for n in range(150)]
    assert catalogue.update(given(items)).skipped
    assert catalogue.usage().total <= CAP


@pytest.mark.parametrize("given", [list, pa.Table.from_pylist])
def test_a_full_catalogue_takes_the_same_file_again_and_again(full, given):
    for title in "A tarp", "A tent", "A tipi":
        assert not full.catalogue.update(given(products(range(len(full.catalogue)), title))).skipped
    assert full.catalogue.describe(["sku-0001"], ["title"]) == [{"title": "A tipi"}]


def test_a_full_catalogue_takes_stock_and_prices_but_nothing_that_needs_room(full):
    full.set_items([{"item": "sku-0001", "available": False}, {"item": "sku-0002", "price": 1}])
    assert full.predict(["sku-0000"], only=["sku-0001"]) == []
    for more in {"title": "x" * 9_000}, {"weight": 2, "width": 3}, {"category": "y" * 9_000}:
        assert full.catalogue.update([{"item": "sku-0002", **more}]).skipped == 1
    with pytest.raises(InputError, match="the catalogue is full"):
        full.set_available(range(1_000), False)
    assert full.catalogue.usage().total <= CAP


def test_removing_items_makes_room_within_one_update(full):
    removals = [{"item": f"sku-{n:04}", "removed": True} for n in range(50)]
    assert not full.catalogue.update([*removals, *products(range(2_000, 2_050))]).skipped


def test_the_cap_on_a_shards_memory_caps_the_catalogue_too():
    assert Model(max_bytes=CAP).catalogue.update(products(range(1_000))).skipped
    roomy = Model(max_bytes=CAP, max_catalogue_bytes=10 * CAP)
    assert not roomy.catalogue.update(products(range(1_000))).skipped


def test_a_snapshot_keeps_its_cap_and_loads_whole_under_a_lower_one(full, tmp_path):
    full.save(tmp_path)
    assert Model.load(tmp_path).catalogue.max_bytes == CAP
    tight = Model.load(tmp_path, max_catalogue_bytes=1_000).catalogue
    assert tight.usage() == full.catalogue.usage()
    assert not tight.update([{"item": "sku-0002", "price": 1}]).skipped
