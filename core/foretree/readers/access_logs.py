"""nginx and Apache access logs, in the common and combined formats."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.readers.columns import Layout, Rows
from foretree.readers.source import Source

_QUOTED = r'(?:[^"\\]|\\.)*'
_LINE = (
    r"^\s*(?:(?P<virtual_host>[\w.-]+)(?::\d+)? +)?(?P<client_ip>[^\s-]\S*) +\S+ +[^\[]+"
    r"\[(?P<time>[^\]]+)\] +"
    rf'"(?:(?P<method>[A-Z]+) (?P<url>{_QUOTED}?)(?: HTTP/[\d.]+)?|{_QUOTED})" +'
    r"(?P<status>\d{3}) +[\d-]+"
    rf'(?: +"{_QUOTED}" +"(?P<user_agent>{_QUOTED})"(?P<rest>.*)| [^"]*)?$'
)
_PRIVATE_ADDRESS = r"^(10\.|127\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.|::1$|f[cd]\w\w:|unix:)"
_FORWARDED_FOR = r'^ "(?:[^"]*, ?)?(?P<address>\d+\.\d+\.\d+\.\d+|[0-9a-f]*:[0-9a-f:]+)"'

LAYOUT: Layout = {
    "item": ("url",),
    "visitor": ("client_ip",),
    "time": ("time",),
    "status": ("status",),
    "method": ("method",),
    "host": ("virtual_host",),
    "agent": ("user_agent",),
    "purpose": ("rest",),
}


def is_log_line(line: str) -> bool:
    """In any format: taken for session lines, a log would have its addresses stored as items."""
    return re.search(r'\[\d[^\[\]]{15,40}\] +"| HTTP/\d', line[:500]) is not None


def read_access_log(source: Source) -> Iterator[Rows]:
    for block in source.blocks():
        lines = pa.array(block.lines(), pa.string())
        parsed = pc.extract_regex(lines, _LINE)
        for row in pc.indices_nonzero(parsed.is_null()).to_pylist():
            if lines[row].as_py().strip():
                source.broken(block.first_line + row, "not in the common or combined log format")
        numbers = block.first_line + np.flatnonzero(parsed.is_valid())
        parsed = parsed.drop_null()
        fields = {field.name: parsed.field(field.name) for field in parsed.type}
        fields["client_ip"] = _client(fields["client_ip"], fields["rest"])
        # Both servers log a byte outside ASCII as \xC3, where a URL has %C3.
        fields["url"] = pc.replace_substring(fields["url"], r"\x", "%")
        yield Rows(LAYOUT, fields, numbers)


def _client(peer: pa.Array, rest: pa.Array) -> pa.Array:
    """Behind the site's own proxy, the client is the address that this proxy forwarded for."""
    forwarded = pc.struct_field(pc.extract_regex(rest, _FORWARDED_FOR), "address")
    proxied = pc.and_(pc.match_substring_regex(peer, _PRIVATE_ADDRESS), forwarded.is_valid())
    return pc.if_else(proxied, forwarded, peer)
