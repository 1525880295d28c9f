"""Whether following a link may change something, judged by its URL, its labels and its markup.

A page that is wrongly taken for an action only loads at its usual speed, so a doubtful link
counts as an action.
"""

import re
import tomllib
import unicodedata
from importlib.resources import files
from urllib.parse import unquote

_WORDS = {
    kind: [entry.strip() for entry in entries.split(",")]
    for kind, entries in tomllib.loads(
        files(__package__).joinpath("action_words.toml").read_text("utf-8")
    ).items()
}


def plain_words(text: str, keep: str = "") -> str:
    """Lower-case letters without accents, with one space for each run of other characters."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c)[0] != "M")
    words = "".join(c if c.isalpha() or c in keep else " " for c in letters).split()
    return " ".join(words).lower()


def decoded(url: str) -> str:
    """Twice, as a proxy and the application behind it may each decode once."""
    return unquote(unquote(url))


def _any(*kinds: str, space: str = " ?", shortest: int = 1) -> str:
    entries = dict.fromkeys(plain_words(entry) for kind in kinds for entry in _WORDS[kind])
    choices = "|".join(entry for entry in entries if len(entry) >= shortest)
    return f"(?:{choices.replace(' ', space)})"


_COMMANDS, _FILLERS = ("commands", "name_commands"), ("fillers", "records")
_FILLER, _COMMAND = _any(*_FILLERS), _any(*_COMMANDS, "label_commands", "carts", "bags")
_OBJECT = f"(?:this|(?:the |my |your )?{_any('records')})"
ACTION_LABEL = "|".join(
    [
        _any("unspaced"),
        f"(?:^| ){_any('phrases')}(?: |$)",
        f"^{_any('verbs')}(?: |$)",
        f" {_any('verbs')}$",
        f"^(?:add|move) .* {_any('carts', 'bags')}$",
        "^(?:add|move|save|mark) (?:.* )?(?:to|as) ",
        "^mark .* (?:un)?read$",
        f"^{_any('name_commands')} (?!{_any('articles')} )",
        # "Read this post" opens the post, though /messages/7/read may mark one as read.
        f"^(?!read ){_any(*_COMMANDS, 'label_commands', 'record_commands')} {_OBJECT}(?: |$)",
        f"^(?:{_FILLER} )*(?:{_COMMAND}(?: |$)(?:{_FILLER}(?: |$))*){{1,3}}$",
    ]
)
"""Matches the `plain_words` of a label. Python and JavaScript read it alike."""
ACTION_SIGN = "|".join(_WORDS["signs"])
"""Matches a label that has no words."""

# URLs run words together, as in "showcart". Short fillers would match "cartel" and "silla" too.
_JOINED = f"(?:my|to|{_any(*_FILLERS, shortest=3)})"
_PADDING = rf"(?:{_JOINED} ?|\b{_FILLER} ){{0,3}}"
# "catalogoutlet" and "blogoffers" hold "logout" and "logoff" by accident.
_ACCIDENTS = "door|let|line|look|fit|put|reach|side|er|ic|road|shore"
_ENDING, _SESSION = _any("endings"), _any("sessions")
_CHANGE, _SETTING = _any("changes"), _any("settings")
_ACTION_URL = re.compile(
    "|".join(
        [
            _any("unspaced"),
            rf"{_any('phrases', space='')}(?!{_ACCIDENTS})|delete|checkout",
            rf"\b{_any('phrases', 'verbs', 'path_words', space='[ /]*')}\b",
            rf"\b{_any('verbs', *_COMMANDS)}{_JOINED}{{1,2}}\b",
            rf"{_any('carts')}(?:{_any(*_COMMANDS, 'verbs', 'cart_endings')}|{_JOINED})?\b",
            rf"/ {_any('path_starts')}\b",
            rf"/ {_PADDING}(?:{_any(*_COMMANDS, 'bags')} ?{_PADDING}){{1,2}} ?/",
            r"\b(?:to|my|your|shopping) ?bag\b",
            r"/ del /",
            rf"\b{_ENDING}[ /]*{_JOINED}? ?{_SESSION}\b|{_SESSION}[ /]*{_ENDING}\b",
            rf"\b(?:{_CHANGE}[ /]*{_SETTING}|{_SETTING}[ /]*{_CHANGE})\b",
            rf"/ {_SETTING} / (?:\w\w(?: \w\w)?|eur|usd|gbp|chf)(?: /)+$",
            rf"/ {_any('codes')} / (?:\w|/$)",
        ]
    )
)
_RECORD_COMMAND = re.compile(_any("label_commands", "record_commands"))
_COMMAND_THEN_ID = re.compile(rf"/{_any('label_commands')}/\d+/?$", re.I)
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SEGMENT_BREAK = re.compile(r"[/?&=;.]")

_ICONS = ",".join(
    f"[class*={name} i]" for name in ("logout", "log-out", "signout", "sign-out", "trash")
)
MARKED_LINKS = (
    "[rel~=nofollow i],[download],[role=button],[data-no-prefetch],[data-no-prefetch] *,"
    "[data-method],[data-turbo-method],[data-confirm],[data-turbo-confirm],[onclick*=confirm],"
    f"[hx-post],[hx-put],[hx-patch],[hx-delete],:is({_ICONS},:has({_ICONS}))"
)
"""A CSS selector for links whose markup says that they are no plain navigation."""


def _having(*attributes: str) -> str:
    tests = [("*=", "attribute_parts"), ("~=", "attribute_words"), ("=", "attribute_values")]
    return ",".join(
        f'[{name}{test}"{entry}"i]'
        for name in attributes
        for test, kind in tests
        for entry in _WORDS[kind]
    )


LABELLED_LINKS = f":is({_having('aria-label', 'title')},:has({_having('alt')}))"
"""A CSS selector for the commonest action labels. It sees attributes, but never a link's text."""


def is_action_url(url: str) -> bool:
    url = decoded(url)
    text = f" / {_SEGMENT_BREAK.sub(' / ', url)} / "
    spellings = (plain_words(each, keep="/") for each in {text, _CAMEL_CASE.sub(" ", text)})
    return any(map(_ACTION_URL.search, spellings)) or _acts_on_record(url)


def _acts_on_record(url: str) -> bool:
    """Whether the path ends in a record's id and a command: `/pin/7` or `/posts/my-trip/pin`."""
    if _COMMAND_THEN_ID.search(path := url.partition("?")[0]):
        return True
    *parents, last = path.strip("/").split("/")
    if not parents or parents[-1] in _WORDS["listings"]:
        return False
    follows_id = len(parents) > 1 or any(map(str.isdigit, parents[0]))
    return follows_id and bool(_RECORD_COMMAND.fullmatch(plain_words(last.partition(".")[0])))
