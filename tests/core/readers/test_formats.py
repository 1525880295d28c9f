import json
import subprocess
import sys
from datetime import UTC, datetime
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet
import pytest

from foretree.errors import InputError
from foretree.limits import MAX_SESSION_LENGTH
from foretree.readers import read
from foretree.readers.hygiene import hash_address

BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"


def json_lines(*documents):
    return "\n".join(map(json.dumps, documents))


def logged(second, url, client="203.0.113.9", method="GET", status=200, agent=BROWSER, rest=""):
    when = f"[31/Jan/2024:10:00:{second:02} +0100]"
    return f'{client} - - {when} "{method} {url} HTTP/1.1" {status} 5 "-" "{agent}"{rest}\n'


def test_session_lines_keep_items_as_written(load):
    sessions, report = load("007 7\t/a?b  \n\n é -1\n" + "x" * 3000 + " y\nlast", "s.txt")
    assert sessions == [["007", "7", "/a?b"], ["é", "-1"], ["last"]]
    assert report.kept == 3 and "s.txt:4: an item is longer" in report.broken[0]


def test_a_no_break_space_separates_items(load):
    assert load("a\xa0b\xa0\n", "s.txt")[0] == [["a", "b"]]


def test_stray_bytes_stop_session_lines_and_not_a_log(load):
    with pytest.raises(InputError, match="line 2 is not UTF-8"):
        load(b"a b\ncaf\xe9 b\n", "s.txt")
    sessions, report = load((logged(1, "/a") + logged(2, "/é")).encode("cp1252"), "access.log")
    assert (sessions, report.dropped) == ([["/a"]], {"broken": 1})


def test_a_line_past_the_length_limit_rolls_over(load):
    sessions, _ = load("a " * (MAX_SESSION_LENGTH + 1), "s.txt")
    assert list(map(len, sessions)) == [MAX_SESSION_LENGTH, 1]


def test_an_endless_line_is_refused(load):
    with pytest.raises(InputError, match="a line is longer"):
        load("a" * 30_000_000, "s.txt")


def test_spmf_marks_and_metadata_are_no_items(load):
    sessions, report = load("@CONVERTED_FROM_TEXT\n1 -1 2 3 -1 -2\n<0> 4 -1 -2\n5 -1 6", "s.txt")
    assert sessions == [["1", "2", "3"], ["4"]]
    assert "s.txt:4" in report.broken[0]


def test_nested_fields_are_found_and_numbers_stay_as_written(load):
    content = (
        '{"user": {"id": 1}, "product": {"id": 1.10}, "ts": 2}\n'
        '{"user": {"id": "1"}, "product": {"id": 12345678901234567890123}, "ts": 1}\n'
        '{"user": \n'
        '{"user": {"id": 1}, "product": {"id": {"odd": true}}, "ts": 3}\n'
        '{"user": {"id": 1}, "product": {"id": "\\ud800"}, "ts": 3}\n' + "[" * 100_000
    )
    sessions, report = load(content, "events.jsonl")
    assert sessions == [["12345678901234567890123", "1.10"]]
    assert sorted(row.split(":")[1] for row in report.broken) == ["3", "4", "5", "6"]


def test_a_list_of_events_in_a_line_is_spread_over_rows(load):
    events = [{"aid": 5, "ts": 2000}, {"aid": 6, "ts": 1000}]
    assert load(json_lines({"session": 0, "events": events}), "e.jsonl")[0] == [["6", "5"]]


def test_a_file_of_one_line_is_one_event_even_if_it_lists_items(load):
    line = json_lines({"user_id": "u", "ts": 1, "items": [{"sku": "a"}, {"sku": "b"}]})
    assert load(line, "e.json", item="items.sku")[0] == [["a", "b"]]


def test_lines_that_list_items_are_whole_sessions(load):
    content = json_lines({"items": ["a", "b"]}, ["c", 4])
    assert load(content, "e.jsonl")[0] == [["a", "b"], ["c", "4"]]


