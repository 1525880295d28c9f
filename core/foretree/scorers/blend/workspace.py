"""The scratch memory of one thread. It is one record, so a kernel gets it as a single address."""

import numpy as np

from foretree.kernels.arrays import row_type
from foretree.limits import MAX_MIN_VISITORS
from foretree.scorers.blend.features import EXAMPLE, KINDS, SHORTLIST
from foretree.scorers.blend.table import LANES, ROWS, TABLE
from foretree.scorers.blend.windows import (
    MOST_TRANSITIONS,
    MOST_VISITS,
    TRANSITION_WIDTH,
    WIDE_SESSIONS,
    WIDE_WIDTH,
)

TRAIL_LENGTH = 50
"""Only this many of a query's last items count."""
HIDDEN = 64
FEW = 128
"""Room for any list of best rows, and the spare places that it needs."""
BUCKETS = 256
MOST_MEMBERS = 2_000
"""A larger category is stood for by a fixed sample, which bounds the work."""

WORKSPACE = np.dtype(
    (
        np.record,
        [
            # Summing a summary:
            ("sums", TABLE),
            ("transitions", "i4", (MOST_TRANSITIONS + MOST_VISITS, TRANSITION_WIDTH)),
            ("wide", "i4", (WIDE_SESSIONS, WIDE_WIDTH)),
            ("buckets", "i4", (BUCKETS,)),
            ("kept", "i4", (FEW,)),
            ("members", "i4", (MOST_MEMBERS + LANES,)),
            # Answering a query:
            ("table", TABLE),
            ("hidden", "f4", (SHORTLIST + 1, HIDDEN)),
            ("scales", "f4", (KINDS,)),
            ("trail", "i4", (FEW,)),
            ("trail_rows", "i4", (FEW,)),
            ("anchor_weights", "f4", (LANES,)),
            ("starts", "i4", (LANES,)),
            ("seed_weights", "f4", (LANES,)),
            ("seeds", "i4", (LANES,)),
            ("rows", "i4", (FEW,)),
            ("places", "i4", (FEW,)),
            ("chosen", "i4", (FEW,)),
            ("stale", "i4", (FEW,)),
            ("counted", "i4", (FEW, 4)),
            ("categories", "i4", (FEW,)),
            ("chances", "f4", (FEW,)),
            ("sortable", "f4", (FEW,)),
            ("order", "i4", (FEW,)),
            ("items", "i4", (ROWS,)),
            ("scores", "f8", (ROWS,)),
            ("example", EXAMPLE),
            ("length", "i8"),
            ("own", "i8"),
            ("anchors", "i8"),
            ("seed_count", "i8"),
            ("witnesses", "u8", (MAX_MIN_VISITORS,)),
            # The state of the store:
            ("clock", "i8"),
            ("sessions", "i8"),
            ("recent", "i8"),
            ("latest", "i8"),
        ],
    )
)
"""The trail is the end of the query, the latest item first. It has `length` items. The `own`
distinct ones take the table's first rows, and the first `anchors` of those bring votes."""

SPAN = row_type(first="i8", end="i8", sessions="i8", gaps="i8")
"""A shard's newest rows, and how many sessions they hold."""
CURSOR = np.dtype(
    (
        np.record,
        [
            *((name, "i8") for name in ("unread", "age", "depth", "effort", "idle")),
            ("recent", SPAN),
            ("latest", SPAN),
        ],
    )
)
"""What a thread keeps for each shard."""
