from random import Random

import numpy as np
import pytest

from foretree.store.vocabulary import Vocabulary


def random_item(random):
    if random.random() < 0.3:
        return random.choice([1, -1]) * random.randrange(2 ** random.choice([3, 8, 16, 32, 63]))
    stem = "a" * random.choice([0, 0, 6, 7, 8, 15, 30, 31, 254, 600])
    return stem + "".join(random.choices("a1\0é🌲", k=random.randint(1, 2)))


@pytest.mark.parametrize("seed", range(5))
def test_items_get_the_ids_of_their_names_while_others_are_released(seed):
    random, vocabulary = Random(seed), Vocabulary()
    for _ in range(30):
        lengths = random.choices([0, 1, 15, 16, 40], k=random.choice([0, 1, 20]))
        lists = [[random_item(random) for _ in range(length)] for length in lengths]
        ids = vocabulary.encode(lists, sum(lengths))
        assert [vocabulary.names[id] for id in ids] == [str(x) for each in lists for x in each]
        vocabulary.release(np.unique(ids[::3]))
    assert {name: id for id, name in enumerate(vocabulary.names) if name} == vocabulary
