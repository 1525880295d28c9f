"""The chance that a visit goes on at all, and how often it went on to each prediction."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from foretree.answering.item_stats import item_stats
from foretree.answering.questions import OwnShards, Question
from foretree.answering.requests import Answer
from foretree.answering.shards import Shards
from foretree.records import item_name
from foretree.scorers import exits
from foretree.scorers.queries import Codec


class Step(Struct, array_like=True):
    """A query's last item, the one before it unless it was a landing, and what may come next."""

    previous: str | None
    item: str
    candidates: list[str]

    @property
    def shape(self) -> tuple[int, int]:
        return len(exits.GROUPS), exits.FIRST_CANDIDATE + len(self.candidates)


class AskExits(Question[list[np.ndarray]]):
    """Where a sample of the views of each item led."""

    steps: list[Step]
    shards: int
    """In the whole model."""

    def answer(self, own: OwnShards) -> list[np.ndarray]:
        codec, counts = Codec(own.store.vocabulary), []
        for step in self.steps:
            ids = codec.ids([step.previous or step.item, step.item, *step.candidates])
            previous = int(ids[0]) if step.previous else exits.LANDING
            counts.append(
                exits.count_steps(own.store.forest, previous, int(ids[1]), ids[2:], self.shards)
            )
        return counts

    def accepts(self, reply: list[np.ndarray]) -> bool:
        expected = [(step.shape, np.int64) for step in self.steps]
        return [(counts.shape, counts.dtype) for counts in reply] == expected


def add_onward(shards: Shards, answers: Sequence[Answer]) -> None:
    """Fill in `onward` and `steps`. An item with too few visitors counts as never seen."""
    if not (answers := [answer for answer in answers if len(answer.query)]):
        return
    steps = list(map(_last_step, answers))
    stats = item_stats(shards, (step.item for step in steps))
    is_public = dict(zip(stats.names, stats.is_public))
    replies = shards.gather(AskExits(steps, max(shards.count, 1)))
    for answer, step, *parts in zip(answers, steps, *replies):
        counts = np.sum(parts, axis=0) * is_public[step.item]
        answer.onward, answer.steps = exits.chance_of_going_on(counts), counts.tolist()


def _last_step(answer: Answer) -> Step:
    item = item_name(answer.query[-1])
    earlier = (name for name in map(item_name, reversed(answer.query)) if name != item)
    return Step(next(earlier, None), item, [each.item for each in answer.predictions])
