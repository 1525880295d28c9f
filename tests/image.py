"""Boots the VM under software emulation, cuts its power, and looks for what it had acknowledged.

`make image-test` runs this. It takes minutes, so `make test` does not.
"""

import json
import os
import secrets
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.request import urlopen

import pytest

from foretree import ForetreeError
from foretree_stream import Client
from tests.support.processes import Process
from tests.support.scrapes import fetch
from tests.support.system import free_port, wait_for

ROOT = Path(__file__).parents[1]
IMAGE = os.environ.get("FORETREE_IMAGE", ROOT / "build/image")


@contextmanager
def booted(folder, *settings, **variables):
    ports = {"HTTP_PORT": str(free_port()), "ADMIN_PORT": str(free_port())}
    options = f"-accel tcg -serial stdio -monitor unix:{folder}/monitor,server,nowait"
    variables |= {"DATA": f"{folder}/data.ext4", "QEMU": options, **ports}
    with Process(IMAGE, *settings, program=[ROOT / "scripts/image/run"], env=variables) as machine:
        machine.http, machine.admin = (f"127.0.0.1:{port}" for port in ports.values())
        machine.wait_for(lambda: "message=ready" in machine.output, "the service", timeout=1_200)
        machine.wait_for(lambda: fetch(machine.admin, "/readyz") is not None, "the network")
        yield machine


def press_power_button(folder, machine):
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.connect(f"{folder}/monitor")
        monitor.sendall(b"system_powerdown\n")
        assert machine.wait() == 0


@pytest.mark.timeout(3_600)
def test_every_acknowledged_session_outlasts_a_power_cut(tmp_path):
    disk = ["-q", "-t", "ext4", "-E", "root_owner=10001:10001", tmp_path / "data.ext4", "256M"]
    subprocess.run(["mke2fs", *disk], check=True)
    token, acknowledged = secrets.token_hex(16), []

    def teach(client):
        for number in count():
            client.learn(["home", "shoes", f"page-{number}"], visitor=number)
            acknowledged.append(number)

    with (
        booted(tmp_path, f"FORETREE_TOKEN={token}", "FORETREE_SNAPSHOT_INTERVAL=1h") as machine,
        Client(url=f"http://{machine.admin}", token=token) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        teaching = pool.submit(teach, client)
        try:
            wait_for(lambda: len(acknowledged) > 200 or teaching.done(), timeout=300)
            with urlopen(f"http://{machine.http}/v1/predict?items=home") as reply:
                assert json.load(reply)["predictions"][0]["item"] == "shoes"
        finally:
            machine.kill()
        assert isinstance(teaching.exception(), ForetreeError) and len(acknowledged) > 200

    settings = tmp_path / "foretree.toml"
    settings.write_text(f'token = "{token}"\nsnapshot-interval = "1h"\n')
    with (
        booted(tmp_path, SETTINGS=str(settings)) as machine,
        Client(url=f"http://{machine.admin}", token=token) as client,
    ):
        for number in acknowledged:
            (visit,) = client.history(number)
            assert visit.items == ["home", "shoes", f"page-{number}"]
        press_power_button(tmp_path, machine)

    # No snapshot was due, so only the power button can have caused this one.
    with booted(tmp_path) as machine:
        assert "restored a shard" in machine.output
        with pytest.raises(ForetreeError, match="closed until"):
            Client(url=f"http://{machine.admin}", token=token).history(0)
