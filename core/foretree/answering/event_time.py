"""The model's own clock: the time of the newest event in any shard."""

from foretree.answering.questions import OwnShards, Question
from foretree.answering.shards import Shards


class AskNow(Question[int]):
    def answer(self, own: OwnShards) -> int:
        # A record's attribute takes several times as long to read as its key.
        return int(max([0, *[shard.clock["now"] for shard in own.store.active_shards()]]))

    def accepts(self, reply: int) -> bool:
        return 0 <= reply < 2**32


def newest_time(shards: Shards) -> int:
    """The model's event time, or 0 if its sessions have no times."""
    return max(shards.gather(AskNow()))
