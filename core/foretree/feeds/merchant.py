"""Google Merchant Center's product feeds: RSS or Atom, and tab-separated text."""

import html
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from xml.parsers import expat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import webencodings

from foretree.catalogue.entries import AVAILABLE, CATEGORY, ITEM
from foretree.errors import InputError
from foretree.feeds.sheet import Sheet
from foretree.readers.report import Broken
from foretree.readers.source import BLOCK_BYTES, MAX_LINE_LENGTH, UNDECODABLE, Source

PUBLIC = (
    "title link image_link brand color size gender age_group material pattern condition gtin mpn"
)
PRIVATE = ["cost_of_goods_sold", *(f"custom_label_{n}" for n in range(5))]
"""Shops keep margins and campaign names in their labels."""
SALE_DATES = "sale_price_effective_date"
ATTRIBUTES = {
    "availability": AVAILABLE,
    "product_type": CATEGORY,
    "item_group_id": "group",
    **{name: name for name in [*PUBLIC.split(), "price", "sale_price"]},
    **{name: f"_{name}" for name in PRIVATE},
}
FIELDS = {"id", "google_product_category", SALE_DATES, *ATTRIBUTES}
TEXT = {*PUBLIC.split(), *(f"_{name}" for name in PRIVATE[1:]), SALE_DATES}

_PRODUCT_TAG = re.compile(r"<(/?)(?:item|entry)(?:\s[^<>]*)?>|<!\[CDATA\[|<!--")
_ESCAPE = re.compile(r"&(amp|gt|lt|quot|apos|#\d{1,6});")
_CLOSINGS = {"<![CDATA[": "]]>", "<!--": "-->"}


def field_name(column: str) -> str:
    """A text feed may say `image link` for `image_link`."""
    return column.lower().removeprefix("g:").replace(" ", "_")


def is_feed(columns: Sequence[str]) -> bool:
    """By fields that Google requires. A table with its own `category` is the shop's own."""
    fields = set(map(field_name, columns))
    return {"id", "link", "availability"} <= fields and not fields & {CATEGORY, ITEM}


def is_xml(source: Source) -> bool:
    return _start(source).startswith("<")


def as_attributes(feed: pa.Table, item: str | None) -> pa.Table:
    """The feed's fields under the catalogue's names."""
    fields = dict(zip(map(field_name, feed.column_names), feed.columns))
    if (item := field_name(item or "id")) not in fields:
        raise InputError(f"the feed has no field {item!r}, only {', '.join(fields):.300}")
    columns = {ATTRIBUTES[name]: column for name, column in fields.items() if name in ATTRIBUTES}
    if (standard := fields.get("google_product_category")) is not None:
        own = columns.get(CATEGORY, standard)
        columns[CATEGORY] = pc.if_else(pc.equal(own, ""), standard, own)
    if SALE_DATES in fields:
        columns[SALE_DATES] = fields[SALE_DATES]
    return pa.table({ITEM: fields[item], **columns})


def apply_sales(sheet: Sheet, now: datetime) -> None:
    """`price` becomes what a customer pays now, and `list_price` the price before any sale."""
    columns = sheet.columns
    sale = columns.pop("sale_price", None)
    if SALE_DATES in columns:
        sheet.convert(SALE_DATES, lambda dates: _is_within(dates, now), pa.bool_())
        is_on = columns.pop(SALE_DATES).fill_null(True)
        sale = None if sale is None else pc.if_else(is_on, sale, None)
    if "price" in columns:
        columns["list_price"] = columns["price"]
        if sale is not None:  # Google allows no price of zero, so that means no sale.
            columns["price"] = pc.if_else(
                pc.greater(sale, 0).fill_null(False), sale, columns["price"]
            )


