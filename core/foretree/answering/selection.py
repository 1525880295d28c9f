"""A request's filters, and the cut to its best `k` for candidates that were scored by name."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from foretree.answering.requests import Request
from foretree.answering.scope import EVERYTHING, scope_of
from foretree.answering.shards import Shards
from foretree.catalogue.sets import holds
from foretree.kernels.jit import Flags, Floats, Longs
from foretree.records import Prediction, fingerprints
from foretree.scorers.filters import Filters, make_filters, wanted
from foretree.scorers.queries import Codec


def filters_for(shards: Shards, codec: Codec, request: Request, in_scope: bool = True) -> Filters:
    """The scope's flags take a byte for every item, so a caller with a few tests them itself."""
    catalogue = shards.catalogue
    allowed = scope_of(request).flags(codec.vocabulary, catalogue) if in_scope else None
    return make_filters(codec, catalogue.by_id, shards.min_visitors, [request.lists()], allowed)


def predictions_of(names: Iterable[str], scores: Iterable[float]) -> list[Prediction]:
    # tuple.__new__ skips the named tuple's own constructor, which is written in Python.
    return list(map(tuple.__new__, repeat(Prediction), zip(names, scores)))


def best_of(
    shards: Shards, request: Request, names: Sequence[str], scores: Floats, is_public: Flags
) -> list[Prediction]:
    """The best that the request's filters let through, of those that are public or its own."""
    places = places_of_best(shards, request, names, scores, is_public)
    return predictions_of(map(names.__getitem__, places.tolist()), scores[places].tolist())


def places_of_best(
    shards: Shards, request: Request, names: Sequence[str], scores: Floats, is_public: Flags
) -> Longs:
    with shards.store.reading:
        codec = Codec(shards.store.vocabulary)
        query, items = codec.ids(request.items or ()), codec.ids(names)
        allowed = wanted(filters_for(shards, codec, request, False), query, items, is_public)
        if (scope := scope_of(request)) != EVERYTHING:
            allowed &= holds(scope.items(codec.vocabulary, shards.catalogue), items)
    places = allowed.nonzero()[0]
    scores = scores[places]
    if len(places) > 4 * request.k:
        in_reach = scores >= np.partition(scores, -request.k)[-request.k]
        places, scores = places[in_reach], scores[in_reach]
    names = list(map(names.__getitem__, places.tolist()))
    # Ties break as they do in the scorers' own cut.
    return places[np.lexsort((fingerprints(names), -scores))[: request.k]]
