from benchmarks.prefetch import LOG, WASTES, replay


def test_on_a_real_log_foretree_prefetches_more_than_markov_at_equal_waste(data):
    ours, markov = replay(data / LOG).values()
    assert markov.at(0)[0] > 0.25, "the baseline itself is broken"
    for waste in WASTES:
        assert ours.coverage_within(waste) > markov.coverage_within(waste)
