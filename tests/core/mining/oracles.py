"""Slow and obvious miners, which list everything that each session holds."""

from collections import Counter, defaultdict
from itertools import combinations, pairwise


def subsequences(session, max_gap=None):
    return {
        tuple(session[place] for place in places)
        for length in range(1, len(session) + 1)
        for places in combinations(range(len(session)), length)
        if max_gap is None or all(b - a - 1 <= max_gap for a, b in pairwise(places))
    }


def patterns(
    sessions,
    min_support=1,
    top=None,
    min_length=1,
    max_length=99,
    contains=(),
    excludes=(),
    max_gap=None,
    accepts=bool,
    closed=False,
):
    holders = defaultdict(set)
    for number, session in enumerate(sessions):
        for items in subsequences(session, max_gap):
            holders[items].add(number)
    found = [
        items
        for items in holders
        if len(holders[items]) >= min_support
        and min_length <= len(items) <= max_length
        and set(contains) <= set(items)
        and not set(excludes) & set(items)
        and accepts(items)
    ]
    if closed:
        absorbed = {
            part
            for items in found
            for part in subsequences(items) - {items}
            if holders.get(part) == holders[items]
        }
        found = [items for items in found if items not in absorbed]
    found.sort(key=lambda items: (-len(holders[items]), len(items), items))
    return [(items, len(holders[items])) for items in found[:top]]


def itemsets(sessions, min_support, max_length=99, excludes=()):
    sets = (sorted(set(session) - set(excludes)) for session in sessions)
    counts = Counter(part for items in sets for part in subsequences(items))
    return {
        items: n for items, n in counts.items() if n >= min_support and len(items) <= max_length
    }


def rules(sessions, min_confidence, min_lift, **constraints):
    supports = itemsets(sessions, **constraints)
    for whole, support in supports.items():
        for left in subsequences(whole) - {whole}:
            right = tuple(item for item in whole if item not in left)
            confidence = support / supports[left]
            lift = support * len(sessions) / (supports[left] * supports[right])
            if confidence >= min_confidence and lift >= min_lift:
                yield left, right, support, confidence, lift
