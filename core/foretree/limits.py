"""The stated limits and defaults. Importing them does not load numba."""

MAX_ITEM_LENGTH = 2_048
"""Characters in an item, and in a session, visitor or record id."""

MAX_SESSION_LENGTH = 10_000
"""Items in a record, a query or a filter. An open session past it rolls over into a new one."""

MAX_K = 1_000
"""Predictions in one answer."""

MAX_BOOSTS, MAX_BOOST = 8, 1e6
"""Rules in a shelf's `boost`, and the highest factor of one."""

MAX_MIN_VISITORS = 100
"""The highest `min_visitors`."""

MAX_TIME = 2**32 - 1
"""The latest time, in epoch seconds: the year 2106. A time in milliseconds is far past it."""

IDLE_SECONDS = 30 * 60
"""A visitor's session ends when the next click comes more than this much later."""

LATE_SECONDS = 30 * 60
"""Sessions that begin within this long of the newest are kept in the order of their arrival."""

MAX_SKEW_SECONDS = 5 * 60
"""A time that lies further ahead of the real clock is taken to be wrong."""

SESSIONS_PER_VISITOR = 3
"""How many of one visitor's sessions count for any one item."""

RECENT_KEYS = 1 << 17
"""How many open sessions a shard remembers; likewise record ids, and erased visitors."""

DEFAULT_MAX_EVENTS = 50_000_000
"""Events that a shard of a `Model` holds before its oldest sessions leave."""

DEFAULT_BYTES_PER_EVENT, LEAST_DEFAULT_BYTES = 48, 32_000_000
"""With no `max_bytes`, a shard may take the first for each of `max_events`, or the second."""

MAX_MAX_EVENTS = 400_000_000
"""The highest `max_events`: positions within a shard are 32-bit numbers."""

MAX_SHARDS = 1_024

DEFAULT_MAX_CATALOGUE_BYTES = 1_000_000_000
"""What a catalogue may take if neither `max_catalogue_bytes` nor `max_bytes` is set."""

MAX_ATTRIBUTES = 100
"""Attributes in a catalogue. `available`, `category` and `price` always count."""

MAX_ATTRIBUTE_NAME_LENGTH = 100

MAX_ATTRIBUTE_BYTES = 16_384
"""One item's text for one attribute, in UTF-8. A list's strings count together."""

MAX_LIST_LENGTH = 256
"""Strings in one item's list."""

MAX_CATEGORY_DEPTH = 16

MAX_CONDITIONS = 16
"""Operators in one `where`."""

MAX_FILTER_VALUES = 1_000
"""Values in one `where`."""

SCORERS = ("blend", "cpt", "cpt+", "weighted")
