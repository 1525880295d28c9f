# ruff: noqa: RUF001
"""The status page in headless Chromium, with a real service behind it."""

import errno
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from foretree.snapshots.folder import Folder
from foretree_stream import Client
from foretree_stream.client.futures import FutureClient
from foretree_stream.client.http import HttpTransport
from foretree_stream.demo.shoppers import Shoppers
from foretree_stream.http.admin.status.query import excerpt
from foretree_stream.log.kafka import Connection
from tests.stream.http.calls import call
from tests.stream.http.sites import TOKEN, metric, running, teach
from tests.stream.joins.test_in_a_service import SITE, as_browser
from tests.stream.service.topics import write
from tests.support import Broker, unique_prefix, wait_for
from tests.support.browsers import DESKTOP, PHONE, off_screen, smallest_text

MARKUP = "<img src=x onerror=alert(1)>"
TRAIL = ["/", "/shuttle/countdown/", "/shuttle/liftoff"]


@pytest.fixture
def page(browser):
    expect.set_options(timeout=120_000)
    with browser.new_page(viewport=DESKTOP) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture
def service(tmp_path):
    with running(None, None, tmp_path) as service:
        teach(service, TRAIL, ["/", "/history"], times=20)
        yield service


def show(page, service):
    """Open the page, and return its badge once it has the first figures."""
    page.goto(service.listeners.admin.url)
    expect(page.get_by_role("status")).not_to_have_text("Connecting")
    return page.get_by_role("status")


def card(page, title):
    return page.locator("section", has_text=title)


def ask(page, items, token=TOKEN):
    page.get_by_label("Items so far").fill(items)
    page.get_by_label("Admin token").fill(token)
    page.get_by_role("button").click()
    return page.locator("#answer")


def test_the_page_follows_a_service_and_explains_only_with_the_token(page, serve, brokers, prefix):
    server = serve("--partitions", 2, "--scorer", "weighted", env={"FORETREE_TOKEN": TOKEN})
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"http://{server.admin}/")
    expect(page.get_by_role("status")).to_have_text("Ready")
    expect(page.locator("#shards .live")).to_have_count(2)

    with Client(brokers, prefix, timeout=120) as client:
        client.learn_many([["home", MARKUP]] * 20)
        expect(page.locator("#summary")).to_contain_text("20 sessions · 40 events · 2 items")
        client.predict(["home"])
    latency = page.locator("section", has_text="Time to answer").locator("path").first
    expect(latency).to_have_attribute("d", re.compile(r"M\d"))
    assert "home" not in server.get("/status/figures")

    expect(ask(page, "home", "another token")).to_have_text("That is not the admin token.")
    expect(ask(page, " home \n\n")).to_contain_text(f"home → {MARKUP}")
    expect(page.locator("img")).to_have_count(0)

    server.stop()
    expect(page.get_by_role("status")).to_have_text("Unreachable")
    expect(ask(page, "home")).to_contain_text("The service does not answer. Check that it runs")
    assert all(url.startswith(f"http://{server.admin}/") for url in fetched)


def test_with_kafka_stopped_the_page_says_so_until_it_is_back(page, tmp_path):
    with (
        Broker(tmp_path / "kafka") as broker,
        running(broker.address, "foretree", tmp_path / "state") as service,
    ):
        badge = show(page, service)
        expect(badge).to_have_text("Ready")
        broker.kill()
        expect(badge).to_have_text("Disconnected")
        expect(badge).to_have_class("badge bad")
        expect(page.locator("#troubles")).to_contain_text("Nothing new is learned")
        broker.start()
        expect(badge).to_have_text("Ready")


