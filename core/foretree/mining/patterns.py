"""Sequential patterns: all above a support, or the top k."""

from itertools import count

from foretree.mining import database
from foretree.mining.containment import closed_flags
from foretree.mining.goal import UNBOUNDED, goal_of
from foretree.mining.ppic import pattern_search
from foretree.mining.queries import PatternQuery, TooManyResultsError, support_count
from foretree.mining.results import Pattern, Results, rows
from foretree.mining.search import Effort, Run
from foretree.records import Batch

TRIAL_RESULTS_PER_PATTERN = 20
"""A trial support is too low once it gives this many times the patterns that were asked for."""


def mine_patterns(batch: Batch, query: PatternQuery, effort: Effort) -> Results[Pattern]:
    miner = PatternMiner(batch, query, effort)
    least = support_count(query.min_support or 1, len(batch.lengths))
    return miner.top(query.top, least)[: query.top] if query.top else miner.all(least)


class PatternMiner:
    def __init__(self, batch: Batch, query: PatternQuery, effort: Effort) -> None:
        self.batch, self.query, self.effort = batch, query, effort
        self.supports = database.item_supports(batch, query.excludes)

    def all(
        self, support: int, trial: int | None = None, max_tied_length: int = UNBOUNDED
    ) -> Results[Pattern]:
        chosen = database.frequent_items(self.batch, self.supports, support)
        goal = goal_of(self.query, support, [self.batch.names[code] for code in chosen])
        goal = goal._replace(max_tied_length=max_tied_length)
        search = pattern_search(database.encode(self.batch, chosen, goal), goal)
        found = Run(search, self.query.limit, self.effort, trial).finish()
        order = found.ranking()
        if self.query.closed:
            order = order[closed_flags(found, self.effort)[order]]
        spans, supports, _ = found
        return Results(
            Pattern, lambda at: rows(Pattern, spans.spell(at), supports[at].tolist()), order
        )

    def top(self, k: int, least: int) -> Results[Pattern]:
        """At least the k first patterns, if there are as many with the support `least`.

        The support comes down in steps, and goes back up by halves when a step gives too many.
        """
        closed = self.query.closed
        trial = None if closed else k * TRIAL_RESULTS_PER_PATTERN
        too_high, too_low = max(least, int(self.supports.max(initial=0))) + 1, least - 1
        while too_high - too_low > 1:
            support = max((too_high + too_low) // 2, too_high * 3 // 4)
            try:
                patterns = self.all(support, trial)
            except TooManyResultsError:
                too_low = support
                continue
            if len(patterns) >= k or support == least:
                return patterns
            too_high = support
        # The k-th pattern ties with a great many. The shortest rank first, so the rest can wait,
        # unless they are needed to tell which are closed.
        lengths = [UNBOUNDED] if closed else count(self.query.min_length)
        for length in lengths:
            patterns = self.all(too_low, max_tied_length=length)
            if len(patterns) >= k:
                break
        return patterns
