"""The rules of a shard in plain Python, and random traffic to compare the two on."""

from foretree.limits import IDLE_SECONDS
from foretree.records import Record


class PlainShard:
    def __init__(self, max_events, max_age=None):
        self.max_events, self.max_age = max_events, max_age
        self.stored, self.open, self.ids, self.tombstones = [], {}, set(), {}
        self.now = 0

    def take(self, record):
        if record.forget is not None:
            self.stored = [each for each in self.stored if each["visitor"] != record.forget]
            self.tombstones[record.forget] = max(record.time, self.tombstones.get(record.forget, 0))
        elif record.id not in self.ids and record.time > self.tombstones.get(record.visitor, -1):
            if record.id is not None:
                self.ids.add(record.id)
            self._append(record)
            self._evict(record.time)

    def sessions(self):
        return [session["items"] for session in self.stored]

    def _append(self, record):
        key = record.visitor, record.session
        session = self.open.get(key) if key != (None, None) else None
        is_live = any(each is session for each in self.stored)
        if not is_live or (record.session is None and record.time - session["last"] > IDLE_SECONDS):
            session = {"items": [], "visitor": record.visitor, "began": record.time, "last": 0}
            self.stored.append(session)
            self.open[key] = session
        session["items"] += record.items
        session["last"] = max(session["last"], record.time)

    def _evict(self, time):
        self.now = max(self.now, time)
        while self.stored and (
            sum(map(len, self.sessions())) > self.max_events
            or (self.max_age and self.stored[0]["began"] + self.max_age < self.now)
        ):
            del self.stored[0]


def random_records(random, count, items=30):
    """Whole sessions, clicks, resent records and erasures, a little out of order."""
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
                    time=time - random.choice([0, 0, 500]),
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
