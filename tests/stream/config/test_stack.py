"""The compose file's own commands and settings, run natively beside real Kafka and Prometheus."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from foretree_stream import Client
from tests.stream.http.sites import BROWSER
from tests.support import Process, free_port, needs, unique_prefix, wait_for
from tests.support.scrapes import fetch, total

CONFIG = Path(__file__).parents[3] / "config"
DASHBOARD = json.loads((CONFIG / "grafana/dashboards/foretree.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
SITE = "https://shop.example"
SELECTOR = re.compile(r"\b(?:foretree_\w+|process_\w+|up\b)(?:\{[^}]*\})?")


class Container(Process):
    """A compose service with its addresses and its state directory moved to this machine."""

    def __init__(self, service, brokers, prefix, state, **settings):
        self.ports = {port: str(free_port()) for port in ("9464", "9465", "8080")}
        self._service = service
        self._moves = {"kafka:19092": brokers, "/var/lib/foretree": str(state)} | {
            f"{host}:{port}": f"127.0.0.1:{ours}"
            for port, ours in self.ports.items()
            for host in ("0.0.0.0", "127.0.0.1")
        }
        given = {name: self._moved(value) for name, value in service["environment"].items()}
        env = given | {"FORETREE_PREFIX": prefix} | settings
        super().__init__(*map(self._moved, service["command"]), env=env)

    def address(self, port):
        return f"127.0.0.1:{self.ports[port]}"

    def wait_until_healthy(self):
        _, _, *arguments = map(self._moved, self._service["healthcheck"]["test"])

        def is_healthy():
            check = [sys.executable, *arguments]
            return not subprocess.run(check, capture_output=True, env={}).returncode

        self.wait_for(is_healthy, interval=0.5)
        return self

    def _moved(self, text):
        for there, here in self._moves.items():
            text = text.replace(there, here)
        return text


class Prometheus(Process):
    """With the project's configuration, pointed at `targets`, and in a hurry."""

    def __init__(self, folder, targets):
        self.address = f"127.0.0.1:{free_port()}"
        config = (CONFIG / "prometheus/prometheus.yml").read_text()
        config = config[: config.index("  - job_name: foretree-split")]
        config = re.sub(r"_interval: \d+s", "_interval: 1s", config)
        for old, new in {"alerts.yml": str(CONFIG / "prometheus/alerts.yml"), **targets}.items():
            assert old in config
            config = config.replace(old, new)
        (folder / "prometheus.yml").write_text(config)
        super().__init__(
            f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/series",
            f"--web.listen-address={self.address}",
            program=[needs("prometheus")],
        )

    def api(self, path):
        return json.loads(fetch(self.address, f"/api/v1/{path}") or "{}").get("data", {})

    def query(self, expression):
        expression = expression.replace("$job", "foretree").replace("$__rate_interval", "1m")
        return self.api(f"query?{urlencode({'query': expression})}").get("result")

    def wait_for_series(self, *expressions):
        assert expressions
        for expression in expressions:
            self.wait_for(partial(self.query, expression), expression)

    def rules(self):
        return [rule for group in self.api("rules").get("groups", []) for rule in group["rules"]]


def report_page_waits(address):
    """As browsers do, half of which are held out of prefetching."""
    for n in range(60):
        beacon = {"page": f"{SITE}/a", "group": "live" if n % 2 else "holdout", "wait": 100 + n}
        headers = {"Origin": SITE, "User-Agent": BROWSER, "X-Forwarded-For": f"203.0.113.{n}"}
        request = Request(f"http://{address}/v1/events", json.dumps(beacon).encode(), headers)
        build_opener(ProxyHandler({})).open(request, None, 60).close()


@pytest.fixture(scope="module")
def stack(compose, brokers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    with unique_prefix(brokers) as prefix, ExitStack() as running:

        def start(name, **settings):
            container = Container(compose[name], brokers, prefix, folder / "state", **settings)
            return running.enter_context(container)

        site = {"FORETREE_ORIGIN": SITE, "FORETREE_ADDRESS_KEY": "a key for the tests alone"}
        service = start(
            "foretree", FORETREE_SNAPSHOT_INTERVAL="1", FORETREE_CONTROL_SHARE="0.5", **site
        )
        report_page_waits(service.wait_until_healthy().address("8080"))
        monitor = start("monitor").wait_until_healthy()
        start("traffic")
        admins = {"foretree:9464": service.address("9464"), "monitor:9465": monitor.address("9465")}
        prometheus = running.enter_context(Prometheus(folder, admins))
        assert fetch(service.address("8080"), "/foretree.js")
        prometheus.wait_for_series("foretree_monitor_hits_total > 0")
        yield prometheus, admins.values()


def test_every_query_of_the_dashboard_finds_series(stack):
    prometheus, _ = stack
    for query in QUERIES:
        prometheus.wait_for_series(query, *SELECTOR.findall(query))


def test_every_alert_is_evaluated_on_series_that_exist_and_none_fires(stack):
    prometheus, _ = stack
    wait_for(lambda: {rule["health"] for rule in prometheus.rules()} == {"ok"})
    for rule in prometheus.rules():
        prometheus.wait_for_series(*SELECTOR.findall(rule["query"]))
    wait_for(lambda: {rule["state"] for rule in prometheus.rules()} == {"inactive"})


def test_promtool_accepts_what_the_service_and_the_monitor_export(stack):
    _, admins = stack
    for address in admins:
        text = fetch(address, "/metrics")
        assert "foretree_" in text
        subprocess.run([needs("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_the_split_profile_shares_the_shards_and_answers_from_all(compose, brokers, tmp_path):
    with unique_prefix(brokers) as prefix, ExitStack() as running:
        processes = [
            running.enter_context(Container(service, brokers, prefix, tmp_path))
            for name, service in compose.items()
            if name.startswith("split")
        ]
        admins = [process.wait_until_healthy().address("9464") for process in processes]
        client = running.enter_context(Client(brokers, prefix, timeout=120))
        for visitor in range(60):
            client.learn(["home", "shoes"], visitor=visitor)

        def is_shared():
            held = [total(admin, "foretree_sessions") for admin in admins]
            return len(held) == 3 and all(held) and sum(held) == 60

        def is_answered_in_full():
            answer = client.predict(["home"], exclude_seen=True)
            return not answer.partial and [each.item for each in answer] == ["shoes"]

        wait_for(is_shared)
        wait_for(is_answered_in_full)
