"""Times as people and programs write them, to epoch seconds. A time with no zone is in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import dateutil.parser
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.errors import InputError
from foretree.limits import MAX_TIME
from foretree.readers.report import Broken

DAY_FIRST, MONTH_FIRST, SPREADSHEET = "day-first", "month-first", "spreadsheet"
TICKS_PER_SECOND = {"seconds": 1.0, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
NEXT_UNIT = 1e11
"""Epoch seconds reach this in the year 5138, and milliseconds passed it in 1973."""

SPREADSHEET_EPOCH_DAYS = 25_569
SPREADSHEET_DAYS = (30_000, 60_000)
"""The years 1982 to 2064 as a spreadsheet's serial numbers."""

_NUMBER = re.compile(r"\d+(\.\d*)?([eE]\+?\d\d?)?", re.ASCII)
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+\d\d")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)\b(.*)")
_LOG_TIME = re.compile(r"\[?(\d\d/[A-Za-z]{3}/\d{4}):([^\]]*)\]?")
_UNCLEAR = "day and month are unclear in {!r}: give --time-format day-first or month-first"


class TimeParser:
    """Settles what one value leaves open by looking at its column, and never guesses."""

    def __init__(self, time_format: str | None) -> None:
        known = (DAY_FIRST, MONTH_FIRST, SPREADSHEET, *TICKS_PER_SECOND)
        if time_format and time_format not in known and "%" not in time_format:
            raise InputError(f"--time-format is a strptime pattern or one of {', '.join(known)}")
        self._format = time_format or ""

    def parse_regular(self, column: pa.Array) -> np.ndarray | None:
        """All at once, if the whole column is numbers, ISO 8601 or an access log's times."""
        is_typed, first = column.type != pa.string(), column[:1].cast(pa.string())[0].as_py()
        if not is_typed and ("%" in self._format or _COMPACT.fullmatch(first)):
            return None
        try:
            if is_typed:
                seconds = np.array(column).astype("M8[us]").astype(np.int64) / 1e6
            elif _NUMBER.fullmatch(first):
                if pc.any(pc.match_substring(column, "E")).as_py():
                    return None
                seconds = self._from_numbers(column.cast(pa.float64()).to_numpy())
            elif _LOG_TIME.fullmatch(first):
                seconds = _from_log_times(column)
            else:
                zone = "UTC" if re.search("[Z+-]", first[11:]) else None
                seconds = column.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy() / 1e6
        except pa.ArrowInvalid:
            return None
        doubtful = not self._format and SPREADSHEET_DAYS[0] < seconds[0] < SPREADSHEET_DAYS[1]
        return None if doubtful or not ((seconds >= 0) & (seconds <= MAX_TIME)).all() else seconds

    def settle(self, values: list[str]) -> None:
        """Raise if the column can be read in two ways."""
        if self._format:
            return
        dates = [date for date in map(_DATE.match, values) if date and _is_unclear(date)]
        day_first = any(int(date[1]) > 12 for date in dates)
        if dates and day_first == any(int(date[3]) > 12 for date in dates):
            raise InputError(_UNCLEAR.format(dates[0][0][:40]))
        if dates:
            self._format = DAY_FIRST if day_first else MONTH_FIRST
        numbers = [float(value) for value in values if _NUMBER.fullmatch(value)]
        low, high = SPREADSHEET_DAYS
        if numbers and low < min(numbers) and max(numbers) < high:
            raise InputError(
                f"the time {numbers[0]:g} may be a spreadsheet's count of days: "
                f"give --time-format {SPREADSHEET} or --time-format seconds"
            )

    def parse(self, text: str) -> float:
        if not text:
            raise Broken("no time")
        if _ROUNDED.fullmatch(text):
            raise Broken(f"a spreadsheet has rounded the time {text}")
        try:
            if "%" in self._format or _COMPACT.fullmatch(text) or not _NUMBER.fullmatch(text):
                moment = self._moment(text)
                seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            else:
                seconds = float(self._from_numbers(np.array(float(text))))
        except (ValueError, ArithmeticError):
            raise Broken(f"{text[:40]!r} is not a time (see --time-format)") from None
        if not 0 <= seconds <= MAX_TIME:
            raise Broken(f"the time {text[:40]} is not between 1970 and 2106")
        return seconds

    def _from_numbers(self, numbers: np.ndarray) -> np.ndarray:
        if self._format == SPREADSHEET:
            return np.round((numbers - SPREADSHEET_EPOCH_DAYS) * 86_400, 3)
        if self._format in TICKS_PER_SECOND:
            return numbers / TICKS_PER_SECOND[self._format]
        ticks = np.array(list(TICKS_PER_SECOND.values()))
        return numbers / ticks[np.searchsorted(NEXT_UNIT * ticks[:-1], numbers, "right")]

    def _moment(self, text: str) -> datetime:
        if "%" in self._format:
            return datetime.strptime(text, self._format)
        if date := _DATE.match(text):
            if _is_unclear(date) and self._format not in (DAY_FIRST, MONTH_FIRST):
                raise Broken(_UNCLEAR.format(text[:40]))
            day, month = (date[3], date[1]) if self._format == MONTH_FIRST else (date[1], date[3])
            year = date[4] if len(date[4]) == 4 else datetime.strptime(date[4], "%y").year
            text = f"{year}-{month:0>2}-{day:0>2}{date[5]}"
        elif logged := _LOG_TIME.fullmatch(text):
            text = f"{logged[1]} {logged[2]}"
        with suppress(ValueError):
            return datetime.fromisoformat(text.removesuffix(" UTC"))
        text = re.sub(r"(GMT|UTC)(?=[+-])|(?<=[ TC][+-]\d{4}) [(A-Z].*", "", text[:80])
        # dateutil takes what is missing from a default, so two defaults show an incomplete date.
        one, other = (
            dateutil.parser.parse(text, default=datetime(year, n, n), tzinfos=_known_zone)
            for year, n in ((2000, 1), (2004, 3))
        )
        if one != other or not re.search(r"\d{4}", text):
            raise ValueError(text)
        return one


def _from_log_times(column: pa.Array) -> np.ndarray:
    """HAProxy writes milliseconds and no zone, where other servers write a zone."""
    whole = pc.replace_substring_regex(column, r"\.\d+$", " +0000")
    fractions = pc.replace_substring_regex(column, r"^[^.]*", "0").cast(pa.float64())
    seconds = pc.strptime(whole, "%d/%b/%Y:%H:%M:%S %z", "s").cast(pa.int64())
    return np.add(seconds, fractions)


def _is_unclear(date: re.Match[str]) -> bool:
    """Dates with dots have the day first wherever they are used."""
    return date[2] != "." and int(date[1]) != int(date[3])


def _known_zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise ValueError(f"{name} names more than one zone")
    return offset or 0
