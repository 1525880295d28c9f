"""Reading a listener on this machine."""

from http.client import HTTPException
from urllib.request import ProxyHandler, Request, build_opener

from prometheus_client.parser import text_string_to_metric_families


def fetch(address, path, token=None):
    """The body of a page, or None unless it answers with success."""
    request = Request(
        f"http://{address}{path}", None, {"Authorization": f"Bearer {token}"} if token else {}
    )
    try:
        with build_opener(ProxyHandler({})).open(request, None, 30) as page:
            return page.read().decode()
    except (OSError, HTTPException):
        return None


def total(address, name, **labels):
    """The sum of the samples that have this name and these labels."""
    families = text_string_to_metric_families(fetch(address, "/metrics") or "")
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