def test_a_page_opened_after_everything_failed_says_so_and_counts_no_answer(
    page, brokers, prefix, tmp_path
):
    with running(brokers, prefix, tmp_path) as service:
        connection = Connection(brokers, prefix)
        write(connection, connection.topics.sessions, *[b"not a record"] * 7)
        write(connection, connection.topics.requests, *[{"id": 1, "k": 0}] * 5)
        for _ in range(3):
            assert call(service.listeners.public, "/v1/predict", {"k": 0}).status == 400
        wait_for(
            lambda: metric(service, "foretree_records_rejected_total", reason="malformed") == 7
        )
        wait_for(
            lambda: metric(service, "foretree_requests_total", source="kafka", outcome="error") == 5
        )
        assert show(page, service).inner_text() == "Failing"
        expect(page.locator("#troubles li")).to_contain_text(
            ["7 of 7 records were rejected", "5 of 5 Kafka requests failed", "3 of 3 HTTP requests"]
        )
        points = call(service.listeners.admin, "/status/figures").json["points"]
        assert any(point["errors"] for point in points)
        assert not any(point["answered"] for point in points)
        assert card(page, "Requests per second").locator("b").first.inner_text() == "0"


def test_a_few_failures_among_many_answers_leave_the_service_ready(page, service):
    for k in [0] + [1] * 30:
        call(service.listeners.public, "/v1/predict", {"items": ["/"], "k": k})
    assert show(page, service).inner_text() == "Ready"


def test_accuracy_from_before_the_page_was_opened_is_shown_with_its_sample_count(page, service):
    for _ in range(10):
        teach(service, TRAIL, times=5)
    samples = int(metric(service, "foretree_accuracy_samples_total"))
    show(page, service)
    assert samples
    assert f"{samples} sampled clicks" in card(page, "Accuracy").inner_text()
    assert card(page, "Accuracy").locator("b").first.inner_text().endswith("%")


def test_shards_that_halt_for_one_reason_get_one_message(page, brokers, tmp_path):
    with (
        unique_prefix(brokers) as prefix,
        running(brokers, prefix, tmp_path, partitions=3) as first,
    ):
        teach(first, TRAIL, times=30)
    with unique_prefix(brokers) as other, running(brokers, other, tmp_path, partitions=3) as second:
        expect(show(page, second)).to_have_text("Halted")
        expect(page.locator("#troubles li")).to_have_text(
            [re.compile("^3 shards .*foretree resume")]
        )
        expect(page.locator("#shards .halted")).to_have_count(3)


def test_a_catalogue_that_follows_its_log_no_further_shows_as_halted(page, tmp_path):
    with running(None, None, tmp_path, model={"max_catalogue_bytes": 50_000}) as service:
        expect(badge := show(page, service)).to_have_text("Ready")
        service.log.set_items([{"item": f"sku-{n}"} for n in range(2_000)]).result()
        expect(badge).to_have_text("Halted")
        expect(page.locator("#troubles")).to_contain_text("higher --max-catalogue-bytes")


