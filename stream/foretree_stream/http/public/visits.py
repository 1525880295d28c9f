"""What this process remembers of the latest page views, to join each with the click that follows.

That teaches the calibrator, and keeps a session going for a browser that stores nothing.
"""

import asyncio
import secrets
from typing import NamedTuple

from cachetools import LRUCache, TTLCache

from foretree.answering.calibration import WINDOW, Calibrator, Forecast, View
from foretree.answering.requests import Answer
from foretree.records import fingerprint

IDLE_SECONDS = 30 * 60
OPEN_PAGES = 100_000
VIEWS_PER_VISITOR = 30
"""The calibrator learns from no more of one visitor's views in `IDLE_SECONDS`."""
SECONDS_BETWEEN_FITS = 0.2


class Step(NamedTuple):
    """A page view, as the model is to learn it."""

    pages: list[str]
    session: str | None


class Visits:
    """Visitors and pages are held only as hashes. Use it from the event loop alone."""

    def __init__(self) -> None:
        self.calibrator = Calibrator()
        self._forecasts: LRUCache[int, Forecast] = LRUCache(WINDOW // 2)
        self._views: LRUCache[int, View] = LRUCache(WINDOW)
        self._view_counts: TTLCache[int, list[int]] = TTLCache(WINDOW, IDLE_SECONDS)
        self._sessions: TTLCache[int, str] = TTLCache(OPEN_PAGES, IDLE_SECONDS)
        self._fitting: asyncio.Future[None] | None = None

    def forecast(self, trail: list[str], answer: Answer) -> Forecast:
        """The chances of the next page. They are kept for the beacon that follows the plan."""
        forecast = self._forecasts[_key(*trail)] = self.calibrator.forecast(answer)
        return forecast

    def step_without_storage(self, visitor: str, trail: list[str]) -> Step:
        """Extend the visitor's session that waits at the page before, or else begin one there."""
        session = self._sessions.pop(_key(visitor, *trail[-2:-1]), None)
        step = Step(trail[-1:], session) if session else Step(trail[-2:], secrets.token_hex(8))
        self._sessions[_key(visitor, trail[-1])] = str(step.session)
        return step

    def learn(self, visitor: str, trail: list[str], is_branch: bool) -> None:
        """Note a view of the trail's last page. A new tab can use no prefetch of the old one."""
        came_by_click = len(trail) > 1 and not is_branch
        if came_by_click and (before := self._views.pop(_key(visitor, trail[-2]), None)):
            before.led_to(trail[-1])
        count = self._view_counts.setdefault(_key(visitor), [0])
        if (forecast := self._forecasts.get(_key(*trail))) and count[0] < VIEWS_PER_VISITOR:
            count[0] += 1
            self._views[_key(visitor, trail[-1])] = self.calibrator.observe(forecast, came_by_click)
        if (not self._fitting or self._fitting.done()) and (views := self.calibrator.due()):
            self._fitting = asyncio.ensure_future(self._fit(views))

    async def _fit(self, views: list[View]) -> None:
        await asyncio.to_thread(self.calibrator.fit, views)
        await asyncio.sleep(SECONDS_BETWEEN_FITS)


def _key(*names: str) -> int:
    return fingerprint("\n".join(names))
