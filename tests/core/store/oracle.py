"""The rules of a shard in plain Python, and random traffic to compare the two on."""

from foretree.limits import IDLE_SECONDS, LATE_SECONDS
from foretree.records import ACTIONS, Record
from foretree.store.intake import LEAST_SORT, ON_TIME_WEIGHT, SORT_SHARE


class PlainShard:
    def __init__(self, max_events, max_age=None):
        self.max_events, self.max_age = max_events, max_age
        self.on_time, self.late, self.open, self.ids, self.tombstones = [], [], {}, set(), {}
        self.now = self.newest = self.sort_due = self.sorts = 0

    def take(self, record):
        if record.forget is not None:
            self._remove(lambda session: session["visitor"] == record.forget)
            self.tombstones[record.forget] = max(record.time, self.tombstones.get(record.forget, 0))
            return
        self._sort_if_due()
        if record.id not in self.ids and record.time > self.tombstones.get(record.visitor, -1):
            if record.id is not None:
                self.ids.add(record.id)
            self._append(record)
            self._evict(record.time)

    def stored(self):
        return sorted(self.on_time + self.late, key=began) if self.late else self.on_time

    def sessions(self):
        return [session["items"] for session in self.stored()]

    def actions(self):
        return [ACTIONS.index(action) for each in self.stored() for action in each["actions"]]

    def _events(self):
        return sum(len(session["items"]) for session in self.on_time + self.late)

    def _sort_if_due(self):
        if self.late and self.sort_due > LEAST_SORT + self._events() // SORT_SHARE:
            self.on_time, self.late, self.sorts = self.stored(), [], self.sorts + 1
        if not self.late:
            self.sort_due = 0

    def _append(self, record):
        key = record.visitor, record.session
        session = self.open.get(key) if key != (None, None) else None
        is_live = any(each is session for each in self.on_time + self.late)
        if not is_live or (record.session is None and record.time - session["last"] > IDLE_SECONDS):
            session = {"visitor": record.visitor, "began": record.time, "last": 0}
            session |= {"items": [], "actions": []}
            is_late = record.time + LATE_SECONDS < self.newest and self._events()
            (self.late if is_late else self.on_time).append(session)
            self.open[key], self.newest = session, max(self.newest, record.time)
        session["items"] += record.items
        session["actions"] += [record.action] * len(record.items)
        session["last"] = max(session["last"], record.time)
        is_late = any(each is session for each in self.late)
        self.sort_due += len(record.items) * (1 if is_late else ON_TIME_WEIGHT)

    def _evict(self, time):
        self.now = max(self.now, time)
        while candidates := self.on_time[:1] + self.late:
            oldest = min(candidates, key=began)
            has_expired = self.max_age and began(oldest) + self.max_age < self.now
            if not has_expired and self._events() <= self.max_events:
                break
            self._remove(lambda session, oldest=oldest: session is oldest)

    def _remove(self, goes):
        self.on_time = [session for session in self.on_time if not goes(session)]
        self.late = [session for session in self.late if not goes(session)]


def began(session):
    return session["began"]


def random_records(random, count, items=30):
    """Whole sessions, clicks, resent records and erasures, some of them hours late."""
    time = 1_700_000_000.0
    records = [Record(["first"], time=time), Record(["second"], time=time)]
    while len(records) < count:
        time += random.choice([0, 1, 30, 400])
        visitor = f"v{random.randrange(12)}"
        if random.random() < 0.02:
            records.append(Record(forget=visitor, time=time))
        elif random.random() < 0.05:
            records.append(random.choice(records[-20:]))
        else:
            records.append(
                Record(
                    [f"i{random.randrange(items)}" for _ in range(random.choice([1, 1, 2, 9]))],
                    session=random.choice([None, None, f"s{random.randrange(5)}"]),
                    visitor=random.choice([None, visitor, visitor]),
                    time=time - random.choice([0, 0, 0, 500, random.randrange(20_000)]),
                    action=random.choice([*ACTIONS, "view"]),
                    id=random.choice([None, f"r{len(records)}"]),
                )
            )
    return records


def in_batches(random, records):
    start = 0
    while start < len(records):
        end = start + random.choice([1, 3, 50])
        yield records[start:end]
        start = end
