"""Text logs. Each kind is a regular expression whose groups are its columns."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.errors import InputError
from foretree.readers.fields import Chunk
from foretree.readers.options import Options
from foretree.readers.presets import PRESETS
from foretree.readers.source import Source

W3C_FIELDS = "#Fields:"
UNKNOWN = "not in the common or combined log format, nor in another known one (see --log-pattern)"
LOG_LINE = re.compile(r'\[\d[^\[\]]{15,40}\] +"| HTTP/\d')
"""In any format: taken for session lines, a log would have its addresses stored as items."""
_SHAPES = {"status": r"\d{3}", "time_local": r"\S+ \S+", "remote_addr": r"\S+"}


def read_log(source: Source, options: Options) -> Iterator[Chunk]:
    pattern, names = _pattern(source.head, options), None
    problem = "does not fit --log-pattern" if options.log_pattern else UNKNOWN
    for block in source.blocks():
        lines = pc.utf8_rtrim(pa.array(block.lines(), pa.string()), " ")
        # A W3C log names its fields, and names them again whenever they change.
        changes = np.flatnonzero(pc.starts_with(lines, W3C_FIELDS))
        for start, end in pairwise(sorted({0, *changes.tolist(), len(lines)})):
            if start in changes:
                names, problem = str(lines[start]).split()[1:], "not as the #Fields line says"
                pattern = _w3c_pattern(len(names), "\t" if "\t" in block.text else " ")
            parsed = pc.extract_regex(part := lines[start:end], pattern)
            numbers = block.first_line + np.arange(start, end)
            is_row = np.array(pc.match_substring_regex(part, r"^\s*[^#\s]"))
            for number in numbers[is_row & np.array(parsed.is_null())].tolist():
                source.broken(number, problem)
            is_row &= np.array(parsed.is_valid())
            columns = [pc.utf8_trim(column, '"') for column in parsed.filter(is_row).flatten()]
            yield Chunk(pa.table(columns, names or [f.name for f in parsed.type]), numbers[is_row])


def _pattern(head: list[str], options: Options) -> str:
    if options.log_pattern:
        return _nginx_pattern(options.log_pattern)
    known = [preset.pattern for preset in PRESETS.values() if preset.pattern]
    fitting = max(known, key=lambda p: pc.sum(pc.match_substring_regex(head, p)).as_py())
    return (options.preset and PRESETS[options.preset].pattern) or fitting


def _w3c_pattern(width: int, delimiter: str) -> str:
    value = f'"(?:[^"]|"")*"|[^{delimiter}]*'
    return "^" + delimiter.join(f"(?P<field{n}>{value})" for n in range(width)) + "$"


def _nginx_pattern(log_format: str) -> str:
    """From the format itself, or from the whole `log_format` directive."""
    if log_format.lstrip().startswith(("log_format ", "'")):
        words = re.findall(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""", log_format)
        log_format = "".join(map("".join, words)).replace('\\"', '"')
    log_format = re.sub(r"\$uri\$is_args\$(args|query_string)", "$request_uri", log_format)
    parts = re.split(r"\$\{?(\w+)\}?", log_format.replace(r"\t", "\t").strip())
    if len(parts) == 1:
        raise InputError("--log-pattern takes an nginx log_format, such as '$remote_addr ...'")
    pattern = re.escape(parts[0])
    for place, (name, after) in enumerate(zip(parts[1::2], parts[2::2])):
        shape = r'(?:[^"\\]|\\.)*' if after.startswith('"') else r"(?:\S+, )+\S+|.*?"
        group = "?:" if name in parts[1::2][:place] else f"?P<{name}>"
        pattern += f"({group}{_SHAPES.get(name, shape)}){re.escape(after)}"
    return f"^{pattern}$"
