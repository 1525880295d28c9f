import random
from math import inf

import pytest

from foretree_stream.bridge.lane import Bookmark, Click, Lane, Parcel, Progress

DISORDER = 5


def parcel(source, *times, read_at=0, reached=-inf, drained_at=-inf, sources=2):
    clicks = [Click(time, time, b"", b"") for time in times]
    return Parcel(clicks, read_at, {source: Progress(reached, drained_at)}, sources)


def released(lane, offset, parcel):
    lane.add(offset, parcel)
    return [click.time for click in lane.release()]


def test_a_backlog_waits_for_its_slowest_partition():
    lane = Lane(DISORDER, Bookmark())
    assert released(lane, 0, parcel(0, 10, 30, 900, reached=900)) == []
    assert released(lane, 1, parcel(1, 20, 34, reached=34)) == [10, 20]


def test_a_quiet_topic_lets_go_once_every_partition_has_stayed_drained():
    lane = Lane(DISORDER, Bookmark())
    assert released(lane, 0, parcel(0, 20, 10, read_at=100, drained_at=106)) == []
    assert released(lane, 1, parcel(1, drained_at=104)) == []
    assert released(lane, 2, parcel(1, drained_at=105)) == [10, 20]


def test_a_click_from_the_far_future_does_not_end_the_ordering():
    lane = Lane(DISORDER, Bookmark())
    assert released(lane, 0, parcel(0, 4e9, drained_at=5, sources=1)) == [4e9]
    assert released(lane, 1, parcel(0, 20, read_at=6, drained_at=6, sources=1)) == []
    assert released(lane, 2, parcel(0, 19, read_at=7, drained_at=12, sources=1)) == [19, 20]


def test_a_click_later_than_the_bound_is_passed_on_and_not_lost():
    lane = Lane(DISORDER, Bookmark())
    assert released(lane, 0, parcel(0, 10, 99, reached=99, sources=1)) == [10]
    assert released(lane, 1, parcel(0, 3, reached=99, sources=1)) == [3]


def test_a_full_lane_lets_its_oldest_go():
    lane = Lane(DISORDER, Bookmark())
    lane.add(0, parcel(0, 3, 1, 2))
    assert [click.time for click in lane.release(keep_at_most=1)] == [1, 2]


@pytest.mark.parametrize("lateness", [DISORDER, 10 * DISORDER])
@pytest.mark.parametrize("seed", range(20))
def test_each_click_leaves_once_through_any_crashes_and_in_order_within_the_bound(seed, lateness):
    generator = random.Random(seed)
    times = [n / 2 for n in range(300)]
    partitions = [[], [], []]
    for time in sorted(times, key=lambda time: time + generator.uniform(0, lateness)):
        generator.choice(partitions).append(time)
    log, reached = [], [-inf] * 3
    while any(partitions):
        source, size = generator.randrange(3), generator.randrange(8)
        taken, partitions[source] = partitions[source][:size], partitions[source][size:]
        reached[source] = max([reached[source], *taken])
        log.append(parcel(source, *taken, reached=reached[source], sources=3))
    log += [parcel(source, drained_at=DISORDER, sources=3) for source in range(3)]

    left, committed, crashes = [], (0, Bookmark()), 30
    offset, lane = 0, Lane(DISORDER, Bookmark())
    while offset < len(log):
        lane.add(offset, log[offset])
        offset += 1
        if not lane.is_resuming:
            left += [click.time for click in lane.release()]
            committed = lane.mark()
        if crashes and offset < len(log) - 3 and generator.random() < 0.1:
            crashes -= 1
            offset, lane = committed[0], Lane(DISORDER, committed[1])
    assert (left if lateness == DISORDER else sorted(left)) == times
