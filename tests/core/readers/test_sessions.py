import random

import pytest

from foretree import Model
from foretree.limits import IDLE_SECONDS, MAX_SESSION_LENGTH
from foretree.readers import read
from tests.support.clicks import Click, as_csv, items_of, make_clicks, sessions_of


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_clicks_in_several_large_files_give_the_sessions_of_the_plain_rule(
    write, small_parts, seed
):
    clicks = list(make_clicks(3_000, seed))
    random.Random(seed).shuffle(clicks)
    paths = write(as_csv(clicks[:1_000]), "a.csv"), write(as_csv(clicks[1_000:]), "b.csv")
    records = list(read(*paths).records())
    assert [record.items for record in records] == items_of(clicks)
    firsts = [session[0] for session in sessions_of(clicks)]
    assert [(r.visitor, r.time) for r in records] == [(c.visitor, c.time) for c in firsts]


def test_a_file_stores_what_its_clicks_store_one_by_one(write):
    edge = [Click(t, "edge", "", "e") for t in (1, 1 + IDLE_SECONDS, 2 + 2 * IDLE_SECONDS)]
    endless = [Click(9_000 + n, "endless", "", str(n)) for n in range(MAX_SESSION_LENGTH + 2)]
    clicks = [*edge, *endless, *make_clicks(500)]
    one_by_one = Model(frozen=True)
    for time, visitor, session, item in clicks:
        one_by_one.add([item], session=session or None, visitor=visitor, time=time)
    from_file = Model(frozen=True).fit(read(write(as_csv(clicks))))
    assert list(from_file.sessions()) == list(one_by_one.sessions())
    assert from_file.forget("edge") == 2


def test_without_times_rows_keep_their_order(load, small_parts):
    rows = "".join(f"s{n % 100},{n}\n" for n in range(1_000))
    expected = [[str(n) for n in range(first, 1_000, 100)] for first in range(100)]
    assert load("session,item\n" + rows)[0] == expected


def test_a_position_orders_the_clicks_of_one_day(load):
    table = "session_id;item_id;timeframe;eventdate\n1;b;100;2016-05-09\n1;a;99;2016-05-09\n"
    assert load(table)[0] == [["a", "b"]]


def test_a_login_halfway_does_not_split_a_session_and_strangers_are_never_joined(write):
    table = "session,user_id,item\n1,NA,a\n1,u,b\n2,NA,c\n2,v,d\n2,w,e\n3,,f\n4,,g\n"
    found = [(record.visitor, "".join(record.items)) for record in read(write(table)).records()]
    assert found == [("u", "ab"), (None, "c"), ("v", "d"), ("w", "e"), (None, "f"), (None, "g")]
