import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from foretree import Model
from foretree.readers import Options, read
from foretree_stream.bridge import sorter, stage
from foretree_stream.bridge.messages import Translator
from foretree_stream.bridge.running import run_bridge
from foretree_stream.bridge.users import forget_user, link_key
from foretree_stream.log.kafka import KafkaUnavailable, Sender, ensure_topics
from tests.support import Server, foretree, unique_prefix, wait_for
from tests.support.clicks import as_csv, items_of, make_clicks

FIELDS = ["--item", "item", "--visitor", "visitor", "--session", "session", "--time", "time"]
SEGMENT = ["--preset", "segment", "--site", "shop.example", "--disorder", "0.5"]


def events(clicks, lateness):
    """The clicks as messages with no id, each up to `lateness` seconds late."""
    generator = random.Random(0)
    arriving = sorted(clicks, key=lambda click: click.time + generator.uniform(0, lateness))
    return [click._asdict() for click in arriving]


def by_visitor(records):
    """A stable sort, which keeps the order in which each visitor's clicks came."""
    return sorted(((r.visitor, r.time) for r in records), key=lambda click: click[0])


def segment(kind, path, second, **ids):
    known = {"type": kind, "timestamp": f"2024-01-31T10:00:{second:02}.000Z"}
    return {"properties": {"url": f"https://shop.example{path}?utm=1"}, **known, **ids}


def stored(server, events):
    server.wait_for(lambda: server.metric("foretree_events") == events, f"{events} events")
    assert server.stop() == 0
    return sorted(Model.load(server.state).sessions())


def test_a_file_whole_sessions_and_bridged_clicks_store_the_same(
    tracker, bridge, serve, brokers, tmp_path
):
    clicks, path = list(make_clicks(3_000)), tmp_path / "clicks.csv"
    path.write_text(as_csv(clicks))
    expected = sorted(items_of(clicks))
    assert sorted(Model(frozen=True).fit(read(path)).sessions()) == expected

    tracker.send(events(clicks, lateness=5))
    bridge(*FIELDS)
    assert stored(serve(), len(clicks)) == expected

    with unique_prefix(brokers) as other:
        foretree("replay", path, "--brokers", brokers, "--prefix", other)
        with Server(brokers, other, tmp_path / "other") as server:
            assert stored(server, len(clicks)) == expected


def test_processes_that_join_freeze_and_are_killed_neither_lose_nor_double_a_click(tracker, bridge):
    clicks = list(make_clicks(20_000))
    waiting, stopping = events(clicks, lateness=600), Event()
    flags = [*FIELDS, "--disorder", "600"]  # Some clicks are always held when a process dies.

    def trickle():
        while waiting:
            size = len(waiting) if stopping.wait(0.1) else 8
            tracker.send(waiting[:size], partitions=4)
            del waiting[:size]

    def wait_for_more(process):
        before = len(tracker.records())
        process.wait_for(lambda: len(tracker.records()) > before + 400, "more clicks")

    with ThreadPoolExecutor() as threads:
        sending = threads.submit(trickle)
        try:
            first, second = bridge(*flags), bridge(*flags)
            for process in (first, second):
                process.wait_for(lambda p=process: p.output.count("assigned") >= 2, "both groups")
            wait_for_more(first)
            first.pause()
            wait_for_more(second)
            first.resume()  # It wakes with clicks in hand that the other has since delivered.
            wait_for_more(first)
            first.kill()
            second.kill()
        finally:
            stopping.set()
        sending.result()

    # Later clicks of another visitor move time on, so that nobody waits out the disorder.
    end = {"item": "end", "visitor": "end", "time": clicks[-1].time + 3_600}
    last = bridge(*flags)

    def has_all():
        tracker.send([end] * 4, partitions=4)
        return len(ours()) >= len(clicks)

    def ours():
        return [record for record in tracker.records() if record.visitor != "end"]

    last.wait_for(has_all, "every click")
    assert last.stop() == 0
    assert by_visitor(ours()) == by_visitor(clicks)


