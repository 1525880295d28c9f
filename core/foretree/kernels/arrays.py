"""Flat arrays that take memory from the system only where written, and give it all back."""

import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

HUGE_BYTES = 8 << 20
"""From this size on, huge pages save more in random reads than they waste at the end."""


def row_type(**fields: str) -> np.dtype[Any]:
    """A structured type whose fields read as attributes, in Python and in kernels alike."""
    return np.dtype((np.record, list(fields.items())))


def zeros(length: int, dtype: DTypeLike) -> NDArray[Any]:
    # malloc keeps what it frees, so a heap of growing arrays would never shrink, and erased
    # sessions would linger in it.
    size = max(1, length * np.dtype(dtype).itemsize)
    memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if size >= HUGE_BYTES and sys.platform == "linux":
        with suppress(OSError):  # The kernel may have been built without huge pages.
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, dtype, length)


def resized(array: NDArray[Any], length: int) -> NDArray[Any]:
    """A copy of `array`, followed by zeros up to `length`."""
    copy = zeros(length, array.dtype)
    copy.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return copy
