"""One visitor's part in an experiment: what they were offered, and what they then did.

Copies come from several processes, so they repeat and arrive out of order. An action is therefore
remembered for a while, with what it has counted for, in case its shelf arrives after it.
"""

from collections.abc import Callable

from msgspec import Struct, field

from foretree_stream.joins.lift import Sample
from foretree_stream.protocol.outcomes import OFFER_SECONDS, VISIT_SECONDS, Acted, Shelved

ANY_SHELF = "any"
"""Every shelf also counts as this one, so an item that two shelves offered counts once in it."""
KEPT = 32
"""How many of a visitor's latest actions are remembered, and likewise requests and orders."""
KEPT_OFFERS = 200
WHOLE_ORDER = -1


class ShelfCounts(Struct, array_like=True):
    """For one shelf and group. Each of the samples has every visitor who was served the shelf."""

    shelves: int = 0
    clicks: int = 0
    carts: int = 0
    orders: int = 0
    offered_revenue: float = 0
    clicked: Sample = field(default_factory=Sample)
    """1 for a visitor who viewed something that it offered."""
    ordered: Sample = field(default_factory=Sample)
    """1 for a visitor who went on to order anything."""
    revenue: Sample = field(default_factory=Sample)


CountsOf = Callable[[str, str], ShelfCounts]
"""From a shelf and a group."""


class Exposure(Struct, array_like=True):
    """One visitor and one shelf."""

    since: float
    offers: dict[int, tuple[float, float]] = {}
    """When each item was first and last offered."""
    has_clicked: bool = False
    has_ordered: bool = False
    revenue: float = 0


class Action(Struct, array_like=True):
    acted: Acted
    counted: set[tuple[str, int]] = set()
    """Shelves, each with a position among the items or `WHOLE_ORDER`."""


class Participant(Struct, array_like=True):
    group: str = ""
    exposures: dict[str, Exposure] = {}
    requests: list[tuple[float, int]] = []
    actions: list[Action] = []
    orders: list[int] = []
    """They outlast `actions`, since a shop may report an order again days later."""
    settled_until: float = -1
    """Actions up to this time are no longer remembered, so they cannot be told from repeats."""

    def serve(self, shelved: Shelved, counts_of: CountsOf) -> bool:
        """Count a shelf, and say whether it was new."""
        time, request = shelved.time, (shelved.time, shelved.request)
        if request in self.requests:
            return False
        self.group, self.requests = shelved.group, [*self.requests, request][-KEPT:]
        for shelf in (shelved.shelf, ANY_SHELF):
            counts = counts_of(shelf, self.group)
            counts.shelves += 1
            if shelf not in self.exposures:
                for sample in (counts.clicked, counts.ordered, counts.revenue):
                    sample.size += 1
            exposure = self.exposures.setdefault(shelf, Exposure(time))
            exposure.since = min(exposure.since, time)
            for item in shelved.items:
                first, last = exposure.offers.pop(item, (time, time))
                exposure.offers[item] = min(first, time), max(last, time)
            for item in list(exposure.offers)[:-KEPT_OFFERS]:
                del exposure.offers[item]
        for action in self.actions:
            if action.acted.time >= time:
                self._count(action, counts_of)
        return True

    def act(self, acted: Acted, counts_of: CountsOf) -> bool:
        """Count an action, and say whether it was new."""
        known = self.orders + [action.acted.record for action in self.actions]
        is_order = acted.action == "purchase"
        # While every order is remembered, a new one is new at any time.
        is_settled = acted.time <= self.settled_until and not (is_order and len(self.orders) < KEPT)
        if is_settled or acted.record in known:
            return False
        if is_order:
            self.orders = [*self.orders, acted.record][-KEPT:]
        self._count(action := Action(acted), counts_of)
        self.actions = sorted([*self.actions, action], key=lambda each: each.acted.time)
        self._settle(len(self.actions) - KEPT)
        return True

    def shrink(self) -> None:
        """Keep only what an idle visitor needs, to count as the same one when they return."""
        self._settle(len(self.actions))
        self.requests = []
        for exposure in self.exposures.values():
            exposure.offers = {}

    def _settle(self, oldest: int) -> None:
        if oldest > 0:
            self.settled_until = max(self.settled_until, self.actions[oldest - 1].acted.time)
            del self.actions[:oldest]

    def _count(self, action: Action, counts_of: CountsOf) -> None:
        acted = action.acted
        window = VISIT_SECONDS if acted.action == "view" else OFFER_SECONDS
        for shelf, exposure in self.exposures.items():
            places = [
                place
                for place, offer in enumerate(map(exposure.offers.get, acted.items))
                if offer and offer[0] <= acted.time <= offer[1] + window
            ]
            if acted.action == "purchase" and exposure.since <= acted.time:
                places.append(WHOLE_ORDER)
            for place in places:
                if (shelf, place) not in action.counted:
                    action.counted.add((shelf, place))
                    _add(counts_of(shelf, self.group), exposure, acted, place)


def _add(counts: ShelfCounts, exposure: Exposure, acted: Acted, place: int) -> None:
    if place == WHOLE_ORDER:
        revenue = exposure.revenue + sum(acted.prices)
        counts.ordered.replace(exposure.has_ordered, 1)
        counts.revenue.replace(exposure.revenue, revenue)
        exposure.has_ordered, exposure.revenue = True, revenue
    elif acted.action == "purchase":
        counts.orders += 1
        counts.offered_revenue += sum(acted.prices[place : place + 1])
    elif acted.action == "cart":
        counts.carts += 1
    else:
        counts.clicks += 1
        counts.clicked.replace(exposure.has_clicked, 1)
        exposure.has_clicked = True
