"""A visitor's stored sessions, from whichever shards hold them."""

from itertools import chain, pairwise

from foretree.answering.questions import OwnShards, Question
from foretree.answering.requests import Visit
from foretree.answering.shards import Shards
from foretree.records import ACTIONS, Item
from foretree.scorers.queries import Codec


class AskHistory(Question[list[Visit]]):
    visitor: str
    newest: int | None

    def answer(self, own: OwnShards) -> list[Visit]:
        items, actions, lengths, times = own.store.history(self.visitor, self.newest or None)
        names = Codec(own.store.vocabulary).names(items.tolist())
        kinds = list(map(ACTIONS.__getitem__, actions.tolist()))
        bounds = pairwise([0, *lengths.cumsum().tolist()])
        return [
            Visit(float(time) or None, names[start:end], kinds[start:end])
            for time, (start, end) in zip(times.tolist(), bounds, strict=True)
        ]

    def accepts(self, reply: list[Visit]) -> bool:
        return all(len(visit.items) == len(visit.actions) for visit in reply)


def history(shards: Shards, visitor: Item, newest: int | None = None) -> list[Visit]:
    """Oldest first: all of them, or that many of the `newest`."""
    visits = chain(*shards.gather(AskHistory(str(visitor), newest)))
    return sorted(visits, key=lambda visit: visit.time or 0)[-(newest or 0) :]
