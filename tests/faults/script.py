"""Seeded session records, and the sessions that they must leave, worked out in plain Python."""

import random
from collections import Counter, defaultdict, deque
from itertools import count

from foretree.limits import IDLE_SECONDS
from foretree.records import Record

VISITORS, PAGES = 400, 300
BATCH = 40
LATE_CLICK = "/arrived-too-late"


class Oracle:
    def __init__(self):
        self.learned = 0
        self._sessions_of = defaultdict(list)
        self._open, self._last_click, self._erased_until = {}, {}, {}
        self._ids = set()

    def apply(self, record):
        if record.forget is not None:
            self._sessions_of.pop(record.forget, None)
            self._open = {
                key: items for key, items in self._open.items() if key[0] != record.forget
            }
            self._erased_until[record.forget] = record.time
        elif record.id not in self._ids and record.time > self._erased_until.get(record.visitor, 0):
            if record.id is not None:
                self._ids.add(record.id)
            self._session_for(record).extend(record.items)
            self.learned += 1

    def sessions(self):
        return Counter(tuple(items) for each in self._sessions_of.values() for items in each)

    def _session_for(self, record):
        key = record.visitor, record.session
        is_idle = record.time - self._last_click.get(key, 0) > IDLE_SECONDS
        if key not in self._open or key == (None, None) or (is_idle and record.session is None):
            self._open[key] = []
            self._sessions_of[record.visitor].append(self._open[key])
        self._last_click[key] = record.time
        return self._open[key]


def batches(seed):
    """Endless batches. Most records have no id, which would hide their being read twice."""
    dice, clock = random.Random(seed), count(1_600_000_000, 2)
    resendable = deque(maxlen=1_000)

    def pages(most):
        return [f"/{int(PAGES * dice.random() ** 2)}" for _ in range(dice.randint(1, most))]

    while True:
        batch = []
        for number in dice.choices(range(VISITORS), k=BATCH):
            time, visitor = next(clock), f"visitor-{number}"
            session = f"{number}-{time // 5_000}"
            shapes = [
                Record(pages(1), visitor=visitor),
                Record(pages(2), visitor=visitor, session=session),
                Record(pages(1), session=session),
                Record(pages(8)),
            ]
            record = dice.choice(shapes)
            record.time = time
            if dice.random() < 0.25:
                record.id = time
                resendable.append(record)
            batch.append(record)
        batch += dice.sample(resendable, min(len(resendable), 3))
        if dice.random() < 0.2:
            time, visitor = next(clock), f"visitor-{dice.randrange(VISITORS)}"
            batch.append(Record(forget=visitor, time=time))
            batch.append(Record([LATE_CLICK], visitor=visitor, time=time - 1))
        yield batch
