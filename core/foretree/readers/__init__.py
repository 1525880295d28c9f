"""Sessions from the data that users have: session lines, event tables, logs and data frames."""

from typing import TYPE_CHECKING, Any

from foretree.readers.options import Options

if TYPE_CHECKING:
    from foretree.readers.reading import Reading

__all__ = ["Options", "read"]


def read(*inputs: Any, **options: Any) -> "Reading":
    """The sessions in these paths or data frames. `-` is standard input. See `Options`."""
    from foretree.readers.reading import Reading  # Spares users of `Options` the table library.

    return Reading(inputs, Options(**options))
