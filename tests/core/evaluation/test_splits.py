from random import Random

import numpy as np
import pytest

from foretree import InputError
from foretree.evaluation import collect, sample_clicks, split
from foretree.records import Batch

SESSIONS = [[f"{number}.{place}" for place in range(1 + number % 5)] for number in range(103)]


def test_the_oldest_sessions_are_learned_and_name_no_item_of_the_rest():
    train, test = split(iter(SESSIONS))
    assert list(train.sessions()) == SESSIONS[:82]
    assert list(test.sessions()) == SESSIONS[82:]
    assert not set(train.names) & set(test.names)


def test_batches_with_their_own_names_join_and_keep_their_visitors():
    def batch(names, visitors):
        codes, lengths = np.array([1, 0, 0], np.int32), np.array([2, 0, 1], np.int32)
        return Batch(names, codes, lengths, np.array(visitors, np.uint64))

    train, test = split([batch(["a", "b"], [1, 2, 3]), batch(["b", "c"], [4, 5, 6])], 0.75)
    assert list(train.sessions()) == [["b", "a"], ["a"], ["c", "b"]]
    assert (train.visitors.tolist(), test.visitors.tolist()) == ([1, 3, 4], [6])


@pytest.mark.parametrize("limit", [50, None])
def test_clicks_are_those_that_pythons_shuffle_draws(limit):
    places = [(n, place) for n, session in enumerate(SESSIONS) for place in range(1, len(session))]
    Random(1).shuffle(places)
    clicks = sample_clicks(collect(SESSIONS), limit)
    assert list(zip(clicks.sessions, clicks.queries(), clicks.targets())) == [
        (n, SESSIONS[n][:place], SESSIONS[n][place]) for n, place in places[:limit]
    ]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: split([["a", "b"]]), "too few"),
        (lambda: split(SESSIONS, 1), "between 0 and 1"),
        (lambda: split(["ab", "cd"]), "list of items"),
        (lambda: sample_clicks(collect([["a"], ["b"]])), "nothing to predict"),
    ],
)
def test_sessions_that_allow_no_test_are_refused_with_the_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
