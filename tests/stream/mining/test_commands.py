import csv
import io
import json
import os
import pty
import signal
import subprocess
from random import Random

import pytest
from click.testing import CliRunner

from foretree import Model
from foretree_stream.cli import main
from tests.support.processes import FORETREE, environment

SHOP = [["/", "/shoes", "/cart"], ["/", "/faq", "/shoes", "/cart"], ["/", "/faq"]]


def run(*arguments, sessions=SHOP, status=0, env=None):
    lines = "".join(json.dumps({"items": items}) + "\n" for items in sessions)
    result = CliRunner().invoke(main, list(map(str, arguments)), lines, env, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_patterns_come_as_a_table_with_their_count():
    result = run("patterns", "-", "--min-support", "60%", "--regex", ".+ /cart")
    assert result.stdout.splitlines() == [
        "   support  pattern",
        "         2  / -> /cart",
        "         2  /shoes -> /cart",
        "         2  / -> /shoes -> /cart",
    ]
    assert result.stderr.endswith("3 patterns\n")


TOP = "patterns", "--top", 1, "--min-length", 2
RULE = (
    "rules",
    "--min-support",
    2,
    "--min-confidence",
    1,
    "--excludes",
    "/shoes",
    "--excludes",
    "/cart",
)
SETS = "rules", "--min-support", 2, "--itemsets", "--excludes", "/", "--excludes", "/faq"
MATCH = "patterns", "--matching", "/", "--matching", "/shoes", "--max-gap", 0


@pytest.mark.parametrize(
    ("arguments", "output", "ending"),
    [
        (TOP, "json", '{"patterns":[{"items":["/","/cart"],"support":2}]}'),
        (TOP, "csv", '"items","length","support"\n"/ -> /cart",2,2'),
        (TOP, "spmf", "/ -1 /cart -1 #SUP: 2"),
        (RULE, "table", "2       1.000       1.00  /faq => /"),
        (RULE, "json", '["/faq"],"consequent":["/"],"support":2,"confidence":1.0,"lift":1.0}]}'),
        (RULE, "csv", '"confidence","lift"\n"/faq","/",2,1.0,1.0'),
        (RULE, "spmf", "/faq ==> / #SUP: 2 #CONF: 1.0 #LIFT: 1.0"),
        (SETS, "table", "2  /cart, /shoes"),
        (SETS, "csv", '"/cart, /shoes",2,2'),
        (SETS, "spmf", "/cart /shoes #SUP: 2"),
        (MATCH, "table", "/ -> /shoes -> /cart"),
        (MATCH, "json", '{"sessions":[["/","/shoes","/cart"]]}'),
        (MATCH, "csv", '"/ -> /shoes -> /cart",3'),
        (MATCH, "spmf", "/ -1 /shoes -1 /cart -1 -2"),
    ],
)
def test_each_kind_of_result_in_each_format(arguments, output, ending):
    assert run(*arguments, "-", "--output", output).stdout.endswith(ending + "\n")


@pytest.mark.parametrize("count", [0, 12])
def test_json_parses_however_many_pieces_it_has(count):
    sessions = [list("abcdefghijkl"[:count]) or ["a"], list("abcdefghijkl"[:count]) or ["b"]]
    result = run("patterns", "-", "--min-support", 2, "--json", sessions=sessions)
    assert len(json.loads(result.stdout)["patterns"]) == 2**count - 1


def test_hostile_items_stay_text_in_every_format():
    items = ["=1+1", "@SUM(A1)", "-1", "+2", 'a "b", c', "\x1b[2J", "#SUP:"]

    def printed(output):
        flags = "--min-support", 1, "--max-length", 1, "--output", output
        return run("patterns", "-", *flags, sessions=[items]).stdout

    cells = {row["items"] for row in csv.DictReader(io.StringIO(printed("csv")))}
    assert cells == {"'" + item for item in items[:4]} | set(items[4:])
    assert "\x1b" not in printed("table") + printed("spmf")
    words = [line.removesuffix(" -1 #SUP: 1") for line in printed("spmf").splitlines()]
    assert not any(" " in word or word == "-1" for word in words)
    assert {json.loads(word) if word[0] == '"' else word for word in words} == set(items)


def test_a_snapshot_and_several_files_give_the_same_answer(tmp_path):
    Model("cpt", shards=2).fit(SHOP).save(tmp_path / "state")
    files = [tmp_path / f"{number}.txt" for number in range(len(SHOP))]
    for file, items in zip(files, SHOP):
        file.write_text(" ".join(items) + "\n")
    for command in "patterns", "rules":
        from_state = run(command, "--state", tmp_path / "state", "--min-support", 1).stdout
        assert "/cart" in from_state
        env = {"FORETREE_STATE": str(tmp_path / "elsewhere")}
        assert run(command, *files, "--min-support", 1, env=env).stdout == from_state


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ("patterns - --min-support 1 --limit 5", 1, "limit of 5 results. Raise the minimum"),
        ("patterns - --top 1 --regex (a", 1, "position 1: this '(' is never closed\n  (a\n  ^"),
        ("patterns - --top 1 --flow /no/such/folder.html", 2, "there is no folder /no/such"),
        ("patterns - --min-support 2.5", 2, "no count, such as 50, or share"),
        ("patterns - --min-support nan", 2, "no count"),
        ("patterns -", 2, "Give --min-support or --top"),
        ("patterns --top 1", 2, "Give one of"),
        ("patterns - --top 1 --state here", 2, "Give one of"),
        ("patterns - --matching a --closed", 2, "--closed has no meaning with --matching"),
        ("rules -", 2, "Give --min-support"),
    ],
)
def test_a_failure_names_its_cause_and_prints_no_results(arguments, status, complaint):
    result = run(*arguments.split(), status=status)
    assert complaint in result.stderr
    assert not result.stdout


def test_a_long_search_shows_progress_and_stops_on_ctrl_c(tmp_path):
    random, path = Random(0), tmp_path / "endless.txt"
    path.write_text("".join(" ".join(random.choices("abcdefgh", k=400)) + "\n" for _ in range(50)))
    command = [*FORETREE, "patterns", path, "--min-support", "50", "--min-length", "120"]
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=environment({"TERM": "xterm"}),
        # A shell starts its background jobs deaf to Ctrl-C, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        try:
            shown = b""
            while b"found" not in shown:
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            assert (process.wait(120), process.stdout.read()) == (1, b"")
        finally:
            process.kill()
            os.close(screen)


def test_flow_draws_the_patterns_that_are_printed(tmp_path):
    run("patterns", "-", "--min-support", 2, "--flow", tmp_path / "flow.html")
    assert "/ → /shoes → /cart\n2 sessions" in (tmp_path / "flow.html").read_text("utf-8")


def test_flow_does_not_overwrite_an_input_file(tmp_path):
    path = tmp_path / "sessions.txt"
    path.write_text("a b\n")
    run("patterns", path, "--top", 1, "--flow", path, status=2)
    assert path.read_text() == "a b\n"
