"""Every question that one process may put to the others, and how it travels."""

from typing import Any, get_args

import msgspec
import numpy as np

from foretree.answering.counts import AskNow
from foretree.answering.history import AskHistory
from foretree.answering.item_stats import AskCounts
from foretree.answering.nominees import AskNominees
from foretree.answering.onward import AskExits
from foretree.answering.questions import Question
from foretree.answering.shelves.co_purchases import AskCoPurchases
from foretree.answering.trails import AskTrails
from foretree.catalogue.catalogue import Catalogue
from foretree.scorers.blend.split.ballots import Ballot, Census, Hops, cast_ballot, take_census
from foretree.store.store import Store


class AskVotes(Question[Ballot]):
    queries: list[list[str]]
    sessions: int
    """In the whole model. Each shard's part of the voting budget is its part of these."""

    def answer(self, store: Store, catalogue: Catalogue) -> Ballot:
        return cast_ballot(store, self.queries, self.sessions)


class AskCensus(Question[Census]):
    names: list[str]
    min_visitors: int
    hops: Hops
    sessions: int

    def answer(self, store: Store, catalogue: Catalogue) -> Census:
        return take_census(store, self.names, self.min_visitors, self.hops, self.sessions)


AnyQuestion = (
    AskTrails
    | AskVotes
    | AskCensus
    | AskCounts
    | AskNominees
    | AskNow
    | AskHistory
    | AskCoPurchases
    | AskExits
)


def _pack_array(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def unpack_array(_kind: type, packed: Any) -> np.ndarray:
    """msgspec reports the errors of a buffer that does not fit its shape as its own."""
    dtype, shape, content = packed
    return np.frombuffer(bytearray(content), dtype).reshape(shape)


encode = msgspec.msgpack.Encoder(enc_hook=_pack_array).encode


def decode_reply(question: Any, content: msgspec.Raw) -> Any:
    (kind,) = get_args(question.__orig_bases__[0])
    reply = msgspec.msgpack.decode(content, type=kind, dec_hook=unpack_array)
    if not question.accepts(reply):
        raise msgspec.ValidationError("the reply does not fit its question")
    return reply
