"""A session that is imported again adds nothing."""

import time

import pytest

from foretree import Model
from foretree.readers import read
from foretree.records import Record
from foretree.store.shard import Position
from tests.core.store.test_tree import log_model

NEXT_YEAR = int(time.time()) + 365 * 86_400
FILES = {
    "visitor and time": "visitor,time,item\nann,1700000000,a\nann,1700000001,b\nbob,1700000000,a\n",
    "visitor, no time": "visitor,item\nann,a\nann,b\nbob,a\n",
    "session id alone": "session,item\n1,a\n1,b\n2,a\n",
    "future time": f"visitor,time,item\nann,{NEXT_YEAR},a\nann,{NEXT_YEAR},b\nbob,1700000000,a\n",
}


@pytest.fixture(params=["fit", "replay"])
def importing(request, tmp_path):
    """A function that imports a text into one model, which is reloaded in between."""
    (Model(shards=3) if request.param == "fit" else log_model()).save(tmp_path / "state")

    def run(text, name="clicks.csv", then=lambda model: None):
        (tmp_path / name).write_text(text)
        model, reading = Model.load(tmp_path / "state"), read(tmp_path / name)
        if request.param == "fit":
            model.fit(reading)
        else:
            model.trainer.learn("p0", list(reading.records()), Position(0))
        then(model)
        model.save(tmp_path / "state")
        return sorted(model.sessions())

    return run


@pytest.mark.parametrize("kind", FILES)
def test_a_file_that_is_imported_again_adds_nothing(kind, importing):
    for _ in range(3):
        assert importing(FILES[kind]) == [["a"], ["a", "b"]]


def test_equal_sessions_with_other_ids_starts_or_actions_all_count(importing):
    assert len(importing("visitor,session,item\nann,1,a\nann,2,a\nbob,1,a\n")) == 3
    assert len(importing("visitor,time,item\ncy,1700000000,a\ncy,1700009000,a\n")) == 5
    assert len(importing("visitor,time,item,event\ncy,1700000000,a,purchase\n")) == 6


def test_equal_sessions_with_no_id_all_count(importing):
    importing("a b\na b\n", "sessions.txt")
    assert importing("a b\na b\n", "sessions.txt") == [["a", "b"]] * 4


@pytest.mark.parametrize("kind", ["visitor and time", "visitor, no time", "future time"])
def test_an_import_does_not_bring_an_erased_visitor_back(kind, importing):
    assert importing(FILES[kind], then=lambda model: model.forget("ann")) == [["a"]]
    assert importing(FILES[kind]) == [["a"]]


def test_a_session_that_was_learned_live_is_not_imported_again():
    model = log_model()
    live = [Record([item], visitor="ann", time=1.7e9 + n + 0.5) for n, item in enumerate("ab")]
    imported = Record(["a", "b"], visitor="ann", time=1.7e9, imported=True)
    model.trainer.learn("p0", [*live, imported], Position(0))
    assert model.sessions() == [["a", "b"]]
    assert model.stats()["p0"].duplicates == 1


def test_a_file_that_was_replayed_is_not_trained_on_as_well(tmp_path):
    (file := tmp_path / "clicks.csv").write_text(FILES["visitor and time"])
    model = log_model()
    model.trainer.learn("p0", list(read(file).records()), Position(2))
    assert len(model.fit(read(file)).sessions()) == 2


def test_a_file_of_sessions_that_a_log_taught_live_is_not_trained_on(tmp_path):
    (file := tmp_path / "clicks.csv").write_text("visitor,time,item\nann,1700000000,a\n")
    model = log_model()
    model.trainer.learn("p0", [Record(["a"], visitor="ann", time=1.7e9)], Position(1))
    assert model.fit(read(file)).sessions() == [["a"]]


def test_a_repeat_that_names_an_account_links_the_stored_session_to_it(importing):
    importing("anonymous_id,time,item\nphone,1700000000,a\n")
    assert importing("anonymous_id,user_id,time,item\nphone,ann,1700000000,a\n") == [["a"]]
    assert importing("b\n", "other.txt", lambda model: model.forget("ann", user=True)) == [["b"]]


def test_a_session_from_the_future_is_still_a_repeat_once_its_time_has_come(monkeypatch):
    model, record = log_model(), Record(["a"], visitor="ann", time=NEXT_YEAR, imported=True)
    model.trainer.learn("p0", [record], Position(1))
    monkeypatch.setattr(model.store, "horizon", lambda: NEXT_YEAR + 1.0)
    model.trainer.learn("p0", [record], Position(2))
    assert model.sessions() == [["a"]]
