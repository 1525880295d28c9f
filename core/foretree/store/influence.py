"""The limit on one visitor's say: under each item, only their newest few sessions are posted.

All their sessions stay stored, and each still counts for the items that later ones did not
repeat. So a bot's thousand copies of one trail weigh as much as a few, and a loyal customer's
different sessions all teach. What is posted depends only on what is stored, so it is not saved.
"""

import numpy as np

from foretree.kernels.arrays import row_type, zeros
from foretree.kernels.jit import Flags, Longs, Rows, inlined, lean_kernel
from foretree.limits import SESSIONS_PER_VISITOR
from foretree.store.cells import item_of
from foretree.store.groups import Groups, newest, older
from foretree.store.index import is_posted, post, unpost
from foretree.store.lookup import ABSENT
from foretree.store.tree import Tree, items_of, sessions_with

SIGHTING = row_type(head="i4", session="i4", sessions="i4")
"""Which visitor an item was last seen with, in which session, and in how many of theirs."""
SHORT = 64
HEAD_START = 16
"""Most visitors have fewer sessions than this, and theirs are the cheaper ones to search."""


@lean_kernel
def has_many_sessions(visitors: Groups, session: int) -> bool:
    """Whether the session's visitor has enough sessions for the limit to matter."""
    other = session
    for _ in range(SESSIONS_PER_VISITOR):
        other += visitors.links[other].older
        if other == session:
            return False
    return True


@lean_kernel
def admit(tree: Tree, visitors: Groups, session: int, item: int) -> bool:
    """Whether the session is to be posted under `item`. An older one may have to give way."""
    if is_posted(tree.inverted, item, session):
        return True
    last = _last_place(tree, visitors, visitors.keys[session], item)
    if last != ABSENT and last < session:
        unpost(tree.inverted, item, last)
        tree.inverted.entries[item].events -= _occurrences(tree, last, item)
    return last < session


@lean_kernel
def hand_down(tree: Tree, visitors: Groups, session: int, item: int) -> None:
    """Give the place that a session has just left to the visitor's next older one with `item`."""
    heir = older(visitors, session)
    while heir != ABSENT:
        occurrences = _occurrences(tree, heir, item)
        if occurrences and not is_posted(tree.inverted, item, heir):
            post(tree.inverted, item, heir)
            tree.inverted.entries[item].events += occurrences
            return
        heir = older(visitors, heir)


def unposted_events(tree: Tree, visitors: Groups, items: int) -> Flags:
    """For the events of all sessions, end to end, whether the limit keeps each out of the index."""
    meter = tree.lookup.meter[0]
    unposted = zeros(meter.events, np.bool_)
    if not visitors.links["older"][meter.oldest : meter.end].any():
        return unposted
    ends = tree.lookup.rows["length"][: meter.end].cumsum(dtype=np.int64)
    _mark(tree, visitors, ends, zeros(items, SIGHTING), unposted)
    return unposted


@lean_kernel
def _last_place(tree: Tree, visitors: Groups, visitor: np.uint64, item: int) -> int:
    """The oldest of the visitor's sessions under `item` if they fill all places, else `ABSENT`.

    Either the visitor's sessions or the item's may be many, so both lists are searched in turns,
    and the first search to end has the answer.
    """
    sessions, own = sessions_with(tree, item), newest(visitors, visitor)
    by_item = by_visitor = 0
    for place in range(len(sessions) - 1 + HEAD_START, -1, -1):
        if own == ABSENT:
            break
        by_visitor += _is_under(tree, own, item)
        if by_visitor == SESSIONS_PER_VISITOR:
            return own
        if place < len(sessions):
            by_item += visitors.keys[sessions[place]] == visitor
            if by_item == SESSIONS_PER_VISITOR:
                return sessions[place]
        own = older(visitors, own)
    return ABSENT


@inlined
def _is_under(tree: Tree, session: int, item: int) -> bool:
    """`is_posted`. Reading a short session is far quicker than searching the item's list."""
    may_hold = tree.lookup.rows[session].length > SHORT or _occurrences(tree, session, item) > 0
    return may_hold and is_posted(tree.inverted, item, session)


@lean_kernel
def _occurrences(tree: Tree, session: int, item: int) -> int:
    count = 0
    for cell in items_of(tree, session):
        count += item_of(cell) == item
    return count


@lean_kernel
def _mark(tree: Tree, visitors: Groups, ends: Longs, sightings: Rows, unposted: Flags) -> None:
    for head in range(tree.lookup.meter[0].oldest, len(ends)):
        if visitors.links[head].newer >= 0 or not has_many_sessions(visitors, head):
            continue
        session = head
        while session != ABSENT:
            cells = items_of(tree, session)
            for place, cell in enumerate(cells):
                seen = sightings[item_of(cell)]
                if seen.head != head:
                    seen.head, seen.session, seen.sessions = head, ABSENT, 0
                seen.sessions += seen.session != session
                seen.session = session
                if seen.sessions > SESSIONS_PER_VISITOR:
                    unposted[ends[session] - len(cells) + place] = True
            session = older(visitors, session)
