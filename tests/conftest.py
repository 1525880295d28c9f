import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which the project may not redistribute."""
    folder = os.environ.get("FORETREE_DATA")
    if not folder:
        pytest.skip("FORETREE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_config(tmp_path_factory):
    """Keeps the keys that foretree makes on first use out of the contributor's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


def pytest_collection_modifyitems(items):
    """A test that needs a broker or a browser is slow, whether or not it says so."""
    for test in items:
        needs = set(getattr(test, "fixturenames", ()))
        if hasattr(test, "callspec") and test.callspec.params.get("connection") == "local":
            needs.remove("connection")
        if needs & {"brokers", "browser", "connection"}:
            test.add_marker(pytest.mark.slow)
