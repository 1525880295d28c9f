"""The public listener under wrk and beside a greedy caller, and a standalone service's intake.

`/v1/predict` is asked as a stranger asks, of a service with six shards and `min_visitors` 3.
"""

import gc
import json
import random
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from threading import Event
from urllib.parse import urlencode

import numpy as np
from aiohttp import web

from benchmarks.harness import Row, data_path, in_turns, sessions
from foretree_stream import Client
from foretree_stream.http.listener import Listener
from foretree_stream.settings import Settings
from tests.stream.http.sites import BROWSER
from tests.support import Server, foretree, free_port, needs, shared_broker, unique_prefix

QUERIES, TRAIL = 2_000, 5
ROTATION = """
paths = {%s}
sent = 0
function request()
  sent = sent + 1
  return wrk.format("GET", paths[sent %% #paths + 1])
end
"""
SITE, TOKEN = "https://shop.example", "a token for the benchmark"
SECRETS = {"FORETREE_TOKEN": TOKEN, "FORETREE_ADDRESS_KEY": "a key for the benchmark"}


def rows(quick: bool):
    visits = sessions("nasa")[: 5_000 if quick else None]
    cut, dice = len(visits) * 4 // 5, random.Random(1)
    unseen = dice.choices(visits[cut:], k=QUERIES)
    queries = [visit[: dice.randint(1, len(visit))][-TRAIL:] for visit in unseen]
    paths = [f"/v1/predict?{urlencode({'items': query}, True)}" for query in queries]
    with shared_broker() as brokers, unique_prefix(brokers) as prefix:
        yield predicting(brokers, prefix, visits[:cut], paths, quick)
    with serving("--origin", SITE) as (server, public):
        yield replaying(server, quick)
        yield beacon_to_prediction(public, 30 if quick else 500)
        yield from beside_a_greedy_caller(public, visits, paths, 1 if quick else 8)


@contextmanager
def serving(*flags, brokers=None, prefix=None):
    """A ready service, and the address of its public listener."""
    public = f"127.0.0.1:{free_port()}"
    with (
        tempfile.TemporaryDirectory() as state,
        Server(brokers, prefix, Path(state), "--http", public, *flags, env=SECRETS) as server,
    ):
        yield server.wait_until_ready(), public


def predicting(brokers, prefix, visits, paths, quick):
    app = web.Application()
    app.router.add_get("/v1/predict", empty)
    with (
        # The rate limit stays on, so that its cost counts, and is never reached.
        serving("--rate-limit", 1e9, brokers=brokers, prefix=prefix) as (server, public),
        Client(brokers, prefix) as client,
        Listener(app, ":0") as bare,
        tempfile.NamedTemporaryFile("w", suffix=".lua") as script,
    ):
        script.write(ROTATION % ",".join(f'"{path}"' for path in paths))
        script.flush()
        client.learn_many(visits)
        server.wait_for(lambda: server.metric("foretree_sessions") == len(visits))
        gc.freeze()  # As the service does. The empty handler shares a process with the data.
        loads = (partial(rate, url, script.name, quick) for url in (f"http://{public}", bare.url))
        ours, theirs = in_turns(loads, 1 if quick else 3, max)
        answered = server.metric("foretree_requests_total", outcome="model")
        assert answered > 0, "the service answered without the model"
    peer = "an empty aiohttp handler"
    return Row("/v1/predict, nasa", "HTTP", "requests/s", ours, peer, theirs, at_least=0.5)


async def empty(request):
    return web.Response()


def rate(url: str, script: str, quick: bool) -> float:
    load = ["-t1", "-c32", "-d2s" if quick else "-d5s", "-s", script, url]
    report = subprocess.run([needs("wrk"), *load], capture_output=True, text=True, check=True)
    assert "Non-2xx" not in report.stdout, report.stdout
    return float(re.findall(r"Requests/sec:\s+(\S+)", report.stdout)[0])


