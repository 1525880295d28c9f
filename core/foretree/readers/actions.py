"""What a visitor did, from the name of the event. Names are without case and punctuation."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.errors import InputError
from foretree.readers.names import plain
from foretree.readers.options import Options
from foretree.readers.row_filter import RowFilter
from foretree.records import ACTIONS, CART, PURCHASE, VIEW
from foretree.web.urls import Dropped

PAGE_VIEWS = {"page", "pageview", "pageviewed", "pageload", "view"}
EVENTS = {
    VIEW: "views viewed viewitem viewproduct viewcontent productview productviewed viewedproduct "
    "detail detailpageview click clicks pv",
    CART: "cart carts addtocart addedtocart addcart addtobasket productadded productaddedtocart",
    PURCHASE: "purchase purchases purchased purchasecomplete buy order orders ordercompleted "
    "completedorder placedorder orderedproduct checkoutcompleted transaction transactionitem",
}
KNOWN = {name: action for action, names in EVENTS.items() for name in names.split()}
OTHERS = (
    "track identify alias pageping pageleave sessionstart userengagement impression impressions "
    "viewitemlist productlistviewed viewpromotion refund refunded orderrefunded ordercancelled "
    "return cancel removefromcart productremoved"
)
"""Events that are dropped even among names that are otherwise unknown."""


class ActionReader:
    """Once any event has a known name, only those that name an action are kept."""

    def __init__(self, options: Options, infers: bool) -> None:
        self._chosen = set(map(plain, options.event))
        self._is_strict = not infers
        self.forced: int | None = None
        self._mapped: dict[str, int] = {}
        for pair in ",".join(options.action).split(",") if options.action else ():
            event, _, action = pair.rpartition("=")
            if action not in ACTIONS:
                raise InputError(
                    f"--action takes {', '.join(ACTIONS)} or EVENT=ACTION, not {pair!r}"
                )
            if event:
                self._mapped[plain(event)] = ACTIONS.index(action)
            else:
                self.forced = ACTIONS.index(action)

    def read(self, rows: RowFilter) -> None:
        """Drop the other events, and give the rest their actions."""
        views = {plain(rows.layout.preset.page_view)} - {""}
        known = dict.fromkeys(views or PAGE_VIEWS, VIEW) | ({} if rows.has_urls() else KNOWN)
        is_item = rows.layout.get("event") == rows.layout["item"]
        if "event" in rows and (self._chosen or not is_item):
            # A tracker's other events have no item, and are not broken for that.
            events = rows["event"].filter(pc.not_equal(rows["item"], "")).unique().to_pylist()
            self._settle(set(map(plain, events)) - {""}, known, bool(views) and rows.has_urls())
            rows["action"] = rows["event"]
            rows.convert("action", lambda event: self._action(event, known), to=pa.uint8())
        else:
            ordered = np.array(pc.not_equal(rows["transaction"], "")) & (not rows.has_urls())
            found = np.where(ordered, PURCHASE, VIEW) if self.forced is None else self.forced
            rows["action"] = pa.array(np.full(len(rows), found, np.uint8))
        if "quantity" in rows:
            none = pc.match_substring_regex(rows["quantity"], r"^[-(\x{2212}]|^0([.,]0*)?$")
            rows.drop(pc.and_(none, pc.equal(rows["action"], PURCHASE)), Dropped("refund"))
        if "transaction" in rows:  # An order that was sent twice counts once.
            bought = pc.equal(rows["action"], PURCHASE)
            rows["transaction"] = order = pc.if_else(bought, rows["transaction"], "")
            rows["id"] = pc.if_else(pc.equal(order, ""), rows["id"], order)

    def _settle(self, events: set[str], known: dict[str, int], are_pages: bool) -> None:
        self._is_strict |= are_pages or bool(self._mapped or events & {*known, *OTHERS.split()[:7]})
        is_settled = self._is_strict or self._chosen or self.forced is not None
        if not is_settled and len(events) > 1 and all(map(str.isdecimal, events)):
            raise InputError(
                f"the events have codes, such as {', '.join(sorted(events)[:5])}: say what they "
                f"mean, as in --action {min(events)}=view, or take all as one with --action view"
            )

    def _action(self, event: str, known: dict[str, int]) -> int:
        name = plain(event.removesuffix(".0"))
        action = self._mapped.get(name, known.get(name) if self.forced is None else self.forced)
        if self._chosen or name in self._mapped:
            is_kept = name in self._chosen or name in self._mapped
        else:
            is_kept = name not in OTHERS.split() and (action is not None or not self._is_strict)
        if not is_kept:
            raise Dropped("other event", event)
        return KNOWN.get(name, VIEW) if action is None else action
