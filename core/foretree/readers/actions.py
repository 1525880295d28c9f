"""What a visitor did, from the name of the event. Names are without case and punctuation."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.errors import InputError
from foretree.readers.names import plain
from foretree.readers.options import Options
from foretree.readers.row_filter import RowFilter
from foretree.records import ACTIONS, CART, PURCHASE, VIEW
from foretree.web.urls import Dropped

PAGE_VIEWS = {"page", "pageview", "pageviewed", "pageload", "view", "mpwebpageview"}
EVENTS = {
    VIEW: "views viewed viewitem viewproduct viewcontent productview productviewed viewedproduct "
    "detail detailpageview click clicks pv",
    CART: "cart carts addtocart addedtocart addcart addtobasket productadded productaddedtocart",
    PURCHASE: "purchase purchases purchased purchasecomplete buy order orders ordercompleted "
    "completedorder placedorder orderedproduct checkoutcompleted transaction transactionitem",
}
KNOWN = {name: action for action, names in EVENTS.items() for name in names.split()} | {"": VIEW}
TRACKERS_OWN = {"track", "identify", "pageping", "pageleave", "sessionstart", "userengagement"}
NEVER = re.compile("impression|refund|cancel|remove|^return|viewitemlist|listviewed|promotion")
"""Events that are dropped even among names that are otherwise unknown."""


class ActionReader:
    """Once any event has a known name, only those that name an action are kept."""

    def __init__(self, options: Options, infers: bool) -> None:
        self._chosen = set(map(plain, options.event))
        self._is_strict = not infers
        pairs = [pair.rpartition("=") for pair in ",".join(options.action).split(",") if pair]
        if unknown := [action for *_, action in pairs if action not in ACTIONS]:
            raise InputError(f"an action is one of {', '.join(ACTIONS)}, not {unknown[0]!r}")
        self._mapped = {plain(event): ACTIONS.index(action) for event, _, action in pairs}
        self.forced = self._mapped.pop("", None)

    def read(self, rows: RowFilter) -> None:
        """Drop the other events, and give the rest their actions."""
        is_item = rows.layout.get("event") == rows.layout["item"]
        if "event" in rows and (self._chosen or self._mapped or not is_item):
            known = self._known(rows)
            rows["action"] = rows["event"]
            rows.convert("action", lambda event: self._action(event, known), to=pa.uint8())
        else:
            ordered = np.array(pc.not_equal(rows["transaction"], "")) & (not rows.has_urls())
            found = np.where(ordered, PURCHASE, VIEW) if self.forced is None else self.forced
            rows["action"] = pa.array(np.full(rows.count, found, np.uint8))
        if "quantity" in rows:
            none = pc.match_substring_regex(rows["quantity"], r"^[-(\x{2212}]|^0([.,]0*)?$")
            rows.drop(pc.and_(none, pc.equal(rows["action"], PURCHASE)), Dropped("refund"))
        if "transaction" in rows:  # An order that was sent twice counts once.
            bought = pc.equal(rows["action"], PURCHASE)
            rows["transaction"] = order = pc.if_else(bought, rows["transaction"], "")
            rows["id"] = pc.if_else(pc.equal(order, ""), rows["id"], order)

    def _known(self, rows: RowFilter) -> dict[str, int]:
        """The names that count here. Among products, a page view counts if it has an item."""
        named = rows["event"].filter(pc.not_equal(rows["item"], "")).unique().to_pylist()
        events, view = set(map(plain, named)) - {""}, plain(rows.layout.preset.page_view)
        known = dict.fromkeys({view} & events | {""} if view else PAGE_VIEWS & events, VIEW)
        if not (of_pages := rows.has_urls()):
            known |= KNOWN
        self._is_strict |= bool(
            self._mapped or events & {*known, *TRACKERS_OWN} or (view and of_pages)
        )
        is_settled = self._is_strict or self._chosen or self.forced is not None
        if not is_settled and len(events) > 1 and all(map(str.isdecimal, events)):
            raise InputError(
                f"the events have codes, such as {', '.join(sorted(events)[:5])}: say what they "
                f"mean, as in --action {min(events)}=view, or take all as one with --action view"
            )
        return known

    def _action(self, event: str, known: dict[str, int]) -> int:
        name = plain(event.removesuffix(".0"))
        action = self._mapped.get(name, known.get(name) if self.forced is None else self.forced)
        is_never = name in TRACKERS_OWN or NEVER.search(name)
        is_other = self._chosen or is_never or (action is None and self._is_strict)
        if is_other and name not in (*self._chosen, *self._mapped):
            raise Dropped("other event", event)
        return KNOWN.get(name, VIEW) if action is None else action
