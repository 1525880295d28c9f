from collections import Counter
from random import Random

import numpy as np
import pytest

from foretree import Model
from foretree.limits import SESSIONS_PER_VISITOR
from foretree.records import Batch, Record
from foretree.store import tree
from foretree.store.shard import Position, Shard
from tests.core.store.oracle import PlainShard, in_batches, random_records


def log_model(**options):
    model = Model(shards=0, frozen=True, **options)
    model.store.attach("p0", Shard(Position(0)))
    return model


def assert_index_matches_sessions(model):
    shard, ids = model.store.shards["p0"], model.store.vocabulary
    numbers, visitors = (
        range(shard.meter.oldest, shard.meter.end),
        shard.tree.lookup.rows["visitor"],
    )
    stored = {number: tree.gather(shard.tree, number, number + 1).tolist() for number in numbers}
    for item in ids.values():
        posted, seen = [], Counter()
        for number in (number for number in reversed(numbers) if item in stored[number]):
            seen[visitor := visitors[number]] += 1
            if not visitor or seen[visitor] <= SESSIONS_PER_VISITOR:
                posted.insert(0, number)
        assert tree.sessions_with(shard.tree, item).tolist() == list(shard.bitmap(item)) == posted
        assert tree.count_of(shard.tree, item) == sum(stored[n].count(item) for n in posted)
    for visitor in set(visitors[numbers]) - {0}:
        own = [number for number in reversed(numbers) if visitors[number] == visitor]
        assert shard.sessions_of(np.array([visitor])).tolist() == own
    held = list({item for items in stored.values() for item in items})
    assert shard.tree.inverted.meter[0].name_bytes == ids.sizes[held].sum()


@pytest.mark.parametrize("seed", range(12))
def test_a_shard_follows_the_plain_rules_through_batches_compaction_and_restarts(seed, tmp_path):
    random = Random(seed)
    limits = {"max_events": [60, 400, 10**6][seed % 3], "max_age": random.choice([None, 9000])}
    model, plain = log_model(**limits), PlainShard(**limits)
    for batch in in_batches(random, random_records(random, 600, items=random.choice([4, 30]))):
        model.trainer.learn("p0", batch, Position(0))
        for record in batch:
            plain.take(record)
        if random.random() < 0.2:
            assert_index_matches_sessions(model)
            model.store.compact(model.store.shards["p0"])
            model.store.scrub()
        if random.random() < 0.1:
            model.save(tmp_path)
            model = Model.load(tmp_path)
        assert model.sessions() == plain.sessions()
        assert model.store.export().actions.tolist() == plain.actions()
    assert_index_matches_sessions(model)
    assert plain.sorts or limits["max_events"] == 60


def test_repeats_and_prefixes_of_a_session_take_no_room_in_the_trie():
    model = Model(frozen=True).fit([list("abcdef"), list("abxy")])
    meter = model.store.shards["0"].tree.trie.meter[0]
    cells = meter.cells
    model.fit([list("abcdef"), list("abc"), list("abx"), list("a")])
    assert meter.cells == cells
    assert model.sessions()[2:] == [list("abcdef"), list("abc"), list("abx"), list("a")]


def test_open_sessions_go_on_after_old_segments_are_dropped(tmp_path):
    model, expected = log_model(max_events=30_000), {}
    for turn in range(12):
        clicks = [
            (f"s{turn + late}-{n}", f"i{n % 97}-{turn}") for late in (0, 1) for n in range(6000)
        ]
        for session, item in clicks:
            expected.setdefault(session, []).append(item)
        model.trainer.learn(
            "p0", [Record([item], session) for session, item in clicks], Position(0)
        )
        if turn % 4 == 3:
            model.save(tmp_path)
            model = Model.load(tmp_path)
    sessions = model.sessions()
    assert model.store.shards["p0"].meter.dropped > 0
    assert sum(map(len, sessions)) == 30_000
    assert sessions == list(expected.values())[-len(sessions) :]


@pytest.mark.parametrize("longest", [8, 200])
def test_large_batches_for_which_room_is_made_at_once_are_indexed_exactly(monkeypatch, longest):
    monkeypatch.setattr("foretree.store.store.LEAST_RESERVE", 1)
    random, model = np.random.default_rng(longest), Model(shards=0, frozen=True)
    model.store.attach("p0", Shard())
    for items in 5, 60, 40:
        lengths = random.integers(1, longest, 100, np.int32)
        codes = random.integers(items, size=lengths.sum(), dtype=np.int32)
        visitors = random.geometric(0.2, len(lengths)).astype(np.uint64)
        model.fit(Batch(list(map(str, range(items))), codes, lengths, visitors))
        assert_index_matches_sessions(model)
