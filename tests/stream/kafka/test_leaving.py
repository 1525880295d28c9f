from threading import Event
from types import SimpleNamespace

from foretree_stream.log.kafka import leave


def test_a_close_that_never_returns_does_not_hold_up_a_shutdown(caplog):
    released = Event()
    leave(SimpleNamespace(close=released.wait), patience=0.01)
    assert "gave up waiting" in caplog.text
    released.set()
