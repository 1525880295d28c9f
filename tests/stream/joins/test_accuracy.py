import random

import pytest

from foretree_stream.joins.accuracy import AccuracyJoin
from foretree_stream.joins.exactly_once import Position
from foretree_stream.joins.visits import KEPT
from foretree_stream.protocol.outcomes import VISIT_SECONDS, Clicked, PrefetchUsed, Served, Tick


def served(time, items, after=None, confidence=0.5, group="none", prefetches=0):
    return Served(time, "blend", group, after, tuple(items), confidence, prefetches)


def clicked(time, item):
    return Clicked(time, item, item)


def feed(join, log, start=0):
    for offset, (visitor, outcome) in list(enumerate(log))[start:]:
        join.apply(0, Position(offset, outcome.time), visitor, outcome)
    return join


def join_of(*outcomes):
    return feed(AccuracyJoin({}), [(b"visitor", outcome) for outcome in outcomes])


def total(join, name, **labels):
    return sum(
        sample.value
        for family in join.metrics([0])
        for sample in family.samples
        if family.name == f"foretree_monitor_{name}" and labels.items() <= sample.labels.items()
    )


def figures(join):
    return [total(join, name) for name in ("replies", "judged", "hits", "reciprocal_ranks")]


def traffic(rng):
    """Visitors who click, are served and click again, and the figures that this should give."""
    log, ranks, replies = [], [], 0
    for visitor in range(6):
        offered = None
        for step in range(rng.randint(1, 8)):
            key, item = b"%d" % visitor, rng.randrange(6)
            log.append((key, clicked(10.0 * step, item)))
            if offered:
                ranks.append(offered.index(item) + 1 if item in offered else 0)
            if offered := rng.random() < 0.8 and rng.sample(range(6), 3):
                log.append((key, served(10.0 * step + 1, offered, after=item)))
                replies += 1
    hits = [rank for rank in ranks if rank]
    return log, pytest.approx([replies, len(ranks), len(hits), sum(1 / rank for rank in hits)])


def interleaved(rng, *logs):
    turns = [log for log in map(list, logs) for _ in log]
    rng.shuffle(turns)
    return [log.pop(0) for log in turns]


@pytest.mark.parametrize("seed", range(30))
def test_copies_from_three_replicas_in_any_interleaving_give_the_plain_figures(seed):
    rng = random.Random(seed)
    log, expected = traffic(rng)
    clicks = [entry for entry in log if isinstance(entry[1], Clicked)]
    replies = [entry for entry in log if isinstance(entry[1], Served)]
    mixed = interleaved(rng, clicks, clicks, clicks, replies, replies[::3])
    assert figures(feed(AccuracyJoin({}), mixed)) == expected


class Changelogged(dict):
    def __init__(self):
        self.changes, self.offset = [], 0

    def __setitem__(self, key, value):
        self.changes.append((self.offset, key, value))
        super().__setitem__(key, value)


@pytest.mark.parametrize("seed", range(5))
def test_a_crash_at_any_point_of_the_changelog_loses_and_doubles_nothing(seed):
    rng = random.Random(seed)
    log, expected = traffic(rng)
    table = Changelogged()
    for table.offset, (visitor, outcome) in enumerate(log):
        AccuracyJoin(table).apply(0, Position(table.offset, outcome.time), visitor, outcome)
    for cut, (offset, _, _) in enumerate(table.changes):
        restored = AccuracyJoin({key: value for _, key, value in table.changes[:cut]})
        assert figures(feed(restored, log, start=rng.randint(0, offset))) == expected


def test_a_topic_that_was_made_anew_is_counted_from_its_first_offset():
    join = join_of(clicked(0, 1), served(1, [2]), clicked(2, 2))
    feed(join, [(b"visitor", served(100, [3])), (b"visitor", clicked(101, 3))])
    assert figures(join) == [2, 2, 2, 2]


def test_a_page_reported_just_after_it_was_asked_about_is_not_the_next_click():
    join = join_of(served(1, [2], after=1), clicked(1.01, 1), clicked(5, 2))
    assert figures(join) == [1, 1, 1, 1]


def test_a_quick_reload_of_a_reported_page_is_the_next_click():
    join = join_of(clicked(1, 1), served(1, [2], after=1), clicked(1.01, 1), clicked(5, 2))
    assert figures(join) == [1, 1, 0, 0]


def test_a_click_after_too_long_judges_nothing():
    assert figures(join_of(served(0, [1]), clicked(VISIT_SECONDS + 1, 1))) == [1, 0, 0, 0]


def test_a_reply_older_than_every_remembered_click_is_not_judged_by_the_wrong_one():
    clicks = [clicked(1 + step, step) for step in range(KEPT + 1)]
    assert figures(join_of(*clicks, served(0, [0]))) == [1, 0, 0, 0]


def test_a_tick_forgets_idle_visitors_and_keeps_their_counts():
    log = [(b"idle", served(0, [1])), (b"idle", clicked(1, 1)), (b"busy", clicked(100, 1))]
    join = feed(AccuracyJoin({}), [*log, (b"", Tick(VISIT_SECONDS + 50))])
    assert not any(b"idle" in key for key in join.table)
    assert total(join, "visitors") == 1
    assert figures(join) == [1, 1, 1, 1]


def test_calibration_sets_the_first_score_against_the_first_prediction():
    join = join_of(
        *(served(0, [1, 2], confidence=0.72), clicked(1, 1)),
        *(served(2, [1, 2], confidence=0.74), clicked(3, 2)),
        *(served(4, [1, 2], confidence=1.0), clicked(5, 1)),
        *(served(6, [1, 2], confidence=None), clicked(7, 1)),
    )
    names = ("calibration_replies", "calibration_scores", "calibration_hits")
    assert [total(join, name, band="0.7-0.8") for name in names] == pytest.approx([2, 1.46, 1])
    assert [total(join, name) for name in names] == pytest.approx([3, 2.46, 2])


def test_prefetches_and_hits_are_counted_by_group():
    join = join_of(
        served(0, [1], group="live", prefetches=2),
        *(clicked(1, 1), PrefetchUsed(1, "blend", "live")),
        *(served(2, [1], group="holdout"), clicked(3, 2)),
    )
    names = ("judged", "hits", "prefetches", "prefetches_used")
    assert [total(join, name, group="live") for name in names] == [1, 1, 2, 1]
    assert [total(join, name, group="holdout") for name in names] == [1, 0, 0, 0]
