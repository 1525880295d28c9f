"""Split prediction with no broker: the questions and replies still travel as bytes."""

from random import Random

import msgspec
import numpy as np
import pytest

from foretree import Model
from foretree.answering.local import LocalShards
from foretree.answering.requests import Request
from foretree.records import Record
from foretree.scorers.blend.split.report import Wanted
from foretree.scorers.blend.windows import FIRST_CELL, FOLLOWER, SHARD
from foretree.store.shard import Position, Shard
from foretree_stream.service.split.prediction import AskReport, predict
from foretree_stream.service.split.questions import decode_reply, encode

PARTITIONS = 5


class Processes(LocalShards):
    def __init__(self, models):
        first = models[0]
        super().__init__(first.store, first.catalogue, first.scorer, first.options.min_visitors)
        self.models = models

    def gather(self, question):
        replies = (model.engine.shards().gather(question)[0] for model in self.models)
        return [decode_reply(question, encode(reply)) for reply in replies]


def model_of(records, partitions, catalogue, **options):
    model = Model(shards=0, frozen=True, **options)
    model.set_items(catalogue)
    for partition in partitions:
        model.store.attach(f"p{partition}", Shard(Position(0)))
        model.trainer.learn(f"p{partition}", records[partition::PARTITIONS], Position(1))
    return model


@pytest.mark.parametrize("sessions, items, longest", [(9, 6, 8), (6_000, 9, 20), (4_000, 900, 9)])
@pytest.mark.parametrize("has_catalogue", [False, True])
def test_three_processes_give_exactly_the_answers_of_one(sessions, items, longest, has_catalogue):
    rng, names = Random(sessions), list(map(str, range(items)))
    weights = [1 / (rank + 1) for rank in range(items)]
    records = [
        Record(
            rng.choices(names, weights, k=rng.randint(1, longest)),
            visitor=number,
            time=1e9 + number // 100,
            action=rng.choice(["view", "view", "cart", "purchase"]),
        )
        for number in range(sessions)
    ]
    catalogue = [{"item": n, "category": f"c{n % 7}"} for n in range(0, 2 * items, 2)]
    whole, *parts = (
        model_of(records, partitions, catalogue[::order] * has_catalogue, min_visitors=3)
        for partitions, order in [(range(PARTITIONS), 1), ([1, 4], -1), ([3], 1), ([0, 2], 1)]
    )
    queries = [record.items for record in rng.choices(records, k=40)]
    queries += [[], ["new"], ["0", "new"], ["new", "0"], [str(2 * items - 2)]]
    requests = [
        Request(items=query, k=k, exclude_seen=k == 5) for query in queries for k in (1, 5, 1_000)
    ]
    expected = whole.engine.shards().predict(requests)
    assert predict(Processes(parts), whole.scorer.network.weights, requests) == expected
    assert sum(map(len, expected)) > len(requests)


def short_buffer(report):
    dtype, shape, content = report[2][0]
    report[2][0] = dtype, shape, content[:-4]


def changed(part, column, value):
    def change(report):
        dtype, shape, content = report[part][0]
        rows = np.frombuffer(content, dtype).reshape(shape).copy()
        rows[0, column] = value
        report[part][0] = dtype, shape, rows.tobytes()

    return change


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(short_buffer, id="short buffer"),
        pytest.param(lambda report: report[0].pop(), id="a name short"),
        pytest.param(lambda report: report[1].clear(), id="no shards"),
        pytest.param(lambda report: report[2].reverse(), id="rows and lengths swapped"),
        pytest.param(lambda report: report.__setitem__(2, report[3]), id="wrong width"),
        pytest.param(lambda report: report.__setitem__(4, report[6]), id="wrong counts"),
        pytest.param(changed(2, FOLLOWER, -1), id="no follower"),
        pytest.param(changed(2, SHARD, -1), id="negative shard"),
        pytest.param(changed(3, FIRST_CELL, -7), id="negative item"),
    ],
)
def test_a_well_framed_report_with_wrong_contents_is_refused(damage):
    model, question = Model().fit([["a", "b", "c"]]), AskReport(Wanted(["a"], ["b"], ["c"]), 1)
    report = msgspec.msgpack.decode(encode(*model.engine.shards().gather(question)))
    decode_reply(question, encode(report))
    damage(report)
    with pytest.raises(msgspec.DecodeError):
        decode_reply(question, encode(report))
