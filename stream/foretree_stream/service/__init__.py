"""`foretree serve`: the threads that learn, answer and save, and what joins them."""

from foretree_stream.service.feeds import ShardState
from foretree_stream.service.service import Service

__all__ = ["Service", "ShardState"]
