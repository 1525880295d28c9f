"""A visitor's stored sessions, from whichever shards hold them."""

from itertools import chain

import numpy as np

from foretree.answering.questions import Question
from foretree.answering.requests import Visit
from foretree.answering.shards import Shards
from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.jit import Ints
from foretree.records import ACTIONS, Item, fingerprint
from foretree.scorers.queries import Codec
from foretree.store.cells import ACTION_SHIFT, ITEM_MASK
from foretree.store.store import Store
from foretree.store.tree import gather


class AskHistory(Question[list[Visit]]):
    visitor: str
    newest: int | None

    def answer(self, store: Store, catalogue: Catalogue) -> list[Visit]:
        names = Codec(store.vocabulary).names
        return [
            Visit(
                time or None,
                names((cells & ITEM_MASK).tolist()),
                list(map(ACTIONS.__getitem__, (cells >> ACTION_SHIFT).tolist())),
            )
            for time, cells in _sessions_of(store, self.visitor)[-(self.newest or 0) :]
        ]

    def accepts(self, reply: list[Visit]) -> bool:
        return all(len(visit.items) == len(visit.actions) for visit in reply)


def history(shards: Shards, visitor: Item, newest: int | None = None) -> list[Visit]:
    """Oldest first: all of them, or that many of the `newest`."""
    visits = chain(*shards.gather(AskHistory(str(visitor), newest)))
    return sorted(visits, key=lambda visit: visit.time or 0)[-(newest or 0) :]


def _sessions_of(store: Store, visitor: str) -> list[tuple[float, Ints]]:
    return [
        (float(shard.tree.lookup.rows[session].time), gather(shard.tree, session, session + 1))
        for shard in store.voters()
        for session in np.flatnonzero(
            shard.tree.lookup.rows["visitor"] == fingerprint(visitor)
        ).tolist()
    ]
