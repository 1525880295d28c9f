"""Work on another thread. An executor would refuse it once the program's main thread has ended."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

Value = TypeVar("Value")
Result = TypeVar("Result")


def in_background(function: Callable[[Value], Result], values: Iterable[Value]) -> Iterator[Result]:
    """`map` on a second thread, which works while this one uses a result or makes a value."""
    running: list[Future[Result]] = []
    try:
        for value in values:
            finished = [each.result() for each in running]
            future: Future[Result] = Future()
            Thread(target=_run, args=(future, function, value)).start()
            running = [future]
            yield from finished
        yield from (each.result() for each in running)
    finally:
        wait(running)


def _run(future: Future[Result], function: Callable[[Value], Result], value: Value) -> None:
    try:
        future.set_result(function(value))
    except BaseException as error:
        future.set_exception(error)
