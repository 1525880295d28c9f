"""The log of `serve --standalone`: one SQLite database in the state directory."""

from foretree_stream.log.local.log import LocalLog
from foretree_stream.log.local.readers import SHARD

__all__ = ["SHARD", "LocalLog"]
