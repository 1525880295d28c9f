import json

import pytest
from click.testing import CliRunner

from foretree.evaluation import BASELINES
from foretree.limits import SCORERS
from foretree_stream.cli import main
from tests.support import foretree

LINES = "".join(f"home p{number % 7} q{number % 7}\n" for number in range(200))


@pytest.fixture(autouse=True)
def clicks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clicks.txt").write_text(LINES)
    return tmp_path / "clicks.txt"


def run(flags):
    return CliRunner().invoke(main, ["evaluate", "clicks.txt", *flags.split()])


def test_one_command_prints_every_predictor_and_writes_the_report(tmp_path):
    printed = foretree("evaluate", "-", "--html", tmp_path / "report.html", input=LINES).stdout
    rows = {line.split()[0]: line.split()[1:] for line in printed.splitlines() if "±" in line}
    assert rows.keys() == {*SCORERS, *BASELINES}
    assert rows["markov"][0] == "1.000"
    assert "then predicted 80 clicks of 40 sessions" in printed
    assert "Learning curve" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert max(len(line) for line in printed.splitlines() if "±" in line) <= 80


def test_json_has_each_variant_at_each_k_on_a_separate_test_file(tmp_path):
    (tmp_path / "test.txt").write_text("q1 p2 q2\n")
    found = json.loads(
        run("--test test.txt --scorer cpt --scorer cpt,window=1 -k 1 -k 20 --json").stdout
    )
    assert (found["train"]["sessions"], found["test"]["sessions"], found["clicks"]) == (200, 1, 2)
    results = {result["name"]: result for result in found["results"]}
    assert results["cpt"]["hit_rate"]["20"]["value"] == 0
    assert results["cpt,window=1"]["hit_rate"]["1"]["value"] == 0.5


def test_a_stream_starts_from_nothing_and_takes_every_click_if_asked():
    found = json.loads(run("--stream --clicks 0 --scorer weighted --json").stdout)
    assert (found["train"]["events"], found["clicks"], found["steps"]) == (0, 400, 40)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--scorer best", "not one of blend"),
        ("--scorer cpt,window", "as in cpt,window=3"),
        ("--scorer cpt,window=many", "window"),
        ("--scorer cpt --train-share 0.001", "too few"),
        ("--scorer cpt --test clicks.txt --train-share 0.5", "not both"),
        ("--html missing/report.html", "no folder"),
        ("--html ./clicks.txt", "one of the input files"),
    ],
)
def test_a_mistake_is_named_and_the_input_is_left_alone(flags, cause, clicks):
    result = run(flags)
    assert result.exit_code
    assert cause in result.stderr
    assert clicks.read_text() == LINES


@pytest.mark.slow
def test_a_shops_export_gets_its_shelves_judged_and_can_be_replayed_live(tmp_path):
    rows = [
        f"{1_700_000_000 + 3_600 * n + step},v{n % 9},{item}{n % 9},{event}"
        for n in range(200)
        for step, (item, event) in enumerate(
            [("tent", "view_item"), ("tent", "purchase"), ("pegs", "purchase")]
        )
    ]
    (tmp_path / "shop.csv").write_text("\n".join(["timestamp,user_id,item_id,event", *rows]))
    (tmp_path / "items.csv").write_text("item,category\ntent1,Tents\ntent2,Tents\n")
    flags = "evaluate shop.csv --scorer blend --live --catalogue items.csv --html report.html"
    printed = CliRunner().invoke(main, flags.split(), catch_exceptions=False).stdout
    for text in printed, (tmp_path / "report.html").read_text("utf-8"):
        for part in "click by click", "popular-lately", "The shelf personal", "buy-again":
            assert part in text
