"""Which format an input has, judged by its content and then by its name."""

import re
from collections.abc import Iterator

from foretree.errors import InputError
from foretree.readers import access_logs, delimited, documents, frames, lines
from foretree.readers.fields import Chunk
from foretree.readers.headers import find_header
from foretree.readers.layout import named_columns
from foretree.readers.options import Options
from foretree.readers.source import FRAME, Source

BY_EXTENSION = {"csv": "csv", "tsv": "csv", "jsonl": "jsonl", "ndjson": "jsonl", "log": "log"}
NOT_DATA = {
    r"PK\x03\x04|\ufffd\ufffd\x11\u0871": "a workbook or an archive: save it as CSV, or unpack it",
    r".{257}ustar|\ufffd\x08": "a tar archive, or compressed twice: unpack it",
    r"SQLite format|ARROW1|Obj\x01|\ufffd[\x02-\x05]": "binary: export it as CSV or Parquet",
    r"version https://\S*(git-lfs|hawser)": "a Git LFS pointer: fetch the file with `git lfs pull`",
    r"\S*annex/objects/": "a git-annex pointer: fetch the file with `git annex get`",
    r"(?i)<(!doctype|html|\?xml)": "a web page or XML, not a table: did the download fail?",
    r"outs:$": "a DVC pointer: fetch the file with `dvc pull`",
    r"40[34]:? (Not Found|Forbidden)$": "an HTTP error, not a table: did the download fail?",
    r'[^{"]*(: |  \| |handled request\t)\{".*\}$': "JSON after other text: log the JSON alone",
    r"```": "in a Markdown code fence: remove its first and last lines",
    r"\d+::\d+::\S*$": "separated by `::`: use commas or tabs, under a header",
}
"""By their first lines, the files that would otherwise pass for session lines."""

_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst)$")


def find_format(source: Source, options: Options) -> str:
    if source.name == FRAME:
        return "frame"
    if source.stream.peek(4).startswith(b"PAR1") or options.format == "parquet":
        return "parquet"
    if not (head := [line.strip() for line in source.head if line.strip()]):
        return "lines"
    check_is_data(source)
    is_w3c = any(line.startswith(access_logs.W3C_FIELDS) for line in head)
    if is_w3c or options.format or options.log_pattern:
        return "log" if is_w3c else options.format or "log"
    by_name = BY_EXTENSION.get(_COMPRESSED.sub("", source.name.lower()).rpartition(".")[2])
    if format := documents.json_format(head):
        return format
    if find_header(source.head, options):
        return "csv"
    if any(access_logs.LOG_LINE.search(line[:2_000]) for line in head) and by_name != "csv":
        return "log"
    is_marked = head[0].startswith("@CONVERTED_FROM") or all(" -1 " in line for line in head)
    if is_marked or any(map(lines.is_spmf, head)):
        return "spmf"
    return by_name or ("csv" if named_columns(options) or _looks_delimited(head) else "lines")


def check_is_data(source: Source) -> None:
    first = next(filter(str.strip, source.head), "").strip()
    if what := next((what for start, what in NOT_DATA.items() if re.match(start, first)), None):
        raise InputError(f"this is {what}")


def read_chunks(source: Source, format: str, options: Options) -> Iterator[Chunk]:
    """The rows of an input in any format but those with a session on each line."""
    readers = {
        "csv": delimited.read_delimited(source, options),
        "jsonl": (documents.json_lines(source, block) for block in source.blocks()),
        "json": documents.read_json(source),
        "parquet": frames.read_parquet(source),
        "frame": frames.read_frame(source),
        "log": access_logs.read_log(source, options),
    }
    return (chunk for chunk in readers[format] if len(chunk.lines) or format == "csv")


def _looks_delimited(head: list[str]) -> bool:
    """Taken for session lines, a table with no known header would be misread in silence."""
    if len(head) > 1 and all(line.count("\t") == head[0].count("\t") > 0 for line in head):
        return True
    return any(sum(mark in line for line in head) > len(head) / 2 for mark in ",;|")
