from contextlib import ExitStack

import pytest

from tests.support import Server, shared_broker, unique_prefix


@pytest.fixture(scope="session")
def brokers():
    """The address of real Apache Kafka, shared by all tests."""
    with shared_broker() as address:
        yield address


@pytest.fixture
def prefix(brokers):
    """This test's own `--prefix`."""
    with unique_prefix(brokers) as prefix:
        yield prefix


@pytest.fixture
def serve(brokers, prefix, tmp_path):
    """`serve(*flags)` starts `foretree serve` and returns it once it is ready."""
    with ExitStack() as servers:

        def start(*flags, state=tmp_path / "state", env=None):
            server = servers.enter_context(Server(brokers, prefix, state, *flags, env=env))
            return server.wait_until_ready()

        yield start
