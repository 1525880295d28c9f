"""The cut to a request's best `k`, for candidates that were scored by name."""

from collections.abc import Sequence

import numpy as np

from foretree.answering.requests import Request
from foretree.kernels.jit import Flags, Floats
from foretree.records import Prediction, fingerprints
from foretree.scorers.filters import Filters, make_filters, wanted
from foretree.scorers.queries import Codec
from foretree.store.store import Store


def filters_for(codec: Codec, request: Request, min_visitors: int = 1) -> Filters:
    return make_filters(codec, min_visitors, request.exclude, request.only, request.exclude_seen)


def best_of(
    store: Store, request: Request, names: Sequence[str], scores: Floats, is_public: Flags
) -> list[Prediction]:
    """The best that the request's filters let through, of those that are public or its own."""
    with store.reading:
        codec = Codec(store.vocabulary)
        query, items = codec.queries([request.items or []]).items, codec.ids(names)
        allowed = wanted(filters_for(codec, request), query, items, is_public)
    # Ties break as they do in the scorers' own cut.
    order = np.lexsort((fingerprints(names), -scores))
    best = order[allowed[order]][: request.k]
    return list(map(Prediction, map(names.__getitem__, best.tolist()), scores[best].tolist()))
