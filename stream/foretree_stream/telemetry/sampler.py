"""The service's side of the monitor: copies what a share of visitors were served and clicked."""

from collections.abc import Callable, Sequence
from time import time as now

import numpy as np

from foretree.answering.requests import Request
from foretree.records import Item, Prediction, Record, fingerprint, fingerprints
from foretree_stream.protocol import outcomes
from foretree_stream.protocol.outcomes import (
    CONTROL,
    MODEL,
    TOP,
    VISIT_SECONDS,
    Clicked,
    Outcome,
    PrefetchUsed,
    Served,
    Waited,
)
from foretree_stream.protocol.wire import Scored

NO_GROUP = "none"
HOLDOUT_SECONDS = 6 * 60 * 60
SAMPLE_SEED = 0x5A3B1E
"""Makes the sample independent of the holdout groups, and of the hashes that the model keeps."""
PRODUCTS_SESSION = ":products"
"""Ends the id of the session in which a browser reports products. They are no next page."""


def who_is(message: Request | Record) -> Item | None:
    return message.session if message.visitor is None else message.visitor


class Sampler:
    """`send` takes a value and a key, and must neither wait nor raise.

    `who` is a request's visitor, else its session. All processes choose the same visitors.
    """

    def __init__(self, send: Callable[[bytes, bytes], None], share: float, scorer: str) -> None:
        self._publish, self._limit, self.scorer = send, int(share * 2**64), scorer
        self._held_out_at = 0.0

    def served(
        self,
        who: Item | None,
        query: Sequence[Item],
        predictions: Sequence[Prediction | Scored],
        source: str,
        time: float,
        group: str = NO_GROUP,
        prefetches: int = 0,
    ) -> None:
        """A reply to a request made at `time`, by the clock that stamps the visitor's clicks."""
        if (visitor := self._chosen(who)) is not None:
            after = fingerprint(query[-1], visitor) if query else None
            items = tuple(fingerprint(each.item, visitor) for each in predictions[:TOP])
            confidence = float(predictions[0].score) if items and source == "model" else None
            reply = Served(time, self.scorer, group, after, items, confidence, prefetches)
            self._send(visitor, reply)

    def prefetch_used(self, who: Item, group: str) -> None:
        if (visitor := self._chosen(who)) is not None:
            self._send(visitor, PrefetchUsed(now(), self.scorer, group))

    def waited(self, who: Item, group: str, seconds: float) -> None:
        """Every visitor's page waits are copied, but only while browsers report a holdout."""
        time = now()
        if group == "holdout":
            self._held_out_at = time
        if group != "shadow" and time - self._held_out_at < HOLDOUT_SECONDS:
            waited = Waited(time, CONTROL if group == "holdout" else MODEL, seconds)
            self._send(outcomes.participant_hash(fingerprint(who)), waited)

    def clicked(self, records: Sequence[Record], written_at: Sequence[float]) -> None:
        """A batch of a live shard: each record, and its message's timestamp.

        A click carries that timestamp, so every replica's copy of it is the same, and
        the monitor takes one.
        """
        oldest = now() - VISIT_SECONDS
        if not self._limit or not written_at or written_at[-1] < oldest:
            return
        whos = [each.session if each.visitor is None else each.visitor for each in records]
        if whos.count(None) == len(whos):
            return
        visitors = fingerprints(whos, SAMPLE_SEED)
        for n in np.flatnonzero(visitors < self._limit).tolist():
            items, time, visitor = records[n].items, written_at[n], visitors.item(n)
            if items and whos[n] is not None and time >= oldest and _is_click(records[n]):
                first, last = fingerprint(items[0], visitor), fingerprint(items[-1], visitor)
                self._send(visitor, Clicked(time, first, last))

    def _chosen(self, who: Item | None) -> int | None:
        if who is None:
            return None
        visitor = fingerprint(who, SAMPLE_SEED)
        return visitor if visitor < self._limit else None

    def _send(self, visitor: int, outcome: Outcome) -> None:
        self._publish(outcomes.encode(outcome), b"%016x" % visitor)


def _is_click(record: Record) -> bool:
    first = record.action[0] if isinstance(record.action, list) else record.action
    return first == "view" and not str(record.session).endswith(PRODUCTS_SESSION)