def test_a_segment_export_needs_no_flags_and_a_resent_event_counts_once(load):
    def event(id, kind, path):
        properties = {"url": f"https://shop.example{path}", "product_id": "p1"}
        known = {"anonymousId": "a", "timestamp": f"2024-01-31T10:00:0{id}Z"}
        return {"messageId": id, "type": kind, "properties": properties, **known}

    home, track = event(1, "page", "/"), event(3, "track", "/b") | {"event": "Product Viewed"}
    content = json_lines(event(2, "page", "/b"), home, home, track)
    sessions, report = load(content, "e.json")
    assert sessions == [["/", "/b"]]
    assert report.dropped == {"duplicate": 1, "other event": 1}
    products = {"item": "properties.product_id", "event": ["Product Viewed"]}
    assert load(content, "e.json", **products)[0] == [["p1"]]


@pytest.mark.parametrize("nested", [False, True])
def test_parquet_keeps_its_types_and_names_rows_by_number(tmp_path, nested):
    times = [datetime(2024, 1, 31, 10, minute, tzinfo=UTC) for minute in (2, 1, 3)]
    ids = [7, 8, None]
    items = {"product": [{"id": id} for id in ids]} if nested else {"product_id": ids}
    table = pa.table({"user_id": ["u"] * 3, "ts": times, **items})
    pyarrow.parquet.write_table(table, tmp_path / "clicks")
    reading = read(tmp_path / "clicks")
    (record,) = reading.records()
    assert (record.items, record.visitor, record.time) == (["8", "7"], "u", times[1].timestamp())
    assert reading.report.broken[0].endswith("clicks:3: no item")


@pytest.mark.parametrize("others", [{}, {"tags": [["x"]] * 3}], ids=["flat", "nested"])
@pytest.mark.parametrize(
    ("ids", "items"),
    [
        ([7.0, 123456789012.0, float("nan")], ["7", "123456789012"]),
        ([7.0, float(2**53 + 1), float(2**60)], ["7"]),
        ([b"a", b"\xff", b"b"], ["a", "b"]),
        (pa.array([UUID(int=255).bytes, None, None], pa.uuid()), [str(UUID(int=255))]),
        (pa.array(["a", None, "b"]).dictionary_encode(), ["a", "b"]),
    ],
)
def test_parquet_ids_of_any_type_are_spelled_as_in_a_csv(tmp_path, others, ids, items):
    times = pa.array([1_706_709_600_000_000_001] * 3, pa.timestamp("ns"))
    never = pa.array([2**60] * 3, pa.timestamp("us"))
    table = {"user": ["u"] * 3, "item": ids, "ts": times, "expires": never, **others}
    pyarrow.parquet.write_table(pa.table(table), tmp_path / "clicks")
    assert list(read(tmp_path / "clicks").sessions()) == [items]


def test_a_parquet_map_is_read_by_its_keys(tmp_path):
    properties = pa.array([[("sku", "a")], [("sku", "b")]], pa.map_(pa.string(), pa.string()))
    table = pa.table({"session": [1, 1], "properties": properties})
    pyarrow.parquet.write_table(table, tmp_path / "clicks")
    assert list(read(tmp_path / "clicks").sessions()) == [["a", "b"]]


def test_a_log_gives_only_successful_page_views_by_people(write):
    log = [
        logged(2, "/b?token=1", status=304),
        logged(1, "/caf\\xC3\\xA9"),
        logged(3, "/style.css"),
        logged(4, "/gone", status=404),
        logged(5, "/old", status=301),
        logged(6, "/login", method="POST"),
        logged(7, "/b", agent="Googlebot/2.1"),
        logged(8, "/c", rest=' "prefetch;anonymous-client-ip"'),
        logged(9, "http://other.example/"),
        logged(9, "/cut")[:-30],
    ]
    reading = read(write("".join(log), "access.log.1"))
    (record,) = reading.records()
    assert record.items == ["/caf%C3%A9", "/b"]
    assert record.visitor == hash_address("203.0.113.9")
    assert record.time == datetime(2024, 1, 31, 9, 0, 1, tzinfo=UTC).timestamp()
    once = ["asset", "not a GET", "bot", "prefetch", "foreign host", "broken"]
    assert reading.report.dropped == {"failed or redirected": 2} | dict.fromkeys(once, 1)


