"""The records of the outcomes topic. Each is keyed by a visitor's hash, and names no item."""

from typing import Final

from msgspec import Struct, msgpack

from foretree.records import fingerprint

TOP = 10
"""How many of a reply's predictions are judged."""
VISIT_SECONDS = 30 * 60
"""Seconds for which a prediction waits for a click, and the monitor remembers a visitor."""
OFFER_SECONDS = 24 * 60 * 60
"""A cart or an order counts for a shelf that offered its item at most this long before."""
MODEL: Final = "model"
CONTROL: Final = "control"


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


class Shelved(Outcome):
    """A shelf that was served in an experiment, at the time of its request."""

    experiment: str
    group: str
    shelf: str
    request: int
    """A hash of the request. With the time, it identifies one that was answered twice."""
    items: tuple[int, ...]


class Acted(Outcome):
    """What a visitor viewed, put in the cart or bought during an experiment."""

    experiment: str
    action: str
    record: int
    """The same for every copy of one record."""
    items: tuple[int, ...]
    prices: tuple[float, ...] = ()
    """For a purchase. An item with no price has 0."""


class Waited(Outcome):
    """How long a page took to arrive, while some visits are held out of prefetching."""

    group: str
    seconds: float


class Forgotten(Outcome):
    """The visitor was erased."""


class Tick(Outcome):
    """The monitor's note to itself that time has passed."""


def experiment_name(control_share: float) -> str:
    """Another share is another experiment: it draws the groups anew, and counts from zero."""
    return repr(float(control_share))


def participant_hash(visitor_hash: int) -> int:
    """The key of a visitor's experiment records, from the `fingerprint` that the model stores.

    The model knows an account's visitors only in that form, and erasing it has to reach them here.
    """
    return fingerprint(f"participant {visitor_hash}")


encode = msgpack.Encoder().encode
decode = msgpack.Decoder(
    Served | Clicked | PrefetchUsed | Shelved | Acted | Waited | Forgotten | Tick
).decode
