"""The names under which the model knows the URLs that browsers send."""

from contextlib import suppress
from functools import lru_cache
from itertools import groupby

from foretree.limits import MAX_ITEM_LENGTH
from foretree.web.urls import Dropped, Site

REMEMBERED_URLS = 5_000


class Pages:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._remembered = lru_cache(REMEMBERED_URLS)(self._name)

    def name(self, url: str) -> str:
        """Raises `Dropped` unless the URL is a page of the site."""
        return self._name(url) if len(url) > MAX_ITEM_LENGTH else self._remembered(url)

    def trail(self, urls: list[str]) -> list[str]:
        """The pages among the URLs. One that follows itself counts once."""
        names = []
        for url in urls:
            with suppress(Dropped):
                names.append(self.name(url))
        return [name for name, _ in groupby(names)]

    def _name(self, url: str) -> str:
        page = self._site.page(url)
        if len(page) > MAX_ITEM_LENGTH:
            raise Dropped("invalid URL")
        return page
