"""Which format an input has, judged by its content and then by its name."""

from collections.abc import Iterator

from foretree.errors import InputError
from foretree.readers import access_logs, delimited, documents, lines, parquet
from foretree.readers.columns import Rows, named_columns
from foretree.readers.options import Options
from foretree.readers.source import Source

BY_EXTENSION = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".log": "log"}
UNREADABLE = {
    b"PK\x03\x04": "a workbook or a zip archive: save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook: save it as CSV",
    b"BZh9": "compressed with bzip2: unpack it to standard input",
    b"\xfd7zX": "compressed with xz: unpack it to standard input",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it to standard input",
}


def find_format(source: Source, options: Options) -> str:
    magic = source.stream.peek(4)[:4]
    if magic in UNREADABLE:
        raise InputError(f"this is {UNREADABLE[magic]}")
    if magic == b"PAR1" or options.format == "parquet":
        return "parquet"
    head = [line.strip() for line in source.head if line.strip()]
    if not head:
        return "lines"
    if options.format:
        return options.format
    if head[0].startswith("```"):
        raise InputError("line 1 is a Markdown code fence: remove it, and the closing one")
    if head[0] in ("[", "{") or head[0].startswith("[{"):
        raise InputError("this is one JSON document, and JSON Lines has an event on each line")
    if any(line.startswith(("{", "[")) and line.endswith(("}", "]")) for line in head[:2]):
        return "jsonl"
    if delimited.find_header(source.head, options):
        return "csv"
    if any(map(access_logs.is_log_line, head)) and BY_EXTENSION.get(source.extension) != "csv":
        return "log"
    is_marked = head[0].startswith("@CONVERTED_FROM") or all(" -1 " in line for line in head)
    if is_marked or any(map(lines.is_spmf, head)):
        return "spmf"
    if all(line.count("::") == head[0].count("::") > 1 and " " not in line for line in head):
        raise InputError("its columns are separated by `::`: use commas or tabs, under a header")
    if source.extension in BY_EXTENSION:
        return BY_EXTENSION[source.extension]
    return "csv" if named_columns(options) or _looks_delimited(head) else "lines"


def read_rows(source: Source, format: str, options: Options) -> Iterator[Rows]:
    """The events of an input in any format but those with a session on each line."""
    match format:
        case "csv":
            return delimited.read_delimited(source, options)
        case "jsonl":
            return documents.read_json_lines(source, options)
        case "parquet":
            return parquet.read_parquet(source, options)
        case "log":
            return access_logs.read_access_log(source)
    raise InputError(f"unknown format {format!r}")


def _looks_delimited(head: list[str]) -> bool:
    """Taken for session lines, a table with no known header would be misread in silence."""
    if len(head) > 1 and all(line.count("\t") == head[0].count("\t") > 0 for line in head):
        return True
    return any(sum(mark in line for line in head) > len(head) / 2 for mark in ",;|")
