"""What `foretree serve` can be told. Importing this loads neither Kafka nor numba."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

DEFAULT_PARTITIONS = 6
MODEL_DEFAULTS = {"min_visitors": 3, "max_events": 5_000_000}
"""Where the service differs from `Model`: it answers strangers, and has a shard per partition."""
STANDALONE_DEFAULTS = MODEL_DEFAULTS | {
    "max_events": DEFAULT_PARTITIONS * MODEL_DEFAULTS["max_events"]
}
"""Its one shard holds as much as all of them do on Kafka."""


@dataclass(frozen=True)
class Settings:
    state: Path
    model: Mapping[str, Any] = field(default_factory=dict)
    """Keywords for `Model`."""
    partitions: int = DEFAULT_PARTITIONS
    """For the topics that the service has to create."""
    snapshot_interval: float = 60.0
    request_ttl: float = 30.0
    split: bool = False
    vote_deadline: float = 0.5
    outcomes_share: float = 0.05
    control_share: float = 0.0
    admin: str | None = None
    """HOST:PORT, like `http`."""
    token: str | None = field(default=None, repr=False)
    http: str | None = None
    origin: Sequence[str] = ()
    keep_query: Sequence[str] = ()
    no_prefetch: Sequence[str] = ()
    allow_prefetch: Sequence[str] = ()
    proxy: Sequence[str] = ("127.0.0.0/8", "::1")
    rate_limit: float = 20.0

    @property
    def copies_outcomes(self) -> bool:
        return bool(self.outcomes_share or self.control_share)
