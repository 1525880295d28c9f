"""What one query may cost, whatever it holds and however large the model is."""

MAX_WINDOW = 256
"""Only this many of a query's last items are matched."""

MAX_SUBQUERIES = 256

MAX_READ = 4_000_000
"""Stored events that a query and its sub-queries read between them, the newest sessions first."""

MAX_BITMAP = 250_000
"""An item in more sessions than this gets no bitmap: it is looked for in the sessions instead."""

SUPPORT_SAMPLE = 100_000
"""With a `split_length`, an item's support is estimated from this many events."""
