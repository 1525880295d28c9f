import bz2
import gzip
import lzma
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from foretree.errors import InputError
from foretree.readers import read
from foretree.web.addresses import hash_address

TABLE = """\
user_id,item_id,timestamp
u1,007,2024-01-31 10:00:05
u2,café,2024-01-31 10:00:01
u1,7,2024-01-31 10:00:00
u2,NA,2024-01-31 10:10:00
u1,hat,2024-01-31 13:00:00
"""
SESSIONS = [["7", "007"], ["café", "NA"], ["hat"]]
HEADER, ROWS = TABLE.split("\n", 1)

SAVED_AS = {
    "plain": TABLE,
    "windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "old mac": TABLE.replace("\n", "\r"),
    "unicode text": TABLE.replace(",", "\t").encode("utf-16"),
    "semicolons": "sep=;\n" + TABLE.replace(",", ";"),
    "title": "Clicks, January\n\n" + TABLE,
    "words": "User ID, Item ID, Timestamp\n" + ROWS.replace(",", ", "),
    "quoted": '"' + TABLE.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "empty rows and columns": TABLE.replace("\n", ",\n\n") + ",,,\n",
    "joined files": TABLE.replace("u1,7,", f"{HEADER}\nu1,7,"),
    "spaces": TABLE.replace(" ", "T").replace(",", " "),
    "joined windows files": "\ufeff" + TABLE.replace("u1,7,", f"\ufeff{HEADER}\nu1,7,"),
    "aligned": TABLE.replace(" ", "T").replace(",", "   ").replace("\n", "  rating\n"),
    "gzip": gzip.compress(TABLE.encode(), mtime=0),
    "bzip2": bz2.compress(TABLE.encode()),
    "xz": lzma.compress(TABLE.encode()),
    "zstd": pa.compress(TABLE.encode(), "zstd", asbytes=True),
    "comment": "# exported on Monday\n" + TABLE,
}


