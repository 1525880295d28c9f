"""A slow web site, and a visitor's tab on it."""

import asyncio
from itertools import count
from typing import NamedTuple

from aiohttp import web
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from foretree_stream.http.listener import Listener
from tests.stream.http.sites import stored, teach
from tests.support import wait_for

DELAY = 0.1
WATCH = """<script nonce="n">
    window.seen = {chosen: [], reported: [], dropped: [], errors: [], warnings: []};
    for (const name in seen)
        document.addEventListener(`foretree:${name}`, (event) => seen[name].push(event.detail));
    onerror = onunhandledrejection = (error) => seen.errors.push(String(error.reason || error));
    console.warn = (...parts) => seen.warnings.push(parts.join(" "));
</script>"""
# The pointer stays where the last click was, so it is kept away from the next page's links.
STYLE = "<style>a, button { display: block; width: 200px; height: 20px }</style>"
TAG = """<script nonce="n" data-foretree="{0}" {1}>
    addEventListener("load", () => import("{0}foretree.js").catch(console.warn))
</script>"""
sections = count()


class Fetch(NamedTuple):
    path: str
    purpose: str | None


class SlowSite(Listener):
    """Answers any path, late. A POST raises `changes`, which every page shows."""

    def __init__(self):
        self.reset()
        app = web.Application()
        app.router.add_get("/favicon.ico", self._no_icon)
        app.router.add_route("*", "/{path:.*}", self._page)
        super().__init__(app, ":0")

    def reset(self):
        self.pages, self.responses, self.headers, self.head = {}, {}, {}, ""
        self.fetches, self.answered, self.changes = [], [], 0

    async def _no_icon(self, request):
        return web.Response(status=204)

    async def _page(self, request):
        headers = request.headers
        purpose = headers.get("Sec-Purpose") or headers.get("Purpose") or headers.get("X-Moz")
        self.fetches.append(fetch := Fetch(request.raw_path, purpose))
        await asyncio.sleep(DELAY)
        self.changes += request.method == "POST"
        body = (
            f"<!doctype html><meta charset=utf-8>{WATCH}{STYLE}{self.head}<h1>{self.changes}</h1>"
        )
        usual = {"text": body + self.pages.get(request.path, ""), "content_type": "text/html"}
        usual |= {"headers": self.headers} | self.responses.get(request.path, {})
        await (response := web.Response(**usual)).prepare(request)
        await response.write_eof()
        self.answered.append(fetch)
        return response


class Tab:
    """A new visitor, in a section of the site that no other test uses.

    After `home`, nine in ten of the earlier visitors opened `likely`, and the others `rare`.
    """

    def __init__(self, driver, site, service):
        self.driver, self.site, self.service, self.url = driver, site, service, site.url
        self.root = f"/section{next(sections)}"
        self.home, self.likely, self.rare = (f"{self.root}/{n}" for n in ("home", "a", "b"))
        self.listener = f"{service.listeners.public.url}/"
        self.has_rules = self.run("return HTMLScriptElement.supports('speculationrules')")
        if not self.has_rules:
            self.allow_caching()
        self.tag()
        self.links(self.likely, self.rare)
        self._taught = []
        self.teach(*[self.likely] * 9, self.rare, times=5)

    def teach(self, *pages, times=20):
        self._taught += [[self.home, page] for page in pages] * times
        teach(self.service, *([self.home, page] for page in pages), times=times)

    def allow_caching(self):
        self.site.headers["Cache-Control"] = "private, max-age=300"

    def tag(self, attributes="", before=""):
        """`before` is JavaScript that runs first."""
        tag = TAG.format(self.listener, attributes or 'data-threshold="0.3"')
        self.site.head = f'<script nonce="n">{before}</script>{tag}'

    def links(self, *paths, html="", on=None):
        anchors = "".join(f'<a href="{path}">link</a>' for path in paths)
        self.site.pages[on or self.home] = html + anchors

    def run(self, code):
        return self.driver.execute_script(code)

    def seen(self, name):
        return self.run(f"return window.seen?.{name}") or []

    def find(self, target):
        selector = f'a[href="{target}"]' if target.startswith("/") else target
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def hover(self, target):
        ActionChains(self.driver, duration=0).move_to_element(self.find(target)).perform()

    def press(self, target):
        """A click with no hover before it, as from the keyboard."""
        self.driver.execute_script("arguments[0].click()", self.find(target))

    def open(self, path):
        return self.view(lambda: self.driver.get(self.url + path))

    def click(self, path):
        return self.view(lambda: self.press(path))

    def view(self, action):
        """Do something that shows a page. Returns what the script decided, once it has reported.

        The page before must have reported already, or its late beacon would be taken for this one.
        """
        self.run("for (const name of ['chosen', 'reported']) window.seen?.[name].splice(0)")
        action()
        reports = wait_for(self._views_reported, "a beacon", timeout=30)
        assert "visitor" in reports[0]["receipt"]
        return self.seen("chosen")[0]

    def _views_reported(self):
        return [beacon for beacon in self.seen("reported") if "trail" in beacon]

    def wait_for_prefetch(self, *paths):
        def arrived():
            return {each.path for each in self.site.answered if each.purpose} >= set(paths)

        wait_for(arrived, f"a prefetch of {paths}", timeout=30)

    def fetches(self):
        """An earlier test's tab may still have had a request on its way."""
        fetches = [each for each in self.site.fetches if each.path.startswith(f"{self.root}/")]
        return [(path, purpose and purpose.split(";")[0]) for path, purpose in fetches]

    def prefetched(self):
        return {path for path, purpose in self.fetches() if purpose}

    def learned(self):
        sessions = [each for each in stored(self.service) if each[0].startswith(self.root + "/")]
        for session in self._taught:
            sessions.remove(session)
        return sorted(sessions)


def chosen(told):
    return [page["item"] for page in told["chosen"]]
