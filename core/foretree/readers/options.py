"""What a user can say about their data where it does not speak for itself."""

from collections.abc import Sequence
from dataclasses import dataclass

FORMATS = ("lines", "spmf", "csv", "jsonl", "parquet", "log")
PRESETS = ("segment", "snowplow")
NO_COLUMN = "none"


@dataclass(frozen=True)
class Options:
    """Each field is the flag of the same name. What is left out is recognised from the data."""

    format: str | None = None
    encoding: str | None = None
    preset: str | None = None
    item: str | None = None
    session: str | None = None
    visitor: str | None = None
    time: str | None = None
    column: Sequence[str] = ()
    """`ROLE=NAME` for the other roles in `columns.USUAL_NAMES`."""
    time_format: str | None = None
    event: Sequence[str] = ()
    site: Sequence[str] = ()
    keep_query: Sequence[str] = ()
    keep_fragment: bool = False
