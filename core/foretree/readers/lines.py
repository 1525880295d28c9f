"""Files with one session on each line: items between spaces, or SPMF's sequence format."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.limits import MAX_ITEM_LENGTH
from foretree.readers.report import Report
from foretree.readers.sessions import as_lists, roll_over
from foretree.readers.source import STRAY_CHARACTERS, Block, Source

SPMF_METADATA = ("@", "#", "%")
_SPMF_MARKS = re.compile(r"(?<!\S)(-1|-2|<\d+>)(?!\S)")


def read_lines(source: Source, report: Report, spmf: bool, action: int) -> Iterator[pa.RecordBatch]:
    for block in source.blocks():
        text = _without_spmf_marks(source, block) if spmf else block.lines()
        lines = pc.utf8_trim_whitespace(pa.array(text, pa.string()))
        items = pc.utf8_split_whitespace(lines)
        keep = pc.binary_length(lines).to_numpy() > 0
        for row, problem in sorted(_problems(block, lines, items).items()):
            source.broken(block.first_line + row, problem)
            keep[row] = False
        if keep.any():
            items = items.filter(keep)
            report.kept += len(items)
            starts = roll_over(items.offsets.to_numpy()[:-1], len(items.values))
            actions = np.full(len(items.values), action, np.uint8)
            yield pa.record_batch(as_lists(starts, items=items.values, actions=actions))


def is_spmf(line: str) -> bool:
    words = line.split()
    return words[-1:] == ["-2"] and "-2" not in words[:-1]


def _problems(block: Block, lines: pa.Array, items: pa.ListArray) -> dict[int, str]:
    too_long = pc.greater(pc.utf8_length(items.values), MAX_ITEM_LENGTH)
    rows = pc.list_parent_indices(items).filter(too_long).to_pylist()
    problems = dict.fromkeys(rows, f"an item is longer than {MAX_ITEM_LENGTH:,} characters")
    for mark, problem in STRAY_CHARACTERS.items():
        if mark in block.text:
            rows = pc.indices_nonzero(pc.match_substring(lines, mark)).to_pylist()
            problems |= dict.fromkeys(rows, problem)
    return problems


def _without_spmf_marks(source: Source, block: Block) -> list[str]:
    lines = [""] * block.text.count("\n")
    for number, line in block.numbered_lines():
        if is_spmf(line):
            lines[number - block.first_line] = _SPMF_MARKS.sub("", line)
        elif not line.startswith(SPMF_METADATA):
            source.broken(number, "an SPMF line is one sequence that ends in -2")
    return lines
