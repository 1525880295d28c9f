"""Keeping Python's garbage collector out of work that makes many objects and frees none."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """It would walk all of the program's objects again and again, and find nothing to free."""
    if was_running := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
