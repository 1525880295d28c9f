"""Whose click a row is, and what lets an import be erased or recognised later."""

import json

import pytest

from foretree import Model
from foretree.readers import read
from foretree.records import Record


@pytest.mark.parametrize(
    "nobody",
    ["00000000-0000-0000-0000-000000000000", "0" * 32, "-1", "guest", "Anonymous", "(none)"],
)
def test_a_placeholder_id_joins_no_strangers(load, nobody):
    sessions, report = load(f"visitor_id,item\nv,a\n{nobody},b\n{nobody},c\n")
    assert (sessions, report.dropped) == ([["a"]], {"broken": 2})


def test_a_placeholder_session_does_not_join_visits_days_apart(load):
    table = "device_id,session_id,item,ts\nd,-1,a,1706709600\nd,-1,b,1707709600\n"
    assert load(table)[0] == [["a"], ["b"]]


def test_a_column_that_is_always_empty_wins_no_role(load):
    table = "visitor_id,user_id,ip,sku,url,timestamp,created_at\n"
    rows = ",,198.51.100.1,,/b,,2\n,,198.51.100.1,,/a,,1\n"
    assert load(table + rows)[0] == [["/a", "/b"]]


def test_a_visitor_without_an_account_goes_by_their_address(load):
    assert load("user_id,ip,item\nu,198.51.100.1,a\n,198.51.100.2,b\n")[0] == [["a"], ["b"]]


def test_an_account_is_erased_with_what_its_visitors_did_before_the_login(write):
    table = (
        "device_id,user_id,event,item,ts\n"
        "phone,,view,a,1706700000\nphone,ann,view,b,1706709600\n"
        "laptop,,view,c,1706709600\nlaptop,ann,identify,,1706709601\n"
        "other,bob,view,d,1706709600\n"
    )
    model = Model().fit(read(write(table)))
    assert model.forget("ann", user=True) == 3
    assert list(model.sessions()) == [["d"]]


def test_a_session_ends_where_another_account_signs_in(write):
    table = "visitor_id,user_id,item\nv,,a\nv,ann,b\nv,,c\nv,bob,d\n"
    found = [(record.user, record.items) for record in read(write(table)).records()]
    assert found == [("ann", ["a", "b", "c"]), ("bob", ["d"])]


def test_a_login_does_not_end_a_session_whose_account_was_the_visitors_own_id(write):
    table = "visitor_id,user_id,item\nv,v,a\nv,ann,b\n"
    assert [(r.user, r.items) for r in read(write(table)).records()] == [("ann", ["a", "b"])]


def test_an_alias_links_both_of_its_anonymous_ids(write):
    def event(kind, **ids):
        return json.dumps({"type": kind, "messageId": None, "properties": {"path": "/"}, **ids})

    events = [event("page", anonymousId=id) for id in ("old", "new", "other")]
    events.append(event("alias", previousId="old", anonymousId="new", userId="ann"))
    records = read(write("\n".join(events), "events")).records()
    assert {r.visitor: r.user for r in records} == {"old": "ann", "new": "ann", "other": None}


@pytest.mark.parametrize(
    ("content", "record"),
    [
        ("session,item\ns,a\n", Record(["a"], session="s", time=0, imported=True)),
        ("user,item,time\nu,a,5\n", Record(["a"], visitor="u", time=5, imported=True)),
        ('{"items": ["a"]}\n{}', Record(["a"])),
        ("a\n", Record(["a"])),
    ],
)
def test_a_record_carries_only_what_the_file_says(write, content, record):
    assert list(read(write(content, "export")).records()) == [record]


def test_a_file_that_is_learned_twice_adds_nothing(write):
    path = write("session,item\n1,a\n1,b\n2,a\n2,b\n")
    assert list(Model().fit(read(path)).fit(read(path)).sessions()) == [["a", "b"]] * 2


@pytest.mark.parametrize("account", ["ann", "bob", "cy"])
@pytest.mark.parametrize("gap", [1, 10_000])
def test_each_of_a_visitors_accounts_is_linked_though_only_logins_name_them(write, account, gap):
    events = ",view,a", "ann,identify,", ",view,b", "bob,identify,", "cy,identify,", ",view,c"
    rows = "".join(f"v,{event},{1706700000 + n * gap}\n" for n, event in enumerate(events))
    model = Model().fit(read(write(f"device_id,user_id,event,item,ts\nother,,view,d,5\n{rows}")))
    assert [item for session in model.sessions() for item in session] == ["d", "a", "b", "c"]
    model.forget(account, user=True)
    assert list(model.sessions()) == [["d"]]


def test_files_with_different_columns_give_one_import(write):
    timed = write("visitor_id,item,ts,event_id\nv,b,6,2\nv,a,5,1\nv,a,5,1\n", "timed.csv")
    plain = write("session,item,step\ns,d,2\ns,c,1\n", "plain.csv")
    assert list(read(timed, plain).sessions()) == [["c", "d"], ["a", "b"]]
