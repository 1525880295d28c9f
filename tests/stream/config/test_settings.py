from pathlib import Path

from tests.support import Process, free_port

EXAMPLE = Path(__file__).parents[3] / "config" / "foretree.toml"


def test_the_service_starts_with_the_example_settings(serve):
    assert serve("--config", EXAMPLE).stop() == 0


def test_the_monitor_starts_with_the_example_settings(brokers, prefix):
    where = ["--brokers", brokers, "--prefix", prefix, "--listen", f":{free_port()}"]
    with Process("monitor", "--config", EXAMPLE, *where) as monitor:
        monitor.wait_for_output("monitor started")
