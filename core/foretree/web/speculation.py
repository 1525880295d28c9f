"""A plan as Speculation Rules, for a site that does without the script."""

import json
import re

from foretree.web.actions import LABELLED_LINKS, MARKED_LINKS
from foretree.web.prefetching import Page, Tiers

Json = dict[str, object]

_PATTERN_SYNTAX = re.compile(r"[\\:*?+(){}]")


def speculation_rules(tiers: Tiers) -> dict[str, list[Json]]:
    """Rules that fetch those of the pages to which the visitor's document has a plain link."""
    groups = [(tiers.pages, "immediate"), (tiers.hover, "moderate")]
    rules = {"prefetch": [_rule(pages, eagerness) for pages, eagerness in groups if pages]}
    if surest := [page for page in tiers.pages if page.prerender]:
        rules["prerender"] = [_rule(surest, "immediate")]
    return rules


def _rule(pages: list[Page], eagerness: str) -> Json:
    plain_label = {"not": {"selector_matches": LABELLED_LINKS}}
    named = [_link_to(page.item) for page in pages if page.named]
    conditions = [
        {"or": [_link_to(page.item) for page in pages]},
        {"not": {"selector_matches": MARKED_LINKS}},
        {"or": [plain_label, *named]},
    ]
    return {"where": {"and": conditions}, "eagerness": eagerness}


def _link_to(page: str) -> Json:
    """Any link to the page, unless the document marks some link to it as not to be fetched."""
    link = f"[href$={json.dumps(page)}]"
    marked = f":root:has({link}:is([data-no-prefetch],[data-no-prefetch] *,[data-method])) *"
    wanted = {"href_matches": _url_pattern(page), "relative_to": "document"}
    return {"and": [wanted, {"not": {"selector_matches": marked}}]}


def _url_pattern(page: str) -> dict[str, str]:
    """A pattern that left out `search` would also match `?add-to-cart=1` on the same path."""
    path, _, query = (_PATTERN_SYNTAX.sub(r"\\\g<0>", part) for part in page.partition("?"))
    return {"pathname": path.removesuffix("/") + "{/}?", "search": query}
