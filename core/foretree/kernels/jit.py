"""The decorators behind every compiled function, and the array types that they take."""

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic
from numpy.typing import NDArray
from platformdirs import user_cache_path
from xxhash import xxh3_64_digest, xxh3_64_hexdigest

from foretree.kernels.collector import collector_paused
from foretree.kernels.subroutines import Subroutine

Flags = NDArray[np.bool_]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Hashes = NDArray[np.uint64]
Rows = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = Path(__file__).parents[1]
NOTICE = "foretree is compiling its kernels, once. `foretree compile` does that ahead of time."
IMPORT = re.compile(r"^from (foretree[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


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


def operation(typer: Callable[..., Any]) -> Any:
    """An instruction that numba lacks. `typer` gives its signature and what emits it."""
    return intrinsic(prefer_literal=True)(typer)


class _Notice(event.Listener):
    """Tells somebody at a terminal why nothing seems to happen. Loading the cache sets off none."""

    is_due = True

    def on_start(self, compiling: Any) -> None:
        if self.is_due and isinstance(compiling.data["dispatcher"], _Kernel):
            self.is_due = False
            if sys.stderr and sys.stderr.isatty():
                print(NOTICE, file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())


class _Kernel(CPUDispatcher):
    """Python calls this one. Another kernel that calls it gets the `subroutine`."""

    subroutine: Any

    @property
    def _numba_type_(self) -> Any:
        return self.subroutine._numba_type_

    def compile(self, signature: Any) -> Any:
        with collector_paused():
            return super().compile(signature)


class Direct:
    """Calls a kernel without working out its arguments' types again, which can take microseconds.

    Nothing checks them after the first call, so every call must pass arrays of the same types.
    """

    def __init__(self, function: Any) -> None:
        self._function = function
        self.call: Callable[..., Any] = self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        types = tuple(map(self._function.typeof_pyval, arguments))
        self.call = self._function.compile(types)
        return self.call(*arguments)


def _compile(function: Function, **options: Any) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = _Kernel(function, targetoptions=options)
    compiled.subroutine = Subroutine(function, options)
    # numba notices a change only in a kernel's own file, not in the kernels that it calls.
    # A cache folder named after all of those files keeps stale machine code from running.
    config: Any = numba.config
    configured = config.CACHE_DIR
    root = Path(configured) if configured else user_cache_path("foretree")
    config.CACHE_DIR = str(root / _digest(function.__module__))
    try:
        compiled.enable_caching()
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        pass
    finally:
        config.CACHE_DIR = configured
    return compiled


@cache
def _digest(module: str) -> str:
    """Hash a module's source, and that of all of foretree that it imports."""
    seen, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += _source(name)[1]
    return xxh3_64_hexdigest(b"".join(_source(name)[0] for name in sorted(seen)))


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """A module's hash, and the names that its imports may stand for. Other names have neither."""
    file = PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
    text = file.read_text("utf-8") if file.is_file() else ""
    imported = []
    for package, names in IMPORT.findall(text):
        is_folder = PACKAGE.parent.joinpath(*package.split(".")).is_dir()
        imported += (
            [f"{package}.{each}" for each in re.findall(r"\w+", names)] if is_folder else [package]
        )
    return xxh3_64_digest(text.encode()), imported
