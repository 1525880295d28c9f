"""Requests that no person made: those of crawlers and scripts, and a browser's prefetches."""

import re
from functools import lru_cache


@lru_cache(maxsize=1 << 16)
def is_bot(user_agent: str) -> bool:
    """Whether this User-Agent is a crawler, a monitor or a script. An empty one is not."""
    from crawlerdetect import CrawlerDetect

    return CrawlerDetect().is_crawler(user_agent[:512])


def is_prefetch(purpose: str) -> bool:
    """Whether a `Sec-Purpose`, `Purpose` or `X-Moz` header marks a request as speculative."""
    return re.search(r"(?<![\w/.-])(prefetch|prerender|preview)\b", purpose, re.I) is not None
