import json

import pytest

from foretree import Model
from foretree.errors import InputError
from foretree.readers import read
from foretree.records import CART, PURCHASE, VIEW

VISIT = [("a", "view"), ("a", "cart"), ("a", "purchase"), ("b", "purchase")]


@pytest.fixture
def actions(write):
    """Each session as pairs of an item and its action, and the report."""

    def actions(content, **options):
        if not isinstance(content, str):
            content = "\n".join(map(json.dumps, content))
        reading = read(write(content, "export"), **options)
        return [
            list(zip(r.items, r.action if type(r.action) is list else [r.action] * len(r.items)))
            for r in reading.records()
        ], reading.report

    return actions


def table(view, cart, purchase, other):
    events = [(view, "a"), (cart, "a"), (other, "c"), (purchase, "a"), (purchase, "b")]
    return "user,event,sku\n" + "".join(f"u,{event},{item}\n" for event, item in events)


@pytest.mark.parametrize(
    "names",
    [
        ("view_item", "add_to_cart", "purchase", "refund"),
        ("Product Viewed", "Product Added", "Order Completed", "Product Added to Wishlist"),
        ("view", "addtocart", "transaction", "rating"),
        ("clicks", "carts", "orders", "remove_from_cart"),
    ],
)
def test_a_trackers_names_give_actions_and_every_other_event_is_dropped_by_name(actions, names):
    sessions, report = actions(table(*names))
    assert (sessions, report.dropped) == ([VISIT], {"other event": 1})
    assert f"other events: {names[3]!r} (1)" in str(report)


def test_a_files_own_codes_are_refused_until_they_are_mapped(actions):
    with pytest.raises(InputError, match="--action 1=view"):
        actions(table(1, 5, 2, 3))
    assert actions(table(1, 5, 2, 3), action={1: "view", 5: "cart", 2: "purchase"})[0] == [VISIT]
    assert actions(table(1, 5, 2, 3), action="1=view,5=cart,2=purchase")[0] == [VISIT]
    with pytest.raises(InputError, match="one of view, cart, purchase, not 'buy'"):
        actions(table(1, 5, 2, 3), action="2=buy")


def test_a_track_call_in_a_table_goes_by_its_event(actions):
    assert actions("user,type,event,sku\nu,track,Product Added,a\n")[0] == [[("a", "cart")]]


def test_unknown_names_are_views_but_for_those_that_undo_one(actions):
    sessions, _ = actions(table("play", "pause", "seek", "Order Refunded"))
    assert sessions == [[(item, "view") for item, _ in VISIT]]


@pytest.mark.parametrize("content", ["a b\n", "session,item\n1,a\n1,b\n"])
def test_a_file_of_one_kind_takes_its_action_from_the_flag(actions, content):
    assert actions(content, action="purchase")[0] == [VISIT[2:]]


def test_each_invoice_is_one_order_and_returns_are_dropped(actions):
    sessions, report = actions(
        "InvoiceNo,StockCode,Quantity,InvoiceDate,CustomerID\n"
        "1,a,6,2010-12-01 08:26,7\n1,b,1,2010-12-01 08:27,7\n1,a,2,2010-12-01 08:27,7\n"
        "2,c,1,2010-12-01 08:28,7\nC3,a,-6,2010-12-01 09:00,7\n4,d,1,2010-12-01 09:01,\n"
    )
    assert sessions == [VISIT[2:], [("c", "purchase")], [("d", "purchase")]]
    assert report.dropped == {"refund": 1, "duplicate": 1}


def ga4(second, name, *items, order=None):
    return {
        "event_name": name,
        "event_timestamp": 1_706_709_600 + second,
        "user_pseudo_id": "v",
        "event_params": [{"key": "page_location", "value": {"string_value": "https://s.example/"}}],
        "ecommerce": {"transaction_id": order or "(not set)"},
        "items": [{"item_id": item, "item_name": "x"} for item in items],
    }


def test_a_purchase_that_is_sent_twice_is_one_order_and_two_purchases_are_two(actions):
    events = [
        ga4(0, "page_view"),
        ga4(1, "view_item", "a"),
        ga4(2, "add_to_cart", "a"),
        ga4(3, "purchase", "a", "b", order="1"),
        ga4(4, "purchase", "a", "b", order="1"),
        ga4(5, "purchase", "c", order="2"),
        ga4(6, "refund", "c", order="2"),
    ]
    sessions, report = actions(events, item="items.item_id")
    assert sessions == [VISIT, [("c", "purchase")]]
    assert report.dropped == {"duplicate": 2, "other event": 2}
    assert actions(events)[0] == [[("/", "view")]]
    assert actions(events[1:])[0] == sessions


def test_choosing_events_needs_a_column_of_them(actions):
    with pytest.raises(InputError, match="--column event=NAME"):
        actions("user,sku,what\nu,a,x\n", event="x")
    sessions, _ = actions("user,sku,what\nu,a,x\nu,b,y\n", event="x", column="event=what")
    assert sessions == [VISIT[:1]]


def test_a_model_stores_the_actions_of_a_file(write):
    model = Model().fit(read(write(table("view", "cart", "purchase", "refund"))))
    (visit,) = model.history("u")
    assert list(zip(visit.items, visit.actions)) == VISIT


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("exports/otto_sessions.jsonl", {}, {VIEW: 800, CART: 52, PURCHASE: 10}),
        ("shop/jdata.csv", {"action": ["1=view", "2=purchase"]}, None),
    ],
)
def test_public_shops_give_the_actions_that_their_files_name(data, name, options, counts):
    text = (data / name).read_text()
    codes = [row.split(",")[3] for row in text.splitlines()[1:]]
    counts = counts or {VIEW: codes.count("1"), PURCHASE: codes.count("2")}
    found = [code for batch in read(data / name, **options) for code in batch.actions.tolist()]
    assert {code: found.count(code) for code in set(found)} == counts