def test_only_the_sites_own_proxy_is_believed_about_the_client(load):
    clients = ("198.51.100.1", "198.51.100.2")
    for peer, sessions in (("10.0.0.2", 2), ("203.0.113.9", 1)):
        log = "".join(logged(1, "/", peer, rest=f' "192.0.2.1, {ip}"') for ip in clients)
        assert len(load(log, "access.log")[0]) == sessions


def test_a_log_of_several_virtual_hosts_gives_the_named_site(load):
    log = "shop.example:443 " + logged(1, "/a") + "blog.example:443 " + logged(2, "/b")
    assert load(log, "access.log", site=["blog.example"])[0] == [["/b"]]


@pytest.mark.parametrize("delimiter", [" ", "\t"], ids=["IIS", "CloudFront"])
def test_a_w3c_log_gives_page_views_and_stores_no_address(write, delimiter):
    head = "#Version: 1.0\n#Fields: date time cs-method cs-uri-stem c-ip sc-status\n"
    rows = [f"2024-01-31 10:00:0{n} GET /{n} 203.0.113.9 {n}00\n" for n in (2, 4)]
    log = head + "".join(rows).replace(" ", delimiter)
    (record,) = read(write(log * 2, "u_ex240131")).records()
    assert (record.items, record.visitor) == (["/2", "/2"], hash_address("203.0.113.9"))


def test_a_bot_is_dropped_from_a_json_log_that_lists_its_headers(load):
    requests = [
        {"request": {"client_ip": "::1", "uri": uri, "headers": {"User-Agent": [agent]}}}
        for uri, agent in [("/a", BROWSER), ("/b", "Googlebot/2.1")]
    ]
    assert load(json_lines(*requests), "access.log")[0] == [["/a"]]


def test_reading_loads_no_compiler_and_its_options_no_table_library(write):
    program = (
        "import sys, foretree.readers; assert 'pyarrow' not in sys.modules\n"
        "assert list(foretree.readers.read('-').sessions()) == [['a', 'b']]\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], input=b"a b\n", check=True)


@pytest.mark.parametrize(
    ("name", "options", "rows", "sessions"),
    [
        ("exports/diginetica_semicolon.csv", {}, 3_000, 686),
        ("exports/ga4.csv", {"item": "name"}, 6, 5),
        ("exports/otto_sessions.jsonl", {}, 862, 20),
        ("exports/segment_pages.csv", {}, 1, 1),
        ("exports/sign_spmf.txt", {}, 100, 100),
        ("logs/apache-combined.log", {}, 10_000, None),
        ("logs/nasa-1995-08-01.tsv", {}, 30_969, None),
    ],
)
def test_public_files_load_alike_from_windows_and_every_row_is_accounted_for(
    data, load, name, options, rows, sessions
):
    path = data / name
    found, report = load(path.read_bytes(), path.name, **options)
    assert report.kept + report.dropped.total() == rows
    assert report.dropped["broken"] <= 1 and sessions in (None, len(found))
    from_windows = path.read_text(errors="replace").replace("\n", "\r\n").encode("utf-16")
    assert load(from_windows, path.name, **options)[0] == found


def test_nan_in_json_is_null_and_in_a_string_is_text(load):
    rows = [{"user": "u", "item": item, "price": float("-inf")} for item in ("NaN", float("nan"))]
    sessions, report = load(json_lines(*rows), "e.jsonl")
    assert sessions == [["NaN"]] and report.broken[0].endswith("2: no item")
