"""The chance that a visit goes on at all. Scores say only which item comes next if one does."""

from collections.abc import Sequence

import numpy as np

from foretree.answering.item_stats import item_stats
from foretree.answering.questions import Question
from foretree.answering.shards import Shards
from foretree.catalogue.catalogue import Catalogue
from foretree.records import Item, item_name
from foretree.scorers.exits import chance_from, sample_visits
from foretree.scorers.queries import Codec
from foretree.store.store import Store


class AskExits(Question[np.ndarray]):
    """How a sample of the visits to each item ended."""

    names: list[str]
    shards: int
    """In the whole model."""

    def answer(self, store: Store, catalogue: Catalogue) -> np.ndarray:
        items = Codec(store.vocabulary).ids(self.names)
        return np.array([sample_visits(store.forest, item, self.shards) for item in items])

    def accepts(self, reply: np.ndarray) -> bool:
        return (reply.shape, reply.dtype) == ((len(self.names), 2, 2), np.int64)


def chances_of_going_on(shards: Shards, queries: Sequence[Sequence[Item]]) -> list[float]:
    lasts = [item_name(query[-1]) if len(query) else None for query in queries]
    if not any(lasts):
        return [1.0] * len(queries)
    stats = item_stats(shards, filter(None, lasts))
    visits = np.sum(shards.gather(AskExits(stats.names, max(shards.count, 1))), axis=0)
    visits[~stats.is_public] = 0
    by_name = dict(zip(stats.names, visits))
    return [chance_from(by_name[last], len(q)) if last else 1.0 for last, q in zip(lasts, queries)]
