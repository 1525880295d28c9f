"""The protocols for `recommend`'s shelves and for `rank`. Nothing is learned from the test part."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from foretree.evaluation.baselines import BASELINES, Baseline
from foretree.evaluation.baselines.orders import Orders
from foretree.evaluation.batches import actions, orders_in, part, visitor_ids
from foretree.evaluation.splits import sample_clicks
from foretree.evaluation.tasks import Case, Ranker, Task
from foretree.records import PURCHASE, Batch

CART_ITEMS = 5
PAGE_ITEMS = 48
NEWEST_SHARE = 0.1
SHELF_BASELINES = (
    "best-sellers",
    "best-sellers-lately",
    "buy-again",
    "co-purchase",
    "co-purchase-again",
)
NEXT_BASELINES = [name for name in BASELINES if name != "recent"]
"""A shelf never shows the query's own items, and `recent` has no others."""


class ShelfTasks:
    """The tasks that two batches allow, each with at most `limit` cases.

    Where nothing was bought in one of them, a session's distinct items stand in for its order.
    """

    def __init__(
        self, train: Batch, test: Batch, k: int = 10, limit: int | None = 10_000, seed: int = 1
    ) -> None:
        self._train, self._test, self._k, self._limit, self._seed = train, test, k, limit, seed
        self._has_orders = all(PURCHASE in actions(batch) for batch in (train, test))
        self._noun = "order" if self._has_orders else "session"
        self._train_orders = orders_in(train, self._has_orders)
        self._orders = Orders(self._train_orders)
        test_orders = orders_in(test, self._has_orders)
        self._test_orders = list(zip(visitor_ids(test_orders), test_orders.sessions()))

    def all(self, categories: Mapping[str, str]) -> Iterator[Task]:
        tasks = self.next(), self.together(), self.together(True), self.personal(), self.trending()
        return (task for task in (*tasks, self.rank(categories)) if task.cases)

    def next(self) -> Task:
        def ranker(baseline: Baseline) -> Ranker:
            return lambda case: [item for item, _ in baseline.predict(case.items, self._k, True)]

        cases = self._click_cases
        return Task(
            "next",
            "clicks on an unseen item, from the clicks before it",
            cases,
            lambda model, case: model.recommend(case.items, self._k, "next"),
            {name: ranker(BASELINES[name]().fit(self._train)) for name in NEXT_BASELINES if cases},
            self._k,
        )

    def together(self, with_visitor: bool = False) -> Task:
        draw, cases, orders, k = random.Random(self._seed), [], self._orders, self._k
        for number, (visitor, order) in enumerate(self._test_orders):
            if len(order) > 1:
                hidden, *cart = draw.sample(order, min(len(order), 1 + CART_ITEMS))
                cases.append(
                    Case(visitor or number, {hidden}, cart, visitor if with_visitor else None)
                )
        baselines: dict[str, Ranker] = {
            "best-sellers": lambda case: orders.best_sellers(k, case.items),
            "co-purchase": lambda case: orders.top(orders.co_purchase(case.items), k, case.items),
        }
        if with_visitor:
            cases = cases if any(case.visitor for case in cases) else []
            baselines["buy-again"] = self._buy_again
            baselines["co-purchase-again"] = lambda case: orders.top(
                orders.co_purchase(case.items) * (1 + orders.times_bought(case.visitor)),
                k,
                case.items,
            )
        return Task(
            "together, with the visitor" if with_visitor else "together",
            f"{self._noun}s, each with one item hidden and up to {CART_ITEMS} others as the cart",
            self._sample(cases),
            lambda model, case: model.recommend(case.items, k, "together", case.visitor),
            baselines,
            k,
        )

    def personal(self) -> Task:
        known, next_orders = set(visitor_ids(self._train)), dict[int, list[str]]()
        for visitor, order in self._test_orders:
            if visitor and visitor in known:
                next_orders.setdefault(visitor, order)
        cases = [Case(visitor, set(order), (), visitor) for visitor, order in next_orders.items()]
        return Task(
            "personal",
            f"returning visitors, where any item of their next {self._noun} is right",
            self._sample(cases),
            lambda model, case: model.recommend((), self._k, "personal", case.visitor),
            {"best-sellers": self._same_for_all(self._orders), "buy-again": self._buy_again},
            self._k,
        )

    def trending(self) -> Task:
        count = len(self._train_orders.lengths)
        newest = Orders(part(self._train_orders, int((1 - NEWEST_SHARE) * count), count))
        return Task(
            "trending",
            f"{self._noun}s that came next, where any of their items is right",
            [
                Case(visitor or number, set(order))
                for number, (visitor, order) in enumerate(self._test_orders[: self._limit])
            ],
            lambda model, case: model.recommend((), self._k, "trending"),
            {
                "best-sellers": self._same_for_all(self._orders),
                "best-sellers-lately": self._same_for_all(newest),
            },
            self._k,
        )

    def rank(self, categories: Mapping[str, str]) -> Task:
        """Items that `categories` does not name make up one more category."""
        members = defaultdict(list)
        for item in sorted({*self._train.names, *self._test.names, *categories}):
            members[categories.get(item)].append(item)
        draw, cases = random.Random(self._seed), []
        for case in self._click_cases:
            (target,) = case.targets
            pool = members[categories.get(target)]
            shown = {target, *case.items}
            drawn = draw.sample(pool, min(len(pool), PAGE_ITEMS + len(shown)))
            page = [target, *(item for item in drawn if item not in shown)][:PAGE_ITEMS]
            cases.append(case._replace(candidates=draw.sample(page, len(page))))
        clicks = Counter(dict(zip(self._train.names, np.bincount(self._train.codes).tolist())))
        others_are = "others of its category" if categories else "random others"
        return Task(
            "rank",
            f"clicks on an unseen item, which is ranked among up to {PAGE_ITEMS - 1} {others_are}",
            cases,
            lambda model, case: model.rank(case.candidates, case.items),
            {"popular": lambda case: sorted(case.candidates, key=lambda item: -clicks[item])},
            self._k,
        )

    @cached_property
    def _click_cases(self) -> list[Case]:
        if not (self._test.lengths > 1).any():
            return []
        clicks = sample_clicks(self._test, None, self._seed).unseen(self._limit)
        known = zip(clicks.sessions.tolist(), clicks.targets(), clicks.queries())
        return [Case(session, {target}, query) for session, target, query in known]

    def _buy_again(self, case: Case) -> list[str]:
        return self._orders.top(self._orders.times_bought(case.visitor), self._k, case.items)

    def _same_for_all(self, orders: Orders) -> Ranker:
        shelf = orders.best_sellers(self._k)
        return lambda case: shelf

    def _sample(self, cases: list[Case]) -> list[Case]:
        return random.Random(self._seed).sample(cases, min(len(cases), self._limit or len(cases)))
