"""A service in this process, with its listeners."""

from contextlib import contextmanager

from foretree.records import Record
from foretree_stream.log.kafka import Connection
from foretree_stream.serving import HttpService
from foretree_stream.settings import Settings
from tests.support.services import caught_up as stored

TOKEN = "the admin's token"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36"


@contextmanager
def running(brokers, prefix, state, wait=True, **settings):
    """With no `brokers` it is standalone."""
    anywhere = ":0"
    usual = {"http": anywhere, "admin": anywhere, "token": TOKEN, "partitions": 2, "rate_limit": 0}
    with HttpService(
        brokers and Connection(brokers, prefix), Settings(state, **usual | settings)
    ) as service:
        if wait:
            service.wait_until_ready(400)
        yield service


def teach(service, *sessions, times=1):
    """Each copy of a session is a visitor of its own. Returns once the model has them."""
    service.send([Record(list(session)) for session in sessions * times]).result()
    stored(service)


def metric(service, name, **labels):
    return service.metrics.registry.get_sample_value(name, labels) or 0
