"""The store under change: erasing, adding, and predicting while a model grows.

`Model.add` is set beside the release whose Python is `FORETREE_RELEASED`, if that is set.
"""

import gc
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from benchmarks.harness import Row, best_of, data_path, in_turns
from benchmarks.scale import MEAN_LENGTH, SMALL, traffic
from foretree import Model
from foretree.records import Record, fingerprints
from foretree.store.shard import Position, Shard
from tests.support import foretree

SESSIONS_PER_VISITOR = 2
ADDING = """
import sys, time
from foretree import Model

sessions = [line.split() for line in open(sys.argv[1])][: int(sys.argv[2])]
clicks = [(item, visitor) for visitor, session in enumerate(sessions) for item in session]
for model in Model().fit(sessions[:100]), Model():  # The first one loads the kernels.
    start = time.process_time()
    for number, (item, visitor) in enumerate(clicks if not model.sessions() else clicks[:500]):
        model.add([item], visitor=visitor, time=1.6e9 + number / 10)
print(len(clicks) / (time.process_time() - start))
"""


def rows(quick):
    names = [f"/product/{number}" for number in range(20_000 if quick else 500_000)]
    yield from erasing(names, *((20_000, 400) if quick else (SMALL, 20_000)))
    if released := os.environ.get("FORETREE_RELEASED"):
        rates = (partial(adds_a_second, python, quick) for python in (sys.executable, released))
        ours, theirs = in_turns(rates, 1 if quick else 3, max)
        yield Row("`Model.add`, nasa", "library", "clicks/s", ours, "released", theirs, at_least=4)
    millions = 2 if quick else 40
    wait = 1e3 * longest_prediction(names, millions)
    work = f"Longest `predict` while a model grows to {millions}M events"
    yield Row(work, "library", "ms", wait, "the aim", 10, at_most=1)


def erasing(names, sessions, erasures):
    batch = traffic(names, int(sessions * MEAN_LENGTH), seed=0)
    owners = np.random.default_rng(0).integers(0, sessions // SESSIONS_PER_VISITOR, sessions)
    batch = batch._replace(
        visitors=fingerprints(owners.tolist()), times=1.6e9 + np.arange(sessions)
    )
    visitors = np.unique(owners)[:erasures].tolist()

    def in_a_log(model):
        model.store.shards["0"].position = Position(0)
        for start in range(0, erasures, 4_096):
            records = [Record(forget=each, time=2e9) for each in visitors[start : start + 4_096]]
            model.trainer.learn("0", records, Position(0))
        model.store.scrub()

    with tempfile.TemporaryDirectory() as state:
        Model(frozen=True).fit(batch).save(state)
        Model.load(state).forget("nobody")  # Loads the kernels.
        first, second = Model.load(state), Model.load(state)
        seconds = {
            "library": best_of(lambda: list(map(first.forget, visitors)), 1),
            "log": best_of(partial(in_a_log, second), 1),
            "CLI": best_of(lambda: foretree("forget", *visitors, "--state", state), 1),
        }
        left = {model.stats()["0"].sessions for model in (first, second, Model.load(state))}
    assert left == {np.count_nonzero(~np.isin(owners, visitors))}
    for interface, taken in seconds.items():
        work = f"Erase {erasures:,} visitors from {sessions:,} sessions"
        yield Row(work, interface, "s", taken, "the aim", 5, at_most=1)


def adds_a_second(python, quick):
    own = ("PYTHONPATH", "NUMBA_") if python != sys.executable else ()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    command = [python, "-c", ADDING, data_path("sessions/nasa.txt"), "500" if quick else "20000"]
    return float(subprocess.check_output(command, env=inherited))


def longest_prediction(names, millions):
    """In seconds, of one every millisecond, while another thread stores a log's records."""
    model = Model(shards=0, frozen=True)
    model.store.attach("p0", Shard(Position(0)))
    queries = [session[:5] for session in traffic(names, 30_000, seed=999).sessions()]

    def learn(seeds):
        for seed in seeds:
            for batch in batches(names, seed):
                model.trainer.learn("p0", batch, Position(0))

    learn([1_000])  # Loads the kernels.
    model.predict(queries[0])
    gc.freeze()  # As the service does. A full collection would stop every thread.
    with ThreadPoolExecutor(1) as pool:
        learning, longest, number = pool.submit(learn, range(1, millions)), 0.0, 0
        while not learning.done():
            query, number = queries[number % len(queries)], number + 1
            longest = max(longest, best_of(partial(model.predict, query), 1))
            time.sleep(0.001)
        learning.result()
    return longest


def batches(names, seed):
    """A million events, in batches as a consumer gets them. No step of making them is long."""
    for part in range(50):
        yield list(map(Record, traffic(names, SMALL // 50, [seed, part]).sessions()))
