"""In a process of its own, since any other test would have loaded the kernels already."""

import random
import subprocess
import sys

import pytest

PROGRAM = """
import gc, sys
from click.testing import CliRunner
from numba.core.dispatcher import Dispatcher
from foretree_stream.cli import main

def compiled_after(*commands):
    for command in commands:
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
    called = [each for each in kernels if hasattr(each, "subroutine")]
    return {(each.__qualname__, signature) for each in called for signature in each.signatures}

before = compiled_after("compile")
print(sorted(name for name, _ in compiled_after(*sys.argv[1:]) - before))
"""
COMMANDS = [
    "train clicks.csv --state model",
    "catalogue load items.csv --state model",
    "predict 1 2 --explain --state model",
    "recommend 1 --shelf together --visitor 1 --where price<9 --distinct category --state model",
    "recommend 1 --rank 2 --rank 3 --state model",
    "forget 1 --state model",
    "evaluate clicks.csv --clicks 50 --scorer cpt --catalogue items.csv",
    "evaluate clicks.csv --clicks 50 --scorer cpt --live --train-share 0.995 --no-shelves",
    "patterns clicks.csv --top 5 --closed",
    "patterns --top 5 --max-gap 0 --regex '1 .' --state model",
    "patterns --matching 1 --matching 2 --state model",
    "rules --min-support 50 --state model",
]


@pytest.mark.slow
def test_after_compile_no_command_compiles_anything(tmp_path):
    rng, rows = random.Random(0), ["visitor_id,timestamp,event,item_id"]
    for visit in range(21_000):
        visitor, time = rng.randrange(5_000), 1_600_000_000 + 300 * visit
        for event in "view", "cart", "purchase", "purchase":
            rows.append(f"{visitor},{time},{event},{rng.randrange(50)}")
    (tmp_path / "clicks.csv").write_text("\n".join(rows))
    (tmp_path / "items.csv").write_text("item,category,price\n1,a/b,5\n2,a/c,7\n3,a/c,9\n")
    program = [sys.executable, "-c", PROGRAM, *COMMANDS]
    result = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "[]\n", result.stderr
