"""Real visits replayed in Chromium: no prefetching, hover alone, quicklink and foretree.

The visits are from the last fifth of a day of NASA's log, and foretree has learned the rest. The
log has no pages, so each is made up: a column of links to wherever anyone went from it that day.
The hovers are simulated too. Before each click the pointer rests on one other link, since about
half of real hovers end in no click. Run `npm install` first.
"""

import asyncio
import os
import random
import secrets
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from html import escape
from itertools import pairwise
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
from aiohttp import web
from playwright.async_api import Browser, Page, async_playwright

from benchmarks.harness import Row, data_path
from benchmarks.prefetch import LOG, visits_of
from foretree.evaluation.prefetching import Visit
from foretree.records import Record
from foretree.web.addresses import KEY_VARIABLE
from foretree_stream.http.listener import Listener
from tests.support.browsers import LOOPBACK_ONLY
from tests.support.services import caught_up, standalone
from tests.support.webdrivers import DESKTOP, ROOT

DELAY = 1.0
"""Seconds that the server takes for a page."""
HOVER, STRAY_HOVER = 0.365, 0.15
"""Both hover rules wait 65 ms, which leaves them 300 ms before the click."""
QUIET = 0.4
"""A visitor reads a page until the server has had nothing to do for them this long."""
VISITS, LONGEST_VISIT, AT_ONCE = 100, 10, 8

NONE, HOVER_ALONE, QUICKLINK, FORETREE = "no prefetching", "hover alone", "quicklink", "foretree"
HOVER_SCRIPT = """<script>
    let timer;
    onpointerout = () => clearTimeout(timer);
    onpointerover = ({target}) => timer = target.href && setTimeout(() => {
        const text = JSON.stringify({prefetch: [{urls: [target.href]}]});
        const type = "speculationrules";
        document.head.append(Object.assign(document.createElement("script"), {type, text}));
    }, 65);
</script>"""
WAIT = "performance.getEntriesByType('navigation')[0].responseStart"
PAGE = """<!doctype html><link rel="icon" href="data:,">
{head}
<style>a {{ display: block; width: 600px; line-height: 30px; white-space: nowrap }}</style>
{links}"""


class Outcome(NamedTuple):
    waits: list[float]
    """In milliseconds, from each click until the page's first byte."""
    wasted: int
    """Requests beyond one for each page of a visit."""


class Site(Listener):
    """Its pages may be cached, which quicklink needs. A cookie names the visit and its method."""

    def __init__(self, visits: list[Visit], delay: float) -> None:
        self.links: dict[str, set[str]] = defaultdict(set)
        for page, following in (pair for visit in visits for pair in pairwise(visit.pages)):
            self.links[page].add(following)
        self.heads: dict[str, str] = {}
        self.begun: Counter[str] = Counter()
        self.ended: Counter[str] = Counter()
        self.delay = delay
        app = web.Application()
        app.router.add_get("/{path:.*}", self._page)
        super().__init__(app, ":0")

    async def _page(self, request: web.Request) -> web.Response:
        visit = request.cookies["visit"]
        self.begun[visit] += 1
        try:
            await asyncio.sleep(self.delay)
        finally:
            self.ended[visit] += 1
        paths = map(escape, sorted(self.links[request.raw_path]))
        links = "".join(f'<a href="{path}">{path}</a>' for path in paths)
        text = PAGE.format(head=self.heads[visit], links=links)
        headers = {"Cache-Control": "private, max-age=300"}
        return web.Response(text=text, content_type="text/html", headers=headers)

    async def quiet(self, visit: str) -> None:
        requests = -1
        while not requests == self.begun[visit] == self.ended[visit]:
            requests = self.ended[visit]
            await asyncio.sleep(QUIET)


async def _rest_on(page: Page, site: Site, current: str, path: str, seconds: float) -> None:
    await page.locator("a").nth(sorted(site.links[current]).index(path)).hover()
    await asyncio.sleep(seconds)