def read_xml(source: Source, encoding: str | None, item: str | None) -> tuple[pa.Table, np.ndarray]:
    """Each product is parsed alone, so a stray `&` costs one. No entity is ever expanded."""
    wanted, products, lines = FIELDS | {field_name(item or "id")}, [], []
    for line, text in _products(source, encoding):
        try:
            products.append(_parse_product(text, wanted))
            lines.append(line)
        except Broken as problem:
            source.broken(line, str(problem))
    names = dict.fromkeys(name for product in products for name in product) or wanted
    cells = {name: [product.get(name, "") for product in products] for name in names}
    return pa.table(cells, pa.schema(dict.fromkeys(cells, pa.string()))), np.array(lines, np.int64)


def _is_within(dates: str, now: datetime) -> bool:
    try:
        start, end = (text.strip() for text in dates.split("/"))
        end += "" if "T" in end else "T23:59:59"
        first, last = (
            time if time.tzinfo else time.replace(tzinfo=UTC)
            for time in map(datetime.fromisoformat, (start, end))
        )
    except ValueError:
        raise Broken(f"{SALE_DATES} is two ISO 8601 times and a slash, not {dates!r:.60}") from None
    return first <= now <= last


def _start(source: Source) -> str:
    return webencodings.decode(source.stream.peek(200)[:200], "utf-8")[0].lstrip()


def _products(source: Source, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Each product's element with its line. A feed may well be one line, so lines are no help."""
    # True UTF-16 has a byte order mark. .NET declares it also for text that is saved as UTF-8.
    declared = re.match(r"(?i)<\?xml[^>]*encoding=[\"'](?!utf-16)([\w-]+)", _start(source))
    encoding = encoding or (declared[1] if declared else "utf-8")
    if webencodings.lookup(encoding) is None:
        raise InputError(f"unknown encoding {encoding!r}: name it with --encoding")
    decoder = webencodings.IncrementalDecoder(encoding, "replace")
    text, line, is_last = "", 1, False
    while not is_last:
        data = source.stream.read(BLOCK_BYTES)
        is_last = len(data) < BLOCK_BYTES
        text += decoder.decode(data, final=is_last)
        done = 0
        for start, end in _product_spans(text, is_last):
            line += text.count("\n", done, start)
            yield line, text[start:end]
            line += text.count("\n", start, end)
            done = end
        text = text[done:]
        if len(text) > MAX_LINE_LENGTH:
            raise InputError(f"no <item> or <entry> ends in {MAX_LINE_LENGTH:,} characters")
    if not re.search(r"</(rss|feed|rdf:RDF)\s*>", text):
        source.broken(line, "no </rss> or </feed> at the end: it is cut short, or no product feed")


def _product_spans(text: str, is_last: bool) -> Iterator[tuple[int, int]]:
    start, at = None, 0
    while tag := _PRODUCT_TAG.search(text, at):
        at = tag.end()
        if closing := _CLOSINGS.get(tag[0]):
            if (at := text.find(closing, at)) < 0:
                break
        elif tag[1]:
            if start is not None:
                yield start, at
            start = None
        else:
            if start is not None:  # It was never closed, which its parser will report.
                yield start, tag.start()
            start = tag.start()
    if is_last and start is not None:
        yield start, len(text)


def _parse_product(text: str, wanted: set[str]) -> dict[str, str]:
    """The first value of each field. What is nested, such as a shipping price, is passed over."""
    if UNDECODABLE in text:
        raise Broken("bytes that are not text in the feed's encoding: name it with --encoding")
    fields: dict[str, str] = {}
    open_tags: list[dict[str, str]] = []
    pieces: list[str] = []

    def start(_: str, attributes: dict[str, str]) -> None:
        open_tags.append(attributes)
        pieces.clear()

    def end(tag: str) -> None:
        attributes, name = open_tags.pop(), tag.rpartition(":")[2]
        # Atom has an `id` of its own, which gives way to Google's.
        if len(open_tags) == 1 and name in wanted and (name not in fields or tag == "g:id"):
            # Shops often escape text twice, or inside CDATA. A link's `&copy=` is no escape.
            value = _ESCAPE.sub(lambda found: html.unescape(found[0]), "".join(pieces))
            fields[name] = value.strip() or attributes.get("href", "")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = pieces.append
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise Broken(f"bad XML ({expat.ErrorString(error.code)})") from None
    return fields
