"""Every method of both clients, over both transports."""

import asyncio
import inspect
import time
from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pytest

from foretree import InputError, Model
from foretree_stream import AsyncClient, Client, RequestFailed
from tests.support import wait_for
from tests.support.services import caught_up

SESSIONS = [["home", "shoes", "cart"]] * 5 + [("home", "hats", 7)] * 3
PRICES = {"item": ["shoes", "hats", "scarves"], "price": [80, 20, 30]}


class Awaited:
    """An `AsyncClient` that is called like a `Client`."""

    def __init__(self, **keywords):
        self._client = AsyncClient(**keywords)

    def __getattr__(self, name):
        return lambda *args, **kwargs: asyncio.run(getattr(self._client, name)(*args, **kwargs))


@pytest.fixture(params=[Client, Awaited])
def client(request, reach):
    client = request.param(**reach[1])
    client.learn_many(iter(SESSIONS))
    yield client
    client.close()


@pytest.fixture
def service(reach):
    return reach[0]


def items(answer):
    return [prediction.item for prediction in answer]


def test_a_client_teaches_asks_hides_and_erases(service, client):
    for _ in range(2):
        client.learn(["home", "hats"], visitor="ann", id=UUID(int=2**100).int)
    assert sum(map(len, caught_up(service))) == 26

    assert items(client.predict(visitor="ann", k=1)) == ["7"]
    answers = client.predict_many([["shoes"], ["hats"]] * 600, k=1)
    assert list(map(items, answers)) == [["cart"], ["7"]] * 600
    assert client.predict_many([["home"]] * 30, k=1_000) == [client.predict(["home"], 1_000)] * 30
    assert client.predict(["unheard-of"], exclude_seen=True).source == "popular"

    assert client.predict(["home"], only=dict.fromkeys(["hats"]).keys())[0].item == "hats"
    client.set_available({"cart"}, False)
    wait_for(lambda: "cart" not in items(client.predict(["shoes"])))
    client.forget("ann")
    assert sum(map(len, caught_up(service))) == 24


def test_a_client_loads_a_catalogue_fills_shelves_ranks_and_exports(service, client):
    assert client.set_items(pa.table(PRICES)).items == 3
    with pytest.warns(UserWarning, match="cheap"):
        loaded = client.set_items([{"item": "x", "price": "cheap"}, {"item": "cart", "price": 0}])
    assert (loaded.items, loaded.skipped, loaded.problems[0].row) == (1, 1, 0)
    now = int(time.time())
    client.learn(["hats"], visitor="ann", time=now, action="purchase", user="account-1")
    wait_for(lambda: len(service.model.catalogue) == 4)
    caught_up(service)

    where = {"price": {"gt": np.int64(0), "lt": Decimal("49.99")}}
    assert items(client.recommend(["home"], where=where)) == ["hats", "scarves"]
    shelf = {"shelf": "personal", "visitor": "ann", "pin": ["scarves"], "exclude": {"cart"}}
    assert client.recommend(**shelf) == service.model.recommend(**shelf)
    assert items(client.rank(["scarves", "shoes"], ["home"])) == ["shoes", "scarves"]
    assert client.history("ann") == [(now, ["hats"], ["purchase"])] == service.model.history("ann")
    with pytest.raises(RequestFailed, match="colour"):
        client.recommend(where={"colour": "red"})

    with pytest.raises(InputError, match="user=True"):
        client.forget("ann", user="account-1")
    client.forget("account-1", user=True)
    caught_up(service)
    assert client.history("ann") == []


def test_concurrent_writes_and_erasures_arrive_in_the_order_of_the_calls(reach):
    async def write():
        async with AsyncClient(**reach[1]) as client:
            early = client.learn(["early"], visitor="gone")
            clicks = (client.learn([number], visitor="v") for number in range(300))
            await asyncio.gather(early, client.forget("gone"), *clicks)

    asyncio.run(write())
    assert caught_up(reach[0]) == [list(map(str, range(300)))]


@pytest.mark.parametrize("kind", [Client, AsyncClient])
@pytest.mark.parametrize("method", ["recommend", "rank", "history", "set_items", "predict_many"])
def test_a_method_takes_the_arguments_that_the_models_does(kind, method):
    def parameters(owner):
        found = inspect.signature(getattr(owner, method)).parameters.values()
        return [(each.name, each.default) for each in found]

    assert parameters(kind) == parameters(Model)


@pytest.mark.parametrize("bad", ["abc", {"a"}, {"a": 1}, [], [True], [""], [1.5], [["a"]]])
def test_a_bad_session_among_good_ones_is_refused(bad):
    with pytest.raises(InputError):
        Client(url="127.0.0.1:1").learn_many([["a"], bad])
