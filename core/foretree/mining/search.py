"""Runs the search on several threads, in slices, so that it can be watched and stopped."""

import os
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from itertools import pairwise
from queue import Empty, SimpleQueue
from threading import Event, Lock
from typing import NamedTuple

import numpy as np

from foretree.errors import InputError
from foretree.jit import Ints, Rows
from foretree.mining import ppic
from foretree.mining.database import SUFFIX, Database
from foretree.mining.expression import START
from foretree.mining.goal import Goal
from foretree.mining.ppic import FINDING, METER, NODE, Space
from foretree.mining.projection import NO_SLOT
from foretree.mining.queries import Progress, TooManyResultsError
from foretree.mining.results import Found, Spans
from foretree.store.arrays import zeros

MAX_CELLS = 1 << 30
"""Positions are 32-bit numbers, and a thread keeps up to `COPIES` copies of the cells."""
COPIES = 3
SPARE_SUFFIXES = 1 << 24
SPARE_NODES = 1 << 20
SLICE_ITEMS = 1 << 17
ITEMS_PER_RESULT = 32
"""Results that are longer than this on average reach the limit sooner."""
LEAST_ITEMS = 1 << 20
TASKS = 100
TICK_SECONDS = 0.1


class Effort(NamedTuple):
    """How a search may run. It takes every core unless `threads` is set."""

    threads: int | None = None
    progress: Progress | None = None

    def report(self, done: float, found: int) -> None:
        if self.progress:
            self.progress(done, found)


def search(database: Database, goal: Goal, limit: int, effort: Effort) -> Found:
    """Every pattern that meets the goal, in depth-first order whatever the number of threads."""
    if len(database.cells) > MAX_CELLS:
        raise InputError(f"mining takes at most {MAX_CELLS:,} events of frequent items")
    run = Run(database, goal, limit)
    threads = max(1, min(effort.threads or os.cpu_count() or 1, len(run.pieces)))
    effort.report(0, 0)
    with ThreadPoolExecutor(threads, "foretree-mining") as pool:
        try:
            working = {pool.submit(run.work) for _ in range(threads)}
            while working:
                finished, working = wait(working, TICK_SECONDS, FIRST_EXCEPTION)
                for worker in finished:
                    worker.result()
                effort.report(run.tasks_done / max(1, len(run.pieces)), run.found)
        finally:
            run.stopped.set()
    return run.result()


class Run:
    """A task is a range of one-item patterns with all that begins with them."""

    def __init__(self, database: Database, goal: Goal, limit: int) -> None:
        self.database, self.goal, self.limit = database, goal, limit
        self.roots = self._plant()
        count = int(self.roots.meter[0].nodes)
        bounds = np.linspace(0, count, min(count, TASKS) + 1).round().astype(int).tolist()
        self.tasks: SimpleQueue[tuple[int, tuple[int, int]]] = SimpleQueue()
        for task in enumerate(pairwise(bounds)):
            self.tasks.put(task)
        self.pieces: list[list[tuple[Rows, Ints]]] = [[] for _ in bounds[1:]]
        self.tasks_done = self.found = self.items = 0
        self.stopped, self.tallying = Event(), Lock()

    def work(self) -> None:
        space = self._space()
        meter = space.meter[0]
        while True:
            try:
                task, (meter.next_root, stop) = self.tasks.get_nowait()
            except Empty:
                return
            status = ppic.PAUSED
            while status == ppic.PAUSED:
                if self.stopped.is_set():
                    return
                status = ppic.advance(self.goal, self.roots, stop, space)
                findings, items = space.findings[: meter.found], space.found_items[: meter.items]
                self.pieces[task].append((findings.copy(), items.copy()))
                self._tally(status, len(findings), len(items))

    def result(self) -> Found:
        nothing = np.zeros(0, FINDING), np.zeros(0, np.int32)
        pieces = [nothing, *(piece for task in self.pieces for piece in task if len(piece[0]))]
        findings, items = map(np.concatenate, zip(*pieces))
        lengths, supports, signatures = (findings[field].copy() for field in FINDING.names or ())
        return Found(Spans.end_to_end(self.database.names, items, lengths), supports, signatures)

    def _tally(self, status: int, found: int, items: int) -> None:
        with self.tallying:
            self.tasks_done += status == ppic.DONE
            self.found += found
            self.items += items
        advice = f"Raise the minimum support from {self.goal.min_support:,}, set a maximum length"
        if status == ppic.OUT_OF_ROOM:
            raise TooManyResultsError(f"the patterns grow too long to search. {advice}, or both")
        most_items = max(self.limit * ITEMS_PER_RESULT, LEAST_ITEMS)
        if self.found > self.limit or self.items > most_items:
            size = f"{self.limit:,} results" if self.found > self.limit else f"{most_items:,} items"
            raise TooManyResultsError(
                f"stopped at the limit of {size}. {advice}, or raise the limit"
            )

    def _plant(self) -> Space:
        """Extend the empty pattern. The threads share the outcome, and only read it."""
        _, cells, suffixes = self.database
        space = self._space()._replace(cells=cells)
        space.suffixes[: len(suffixes)] = suffixes
        root = space.nodes[0]
        root.state, root.missing, root.cells = START, self.goal.required, len(cells)
        root.stop = root.suffixes = len(suffixes)
        ppic.extend(self.goal, space)
        return space

    def _space(self) -> Space:
        """The large arrays take memory only as far as the search gets into them."""
        _, cells, suffixes = self.database
        items = len(self.goal.terms) + 1
        longest = int((suffixes["end"] - suffixes["start"]).max(initial=0))
        return Space(
            meter=np.zeros(1, METER),
            cells=zeros(COPIES * len(cells), np.uint32),
            suffixes=zeros(len(suffixes) + COPIES * len(cells) + SPARE_SUFFIXES, SUFFIX),
            nodes=zeros(COPIES * items + SPARE_NODES, NODE),
            path=np.zeros(longest, np.int32),
            findings=zeros(SLICE_ITEMS + longest, FINDING),
            found_items=zeros(SLICE_ITEMS + longest, np.int32),
            counts=np.zeros(items, np.int64),
            slots=np.full(items, NO_SLOT),
            streaks=np.zeros(items, np.int64),
            met=np.zeros(items, np.uint32),
            children=np.zeros(items, np.uint32),
        )
