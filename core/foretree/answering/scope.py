"""The part of the catalogue that a shelf draws on."""

import numpy as np
from msgspec import Struct
from pyroaring import BitMap

from foretree.answering.requests import Request
from foretree.catalogue.catalogue import Catalogue
from foretree.catalogue.sets import as_ids, as_set
from foretree.catalogue.where import Conditions
from foretree.kernels.jit import Flags
from foretree.store.vocabulary import Vocabulary


class Scope(Struct, frozen=True, cache_hash=True):
    """It names no item by its id, so that each split process can work it out for itself."""

    conditions: Conditions | None = None
    """All must hold. With None, items that no catalogue lists are in scope too."""
    distinct: str | None = None
    unlike: tuple[str, ...] = ()
    """Items that have the same value of `distinct` as one of these are out of scope."""

    def narrowed(self, conditions: Conditions) -> "Scope":
        return Scope((self.conditions or ()) + conditions, self.distinct, self.unlike)

    def items(self, vocabulary: Vocabulary, catalogue: Catalogue) -> BitMap:
        """The available items in scope. The caller holds `store.reading`."""
        if self.conditions is None:
            items = BitMap(range(len(vocabulary.names))) - catalogue.unavailable
        else:
            items = catalogue.select(self.conditions)
        if self.distinct and self.unlike:
            ids, others = as_ids(items), [vocabulary.get(name, 0) for name in self.unlike]
            taken = catalogue.keys(self.distinct, np.array(others, np.int32))
            items = as_set(ids[~np.isin(catalogue.keys(self.distinct, ids), taken)])
        return items

    def flags(self, vocabulary: Vocabulary, catalogue: Catalogue) -> Flags | None:
        """`items` by id, for a kernel, or None where every item is in scope."""
        if self.unlike:
            flags = np.zeros(len(vocabulary.names) + 1, np.bool_)
            flags[as_ids(self.items(vocabulary, catalogue))] = True
            return flags
        return None if self.conditions is None else catalogue.flags(self.conditions)


EVERYTHING = Scope()


class ScopedRequest(Request):
    scope: Scope = EVERYTHING


def scope_of(request: Request) -> Scope:
    return request.scope if isinstance(request, ScopedRequest) else EVERYTHING
