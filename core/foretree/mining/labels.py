"""Items as people can read them in a diagram: short, decoded, and never two alike."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, count, takewhile
from unicodedata import east_asian_width
from urllib.parse import unquote

NON_ASCII_ESCAPES = re.compile(r"(?:%[89a-f][0-9a-f])+", re.IGNORECASE)


def readable(item: str) -> str:
    """With percent-encoded letters spelled out. ASCII escapes stay, since `%2F` is not `/`."""

    def decoded(escapes: re.Match[str]) -> str:
        text = unquote(escapes[0], errors="surrogateescape")
        return text if text.isprintable() else escapes[0]

    return NON_ASCII_ESCAPES.sub(decoded, item)


def labels(items: Iterable[str], room: int) -> dict[str, str]:
    """A label of its own for each item, about as wide as `room` Latin letters."""
    texts = {item: readable(item) for item in items}
    alike = defaultdict(list)
    for item, text in texts.items():
        alike[_shortened(text, room)].append(item)
    found: dict[str, str] = {}
    for shared, group in alike.items():
        # Where the ends are alike, show the part in which the items begin to differ.
        common = takewhile(
            lambda letters: len({*letters}) == 1, zip(*map(texts.__getitem__, group))
        )
        start = len(list(common)) - room // 3
        for item in group:
            label = _excerpt(texts[item], start, room) if len(group) > 1 else shared
            numbered = (f"{label[: room - 4]} ({number})" for number in count(2))
            found[next(each for each in chain([label], numbered) if each not in found)] = item
    return {item: label for label, item in found.items()}


def _shortened(text: str, room: int) -> str:
    """URLs mostly differ at their ends, so most of the room goes there."""
    room = _letters_that_fit(text, room)
    return text if len(text) <= room else f"{text[: room // 4]}…{text[room // 4 - room + 1 :]}"


def _excerpt(text: str, start: int, room: int) -> str:
    room = _letters_that_fit(text, room)
    rest = f"…{text[start:]}" if start > 0 and len(text) > room else text
    return rest if len(rest) <= room else f"{rest[: room - 1]}…"


def _letters_that_fit(text: str, room: int) -> int:
    is_wide = any(east_asian_width(letter) in "WF" for letter in text)
    return room * 4 // 7 if is_wide else room
