"""The other split processes: this one answers their questions, and gathers their answers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from queue import Empty, SimpleQueue
from threading import Event
from time import monotonic
from typing import Any

import msgspec
from msgspec import Raw, Struct

from foretree import Model
from foretree_stream.log.kafka import Connection
from foretree_stream.log.kafka.bus import Bus
from foretree_stream.service.learner import Learner
from foretree_stream.service.split.pauses import PauseDetector
from foretree_stream.service.split.questions import AnyQuestion, decode_reply, encode, unpack_array

POLL_SECONDS = 0.05

log = logging.getLogger(__name__)


class Call(Struct, tag=True):
    number: int
    question: AnyQuestion


class Response(Struct, tag=True):
    number: int
    included: set[str]
    """The shards that are in the answer."""
    left_out: set[str]
    """The sender's other shards, which there is no use in waiting for."""
    answer: Raw


class Notice(Struct, tag=True):
    """The sender's shards, so that even a first call knows how many there are in all."""

    shards: set[str]
    is_new: bool
    """The sender has just started, and wants to hear from everybody."""


_decode = msgspec.msgpack.Decoder(Call | Response | Notice, dec_hook=unpack_array).decode


class Peers:
    def __init__(self, connection: Connection, model: Model, learner: Learner) -> None:
        self.model, self._learner = model, learner
        self._bus, self.pauses = Bus(connection), PauseDetector(connection)
        self._no_shards = Model(shards=0)
        self._numbers = count()
        self._inboxes: dict[int, SimpleQueue[Response]] = {}
        self._heard_of: set[str] = set()
        self._announced: set[str] | None = None
        self._is_new = True

    @property
    def all_shards(self) -> set[str]:
        """The untied shards are not named here: they answer whenever that of partition 0 does."""
        return set(self._learner.feeds.layout.shards)

    @property
    def shards(self) -> int:
        """In the whole model, the untied ones too."""
        return len(self.all_shards | self._heard_of)

    def run(self, stopping: Event) -> None:
        looked_at = 0.0
        while not stopping.is_set():
            for sender, content in self._bus.receive(POLL_SECONDS):
                try:
                    self._handle(sender, _decode(content))
                except Exception as error:  # Whatever a peer sends, this process must go on.
                    log.warning("cannot read a message of the votes topic", extra={"reason": error})
            if monotonic() - looked_at > POLL_SECONDS:
                looked_at = monotonic()
                self._bus.poll()
                if (own := self._own()) != self._announced:
                    self._bus.send(encode(Notice(own, is_new=self._is_new)))
                    self._announced, self._is_new = own, False

    def close(self) -> None:
        self._bus.close()

    def gather(
        self, question: AnyQuestion, awaited: set[str], seconds: float
    ) -> tuple[list[Any], set[str]]:
        """The replies, this process's first, and the shards that are in them."""
        deadline = monotonic() + seconds
        call = Call(next(self._numbers), question)
        with self._calling(call) as inbox:
            answer, included = self._answer(call)
            answers, heard = [answer], set(included)
            awaited = awaited - heard - self._assigned()
            while awaited:
                try:
                    response = inbox.get(timeout=max(deadline - monotonic(), 0))
                except Empty:
                    break
                # Two processes answer for one shard if one of them is yet to learn that it lost it.
                if response.included and heard.isdisjoint(response.included):
                    with suppress(msgspec.DecodeError):
                        answers.append(decode_reply(question, response.answer))
                        heard.update(response.included)
                awaited -= response.included | response.left_out
        return answers, heard

    @contextmanager
    def _calling(self, call: Call) -> Iterator[SimpleQueue[Response]]:
        self._inboxes[call.number] = SimpleQueue()
        try:
            self._bus.send(encode(call))
            yield self._inboxes[call.number]
        finally:
            del self._inboxes[call.number]

    def _handle(self, sender: int, message: Call | Response | Notice) -> None:
        match message:
            case Call(number):
                answer, included = self._answer(message)
                left_out = self._assigned() - included
                response = Response(number, included, left_out, Raw(encode(answer)))
                self._bus.send(encode(response), sender)
            case Response(number, included):
                self._heard_of |= included
                if inbox := self._inboxes.get(number):
                    inbox.put(message)
            case Notice(shards, is_new):
                self._heard_of |= shards
                self._announced = None if is_new else self._announced

    def _answer(self, call: Call) -> tuple[Any, set[str]]:
        """Answer again if a shard came or went meanwhile, so as to know just which are in it."""
        while True:
            era, included = self.model.store.era, self._own()
            with self.model.store.reading:
                answer = call.question.answer(self.model.own_shards)
            if self._is_stale():
                return call.question.answer(self._no_shards.own_shards), set()
            if self.model.store.era == era:
                return answer, included

    def _own(self) -> set[str]:
        with self.model.store.reading:
            own = {name for name, shard in self.model.store.shards.items() if shard.active}
        self._heard_of |= own
        return own

    def _assigned(self) -> set[str]:
        """The shards that no other process will answer for."""
        own = (not self._is_stale() and self._learner.partitions) or ()
        return {name for n, name in enumerate(self._learner.feeds.layout.shards) if n in own}

    def _is_stale(self) -> bool:
        """After a pause its shards may be another process's, and have missed erasures."""
        return self.pauses.has_paused_since(self._learner.assigned_at)
