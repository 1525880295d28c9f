"""Runs a depth-first search on several threads, in slices, so it can be watched and stopped."""

import os
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import pairwise
from queue import Empty, SimpleQueue
from threading import Event, Lock
from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import row_type, zeros
from foretree.kernels.jit import Ints, Rows, lean_kernel
from foretree.mining.queries import Progress, TooManyResultsError
from foretree.mining.results import Found, Spans

PAUSED, DONE, TOO_DEEP = range(3)
SLICE_WORK = 1 << 22
"""Cells to read before a pause: some hundredths of a second."""
NODE_WORK = 32
SLICE_ITEMS = 1 << 17
ITEMS_PER_RESULT = 32
"""Results that are longer than this on average reach the limit sooner."""
LEAST_ITEMS = 1 << 20
TASKS_PER_THREAD = 32
TICK_SECONDS = 0.1

METER = row_type(root="i8", stop="i8", nodes="i8", rounds="i8", work="i8", found="i8", items="i8")
FINDING = row_type(length="i4", support="i4", signature="u8")


class Effort(NamedTuple):
    """How a search may run. It takes every core unless `threads` is set."""

    threads: int | None = None
    progress: Progress | None = None

    def report(self, done: float, found: int) -> None:
        if self.progress:
            self.progress(done, found)


class Walk(NamedTuple):
    """Where one thread stands, and what it has found in this slice."""

    meter: Rows
    """One row. The roots from `root` to `stop` are still to do, and `nodes` are on the stack."""
    path: Ints
    findings: Rows
    items: Ints


class Search(NamedTuple):
    names: list[str]
    min_support: int
    roots: int
    """How many one-item results there are to start from."""
    longest: int
    walker: Callable[[Walk], Callable[[], int]]
    """Called once on each thread, for a function that does one slice and returns its status."""


@lean_kernel
def goes_on(walk: Walk) -> bool:
    meter = walk.meter[0]
    meter.work += NODE_WORK
    return meter.work < SLICE_WORK and meter.items < SLICE_ITEMS


@lean_kernel
def record(walk: Walk, length: int, support: int, signature: np.uint64) -> None:
    """The first `length` items of the path are a result."""
    meter = walk.meter[0]
    finding = walk.findings[meter.found]
    finding.length, finding.support, finding.signature = length, support, signature
    for place in range(length):
        walk.items[meter.items + place] = walk.path[place]
    meter.found += 1
    meter.items += length


class Run:
    """A task is a range of roots with all that lies below them.

    A `trial` gives up at that many results, but has the room that `limit` allows for long ones.
    """

    def __init__(
        self, search: Search, limit: int, effort: Effort, trial: int | None = None
    ) -> None:
        self.search, self.limit, self.effort = search, min(limit, trial or limit), effort
        self.most_items = max(limit * ITEMS_PER_RESULT, LEAST_ITEMS)
        self.threads = max(1, min(effort.threads or os.cpu_count() or 1, search.roots))
        tasks = max(1, min(search.roots, TASKS_PER_THREAD * self.threads))
        bounds = [search.roots * task // tasks for task in range(tasks + 1)]
        self.tasks: SimpleQueue[tuple[int, tuple[int, int]]] = SimpleQueue()
        for task in enumerate(pairwise(bounds)):
            self.tasks.put(task)
        self.pieces: list[list[tuple[Rows, Ints]]] = [[] for _ in range(tasks)]
        self.tasks_done = self.found = self.items = 0
        self.stopped, self.counting = Event(), Lock()

    def finish(self) -> Found:
        """Every result, in depth-first order whatever the number of threads."""
        with ThreadPoolExecutor(self.threads, "foretree-mining") as pool:
            try:
                working = {pool.submit(self._work) for _ in range(self.threads)}
                while working:
                    finished, working = wait(working, TICK_SECONDS, FIRST_EXCEPTION)
                    for worker in finished:
                        worker.result()
                    self.effort.report(self.tasks_done / len(self.pieces), self.found)
            finally:
                self.stopped.set()
        pieces = (piece for task in self.pieces for piece in task)
        findings, items = map(np.concatenate, zip(*pieces))
        lengths, supports, signatures = (findings[field].copy() for field in FINDING.names or ())
        return Found(Spans.end_to_end(self.search.names, items, lengths), supports, signatures)

    def _work(self) -> None:
        longest = self.search.longest
        buffers = zeros(SLICE_ITEMS, FINDING), zeros(SLICE_ITEMS + longest, np.int32)
        walk = Walk(np.zeros(1, METER), np.zeros(longest, np.int32), *buffers)
        advance, meter, status = self.search.walker(walk), walk.meter[0], DONE
        with suppress(Empty):
            while not self.stopped.is_set():
                if status == DONE:
                    task, (meter.root, meter.stop) = self.tasks.get_nowait()
                meter.work = meter.found = meter.items = 0
                status = advance()
                findings, items = walk.findings[: meter.found], walk.items[: meter.items]
                if len(findings) or status == DONE:
                    self.pieces[task].append((findings.copy(), items.copy()))
                self._count_results(status, len(findings), len(items))

    def _count_results(self, status: int, found: int, items: int) -> None:
        with self.counting:
            self.tasks_done += status == DONE
            self.found += found
            self.items += items
        advice = f"Raise the minimum support from {self.search.min_support:,}, set a maximum length"
        if status == TOO_DEEP:
            raise TooManyResultsError(f"the results grow too long to search. {advice}, or both")
        if self.found > self.limit:
            reached = f"{self.limit:,} results"
        elif self.items > self.most_items:
            reached = f"{self.most_items:,} items in all results"
        else:
            return
        raise TooManyResultsError(
            f"stopped at the limit of {reached}. {advice}, or raise the limit"
        )
