"""What the fork server loads once, so that none of its children has to."""

import gc

import structlog  # noqa: F401

import foretree_stream.serving  # noqa: F401
from foretree import Model
from foretree_stream.service import service
from foretree_stream.service.warmup import warm_up

warm_up(Model(), is_split=True)
service.warm_up = lambda *_: None
gc.freeze()
