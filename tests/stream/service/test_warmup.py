"""In a process of its own, since any other test would have loaded the kernels already."""

import subprocess
import sys

import pytest

PROGRAM = """
import gc, random, sys, tempfile
from numba.core.dispatcher import Dispatcher
from foretree import Model
from foretree.records import Record
from foretree.snapshots.directory import StateDirectory
from foretree.store.shard import Position, Shard
from foretree_stream.service.warmup import warm_up
from foretree_stream.protocol.wire import Request

def compiled():
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
    return {(each.__qualname__, signature) for each in kernels for signature in each.signatures}

model, rng = Model(sys.argv[1], shards=0, min_visitors=3, max_events=50_000), random.Random(0)
warm_up(model, is_split=False)
before = compiled()

def ask():
    requests = [Request(1, []), Request(2, ["x"], only=[1, "y"]), Request(3, [1], exclude=[2])]
    requests += [Request(4, visitor=5), Request(5, [3], session="s", exclude_seen=True)]
    model.engine.answer(requests)
    model.recommend([1, 2], shelf="together", visitor=5, pin=[3], where={"purchased": False})
    model.rank([1, 2, "x"], [3], visitor=5)
    model.engine.answer(requests[:3], trusted=False, onward=True)
    model.explain([1, 2])

ask()
for name in "p0", "p1":
    model.store.attach(name, Shard(Position(0)))
    for offset in range(40):
        walks = [[rng.randrange(30 + 900 * offset) for _ in range(5)] for _ in range(1_000)]
        records = [Record(walk, visitor=walk[0], time=1e9 + offset, id=walk[1]) for walk in walks]
        records += [Record(walk) for walk in walks]
        model.trainer.learn(name, [*records, Record(forget=offset)], Position(offset))
    ask()
model.store.scrub()
with tempfile.TemporaryDirectory() as folder:
    state = StateDirectory(folder)
    state.claim("p1")
    state.save(model.store, "p1", model.profile())
    model.store.detach("p1")
    state.restore(model.store, "p1")
ask()
print(sorted(name for name, _ in compiled() - before))
"""


@pytest.mark.parametrize("scorer", ["blend", "cpt+"])
@pytest.mark.slow
def test_after_the_warm_up_no_work_of_the_service_compiles_anything(scorer):
    result = subprocess.run([sys.executable, "-c", PROGRAM, scorer], capture_output=True, text=True)
    assert result.stdout == "[]\n", result.stderr
