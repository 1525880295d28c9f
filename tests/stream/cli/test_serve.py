import json
import subprocess
from pathlib import Path

from foretree_stream.cli.commands import serve as command
from tests.support import Process, foretree, free_port, needs


def test_nasa_is_learned_and_asked_about_and_survives_kill_9(serve, brokers, prefix, data):
    where = "--brokers", brokers, "--prefix", prefix
    server = serve("--snapshot-interval", "0.2s")

    def counts():
        return server.metric("foretree_sessions"), server.metric("foretree_events")

    foretree("replay", data / "sessions/nasa.txt", *where)
    server.wait_for(lambda: counts() == (87_749, 569_493))
    item = (data / "sessions/nasa.txt").read_text().split()[0]
    kcat = needs("kcat"), "-b", brokers
    request = json.dumps({"id": "r1", "items": [item], "k": 3})
    subprocess.run([*kcat, "-P", "-t", f"{prefix}.requests"], input=request.encode(), check=True)
    reply = json.loads(subprocess.check_output([*kcat, "-C", "-c1", "-t", f"{prefix}.replies"]))
    assert (reply["id"], reply["source"], len(reply["predictions"])) == ("r1", "model", 3)
    assert reply["predictions"][0]["item"] in foretree("ask", item, *where).stdout

    server.wait_for(lambda: server.metric("foretree_snapshot_duration_seconds_count"))
    server.kill()
    server.start()
    server.wait_until_ready()
    assert counts() == (87_749, 569_493)
    assert "restored a shard" in server.output
    assert server.stop() == 0


def test_the_settings_page_lists_every_flag():
    page = (Path(__file__).parents[3] / "docs" / "settings.md").read_text()
    flags = {option.opts[0] for option in command.serve.params}
    assert {flag for flag in flags if f"`{flag}`" not in page} == set()


def test_an_unreachable_broker_gets_one_plain_line(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with Process("serve", "--brokers", address, "--state", tmp_path) as server:
        assert server.wait() == 1
        (line,) = server.output.splitlines()
    assert line.startswith(f"Error: cannot reach Kafka at {address}")
