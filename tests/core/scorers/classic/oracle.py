"""The classic scorers as their papers tell them: slow, plain and without bounds."""

from collections import Counter, deque
from math import log


def cpt(sessions, query, split_length=0, window=256, noise_ratio=0, min_matches=0):
    """Votes by item, best first."""
    sessions, query, support = prepare(sessions, query, split_length, window)
    votes = Counter()

    def update(items):
        found = list(consequents(sessions, items).values())
        for consequent in found:
            votes.update(consequent)
        return len(found)

    def shorten(items):
        noisy = [item for item in items if support[item] <= noise_ratio * len(sessions)]
        for noise in sorted(noisy, key=support.get):
            yield tuple(item for item in items if item != noise)

    breadth_first(tuple(dict.fromkeys(query)), update, shorten, min_matches)
    trained = [item for session in sessions for item in session]
    return dict(sorted(votes.items(), key=lambda vote: (-vote[1], trained.index(vote[0]))))


def cpt_plus(sessions, query, split_length=0, window=256, noise_ratio=0, min_prediction_ratio=0):
    sessions, query, support = prepare(sessions, query, split_length, window)
    scores, voted = Counter(), set()

    def update(items):
        similar, cast = consequents(sessions, items), False
        for number in similar.keys() - voted:
            voted.add(number)
            for distance, item in enumerate(similar[number][:98], 1):
                scores[item] += log(1 + 1 / len(similar) + 0.0001 / distance)
                cast = True
        best = max(scores.values(), default=0)
        return cast and not any(1e-12 < best - score < log(1.002) for score in scores.values())

    def shorten(items):
        count = max(1, int(len(items) * noise_ratio))
        for noise in sorted(items, key=lambda item: -support[item])[-count:]:
            shorter = list(items)
            shorter.remove(noise)
            yield tuple(shorter)

    breadth_first(query, update, shorten, 1 + int(len(query) * min_prediction_ratio))
    return dict(scores)


def weighted(sessions, query, split_length=0, window=256):
    sessions, query, _ = prepare(sessions, query, split_length, window)
    similar = [session for session in sessions if query and set(query) <= set(session)]
    scores = {}
    for session in similar:
        for item in session[len(session) - session[::-1].index(query[-1]) :]:
            if item not in query:
                factor = 1 + 1 / len(similar) + 0.001 / (len(scores) + 1)
                scores[item] = scores.get(item, 1) * factor
    return scores


def prepare(sessions, query, split_length, window):
    sessions = [session[-split_length:] for session in sessions]
    support = Counter(item for session in sessions for item in set(session))
    return sessions, tuple(item for item in query[-window:] if item in support), support


def consequents(sessions, items):
    return {
        number: session[1 + max(map(session.index, items)) :]
        for number, session in enumerate(sessions)
        if set(items) <= set(session)
    }


def breadth_first(query, update, shorten, needed):
    if not query:
        return
    got, seen, waiting = update(query), {query}, deque([query])
    while waiting and got < needed:
        for child in shorten(waiting.popleft()):
            if child and child not in seen:
                seen.add(child)
                waiting.append(child)
                got += update(child)
