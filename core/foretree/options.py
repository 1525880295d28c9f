"""A model's settings, checked once, and the scorer that they name."""

import inspect
from math import inf
from pkgutil import resolve_name
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

from foretree.errors import InputError
from foretree.limits import (
    DEFAULT_BYTES_PER_EVENT,
    DEFAULT_MAX_CATALOGUE_BYTES,
    DEFAULT_MAX_EVENTS,
    LEAST_DEFAULT_BYTES,
    MAX_MAX_EVENTS,
    MAX_MIN_VISITORS,
    SCORERS,
)
from foretree.scorers.scorer import Scorer
from foretree.store.eviction import Retention

SCORER_CLASSES = {
    "blend": "foretree.scorers.blend:Blend",
    "cpt": "foretree.scorers.classic:Cpt",
    "cpt+": "foretree.scorers.classic:CptPlus",
    "weighted": "foretree.scorers.classic:Weighted",
}
MinVisitors = Annotated[int, Meta(ge=1, le=MAX_MIN_VISITORS)]
"""It sizes arrays, so another process's question must keep within the limit too."""


class Options(Struct, frozen=True):
    scorer: str = "blend"
    min_visitors: MinVisitors = 1
    max_events: Annotated[int, Meta(ge=1, le=MAX_MAX_EVENTS)] = DEFAULT_MAX_EVENTS
    max_age: Annotated[float, Meta(gt=0)] | None = None
    frozen: bool = False
    scorer_options: dict[str, Any] = {}
    max_bytes: Annotated[int, Meta(ge=1, le=2**62)] | None = None
    max_catalogue_bytes: Annotated[int, Meta(ge=1, le=2**62)] | None = None

    def catalogue_bytes(self) -> int:
        """Whoever caps the shards' memory gets a catalogue no larger than one of them."""
        return self.max_catalogue_bytes or self.max_bytes or DEFAULT_MAX_CATALOGUE_BYTES

    def retention(self) -> Retention:
        default = max(DEFAULT_BYTES_PER_EVENT * self.max_events, LEAST_DEFAULT_BYTES)
        return Retention(self.max_events, float(self.max_age or inf), self.max_bytes or default)

    def keywords(self, changes: dict[str, Any]) -> dict[str, Any]:
        """These options with some changed, as `Model` takes them."""
        if "shards" in changes:
            raise InputError("a saved model keeps its shards")
        keywords = asdict(self)
        scorer_options = keywords.pop("scorer_options")
        same_scorer = changes.get("scorer", self.scorer) == self.scorer
        return keywords | (scorer_options if same_scorer else {}) | changes

    def make_scorer(self) -> Scorer:
        if self.scorer not in SCORERS:
            raise InputError(f"scorer must be one of {', '.join(SCORERS)}, not {self.scorer!r}")
        scorer = resolve_name(SCORER_CLASSES[self.scorer])
        known = inspect.signature(scorer).parameters
        if unknown := sorted(self.scorer_options.keys() - known.keys()):
            takes = ", ".join(known) or "none"
            raise InputError(f"{self.scorer} has no option {unknown[0]!r}: it takes {takes}")
        return scorer(**self.scorer_options)
