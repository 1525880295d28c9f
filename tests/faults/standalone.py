"""One standalone process, which gets its records over HTTP."""

import json
from contextlib import closing

from foretree_stream.client.futures import FutureClient
from foretree_stream.client.http import HttpTransport
from foretree_stream.log.local import SHARD
from foretree_stream.protocol.errors import ServiceUnavailable
from tests.faults.cluster import SNAPSHOTS, Cluster
from tests.faults.forks import ForkedServer
from tests.faults.load import REPLY_SECONDS, Load
from tests.faults.script import LATE_CLICK
from tests.support.services import files_hold

TOKEN = "the token of the fault suite"


class StandaloneCluster(Cluster):
    def __init__(self, stack, folder, seed):
        self._folder, self._acknowledged = folder, 0
        self.pending = None
        """The write that waits for its reply, with the size that SQLite's own log had before."""
        self.refused = 0
        """Writes that failed, and that the log did not have."""
        self.server = stack.enter_context(self._serve("state", *SNAPSHOTS)).wait_until_ready()
        self.servers, self._transport = [self.server], _transport(self.server)
        self.load = stack.enter_context(closing(Load(self._transport, self._write, 1, seed)))

    def is_on_its_way(self, write):
        return self.pending is write and self._wal_size() > write[1]

    def _wal_size(self):
        try:
            return (self.server.state / "log.sqlite-wal").stat().st_size
        except FileNotFoundError:
            return 0

    def _write(self, records, _partition):
        """After a failure the log's end tells whether to send again. A call is all or nothing."""
        while True:
            self.pending = records, self._wal_size()
            try:
                self._transport.append(records).result()
                break
            except ServiceUnavailable:
                pass
            finally:
                self.pending = None
            end = self.wait_for(self._caught_up_to, "the acknowledged records")
            if end == self._acknowledged + len(records):
                break
            assert end == self._acknowledged, f"the log has a part of a call: it ends at {end}"
            self.refused += 1
        self._acknowledged += len(records)

    def _caught_up_to(self):
        """A process that is ready has read all that the last one left in the log."""
        if self.server.get("/readyz") and (stats := self.server.get("/v1/stats", TOKEN)):
            offset = json.loads(stats)["shards"].get(SHARD, {}).get("offset", -1)
            return offset >= self._acknowledged and offset
        return None

    def _check_sessions(self):
        super()._check_sessions()
        state, erased = self.server.state, LATE_CLICK.encode()
        self.wait_for(lambda: files_hold(state, erased) is False, "erased clicks to leave the log")

    def _serve(self, state, *flags):
        return ForkedServer(None, None, self._folder / state, *flags, env={"FORETREE_TOKEN": TOKEN})

    def _undisturbed_state(self):
        with self._serve("undisturbed").wait_until_ready() as server:
            with closing(FutureClient(_transport(server))) as client:
                client.send_all(self.load.written)
            learned = self.load.oracle.learned
            server.wait_for(lambda: server.metric("foretree_records_learned_total") == learned)
            server.wait_for(lambda: not server.metric("foretree_lag_records"))
            assert server.stop() == 0
        return server.state

    def _ends(self):
        return {SHARD: self._acknowledged}


def _transport(server):
    return HttpTransport(server.admin, TOKEN, REPLY_SECONDS)
