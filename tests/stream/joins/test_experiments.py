"""The join alone, beside plain counts over a log that is in order and has no repeats."""

import random
from collections import Counter

import pytest

from foretree_stream.joins.exactly_once import Position
from foretree_stream.joins.experiments import MEMORY_SECONDS, ExperimentJoin
from foretree_stream.joins.participants import KEPT
from foretree_stream.joins.results import Results
from foretree_stream.protocol.outcomes import (
    OFFER_SECONDS,
    VISIT_SECONDS,
    Acted,
    Forgotten,
    Shelved,
    Tick,
    Waited,
)
from tests.stream.joins.test_accuracy import Changelogged, interleaved

NAMES = {"view": "clicks", "cart": "carts", "purchase": "orders"}


def shelved(time, items, shelf="next", group="model", experiment="0.5"):
    return Shelved(time, experiment, group, shelf, 0, tuple(items))


def acted(time, action, items, record=None):
    prices = tuple(10.0 * item for item in items) if action == "purchase" else ()
    return Acted(time, "0.5", action, record or hash((time, action)), tuple(items), prices)


def feed(join, log, start=0):
    for offset, (visitor, outcome) in list(enumerate(log))[start:]:
        join.apply(0, Position(offset, outcome.time), visitor, outcome)
    return join


def join_of(*outcomes):
    return feed(ExperimentJoin({}), [(b"visitor", outcome) for outcome in outcomes])


def exported(join):
    results = Results(0.5)
    results.update(b"0", join.totals(0), 1)
    samples = (sample for family in results.collect() for sample in family.samples)
    return {
        (each.name.removeprefix("foretree_"), *each.labels.values()): each.value for each in samples
    }


def counts(join):
    return {
        (name.removeprefix("experiment_").removesuffix("_total"), *labels): value
        for (name, *labels), value in exported(join).items()
        if name.endswith("_total") and value
    }


def traffic(rng):
    log, expected = [], Counter()
    for visitor in range(8):
        group, offered, has_ordered = rng.choice(["model", "control"]), {}, set()
        for time in range(rng.randint(1, 20)):
            items = rng.sample(range(1, 9), rng.randint(1, 3))
            action = rng.choice(["next", "together", "view", "view", "cart", "purchase"])
            if action not in NAMES:
                log.append((b"%d" % visitor, shelved(time, items, action, group)))
                for shelf in (action, "any"):
                    expected["shelves", shelf, group] += 1
                    expected["visitors", shelf, group] += shelf not in offered
                    offered.setdefault(shelf, set()).update(items)
                continue
            log.append((b"%d" % visitor, acted(time, action, items)))
            for shelf, offers in offered.items():
                expected[NAMES[action], shelf, group] += len(offers & {*items})
                if action == "purchase":
                    expected["offered_revenue", shelf, group] += 10 * sum(offers & {*items})
                    expected["revenue", shelf, group] += 10 * sum(items)
                    expected["buyers", shelf, group] += shelf not in has_ordered
                    has_ordered.add(shelf)
    return log, dict(+expected)


@pytest.mark.parametrize("seed", range(20))
def test_copies_in_any_order_and_number_give_the_plain_counts(seed):
    rng = random.Random(seed)
    log, expected = traffic(rng)
    assert counts(feed(ExperimentJoin({}), interleaved(rng, log, log[::-1], log[::3]))) == expected


@pytest.mark.parametrize("seed", range(2))
def test_a_crash_at_any_point_of_the_changelog_loses_and_doubles_nothing(seed):
    rng = random.Random(seed)
    log, expected = traffic(rng)
    table = Changelogged()
    join = ExperimentJoin(table)
    for table.offset, (visitor, outcome) in enumerate(log):
        join.apply(0, Position(table.offset, outcome.time), visitor, outcome)
    for cut, (offset, _, _) in enumerate(table.changes):
        restored = ExperimentJoin({key: value for _, key, value in table.changes[:cut]})
        assert counts(feed(restored, log, start=rng.randint(0, offset))) == expected


def test_a_long_visit_that_a_restarted_service_copies_again_counts_once():
    views = [acted(1 + n, "view", [1]) for n in range(3 * KEPT)]
    assert counts(join_of(shelved(0, [1]), *views, *views))["clicks", "any", "model"] == 3 * KEPT


def test_an_order_that_is_sent_in_one_call_with_a_long_visit_counts_once():
    visit = [acted(1, "view", [2], record=1 + n) for n in range(2 * KEPT)]
    visit.append(acted(1, "purchase", [1]))
    assert counts(join_of(shelved(0, [1]), *visit, *visit))["revenue", "any", "model"] == 10


def test_an_offer_counts_for_a_click_for_half_an_hour_and_for_an_order_for_a_day():
    late = [acted(VISIT_SECONDS + 1, action, [1]) for action in NAMES]
    found = counts(join_of(shelved(0, [1]), *late, acted(OFFER_SECONDS + 1, "purchase", [1])))
    assert [found.get((name, "next", "model")) for name in NAMES.values()] == [None, 1, 1]
    assert found["revenue", "next", "model"] == 20


def test_a_visitor_who_returns_next_week_is_the_same_and_so_is_their_order():
    week, first_visit = 7 * OFFER_SECONDS, [shelved(0, [1]), acted(1, "purchase", [1], record=7)]
    join = join_of(*first_visit, Tick(week), shelved(week, [1]), acted(week, "purchase", [1], 7))
    assert [counts(join)[name, "any", "model"] for name in ("visitors", "revenue")] == [1, 10]


def test_visitors_leave_the_table_when_idle_or_erased_and_the_totals_stay():
    for ending in (Tick(MEMORY_SECONDS + 1), Forgotten(5)):
        join = join_of(shelved(0, [1]), ending)
        assert list(join.table) == [b"0"]
        assert counts(join)["visitors", "any", "model"] == 1
    assert list(join_of(acted(0, "view", [1]), Tick(OFFER_SECONDS + 1)).table) == [b"0"]
    assert len(join_of(shelved(9, [1]), Forgotten(5)).table) == 2


def test_an_earlier_experiment_is_not_mixed_in():
    join = join_of(shelved(0, [1], experiment="0.1"), shelved(1, [1], group="control"))
    assert {group for _, _, group in counts(join)} == {"control"}


def test_a_shorter_page_wait_is_the_better_verdict_and_a_busy_visit_counts_once():
    rng, log = random.Random(0), []
    for visitor in range(400):
        group, usual = ("control", 0.4) if visitor % 4 == 0 else ("model", 0.2)
        pages = range(100 if visitor == 1 else 2)
        log += [(b"%d" % visitor, Waited(n, group, rng.expovariate(1 / usual))) for n in pages]
    early, found = (exported(feed(ExperimentJoin({}), part)) for part in (log[:130], log))
    assert early["lift_verdict", "page_wait"] == 0
    assert ("lift", "page_wait", "low") not in early
    assert found["lift", "page_wait", "low"] < -0.5 < found["lift", "page_wait", "high"] < 0
    assert found["lift_verdict", "page_wait"] == 1
    assert found["lift_visitors", "page_wait", "model"] == 300
