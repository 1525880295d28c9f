import json
import os
import pty
import random
import signal
import subprocess
from contextlib import closing
from itertools import islice

import pytest

from foretree_stream.demo import shop
from tests.support import Process, foretree
from tests.support.processes import FORETREE, environment

pytestmark = pytest.mark.slow


def test_the_shop_gives_the_same_visits_for_the_same_seed():
    first, again, other = (list(islice(shop.visits(seed), 200)) for seed in (1, 1, 2))
    assert first == again != other
    assert len({product.slug for product in shop.PRODUCTS}) == len(shop.PRODUCTS)


def test_the_demo_needs_no_broker_and_beats_the_most_popular_items():
    figures = json.loads(foretree("demo", "--json").stdout)
    assert figures["stored_clicks"] == figures["clicks"] > figures["predictions"] > 10_000
    assert figures["hit_rate"] > 2 * figures["popular_hit_rate"] > 0


def test_a_file_far_past_the_embedded_brokers_retention_is_learned_whole(tmp_path):
    dice, pages = random.Random(0), [f"/{number}".ljust(2_000, "x") for number in range(50)]
    lines = (" ".join(dice.choices(pages, k=4)) + "\n" for _ in range(8_000))
    (tmp_path / "64MB.txt").write_text("".join(lines))
    figures = json.loads(foretree("demo", tmp_path / "64MB.txt", "--json").stdout)
    assert (figures["sessions"], figures["stored_clicks"]) == (8_000, 32_000)
    assert figures["hit_rate"] < 0.15  # Chance is 0.1: no click was taught before it was asked.


def test_sessions_of_one_click_report_no_hit_rate(tmp_path):
    (tmp_path / "bounces.txt").write_text("a\nb\n")
    summary = foretree("demo", tmp_path / "bounces.txt").stdout
    assert "Nothing was predicted" in summary and "%" not in summary


def test_on_a_terminal_it_draws_live_and_ends_with_its_summary_at_ctrl_c():
    ours, theirs = pty.openpty()
    env = environment({"TERM": "xterm", "COLUMNS": "80", "LINES": "24"})
    with (
        closing(os.fdopen(ours, "rb", 0)) as screen,
        subprocess.Popen([*FORETREE, "demo"], stdout=theirs, stderr=theirs, env=env) as demo,
    ):
        os.close(theirs)
        drawn = b""
        while "✓".encode() not in drawn:
            drawn += screen.read(65_536)
        demo.send_signal(signal.SIGINT)
        while b"most popular" not in drawn.partition(b"through Kafka")[2]:
            drawn += screen.read(65_536)
        assert demo.wait() == 0


def test_feeding_teaches_and_asks_a_service_of_your_own(brokers, prefix, serve):
    server = serve()
    with Process("demo", "--feed", "--brokers", brokers, "--prefix", prefix) as feeder:
        feeder.wait_for(lambda: server.metric("foretree_requests_total", outcome="model") > 100)
    assert server.metric("foretree_events") > 100
