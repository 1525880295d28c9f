"""What a visitor cares for, going by their stored sessions."""

from collections.abc import Collection

import numpy as np

from foretree.answering.history import history
from foretree.answering.shards import Shards
from foretree.kernels.jit import Floats
from foretree.records import Item

VISITS = 50
"""How many of a visitor's newest sessions count."""
FADING = 0.99
"""What a session counts for, beside the one after it."""
WORTH = {"view": 0.25, "cart": 0.75, "purchase": 1.0}
PRIOR_INTEREST = 40
HABIT_GAIN = 70
"""An item that makes up a seventieth of a visitor's interest scores double."""
CART_GAIN = 4
"""A session that has the whole cart counts this much more than one that has none of it."""


class Interests(dict[str, float]):
    """For each item, about how many of the visitor's orders it was in. A view counts for less."""

    total = 0.0
    """Of the items' interests, before the cart raised any."""

    @classmethod
    def of(cls, shards: Shards, visitor: Item | None, cart: Collection[str] = ()) -> "Interests":
        interests = cls()
        visits = [] if visitor is None else history(shards, visitor, VISITS)
        for age, visit in enumerate(reversed(visits)):
            furthest: dict[str, float] = {}
            for item, action in zip(visit.items, visit.actions):
                furthest[item] = max(WORTH[action], furthest.get(item, 0))
            interests.total += sum(furthest.values()) * FADING**age
            shared = len(furthest.keys() & cart) / max(len(cart), 1)
            weight = FADING**age * (1 + CART_GAIN * shared)
            for item, worth in furthest.items():
                interests[item] = interests.get(item, 0) + worth * weight
        return interests

    def among(self, names: list[str]) -> Floats:
        return np.array([self.get(name, 0.0) for name in names]) if self else np.zeros(len(names))

    def habits(self, names: list[str]) -> Floats:
        """By how much to multiply scores that were worked out for any visitor."""
        return 1 + HABIT_GAIN * self.among(names) / (self.total + PRIOR_INTEREST)

    def favourites(self, count: int, highest: float = 1) -> dict[str, float]:
        """The first has the weight `highest`."""
        ranked = sorted(self.items(), key=lambda each: (-each[1], each[0]))[:count]
        return {item: highest * interest / ranked[0][1] for item, interest in ranked}
