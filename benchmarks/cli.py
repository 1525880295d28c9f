"""The commands as whole processes: how fast one starts, and what ten times the input costs."""

import json
import subprocess
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, data_path, in_turns, sessions
from tests.support import shared_broker, unique_prefix
from tests.support.processes import FORETREE, environment

ONE_CACHED_CALL = "import numba\nprint(numba.njit(cache=True)(lambda x: x + 1)(1))\n"

# A process starts out with its parent's peak memory as its own, so the parent has to be small.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print([time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10)])
"""
MEASURES = {"time": "s", "peak memory": "MiB"}

COMMANDS = [
    "train {file} --state {state}",
    "predict 1-0 2-0 --state {state}",
    "inspect --state {state}",
    "forget nobody --state {state}",
    "evaluate {file} --scorer blend",
    "patterns {file} --min-support 350",
    "rules {file} --min-support 350",
    "replay {file} --brokers {brokers} --prefix {prefix}",
]


def rows(quick: bool) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        yield start_up(Path(folder), repeats=2 if quick else 7)
        yield from ten_times(Path(folder), quick)


def start_up(folder: Path, repeats: int) -> Row:
    state, script = folder / "nasa", folder / "bare.py"
    script.write_text(ONE_CACHED_CALL)
    measure(*FORETREE, "train", data_path("sessions/nasa.txt"), "--state", state)
    commands = (*FORETREE, "predict", "11", "12", "--state", state), (sys.executable, script)
    seconds = (lambda command=command: measure(*command)[0] for command in commands)
    ours, bare = in_turns(seconds, repeats, min)  # The first turn fills the caches.
    peer = "`import numba` and one cached call"
    return Row("`predict` on nasa, start to end", "CLI", "s", ours, peer, bare, at_most=2)


def ten_times(folder: Path, quick: bool) -> Iterator[Row]:
    """Each copy of the data has items of its own, so the model and the results grow tenfold too."""
    visits = sessions("kosarak")[: 1_000 if quick else None]
    copies = {"warm-up": 1, "once": 1, "tenfold": 10}
    for name, count in copies.items():
        with (folder / f"{name}.txt").open("w") as file:
            for copy, visit in product(range(count), visits[: 500 if name == "warm-up" else None]):
                print(*(f"{item}-{copy}" for item in visit), file=file)
    with shared_broker() as brokers, unique_prefix(brokers) as prefix:

        def run(command: str, name: str) -> list[float]:
            file, state = folder / f"{name}.txt", folder / name
            places = {"file": file, "state": state, "brokers": brokers, "prefix": prefix}
            return measure(*FORETREE, *(word.format(**places) for word in command.split()))

        for command in COMMANDS:
            _, once, tenfold = (run(command, name) for name in copies)
            for (what, unit), ours, theirs in zip(MEASURES.items(), tenfold, once):
                work = f"`{command.split()[0]}` on 10x kosarak: {what}"
                yield Row(work, "CLI", unit, ours, "on kosarak", theirs, at_most=10)


def measure(*command: object) -> list[float]:
    """Seconds, and peak memory in MiB."""
    metered = [sys.executable, "-c", METER, *map(str, command)]
    result = subprocess.run(metered, env=environment(), capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return json.loads(result.stdout)
