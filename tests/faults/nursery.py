"""What the fork server loads once, so that none of its children has to."""

import gc

import foretree_stream.service  # noqa: F401
from foretree import Model
from foretree_stream.service.warmup import warm_up

warm_up(Model(), is_split=True)
gc.freeze()
