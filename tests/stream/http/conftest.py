from contextlib import ExitStack

import pytest

from tests.stream.http.sites import running
from tests.support import unique_prefix
from tests.support.browsers import browser  # noqa: F401


@pytest.fixture(scope="module", autouse=True)
def signing_key():
    """Keeps the tests away from the key file of the person who runs them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORETREE_ADDRESS_KEY", "a key for the tests alone")
        yield


@pytest.fixture(scope="module")
def start(request, tmp_path_factory):
    """`start(**settings)` gives a ready service until the module ends. Only `split` uses Kafka."""
    with ExitStack() as stack:

        def start(**settings):
            brokers = request.getfixturevalue("brokers") if settings.get("split") else None
            prefix = brokers and stack.enter_context(unique_prefix(brokers))
            state = tmp_path_factory.mktemp("state")
            return stack.enter_context(running(brokers, prefix, state, **settings))

        yield start
