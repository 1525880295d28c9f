"""Threads, forks, generators that call back, and Ctrl-C."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from linecache import getline
from threading import Event

import numpy as np
import pytest

from foretree import Model
from foretree.records import Batch, fingerprints
from foretree.store import rebuilding

PATIENCE = 120


def next_item(model, item):
    return model.predict([item], k=1, exclude_seen=True)[0].item


@pytest.fixture
def model():
    model = Model(frozen=True).fit([["a", "b"]])
    assert next_item(model, "a") == "b"
    return model


@pytest.fixture
def pool():
    with ThreadPoolExecutor(3) as pool:
        yield pool


def test_a_prediction_waits_neither_for_another_nor_for_a_writer_that_does(model, pool):
    with model.store.reading:
        adding = pool.submit(model.add, ["c", "d"])
        assert pool.submit(next_item, model, "a").result(PATIENCE) == "b"
        assert not adding.done()
    adding.result(PATIENCE)
    assert next_item(model, "c") == "d"


def test_a_prediction_does_not_wait_for_arrays_to_grow(model, pool, monkeypatch):
    answers, grown = [], rebuilding.grown

    def ask_meanwhile(*arguments):
        answers.append(pool.submit(next_item, model, "a").result(PATIENCE))
        return grown(*arguments)

    monkeypatch.setattr(rebuilding, "grown", ask_meanwhile)
    model.fit([n, n + 1] for n in range(40_000))
    assert set(answers) == {"b"}


def test_forget_inside_the_generator_of_a_fit_harms_no_other_session():
    model, sessions = Model(frozen=True), [[f"a{n}", f"b{n}"] for n in range(80_000)]
    model.add(["secret"], visitor="bob")

    def forgetting():
        for number, session in enumerate(sessions):
            if number == 40_000:
                model.forget("bob")
                model.store.scrub()
            yield session

    assert model.fit(forgetting()).sessions() == sessions


def test_forget_reaches_the_sessions_that_a_fit_is_holding_back():
    model = Model()

    def batches():
        yield Batch(["a", "b"], np.int32([0, 1]), np.int32([1, 1]), fingerprints(["ann", "bob"]))
        assert model.forget("bob") == 1

    assert model.fit(batches()).sessions() == [["a"]]


def test_a_generator_may_call_the_model(model):
    model.set_available((next_item(model, "a") for _ in range(2)), False)
    assert model.predict(["a"], exclude_seen=True) == []
    model.fit([model.popular()[0].item, "c"] for _ in range(2))
    assert model.sessions()[1:] == [["a", "c"]] * 2


@pytest.mark.slow
def test_a_fit_goes_on_soundly_after_an_interruption_at_any_line(pool):
    """A trace function stands in for Ctrl-C, which may come at any line of the store's code."""

    def fit_until(model, sessions, lines):
        left = count(lines, -1)

        def trace(frame, event, _):
            if not any(part in frame.f_code.co_filename for part in ("/store/", "training.py")):
                return None
            # Python never raises a signal between a `with` block's last line and its exit.
            if event == "line" and not is_with_line(frame) and next(left) == 0:
                raise KeyboardInterrupt
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            model.fit(sessions)
        except KeyboardInterrupt:
            return False
        finally:
            sys.settrace(before)
        return True

    sessions = [[f"a{n}", f"b{n}"] for n in range(300)]
    Model(frozen=True).fit(sessions)
    for lines in count(0, 3):
        model = Model(frozen=True).fit([["x", "y"]])
        is_done = fit_until(model, sessions, lines)
        stored = model.fit(sessions[::-1]).sessions()
        assert stored == [["x", "y"], *sessions[: len(stored) - 301], *sessions[::-1]]
        model.store.scrub()
        assert pool.submit(next_item, model, "a7").result(PATIENCE) == "b7"
        if is_done:
            break
    assert lines > 100


def is_with_line(frame):
    return getline(frame.f_code.co_filename, frame.f_lineno).lstrip().startswith("with ")


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_while_other_threads_predict_and_learn_can_do_both(model, pool):
    stop = Event()

    def repeat(work):
        while not stop.is_set():
            work()

    model.add(["x"], visitor="v")
    busy = [pool.submit(repeat, lambda: model.predict_many([["a"]] * 200))]
    busy.append(pool.submit(repeat, lambda: model.add(["x"], visitor="v")))
    try:
        for _ in range(5):
            if not (child := os.fork()):
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(PATIENCE)
                with suppress(BaseException):
                    model.add(["c", "d"])
                    os._exit(next_item(model, "c") != "d")
                os._exit(1)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
    assert [each.result(PATIENCE) for each in busy] == [None, None]
