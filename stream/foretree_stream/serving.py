"""Joins a service to its HTTP listeners. Neither of the two knows the other."""

from contextlib import ExitStack
from typing import Self

from foretree.records import Record
from foretree_stream.bridge.users import forget_user
from foretree_stream.http.backend import Backend
from foretree_stream.http.listeners import Listeners
from foretree_stream.service import Service


class HttpService(Service):
    """A service with the listeners that its settings ask for."""

    def start(self) -> Self:
        with ExitStack() as undo:
            super().start()
            undo.callback(super().stop)
            self.listeners = Listeners(self.backend())
            self.listeners.start()
            undo.pop_all()
        return self

    def stop(self) -> None:
        self.listeners.stop()
        super().stop()

    def backend(self) -> Backend:
        return Backend(
            settings=self.settings,
            registry=self.metrics.registry,
            model=self.model,
            engine=self.engine,
            answer=self.answer,
            log=self.log,
            forget_user=self._forget_user,
            sampler=self.sampler,
            warm=self.warm,
            faults=self.faults,
            unready=self.unready,
            shards=self.shards,
            snapshot=self.snapshot,
        )

    def _forget_user(self, user: str) -> int:
        """On Kafka, the bridge may know visitors of the account that the model does not link."""
        if self.connection:
            return len(forget_user(self.connection, user))
        self.send([Record(forget=user, user=user)]).result()
        return 1
