"""What a visitor cares for, going by their stored sessions."""

from collections import Counter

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


class Interests(Counter[str]):
    """For each item, about how many of the visitor's orders it was in. A view counts for less."""

    @classmethod
    def of(cls, shards: Shards, visitor: Item | None) -> "Interests":
        interests = cls()
        visits = [] if visitor is None else history(shards, visitor, VISITS)
        for age, visit in enumerate(reversed(visits)):
            furthest: dict[str, float] = {}
            for item, action in zip(visit.items, visit.actions):
                furthest[item] = max(WORTH[action], furthest.get(item, 0))
            interests.update({item: worth * FADING**age for item, worth in furthest.items()})
        return interests

    def among(self, names: list[str]) -> Floats:
        return np.array([self.get(name, 0.0) for name in names]) if self else np.zeros(len(names))

    def habits(self, names: list[str]) -> Floats | float:
        """By how much to multiply scores that were worked out for any visitor."""
        return 1 + HABIT_GAIN * self.among(names) / (self.total() + PRIOR_INTEREST) if self else 1.0

    def favourites(self, count: int) -> dict[str, float]:
        """The first has the weight 1."""
        ranked = sorted(self.items(), key=lambda each: (-each[1], each[0]))[:count]
        return {item: interest / ranked[0][1] for item, interest in ranked}