def replaying(server, quick):
    """From the start of the command until the model holds the last event."""
    lines = data_path("sessions/nasa.txt").read_text().splitlines()[: 5_000 if quick else None]
    start = time.perf_counter()
    command = "replay", "-", "--url", server.admin, "--json"
    events = json.loads(foretree(*command, input="\n".join(lines), env=SECRETS).stdout)["events"]
    server.wait_for(lambda: server.metric("foretree_events") == events)
    ours = events / (time.perf_counter() - start)
    work = "`replay --url` into a standalone service, nasa"
    return Row(work, "CLI", "events/s", ours, "the budget", 100_000, at_least=1)


def beacon_to_prediction(public, trials):
    """From sending a view of a new page until an answer offers that page.

    Two other visitors have seen the page before, so this view is the one that makes it public.
    """

    def view(page, address, session):
        body = json.dumps({"page": page, "session": session})
        headers = {"Origin": SITE, "User-Agent": BROWSER, "X-Forwarded-For": address}
        assert "visitor" in json.loads(fetch(connection, "/v1/events", body, headers)[1])

    def is_offered(page, after):
        path = f"/v1/predict?items={after}&only={page}"
        return page.encode() in fetch(connection, path, None, owner)[1]

    waits, owner = [], {"Authorization": f"Bearer {TOKEN}"}
    with closing(HTTPConnection(public)) as connection:
        for trial in range(trials):
            first, second = f"/first/{trial}", f"/second/{trial}"
            *earlier, last = (address(3 * trial + visitor) for visitor in range(3))
            for visitor in *earlier, last:
                view(first, visitor, "tab")
            for visitor in earlier:
                view(second, visitor, "tab")
            assert not is_offered(second, first)
            start = time.perf_counter()
            view(second, last, "tab")
            while not is_offered(second, first):
                assert time.perf_counter() < start + 30, "the view never counted"
            waits.append(time.perf_counter() - start)
    work = "A beacon changes predictions, standalone, p99"
    return Row(work, "HTTP", "ms", p99(waits), "the budget", 50, at_most=1)


def beside_a_greedy_caller(public, visits, paths, seconds):
    """The caller spends its burst at once, and then sends as often as the default rate allows."""
    items = [item for visit in visits for item in visit][:10_000]
    batch = [{"items": each[:9], "k": 20} for each in visits[:1_000]]
    calls = [
        ("10,000 items with 10,000 `only`", "predict", {"items": items, "only": items, "k": 1_000}),
        ("a batch of 1,000", "predict/batch", {"requests": batch}),
        ("10,000 candidates to rank", "rank", {"items": items, "candidates": list(range(10_000))}),
    ]

    def send_greedily(path, body, caller):
        headers = {"X-Forwarded-For": caller}
        with closing(HTTPConnection(public)) as connection:
            statuses = [fetch(connection, path, body, headers)[0]]
            while not ended.wait(senders / Settings.rate_limit):
                statuses.append(fetch(connection, path, body, headers)[0])
        return statuses

    senders = 100
    for number, (name, route, body) in enumerate(calls):
        path = f"/v1/{route}"
        text, ended, waits = json.dumps(body, separators=",:"), Event(), []
        with ThreadPoolExecutor(senders + 1) as pool, closing(HTTPConnection(public)) as connection:
            greedy = partial(pool.submit, send_greedily, path, text, f"192.0.2.{number}")
            started = pool.submit(lambda start=greedy: [start() for _ in range(senders)])
            end = time.perf_counter() + seconds
            while (start := time.perf_counter()) < end:
                other = {"X-Forwarded-For": address(len(waits))}
                assert fetch(connection, paths[len(waits) % QUERIES], None, other)[0] == 200
                waits.append(time.perf_counter() - start)
                time.sleep(max(start + 0.02 - time.perf_counter(), 0))
            ended.set()
        assert {status for each in started.result() for status in each.result()} == {200, 429}
        work = f"Others' p99 while one address sends {name}"
        yield Row(work, "HTTP", "ms", p99(waits), "the budget", 50, at_most=1)


def fetch(connection, path, body, headers):
    connection.request("POST" if body else "GET", path, body, headers)
    response = connection.getresponse()
    return response.status, response.read()


def address(number):
    """Only ever written into a header."""
    return f"198.18.{number >> 8}.{number & 255}"


def p99(seconds):
    return 1000 * float(np.quantile(seconds, 0.99, method="higher"))
