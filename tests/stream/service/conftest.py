from contextlib import ExitStack

import pytest

from foretree_stream import Client
from foretree_stream.log.kafka import Connection
from foretree_stream.serving import HttpService
from foretree_stream.settings import Settings

on_both_logs = pytest.mark.parametrize(
    "connection", ["local", pytest.param("kafka", marks=pytest.mark.slow)], indirect=True
)


@pytest.fixture
def connection(request):
    """To real Kafka. Under `on_both_logs` it is also None, for a standalone service."""
    if getattr(request, "param", "kafka") == "local":
        return None
    return Connection(request.getfixturevalue("brokers"), request.getfixturevalue("prefix"))


@pytest.fixture
def client(brokers, prefix):
    with Client(brokers, prefix, timeout=60) as client:
        yield client


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def start(connection, state):
    """`start(**settings)` gives a ready service in this process, with one partition by default."""
    with ExitStack() as services:

        def start(**settings):
            service = HttpService(
                connection, Settings(**{"state": state, "partitions": 1, **settings})
            )
            return services.enter_context(service).wait_until_ready()

        yield start
