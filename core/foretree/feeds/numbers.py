"""Numbers as people write them: `1,299.50`, `1.299,50`, `$19` and `19.99 EUR`."""

import re
from collections.abc import Iterable

from foretree.errors import InputError
from foretree.readers.report import Broken

_CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹₩₽₺₴]|[A-Z]{3}|(?:kr|Fr|лв)\.?|zł|Kč|Ft|lei)"
_MONEY = re.compile(rf"(?:{_CURRENCY}\s*)?(.*?)(?:\s*{_CURRENCY})?", re.S)
_SPACING = "'\N{RIGHT SINGLE QUOTATION MARK} \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"([-+]?)(\d*|[1-9]\d{{0,2}}(?:[{other}{_SPACING}]\d{{2,3}})*[{other}{_SPACING}]\d{{3}})"
        rf"(?:[{mark}](\d+))?([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_FOR_PROGRAMS = re.compile(r"[-+\d.]+( ?[A-Z]{3})?")
"""With a currency's sign, as in `1.299 €`, a number follows some country's custom instead."""
MAX_NUMBER_LENGTH = 40


def read_number(text: str, mark: str, is_money: bool) -> float | None:
    """None if `text` is no number with that decimal mark."""
    if len(text) > MAX_NUMBER_LENGTH:
        return None
    if is_money and (money := _MONEY.fullmatch(text)):
        text = money[1]
    found = _BY_DECIMAL_MARK[mark].fullmatch(text.replace("\N{MINUS SIGN}", "-"))
    if not found or not (found[2] or found[3]):
        return None
    sign, whole, fraction, exponent = found.groups("")
    return float(f"{sign}0{re.sub(r'[^0-9]', '', whole)}.{fraction}{exponent}")


def number_of(name: str, text: str, mark: str, is_money: bool) -> float:
    if (number := read_number(text, mark, is_money)) is None:
        raise Broken(f"{name!r} is a number, not {text!r:.60}")
    return number


def decimal_mark(name: str, texts: Iterable[str], is_money: bool, point_is_usual: bool) -> str:
    """The mark that the column's own numbers show. `1,299` alone shows nothing."""
    votes, doubtful = {".": 0, ",": 0}, []
    for text in texts:
        by_point, by_comma = (read_number(text, mark, is_money) for mark in votes)
        if by_point is None or by_comma is None:
            votes["."] += by_point is not None
            votes[","] += by_comma is not None
        elif by_point != by_comma and not (point_is_usual and _FOR_PROGRAMS.fullmatch(text)):
            doubtful.append(text)
    if doubtful and votes["."] == votes[","]:
        raise InputError(
            f"{doubtful[0]!r} in the column {name!r} can be read in two ways: give --decimal . "
            "or --decimal , for the mark before a fraction"
        )
    return max(votes, key=votes.__getitem__)
