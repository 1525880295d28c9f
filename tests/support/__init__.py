"""Helpers that tests and benchmarks share."""

from tests.support.brokers import Broker, shared_broker, unique_prefix
from tests.support.processes import Process, Server, foretree
from tests.support.system import free_port, needs, wait_for

__all__ = [
    "Broker",
    "Process",
    "Server",
    "foretree",
    "free_port",
    "needs",
    "shared_broker",
    "unique_prefix",
    "wait_for",
]
