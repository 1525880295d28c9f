"""What a user can say about a catalogue's file where it does not speak for itself."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class CatalogueOptions:
    """Each field is the flag of the same name."""

    item: str | None = None
    """The column that names each item as the clicks do. A URL is taken as its path."""
    encoding: str | None = None
    decimal: str | None = None
    """`.` or `,`, for a column whose numbers could be read either way."""
    text: Sequence[str] = ()
    """Columns that are text, though they look like numbers."""
    lists: Sequence[str] = ()
    """Columns whose cells list strings between commas or bars."""
