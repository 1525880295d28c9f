"""Notes in the state directory, through which `serve` and `resume` speak of halted shards."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec


class Halt(msgspec.Struct):
    log: str
    """The identity of the log that the shard does not match."""
    reason: str
    resume_at: Literal["oldest", "newest"] | None = None
    """Set by `foretree resume`."""


class Halts:
    def __init__(self, state: Path) -> None:
        self._state = state

    def all(self) -> dict[str, Halt]:
        names = sorted(file.stem.removeprefix("halted-") for file in self._state.glob("halted-*"))
        return {name: halt for name in names if (halt := self.read(name))}

    def read(self, shard: str) -> Halt | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._file(shard).read_bytes(), type=Halt)
        return None

    def write(self, shard: str, halt: Halt) -> None:
        draft = self._state / f".halted-{shard}"
        draft.write_bytes(msgspec.json.encode(halt))
        draft.replace(self._file(shard))

    def clear(self, shard: str) -> None:
        with suppress(OSError):
            self._file(shard).unlink()

    def _file(self, shard: str) -> Path:
        return self._state / f"halted-{shard}.json"
