"""Runs every kernel that the service needs on a scrap model, so that no request waits for one."""

from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import get_args

from foretree import Model, SnapshotError
from foretree.answering.requests import Request, Shelf
from foretree.limits import MAX_K
from foretree.records import Record
from foretree.scorers.blend import Blend
from foretree.scorers.blend.split.report import Wanted
from foretree.store import rebuilding
from foretree.store.shard import Position, Shard
from foretree_stream.service.split.prediction import AskReport, predict

RECORDS = 2_000


def warm_up(like: Model, is_split: bool) -> None:
    limits = {"max_events": RECORDS, "max_age": 1e9, "max_catalogue_bytes": 1 << 20}
    model = Model(shards=1, **like.options.keywords(limits))
    shard = Shard(Position(0))
    model.store.attach("p0", shard)
    records = [
        Record([n % 7, n % 97, n], visitor=n % 500, time=1.0 + n, id=n) for n in range(RECORDS)
    ]
    records.append(Record([1], visitor=1, user=1, time=1.0, imported=True))
    # Loading a visitor who has several sessions takes a kernel of its own.
    records += [Record([1], session=n, visitor="back", time=float(RECORDS)) for n in range(2)]
    for batch in records[:10], records[10:20], records[20:], [Record(forget=499, user=1)]:
        model.trainer.learn("p0", batch, Position(0))
    for brand in "ab":  # The second time, the filter is brought up to date.
        model.set_items([{"item": n, "category": "a/b", "brand": brand} for n in (1, 2, 3)])
        model.recommend([1], where={"brand": "a"}, distinct="brand")
    model.store.scrub()
    model.store.attach("p1", Shard(Position(0)))
    # With nowhere to write, these kernels compile on first use, off the path of the answers.
    with suppress(OSError, SnapshotError), TemporaryDirectory() as folder:
        model.save(folder)
        Model.load(folder)
    model.store.sort(shard)
    rebuilding.grown(shard.tree, shard.tables, is_late=False)
    model.trail(visitor=498)
    for ask in model.predict, model.popular, model.explain, model.chance_of_going_on:
        ask([1, 2, "unknown"])
    for shelf in get_args(Shelf):
        model.recommend([1, 2], shelf=shelf, visitor=498)
    model.rank([1, 2, 3], [1])
    if is_split:
        assert isinstance(model.scorer, Blend)
        shards, weights = model.engine.shards(), model.scorer.network.weights
        predict(shards, weights, [Request(items=[1, 2], k=MAX_K)])
        question = AskReport(Wanted(["1"], ["1"], ["1"]), 1)
        question.accepts(*shards.gather(question))
