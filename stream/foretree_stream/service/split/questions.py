"""Every question that one process may put to the others, and how it travels."""

from typing import Any, get_args

import msgspec
import numpy as np

from foretree.answering.event_time import AskNow
from foretree.answering.history import AskHistory
from foretree.answering.item_stats import AskCounts
from foretree.answering.onward import AskExits
from foretree.answering.popular import AskTopItems
from foretree.answering.shelves.co_purchases import AskCoPurchases
from foretree.answering.shelves.co_views import AskPageCounts
from foretree.answering.shelves.repeats import AskRepeats
from foretree.answering.trails import AskTrails
from foretree_stream.service.split.prediction import AskReport

AnyQuestion = (
    AskTrails
    | AskReport
    | AskCounts
    | AskTopItems
    | AskNow
    | AskHistory
    | AskCoPurchases
    | AskRepeats
    | AskPageCounts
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
