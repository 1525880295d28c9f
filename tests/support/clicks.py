"""Made-up clicks, and the session rule in plain Python."""

import random
from typing import NamedTuple

from foretree.limits import IDLE_SECONDS

JANUARY_2024 = 1_704_067_200


class Click(NamedTuple):
    time: float
    visitor: str
    session: str
    item: str


def make_clicks(count, seed=0, visitors=40):
    """Oldest first, at distinct times. A third of the visitors send session ids."""
    generator, time = random.Random(seed), JANUARY_2024
    for _ in range(count):
        time += generator.choice([0.25, 0.5, 1, 2, 90])
        visitor = generator.randrange(visitors)
        session = f"s{generator.randrange(3)}" if visitor % 3 == 0 else ""
        yield Click(time, f"v{visitor}", session, f"{generator.randrange(50):03}")


def sessions_of(clicks):
    """Lists of clicks, in the order in which they began."""
    sessions, latest = [], {}
    for click in sorted(clicks):
        session = latest.get((click.visitor, click.session))
        if not session or (not click.session and click.time - session[-1].time > IDLE_SECONDS):
            sessions.append(session := [])
            latest[click.visitor, click.session] = session
        session.append(click)
    return sessions


def items_of(clicks):
    return [[click.item for click in session] for session in sessions_of(clicks)]


def as_csv(clicks):
    return "".join(",".join(map(str, row)) + "\n" for row in [Click._fields, *clicks])
