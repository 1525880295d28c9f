"""Seeded harm to messages and files, for the fuzzers."""

import os
from math import inf, nan

ROUNDS = int(os.environ.get("FORETREE_FUZZ_ROUNDS", 1_000))
NUMBERS = 0, 1, -1, 2**16, 2**31, 2**36, 2**63 - 1, 2**64 - 1, -(2**63), 0.5, 1e300, inf, nan
OTHERS = None, True, "", "a", "\0", "../a", "é" * 3_000, [], [[]], [None], {}, {"a": {}}


def with_other_bytes(dice, content):
    content = bytearray(content)
    for _ in range(dice.choice([1, 1, 2, 8])):
        at = dice.randrange(len(content) + 1)
        noise = dice.choice([dice.randbytes(1), b"\xff", b"\0", b"\x7f", b""])
        content[at : at + dice.choice([1, 1, 1, 0, 3])] = noise
    return bytes(content)


def with_another_value(dice, value):
    """A decoded document with one part changed, which gets deeper than most changes of bytes."""
    if isinstance(value, bytes) and dice.random() < 0.9:
        return dice.choice([with_other_bytes(dice, value), value * 2, b"\xff" * len(value), b""])
    if isinstance(value, dict) and value and dice.random() < 0.9:
        key = dice.choice(list(value))
        return value | {key: with_another_value(dice, value[key])}
    if isinstance(value, list) and value and dice.random() < 0.9:
        at = dice.randrange(len(value))
        parts = dice.choice([[with_another_value(dice, value[at])]] * 4 + [[], [value[at]] * 2])
        return [*value[:at], *parts, *value[at + 1 :]]
    return dice.choice(NUMBERS + OTHERS)