@pytest.mark.parametrize("name", ["clicks.csv", "clicks"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(load, form, name):
    sessions, report = load(SAVED_AS[form], name)
    assert sessions == SESSIONS
    assert (report.kept, report.dropped.total()) == (5, 0)


def test_another_encoding_is_refused_until_it_is_named(load):
    content = TABLE.encode("cp1252")
    with pytest.raises(InputError, match=r"line 3 is not UTF-8.*--encoding cp1252"):
        load(content)
    assert load(content, encoding="cp1252")[0] == SESSIONS
    assert load(content, encoding="utf-8")[1].dropped == {"broken": 1}


def test_the_encoding_of_an_unused_column_does_not_matter(load):
    assert load("session,item,title\ns,a,café\n".encode("cp1252"))[0] == [["a"]]


def test_a_host_column_does_not_make_all_sessions_one_visitors(write):
    table = "session_id,host,path\ns,shop.example,/a\nt,shop.example,/b\n"
    assert [record.visitor for record in read(write(table)).records()] == [None, None]


def test_columns_can_be_named_and_without_a_header_numbered(load):
    assert load("wer,was,wann\n" + ROWS, visitor="wer", item="Was", time="wann")[0] == SESSIONS
    assert load(ROWS, visitor="1", item="2", time="3")[0] == SESSIONS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("session,sku,url\ns,1,/a\n", "'sku' or 'url': choose with --item"),
        ("session,item,item\ns,1,2\n", "--item"),
        ("session,session,item\ns,1,2\n", "two columns are called 'session'"),
        ("session,name\ns,1\n", "name it with --item"),
        ("item,time\na,1\n", "--session or --visitor"),
        ("session,item,seen_at\ns,a,1\n", "'seen_at' may be the time.*--time none"),
        ("session,item,time\ns,a,01/02/2024\n", "day and month.*--time-format day-first"),
        ("session,item,time\ns,a,45322.5\n", "--time-format spreadsheet"),
        ("session,url\ns,http://a.example/\ns,http://b.example/\n", "several hosts.*--site"),
        ("1,a,5\n1,b,6\n", "no known column names.*--format lines"),
        ("1\ta\t5\n1\tb\t6\n", "no known column names"),
        ("session,item\n", "no sessions"),
        ("session,item\ns,a\nitem,session\nb,s\n", "line 3 begins a table with other columns"),
        ("user item time\nu a 2024-01-31 10:00\n", "4 fields where the table has 3"),
        ("user,url,status\nu,/a,active\n", "'active' is not an HTTP status.*status=none"),
        ("1 -1 2 -1\n3 -1 4 -1\n", "ends in -2"),
        ('203.0.113.9 1706709600 "GET / HTTP/1.1" 200\n', "not in the common or combined"),
        ("1::1193::5::978300760\n1::661::3::978302109\n", "separated by `::`"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 1\n", "git lfs pull"),
        ("outs:\n- md5: ab\n  path: clicks.csv\n", "dvc pull"),
        ("404: Not Found", "an HTTP error"),
        ("<!DOCTYPE html>\n<html>\n", "a web page"),
        ('[{"user": 1, "item": 2},\n', "not JSON.*one JSON array"),
        (b"\xfd7zXZ\0 and then no xz at all", "Corrupt"),
        (b"PK\x03\x04", "save it as CSV"),
        (b"SQLite format 3\0CREATE TABLE t (\n  item TEXT\n)", "binary: export it"),
        (b"ARROW1\0\0", "binary: export it"),
        (b"\x80\x05\x95", "binary: export it"),
        (b"a.csv".ljust(257, b"\0") + b"ustar\0session,item\ns,a\n", "a tar archive"),
        (gzip.compress(gzip.compress(TABLE.encode(), mtime=0), mtime=0), "compressed twice"),
        (gzip.compress(TABLE.encode(), mtime=0)[:-12], "ended before"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause_and_the_cure(load, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        load(content, "export")
    assert "export" in str(refusal.value)


def test_broken_rows_are_counted_and_named_by_line_and_their_neighbours_kept(load):
    sessions, report = load(
        "session,item,time,note\n"
        's,a,1,"two\nlines"\n'
        "s,short\n"
        "\n"
        "s,b,soon,\n"
        "s,,3,\n"
        ",c,4,\n"
        "s,1.23457E+12,5,\n"
        's,d,6,"never closed\n'
        "s,e,7,\n"
        "s,f,8,,surplus\n"
    )
    assert sessions == [["a", "e"]]
    assert sorted(int(row.split(":")[1]) for row in report.broken) == [4, 6, 7, 8, 9, 10, 12]
    assert report.dropped == {"broken": 7}


def test_quotes_that_never_close_cost_only_their_own_lines(load):
    sessions, report = load("session,item\n" + 's","x\n' * 3_000 + "s,a\n")
    assert (sessions, report.dropped) == ([["a"]], {"broken": 3_000})


def test_lines_are_counted_across_blocks_and_quoted_line_breaks(load, small_parts):
    rows = "".join(f's,{n},{n},"a note\nthat goes on"\n' for n in range(300))
    sessions, report = load(f"session,item,time,note\n{rows}s,x,never,\n")
    assert sessions == [[str(n) for n in range(300)]]
    assert [row.split(":")[1] for row in report.broken] == ["602"]


@pytest.mark.parametrize(
    ("text", "time_format"),
    [
        ("1706709600", None),
        ("1706709600000", None),
        ("1706709600000000", None),
        ("1.7067096e9", None),
        ("20240131140000", None),
        ("2024-01-31T14:00:00Z", None),
        ("2024-01-31T15:00:00.000+01:00", None),
        ("2024-01-31 14:00:00.000000000 UTC", None),
        ("2024/01/31 14:00", None),
        ("31/01/2024 14:00", None),
        ("1/31/24 2:00 PM", None),
        ("31.01.2024 14:00:00", None),
        ("31 Jan 2024 14:00", None),
        ("31/Jan/2024:09:00:00 -0500", None),
        ("Wed Jan 31 2024 15:00:00 GMT+0100", None),
        ("45322.58333333", "spreadsheet"),
        ("14h 31 01 2024", "%Hh %d %m %Y"),
    ],
)
def test_every_way_to_write_a_time_gives_the_same_moment(write, text, time_format):
    (record,) = read(write(f"user,item,time\nu,a,{text}\n"), time_format=time_format).records()
    assert record.time == datetime(2024, 1, 31, 14, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "text", ["14:00", "Jan 31", "2024-01-31 14:00 IST", "1.70671E+12", "nan", "-5", "9999-01-01"]
)
def test_a_time_that_could_only_be_guessed_breaks_its_row(load, text):
    sessions, report = load(f"user,item,time\nu,a,1706709600\nu,b,{text}\n")
    assert (sessions, report.dropped) == ([["a"]], {"broken": 1})


def test_the_flag_settles_day_and_month(load):
    table = "session,item,time\ns,a,01/02/2024\ns,b,02/01/2024\n"
    assert load(table, time_format="day-first")[0] == [["b", "a"]]
    assert load(table, time_format="month-first")[0] == [["a", "b"]]


def test_a_date_column_and_a_time_of_day_are_one_time(load):
    table = "user,item,date,time\nu,b,2024-02-01,00:01\nu,a,2024-01-31,23:59\n"
    assert load(table)[0] == [["a", "b"]]


def test_only_views_of_the_sites_own_pages_count(load):
    rows = [f"u,page_view,https://shop.example/{n}?token=1" for n in range(9)]
    others = ["u,scroll,https://shop.example/8", "u,page_view,http://localhost/9"]
    sessions, report = load("\n".join(["user,event_name,page_location", *rows, *others]))
    assert sessions == [[f"/{n}" for n in range(9)]]
    assert report.dropped == {"other event": 1, "foreign host": 1}


def test_no_value_of_a_url_column_escapes_hygiene(load):
    urls = ["shop.example/a?token=1", "b.html?token=1", "file:///C:/Users/ann/a.html", ""]
    sessions, report = load("user,url\n" + "".join(f"u,{url}\n" for url in urls))
    assert sessions == [["/a", "/b.html"]]
    assert report.dropped == {"invalid URL": 1, "broken": 1}


def test_a_request_line_gives_the_method_and_the_page(load):
    table = "remote_addr,request\n::1,GET /a?token=1 HTTP/2.0\n::1,POST /b HTTP/1.1\n"
    assert load(table)[0] == [["/a"]]


def test_product_events_count_unless_they_are_impressions_or_not_asked_for(load):
    table = "user,event,sku,status\nu,view_item_list,a,new\nu,view_item,b,new\nu,purchase,c,paid\n"
    assert load(table)[0] == [["b", "c"]]
    assert load(table, event=["purchase"])[0] == [["c"]]


def test_an_address_is_hashed_in_any_visitor_column(write):
    (record,) = read(write("user,item\n203.0.113.9,a\n")).records()
    assert record.visitor and "203.0" not in record.visitor


@pytest.mark.parametrize("column", ["user", "client_ip"])
@pytest.mark.parametrize("address", ["203.0.113.9", "[2001:db8::9]"])
def test_one_address_on_several_ports_is_one_hashed_visitor(write, column, address):
    (record,) = read(write(f"{column},item\n{address}:5001,a\n{address}:5002,b\n")).records()
    assert record.visitor == hash_address(address.strip("[]"))


def test_a_page_view_with_no_status_or_method_counts(load):
    sessions, report = load("user,url,status,method\nu,/a,,\nu,/b,404,GET\nu,/c,200.0,get\n")
    assert (sessions, report.dropped) == ([["/a", "/c"]], {"failed or redirected": 1})


def test_a_table_without_a_header_is_ordered_by_its_time_column(load):
    assert load(ROWS, visitor="1", item="2")[0] == SESSIONS
    assert load("1,b,1706709602\n1,a,1706709601\n", session="1", item="2")[0] == [["a", "b"]]
    with pytest.raises(InputError, match="'3' may be the time"):
        load("1,a,2024-01-31,2024-02-01\n", session="1", item="2")


def test_an_unknown_header_is_no_session_when_columns_go_by_number(load):
    assert load("wer,was,wann\n" + ROWS, visitor="1", item="2", time="3")[0] == SESSIONS
    assert load("user,thing\nann,hat\n", visitor="1", item="2")[0] == [["hat"]]
    with pytest.raises(InputError, match="'wann' may be the time"):
        load("wer,was,wann\n" + ROWS, visitor="wer", item="was")


@pytest.mark.parametrize("first", ["wer,was", "Spalte1,Spalte2"])
def test_a_first_line_that_may_be_a_header_or_a_click_needs_a_word_from_the_user(load, first):
    table, columns = f"{first}\nann,hat\nann,cap\n", {"visitor": "1", "item": "2"}
    with pytest.raises(InputError, match="--header or --no-header"):
        load(table, **columns)
    assert load(table, header=True, **columns)[0] == [["hat", "cap"]]
    assert load(table, header=False, **columns)[0] == [first.split(",")[1:], ["hat", "cap"]]
    assert load("ann,hat\nann,cap\n", **columns)[0] == [["hat", "cap"]]


def test_a_list_in_a_cell_gives_a_row_for_each_item(load):
    assert load('session,items\ns,"[1, 2]"\nt,[3]\n')[0] == [["1", "2"], ["3"]]


def test_quotes_inside_an_unquoted_cell_do_no_harm(load):
    assert load('session\titem\ttitle\ns\ta\t"Best" mugs\ns\tb\t7" pan\n')[0] == [["a", "b"]]


def test_surplus_cells_that_are_empty_do_no_harm(load):
    assert load('session,item\ns,a,,\ns,b\ns,"c,", \n')[0] == [["a", "b", "c,"]]


@pytest.mark.parametrize("name", ["", '""', "#"])
def test_a_column_of_row_numbers_with_no_name_has_no_role(load, name):
    assert load(f"{name},user_id,item_id\n0,u,a\n1,u,b\n")[0] == [["a", "b"]]
    umami = f"{name},website_id,session_id,url_path,event_type\n0,w,s,/a,2\n"
    assert load(umami, event=["2"])[0] == [["/a"]]


@pytest.mark.parametrize(
    "text",
    [
        "session,item\n-------,----\ns,a\ns,b\n",
        "| session | item |\n|:--|--:|\n| s | a |\n| s | b |\n",
    ],
)
def test_the_rule_under_a_printed_header_is_no_click(load, text):
    assert load(text)[0] == [["a", "b"]]


def test_a_request_that_is_only_a_path_takes_its_method_from_another_column(load):
    assert load("user,request\nu,https://x.example/a\n")[0] == [["/a"]]
    assert load("user,verb,request\nu,GET,/a\nu,POST,/b\n")[0] == [["/a"]]


@pytest.mark.parametrize(
    "text",
    [
        "202401311400",
        "Wed Jan 31 2024 15:00:00 GMT+0100 (Central European Standard Time)",
        "2024-01-31 15:00:00 +0100 CET",
    ],
)
def test_a_compact_minute_and_an_offset_with_its_zones_name_are_times(write, text):
    (record,) = read(write(f"session,item,time\ns,a,{text}\n")).records()
    assert record.time == 1_706_709_600
