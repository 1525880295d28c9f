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
