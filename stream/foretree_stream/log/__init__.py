"""The log that every change to a running model goes through: Kafka, or a local file."""

from foretree_stream.log.interface import (
    DiskFull,
    Layout,
    Log,
    LogUnavailable,
    Reader,
    Run,
    Writer,
)

__all__ = ["DiskFull", "Layout", "Log", "LogUnavailable", "Reader", "Run", "Writer"]
