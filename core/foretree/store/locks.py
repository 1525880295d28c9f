"""A lock that any number of readers share, and that a writer takes alone."""

import os
from contextlib import ExitStack
from operator import call
from threading import RLock, local
from time import monotonic, sleep
from typing import Any
from weakref import WeakSet, ref

PATIENCE_SECONDS = 0.002
"""How long a writer at first holds some readers up while it waits for the others."""
PAUSE_SECONDS = 0.0001


class ReadWriteLock:
    """Each thread reads under a lock of its own, and `with` this object takes them all.

    So reading costs one uncontended lock, which Ctrl-C cannot leave half taken. Both sides are
    reentrant.
    """

    def __init__(self) -> None:
        self.writing = RLock()
        """Keeps writers apart for as long as they like, and holds up no reader."""
        self._readers: list[ref[Any]] = []
        """Each thread's lock. Going through a `WeakSet` would cost more than taking them."""
        self._joining = RLock()
        self._awaited: Any = None
        self._thread = _ThreadLock(self._readers, self._joining)
        with _listing:
            _LOCKS.add(self)

    def reading(self) -> Any:
        """This thread's lock. A thread that reads with no break lets a waiting writer go first."""
        if (lock := self._thread.lock) is self._awaited:
            sleep(PAUSE_SECONDS)
        return lock

    def __enter__(self) -> None:
        slowest, patience = self._joining, PATIENCE_SECONDS
        try:
            while slowest := self._take_all(slowest, patience):
                patience *= 1.25  # Long reads that overlap must not keep a writer out for ever.
        except KeyboardInterrupt:
            self.recover()
            raise

    def __exit__(self, *_: object) -> None:
        taken = self._thread.taken
        for lock in taken[-1]:
            try:  # noqa: SIM105
                lock.release()
            except RuntimeError:  # Ctrl-C came before it was taken, or after it was released.
                pass
        taken.pop()

    def recover(self) -> None:
        """Release what this thread still holds because Ctrl-C cut a `with` short."""
        self._awaited = None
        while self._thread.taken:
            self.__exit__()

    def let_readers_in(self) -> None:
        """Pause between two changes. A lock goes to whoever asks first, not to who waited."""
        if len([*filter(call, self._readers)]) > 1:
            sleep(PAUSE_SECONDS)

    def _take_all(self, first: Any, patience: float) -> Any:
        """Take every lock and return None, or take none and return the one that stayed busy.

        The wait for `first` has no limit, since nobody is held up by it.
        """
        self._thread.taken.append(held := [first])
        self._awaited = first
        first.acquire()
        deadline = monotonic() + patience
        # No thread joins the readers while `_joining` is held.
        for locks in (self._joining,), filter(None, map(call, self._readers)):
            for lock in locks:
                held.append(lock)
                self._awaited = lock
                if not lock.acquire(timeout=max(0.0, deadline - monotonic())):
                    held.pop()
                    self.__exit__()
                    return lock
        self._awaited = None
        return None


class _ThreadLock(local):
    def __init__(self, readers: list[ref[Any]], joining: Any) -> None:
        self.lock = RLock()
        self.taken: list[list[Any]] = []
        """The locks that it holds as a writer, for each `with` that it is in."""
        with joining:
            readers[:] = [*filter(call, readers), ref(self.lock)]


_LOCKS: WeakSet[ReadWriteLock] = WeakSet()
_listing, _forking = RLock(), local()


def _before_fork() -> None:
    """A child has only the thread that forked, so no other may be inside a store just then."""
    _forking.held = held = ExitStack()
    with _listing:
        locks = list(_LOCKS)
    for lock in locks:
        held.enter_context(lock.writing)
        held.enter_context(lock)
    held.enter_context(_listing)


def _after_fork() -> None:
    _forking.held.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
