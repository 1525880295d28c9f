"""One input, be it a file, a compressed file or standard input, as blocks of whole lines."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa
import webencodings
from xopen import xopen

from foretree.errors import InputError
from foretree.readers.report import Report

BLOCK_BYTES = 1 << 23
MAX_LINE_LENGTH = 1 << 24
HEAD_LINES = 50
FRAME, STDIN = "the data frame", "standard input"
BOM = "\ufeff"
UNDECODABLE = "\N{REPLACEMENT CHARACTER}"
WRONG_ENCODING = "bytes that are not text in this encoding"
HAS_NUL = "a NUL character; if the file is UTF-16, give --encoding utf-16"
STRAY_CHARACTERS = {UNDECODABLE: WRONG_ENCODING, "\0": HAS_NUL}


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
        self.name, self.stream, self._report = name, stream, report
        self.encoding_is_known = encoding is not None
        self._texts = _decoded(stream, encoding or "utf-8")

    @cached_property
    def head(self) -> list[str]:
        """The first lines, which are still to be read."""
        first = next(self._texts) + next(self._texts, "")
        self._texts = chain([first], self._texts)
        return first.removesuffix("\n").split("\n", HEAD_LINES)[:HEAD_LINES]

    def text(self) -> str:
        return "".join(self._texts)

    def blocks(self) -> Iterator[Block]:
        line, rest = 1, ""
        for text in self._texts:
            text = rest + text
            end = text.rfind("\n") + 1
            text, rest = text[:end], text[end:]
            if len(rest) > MAX_LINE_LENGTH:
                raise InputError(f"a line is longer than {MAX_LINE_LENGTH:,} characters")
            if text:
                # Files that were joined bring their byte order marks along.
                yield Block(line, text.removeprefix(BOM).replace("\n" + BOM, "\n"))
                line += text.count("\n")

    def broken(self, line: int, problem: str) -> None:
        if problem == WRONG_ENCODING and not self.encoding_is_known:
            # Going on would lose every item that has an accent in its name.
            raise InputError(
                f"line {line} is not UTF-8: name the encoding, such as --encoding cp1252 for a "
                "Western spreadsheet, or give --encoding utf-8 to drop such rows"
            )
        self._report.add_broken(f"{self.name}:{line}", problem)


def arrow_copy(data: bytes) -> pa.Buffer:
    """For Arrow's threads. One that lets go of Python's memory during exit aborts the process."""
    return pa.scalar(data, pa.large_binary()).as_buffer()


def _decoded(stream: Any, encoding: str) -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(webencodings.IncrementalDecoder(encoding), True)
    text = ""
    while data := _decompressed(stream.read, BLOCK_BYTES):
        yield (text := decoder.decode(data))
    end = decoder.decode(b"", final=True)
    yield end if (end or text or "\n").endswith("\n") else end + "\n"


def _decompressed(read: Callable[[int], bytes], size: int) -> bytes:
    try:
        return read(size)
    except Exception as error:  # Each decompressor has errors of its own.
        raise InputError(str(error)) from error


@contextmanager
def open_source(
    path: Any, encoding: str | None, report: Report, advance: Callable[[int], object] = int
) -> Iterator[Source]:
    """Whatever goes wrong with the input inside the block is raised under the input's name.

    `advance` is told how many of a file's bytes are read. What is no path is a data frame.
    """
    if encoding and webencodings.lookup(encoding) is None:
        raise InputError(f"unknown encoding {encoding!r}: use a name such as cp1252 or shift_jis")
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else FRAME
    name = STDIN if name == "-" else name
    try:
        with ExitStack() as stack:
            if name != FRAME:
                file = sys.stdin.buffer if name == STDIN else stack.enter_context(io.FileIO(name))
                path = xopen(io.BufferedReader(_Metered(file, advance)), "rb", threads=0)
                _decompressed(path.peek, 1)
            yield Source(name, path, encoding, report)
    except (InputError, OSError, EOFError, pa.ArrowException) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


class _Metered(io.RawIOBase):
    """Having no name, it makes xopen go by the content."""

    def __init__(self, file: Any, advance: Callable[[int], object]) -> None:
        self._file, self._advance = file, advance
        vars(self).update(readable=file.readable, seekable=file.seekable, seek=file.seek)

    def readinto(self, buffer: Any) -> int:
        self._advance(size := self._file.readinto(buffer))
        return size
