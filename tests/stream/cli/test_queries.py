"""Many queries from a file, and names from standard input."""

import gzip
import json
from pathlib import Path

import pytest

from foretree import Model

SESSIONS = [["home", "shoes", "cart"]] * 5 + [["home", "red hat", "faq"]] * 3


@pytest.fixture
def model(command):
    model = Model().fit(SESSIONS)
    model.add(["home", "secret"], visitor="ann")
    model.save("s")
    return model


def test_each_line_gets_the_reply_that_its_query_gets_alone(command, model):
    lines = 'home shoes\nhome\tred hat\n["red hat"]\n{"id": 7, "items": ["home"], "k": 1}\n'
    output = command("predict --state s --queries - -k 2 --exclude home --json", lines).stdout
    replies = list(map(json.loads, output.splitlines()))
    asked = [(["home", "shoes"], 2), (["home", "red hat"], 2), (["red hat"], 2), (["home"], 1)]
    for reply, (items, k) in zip(replies, asked, strict=True):
        alone = command(f"predict --state s -k {k} --exclude home --json -", "\n".join(items))
        assert reply["predictions"] == json.loads(alone.stdout)["predictions"] != []
    assert replies[3]["id"] == 7


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_blank_line_keeps_its_place_however_the_file_is_saved(command, model, encoding, pack):
    Path("queries").write_bytes(pack("shoes\r\n\r\nhome shoes".encode(encoding)))
    result = command("predict --state s --queries queries -k 1")
    assert result.stdout == "cart\nhome\ncart\n"
    assert "1 of the 3 queries" in result.stderr


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (b'{"items": [], "exclud": []}', "`exclud`"),
        (b"[null]", "null"),
        (b'{"where": {"colour": 1}}', "colour"),
        (b"caf\xe9", "UTF-8"),
    ],
)
def test_a_bad_line_is_named(command, model, line, complaint):
    error = command("predict --state s --queries -", b"home\n" + line, fails=True).stderr
    assert "line 2" in error and complaint in error


def test_an_empty_file_of_queries_is_an_error(command, model):
    assert "is empty" in command("predict --state s --queries -", "", fails=True).stderr


def test_a_table_is_not_taken_for_queries(command, model):
    Path("clicks.csv").write_text("visitor,item\nann,home\n")
    assert "is a table" in command("predict --state s --queries clicks.csv", fails=True).stderr


def test_a_dash_reads_names_from_standard_input(command, model):
    assert "cart" not in command("predict shoes --state s --exclude -", "faq\r\ncart\r\n").stdout
    erased = command("forget - --state s --json", "\ufeffbob\n\n ann \n").stdout
    assert json.loads(erased) == {"visitors": 2, "sessions": 1}


@pytest.mark.parametrize("verb", ["forget", "catalogue unavailable", "ask", "predict --state s"])
def test_no_command_takes_a_dash_or_a_file_for_a_name(command, verb):
    Path("names.txt").write_text("ann\n")
    assert "which is empty" in command(f"{verb} -", "", fails=True).stderr
    assert "- < names.txt" in command(f"{verb} names.txt", fails=True).stderr


@pytest.mark.parametrize(
    "line", ["train - --state -", "evaluate - --html -", "patterns - --min-support 1 --flow -"]
)
def test_no_command_writes_to_a_file_that_is_named_by_a_dash(command, line):
    assert "and not `-`" in command(line, "a b\n" * 50, fails=True).stderr
    assert not Path("-").exists()
