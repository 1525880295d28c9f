import json
import subprocess
from pathlib import Path

import pytest

from tests.support import needs

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="session")
def compose():
    """The services of every profile, as Compose resolves them. This needs no Docker engine."""
    has_plugin = subprocess.run("docker compose version", shell=True, capture_output=True)
    program = ["docker", "compose"] if has_plugin.returncode == 0 else [needs("docker-compose")]
    options = ["--env-file", "/dev/null", "--profile", "demo", "--profile", "split"]
    command = [*program, *options, "config", "--format", "json"]
    resolved = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert resolved.returncode == 0, resolved.stderr
    return json.loads(resolved.stdout)["services"]
