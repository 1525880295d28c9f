"""Mining a data frame, a file or lists of items, with no model."""

import numpy as np

from foretree.learning.training import Sessions, chunks
from foretree.mining.methods import Mining
from foretree.records import Batch
from foretree.store.appends import from_batch, from_sessions
from foretree.store.vocabulary import Vocabulary


class Miner(Mining):
    """Mines whatever `Model.fit` takes, and all of it: a model would let its oldest sessions go.

    >>> Miner([["home", "faq"], ["home", "shoes", "faq"]]).patterns(2, min_length=2)
    [Pattern(items=('home', 'faq'), support=2)]
    """

    def __init__(self, sessions: Sessions) -> None:
        self._batch = joined(sessions)

    def _mined(self) -> Batch:
        return self._batch


def joined(sessions: Sessions) -> Batch:
    """The items of all sessions that have any, as one batch."""
    vocabulary, codes, lengths = Vocabulary(), [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    for chunk in chunks(sessions):
        if isinstance(chunk, Batch):
            part = from_batch(vocabulary, Batch(chunk.names, chunk.codes, chunk.lengths), np.inf)
        else:
            part = from_sessions(vocabulary, chunk)
        codes.append(part.items)
        lengths.append(part.records["length"][part.records["length"] > 0])
    return Batch(vocabulary.names, np.concatenate(codes), np.concatenate(lengths))
