"""Session kNN's kernels. Its index is made of linked lists, so that a click counts at once."""

from math import exp, sqrt
from typing import NamedTuple

import numpy as np

from foretree.evaluation.baselines.base import NO_CLICK, UNKNOWN, keep_best
from foretree.kernels.arrays import row_type
from foretree.kernels.jit import Floats, Ints, Rows, kernel, lean_kernel

ITEM = row_type(newest="i4", voted_by="i4", vote="f8", score="f8")
"""`newest` starts the item's list in `Index.older`. The rest is a query's working space."""
SESSION = row_type(first="i4", last="i4", distinct="i4", age="i4", overlap="f8")
"""`first` and `last` are rows of clicks. `age` and `overlap` are a query's working space."""
DECAYS_READ = 5
"""Query items older than this many times `query_decay` weigh under 1%, and are left out."""
GAP_DECAYS_READ = 8
"""The same for a neighbour's items and `gap_decay`. It keeps long sessions from taking long."""


class Settings(NamedTuple):
    sample: int
    """How many of the newest sessions that hold a query item are compared with the query."""
    neighbours: int
    """How many of those vote."""
    query_decay: float
    """A query item d steps before the last weighs exp(-d / this) in the comparison."""
    gap_decay: float
    """A neighbour's item g steps from its newest query item gets exp(-g / this) of its vote."""
    age_decay: float
    """The vote is times exp(-d / this), for the d of that query item."""
    backward: float
    """What an item before that query item gets, as a share of one as far after it."""
    repeat: float
    """The score of the query's last item is times this, as some sites never see a reload."""
    revisit: float
    """The same for the query's other items."""


class Index(NamedTuple):
    clicks: Rows
    older: Ints
    """For a session's first click on an item, the row of the session before it that has one."""
    items: Rows
    sessions: Rows


@lean_kernel
def add_clicks(index: Index, first: int, end: int) -> None:
    for row in range(first, end):
        click = index.clicks[row]
        item, session = index.items[click.item], index.sessions[click.session]
        session.first, session.last = session.first or row, row
        other = item.newest
        while other >= session.first and index.clicks[other].session != click.session:
            other = index.older[other]
        if other < session.first:
            index.older[row], item.newest = item.newest, row
            session.distinct += 1


@kernel
def rank(
    index: Index, settings: Settings, query: Ints, excluded: Ints, k: int
) -> tuple[Ints, Floats]:
    """The best `k` items and their scores."""
    found = np.empty(len(query) * settings.sample, np.int32)
    found = found[: _find_sessions(index, settings, query, found)]
    sample = _largest(found, found.astype(np.float64), settings.sample)
    similarities = np.empty(len(sample))
    for place, number in enumerate(sample):
        session = index.sessions[number]
        similarities[place] = session.overlap / sqrt(session.distinct)
    nearest = _largest(sample, similarities, settings.neighbours)

    voted, count = np.empty(len(index.items), np.int32), 0
    for number in nearest:
        count = _vote(index, settings, query, number, voted, count)
    for number in found:
        index.sessions[number].overlap = 0
    for age in range(len(query)):
        if _is_newest_of_its_item(query, age):
            index.items[query[-1 - age]].score *= settings.revisit if age else settings.repeat
    for item in excluded:
        if item != UNKNOWN:
            index.items[item].score = 0

    items, scores, kept = np.empty(k + 1, np.int32), np.empty(k + 1), 0
    for item in voted[:count]:
        if index.items[item].score > 0:
            kept = keep_best(items, scores, kept, item, index.items[item].score)
        index.items[item].score = index.items[item].voted_by = 0
    return items[:kept], scores[:kept]


@lean_kernel
def _find_sessions(index: Index, settings: Settings, query: Ints, found: Ints) -> int:
    """List the newest sessions of each query item, and sum the query weight that each holds."""
    count, oldest = 0, 1
    for age in range(min(len(query), 1 + int(DECAYS_READ * settings.query_decay))):
        if not _is_newest_of_its_item(query, age):
            continue
        row, weight = index.items[query[-1 - age]].newest, exp(-age / settings.query_decay)
        for taken in range(1, settings.sample + 1):
            if row < oldest:
                break
            number = index.clicks[row].session
            session = index.sessions[number]
            if not session.overlap:
                found[count], session.age = number, age
                count += 1
            session.overlap += weight
            if taken == settings.sample:  # The sample is full of sessions newer than this one.
                oldest = max(oldest, session.first)
            row = index.older[row]
    return count


@lean_kernel
def _vote(
    index: Index, settings: Settings, query: Ints, number: int, voted: Ints, count: int
) -> int:
    """Add a neighbour's vote to each item, at its nearest place. `voted` lists the items."""
    clicks, session = index.clicks, index.sessions[number]
    row, gap = session.last, 0
    while clicks[row].item != query[-1 - session.age]:
        row, gap = clicks[row].previous, gap + 1
    weight = session.overlap / sqrt(session.distinct) * exp(-session.age / settings.age_decay)
    step = exp(-1 / settings.gap_decay)
    row, reach = session.last, int(GAP_DECAYS_READ * settings.gap_decay)
    while gap > reach:
        row, gap = clicks[row].previous, gap - 1
    while row != NO_CLICK and gap >= -reach:
        item = index.items[clicks[row].item]
        if not item.voted_by:
            voted[count] = clicks[row].item
            count += 1
        vote = weight * step ** abs(gap) * (settings.backward if gap < 0 else 1)
        if item.voted_by != session.first:
            item.voted_by, item.vote = session.first, 0
        if vote > item.vote:
            item.score, item.vote = item.score + vote - item.vote, vote
        row, gap = clicks[row].previous, gap - 1
    return count


@kernel
def _largest(numbers: Ints, values: Floats, count: int) -> Ints:
    """The `count` numbers with the largest values. Of equal ones, the earliest in the array."""
    if len(numbers) <= count:
        return numbers
    least = np.partition(values, len(values) - count)[len(values) - count]
    chosen, taken, ties = np.empty(count, np.int32), 0, count
    for value in values:
        ties -= value > least
    for place, value in enumerate(values):
        if value > least or (value == least and ties):
            ties -= value == least
            chosen[taken] = numbers[place]
            taken += 1
    return chosen


@lean_kernel
def _is_newest_of_its_item(query: Ints, age: int) -> bool:
    """Whether the item `age` steps before the last is a known one that does not come again."""
    for newer in range(age):
        if query[-1 - newer] == query[-1 - age]:
            return False
    return query[-1 - age] != UNKNOWN
