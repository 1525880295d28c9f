"""Flat arrays that take memory from the system only where written, and give it all back."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def row_type(**fields: str) -> np.dtype[Any]:
    """A structured type whose fields read as attributes, in Python and in kernels alike."""
    return np.dtype((np.record, list(fields.items())))


def zeros(length: int, dtype: DTypeLike) -> NDArray[Any]:
    # malloc keeps what it frees, so a heap of growing arrays would never shrink, and erased
    # sessions would linger in it.
    size = max(1, length * np.dtype(dtype).itemsize)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype, length)


def resized(array: NDArray[Any], length: int) -> NDArray[Any]:
    """A copy of `array`, followed by zeros up to `length`."""
    copy = zeros(length, array.dtype)
    copy.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return copy
