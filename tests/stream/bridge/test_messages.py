import json

import pytest
from confluent_kafka import Message

from foretree.readers import Options, read
from foretree.records import Record
from foretree.web.addresses import hash_address
from foretree_stream.bridge.messages import Translator

SNOWPLOW = {
    "collector_tstamp": (3, "2024-01-31 10:00:09.000"),
    "event": (5, "page_view"),
    "event_id": (6, "e1"),
    "user_id": (12, "ann"),
    "domain_userid": (15, "cookie"),
    "page_url": (29, "https://www.shop.example/shoes?gclid=1"),
    "page_title": (30, '"Shoes, 7" heels'),
    "domain_sessionid": (123, "s1"),
    "derived_tstamp": (124, "2024-01-31 10:00:01.500"),
}


def as_tsv(**changes):
    fields = [""] * 131
    for name, (position, value) in SNOWPLOW.items():
        fields[position] = changes.get(name, value)
    return "\t".join(fields)


def as_json(**changes):
    return json.dumps({name: value for name, (_, value) in SNOWPLOW.items()} | changes)


def translate(values, key=None, **options):
    messages = [Message(value=value.encode(), key=key, timestamp=(1, 5_000)) for value in values]
    translation = Translator(Options(**options)).translate(messages)
    return [record for _, record in translation.clicks], translation


@pytest.mark.parametrize("form", [as_tsv, as_json])
def test_snowplow_page_views_are_clicks_on_a_topic_and_in_a_file(form, tmp_path):
    values = [form(), form(event="page_ping"), form(page_url="https://shop.example/a.pdf"), "x"]
    records, translation = translate(values, preset="snowplow", site=["shop.example"])
    assert records == [Record(["/shoes"], "s1", "cookie", 1706695201.5, "e1", user="ann")]
    assert translation.links == {("ann", "cookie")}
    assert translation.dropped == {("other event", "page_ping"): 1, ("asset",): 1}
    assert len(translation.broken) == 1
    (tmp_path / "events").write_text("\n".join(values))
    assert list(read(tmp_path / "events").sessions()) == [["/shoes"]]


def test_the_key_can_be_the_visitor_and_the_time_defaults_to_the_messages():
    records, _ = translate(['{"a": {"b": "007"}}'], key=b"203.0.113.9", item="a.b", visitor="@key")
    assert records == [Record(["007"], None, hash_address("203.0.113.9"), 5.0)]


def test_the_items_that_one_message_lists_have_ids_of_their_own():
    value = '{"v": 1, "id": "m", "items": ["a", "a"]}'
    records, _ = translate([value], item="items", visitor="v", column=["id=id"])
    assert len({record.id for record in records}) == 2


@pytest.mark.parametrize(
    "value",
    [
        "",
        "null",
        "[" * 5_000,
        '{"v": 1, "i": "a", "t": "01/02/2024"}',
        '{"v": 1, "i": "a", "t": 1e999}',
        '{"v": 1, "i": [[]], "t": 1}',
        '{"v": 1, "i": %s, "t": 1}' % ("9" * 5_000),
        '{"v": "%s", "i": "a", "t": 1}' % ("v" * 3_000),
        '{"i": "a", "t": 1}',
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_message_is_broken_alone_or_among_others_and_stops_nothing(value):
    good, fields = '{"v": 1, "i": "a", "t": 1}', {"item": "i", "visitor": "v", "time": "t"}
    for values in ([value], [value, good], [good, value]):
        records, translation = translate(values, **fields)
        assert (len(records), len(translation.broken)) == (len(values) - 1, 1)


def test_a_segment_alias_links_the_earlier_id_to_the_user():
    alias = json.dumps({"type": "alias", "previousId": "phone", "userId": 4711})
    _, translation = translate([alias], preset="segment", site=["shop.example"])
    assert translation.links == {("4711", "phone")}


def test_an_alias_with_an_anonymous_id_links_both():
    alias = json.dumps({"type": "alias", "previousId": "old", "anonymousId": "new", "userId": "u"})
    _, translation = translate([alias], preset="segment", site=["shop.example"])
    assert translation.links == {("u", "old"), ("u", "new")}


def test_snowplows_anonymous_id_is_nobodys():
    nil = "00000000-0000-0000-0000-000000000000"
    value = as_json(domain_userid=None, domain_sessionid=None, user_id=None, network_userid=nil)
    records, translation = translate([value], preset="snowplow", site=["shop.example"])
    assert not records and "no session and no visitor" in translation.broken[0][1]


def test_segments_shop_events_are_actions_and_an_order_is_one_record():
    def track(event, **properties):
        return json.dumps(
            {"event": event, "anonymousId": "v", "timestamp": 1, "properties": properties}
        )

    lines = [{"product_id": "a"}, {"product_id": "b"}]
    values = [
        track("Product Viewed", product_id="a"),
        track("Product Added", product_id="a"),
        track("Product List Viewed", products=lines),
        track("Order Completed", order_id=7, products=lines),
        track("Order Refunded", order_id=7, products=lines),
        json.dumps({"type": "page", "anonymousId": "v", "timestamp": 1}),
    ]
    records, translation = translate(values, preset="segment", item="properties.product_id")
    found = [(record.action, record.items) for record in records]
    assert found == [("view", ["a"]), ("cart", ["a"]), ("purchase", ["a", "b"])]
    assert translation.dropped.total() == 5 and not translation.broken


def test_snowplows_shop_events_are_found_in_its_tsv():
    def event(kind, *ids):
        schema = "iglu:com.snowplowanalytics.snowplow.ecommerce/{}/jsonschema/1-0-0"
        contexts = [{"schema": schema.format("user"), "data": {"id": "not a product"}}]
        contexts += [{"schema": schema.format("product"), "data": {"id": id}} for id in ids]
        action = {"schema": schema.format("snowplow_ecommerce_action"), "data": {"type": kind}}
        fields = as_tsv(event="unstruct").split("\t")
        fields[52], fields[58] = (
            json.dumps({"schema": "iglu:a/b/c/1", "data": d}) for d in (contexts, action)
        )
        return "\t".join(fields)

    values = [event("product_view", "a"), event("list_view", "c"), event("transaction", "a", "b")]
    records, _ = translate(values, preset="snowplow", item="ti_sku")
    assert [(r.action, r.items) for r in records] == [("view", ["a"]), ("purchase", ["a", "b"])]


def test_no_messages_give_no_clicks():
    assert translate([], preset="segment", site=["shop.example"])[0] == []


def test_a_message_that_lists_too_many_items_is_broken():
    values = [json.dumps({"who": "v", "ids": [1] * count}) for count in (1_000, 1_001)]
    records, translation = translate(values, item="ids", visitor="who")
    assert len(records) == 1_000
    assert [why for _, why in translation.broken] == ["lists more than 1,000 items"]
