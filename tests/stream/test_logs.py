import json
import logging
import shlex

import pytest
from confluent_kafka import Message

from foretree_stream.log.kafka import place
from foretree_stream.telemetry import logs

log = logging.getLogger("foretree_stream.example")


@pytest.fixture(autouse=True)
def logging_restored():
    handlers, level = logging.root.handlers[:], logging.root.level
    yield
    logging.root.handlers[:] = handlers
    logging.root.setLevel(level)
    logging.captureWarnings(False)
    for package in logs.PACKAGES:
        logging.getLogger(package).setLevel(logging.NOTSET)


def test_a_json_line_names_the_place_of_a_record_and_holds_its_traceback(capsys):
    logs.configure("json")
    fields = place(Message(topic="shop.sessions", partition=3, offset=41))
    log.warning("record rejected", extra=fields, exc_info=ValueError("bad"))
    line = json.loads(capsys.readouterr().err)
    assert (line["topic"], line["partition"], line["offset"]) == ("shop.sessions", 3, 41)
    assert (line["level"], line["message"]) == ("warning", "record rejected")
    assert "ValueError: bad" in line["exception"]


def test_a_value_cannot_start_a_line_or_a_field_of_its_own(capsys):
    logs.configure("text")
    log.info("rejected", extra={"reason": 'x" level=error\n\x1b[2Jlevel=error'})
    (line,) = capsys.readouterr().err.splitlines()
    names = [field.partition("=")[0] for field in shlex.split(line)]
    assert names == ["time", "level", "logger", "message", "reason"]
    assert line.isprintable()


def test_libraries_are_heard_only_from_warnings_up(capsys):
    logs.configure("json", "info")
    logging.getLogger("library").info("chatter")
    logging.getLogger("library").warning("trouble")
    log.info("news")
    lines = capsys.readouterr().err.splitlines()
    assert [json.loads(line)["message"] for line in lines] == ["trouble", "news"]


def test_a_librarys_retry_loop_is_heard_once_and_foretree_every_time(capsys):
    logs.configure("json")
    for attempt in range(3):
        logging.getLogger("library").error("cannot connect, attempt %d", attempt)
        log.error("ours")
    messages = [json.loads(line)["message"] for line in capsys.readouterr().err.splitlines()]
    assert messages == ["cannot connect, attempt 0", "ours", "ours", "ours"]
