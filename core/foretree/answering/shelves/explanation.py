"""Why an item is on a shelf: the source that gave it, what boosts added, and sessions behind it."""

from heapq import nlargest

from msgspec.structs import astuple

from foretree.answering.local import LocalShards
from foretree.answering.requests import Explanation, Request
from foretree.answering.shelves.filling import PINNED, fill
from foretree.answering.shelves.sources import AFTER_TRAIL
from foretree.scorers.queries import Codec
from foretree.store.cells import ITEM_MASK
from foretree.store.store import Store
from foretree.store.tree import gather

BOOST = "boost"
SESSIONS_SEARCHED, SESSIONS_SHOWN = 200, 3


def explain_shelf(shards: LocalShards, request: Request) -> list[Explanation]:
    """The amounts of each item's evidence add up to its score."""
    picks = fill(shards, request)
    scored = [pick.item for pick in picks if pick.source == AFTER_TRAIL]
    asked = Request(items=request.items, k=len(scored), only=[*scored])
    by_scorer = {each.item: each for each in shards.explain(asked)} if scored else {}
    given, explanations = set(map(str, request.items or ())), []
    for item, score, source, boost in map(astuple, picks):
        if detail := by_scorer.get(item):
            scale = score / boost / detail.score
            evidence = {kind: amount * scale for kind, amount in detail.evidence.items()}
            sessions = detail.sessions
        else:
            evidence = {source: score / boost}
            sessions = [] if source == PINNED else _sessions_with(shards.store, item, given)
        if boost != 1:
            evidence[BOOST] = score - score / boost
        explanations.append(Explanation(item, score, evidence, sessions))
    return explanations


def _sessions_with(store: Store, item: str, given: set[str]) -> list[list[str]]:
    """Of the newest sessions that hold the item, those with the most of the given items."""
    with store.reading:
        codec = Codec(store.vocabulary)
        (number,) = codec.ids([item]).tolist()
        sessions = [
            codec.names((gather(shard.tree, session, session + 1) & ITEM_MASK).tolist())
            for shard in store.active_shards()
            for session in reversed(shard.bitmap(number)[-SESSIONS_SEARCHED:].to_array())
        ]
    return nlargest(SESSIONS_SHOWN, sessions, key=lambda each: len(given.intersection(each)))
