"""The invented shop as web pages, and the paths that its invented visitors take through them."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from foretree_stream.demo.shop import CATEGORIES, PRODUCTS, Product, visits

HOME, CART = "/", "/cart"
FROM_HOME, TO_CART = 0.4, 0.6

# In the order of each category's kinds.
PICTURES = {
    "Camping": "⛺ 🛌 🛏️ 🏮 🌴",
    "Cooking": "🔥 🍲 🫖 ☕ 🧉",
    "Hiking": "🥾 🎒 🦯 🧭 🔦",
    "Clothing": "🧥 👕 🧦 🧤 👒",
    "Climbing": "🧗 🪢 ⛑️ 👝 👟",
    "Water": "🛶 🚣 🦺 💧 🤿",
    "Cycling": "🚲 🧳 💨 💡 🔒",
    "Winter": "🎿 🥽 🧥 ❄️ 🛷",
}


class Page(NamedTuple):
    path: str
    name: str
    picture: str
    hue: int = 150
    price: int | None = None
    links: tuple[str, ...] = ()


def category_path(category: str) -> str:
    return f"/{category.lower()}"


def product_path(product: Product) -> str:
    return f"{category_path(product.category)}/{product.slug}"


def all_pages() -> Iterator[Page]:
    yield Page(HOME, "Home", "🌲", links=tuple(map(category_path, CATEGORIES)))
    yield Page(CART, "Cart", "🛒")
    for place, (category, kinds) in enumerate(CATEGORIES.items()):
        hue = (150 + 360 * place // len(CATEGORIES)) % 360
        pictures = dict(zip(kinds, PICTURES[category].split(), strict=True))
        products = [product for product in PRODUCTS if product.category == category]
        links = tuple(map(product_path, products))
        yield Page(category_path(category), category, pictures[products[0].kind], hue, None, links)
        for path, product in zip(links, products):
            others = tuple(link for link in links if link != path)
            yield Page(path, product.name, pictures[product.kind], hue, product.price, others)


def trails(seed: int = 0) -> Iterator[list[str]]:
    dice = random.Random(seed)
    for visit in visits(seed):
        way_in = [HOME, category_path(visit[0].category)] if dice.random() < FROM_HOME else []
        way_out = [CART] if dice.random() < TO_CART else []
        yield [*way_in, *map(product_path, visit), *way_out]
