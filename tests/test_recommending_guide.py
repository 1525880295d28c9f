"""The guide's commands, run in order by one shell, on ports of the test's own."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support import free_port, shared_broker, unique_prefix
from tests.support.processes import FORETREE, environment

GUIDE = Path(__file__).parents[1] / "docs" / "recommending.md"
PRELUDE = f"""
set -e
trap 'kill $! && wait $!' EXIT
foretree() {{
  [ $1 = serve ] && exec "${{COMMAND[@]}}" "$@"
  "${{COMMAND[@]}}" "$@"
  sleep 1  # A reader's pace: a command ends once the log has its records, just before the model.
}}
COMMAND=({shlex.join(map(str, FORETREE))})
"""


@pytest.mark.slow
def test_the_guide_runs_from_start_to_end(tmp_path):
    script = "\n".join(re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL))
    admin = f"127.0.0.1:{free_port()}"
    with shared_broker() as brokers, unique_prefix(brokers) as prefix:
        script = script.replace("127.0.0.1:9464", admin).replace(":8080", f":{free_port()}")
        script = script.replace("localhost:9092", f"{brokers} --prefix {prefix}")
        env = environment({"FORETREE_ADMIN": admin, "no_proxy": "*"})
        run = subprocess.run(
            ["bash", "-c", PRELUDE + script], cwd=tmp_path, env=env, capture_output=True, text=True
        )
    assert run.returncode == 0, run.stderr
    replies = list(map(json.loads, re.findall(r'\{"id":null,"predictions".*', run.stdout)))
    shelves = [[each["item"] for each in reply["predictions"]] for reply in replies]
    after_tent, with_stove, for_bob, _, filtered, ranked, *_, on_kafka = shelves
    assert (after_tent, with_stove, on_kafka) == (["pegs"], ["gas"], ["gas"])
    assert len(for_bob) == 3 and not {"stove", "gas"} & {*for_bob}
    assert sorted(item.partition("-")[0] for item in filtered) == ["kettle", "tent"]
    assert sorted(ranked) == ["kettle", "pegs", "stove"]
    assert "group" in replies[-1]
