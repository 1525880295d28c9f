import subprocess
import sys

import pytest

from foretree import Model


def distinct(first, count):
    return ([f"/{n:063}", f"/{n:062}x"] for n in range(first, first + count))


def test_names_count_towards_the_cap_on_bytes():
    model, sizes = Model(max_bytes=6_000_000, frozen=True), []
    for first in range(0, 60_000, 2_000):
        sizes.append(model.fit(distinct(first, 2_000)).stats()["0"].bytes)
    assert 6_000_000 < max(sizes) < 1.75 * 6_000_000
    assert model.sessions()[-1] == next(distinct(59_999, 1))


def test_bytes_are_capped_by_default():
    model = Model(max_events=500_000, frozen=True).fit([f"{n:02000}"] for n in range(20_000))
    assert 14_000 < model.stats()["0"].events < 16_000


def test_a_default_cap_that_nobody_chose_evicts_nothing_from_a_snapshot(tmp_path):
    Model(frozen=True).fit([f"{n:02000}"] for n in range(20_000)).save(tmp_path)
    assert Model.load(tmp_path, max_events=500_000).stats()["0"].events == 20_000
    assert Model.load(tmp_path, max_bytes=10_000_000).stats()["0"].events < 5_000


def test_the_catalogue_counts_in_the_reported_bytes():
    model = Model()
    before = model.stats()["0"].bytes
    model.set_items({"item": n, "title": f"{n:0200}"} for n in range(5_000))
    assert model.stats()["0"].bytes > before + 5_000 * 200


GROWTH = """
import os, sys
from foretree import Model
from foretree.records import Record
from foretree.store.shard import Position, Shard

def learn(count, items):
    model = Model(shards=0, frozen=True)
    model.store.attach("p0", Shard(Position(0)))
    for first in range(0, count, 2_000):
        batch = [
            Record([f"/{(7 + m * m) * n % items:063}" for m in range(5)], n, visitor=n // 2)
            for n in range(first, first + 2_000)
        ]
        model.trainer.learn("p0", batch, Position(0))
    return model

def rss():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

learn(20_000, 1_000)
before = rss()
model = learn(300_000, int(sys.argv[1]))
print(model.stats()["p0"].bytes / (rss() - before))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("items", [5_000, 10**9])
def test_reported_bytes_are_within_a_quarter_of_the_growth_in_rss(items):
    share = subprocess.check_output([sys.executable, "-c", GROWTH, str(items)], text=True)
    assert 0.75 < float(share) < 1.25


@pytest.mark.parametrize("character", ["é", "\u2019", "🌲"])
def test_a_name_that_is_not_ascii_is_priced_as_python_holds_it(character, tmp_path):
    model = Model().fit([[character + "a" * 1_000]])
    model.save(tmp_path)
    vocabulary = model.store.vocabulary
    assert 0 < vocabulary.sizes[0] - sys.getsizeof(vocabulary.names[0]) < 200
