"""A service in the test's own process, on either log."""

from contextlib import closing, contextmanager

from foretree_stream.serving import HttpService
from foretree_stream.settings import Settings
from tests.support.system import wait_for


@contextmanager
def standalone(state, **settings):
    """A ready service that needs no broker."""
    with HttpService(None, Settings(state, **settings)) as service:
        yield service.wait_until_ready()


def caught_up(service):
    """The model's sessions, once it has learned all that the log holds."""
    with closing(service.log.read_sessions()) as reader:
        for partition, name in enumerate(reader.layout().shards):
            if name in service.shards():
                _, end = reader.bounds(partition)
                wait_for(lambda n=name, e=end: service.shards()[n].offset >= e, name, interval=0.01)
    return service.model.sessions()


def files_hold(state, text):
    """Whether any file has these bytes, or None if one went while we looked."""
    try:
        return any(text in file.read_bytes() for file in state.rglob("*") if file.is_file())
    except FileNotFoundError:
        return None
