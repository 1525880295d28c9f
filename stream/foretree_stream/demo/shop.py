"""An invented outdoor shop, and invented visits to it.

A visitor comes with a plan, such as a hike, and looks at what it calls for, roughly in order and
within a budget. Plans share products, so the next click depends on more than the last one.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple


class Product(NamedTuple):
    name: str
    category: str
    kind: str
    """Products of one kind are alternatives to each other."""
    price: int

    @property
    def slug(self) -> str:
        return self.name.lower().replace(" ", "-")


# Each range, with what it costs beside the cheapest.
RANGES = {"Meadow": 1.0, "Ridge": 1.6, "Summit": 2.5}

# Each category's kinds of product, with the cheapest price.
CATEGORIES = {
    "Camping": {"tent": 120, "sleeping bag": 60, "sleeping mat": 30, "lantern": 18, "hammock": 35},
    "Cooking": {"stove": 35, "pot set": 25, "kettle": 16, "coffee press": 20, "flask": 14},
    "Hiking": {"boots": 80, "backpack": 55, "poles": 30, "compass": 12, "headlamp": 20},
    "Clothing": {"rain jacket": 70, "fleece": 40, "socks": 9, "gloves": 15, "sun hat": 14},
    "Climbing": {"harness": 45, "rope": 95, "helmet": 40, "chalk bag": 11, "rock shoes": 65},
    "Water": {"kayak": 290, "paddle": 45, "life vest": 40, "dry bag": 13, "wetsuit": 85},
    "Cycling": {"gravel bike": 650, "pannier": 40, "pump": 15, "bike lights": 22, "lock": 24},
    "Winter": {"skis": 260, "goggles": 35, "down jacket": 110, "snowshoes": 90, "sledge": 45},
}

PLANS = [
    ["tent", "sleeping bag", "sleeping mat", "lantern", "stove", "pot set"],
    ["boots", "socks", "backpack", "rain jacket", "poles", "compass", "flask"],
    ["rock shoes", "chalk bag", "harness", "rope", "helmet", "backpack", "headlamp"],
    ["kayak", "paddle", "life vest", "dry bag", "wetsuit", "sun hat"],
    ["gravel bike", "helmet", "lock", "bike lights", "pump", "rain jacket", "gloves"],
    ["skis", "helmet", "goggles", "gloves", "down jacket", "socks", "fleece"],
    ["stove", "kettle", "coffee press", "flask", "hammock", "lantern"],
    ["gravel bike", "pannier", "dry bag", "tent", "sleeping mat", "stove"],
    ["snowshoes", "poles", "boots", "fleece", "gloves", "flask", "sledge"],
]

PRODUCTS = [
    Product(f"{name} {kind}", category, kind, round(price * markup))
    for category, kinds in CATEGORIES.items()
    for kind, price in kinds.items()
    for name, markup in RANGES.items()
]

# The chances, at each step of a plan, that a visitor does this.
SKIP, COMPARE, WANDER, LEAVE = 0.15, 0.2, 0.1, 0.1


def visits(seed: int = 0) -> Iterator[list[Product]]:
    """Endless visits of two products or more, the same ones for the same seed."""
    dice = random.Random(seed)
    offers: dict[str, list[Product]] = {}
    for product in PRODUCTS:
        offers.setdefault(product.kind, []).append(product)
    popularity = [1 / place for place in range(2, len(PLANS) + 2)]
    while True:
        (plan,) = dice.choices(PLANS, popularity)
        budget, visit = dice.randrange(len(RANGES)), []
        for kind in plan:
            if dice.random() < SKIP:
                continue
            visit.append(offers[kind][budget])
            if dice.random() < COMPARE:
                visit.append(dice.choice([each for each in offers[kind] if each != visit[-1]]))
            if dice.random() < WANDER:
                visit.append(dice.choice(PRODUCTS))
            if dice.random() < LEAVE:
                break
        if len(visit) > 1:
            yield visit
