"""Which pages are safe to fetch before anyone clicks, and when each is fetched."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from foretree.errors import InputError
from foretree.records import Prediction
from foretree.web.actions import decoded, is_action_url
from foretree.web.urls import Dropped, Site

THRESHOLD = 0.15
BUDGET = 3
REMEMBERED_PAGES = 20_000

Objection = Literal["not a page", "query", "denied", "action"]
Reason = Objection | Literal["unlikely", "budget"]


class Page(Struct, omit_defaults=True):
    """`score` is the chance that the page is opened next, if it is among the likely ones.

    `reason` says why it is not fetched at once. `named` means that the site's owner allowed this
    very path, so a link's label does not count against it.
    """

    item: str
    score: float | None = None
    reason: Reason | None = None
    prerender: bool = False
    named: bool = False


class Tiers(NamedTuple):
    pages: list[Page]
    """To fetch at once."""
    hover: list[Page]
    """To fetch when a link to them is hovered over or touched."""
    left_out: list[Page]


class PrefetchPolicy:
    """Allows canonical paths that are no action.

    `denied` and `allowed` are the site's own globs. A path that both match is denied.
    """

    def __init__(
        self,
        keep_query: Iterable[str] = (),
        denied: Iterable[str] = (),
        allowed: Iterable[str] = (),
    ) -> None:
        # Only a parameter that was allowed by name is known to be harmless.
        self._site = Site(keep_query=set(keep_query) - {"*"})
        self._denied, self._allowed = list(map(_glob, denied)), list(map(_glob, allowed))
        self.objection = lru_cache(REMEMBERED_PAGES)(self._objection)

    def allows(self, item: str) -> bool:
        return self.objection(item) is None

    def tiers(
        self,
        likely: Iterable[Prediction],
        known: Iterable[str] = (),
        threshold: float = THRESHOLD,
        budget: int = BUDGET,
        prerender: float | None = None,
    ) -> Tiers:
        """Sort pages into tiers. The `likely` ones come likeliest first, each with its chance."""
        tiers = Tiers([], [], [])
        chances: dict[str, float | None] = dict(likely)
        chances |= {item: None for item in known if item not in chances and self.allows(item)}
        for item, chance in chances.items():
            if objection := self.objection(item):
                tiers.left_out.append(Page(item, chance, objection))
                continue
            page = Page(item, chance, named=any(each in self._allowed for each in _spellings(item)))
            if chance is None:
                tiers.hover.append(page)
            elif chance < threshold or len(tiers.pages) == budget:
                page.reason = "unlikely" if chance < threshold else "budget"
                tiers.hover.append(page)
            else:
                page.prerender = not tiers.pages and prerender is not None and chance >= prerender
                tiers.pages.append(page)
        return tiers

    def _objection(self, item: str) -> Objection | None:
        try:
            page = self._site.page(item)
        except Dropped:
            return "not a page"
        if page != item:
            return "query" if page.split("?")[0] == item.split("?")[0] else "not a page"
        if _matches(item, self._denied):
            return "denied"
        return "action" if is_action_url(item) and not _matches(item, self._allowed) else None


def other_spelling(page: str) -> str:
    """`/dir` for `/dir/` and the reverse. Servers redirect from one to the other."""
    path, mark, query = page.partition("?")
    return (path[:-1] if path.endswith("/") else f"{path}/") + mark + query


def _spellings(item: str) -> tuple[str, str]:
    return (text := decoded(item).lower()), other_spelling(text)


def _matches(item: str, globs: list[str]) -> bool:
    return any(fnmatchcase(text, glob) for text in _spellings(item) for glob in globs)


def _glob(text: str) -> str:
    if not text.startswith(("/", "*")):
        raise InputError(f"{text!r} can match no path: write it like '/account/*'")
    return decoded(text).lower()
