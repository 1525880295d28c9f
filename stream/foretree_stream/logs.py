"""Structured logs on standard error, one line each, through the standard `logging` module.

Write `log.warning("record rejected", extra={**place(message), "reason": reason})`: the message is
fixed text, and all that varies is a field.
"""

import json
import logging
import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from confluent_kafka import Message

FORMATS = ("text", "json")
LEVELS = ("debug", "info", "warning", "error")

_NOT_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_NEEDS_NO_QUOTES = re.compile(r"[\w.:/+-]+", re.ASCII)


def place(message: "Message") -> dict[str, Any]:
    """The fields that say where a record lies."""
    return {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()}


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.fields(record), default=str)

    def fields(self, record: logging.LogRecord) -> dict[str, Any]:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        fields |= {name: value for name, value in vars(record).items() if name not in _NOT_FIELDS}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return fields


class TextLines(JsonLines):
    """logfmt. Values are escaped, so that none can start a line or a field of its own."""

    def format(self, record: logging.LogRecord) -> str:
        fields = ((name, str(value)) for name, value in self.fields(record).items())
        return " ".join(
            f"{name}={text if _NEEDS_NO_QUOTES.fullmatch(text) else json.dumps(text)}"
            for name, text in fields
        )


def configure(format: str = "text", level: str = "info") -> None:
    """Set up this process's logs. Libraries are heard only from warnings up, unless debugging."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if format == "json" else TextLines())
    ours = logging.getLevelNamesMapping()[level.upper()]
    theirs = ours if level == "debug" else max(ours, logging.WARNING)
    logging.basicConfig(handlers=[handler], level=theirs, force=True)
    logging.captureWarnings(True)
    for package in ("foretree", "foretree_stream"):
        logging.getLogger(package).setLevel(ours)
