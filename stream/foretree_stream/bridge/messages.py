"""A tracker's messages become session records, by the same rules as the rows of a file."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from confluent_kafka import Message

from foretree.errors import InputError
from foretree.limits import MAX_ITEM_LENGTH
from foretree.readers import columns
from foretree.readers.documents import decode_json, item_of, to_rows
from foretree.readers.hygiene import Interpreter
from foretree.readers.options import Options
from foretree.readers.report import Broken, Report
from foretree.readers.row_filter import RowFilter
from foretree.records import Record
from foretree_stream.protocol.wire import MAX_MESSAGE_BYTES

KEY_FIELD = "@key"
"""The message's key, as a field."""
MAX_LISTED_ITEMS = 1_000
"""Each becomes a record with its own copy of the ids, so a longer list could fill the memory."""


class Translation(NamedTuple):
    clicks: list[tuple[Message, Record]]
    links: set[tuple[str, str]]
    """Each user id that was seen together with another visitor id, and that visitor id."""
    dropped: Counter[str]
    broken: list[tuple[Message, str]]


class Translator:
    def __init__(self, options: Options) -> None:
        if not (options.preset or (options.item and (options.visitor or options.session))):
            raise InputError("give --preset, or the fields with --item and --visitor or --session")
        self._layout = columns.find_layout([], options, only_these=False)
        if not options.site and columns.is_called(self._layout, "item", columns.URL_NAMES):
            raise InputError("name your site with --site HOST: pages on other hosts are left out")
        self._interpreter = Interpreter(options, infers=False)
        self._takes_tsv = options.preset == "snowplow"
        self._takes_key = KEY_FIELD in columns.used_columns(self._layout)

    def describe(self) -> dict[str, str]:
        return self._interpreter.describe(self._layout)

    def translate(self, messages: Sequence[Message]) -> Translation:
        documents, broken = [], []
        for number, message in enumerate(messages):
            try:
                documents.append((number, self._decode(message)))
            except Broken as problem:
                broken.append((number, str(problem)))
        if not documents:
            return Translation([], set(), Counter(), [(messages[n], why) for n, why in broken])
        sieve = RowFilter(to_rows(documents, self._layout))
        self._interpreter.name_owners(sieve)
        links = _links(sieve)  # From every kind of event: it is `identify` that tells of a login.
        self._interpreter.keep_clicks(sieve)
        problems = [(messages[n], why) for n, why in sorted(broken + sieve.broken)]
        return Translation(_clicks(sieve, messages), links, sieve.dropped, problems)

    def _decode(self, message: Message) -> dict[str, Any]:
        value = message.value() or b""
        if len(value) > MAX_MESSAGE_BYTES:
            raise Broken(f"longer than {MAX_MESSAGE_BYTES:,} bytes")
        document: dict[str, Any]
        if self._takes_tsv and not value.lstrip().startswith(b"{"):
            fields = value.decode(errors="replace").split("\t")
            if len(fields) < columns.SNOWPLOW_WIDTH:
                raise Broken(f"{len(fields)} fields where Snowplow has {columns.SNOWPLOW_WIDTH}")
            document = {name: fields[at] for name, at in columns.SNOWPLOW_POSITIONS.items()}
        else:
            document = decode_json(value)
        items = item_of(document, self._layout)
        if isinstance(items, list) and len(items) > MAX_LISTED_ITEMS:
            raise Broken(f"lists more than {MAX_LISTED_ITEMS:,} items")
        if self._takes_key:
            document[KEY_FIELD] = (message.key() or b"").decode(errors="replace")
        return document


def written_at(message: Message) -> float:
    milliseconds = message.timestamp()[1]
    return milliseconds / 1000 if milliseconds > 0 else time.time()


def _links(sieve: RowFilter) -> set[tuple[str, str]]:
    pairs = zip(sieve["user"].to_pylist(), sieve["visitor"].to_pylist(), strict=True)
    return {(user, visitor) for user, visitor in pairs if user and visitor and user != visitor}


def _clicks(sieve: RowFilter, messages: Sequence[Message]) -> list[tuple[Message, Record]]:
    clicks = []
    is_timed, previous, place = "time" in sieve.layout, -1, 0
    fields = (sieve[role].to_pylist() for role in ("item", "session", "visitor", "time", "id"))
    for number, item, session, visitor, at, id in zip(sieve.lines.tolist(), *fields, strict=True):
        # The items that one message lists must not pass for copies of each other.
        previous, place = number, place + 1 if number == previous else 0
        id = f"{place}/{id}"[:MAX_ITEM_LENGTH] if id and place else id
        at = at if is_timed else written_at(messages[number])
        record = Record([item], session or None, visitor or None, at, id or None)
        clicks.append((messages[number], record))
    return clicks


def account(translation: Translation, report: Report) -> None:
    report.kept += len(translation.clicks)
    report.dropped += translation.dropped
    for message, problem in translation.broken:
        report.add_broken(f"partition {message.partition()}, offset {message.offset()}", problem)
