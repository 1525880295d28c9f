import shlex

import pytest
from click.testing import CliRunner

from foretree_stream.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command line in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, input=None, fails=False, env=None):
        result = CliRunner().invoke(main, shlex.split(line), input, env, catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result

    return invoke
