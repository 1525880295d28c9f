"""The decorators behind every compiled function, and the array types that they take."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path
from xxhash import xxh3_64

Flags = NDArray[np.bool_]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Hashes = NDArray[np.uint64]
Rows = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = Path(__file__).parents[1]
SHARED = PACKAGE / "kernels", PACKAGE / "store"


def kernel(function: Function) -> Function:
    """Compile a function on first use, cache it on disk, and run it without the GIL."""
    return _compile(function, _nrt=True)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that neither allocates nor returns arrays, and so counts no references.

    Counting costs two atomic operations for each array of a named tuple on each call, which
    is more than the work of most small functions.
    """
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A few lines that are pasted into each calling kernel, so they may return a slice."""
    paste: Any = numba.njit(inline="always")
    return paste(function)


def _compile(function: Function, **options: Any) -> Any:
    jit = numba.njit(nogil=True, error_model="numpy", **options)
    compiled: Any = jit(function)
    # numba notices a change only in a kernel's own file, not in the kernels that it calls.
    # A cache folder named after all of those files keeps stale machine code from running.
    config: Any = numba.config
    configured = config.CACHE_DIR
    root = Path(configured) if configured else user_cache_path("foretree")
    config.CACHE_DIR = str(root / _digest(Path(function.__code__.co_filename).parent))
    try:
        compiled.enable_caching()
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        pass
    finally:
        config.CACHE_DIR = configured
    return compiled


@cache
def _digest(folder: Path) -> str:
    """Hash the sources that kernels in `folder` can call: theirs, their parents', the store's."""
    parents = [parent for parent in folder.parents if PACKAGE in parent.parents]
    files = [file for each in (folder, *parents, *SHARED) for file in each.glob("*.py")]
    digest = xxh3_64()
    for file in sorted({*files, PACKAGE / "limits.py"}):
        digest.update(file.read_bytes())
    return digest.hexdigest()
