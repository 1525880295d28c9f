"""`Model.predict` beside the release whose Python is `FORETREE_RELEASED`, if that is set."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from benchmarks.harness import Row, best_of, data_path, in_turns

SETS = "nasa", "fifa", "msnbc", "diginetica", "tmall"
SCRIPT = Path(__file__).with_name("predictor.py")
CLICKS, TURNS = 10_000, 5
LIVE_CLICKS = 300_000
"""The newest of the news site's, since the release learns them slowly."""
EXAMPLE = """
from foretree import Model
Model().fit([["home", "shoes", "cart"]] * 30 + [["home", "hats"]] * 10).predict(["home"], k=2)
"""


def rows(quick):
    if not (python := os.environ.get("FORETREE_RELEASED")):
        return
    elsewhere = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "NUMBA_"))}
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        both = [
            # -P keeps this folder off the path, where `http.py` would hide Python's own.
            stack.enter_context(subprocess.Popen([each, "-P", SCRIPT], env=env, **pipes))
            for each, env in ((sys.executable, None), (python, elsewhere))
        ]
        yield from held_out(both, quick)
        yield from live(both, 5_000 if quick else LIVE_CLICKS)
    if not quick:
        starts = (
            partial(first_start, sys.executable, os.environ),
            partial(first_start, python, elsewhere),
        )
        ours, theirs = in_turns(starts, 2, min)
        work = "The README's example, with nothing compiled"
        yield Row(work, "library", "s", ours, "released", theirs, at_most=0.5)


def first_start(python, environment):
    with TemporaryDirectory() as cache:
        environment = {**environment, "NUMBA_CACHE_DIR": cache}
        command = [python, "-c", EXAMPLE]
        return best_of(partial(subprocess.run, command, env=environment, check=True), 1)


def held_out(both, quick):
    gains = []
    for name in SETS[:1] if quick else SETS:
        for shards in 1, 6:
            path = str(data_path(f"sessions/{name}.txt"))
            call(both, "held out", path, shards, 5_000 if quick else None, CLICKS)
            work = f"`predict`, {name}, {'six shards' if shards > 1 else 'one shard'}"
            yield beside(work, "queries/s", *rates(both), at_least=4)
            if shards == 1:
                for targets, *pair in zip(("all", "unseen"), *call(both, "accuracy")):
                    row = beside(f"{name}, {targets} targets", "MRR@10", *pair, at_least=0.995)
                    gains.append(row.ratio)
                    yield row
    yield beside("Mean of those accuracies", "x released", mean(gains), 1, at_least=1.015)


def live(both, count):
    table = pq.read_table(data_path("news/globo.parquet"))
    _, sessions, items, times = (column.to_pylist()[-count:] for column in table.columns)
    with TemporaryDirectory() as folder:
        path = Path(folder, "clicks.json")
        path.write_text(
            json.dumps([(s, str(i), t / 1000) for s, i, t in zip(sessions, items, times)])
        )
        call(both, "live", str(path))
    yield beside("`predict`, globo, click by click", "queries/s", *rates(both), at_least=3)
    yield beside("globo, click by click", "MRR@10", *call(both, "accuracy"), at_least=0.995)


def beside(work, unit, ours, theirs, at_least):
    return Row(work, "library", unit, ours, "released", theirs, at_least=at_least)


def rates(both):
    return map(median, zip(*(call(both, "rate", turn, TURNS) for turn in range(TURNS))))


def call(processes, *message):
    """Each process's result. They take turns."""
    results = []
    for process in processes:
        print(json.dumps(message), file=process.stdin, flush=True)
        results.append(json.loads(process.stdout.readline()))
    return results
