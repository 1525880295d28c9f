"""One input, be it a file, a gzipped file or standard input, as blocks of whole lines."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import webencodings

from foretree.errors import InputError
from foretree.readers.report import Report

BLOCK_BYTES = 1 << 23
MAX_LINE_LENGTH = 1 << 24
HEAD_LINES = 50
BOM = "\ufeff"
UNDECODABLE = "\N{REPLACEMENT CHARACTER}"
WRONG_ENCODING = "bytes that are not text in this encoding"
HAS_NUL = "a NUL character; if the file is UTF-16, give --encoding utf-16"


class Block(NamedTuple):
    first_line: int
    text: str
    """Whole lines, each ending in a line feed."""

    def lines(self) -> list[str]:
        return self.text.split("\n")[:-1]

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank."""
        return (pair for pair in enumerate(self.lines(), self.first_line) if pair[1].strip())


class Source:
    def __init__(self, name: str, stream: Any, encoding: str | None, report: Report) -> None:
        self.name = name
        self.stream = stream
        self.encoding_is_known = encoding is not None
        self._encoding = encoding or "utf-8"
        self._report = report
        self._blocks = self._read_blocks()

    @property
    def extension(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def head(self) -> list[str]:
        """The first lines, which `blocks` still yields."""
        first = next(self._blocks, Block(1, ""))
        self._blocks = chain([first], self._blocks)
        return first.text.split("\n", HEAD_LINES)[:-1]

    def blocks(self) -> Iterator[Block]:
        return self._blocks

    def broken(self, line: int, problem: str) -> None:
        if problem == WRONG_ENCODING and not self.encoding_is_known:
            # Going on would lose every item that has an accent in its name.
            raise InputError(
                f"line {line} is not UTF-8: name the encoding, such as --encoding cp1252 for a "
                "Western spreadsheet, or give --encoding utf-8 to drop such rows"
            )
        self._report.add_broken(f"{self.name}:{line}", problem)

    def _read_blocks(self) -> Iterator[Block]:
        decoder = io.IncrementalNewlineDecoder(
            webencodings.IncrementalDecoder(self._encoding, "replace"), translate=True
        )
        line, rest, is_last = 1, "", False
        while not is_last:
            data = self.stream.read(BLOCK_BYTES)
            is_last = len(data) < BLOCK_BYTES
            text = rest + decoder.decode(data, final=is_last)
            if is_last and text and not text.endswith("\n"):
                text += "\n"
            end = text.rfind("\n") + 1
            text, rest = text[:end], text[end:]
            if len(rest) > MAX_LINE_LENGTH:
                raise InputError(f"a line is longer than {MAX_LINE_LENGTH:,} characters")
            if text:
                # Files that were joined bring their byte order marks along.
                yield Block(line, text.removeprefix(BOM).replace("\n" + BOM, "\n"))
                line += text.count("\n")


class _Metered(io.FileIO):
    """A file that tells how many of its bytes each read took."""

    advance: Callable[[int], object]

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer) or 0
        self.advance(size)
        return size


@contextmanager
def open_source(
    path: str, encoding: str | None, report: Report, advance: Callable[[int], object]
) -> Iterator[Source]:
    """Whatever goes wrong with the input inside the block is raised under the input's name."""
    if encoding and webencodings.lookup(encoding) is None:
        raise InputError(f"unknown encoding {encoding!r}: use a name such as cp1252 or shift_jis")
    name = "standard input" if path == "-" else path
    try:
        with ExitStack() as stack:
            stream: Any
            if path == "-":
                stream = io.BufferedReader(sys.stdin.buffer)
                stack.callback(stream.detach)
            else:
                file = stack.enter_context(_Metered(path))
                file.advance = advance
                stream = io.BufferedReader(file)
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=stream)
            yield Source(name, stream, encoding, report)
    except (InputError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error
