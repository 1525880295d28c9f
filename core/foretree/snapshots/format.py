"""The files of a snapshot: what each holds, and the envelope that versions and checks it."""

import struct
from typing import Annotated, Any, TypeVar

import msgpack
import msgspec
import numpy as np
from msgspec import Meta, Struct
from xxhash import xxh3_128_digest

from foretree.errors import DamagedSnapshotError, SnapshotError
from foretree.limits import MAX_MAX_EVENTS
from foretree.options import Options
from foretree.store.shard import Position

VERSION = 2
MAGIC = b"FORETREE"
HEADER = struct.Struct("<8s16sI")
"""The magic, the checksum of all that follows it, and the version. This never changes."""
CHECKSUM = slice(8, 24)
MAX_WEIGHT = 1e6
NAMES_PER_PART = 1 << 14

Size = Annotated[int, Meta(ge=0, le=MAX_MAX_EVENTS)]
Count = Annotated[int, Meta(ge=0, le=2**48)]
PartName = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\.part$")]
Body = TypeVar("Body", bound=Struct)


class Profile(Struct):
    options: Options
    learned: dict[str, Any]

    def usable(self) -> "Profile":
        """Without weights that would spoil every score. They are no reason to refuse sessions."""
        return Profile(self.options, {k: v for k, v in self.learned.items() if _are_weights(v)})


class Segment(Struct, omit_defaults=True):
    """Consecutive sessions, in little-endian arrays. One that is all zeros is left out."""

    lengths: bytes
    cells: bytes = b""
    visitors: bytes = b""
    times: bytes = b""
    accounts: bytes = b""
    imports: bytes = b""


class Names(Struct):
    """The names of consecutive item ids, with an empty one for each that the shard lacks."""

    names: list[str]


class Window(Struct):
    """Hashed keys and their values, oldest first."""

    keys: bytes
    values: bytes


class Manifest(Struct):
    """One generation of one shard. Writing it is what commits a snapshot."""

    profile: Profile
    position: Position | None
    sessions: Size
    events: Size
    erasures: Count
    clock: list[float]
    first_segment: Annotated[int, Meta(ge=-(2**36), le=2**36)]
    segments: list[PartName]
    windows: tuple[PartName, PartName, PartName]
    """The open sessions, the record ids and the tombstones."""
    names: list[PartName] | None = None
    """None in format 1, where each segment has its own."""
    late_rows: Count = 0
    sort_due: Count = 0

    def parts(self) -> set[str]:
        return {*self.segments, *self.windows, *(self.names or ())}


class CataloguePart(Struct):
    items: bytes


class CatalogueManifest(Struct):
    """One generation of the catalogue."""

    items: list[PartName]

    def parts(self) -> set[str]:
        return set(self.items)


class Committed(Struct):
    """During the save of a whole model, the folders that count, with their last manifests."""

    folders: dict[str, str]


def seal(body: Struct) -> bytes:
    plain = msgspec.to_builtins(body, builtin_types=(bytes,))
    checked = VERSION.to_bytes(4, "little") + msgpack.packb(plain)
    return MAGIC + xxh3_128_digest(checked) + checked


def part_name(content: bytes) -> str:
    return f"{content[CHECKSUM].hex()}.part"


def verify(content: bytes, source: str) -> None:
    """Raise unless the file is as it was written, and of a format that this version reads."""
    if not content.startswith(MAGIC) or len(content) < HEADER.size:
        raise DamagedSnapshotError(f"{source} is not a snapshot file")
    _, checksum, version = HEADER.unpack_from(content)
    if checksum != xxh3_128_digest(memoryview(content)[CHECKSUM.stop :]):
        raise DamagedSnapshotError(f"{source} does not match its checksum")
    if version > VERSION:
        raise SnapshotError(
            f"{source} has snapshot format {version}, and this foretree reads up to {VERSION}: "
            "upgrade foretree"
        )


def unseal(content: bytes, kind: type[Body], source: str) -> Body:
    """The body of a file that `verify` has passed."""
    try:
        plain = msgpack.unpackb(memoryview(content)[HEADER.size :])
        return msgspec.convert(plain, kind, builtin_types=(bytes,))
    except (ValueError, msgspec.ValidationError, msgpack.UnpackException) as error:
        raise DamagedSnapshotError(f"{source} is malformed: {error}") from None


def _are_weights(value: Any) -> bool:
    try:
        array = np.array(list(value.values()) if isinstance(value, dict) else value)
    except ValueError:
        return False
    return array.dtype == np.float64 and bool((abs(array) < MAX_WEIGHT).all())