def test_a_crowded_backlog_stays_in_order_while_partitions_wait_for_each_other(
    tracker, monkeypatch
):
    monkeypatch.setattr(sorter, "CROWDED", 300)
    monkeypatch.setattr(stage, "STEP_MESSAGES", 200)
    clicks, stopping = list(make_clicks(3_000)), Event()
    tracker.send(events(clicks, lateness=1))
    translator = Translator(Options(item="item", visitor="visitor", time="time"))
    with ThreadPoolExecutor() as threads:
        run = threads.submit(run_bridge, tracker.connection, tracker.topic, translator, 1, stopping)
        try:
            wait_for(lambda: len(tracker.records()) >= len(clicks) or run.done())
        finally:
            stopping.set()
    run.result()
    assert by_visitor(tracker.records()) == by_visitor(clicks)


def test_a_log_line_of_librdkafkas_right_after_an_assignment_does_no_harm(tracker, bridge):
    tracker.send([segment("page", "/a", 1, anonymousId="phone")])
    process = bridge(*SEGMENT, "--kafka", "debug=cgrp")
    process.wait_for(tracker.records, "the page view")
    assert process.stop() == 0


def test_a_segment_user_is_erased_with_all_they_did_before_the_login(tracker, bridge, serve):
    tracker.send(
        [
            segment("page", "/a", 1, anonymousId="phone"),
            segment("identify", "/a", 2, anonymousId="phone", userId="ann"),
            segment("page", "/b", 3, anonymousId="laptop", userId="ann"),
            b"\xff not JSON",
            segment("page", "/c", 4, anonymousId="other", userId="bob"),
        ]
    )
    process = bridge(*SEGMENT)
    process.wait_for(lambda: len(tracker.records()) == 3, "three page views")
    assert process.stop() == 0
    assert "Kept 3 clicks. Dropped 2: " in process.output
    assert "partition 0, offset 1: not JSON" in process.output

    server = serve()
    server.wait_for(lambda: server.metric("foretree_events") == 3, "three events")
    where = ["--brokers", tracker.connection.brokers, "--prefix", tracker.connection.prefix]
    assert "erasure: 3" in foretree("forget", "--user", "ann", *where).stdout
    assert stored(server, 1) == [["/c"]]
    assert forget_user(tracker.connection, "ann") == ["ann"]


def test_an_earlier_user_id_is_followed_and_a_refused_tombstone_is_an_error(tracker, monkeypatch):
    connection, topic = tracker.connection, tracker.connection.topics.users
    ensure_topics(connection, [topic])
    with closing(Sender(connection)) as sender:
        links = [("ann", "old account"), ("old account", "phone"), ("bob", "other")]
        sender.deliver(topic, [(v.encode(), link_key(user, v), -1) for user, v in links]).result()

    def limit(size):
        entry = ConfigEntry(
            "max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET
        )
        resource = ConfigResource("topic", topic, incremental_configs=[entry])
        connection.admin.incremental_alter_configs([resource])[resource].result()
        described = lambda: connection.admin.describe_configs([resource])[resource].result()  # noqa: E731
        wait_for(lambda: described()["max.message.bytes"].value == str(size))

    limit(20)
    with pytest.raises(KafkaUnavailable, match="too large"):
        forget_user(connection, "ann")
    limit(1 << 20)
    assert forget_user(connection, "ann") == ["ann", "old account", "phone"]
    assert forget_user(connection, "ann") == ["ann"]


def test_a_preview_shows_records_and_writes_nothing(tracker):
    tracker.send([segment("page", "/a", 1, anonymousId="v"), segment("track", "/", 2, userId="u")])
    shown = foretree("bridge", *tracker.flags, *SEGMENT, "--preview").stdout
    assert '{"items": ["/a"], "visitor": "v", "time": 1706695201.0}' in shown
    assert "Kept 1 click. Dropped 1: 1 other event." in shown
    assert not tracker.connection.partitions(f"{tracker.connection.prefix}.bridge.{tracker.topic}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give --preset"),
        (["--preset", "segment"], "--site HOST"),
        ([*FIELDS, "--topic", "no-such-topic"], "there is no topic no-such-topic"),
    ],
)
def test_a_bridge_that_could_not_work_says_why_at_once(tracker, flags, message):
    result = foretree("bridge", *tracker.flags, *flags, check=False)
    assert result.returncode == 1 and message in result.stderr
