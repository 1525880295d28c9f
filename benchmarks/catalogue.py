"""A catalogue of a million items: loading it, filtered shelves, ranking, and live changes."""

import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from benchmarks.harness import Row, best_of, in_turns, sessions
from foretree import Model
from foretree.feeds import read_catalogue
from foretree_stream import Client
from foretree_stream.serving import HttpService
from foretree_stream.settings import Settings

TOKEN = "a token for the benchmark"


def item_table(count: int) -> pa.Table:
    """The attributes of the docs' example, with 1,000 categories and prices from 0 to 1,000."""
    generator = np.random.default_rng(0)

    def named(*parts: str | np.ndarray) -> pa.Array:
        texts = [each if isinstance(each, str) else pa.array(each).cast("string") for each in parts]
        return pc.binary_join_element_wise(*texts, "")

    numbers, category = np.arange(count), generator.integers(1_000, size=count)
    return pa.table(
        {
            "item": named("sku-", numbers),
            "category": named("Department ", category // 100, "/Aisle ", category),
            "price": generator.integers(100_000, size=count) / 100,
            "brand": named("Brand ", generator.integers(2_000, size=count)),
            "group": named("group-", numbers // 3),
            "title": named("The product with the number ", numbers, ", in stock now"),
            "available": generator.random(count) < 0.99,
            "_margin": generator.integers(100, size=count) / 100,
        }
    )


def loading(folder: Path, table: pa.Table, rounds: int) -> Iterator[Row]:
    formats = {
        "CSV": (pyarrow.csv.write_csv, pyarrow.csv.read_csv),
        "Parquet": (pyarrow.parquet.write_table, pyarrow.parquet.read_table),
    }
    for name, (write, read) in formats.items():
        write(table, path := folder / name)

        def load(path: Path = path) -> None:
            assert Model().set_items(read_catalogue(path)).items == len(table)

        measures = [partial(best_of, work, 1) for work in (load, partial(read, path))]
        ours, theirs = in_turns(measures, rounds, min)
        work = f"Loading {len(table):,} items from {name}"
        yield Row(work, "library", "s", ours, "pyarrow reads it", theirs, at_most=5)


def answering(table: pa.Table, quick: bool) -> Iterator[Row]:
    """Real sessions, whose items are renamed to items from all over the catalogue."""
    visits = sessions("diginetica")[-5_000 if quick else 0 :]
    names, generator = table["item"].to_pylist(), np.random.default_rng(0)
    seen = sorted({item for visit in visits for item in visit})
    renamed = dict(zip(seen, generator.permutation(len(names)).tolist()))
    visits = [[names[renamed[item]] for item in visit] for visit in visits]
    held_out = 50 if quick else 1_000
    model = Model().fit(visits[:-held_out])
    model.set_items(table)
    queries = [visit[: max(1, len(visit) // 2)] for visit in visits[-held_out:]]
    candidates = [names[renamed[item]] for item in generator.choice(seen, 100, replace=False)]

    def shelf(price: int) -> Callable[[list[str]], None]:
        def ask(query: list[str]) -> None:
            assert len(model.recommend(query, where={"price": {"lt": price}})) == 10

        return ask

    def microseconds(ask: Callable[[list[str]], object]) -> float:
        return 1e6 * best_of(lambda: deque(map(ask, queries), maxlen=0), 1) / len(queries)

    asks = [model.predict, *map(shelf, (1, 100, 900)), partial(model.rank, candidates)]
    plain, *times = in_turns([partial(microseconds, ask) for ask in asks], 2 if quick else 4, min)
    for share, ours in zip(("0.1%", "10%", "90%"), times):
        work = f"A shelf whose filter keeps {share} of {len(table):,} items"
        yield Row(work, "library", "µs", ours, "a plain predict", plain, at_most=3)
    yield Row(
        "Ranking 100 candidates", "library", "µs", times[-1], "a plain predict", plain, at_most=4
    )


def changing(folder: Path, table: pa.Table, changes: int) -> Iterator[Row]:
    """From sending a change over HTTP until a shelf over HTTP shows it. The slowest is reported."""
    settings = Settings(folder / "state", admin="127.0.0.1:0", token=TOKEN, snapshot_interval=3_600)
    with HttpService(None, settings) as service:
        service.wait_until_ready().model.set_items(table)
        with Client(url=service.listeners.admin.url, token=TOKEN) as client:
            client.set_items([{"item": "sku-0", "brand": "Own", "price": 1, "available": True}])

            def until(is_offered: bool) -> None:
                where = {"brand": "Own", "price": {"lt": 900}}
                while bool(client.recommend(shelf="trending", where=where)) != is_offered:
                    pass

            def milliseconds(change: dict[str, object], is_offered: bool) -> float:
                start = time.perf_counter()
                client.set_items([{"item": "sku-0", **change}])
                until(is_offered)
                return 1e3 * (time.perf_counter() - start)

            until(True)
            for what, name, off, on in (
                ("stock", "available", False, True),
                ("price", "price", 950, 1),
            ):
                steps = [({name: off}, False), ({name: on}, True)] * (changes // 2)
                slowest = max(milliseconds(*step) for step in steps)
                work = f"A change of {what} shows, among {len(table):,} items: slowest of {changes}"
                yield Row(work, "HTTP", "ms", slowest, "the budget", 100, at_most=1)


def rows(quick: bool) -> Iterator[Row]:
    table = item_table(50_000 if quick else 1_000_000)
    Model().set_items(table[:100])  # Compiles the kernels.
    with tempfile.TemporaryDirectory() as folder:
        yield from loading(Path(folder), table, 1 if quick else 3)
        yield from answering(table, quick)
        yield from changing(Path(folder), table, 4 if quick else 100)
