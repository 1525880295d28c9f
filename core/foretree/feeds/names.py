"""Which column names the item, and how items and attributes are spelled in the catalogue."""

import re
from collections.abc import Sequence
from functools import lru_cache

from foretree.catalogue.entries import ITEM
from foretree.catalogue.tables import usual_spelling
from foretree.errors import InputError
from foretree.readers.names import plain
from foretree.readers.report import Broken
from foretree.web.urls import Dropped, Site, host_of, is_url

ITEM_COLUMNS = ("itemid", "productid", "sku", "stockcode", "articleid", "id")
ODD_ITEM = r"(?i)^(/|https?://|\d(\.\d+)?e\+\d+$)"
"""Matches every item that `item_of` may change or refuse."""


def item_columns(names: Sequence[str], named: str | None) -> list[str]:
    """The columns that could name the item."""
    if named and named in names:
        return [named]
    for wanted in [[plain(named)]] if named else [[ITEM], ITEM_COLUMNS]:
        if found := [name for name in names if plain(name) in wanted]:
            return found
    return []


def attribute_names(names: Sequence[str], named: str | None) -> list[str]:
    """What each column is called in the catalogue."""
    found = item_columns(names, named)
    if len(found) > 1:
        raise InputError(f"{' and '.join(found)} could each name the item: choose with --item")
    if not found:
        missing = f"no column {named!r}" if named else "no column `item`: name one with --item"
        raise InputError(f"{missing}. The columns are {', '.join(names):.300}")
    renamed = [ITEM if name == found[0] else usual_spelling(name) for name in names]
    if twice := [name for name in renamed if name and renamed.count(name) > 1]:
        raise InputError(f"two columns are named {twice[0]!r}")
    return renamed


def item_of(text: str) -> str:
    """A page goes by its path, as it does in clicks."""
    if not is_url(text):
        if re.match(ODD_ITEM, text):
            raise Broken(f"a spreadsheet has rounded the item {text}: save the column as text")
        return text
    try:
        return _site(host_of(text)).page(text)
    except Dropped as reason:
        raise Broken(f"{text!r:.80} is no page: {reason}") from None


@lru_cache(maxsize=64)
def _site(host: str) -> Site:
    return Site([host] if host else [])
