import pytest

from benchmarks.prefetch import LOG, WASTES, coverage_within, replay


@pytest.fixture(scope="module")
def replayed(data):
    return replay(data / LOG)


@pytest.mark.slow
def test_on_a_real_log_foretree_prefetches_more_than_markov_at_equal_waste(replayed):
    ours, markov = replayed
    assert markov.at(0).covered > 0.25, "the baseline itself is broken"
    for waste in WASTES:
        assert coverage_within(ours, waste) > coverage_within(markov, waste)


@pytest.mark.slow
def test_on_a_real_log_each_band_of_chance_is_used_about_that_often(replayed):
    bands = [band for band in replayed[0].bands() if band.prefetches >= 100]
    assert len(bands) >= 3
    assert [band for band in bands if abs(band.chance - band.used) > 0.05] == []
