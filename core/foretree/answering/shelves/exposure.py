"""How much weight the sessions that hold an item have in all.

A best seller is in many carts by chance, so its ties to any one cart are discounted by this.
"""

import numpy as np

from foretree.answering.questions import Question
from foretree.answering.shards import Shards
from foretree.answering.shelves.co_purchases import UNIT, plain_weight
from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.jit import Floats, Ints, Longs, kernel
from foretree.scorers.queries import Codec
from foretree.store.store import Store
from foretree.store.tree import Forest, sessions_with

SAMPLE = 32
"""Sessions read in each shard, evenly from all that hold the item."""
POWER = 0.25


class AskExposure(Question[np.ndarray]):
    names: list[str]
    now: int

    def answer(self, store: Store, catalogue: Catalogue) -> np.ndarray:
        return _exposures(store.forest, Codec(store.vocabulary).ids(self.names), self.now)

    def accepts(self, reply: np.ndarray) -> bool:
        return (reply.shape, reply.dtype) == ((len(self.names),), np.int64)


def discounts(shards: Shards, names: list[str], now: int) -> Floats:
    return (1 + np.sum(shards.gather(AskExposure(names, now)), axis=0) / UNIT) ** -POWER


@kernel
def _exposures(forest: Forest, items: Ints, now: int) -> Longs:
    exposures = np.zeros(len(items), np.int64)
    for tree in forest:
        for place, item in enumerate(items):
            sessions = sessions_with(tree, item)
            sample = sessions[:: -1 - len(sessions) // SAMPLE]
            for session in sample:
                weight = plain_weight(tree, session, tree.lookup.rows[session].length, now)
                exposures[place] += int(weight * len(sessions) / len(sample))
    return exposures
