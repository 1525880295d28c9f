"""`GET /v1/predict` under wrk, beside what aiohttp and `Model.predict` together allow.

`predict` is timed on the service's own model, with its shards and its `min_visitors`.
"""

import random
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import web

from benchmarks.harness import Row, best_of, in_turns, sessions
from foretree import Model
from foretree_stream import Client
from foretree_stream.http.listener import Listener
from tests.support import Server, free_port, needs, shared_broker, unique_prefix

QUERIES, TRAIL = 2_000, 5
ROTATION = """
paths = {%s}
sent = 0
function request()
  sent = sent + 1
  return wrk.format("GET", paths[sent %% #paths + 1])
end
"""


def rows(quick: bool):
    visits = sessions("nasa")[: 5_000 if quick else None]
    cut, dice = len(visits) * 4 // 5, random.Random(1)
    unseen = dice.choices(visits[cut:], k=QUERIES)
    queries = [visit[: dice.randint(1, len(visit))][-TRAIL:] for visit in unseen]
    with tempfile.TemporaryDirectory() as folder:
        state, script = Path(folder, "state"), Path(folder, "rotation.lua")
        paths = (f"/v1/predict?{urlencode({'items': query}, True)}" for query in queries)
        script.write_text(ROTATION % ",".join(f'"{path}"' for path in paths))
        address = f"127.0.0.1:{free_port()}"
        # The rate limit stays on, so that its cost counts, and is never reached.
        flags = "--http", address, "--rate-limit", 1e9
        app = web.Application()
        app.router.add_get("/v1/predict", empty)
        with (
            shared_broker() as brokers,
            unique_prefix(brokers) as prefix,
            Server(brokers, prefix, state, *flags) as server,
            Client(brokers, prefix) as client,
            Listener(app, ":0") as bare,
        ):
            client.learn_many(visits[:cut])
            server.wait_until_ready().wait_for(lambda: server.metric("foretree_sessions") == cut)
            loads = (partial(rate, url, script, quick) for url in (f"http://{address}", bare.url))
            ours, handling = in_turns(loads, 1 if quick else 3, max)
            answered = server.metric("foretree_requests_total", outcome="model")
            assert answered > 0, "the service answered without the model"
            server.stop()
        model = Model.load(state)
    predicting = best_of(lambda: [model.predict(query) for query in queries]) / QUERIES
    ceiling = 1 / (1 / handling + predicting)
    peer = "an empty aiohttp handler plus `predict`"
    yield Row("/v1/predict, nasa", "HTTP", "requests/s", ours, peer, ceiling, at_least=0.7)


async def empty(request):
    return web.Response()


def rate(url: str, script: Path, quick: bool) -> float:
    load = ["-t1", "-c32", "-d2s" if quick else "-d5s", "-s", script, url]
    report = subprocess.run([needs("wrk"), *load], capture_output=True, text=True, check=True)
    assert "Non-2xx" not in report.stdout, report.stdout
    return float(re.findall(r"Requests/sec:\s+(\S+)", report.stdout)[0])
