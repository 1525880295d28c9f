"""The part of the catalogue that a shelf draws on."""

from functools import reduce
from operator import and_
from typing import Any

import numpy as np
from msgspec import Struct
from pyroaring import BitMap

from foretree.answering.requests import Request
from foretree.catalogue.catalogue import Catalogue
from foretree.catalogue.sets import as_ids, as_set
from foretree.catalogue.where import NO_ITEM
from foretree.kernels.jit import Flags
from foretree.store.vocabulary import Vocabulary


class Scope(Struct, frozen=True):
    """It names no item by its id, so that each split process can work it out for itself."""

    wheres: tuple[dict[str, Any], ...] = ()
    """All must hold. With none, items that no catalogue lists are in scope too."""
    last: str | None = None
    """The item that `same` refers to."""
    distinct: str | None = None
    unlike: tuple[str, ...] = ()
    """Items that have the same value of `distinct` as one of these are out of scope."""

    def narrowed(self, where: dict[str, Any]) -> "Scope":
        return Scope((*self.wheres, where), self.last, self.distinct, self.unlike)

    def key(self) -> str:
        """The same for scopes that hold the same items, as far as that is quick to tell."""
        key = repr((self.wheres, self.distinct, self.unlike))
        return f"{key}{self.last}" if "same" in key else key

    def items(self, vocabulary: Vocabulary, catalogue: Catalogue) -> BitMap:
        """The available items in scope. The caller holds `store.reading`."""
        last = self._last(vocabulary)
        sets = [catalogue.select(where, last) for where in self.wheres]
        if not sets:
            sets.append(BitMap(range(len(vocabulary.names))) - catalogue.unavailable)
        items = reduce(and_, sets)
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
        last = self._last(vocabulary)
        each = [catalogue.flags(where, last) for where in self.wheres]
        return reduce(and_, each) if each else None

    def _last(self, vocabulary: Vocabulary) -> int:
        return NO_ITEM if self.last is None else vocabulary.get(self.last, NO_ITEM)


EVERYTHING = Scope()


class ScopedRequest(Request):
    scope: Scope = EVERYTHING


def scope_of(request: Request) -> Scope:
    return request.scope if isinstance(request, ScopedRequest) else EVERYTHING
