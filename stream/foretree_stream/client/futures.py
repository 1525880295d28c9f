"""Each method of the two clients, written once. The clients add only the waiting."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from itertools import islice
from typing import TypeVar

from foretree.answering.requests import Request
from foretree.records import Action, Item, Prediction, Record, item_name
from foretree.web.addresses import visitor_ids
from foretree_stream.client import arguments
from foretree_stream.client.transport import Transport
from foretree_stream.protocol.bodies import MAX_PREDICTIONS, MAX_REQUESTS
from foretree_stream.protocol.wire import Reply

CHUNK = 1_000
CHUNKS_IN_FLIGHT = 8

Work = TypeVar("Work")
Result = TypeVar("Result")


class Answer(list[Prediction]):
    """Predictions, best first.

    `source` is "model", "popular" or "none". `partial` says that some shard had no say in it.
    """

    def __init__(self, reply: Reply) -> None:
        super().__init__([Prediction(each.item, each.score) for each in reply.predictions])
        self.source, self.partial = reply.source, reply.partial


class FutureClient:
    """A method checks its arguments and starts the work. One that makes many calls also waits."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    def learn(
        self,
        items: Sequence[Item],
        session: Item | None = None,
        visitor: Item | None = None,
        time: float | None = None,
        id: Item | None = None,
        *,
        action: Action | list[Action] = "view",
        user: Item | None = None,
    ) -> Future[None]:
        """Extend the named session, else the visitor's open one. With neither, add a whole one.

        A record that is sent again with the same `id` counts once. `user` is the visitor's account.
        """
        ids = {"session": session, "visitor": visitor, "id": id, "user": user}
        return self.transport.append([arguments.record(items, time=time, action=action, **ids)])

    def learn_many(self, sessions: Iterable[Sequence[Item]]) -> Future[None]:
        """Add whole sessions, without waiting for each in turn."""
        chunks = map(arguments.whole_sessions, _chunks(sessions, CHUNK))
        deque(_pipelined(self.transport.append, chunks), maxlen=0)
        return _done(None)

    def predict(
        self,
        items: Sequence[Item] = (),
        k: int = 10,
        exclude: Collection[Item] = (),
        only: Collection[Item] | None = None,
        exclude_seen: bool = False,
        *,
        session: Item | None = None,
        visitor: Item | None = None,
    ) -> Future[Answer]:
        """Up to `k` items likely to follow `items`, or the named session's trail and `items`."""
        fields = {"k": k, "exclude_seen": exclude_seen, "session": session, "visitor": visitor}
        return self._ask(arguments.request(items, exclude, only, **fields), Answer)

    def predict_many(
        self,
        queries: Iterable[Sequence[Item]],
        k: int = 10,
        exclude: Collection[Item] = (),
        only: Collection[Item] | None = None,
        exclude_seen: bool = False,
    ) -> Future[list[Answer]]:
        """`predict` for each query, without waiting for each in turn."""
        common = arguments.request((), exclude, only, k=k, exclude_seen=exclude_seen)
        requests = (arguments.with_items(common, query) for query in queries)
        return _done(self.ask_all(requests, common.k))

    def forget(self, visitor: Item, *, user: bool = False) -> Future[None]:
        """Have every replica erase the visitor or, with `user`, all visitors of that account."""
        if user:
            self.transport.forget_user(item_name(visitor))
            return _done(None)
        return self.forget_all([item_name(visitor)])

    def forget_all(self, names: Sequence[str]) -> Future[None]:
        ids = [id for name in names for id in visitor_ids(item_name(name))]
        return self.transport.append([Record(forget=id) for id in ids])

    def set_available(self, items: Collection[Item], available: bool) -> Future[None]:
        """Keep items out of every answer, or let them back in."""
        names = arguments.unordered(items, "items")
        return self.transport.set_items([{"item": n, "available": bool(available)} for n in names])

    def close(self) -> Future[None]:
        """Wait for the writes that are under way, and disconnect."""
        self.transport.close()
        return _done(None)

    def send_all(self, records: Iterable[Record]) -> None:
        """Return once the log has every record. They are taken as they are, unchecked."""
        deque(_pipelined(self.transport.append, _chunks(records, CHUNK)), maxlen=0)

    def ask_all(self, requests: Iterable[Request], k: int = 10) -> list[Answer]:
        """The answers to requests for up to `k` items each."""
        chunks = _chunks(requests, min(MAX_REQUESTS, MAX_PREDICTIONS // k))
        return [Answer(each) for part in _pipelined(self.transport.ask, chunks) for each in part]

    def _ask(self, request: Request, convert: Callable[[Reply], Result]) -> Future[Result]:
        converted: Future[Result] = Future()
        converted.set_running_or_notify_cancel()

        def settle(asked: Future[list[Reply]]) -> None:
            try:
                converted.set_result(convert(asked.result()[0]))
            except Exception as error:
                converted.set_exception(error)

        self.transport.ask([request]).add_done_callback(settle)
        return converted


def _chunks(work: Iterable[Work], size: int) -> Iterator[list[Work]]:
    rest = iter(work)
    while chunk := list(islice(rest, size)):
        yield chunk


def _pipelined(start: Callable[[Work], Future[Result]], chunks: Iterable[Work]) -> Iterator[Result]:
    """Each chunk's result, with a few chunks under way at a time."""
    started: deque[Future[Result]] = deque()
    for chunk in chunks:
        started.append(start(chunk))
        if len(started) == CHUNKS_IN_FLIGHT:
            yield started.popleft().result()
    yield from (future.result() for future in started)


def _done(result: Result) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(result)
    return future