def test_a_snapshot_failure_is_a_trouble_only_until_one_succeeds(page, service, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", no_room)
        call(service.listeners.admin, "/v1/snapshot", {}, authorization=f"Bearer {TOKEN}")
        expect(show(page, service)).to_have_text("Degraded")
        expect(page.locator("#shards")).to_contain_text("failing")
    service.snapshot()
    expect(page.get_by_role("status")).to_have_text("Ready")
    expect(page.locator("#troubles li")).to_have_class(["faint"])
    expect(page.locator("#troubles")).to_contain_text("Snapshots work again")


@pytest.mark.parametrize("item", ["/shutle/countdown/", "/shuttle/countdown/"])
def test_the_box_answers_as_predict_does_and_names_an_unknown_item(page, service, item):
    show(page, service)
    answer = ask(page, item)
    expect(answer.locator("table")).to_be_visible()
    reply = call(service.listeners.public, "/v1/predict", {"items": [item]}).json
    shown = answer.locator("td:first-child").all_inner_texts()
    assert shown == [prediction["item"] for prediction in reply["predictions"]]
    assert (f"no stored session has “{item}”" in answer.inner_text()) == (item not in TRAIL)


def test_an_excerpt_shows_the_step_that_matched_however_far_it_is_from_the_next(page, tmp_path):
    with running(None, None, tmp_path, model={"scorer": "cpt"}) as service:
        detours = [
            ["/start", *(f"/{visitor}/{n}" for n in range(30)), "/goal"] for visitor in range(3)
        ]
        teach(service, *detours)
        show(page, service)
        shown = ask(page, "/start").locator("td:last-child div div").first
        expect(shown).to_have_text(re.compile(r"^/start → \S+ → \S+ → … → \S+ → \S+ → /goal$"))
        assert shown.locator("u").all_inner_texts() == ["/start"]


@pytest.mark.parametrize(
    ("session", "query", "shown"),
    [
        ("pxxxxxxaxxxxxxapxxx", "a", "…xxAPxx…"),
        ("apxxxxxxxxbxp", "ab", "…xxBxP"),
        ("pxaxxx", "a", "PxAxx…"),
        ("xxxppxxx", "p", "…xxPPxx…"),
        ("xxxpxxx", "a", "…xxPxx…"),
    ],
)
def test_an_excerpt_is_of_the_newest_query_item_and_the_prediction_next_to_it(
    session, query, shown
):
    steps = excerpt(session, query, "p")
    assert "".join(s.item if s.role == "other" else s.item.upper() for s in steps) == shown


def test_the_box_is_busy_while_it_waits_and_words_a_proxys_error(page, service):
    show(page, service)
    waiting = []
    page.route("**/status/query", lambda route: waiting.append(route))
    answer = ask(page, "/")
    expect(answer).to_have_text("Asking…")
    expect(page.get_by_role("button")).to_be_disabled()
    while not waiting:
        page.evaluate("0")  # Playwright hands over its events only during a call.
    waiting[0].fulfill(status=502, body="<h1>Bad Gateway</h1>")
    expect(answer).to_have_text("The answer was not the service's: status 502.")
    expect(page.get_by_role("button")).to_be_enabled()


def test_an_experiment_is_too_early_to_tell_until_the_shoppers_show_a_lift(page, tmp_path):
    with (
        running(None, None, tmp_path, control_share=0.5) as service,
        closing(FutureClient(HttpTransport(service.listeners.admin.url, TOKEN, 120))) as client,
    ):
        shoppers = Shoppers(client)
        shoppers.step(10)
        page.set_viewport_size(PHONE)
        show(page, service)
        row = page.locator("#lifts tr", has_text="Visitors who ordered")
        expect(row).to_contain_text("too early to tell")
        for _ in range(400):
            shoppers.step(100)
            if metric(service, "foretree_lift_verdict", measure="conversion"):
                break
        expect(row).to_contain_text(re.compile(r"better\+[\d.]+%\+[\d.]+% to .*visitors"))
        expect(page.locator("#shelves tr", has_text="all shelves")).to_have_count(2)
        assert off_screen(page, "td") == []


def test_the_page_wait_of_a_prefetch_holdout_is_shown_with_no_control_share(
    page, tmp_path, monkeypatch
):
    monkeypatch.setenv("FORETREE_ADDRESS_KEY", "a key for the tests alone")

    def view(n, group, wait):
        as_browser(service, "/v1/events", f"203.0.113.{n}", page=f"{SITE}/", group=group, wait=wait)

    with running(None, None, tmp_path, origin=[SITE]) as service:
        page.set_viewport_size(PHONE)
        view(0, "holdout", 400)
        show(page, service)
        cells = page.locator("#lifts td")
        name = "Wait for a page, with prefetching"
        expect(cells).to_have_text([name, "too early to tell", "–", "–0 visits", "400 ms1 visit"])
        for n in range(1, 60):
            view(n, *(("live", 100) if n % 2 else ("holdout", 400)))
        lift = re.compile(r"^−75%−8[\d.]+% to −5[\d.]+%$")
        expect(cells).to_have_text([name, "better", lift, "100 ms30 visits", "400 ms30 visits"])
        expect(page.locator("#control")).to_have_text(re.compile("^For the page wait"))
        assert off_screen(page, "td") == []


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_every_figure_is_on_screen_and_legible(page, service, viewport):
    page.set_viewport_size(viewport)
    show(page, service)
    expect(ask(page, "/").locator("table")).to_be_visible()
    expect(page.locator("#shards td[data-label=Lag]")).to_be_visible()
    expect(page.locator("#experiment")).to_be_hidden()
    assert off_screen(page, "td, section, .readings div") == []
    assert smallest_text(page) >= 12
