"""Pairs each reply to a visitor with their next click.

Copies come from several processes, so they repeat and arrive out of order. Only their own times
say which click followed which reply.
"""

from bisect import bisect_right, insort
from operator import attrgetter

from msgspec import Struct

from foretree_stream.protocol.outcomes import VISIT_SECONDS, Clicked, Served

KEPT = 32
"""How many of a visitor's latest clicks, and of their replies, are remembered."""
ECHO_SECONDS = 1

_time = attrgetter("time")


class Visit(Struct, array_like=True):
    clicks: list[Clicked] = []
    waiting: list[Served] = []
    asked: list[tuple[float, int | None]] = []
    """The time and last item of each request, to skip one that was answered twice."""

    def add(self, outcome: Served | Clicked) -> bool:
        """Take in a copy, and say whether it was new."""
        if isinstance(outcome, Clicked):
            if outcome in self.clicks:
                return False
            insort(self.clicks, outcome, key=_time)
            del self.clicks[:-KEPT]
            return True
        request = (outcome.time, outcome.after)
        if request in self.asked:
            return False
        self.asked = [*self.asked, request][-KEPT:]
        # If clicks since this reply have been forgotten, nothing can tell which was the next.
        if len(self.clicks) < KEPT or self.clicks[0].time <= outcome.time:
            self.waiting = [*self.waiting, outcome][-KEPT:]
        return True

    def settle(self) -> list[tuple[Served, int]]:
        """Remove the replies whose next click is known. Gives each with the item clicked."""
        pairs = [(reply, self._next_click(reply)) for reply in self.waiting]
        self.waiting = [reply for reply, click in pairs if click is None]
        return [
            (reply, click.first)
            for reply, click in pairs
            if click and click.time - reply.time <= VISIT_SECONDS
        ]

    def _next_click(self, reply: Served) -> Clicked | None:
        place = bisect_right(self.clicks, reply.time, key=_time)
        later = self.clicks[place:]
        # A back end may ask about a page first and report it a moment later. That is no next click.
        was_reported = place and self.clicks[place - 1].last == reply.after
        if later and not was_reported and later[0].last == reply.after:
            later = later[later[0].time - reply.time < ECHO_SECONDS :]
        return later[0] if later else None
