"""Sessions from the files that users have: session lines, event tables and access logs."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from foretree.readers.options import Options

if TYPE_CHECKING:
    from foretree.readers.reading import Reading

__all__ = ["Options", "read"]


def read(*paths: str | PathLike[str], **options: Any) -> "Reading":
    """The sessions in these files, where `-` is standard input. See `Options` for the keywords."""
    from foretree.readers.reading import Reading  # Spares users of `Options` the table library.

    return Reading(paths, Options(**options))
