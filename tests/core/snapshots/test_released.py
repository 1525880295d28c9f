"""Snapshots that released versions wrote. Add one for each new format, and never change one."""

import shutil
from pathlib import Path

import pytest

from foretree import Model
from foretree.records import Record
from foretree.snapshots.format import VERSION
from foretree.store.shard import Position, Shard

RELEASED = Path(__file__).parent / "released"
LOG = "cluster/topic"
NOON = 1_700_000_000

TRAINED = [["home", "shoes", "cart"], ["home", "größe", "42"]]
LOGS = {
    "p0": [
        Record(["home"], visitor="ann", time=NOON, id="click-1"),
        Record(["home", "erased"], visitor="bob", time=NOON + 1),
        Record(["hats"], visitor="ann", time=NOON + 2, id="click-2"),
        Record(forget="bob", time=NOON + 3),
    ],
    "p1": [
        Record(["home", "faq"], time=NOON),
        Record(["socks"], session="till", visitor="cy", time=NOON + 5),
    ],
}
IMPORTED = Record(
    ["old", "old"], "s1", "dee", NOON - 86_400, action=["cart", "purchase"], user=7, imported=True
)
"""From format 2 on, the shard p1 ends with this, and there is a catalogue."""
STORED = [*TRAINED, ["home", "hats"], ["home", "faq"], ["socks"]]


def write_release():
    """For a new format: `python -m tests.core.snapshots.test_released`."""
    model = Model(min_visitors=2, max_events=1_000, frozen=True).fit(TRAINED)
    for name, records in LOGS.items():
        model.store.attach(name, Shard(Position(0, LOG)))
        model.trainer.learn(name, records, Position(len(records), LOG))
    model.set_items([{"item": "hats", "category": "Wear/Head", "price": 9.5, "available": False}])
    model.trainer.learn("p1", [IMPORTED], Position(2, LOG))
    model.save(RELEASED / str(VERSION))
    (RELEASED / str(VERSION) / "lock").unlink()


@pytest.fixture(params=range(1, VERSION + 1))
def state(request, tmp_path):
    return shutil.copytree(RELEASED / str(request.param), tmp_path / "state")


def load(state):
    """Without what the first format could not hold."""
    model = Model.load(state)
    model.forget("dee")
    return model


def test_a_released_snapshot_keeps_actions_accounts_imports_and_the_catalogue():
    model = Model.load(RELEASED / "2")
    assert model.history("dee") == [(NOON - 86_400, ["old", "old"], ["cart", "purchase"])]
    assert model.catalogue.describe(["hats"]) == [
        {"category": "Wear/Head", "price": 9.5, "available": False}
    ]
    model.trainer.learn("p1", [IMPORTED], Position(3, LOG))
    assert model.stats()["p1"].duplicates == 1
    assert model.forget(7, user=True) == 1


def test_a_released_snapshot_opens_whole(state):
    model = load(state)
    assert model.sessions() == STORED
    assert (model.options.min_visitors, model.options.max_events) == (2, 1_000)
    positions = {name: shard.position for name, shard in model.store.shards.items()}
    assert positions == {"0": None, "p0": (4, LOG), "p1": (2, LOG)}
    assert list(model.store.export().times[2:] - NOON) == [0, 0, 5]
    assert [each.item for each in model.popular()] == ["home"]  # The others have one visitor each.


def test_a_released_snapshot_goes_on_learning_where_it_stopped(state):
    model = load(state)
    resent = Record(["hats"], visitor="ann", time=NOON + 2, id="click-2")
    before_the_erasure = Record(["late"], visitor="bob", time=NOON + 2)
    after_the_erasure = Record(["back"], visitor="bob", time=NOON + 4)
    same_visit = Record(["cart"], visitor="ann", time=NOON + 60)
    next_visit = Record(["home"], visitor="ann", time=NOON + 9_000)
    records = [resent, before_the_erasure, after_the_erasure, same_visit, next_visit]
    model.trainer.learn("p0", records, Position(9, LOG))
    model.trainer.learn("p1", [Record(["pay"], session="till", visitor="cy")], Position(3, LOG))
    model.save(state)

    model = Model.load(state)
    in_p0, in_p1 = (
        [["home", "hats", "cart"], ["back"], ["home"]],
        [["home", "faq"], ["socks", "pay"]],
    )
    assert model.sessions() == [*TRAINED, *in_p0, *in_p1]
    assert model.forget("ann") == 2


if __name__ == "__main__":
    write_release()
