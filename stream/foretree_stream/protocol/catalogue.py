"""The messages of the catalogue topic. Each updates one item, in the attributes that it names.

Compaction keeps only the last message of each key. So the key holds the names of the attributes
beside the item, and an update can displace only one that it overrides in full.
"""

from collections.abc import Mapping
from typing import Any

from foretree.errors import InputError
from foretree.records import item_name, not_unicode
from foretree_stream.protocol import wire

_decode = wire.decoder(dict[str, Any])


def encode(update: Mapping[str, Any]) -> tuple[bytes, bytes]:
    """A message's key and value. The key of a change of availability is just the item."""
    if "item" not in update:
        raise InputError("a catalogue object needs an `item`")
    names = sorted(update.keys() - {"item"})
    key = "\0".join([item_name(update["item"]), *([] if names == ["available"] else names or [""])])
    wire.check_size(value := wire.encode(dict(update), as_json=True))
    try:
        return key.encode(), value
    except UnicodeEncodeError as error:
        raise not_unicode(error) from None


def decode(key: bytes | None, value: bytes | None) -> dict[str, Any]:
    """With no `item` in the value, the key is the item. A null value makes it available."""
    update: dict[str, Any] = _decode(value) if value else {"available": True}
    if "item" not in update:
        if not key:
            raise InputError("it has neither an `item` nor a key")
        try:
            update["item"] = key.decode()
        except UnicodeError:
            raise InputError("its key is not UTF-8") from None
    return update
