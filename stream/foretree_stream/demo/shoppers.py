"""Invented shoppers who respond to what a shelf shows them, so that an experiment finds a lift.

A shopper wants a few products. One who sees a wanted product on the shelf goes to it. Otherwise
they have to search, and may give up. They never look at their group.
"""

import random
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field

from foretree.answering.requests import Request
from foretree.records import Item, Record
from foretree_stream.client.futures import FutureClient
from foretree_stream.demo import shop

SHELF = 4
# The chances that a shopper does this.
SEARCH, CART, ORDER = 0.5, 0.3, 0.6


@dataclass
class Shopper:
    wanted: list[str]
    """The first is the product that they are looking at."""
    visitor: str = field(default_factory=lambda: secrets.token_hex(8))
    cart: list[Item] = field(default_factory=list)


class Shoppers:
    def __init__(self, client: FutureClient, seed: int = 0) -> None:
        self._client, self._dice, self._visits = client, random.Random(seed), shop.visits(seed)
        self._shoppers: list[Shopper] = []
        client.update_items(
            {"item": each.name, "category": f"{each.category}/{each.kind}", "price": each.price}
            for each in shop.PRODUCTS
        )

    def step(self, size: int) -> None:
        """Let `size` shoppers see a product's page, and decide what to do next."""
        records = []
        while len(self._shoppers) < size:
            shopper = Shopper(list(dict.fromkeys(each.name for each in next(self._visits))))
            self._shoppers.append(shopper)
            records.append(Record([shopper.wanted[0]], visitor=shopper.visitor))
        self._client.send_all(records)
        requests = [
            Request(items=[each.wanted[0]], k=SHELF, shelf="next", visitor=each.visitor)
            for each in self._shoppers
        ]
        shelves = [{item for item, _ in shelf} for shelf in self._client.ask_all(requests, SHELF)]
        actions = map(self._act, self._shoppers, shelves)
        self._client.send_all([record for records in actions for record in records])
        self._shoppers = [each for each in self._shoppers if each.wanted]

    def _act(self, shopper: Shopper, shelf: set[str]) -> Iterator[Record]:
        dice, wanted, visitor = self._dice, shopper.wanted, shopper.visitor
        product = wanted.pop(0)
        if dice.random() < CART:
            shopper.cart.append(product)
            yield Record([product], visitor=visitor, action="cart")
        wanted.sort(key=lambda each: each not in shelf)
        if wanted and (wanted[0] in shelf or dice.random() < SEARCH):
            yield Record([wanted[0]], visitor=visitor)
            return
        wanted.clear()
        if shopper.cart and dice.random() < ORDER:
            yield Record(shopper.cart, visitor=visitor, action="purchase")
