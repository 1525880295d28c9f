import pytest

from tests.stream.http.sites import TOKEN, running


@pytest.fixture(params=["url", pytest.param("kafka", marks=pytest.mark.slow)])
def reach(request, tmp_path):
    """A service in this process, and the keywords for a client of it."""
    brokers = prefix = None
    if request.param == "kafka":
        brokers, prefix = map(request.getfixturevalue, ("brokers", "prefix"))
    with running(brokers, prefix, tmp_path, model={"frozen": True}) as service:
        kafka = {"brokers": brokers, "prefix": prefix}
        url = {"url": service.listeners.admin.url, "token": TOKEN}
        yield service, (kafka if brokers else url) | {"timeout": 120}
