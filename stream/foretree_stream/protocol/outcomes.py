"""The records of the outcomes topic. Each is keyed by a visitor's hash, and names no item."""

from msgspec import Struct, msgpack

TOP = 10
"""How many of a reply's predictions are judged."""
PATIENCE = 30 * 60
"""Seconds for which a prediction waits for a click, and the monitor remembers a visitor."""


class Outcome(Struct, tag=True, array_like=True):
    time: float


class Served(Outcome):
    """A reply, at the time of its request."""

    scorer: str
    group: str
    after: int | None
    """The query's last item."""
    items: tuple[int, ...]
    confidence: float | None
    """The first prediction's score, if the model gave it."""
    prefetches: int = 0


class Clicked(Outcome):
    """A session record, by its first and last items."""

    first: int
    last: int


class PrefetchUsed(Outcome):
    scorer: str
    group: str


class Tick(Outcome):
    """The monitor's note to itself that time has passed."""


encode = msgpack.Encoder().encode
decode = msgpack.Decoder(Served | Clicked | PrefetchUsed | Tick).decode
