"""`foretree serve --standalone`, through its HTTP listeners, with its log on the disk of TMPDIR."""

import json
import tempfile
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import Row, sessions
from benchmarks.kafka import change_to_answer, p99
from foretree_stream import Client
from tests.support import Server, foretree, free_port

TOKEN, SITE = "a token for the benchmark", "https://shop.example"
SECRETS = {"FORETREE_TOKEN": TOKEN, "FORETREE_ADDRESS_KEY": "a key for the benchmark"}
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36"


def rows(quick):
    visits = list(islice(cycle(sessions("nasa")), 20_000 if quick else 1_000_000))
    events, samples = sum(map(len, visits)), 20 if quick else 500
    with tempfile.TemporaryDirectory() as folder, service(Path(folder, "state")) as (server, http):
        file = Path(folder, "sessions.txt")
        file.write_text("".join(" ".join(visit) + "\n" for visit in visits))
        began = time.perf_counter()
        foretree("replay", file, "--url", f"http://{server.admin}", env=SECRETS)
        server.wait_for(lambda: server.metric("foretree_events") == events)
        rate = events / (time.perf_counter() - began)
        yield Row("Learn by `replay --url`", "HTTP", "events/s", rate, "the aim", 100_000, 1)

        lag = p99([beacon_to_prediction(http, number) for number in range(samples)])
        yield Row("p99 from a beacon to a prediction", "HTTP", "ms", lag, "the aim", 50, at_most=1)

        with Client(url=f"http://{server.admin}", token=TOKEN) as client:
            lag = p99([change_to_answer(client, number) for number in range(samples)])
        work = "p99 from a change of stock to an answer"
        yield Row(work, "HTTP", "ms", lag, "the aim", 100, at_most=1)


@contextmanager
def service(state):
    public = f"127.0.0.1:{free_port()}"
    flags = "--http", public, "--origin", SITE, "--rate-limit", 0, "--min-visitors", 1
    with Server(None, None, state, *flags, "--max-events", 50_000_000, env=SECRETS) as server:
        yield server.wait_until_ready(), HTTPConnection(public)


def beacon_to_prediction(http, number):
    """From sending a page view to the first answer that has it, in ms."""

    def call(path, body):
        address = f"10.{number // 256}.{number % 256}.1"
        headers = {"Origin": SITE, "User-Agent": BROWSER, "X-Forwarded-For": address}
        http.request("POST", path, json.dumps(body), headers)
        return json.load(http.getresponse())

    page, following = f"/page-{number}", f"/after-{number}"
    visitor = call("/v1/events", {"page": page, "session": "tab"})["visitor"]
    time.sleep(number % 10 * 0.003)  # So as not to fall in step with the service's batches.
    began = time.perf_counter()
    call("/v1/events", {"page": following, "session": "tab", "visitor": visitor})
    while following not in json.dumps(call("/v1/predict", {"items": [page]})):
        assert time.perf_counter() < began + 60, "a beacon never showed"
    return (time.perf_counter() - began) * 1000
