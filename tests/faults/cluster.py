"""Some `foretree serve` processes under load, and the check that follows every fault."""

from collections import Counter
from contextlib import suppress

from foretree import Model, SnapshotError
from foretree.snapshots.directory import StateDirectory
from tests.support import wait_for

SNAPSHOTS = "--snapshot-interval", 0.3
RESTORED = "restored a shard"


class Cluster:
    """A subclass sets `servers` and `load`, and knows where its log ends."""

    restores = 0

    def begin(self):
        self.load.start()
        for server in self.servers:
            server.wait_until_ready()
        with self.load.holding_records():  # No request may come before the marks are learned.
            self._check_sessions()
        self.load.start_asking()
        self.check()

    def revive(self, server):
        """Start a process that has ended."""
        _check_output(server)
        server.start()

    def wait_for(self, condition, what):
        try:
            return wait_for(condition, what, timeout=240)
        except TimeoutError as error:
            logs = "\n\n".join(server.output[-4000:] for server in self.servers)
            raise TimeoutError(f"{error}\n{logs}") from None

    def check(self):
        """Once all have caught up, memory and snapshots must hold exactly the oracle's sessions."""
        for server in self.servers:
            server.wait_until_ready()
            _check_output(server)
        with self.load.holding_records():
            self._check_sessions()
        self.wait_for(self.load.is_answered_in_full, "complete answers")
        self.load.outage.clear()

    def compare_with_an_undisturbed_run(self):
        """A new process that gets the same records must store the same sessions, in order."""
        for server in self.servers:
            self._caught_up(server.state)
        for server in self.servers:
            assert server.stop() == 0, server.output
            _check_output(server)
        expected = self._caught_up(self._undisturbed_state()).sessions()
        assert Counter(map(tuple, expected)) == self.load.oracle.sessions()
        for server in self.servers:
            assert self._caught_up(server.state).sessions() == expected

    def count_restore(self, server):
        """A restore counts if it spared the process part of the log."""
        learned = server.wait_until_ready().metric("foretree_records_learned_total")
        spared = learned < self.load.oracle.learned
        self.restores += RESTORED in server.output and spared

    def _check_sessions(self):
        expected = self.load.oracle.sessions()
        sizes = expected.total(), sum(map(len, expected.elements()))
        for state in {server.state for server in self.servers}:
            stored = Counter(map(tuple, self._caught_up(state).sessions()))
            assert (stored - expected, expected - stored) == ({}, {}), "(extra, missing)"
            holders = [server for server in self.servers if server.state == state]
            self.wait_for(lambda of=holders: _sizes(of) == sizes, f"{sizes} in memory")

    def _caught_up(self, state):
        """The model in `state`, once its snapshots cover the whole log."""
        ends = self.wait_for(self._ends, "the log's ends")
        directory = StateDirectory(state)

        def loaded():
            with suppress(SnapshotError):  # The service may be moving or pruning the files.
                if all(directory.manifest(name).position.offset == ends[name] for name in ends):
                    model = Model.load(state)
                    offsets = {name: s.position.offset for name, s in model.store.shards.items()}
                    return offsets == ends and model
            return None

        return self.wait_for(loaded, f"snapshots at {ends} in {state}")


def _check_output(server):
    for sign in "Traceback", "using the earlier snapshot", "stopped learning":
        assert sign not in server.output, server.output


def _sizes(servers):
    names = "foretree_sessions", "foretree_events"
    return tuple(sum(server.metric(name) for server in servers) for name in names)
