"""train, predict, inspect and forget on a state directory."""

import json
import subprocess
import sys

import pytest

from foretree import Model
from foretree.snapshots.directory import StateDirectory
from tests.support import free_port

SHOP = "home shoes cart\n" * 5 + "home faq\n" * 2
CLICKS = """\
visitor,item,time
ann,home,2024-05-01 10:00:00
bob,home,2024-05-01 10:00:05
ann,secret,2024-05-01 10:01:00
bob,shoes,2024-05-01 10:01:05
"""


@pytest.fixture
def run(command):
    return command


def offered(result):
    return [each["item"] for each in json.loads(result.stdout)["predictions"]]


def test_training_adds_to_the_state_and_keeps_its_options(run):
    run("train - --state s --scorer weighted --min-visitors 2 --shards 2", SHOP)
    result = run("train - --state s --json", "a b\n")
    assert json.loads(result.stdout) == {"sessions": 8, "events": 21} | dict.fromkeys(
        ["evicted", "duplicates", "forgotten"], 0
    )
    facts = json.loads(run("inspect --state s --json").stdout)
    assert (facts["options"]["scorer"], facts["options"]["min_visitors"]) == ("weighted", 2)
    assert (facts["items"], len(facts["shards"]), facts["popular"][0]["item"]) == (6, 2, "home")
    assert "8 sessions, 21 events" in run("inspect --state s").stdout
    assert "for a new model" in run("train - --state s --shards 3", SHOP, fails=True).stderr


def test_a_models_option_given_to_the_scorer_is_refused(run):
    result = run("train - --state s --scorer-option max_events=5", SHOP, fails=True)
    assert "not of its scorer" in result.stderr


def test_training_says_what_the_cap_evicted(run):
    assert "oldest 5 sessions left" in run("train - --state s --max-events 4", SHOP).stderr
    assert run("inspect --state s --sessions").stdout == '{"items": ["home", "faq"]}\n' * 2


def test_a_file_that_cannot_be_read_leaves_the_state_as_it_was(run, tmp_path):
    run("train - --state s", SHOP)
    (tmp_path / "broken.gz").write_bytes(b"\x1f\x8b not gzip")
    run("train - broken.gz --state s", "a b\n", fails=True)
    assert len(Model.load("s").sessions()) == 7


def test_training_is_refused_while_another_process_writes(run):
    with StateDirectory("s").lock():
        assert "another process" in run("train - --state s", SHOP, fails=True).stderr


@pytest.mark.parametrize(
    ("arguments", "first"),
    [
        ("home shoes", "cart"),
        ("home shoes --scorer cpt", "cart"),
        ("home --exclude shoes --exclude cart --exclude-seen", "faq"),
        ("home --only faq --only nothing", "faq"),
    ],
)
def test_predict_follows_its_flags(run, arguments, first):
    run("train - --state s", SHOP)
    assert offered(run(f"predict {arguments} -k 1 --state s --json")) == [first]


def test_predict_says_when_it_falls_back_on_popular_items(run):
    run("train - --state s", SHOP)
    result = run("predict unheard-of --exclude-seen -k 1 --state s")
    assert result.stdout == "0.368  home\n" and "most popular" in result.stderr
    assert "home" in offered(run("predict unheard-of --state s --json"))


def test_explain_shows_the_sessions_behind_a_prediction(run):
    run("train - --state s", SHOP)
    assert "home → shoes → cart" in run("predict home shoes -k 1 --explain --state s").stdout
    (top,) = json.loads(run("predict shoes -k 1 --explain --json --state s").stdout)["predictions"]
    assert top["evidence"] and ["home", "shoes", "cart"] in top["sessions"]


@pytest.mark.parametrize("line", ["inspect", "predict a", "predict a --explain"])
def test_items_never_act_as_markup_or_terminal_escapes(run, line):
    Model().fit([["a", "[bold]:smile:\x1b]0;title\x07\n"]] * 3).save("s")
    assert r"[bold]:smile:\x1b]0;title\x07\n" in run(f"{line} --state s").stdout


@pytest.mark.parametrize("line", ["inspect", "predict a", "forget ann"])
def test_a_directory_with_no_snapshot_is_named(run, line):
    assert "no snapshot in ." in run(f"{line} --state .", fails=True).stderr


def test_forget_erases_the_visitor_from_every_file_and_from_a_repeated_import(run, tmp_path):
    run("train - --state s", CLICKS)
    assert json.loads(run("forget ann nobody --state s --json").stdout)["sessions"] == 1
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.glob("s/*/*/*"))
    run("train - --state s", CLICKS)
    assert Model.load("s").sessions() == [["home", "shoes"]]


def test_forget_goes_through_kafka_when_shared_settings_name_both_places(run):
    run("train - --state s", CLICKS)
    shared = {"FORETREE_STATE": "s", "FORETREE_BROKERS": f"127.0.0.1:{free_port()}"}
    assert "cannot reach Kafka" in run("forget ann", env=shared, fails=True).stderr
    assert "from s: 1" in run("forget ann --state s", env=shared).stdout


def test_predict_loads_no_library_that_it_does_not_need(run):
    run("train - --state s", SHOP)
    command = [sys.executable, "-Ximporttime", "-m", "foretree_stream", "predict", "--state=s", "a"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "numba" in imported
    assert not imported & {"aiohttp", "confluent_kafka", "faust", "pyarrow", "rich"}
