"""Structured logs on standard error, one line each, through the standard `logging` module.

Write `log.warning("record rejected", extra={"offset": offset, "reason": reason})`: the message is
fixed text, and all that varies is a field.
"""

import logging
from typing import Any

FORMATS = ("text", "json")
LEVELS = ("debug", "info", "warning", "error")
PACKAGES = ("foretree", "foretree_stream")
FIRST_FIELDS = ("time", "level", "logger", "message")
QUIET_SECONDS = 10


class Unrepeated(logging.Filter):
    """Passes each line of a library's code once in a while: a retry loop logs at every turn."""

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
    handler.setFormatter(_formatter(format))
    handler.addFilter(Unrepeated())
    ours = logging.getLevelNamesMapping()[level.upper()]
    theirs = ours if level == "debug" else max(ours, logging.WARNING)
    logging.basicConfig(handlers=[handler], level=theirs, force=True)
    logging.captureWarnings(True)
    for package in PACKAGES:
        logging.getLogger(package).setLevel(ours)


def _formatter(format: str) -> logging.Formatter:
    from structlog import processors, stdlib  # Only the commands that log pay for the import.

    steps: list[Any] = [
        processors.TimeStamper("iso", key="time"),
        stdlib.add_log_level,
        stdlib.add_logger_name,
        stdlib.ExtraAdder(),
        processors.format_exc_info,
        processors.EventRenamer("message"),
        stdlib.ProcessorFormatter.remove_processors_meta,
    ]
    if format == "json":
        steps += [processors.JSONRenderer(default=str)]
    else:
        steps += [processors.LogfmtRenderer(key_order=FIRST_FIELDS, bool_as_flag=False), _printable]
    return stdlib.ProcessorFormatter(processors=steps)


def _printable(_logger: object, _level: str, line: str) -> str:
    """The renderer escapes line breaks, but not what else could steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
