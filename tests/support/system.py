"""Waiting, ports and other programs."""

import os
import random
import shutil
import socket
import time
from itertools import count

import pytest

# Below the range from which the system gives ports to outgoing connections, any of which
# could otherwise take a port between our choosing it and a server's binding it.
PORTS = range(20_000, 32_000)
_next_port = count(random.SystemRandom().randrange(len(PORTS)))


def wait_for(condition, what=None, timeout=120, interval=0.05):
    """Call `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition.__qualname__}")
        time.sleep(interval)
    return result


def free_port():
    while True:
        port = PORTS[next(_next_port) % len(PORTS)]
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port


def needs(program):
    """The path of `program`. Where it is missing the test skips, or fails under CI."""
    if path := shutil.which(program):
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{program} is not installed")
