"""The baseline that learns nothing. In a shop, where visitors compare products, it is strong."""

from foretree.evaluation.baselines.base import Baseline
from foretree.records import Prediction


class Recent(Baseline):
    """Ranks the query's own items, newest first. The score is 1 / the place."""

    def _learn(self, first: int, end: int) -> None:
        pass

    def _rank(self, query: list[str], k: int, exclude_seen: bool) -> list[Prediction]:
        items = () if exclude_seen else dict.fromkeys(reversed(query))
        return [Prediction(item, 1 / place) for place, item in zip(range(1, k + 1), items)]
