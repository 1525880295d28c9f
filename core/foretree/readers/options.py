"""What a user can say about their data where it does not speak for itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from foretree.errors import InputError
from foretree.readers.presets import PRESETS

FORMATS = ("lines", "spmf", "csv", "jsonl", "json", "parquet", "log")
NO_COLUMN = "none"


@dataclass
class Options:
    """Each field is the flag of the same name. What is left out is recognised from the data."""

    format: str | None = None
    encoding: str | None = None
    log_pattern: str | None = None
    header: bool | None = None
    preset: str | None = None
    item: str | None = None
    session: str | None = None
    visitor: str | None = None
    time: str | None = None
    column: Sequence[str] = ()
    """`ROLE=NAME` for the other roles in `names.USUAL_NAMES`."""
    time_format: str | None = None
    event: Sequence[str] = ()
    action: Sequence[str] = ()
    """`ACTION` for every row, or `EVENT=ACTION`."""
    site: Sequence[str] = ()
    keep_query: Sequence[str] = ()
    keep_fragment: bool = False

    def __post_init__(self) -> None:
        for name in ("column", "event", "action", "site", "keep_query"):
            if isinstance(value := getattr(self, name), Mapping):
                value = [f"{key}={meaning}" for key, meaning in value.items()]
            setattr(self, name, [value] if isinstance(value, str) else list(map(str, value or ())))
        for value, choices in ((self.preset, PRESETS), (self.format, FORMATS)):
            if value and value not in choices:
                raise InputError(f"{value!r} is not one of {', '.join(choices)}")
