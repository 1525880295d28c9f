"""The local log: what it keeps, what it lets go, and the way from it to Kafka."""

import shutil
import time
from functools import partial

import pytest
from click.testing import CliRunner

from foretree import InputError, Model
from foretree.answering.requests import Request
from foretree.records import Record
from foretree_stream.cli import main
from foretree_stream.log import DiskFull, LogUnavailable
from foretree_stream.log.local import LocalLog
from foretree_stream.serving import HttpService
from foretree_stream.settings import Settings
from tests.support import foretree, wait_for
from tests.support.services import caught_up, files_hold, standalone


def learn(service, *records):
    service.send(records).result(60)
    return caught_up(service)


def bounds(service):
    return service.log.read_sessions().bounds()


def as_after_a_crash(state):
    """A copy of a running service's files, with no last snapshot and no clean close of the log."""
    return shutil.copytree(state, state.with_name("crashed"))


def damage_newest_snapshot(state):
    max(state.rglob("*.manifest")).write_bytes(b"damaged")


def test_what_was_acknowledged_is_there_after_a_crash(state):
    with standalone(state) as service:
        learn(service, Record(["saved"]))
        service.snapshot()
        service.send([Record(["acknowledged"])]).result(60)
        crashed = as_after_a_crash(state)
    with standalone(crashed) as service:
        assert service.model.sessions() == [["saved"], ["acknowledged"]]


def test_the_log_is_trimmed_to_the_oldest_snapshot_that_is_kept(state):
    with standalone(state) as service:
        for _ in range(5):
            learn(service, *[Record(["a page with a long name"] * 5)] * 5_000)
            service.snapshot()
        assert bounds(service) == (15_000, 25_000)
        assert (state / "log.sqlite").stat().st_size < 11_000 * 140
    damage_newest_snapshot(state)
    with standalone(state) as service:
        assert len(service.model.sessions()) == 25_000


def test_an_erased_visitor_leaves_the_logs_files_and_so_do_clicks_that_come_late(state):
    with standalone(state) as service:
        learn(service, Record(["diagnosis"], visitor="annabel"), Record(["home"], visitor="bob"))
        assert files_hold(state, b"annabel")
        learn(service, Record(forget="annabel"))
        service.snapshot()
        assert not files_hold(state, b"annabel") and not files_hold(state, b"diagnosis")

        learn(service, Record(["late"], visitor="annabel", time=1), Record(["faq"], visitor="bob"))
        service.snapshot()
        assert not files_hold(state, b"annabel")
    damage_newest_snapshot(state)
    with standalone(state) as service:
        assert service.model.sessions() == [["home", "faq"]]


def test_an_erasure_that_no_snapshot_needs_keeps_the_generations_and_cleans_the_log(state):
    ahead = Record(["diagnosis"], visitor="annabel", time=time.time() + 100)
    namesake = Record(["kept"], session="annabel")
    with standalone(state) as service:
        learn(service, Record(["home"]))
        service.snapshot()
        learn(service, ahead, namesake, Record(forget="annabel"))
        service.snapshot()
        assert bounds(service) == (1, 4) and not files_hold(state, b"diagnosis")
    damage_newest_snapshot(state)
    with standalone(state) as service:
        assert service.model.sessions() == [["home"], ["kept"]]


def test_an_account_that_stands_in_for_the_visitor_is_erased_from_the_log_too(state):
    click = Record(["diagnosis"], session="s1", user="annabel", time=time.time() - 60)
    with standalone(state) as service:
        learn(service, Record(["home"]))
        service.snapshot()
        learn(service, click, Record(forget="annabel"), click)
        service.snapshot()
        assert service.model.sessions() == [["home"]] and not files_hold(state, b"diagnosis")


def test_a_record_that_was_refused_does_not_stop_an_erasure_and_leaves_the_log(state):
    with standalone(state) as service:
        learn(service, Record(["home"]))
        service.snapshot()
        learn(service, Record(["a"], visitor="annabel", id="9" * 3_000), Record(forget="annabel"))
        service.snapshot()
        assert not files_hold(state, b"annabel")


