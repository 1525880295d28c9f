"""Reading a listener on this machine."""

from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families


def fetch(address, path):
    """The body of a page, or None unless it answers with success."""
    try:
        with build_opener(ProxyHandler({})).open(f"http://{address}{path}", None, 30) as page:
            return page.read().decode()
    except OSError:
        return None


def total(address, name, **labels):
    """The sum of the samples that have this name and these labels."""
    families = text_string_to_metric_families(fetch(address, "/metrics") or "")
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
