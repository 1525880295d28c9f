"""A service's threads and other resources, which end in the reverse order of their start."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from threading import Event, Thread
from typing import Any, TypeVar

TICK_SECONDS = 0.02

Resource = TypeVar("Resource", bound=Any)


class Supervisor(ExitStack):
    """If one thread fails, all stop."""

    def __init__(self) -> None:
        super().__init__()
        self.stopping = Event()
        self.failures: list[Exception] = []

    def own(self, resource: Resource) -> Resource:
        return self.enter_context(closing(resource))

    def spawn(self, work: Callable[[Event], None], outlasts_later_ones: bool = False) -> None:
        """Run `work` until the event that it gets is set."""
        stopping = Event() if outlasts_later_ones else self.stopping

        def run() -> None:
            try:
                work(stopping)
            except Exception as error:
                self.failures.append(error)
                self.stopping.set()

        thread = Thread(target=run, name=work.__qualname__, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(stopping.set)

    def wait_until(self, condition: Callable[[], object]) -> bool:
        """False if the service stops first."""
        while not (condition() or self.stopping.wait(TICK_SECONDS)):
            pass
        return not self.stopping.is_set()
