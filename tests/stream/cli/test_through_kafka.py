"""replay, ask and forget against `foretree serve` on real Kafka, as a user runs them."""

import json
import subprocess

import pytest

from foretree_stream.bridge.users import link_key
from foretree_stream.log.kafka import Connection, ensure_topics
from tests.support import foretree, free_port, needs

CLICKS = "visitor,item,time\n" + "".join(
    f"{visitor},{item},2024-05-01 10:0{minute}:00\n"
    for visitor in ("ann", "bob", "cy")
    for minute, item in enumerate(["home", "shoes", "cart"])
)


@pytest.fixture
def run(brokers, prefix):
    def invoke(*arguments, **options):
        return foretree(*arguments, "--brokers", brokers, "--prefix", prefix, **options)

    return invoke


def holds(server):
    return server.metric("foretree_sessions"), server.metric("foretree_events")


def test_a_replayed_visitor_is_learned_and_then_forgotten(run, serve):
    server = serve()
    assert "3 sessions and 9 events" in run("replay", "-", input=CLICKS).stdout
    server.wait_for(lambda: holds(server) == (3, 9))
    assert run("ask", "home", "shoes", "-k", 1).stdout.split()[1:] == ["cart"]

    run("forget", "ann")
    server.wait_for(lambda: holds(server) == (2, 6))
    answer = json.loads(run("ask", "home", "shoes", "--exclude-seen", "--json").stdout)
    assert answer == {"predictions": [], "source": "none"}  # Two visitors are too few to show.


def test_forgetting_a_user_erases_the_visitors_linked_to_the_account(run, serve, brokers, prefix):
    server, connection = serve(), Connection(brokers, prefix)
    ensure_topics(connection, [connection.topics.users])
    producer = connection.producer()
    producer.produce(connection.topics.users, b"bob", link_key("account-7", "bob"))
    producer.flush()
    run("replay", "-", input=CLICKS)
    assert json.loads(run("forget", "--user", "account-7", "--json").stdout) == {"visitors": 2}
    server.wait_for(lambda: server.metric("foretree_records_learned_total") == 3)
    server.wait_for(lambda: holds(server) == (2, 6))
    assert "no other id of the user 'acount-7'" in run("forget", "--user", "acount-7").stderr


def test_forgetting_under_a_mistyped_prefix_is_an_error(run):
    result = run("forget", "ann", check=False)
    assert result.returncode and "there is no topic" in result.stderr


@pytest.mark.parametrize("command", ["replay -", "serve"])
@pytest.mark.slow
def test_an_unreachable_broker_gives_one_plain_line(command, tmp_path):
    settings = {"FORETREE_BROKERS": f"127.0.0.1:{free_port()}", "FORETREE_STATE": str(tmp_path)}
    result = foretree(*command.split(), env=settings, check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode and line.startswith("Error: cannot reach Kafka at 127.0.0.1")


def test_nasa_is_learned_answered_and_all_there_after_kill_9(data, run, serve, brokers, prefix):
    kcat = [needs("kcat"), "-b", brokers]
    server = serve("--snapshot-interval", 0.5)
    run("replay", data / "sessions/nasa.txt")
    server.wait_for(lambda: holds(server) == (87_749, 569_493))

    answer = json.loads(run("ask", 11, 12, "--json").stdout)
    assert answer["source"] == "model" and len(answer["predictions"]) == 10

    request = b'{"id": "from-kcat", "items": ["11", "12"]}'
    subprocess.run([*kcat, "-P", "-t", f"{prefix}.requests"], input=request, check=True)
    read = [*kcat, "-C", "-t", f"{prefix}.replies", "-e", "-q"]
    lines = server.wait_for(
        lambda: [line for line in subprocess.check_output(read).split(b"\n") if b"kcat" in line]
    )
    assert json.loads(lines[0])["predictions"][0]["item"] == answer["predictions"][0]["item"]

    server.wait_for(lambda: server.metric("foretree_snapshot_timestamp_seconds"))
    server.kill()
    server.start()
    assert holds(server.wait_until_ready()) == (87_749, 569_493)
    assert "restored a shard" in server.output
    assert server.stop() == 0