async def _visit(browser: Browser, site: Site, head: str, pages: list[str], seed: int) -> Outcome:
    name, dice, waits = secrets.token_hex(), random.Random(seed), []
    site.heads[name] = head
    async with await browser.new_context(user_agent=DESKTOP) as context:
        context.set_default_timeout(120_000)
        await context.add_cookies([{"name": "visit", "value": name, "url": site.url}])
        page = await context.new_page()
        await page.goto(site.url + pages[0])
        for current, following in pairwise(pages):
            await site.quiet(name)
            if others := sorted(site.links[current] - {following}):
                await _rest_on(page, site, current, dice.choice(others), STRAY_HOVER)
            await page.mouse.move(1000, 0)
            await (
                page.locator("a")
                .nth(sorted(site.links[current]).index(following))
                .evaluate("link => link.scrollIntoView({block: 'nearest'})")
            )
            await site.quiet(name)
            await _rest_on(page, site, current, following, HOVER)
            async with page.expect_navigation():
                await asyncio.gather(page.mouse.down(), page.mouse.up(), page.mouse.move(1000, 0))
            waits.append(await page.evaluate(WAIT))
        await site.quiet(name)
    return Outcome(waits, site.begun[name] - len(set(pages)))


async def _replay(site: Site, heads: dict[str, str], visits: list[Visit]) -> dict[str, Outcome]:
    """The methods take turns, so that all meet the same load."""
    room = asyncio.Semaphore(AT_ONCE)
    async with async_playwright() as playwright:
        program = shutil.which("chromium")
        browser = await playwright.chromium.launch(executable_path=program, args=LOOPBACK_ONLY)

        async def in_turn(seed: int, visit: Visit, head: str) -> Outcome:
            async with room:
                return await _visit(browser, site, head, visit.pages[:LONGEST_VISIT], seed)

        turns = [in_turn(*each, head) for each in enumerate(visits) for head in heads.values()]
        outcomes = await asyncio.gather(*turns)
        await browser.close()
    return {
        method: Outcome([w for each in own for w in each.waits], sum(each.wasted for each in own))
        for place, method in enumerate(heads)
        for own in [outcomes[place :: len(heads)]]
    }


def measure(count: int = VISITS, delay: float = DELAY, tag: str = "") -> dict[str, Outcome]:
    os.environ.setdefault(KEY_VARIABLE, secrets.token_hex())
    visits = visits_of(data_path(LOG))
    earlier, later = visits[: (cut := len(visits) * 4 // 5)], visits[cut:]
    quicklink = (ROOT / "node_modules/quicklink/dist/quicklink.umd.js").read_text()
    with (
        Site(visits, delay) as site,
        TemporaryDirectory() as state,
        standalone(Path(state), http=":0", origin=[site.url], rate_limit=0) as service,
    ):
        records = [Record([*each.pages], n, each.visitor) for n, each in enumerate(earlier)]
        service.log.append(records).result()
        caught_up(service)
        script = f"{service.listeners.public.url}/foretree.js"
        heads = {
            NONE: "",
            HOVER_ALONE: HOVER_SCRIPT,
            QUICKLINK: f"<script>{quicklink};onload = () => quicklink.listen()</script>",
            FORETREE: f'<script async src="{script}" {tag}></script>',
        }
        return asyncio.run(_replay(site, heads, random.Random(1).sample(later, count)))


def _saved(outcomes: dict[str, Outcome], method: str, beside: str = NONE) -> list[float]:
    return [slow - fast for slow, fast in zip(outcomes[beside].waits, outcomes[method].waits)]


def rows(quick: bool) -> Iterator[Row]:
    outcomes = measure(4 if quick else VISITS)
    ours, hover = (fmean(_saved(outcomes, method)) for method in (FORETREE, HOVER_ALONE))
    yield Row("Wait saved for each click", "browser", "ms", ours, HOVER_ALONE, hover, at_least=1)
    wasted = outcomes[FORETREE].wasted, QUICKLINK, outcomes[QUICKLINK].wasted
    yield Row("Requests wasted", "browser", "requests", *wasted, at_most=0.2)


@click.command(help=__doc__)
@click.option("--visits", default=VISITS)
@click.option("--delay", default=DELAY, help="The server's seconds for each page.")
@click.option("--tag", default="", help="Attributes for foretree's tag.")
def main(visits: int, delay: float, tag: str) -> None:
    outcomes = measure(visits, delay, tag)
    print("| Method | Mean wait | Wait saved | Requests wasted |\n|---|---|---|---|")
    for method, (waits, wasted) in outcomes.items():
        saved = fmean(_saved(outcomes, method))
        print(f"| {method} | {fmean(waits):,.0f} ms | {saved:,.0f} ms | {wasted:,} |")
    lead = _saved(outcomes, FORETREE, HOVER_ALONE)
    margin = 1.96 * stdev(lead) / len(lead) ** 0.5
    print(f"\n{len(lead)} clicks. foretree's lead over hover: {fmean(lead):.0f} ±{margin:.0f} ms.")


if __name__ == "__main__":
    main()
