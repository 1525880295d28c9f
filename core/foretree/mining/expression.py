"""Regular expressions over items, compiled to a position (Glushkov) automaton.

Each term of the expression is one bit, and a state is the set of terms that the last item may
have matched. That needs no table of states, so no expression can make one explode.
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from foretree.errors import InputError
from foretree.mining.queries import MAX_TERMS

START = 1
MAX_NESTING = 32
EXCERPT = 40

REPEAT = r"[*+?]|\{\d{1,9}(?:,\d{0,9})?\}"
BREAK = r'[\s()|\[\]"]'
# A bare word runs up to a break, less a repeat at its end. So `/a?b=1+2` is one item.
TOKEN = re.compile(
    rf'(?P<quoted>"(?:[^"\\]|\\.)*")|(?P<sign>\[\^|[()|\[\]"])|(?P<repeat>{REPEAT})'
    rf"|(?P<word>\S+?)(?!(?<=/)\*)(?=(?:{REPEAT})?(?:{BREAK}|$))"
)
BOUNDS = {"*": "0,", "+": "1,", "?": "0,1"}


class Term(NamedTuple):
    """A test of one item."""

    names: frozenset[str] = frozenset()
    prefixes: tuple[str, ...] = ()
    negated: bool = False

    def matches(self, name: str) -> bool:
        return (name in self.names or name.startswith(self.prefixes)) != self.negated


class Part(NamedTuple):
    """The terms with which a part of the expression can begin and end."""

    first: int = 0
    last: int = 0
    optional: bool = True


class Expression:
    """`follow[n]` has the terms that may come after bit n. A state in `final` is a match."""

    def __init__(self, text: str) -> None:
        self.terms: list[Term] = []
        self.follow = [0]
        self._text, self._tokens, self._at = text, list(TOKEN.finditer(text)), 0
        whole = self._choice(depth=0)
        if self._peek():
            self._fail("this closes no '('")
        self.final = self._join(Part(START, START, False), whole).last

    def masks(self, names: Sequence[str]) -> list[int]:
        """The terms that each name matches."""
        terms = list(enumerate(self.terms, 1))
        return [sum(term.matches(name) << bit for bit, term in terms) for name in names]

    def _choice(self, depth: int) -> Part:
        part = self._sequence(depth)
        while self._take("|"):
            first, last, optional = self._sequence(depth)
            part = Part(part.first | first, part.last | last, part.optional or optional)
        return part

    def _sequence(self, depth: int) -> Part:
        part = self._repeated(depth)
        while self._peek() not in ("", "|", ")"):
            part = self._join(part, self._repeated(depth))
        return part

    def _repeated(self, depth: int) -> Part:
        start = self._at
        copy = self._atom(depth)
        if self._kind() != "repeat":
            return copy
        low, comma, high = BOUNDS.get(self._peek(), self._peek()[1:-1]).partition(",")
        least, endless = int(low), bool(comma and not high)
        copies = max(least, 1) if endless else int(high or low)
        if copies < max(least, 1):
            self._fail("the upper bound must be at least 1, and no less than the lower")
        part = Part()
        for number in range(copies):
            if number:  # Each copy needs terms of its own, so the atom is read again.
                self._at = start
                copy = self._atom(depth)
            part = self._join(part, copy._replace(optional=copy.optional or number >= least))
        if endless:
            self._join(copy, copy)
        self._at += 1
        return part

    def _atom(self, depth: int) -> Part:
        opening = self._at
        if self._take("("):
            if depth == MAX_NESTING:
                self._fail(f"groups nest at most {MAX_NESTING} deep", opening)
            part = self._choice(depth + 1)
            if not self._take(")"):
                self._fail("this '(' is never closed", opening)
            return part
        if len(self.terms) == MAX_TERMS:
            self._fail(f"more than {MAX_TERMS} terms, counting repeats; a [set of items] is one")
        self.terms.append(self._set() if self._peek() in ("[", "[^") else self._item())
        self.follow.append(0)
        return Part(1 << len(self.terms), 1 << len(self.terms), False)

    def _set(self) -> Term:
        opening, negated = self._at, self._peek() == "[^"
        self._at += 1
        members = [self._item()]
        while not self._take("]"):
            if not self._peek():
                self._fail("this '[' is never closed", opening)
            members.append(self._item())
        names = frozenset(name for member in members for name in member.names)
        return Term(names, tuple(p for member in members for p in member.prefixes), negated)

    def _item(self) -> Term:
        kind, text = self._kind(), self._peek()
        if kind == "quoted":
            try:
                term = Term(frozenset([json.loads(text)]))
            except ValueError:
                self._fail("a quoted item is a JSON string: write \\\\ for a backslash")
        elif kind != "word":
            self._fail("this quote is never closed" if text == '"' else "expected an item")
        elif re.search(r"\*.|\.\+|^\^|[+?$]$", text) or (text[-1] == "." and text != "."):
            self._fail("put spaces between items, or quotes around an item with these signs")
        elif text == "." or text.endswith("/*"):
            term = Term(prefixes=(text[:-1],))
        else:
            term = Term(frozenset([text]))
        self._at += 1
        return term

    def _join(self, left: Part, right: Part) -> Part:
        for bit in range(len(self.follow)):
            if left.last >> bit & 1:
                self.follow[bit] |= right.first
        first = left.first | (right.first if left.optional else 0)
        last = right.last | (left.last if right.optional else 0)
        return Part(first, last, left.optional and right.optional)

    def _peek(self) -> str:
        return self._tokens[self._at][0] if self._at < len(self._tokens) else ""

    def _kind(self) -> str | None:
        return self._tokens[self._at].lastgroup if self._peek() else None

    def _take(self, sign: str) -> bool:
        taken = self._peek() == sign
        self._at += taken
        return taken

    def _fail(self, problem: str, token: int | None = None) -> NoReturn:
        token = self._at if token is None else token
        at = self._tokens[token].start() if token < len(self._tokens) else len(self._text)
        excerpt = re.sub(r"\s", " ", self._text[max(0, at - EXCERPT) : at + EXCERPT])
        pointer = " " * min(at, EXCERPT) + "^"
        raise InputError(
            f"bad expression at position {at + 1}: {problem}\n  {excerpt}\n  {pointer}"
        )
