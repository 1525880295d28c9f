"""The interval on simulated visitors, looked at again after every few of them."""

import numpy as np
import pytest

from foretree_stream.joins.lift import ENOUGH, Sample, lift

RUNS, VISITORS, LOOKS = 300, 30_000, 200


def orders(rng, size, gain):
    return (rng.random(size) < 0.05 * gain).astype(float)


def revenue(rng, size, gain):
    return orders(rng, size, gain) * rng.lognormal(4, 1.2, size)


def waits(rng, size, gain):
    return np.minimum(rng.lognormal(-1.5, 1, size) * gain, 10)


def looks(values):
    ends = np.unique(np.geomspace(0.002, 1, LOOKS) * len(values)).astype(int).clip(1)
    sums = [np.cumsum(each)[ends - 1].tolist() for each in (values > 0, values, values**2)]
    return map(Sample, ends.tolist(), *sums)


def watched(measure, control_share, gain, seed):
    rng, control = np.random.default_rng(seed), int(VISITORS * control_share)
    groups = measure(rng, VISITORS - control, gain), measure(rng, control, 1)
    return [found for found in map(lift, *map(looks, groups)) if found]


@pytest.mark.parametrize("measure", [orders, revenue, waits])
@pytest.mark.parametrize("control_share", [0.5, 0.1])
def test_equal_groups_seldom_get_a_verdict_however_often_one_looks(measure, control_share):
    runs = [watched(measure, control_share, 1, seed) for seed in range(RUNS)]
    assert all(runs)
    assert sum(any(found.sign for found in run) for run in runs) <= 0.05 * RUNS


@pytest.mark.parametrize(("measure", "gain"), [(orders, 1.3), (revenue, 1.8), (waits, 0.9)])
def test_a_planted_lift_is_found_and_stays_inside_the_interval(measure, gain):
    runs = [watched(measure, 0.5, gain, seed) for seed in range(100)]
    assert sum(run[-1].sign == np.sign(gain - 1) for run in runs) >= 90
    assert sum(all(each.low < gain - 1 < each.high for each in run) for run in runs) >= 95


def test_a_group_with_few_orders_gives_no_interval():
    few, many = ENOUGH - 1, 500
    assert lift(Sample(1_000, many, many, many), Sample(1_000, few, few, few)) is None


def test_groups_in_which_everybody_orders_are_equal():
    assert lift(Sample(50, 50, 50, 50), Sample(30, 30, 30, 30)).sign == 0
