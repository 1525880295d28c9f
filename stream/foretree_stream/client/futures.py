"""Each method of the two clients, written once. The clients add only the waiting."""

import warnings
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from itertools import islice
from typing import Any, TypeVar

from msgspec.structs import astuple

from foretree.answering.requests import Request, Shelf, Visit, rank_request, shelf_request
from foretree.catalogue.entries import AVAILABLE, FIXED_KINDS, ITEM, Entry, Loaded, check_entry
from foretree.errors import ForetreeError, InputError
from foretree.records import Action, Item, Prediction, Record, is_account, item_name
from foretree.web.addresses import is_address, not_found, unchecked, visitor_ids
from foretree_stream.client import arguments
from foretree_stream.client.transport import Transport, then
from foretree_stream.protocol.bodies import MAX_PREDICTIONS, MAX_REQUESTS
from foretree_stream.protocol.wire import Reply

CHUNK = 1_000
CHUNKS_OF_WRITES = 64
"""In flight at a time. With fewer, a fast writer would wait for Kafka's confirmations."""
CHUNKS_OF_REQUESTS = 8
"""With more, the last would use up their timeout behind the first."""

Work = TypeVar("Work")
Result = TypeVar("Result")


class Answer(list[Prediction]):
    """Predictions, best first.

    `source` is "model", "popular" or "none". `partial` says that a shard did not contribute.
    During an experiment, a shelf's `group` is "model" or "control".
    """

    def __init__(self, reply: Reply) -> None:
        super().__init__([Prediction(each.item, each.score) for each in reply.predictions])
        self.source, self.partial, self.group = reply.source, reply.partial, reply.group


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
        return self._ask(arguments.request(items, exclude, only, **fields))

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

    def recommend(
        self,
        items: Collection[Item] = (),
        k: int = 10,
        shelf: Shelf = "next",
        visitor: Item | None = None,
        where: Mapping[str, Any] | None = None,
        exclude: Collection[Item] = (),
        boost: Sequence[Mapping[str, Any]] = (),
        pin: Sequence[Item] = (),
        distinct: str | None = None,
    ) -> Future[Answer]:
        """Fill a shelf: `k` items whenever `k` qualify, best first, and none of those given."""
        rules = {"where": where, "boost": boost, "pin": pin, "distinct": distinct}
        request = shelf_request(items, k, exclude, shelf=shelf, visitor=visitor, **rules)
        return self._ask(arguments.sendable(request))

    def rank(
        self, candidates: Sequence[Item], items: Sequence[Item] = (), visitor: Item | None = None
    ) -> Future[Answer]:
        """Every candidate, best first for this trail and visitor. The given order is the prior."""
        return self._ask(arguments.sendable(rank_request(candidates, items, visitor)))

    def history(self, visitor: Item) -> Future[list[Visit]]:
        """The visitor's stored sessions, oldest first, with their times and actions."""
        return self.history_of(visitor_ids(item_name(visitor)))

    def forget(self, visitor: Item, *, user: bool = False) -> Future[None]:
        """Have every replica erase the visitor or, with `user`, all visitors of that account.

        A visitor may be named by IP address. That raises an error if it reaches no session.
        """
        if is_account(user):
            self.forget_user(visitor)
            return _done(None)
        return self.forget_all([visitor])

    def set_items(self, items: Any) -> Future[Loaded]:
        """Add to the catalogue or update it, from objects or a table with an `item` column.

        An update changes only the attributes that it names. A bad entry is skipped with a
        warning, and the result says which and why.
        """
        if (loaded := self.update_items(items)).skipped:
            warnings.warn(str(loaded), stacklevel=3)
        return _done(loaded)

    def set_available(self, items: Collection[Item], available: bool) -> Future[None]:
        """Keep items out of every answer, or let them back in."""
        entries = [
            {ITEM: name, AVAILABLE: bool(available)} for name in arguments.unordered(items, "items")
        ]
        return then(self.transport.set_items(entries), Loaded.require_all)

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
        replies = _pipelined(self.transport.ask, chunks, CHUNKS_OF_REQUESTS)
        return [Answer(reply) for chunk in replies for reply in chunk]

    def history_of(self, ids: Sequence[str]) -> Future[list[Visit]]:
        history = self.transport.history(ids)
        return then(history, lambda found: [Visit(*astuple(each)) for each in found.sessions])

    def forget_user(self, user: Item) -> int:
        name = item_name(user)
        self.transport.require_service()
        return self.transport.forget_user(name)

    def forget_all(self, visitors: Sequence[Item]) -> Future[None]:
        names = list(map(item_name, visitors))
        records = [Record(forget=id) for name in names for id in visitor_ids(name)]
        self.transport.require_service()
        if not (addresses := list(filter(is_address, names))):
            return self.transport.append(records)
        try:
            missed = [address for address in addresses if not self.history(address).result()]
        except ForetreeError as error:
            raise unchecked(error) from None
        finally:
            self.send_all(records)
        if missed:
            raise not_found(missed)
        return _done(None)

    def update_items(self, items: Any) -> Loaded:
        """`set_items` with no warning."""
        loaded, kinds = Loaded(), dict(FIXED_KINDS)

        def good_entries() -> Iterator[tuple[int, Entry]]:
            for row, entry in enumerate(arguments.entries(items)):
                try:
                    yield row, check_entry(entry, kinds)
                except InputError as error:
                    loaded.skip(row, entry, error)

        def start(chunk: list[tuple[int, Entry]]) -> Future[tuple[Loaded, Sequence[int]]]:
            rows, entries = zip(*chunk)
            return then(self.transport.set_items(entries), lambda sent: (sent, rows))

        for sent, rows in _pipelined(start, _chunks(good_entries(), CHUNK)):
            loaded.add(sent, rows)
        loaded.problems.sort(key=lambda problem: problem.row)
        return loaded

    def _ask(self, request: Request) -> Future[Answer]:
        return then(self.transport.ask([request]), lambda replies: Answer(replies[0]))


def _chunks(work: Iterable[Work], size: int) -> Iterator[list[Work]]:
    rest = iter(work)
    while chunk := list(islice(rest, size)):
        yield chunk


def _pipelined(
    start: Callable[[Work], Future[Result]],
    chunks: Iterable[Work],
    in_flight: int = CHUNKS_OF_WRITES,
) -> Iterator[Result]:
    """Each chunk's result, with that many under way at a time."""
    started: deque[Future[Result]] = deque()
    for chunk in chunks:
        started.append(start(chunk))
        while started and (len(started) == in_flight or started[0].done()):
            yield started.popleft().result()
    yield from (future.result() for future in started)


def _done(result: Result) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(result)
    return future
