"""The files of a snapshot: what each holds, and the envelope that versions and checks it."""

import struct
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct
from xxhash import xxh3_128_digest

from foretree.errors import DamagedSnapshotError, SnapshotError
from foretree.limits import MAX_MAX_EVENTS
from foretree.options import Options
from foretree.store.shard import Position

VERSION = 1
MAGIC = b"FORETREE"
HEADER = struct.Struct("<8s16sI")
"""The magic, the checksum of all that follows it, and the version. This never changes."""
CHECKSUM = slice(8, 24)
MAX_WEIGHT = 1e6

Size = Annotated[int, Meta(ge=0, le=MAX_MAX_EVENTS)]
PartName = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\.part$")]
Body = TypeVar("Body", bound=Struct)


class Profile(Struct):
    options: Options
    learned: dict[str, Any]

    def usable(self) -> "Profile":
        """Without weights that would spoil every score. They are no reason to refuse sessions."""
        return Profile(self.options, {k: v for k, v in self.learned.items() if _are_weights(v)})


class Segment(Struct):
    """Consecutive sessions. The arrays are little-endian."""

    names: Raw
    """A list of strings, left packed because the vocabulary reads it fastest that way."""
    codes: bytes
    lengths: bytes
    visitors: bytes
    times: bytes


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
    erasures: Annotated[int, Meta(ge=0, le=2**48)]
    clock: tuple[float, float, float]
    first_segment: Annotated[int, Meta(ge=0, le=2**36)]
    segments: list[PartName]
    windows: tuple[PartName, PartName, PartName]
    """The open sessions, the record ids and the tombstones."""

    def parts(self) -> set[str]:
        return {*self.segments, *self.windows}


def seal(body: Struct) -> bytearray:
    content = bytearray(HEADER.pack(MAGIC, b"", VERSION))
    msgspec.msgpack.Encoder().encode_into(body, content, HEADER.size)
    content[CHECKSUM] = _checksum(content)
    return content


def part_name(content: bytes | bytearray) -> str:
    return f"{content[CHECKSUM].hex()}.part"


def unseal(content: bytes, kind: type[Body], source: str) -> Body:
    if not content.startswith(MAGIC) or len(content) < HEADER.size:
        raise DamagedSnapshotError(f"{source} is not a snapshot file")
    _, checksum, version = HEADER.unpack_from(content)
    if checksum != _checksum(content):
        raise DamagedSnapshotError(f"{source} does not match its checksum")
    if version > VERSION:
        raise SnapshotError(
            f"{source} has snapshot format {version}, and this foretree reads up to {VERSION}: "
            "upgrade foretree"
        )
    try:
        return msgspec.msgpack.decode(memoryview(content)[HEADER.size :], type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DamagedSnapshotError(f"{source} is malformed: {error}") from None


def _are_weights(value: Any) -> bool:
    try:
        array = np.array(value)
    except ValueError:
        return False
    return array.dtype == np.float64 and bool((abs(array) < MAX_WEIGHT).all())


def _checksum(content: bytes | bytearray) -> bytes:
    return xxh3_128_digest(memoryview(content)[CHECKSUM.stop :])
