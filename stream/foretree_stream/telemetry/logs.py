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
PACKAGES = ("foretree", "foretree_stream")
QUIET_SECONDS = 10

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


class Unrepeated(logging.Filter):
    """Hears each line of a library's code once in a while: a retry loop logs at every turn."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.partition(".")[0] in PACKAGES or record.levelno < logging.WARNING:
            return True
        line = record.pathname, record.lineno
        if is_due := record.created >= self._quiet_until.get(line, 0):
            self._quiet_until[line] = record.created + QUIET_SECONDS
        return is_due


def configure(format: str = "text", level: str = "info") -> None:
    """Set up this process's logs. Libraries are heard only from warnings up, unless debugging."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if format == "json" else TextLines())
    handler.addFilter(Unrepeated())
    ours = logging.getLevelNamesMapping()[level.upper()]
    theirs = ours if level == "debug" else max(ours, logging.WARNING)
    logging.basicConfig(handlers=[handler], level=theirs, force=True)
    logging.captureWarnings(True)
    for package in PACKAGES:
        logging.getLogger(package).setLevel(ours)
