"""A request's filters, and the cut to its best `k` for candidates that were scored by name."""

from collections.abc import Sequence

import numpy as np

from foretree.answering.requests import Request
from foretree.answering.scope import scope_of
from foretree.answering.shards import Shards
from foretree.kernels.jit import Flags, Floats
from foretree.records import Prediction, fingerprints
from foretree.scorers.filters import Filters, make_filters, wanted
from foretree.scorers.queries import Codec


def filters_for(shards: Shards, codec: Codec, request: Request) -> Filters:
    catalogue = shards.catalogue
    allowed = scope_of(request).flags(codec.vocabulary, catalogue)
    lists = request.exclude, request.only, request.exclude_seen
    return make_filters(codec, catalogue.by_id, shards.min_visitors, *lists, allowed)


def best_of(
    shards: Shards, request: Request, names: Sequence[str], scores: Floats, is_public: Flags
) -> list[Prediction]:
    """The best that the request's filters let through, of those that are public or its own."""
    with shards.store.reading:
        codec = Codec(shards.store.vocabulary)
        query, items = codec.ids(request.items or ()), codec.ids(names)
        places = wanted(filters_for(shards, codec, request), query, items, is_public).nonzero()[0]
    scores = scores[places]
    if len(places) > 4 * request.k:
        in_reach = scores >= np.partition(scores, -request.k)[-request.k]
        places, scores = places[in_reach], scores[in_reach]
    names = list(map(names.__getitem__, places.tolist()))
    # Ties break as they do in the scorers' own cut.
    best = np.lexsort((fingerprints(names), -scores))[: request.k]
    return list(map(Prediction, map(names.__getitem__, best.tolist()), scores[best].tolist()))
