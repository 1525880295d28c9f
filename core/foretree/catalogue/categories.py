"""The `category` column: a tree of paths, and each item's place in it."""

from itertools import accumulate, repeat

import numpy as np

from foretree.catalogue.changes import Texts
from foretree.catalogue.columns import Column, Test
from foretree.catalogue.entries import Kind, Value, category_steps
from foretree.catalogue.texts import hashes_of
from foretree.kernels.arrays import resized
from foretree.kernels.jit import Flags, Hashes, Ints, Longs
from foretree.records import fingerprint

NO_CATEGORY, UNSEEN = 0, -1
BYTES_BY_CATEGORY = 250
"""Besides its path's characters: the string, and its entries in two dictionaries and two arrays."""


class CategoryColumn(Column):
    """Categories are numbered from 1 as they appear, each after its parent."""

    def __init__(self) -> None:
        super().__init__(Kind.TEXT)
        self.numbers: Ints = np.zeros(0, np.int32)
        """By item id."""
        self.paths = [""]
        self.parents: Ints = np.zeros(1, np.int32)
        self.fingerprints: Hashes = np.zeros(1, np.uint64)
        self._by_path = {"": NO_CATEGORY}
        self._by_spelling: dict[int, int] = {}
        """By the hash of a path as it was written, so that each spelling is parsed once."""

    def reserve(self, size: int) -> None:
        self.numbers = resized(self.numbers, size)

    def take(self, ids: Ints) -> Texts:
        return Texts.of([self.paths[number] or None for number in self.numbers[ids].tolist()])

    def value(self, item: int) -> Value:
        return self.paths[self.numbers.item(item)] or None

    def keys(self, ids: Ints) -> Hashes:
        return self.fingerprints[self.numbers[ids]]

    def passing(self, test: Test, among: Ints | None = None) -> Ints | Longs:
        paths = ("/".join(category_steps(path)) for path in test.values)
        inside = np.zeros(len(self.paths), np.bool_)
        inside[[self._by_path.get(path, NO_CATEGORY) for path in paths]] = True
        inside[NO_CATEGORY] = False
        parents = self.parents[: len(inside)]
        while (children := inside[parents] & ~inside).any():
            inside |= children
        if among is not None:
            return among[inside[self.numbers[among]]]
        if np.count_nonzero(inside) == 1:  # A comparison is several times quicker than a look-up.
            return np.flatnonzero(self.numbers == int(inside.argmax()))
        return np.flatnonzero(inside.take(self.numbers))

    def nbytes(self, size: int) -> int:
        return size * self.numbers.itemsize + self.text_bytes

    def bytes_to_add(self, path: str) -> int:
        """For those of the path's categories that are new."""
        if path in self._by_path:
            return 0
        paths = accumulate(category_steps(path), "{}/{}".format)
        return sum(BYTES_BY_CATEGORY + len(each) for each in paths if each not in self._by_path)

    def _write(self, ids: Ints, values: Texts) -> None:
        hashes = hashes_of(values).tolist()
        found = np.fromiter(
            map(self._by_spelling.get, hashes, repeat(UNSEEN)), np.int32, len(hashes)
        )
        for string in np.flatnonzero(found == UNSEEN).tolist():
            found[string] = self._number_of_string(values, string, hashes[string])
        numbers = np.zeros(len(ids), np.int32)
        numbers[values.counts != 0] = found
        self.numbers[ids] = numbers

    def _has(self, ids: Ints) -> Flags:
        return self.numbers[ids] != NO_CATEGORY

    def _number_of_string(self, texts: Texts, string: int, hashed: int) -> int:
        if hashed not in self._by_spelling:
            path = texts.data[texts.offsets[string] : texts.offsets[string + 1]].tobytes().decode()
            self._by_spelling[hashed] = self._number_of(category_steps(path))
        return self._by_spelling[hashed]

    def _number_of(self, steps: list[str]) -> int:
        path = "/".join(steps)
        if path not in self._by_path:
            parent = self._number_of(steps[:-1])
            self._by_path[path] = number = len(self.paths)
            self.paths.append(path)
            if number == len(self.parents):
                self.parents = resized(self.parents, 2 * number)
                self.fingerprints = resized(self.fingerprints, 2 * number)
            self.parents[number], self.fingerprints[number] = parent, fingerprint(path)
            self.text_bytes += BYTES_BY_CATEGORY + len(path)
        return self._by_path[path]
