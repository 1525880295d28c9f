"""Many clicks into a model, beside what a table library needs to read and sort them."""

import tempfile
from collections.abc import Iterator
from functools import partial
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
ORDER = [("visitor_id", "ascending"), ("timestamp", "ascending")]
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

        frame = pyarrow.csv.read_csv(path)
        for kind, clicks, peer, table in (
            ("CSV", path, "pyarrow reads and sorts it", lambda: pyarrow.csv.read_csv(path)),
            ("data frame", frame, "pyarrow sorts it", lambda: frame),
        ):
            ours = best_of(partial(into_a_model, clicks, count), repeats)
            theirs = best_of(lambda table=table: table().sort_by(ORDER), repeats)
            work = f"A {kind} of {count:,} clicks into a model"
            yield Row(work, "library", "s", ours, peer, theirs, at_most=1.5)


def into_a_model(clicks: Path | pa.Table, count: int) -> None:
    reading = read(clicks)
    Model().fit(reading)
    assert reading.report.events == count
