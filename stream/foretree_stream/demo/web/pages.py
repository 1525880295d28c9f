"""The invented shop as web pages, and the paths that its invented visitors take through them."""

import random
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from foretree.records import Action, Record
from foretree_stream.demo.shop import CATEGORIES, PRODUCTS, Product, visits

HOME, CART = "/", "/cart"
FROM_HOME, WANTED, TO_CART = 0.4, 0.7, 0.6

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
    product: Product | None = None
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
            yield Page(path, product.name, pictures[product.kind], hue, product, others)


def catalogue() -> list[dict[str, str | int]]:
    """The products, with all that a shelf needs to filter them and to draw them."""
    return [
        {
            "item": product.slug,
            "title": product.name,
            "category": product.category,
            "group": product.kind,
            "price": product.price,
            "url": page.path,
            "picture": page.picture,
            "hue": page.hue,
        }
        for page in all_pages()
        if (product := page.product)
    ]


def earlier_visits(count: int, seed: int = 0) -> Iterator[Record]:
    """Two sessions for each visitor, as the script would report them: pages, and products."""
    dice = random.Random(seed)
    for visit in islice(visits(seed), count):
        way_in = [HOME, category_path(visit[0].category)] if dice.random() < FROM_HOME else []
        # Of products of one kind, the visitor takes the last that they saw.
        wanted = {product.kind: product.slug for product in visit if dice.random() < WANTED}
        bought = list(wanted.values()) if dice.random() < TO_CART else []
        yield Record([*way_in, *map(product_path, visit), *([CART] if bought else [])])
        events: list[tuple[str, Action]] = []
        for product in visit:
            events.append((product.slug, "view"))
            if product.slug in bought:
                events.append((product.slug, "cart"))
        events += [(slug, "purchase") for slug in bought]
        yield Record([slug for slug, _ in events], action=[action for _, action in events])