@pytest.mark.parametrize("was_saved", [True, False], ids=["after a snapshot", "before any"])
def test_forget_on_a_crashed_services_directory_reaches_what_only_the_log_holds(state, was_saved):
    with standalone(state) as service:
        learn(service, Record(["home"], visitor="bob"))
        if was_saved:
            service.snapshot()
        learn(service, Record(["diagnosis"], visitor="annabel"), Record(["faq"], visitor="bob"))
        crashed = as_after_a_crash(state)
    result = CliRunner().invoke(main, ["forget", "annabel", "--state", str(crashed)])
    assert (result.stdout, result.stderr) == (f"Sessions erased from {crashed}: 1\n", "")
    assert not files_hold(crashed, b"annabel") and not files_hold(crashed, b"diagnosis")
    with standalone(crashed) as service:
        assert service.model.sessions() == [["home", "faq"]]


def test_a_full_disk_refuses_whole_calls_and_loses_nothing_that_was_acknowledged(state):
    batch, accepted = [Record(["a page"] * 20)] * 100, 0
    with standalone(state) as service:
        connected = partial(service.metrics.registry.get_sample_value, "foretree_log_connected")
        service.log._database.query("PRAGMA max_page_count = 50")
        with pytest.raises(DiskFull, match="is full"):
            for _ in range(1_000):
                service.send(batch).result(60)
                accepted += len(batch)
        assert len(caught_up(service)) == accepted > 0
        assert connected() == 0 and service.answer([Request(items=[])])[0].predictions

        service.log._database.query("PRAGMA max_page_count = 1000000")
        assert len(learn(service, *batch)) == accepted + len(batch) and connected() == 1
        crashed = as_after_a_crash(state)
    with standalone(crashed) as service:
        assert len(service.model.sessions()) == accepted + len(batch)


def test_a_log_that_was_lost_halts_the_shard_until_it_is_resumed(state):
    with standalone(state) as service:
        learn(service, Record(["old"]), Record(["private"], visitor="ann"))
    LocalLog.delete(state)
    with standalone(state) as service:
        assert "made again" in service.shards()["local"].problem
        service.send([Record(["new"]), Record(forget="ann")]).result(60)
        wait_for(lambda: service.model.sessions() == [["old"]])
        foretree("resume", "--state", state)
        wait_for(lambda: service.model.sessions() == [["old"], ["new"]])


def test_a_log_file_that_is_no_database_is_named(state):
    state.mkdir()
    (state / "log.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(LogUnavailable, match=r"log\.sqlite.*not a database"), standalone(state):
        pass


def test_a_standalone_directory_moves_to_kafka_whole_and_cannot_go_back(connection, state):
    with standalone(state) as service:
        learn(service, Record(["saved"]), Record(["private"], visitor="ann"))
        service.snapshot()
        service.send([Record(["tail", "gone"])] * 3).result(60)
        service.log.set_items([{"item": "gone", "available": False}]).result(60)
        crashed = as_after_a_crash(state)
    (crashed / "experiments.sqlite").touch()

    def offered(service):
        return [each.item for each in service.answer([Request(items=[])])[0].predictions]

    with HttpService(connection, Settings(crashed, partitions=2)) as service:
        assert offered(service.wait_until_ready()) == ["tail"]
        learn(service, Record(["new"]), Record(forget="ann"))
    expected = [["saved"], *[["tail", "gone"]] * 3, ["new"]]
    assert sorted(Model.load(crashed).sessions()) == sorted(expected)
    assert not list(crashed.glob("*.sqlite*"))

    with HttpService(connection, Settings(state.with_name("replica"))) as replica:
        learn(replica.wait_until_ready(), *[Record(["tail", "gone"])] * 3)
        assert offered(replica) == ["tail"]
    with pytest.raises(InputError, match="follows a Kafka topic"), standalone(crashed):
        pass


@pytest.mark.parametrize("flags", [["--brokers", "kafka:9092"], ["--split"]])
def test_flags_that_need_kafka_are_refused(state, flags):
    result = foretree("serve", "--standalone", "--state", state, *flags, check=False)
    assert result.returncode and flags[0] in result.stderr
