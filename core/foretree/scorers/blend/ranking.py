"""From votes to scores, and all the steps in one call for a process that holds every shard."""

import numpy as np

from foretree.kernels.jit import Floats, Ints, Longs, Singles, kernel
from foretree.scorers.blend.census import census, count_sessions
from foretree.scorers.blend.features import describe
from foretree.scorers.blend.learning import Network, learn
from foretree.scorers.blend.network import forward
from foretree.scorers.blend.related import seeds_of, vote_related
from foretree.scorers.blend.shortlist import Shortlist, shortlist
from foretree.scorers.blend.table import RELATED, Votes
from foretree.scorers.blend.voting import vote
from foretree.scorers.filters import Filters, select
from foretree.scorers.queries import Queries, Ranking, query_at
from foretree.store.tree import Forest

LEARNING_RATE = 4e-4
"""It never decays, so the weights follow the traffic for as long as the model lives."""


@kernel
def rank(
    forest: Forest, weights: Singles, queries: Queries, filters: Filters, ranking: Ranking
) -> None:
    for number in range(len(ranking.counts)):
        query = query_at(queries, number)
        if len(query):
            votes, chosen, features = examine(forest, query)
            scores = score(weights, chosen, features)
            best = ranking.items[number], ranking.scores[number]
            ranking.counts[number] = select(forest, filters, query, votes.items, scores, *best)


@kernel
def study(forest: Forest, network: Network, queries: Queries, targets: Ints, rate: float) -> Longs:
    """Learn from each query's target, and return the place that it had, from 1, or else 0."""
    places = np.zeros(len(targets), np.int64)
    for number, target in enumerate(targets):
        _, chosen, features = examine(forest, query_at(queries, number))
        outcome = outcome_of(chosen, target)
        if outcome < len(chosen.items):
            chances, _ = forward(network.weights, features)
            for chance in chances[:-1]:
                places[number] += chance >= chances[outcome]
        if rate:
            learn(network, features, outcome, rate)
    return places


@kernel
def examine(forest: Forest, query: Ints) -> tuple[Votes, Shortlist, Singles]:
    sessions = count_sessions(forest)
    votes = vote(forest, query, sessions)
    related = vote_related(forest, votes.items, seeds_of(query, votes), sessions)
    for row in range(len(related)):
        votes.amounts[row, RELATED] = related[row]
    chosen = shortlist(query, votes)
    return votes, chosen, describe(query, votes, chosen, census(forest, chosen.items), sessions)


@kernel
def score(weights: Singles, chosen: Shortlist, features: Singles) -> Floats:
    """For each row of the votes, the probability that its item comes next.

    The items off the shortlist rank below it, by their rough scores, and together get no more
    than the probability of "none of these".
    """
    chances, _ = forward(weights, features)
    ceiling = chances[-1] / (len(chosen.rough) + 1)
    for chance in chances:
        ceiling = min(ceiling, chance)
    scores = np.empty(len(chosen.rough))
    for row in range(len(scores)):
        scores[row] = chosen.rough[row] * (ceiling / chosen.bar)
    for place, row in enumerate(chosen.rows):
        scores[row] = chances[place]
    return scores


@kernel
def outcome_of(chosen: Shortlist, target: int) -> int:
    """The row of the features that stands for `target`."""
    for place, item in enumerate(chosen.items):
        if item == target:
            return place
    return len(chosen.items)
