"""Runs every kernel that the service needs on a scrap model, so that no request waits for one."""

from foretree import Model
from foretree.records import Record
from foretree.snapshots.parts import capture
from foretree.store.shard import Position, Shard

RECORDS = 2_000
"""Enough to make each of a shard's arrays grow."""


def warm_up(like: Model) -> Model:
    model = Model(shards=1, **like.options.keywords({"max_events": RECORDS, "max_age": 1e9}))
    shard = Shard(Position(0))
    model.store.attach("p0", shard)
    records = [
        Record([n % 7, n % 97, n], visitor=n % 500, time=1.0 + n, id=n) for n in range(RECORDS)
    ]
    for batch in records[:10], records[10:20], records[20:], [Record(forget=499)]:
        model.trainer.learn("p0", batch, Position(0))
    model.store.scrub()
    model.store.attach("p1", Shard(Position(0)))
    with model.store.writing:
        capture(model.store, shard, model.profile(), set())
    model.trail(visitor=498)
    for ask in model.predict, model.popular, model.explain:
        ask([1, 2, "unknown"])
    return model
