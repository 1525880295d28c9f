"""A large CSV of clicks into a model, beside what a table library needs to read and sort it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.harness import Row, best_of
from foretree import Model
from foretree.readers import read

ITEMS = 50_000
CLICKS_PER_VISIT = 8
MONTH = 30 * 86_400
JANUARY_2024 = 1_704_067_200


def write_clicks(path: Path, count: int) -> None:
    """Interleaved visits in the order of time, as a tracker exports them, with Zipf's items."""
    generator = np.random.default_rng(0)
    visits = count // CLICKS_PER_VISIT
    visit = generator.integers(visits, size=count)
    seconds = generator.integers(MONTH, size=visits)[visit] + generator.integers(900, size=count)
    visitor = generator.integers(visits // 2, size=visits)[visit]
    item = generator.zipf(1.1, count) % ITEMS

    def named(kind: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(kind, pa.array(numbers).cast(pa.string()), "-")

    table = pa.table(
        {
            "visitor_id": named("visitor", visitor),
            "item_id": named("sku", item),
            "timestamp": pa.array(JANUARY_2024 + seconds, pa.timestamp("s")),
        }
    )
    unquoted = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(table.sort_by("timestamp"), path, unquoted)


def rows(quick: bool) -> Iterator[Row]:
    count, repeats = (100_000, 1) if quick else (10_000_000, 2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clicks.csv")
        write_clicks(path, 50_000)
        Model().fit(read(path))  # Compiles the kernels.
        write_clicks(path, count)

        def into_a_model() -> None:
            reading = read(path)
            Model().fit(reading)
            assert reading.report.events == count

        def read_and_sort() -> None:
            order = [("visitor_id", "ascending"), ("timestamp", "ascending")]
            pyarrow.csv.read_csv(path).sort_by(order)

        ours, theirs = best_of(into_a_model, repeats), best_of(read_and_sort, repeats)
    work = f"A CSV of {count:,} clicks into a model"
    yield Row(work, "library", "s", ours, "pyarrow reads and sorts it", theirs, at_most=3)
