"""A tracker's messages become session records, by the same rules as the rows of a file."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import Message

from foretree.errors import ForetreeError, InputError
from foretree.limits import MAX_ITEM_LENGTH
from foretree.readers.documents import as_document
from foretree.readers.fields import Chunk, item_lists
from foretree.readers.hygiene import Interpreter
from foretree.readers.layout import find_layout
from foretree.readers.names import URLS
from foretree.readers.options import Options
from foretree.readers.report import Broken, Report
from foretree.readers.row_filter import RowFilter
from foretree.records import ACTIONS, PURCHASE, Record
from foretree_stream.protocol.wire import MAX_MESSAGE_BYTES

KEY_FIELD = "@key"
"""The message's key, as a field."""
MAX_LISTED_ITEMS = 1_000
"""Each becomes a record with its own copy of the ids, so a longer list could fill the memory."""
FRAME_BYTES = 5
"""A Schema Registry's serialisers put a zero byte and a schema's id before each message."""


class RegistryUnavailable(ForetreeError):
    """The Schema Registry does not answer now, and may later."""


class Translation(NamedTuple):
    clicks: list[tuple[Message, Record]]
    links: set[tuple[str, str]]
    """Each user id that was seen together with another visitor id, and that visitor id."""
    dropped: Counter[tuple[str, ...]]
    broken: list[tuple[Message, str]]


class Translator:
    """`unframe` decodes the messages that name a schema."""

    def __init__(self, options: Options, unframe: Callable[[bytes], Any] | None = None) -> None:
        self._unframe = unframe
        if not (options.preset or (options.item and (options.visitor or options.session))):
            raise InputError("give --preset, or the fields with --item and --visitor or --session")
        self._layout = find_layout({}, options)
        if not options.site and self._layout.is_called("item", f"{URLS} amplitudepagelocation"):
            products = self._layout.preset.products.split("|")[0]
            raise InputError(
                "name your site with --site HOST: pages on other hosts are left out"
                + (products and f". For products, carts and orders give --item {products}")
            )
        self._interpreter = Interpreter(options, infers=False)
        self._columns = self._layout.preset.column_names()
        self._takes_key = any(name.startswith(KEY_FIELD) for name in self._layout.columns())

    def describe(self) -> dict[str, str]:
        return self._interpreter.describe(self._layout)

    def translate(self, messages: Sequence[Message]) -> Translation:
        documents, broken = {}, []
        for number, message in enumerate(messages):
            try:
                documents[number] = self._decode(message)
            except Broken as problem:
                broken.append((number, str(problem)))
        if not documents:
            return Translation([], set(), Counter(), [(messages[n], why) for n, why in broken])
        rows = RowFilter(Chunk([*documents.values()], np.fromiter(documents, int)), self._layout)
        self._interpreter.keep_clicks(rows)
        links = {(user, visitor) for visitor, user in rows.links}
        problems = [(messages[n], why) for n, why in sorted(broken + rows.broken)]
        return Translation(_clicks(rows, messages), links, rows.dropped, problems)

    def _decode(self, message: Message) -> dict[str, Any]:
        value = message.value() or b""
        if len(value) > MAX_MESSAGE_BYTES:
            raise Broken(f"longer than {MAX_MESSAGE_BYTES:,} bytes")
        text = value.decode(errors="replace")
        if value.startswith(b"\0"):
            document = as_document(self._unframed(value))
        elif self._columns and not text.lstrip().startswith("{"):
            if len(fields := text.split("\t")) < len(self._columns):
                raise Broken(f"{len(fields)} fields where the preset has {len(self._columns)}")
            document = dict(zip(self._columns, fields))
        else:
            document = as_document(text)
        if item_lists([document], self._layout)[0] > MAX_LISTED_ITEMS:
            raise Broken(f"lists more than {MAX_LISTED_ITEMS:,} items")
        if self._takes_key:
            key = message.key() or b""
            is_framed = self._unframe and key.startswith(b"\0")
            document[KEY_FIELD] = self._unframed(key) if is_framed else key.decode(errors="replace")
        return document

    def _unframed(self, message: bytes) -> Any:
        if self._unframe:
            return self._unframe(message)
        if not message[FRAME_BYTES:].startswith(b"{"):
            raise Broken("begins like Avro or Protobuf: give --schema-registry URL")
        return message[FRAME_BYTES:].decode(errors="replace")


def written_at(message: Message) -> float:
    milliseconds = message.timestamp()[1]
    return milliseconds / 1000 if milliseconds > 0 else time.time()


def _clicks(rows: RowFilter, messages: Sequence[Message]) -> list[tuple[Message, Record]]:
    """A record for each item, but one for all the items of a purchase."""
    clicks = []
    roles = ("item", "action", "session", "visitor", "user", "time", "id", "transaction")
    columns = zip(rows.lines.tolist(), *(rows[role].to_pylist() for role in roles), strict=True)
    for number, listed in groupby(columns, itemgetter(0)):
        message, order = messages[number], None
        for place, (_, item, action, session, visitor, user, at, id, bought) in enumerate(listed):
            if order and action == PURCHASE:
                order.items.append(item)
                continue
            # Neither the items of one message nor the lines of one order are copies of each other.
            id = f"{item}/{id}" if bought else f"{place}/{id}" if id and place else id
            record = Record(
                [item],
                session or None,
                visitor or None,
                at if "time" in rows.layout else written_at(message),
                id[:MAX_ITEM_LENGTH] or None,
                action=ACTIONS[action],
                user=user or None,
            )
            order = record if action == PURCHASE else None
            clicks.append((message, record))
    return clicks


def account(translation: Translation, report: Report) -> None:
    report.kept += len(translation.clicks)
    report.add_dropped(translation.dropped)
    for message, problem in translation.broken:
        report.add_broken(f"partition {message.partition()}, offset {message.offset()}", problem)
