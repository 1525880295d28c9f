"""Measures `Model.predict` on request, for `benchmarks.released`. Run as a script.

It uses only what every release has, so that any installed version can run it. Each line of its
input is a call in JSON, and each line of its output is the result.
"""

import json
import sys
import time
from pathlib import Path
from random import Random

from foretree import Model


class HeldOut:
    """A model of the first four fifths of a set, and random clicks from the rest."""

    def __init__(self, path, shards, limit, clicks):
        sessions = [line.split() for line in Path(path).read_text().splitlines()][:limit]
        cut = int(0.8 * len(sessions))
        self.model, test = Model(shards=shards).fit(sessions[:cut]), sessions[cut:]
        drawn = [(each, end) for each in test for end in range(1, len(each))]
        Random(1).shuffle(drawn)
        self.clicks = [(each[:end], each[end]) for each, end in drawn[:clicks]]
        self.model.predict(["warm"])

    def rate(self, turn, turns):
        """Each turn has queries of its own, so that none is timed twice."""
        queries, predict = [query for query, _ in self.clicks[turn::turns]], self.model.predict
        start = time.process_time()
        for query in queries:
            predict(query)
        return len(queries) / (time.process_time() - start)

    def accuracy(self):
        """MRR@10 for all targets, and for those that are not in the query."""
        unseen = [(query, target) for query, target in self.clicks if target not in query]
        return [
            sum(reciprocal_rank(self.model.predict(q, exclude_seen=hide), t) for q, t in clicks)
            / len(clicks)
            for clicks, hide in ((self.clicks, False), (unseen, True))
        ]


class Live:
    """Learns a file of clicks one by one, and predicts each of the last fifth just before."""

    def __init__(self, path):
        clicks = json.loads(Path(path).read_text())
        cut, self.model, self.trails, self.ranks = int(0.8 * len(clicks)), Model(), {}, []
        self.clicks = clicks[cut:]
        for click in clicks[:cut]:
            self.learn(*click)
        self.model.predict(["warm"])

    def learn(self, session, item, seconds):
        self.model.add([item], session=session, time=seconds)
        self.trails.setdefault(session, []).append(item)

    def rate(self, turn, turns):
        first, end = (len(self.clicks) * each // turns for each in (turn, turn + 1))
        spent, asked = 0.0, len(self.ranks)
        for session, item, seconds in self.clicks[first:end]:
            if query := self.trails.get(session):
                start = time.perf_counter()
                answer = self.model.predict(query)
                spent += time.perf_counter() - start
                self.ranks.append(reciprocal_rank(answer, item))
            self.learn(session, item, seconds)
        return (len(self.ranks) - asked) / spent

    def accuracy(self):
        return sum(self.ranks) / len(self.ranks)


def reciprocal_rank(answer, target):
    return sum(1 / place for place, (item, _) in enumerate(answer, 1) if item == target)


def main():
    trial = None
    for name, *arguments in map(json.loads, sys.stdin):
        if protocol := {"held out": HeldOut, "live": Live}.get(name):
            trial, result = protocol(*arguments), None
        else:
            result = getattr(trial, name)(*arguments)
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
