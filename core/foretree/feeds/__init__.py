"""A catalogue's entries from a file: CSV, JSON Lines, Parquet, or a Google Merchant feed."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from foretree.feeds.options import CatalogueOptions

if TYPE_CHECKING:
    from foretree.feeds.feed import Feed

__all__ = ["CatalogueOptions", "read_catalogue"]


def read_catalogue(path: str | PathLike[str], **options: Any) -> "Feed":
    """For `Model.set_items`. `-` is standard input. See `CatalogueOptions` for the keywords."""
    from foretree.feeds.feed import Feed  # Spares `--help` the table library.

    return Feed(path, CatalogueOptions(**options))
