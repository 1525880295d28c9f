"""catalogue, recommend and history, on a state directory and at a service's URL."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from foretree import Model
from tests.stream.http.sites import TOKEN, running
from tests.support import free_port, wait_for
from tests.support.services import caught_up

VISITS = "tent peg\n" * 6 + "tent lamp\n" * 3
CATALOGUE = """\
item,category,price,brand
tent,Camping/Tents,199,Ridge
peg,Camping/Parts,2,Ridge
lamp,Camping,30,Fern
,Camping,5,Fern
kettle,Kitchen,25,Fern
"""


@pytest.fixture(params=["state", "url"])
def shop(request, command, tmp_path):
    """Runs a command on a model that has the visits and the catalogue."""
    with ExitStack() as stack:
        service, flags, env = None, "--state s", None
        if request.param == "url":
            service = stack.enter_context(running(None, None, tmp_path / "s"))
            flags, env = "", {"FORETREE_URL": service.listeners.admin.url, "FORETREE_TOKEN": TOKEN}

        def run(line, *arguments, **options):
            return command(f"{line} {flags}", *arguments, env=env, **options)

        run("replay -" if service else "train -", VISITS)
        Path("items.csv").write_text(CATALOGUE)
        run.loaded = run("catalogue load items.csv").stdout
        if service:
            wait_for(lambda: len(caught_up(service)) == 9 and len(service.model.catalogue) == 4)
        yield run


def offered(result):
    return result.stdout.split()[1::2]


def test_a_catalogue_loads_and_its_bad_row_is_named(shop):
    assert "Loaded 4 of 5" in shop.loaded and "line 5" in shop.loaded
    report = json.loads(
        shop(
            "catalogue load - --json", '{"item": "tent", "brand": 1.5}\n' + '{"item": "peg"}\n'
        ).stdout
    )
    assert (report["items"], report["problems"][0]["item"]) == (1, "tent")


def test_a_shelf_obeys_its_flags(shop):
    assert offered(shop("recommend tent")) == ["peg", "lamp", "kettle"]
    assert offered(shop("recommend tent --where 'price>2' --where 'price<=25'")) == ["kettle"]
    assert offered(shop("recommend tent --where category=Camping --where brand!=Ridge")) == ["lamp"]
    assert offered(shop("""recommend tent --where '{"brand": {"same": true}}'""")) == ["peg"]
    assert offered(shop("recommend tent --pin kettle --distinct brand")) == ["kettle", "peg"]
    boost = """--boost '{"where": {"brand": "Fern"}, "by": 100}'"""
    assert offered(shop(f"recommend tent -k 1 --exclude kettle {boost}")) == ["lamp"]
    assert offered(shop("recommend tent --rank -", "new\npeg\n")) == ["peg", "new"]
    assert "colour" in shop("recommend --where colour=red", fails=True).stderr


def test_a_doubled_equals_sign_is_no_part_of_the_value(shop):
    assert offered(shop("recommend tent --where brand==Ridge")) == ["peg"]


def test_the_note_on_a_shelf_or_a_ranking_is_true_of_it(shop):
    assert "trends filled this shelf" in shop("recommend --shelf trending").stderr
    assert "given order stands" in shop("recommend --rank lamp --rank peg").stderr
    assert "nothing to offer" in shop("recommend --where brand=Other").stderr


def test_items_on_standard_input_go_out_of_stock_come_back_and_are_removed(shop):
    def shelf():
        return offered(shop("recommend tent --where category=Camping"))

    assert shop("catalogue unavailable -", "peg\nlamp\n").stdout == "Marked 2 items unavailable.\n"
    wait_for(lambda: shelf() == [], timeout=10)
    shop("catalogue available peg lamp")
    shop("catalogue remove lamp")
    wait_for(lambda: shelf() == ["peg"], timeout=10)


def test_ask_reaches_a_service_at_its_url(command, tmp_path):
    with running(None, None, tmp_path / "s") as service:
        where = f'--url {service.listeners.admin.url} --token "{TOKEN}"'
        assert "FORETREE_TOKEN" in command(f"replay - {where}x", "", fails=True).stderr
        assert "9 sessions and 18 events" in command(f"replay - {where}", VISITS).stdout
        caught_up(service)
        assert offered(command(f"ask tent -k 1 {where}")) == ["peg"]


def test_the_catalogue_of_a_served_directory_is_changed_only_through_the_service(command, tmp_path):
    with running(None, None, tmp_path / "s"):
        pass
    assert "--url" in command("catalogue unavailable peg --state s", fails=True).stderr


def test_a_history_from_a_served_directory_says_that_the_log_may_hold_more(command, tmp_path):
    Model().save("s")
    assert "--url" not in command("history ann --state s").stderr
    with running(None, None, tmp_path / "s"):
        assert "--url" in command("history ann --state s").stderr


def test_a_history_shows_times_and_actions_and_a_shelf_its_evidence(command):
    model = Model()
    model.add(["tent"], visitor="ann", time=1_700_000_000)
    model.add(["peg\x1b"], visitor="ann", time=1_700_000_060, action="cart")
    model.save("s")
    assert command("history ann --state s").stdout.endswith("  tent → peg\\x1b (cart)\n")
    (session,) = json.loads(command("history ann --state s --json").stdout)["sessions"]
    assert session == model.history("ann")[0]._asdict()
    assert "No session" in command("history bob --state s").stderr
    assert "as in   tent" in command("recommend tent --state s --explain").stdout


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("ask a --url localhost:1 --brokers kafka:9092", "not with --brokers"),
        ("forget ann --state s --url localhost:1", "not with --brokers or --url"),
        ("catalogue unavailable a --state typo", "no snapshot in typo"),
        ("catalogue load a.csv b.csv", "one FILE"),
        ("recommend --where price", "like category=Camping"),
        ("recommend --where brand=a --where brand=b", "tests brand twice"),
        ("recommend --rank a --where brand=a", "not with `where`"),
        ("recommend --boost 2", "not a JSON object"),
    ],
)
def test_a_mistake_on_the_command_line_is_refused(command, line, complaint):
    assert complaint in command(line, fails=True).stderr


def test_a_url_in_the_environment_outranks_a_state_there(command):
    env = {"FORETREE_URL": f"127.0.0.1:{free_port()}", "FORETREE_STATE": "s"}
    assert "cannot reach http://127.0.0.1" in command("forget ann", env=env, fails=True).stderr
