"""Some `foretree serve` processes under load, and the check that follows every fault."""

from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from foretree import Model, SnapshotError
from foretree.snapshots.directory import StateDirectory
from foretree_stream.log.kafka import Connection, ensure_topics
from tests.faults.forks import ForkedServer
from tests.faults.load import Load
from tests.support import unique_prefix, wait_for

PARTITIONS = 6
FLAGS = "--snapshot-interval", 0.4, "--kafka", "session.timeout.ms=2000"
RESTORED = "restored a shard"


class Cluster:
    """Two replicas with a state directory each, or three split processes that share one."""

    def __init__(self, stack, broker, folder, seed, split):
        self.broker, self.split, self.restores = broker, split, 0
        self._folder = folder
        prefix = stack.enter_context(unique_prefix(broker.address))
        self._connection = connection = Connection(broker.address, prefix)
        ensure_topics(connection, connection.topics[:3], PARTITIONS)
        self.load = stack.enter_context(closing(Load(connection, PARTITIONS, seed)))
        self.load.plant_marks()
        states = ["shared"] * 3 if split else ["first", "second"]
        flags = [*FLAGS, "--split"] if split else FLAGS
        self.servers = [stack.enter_context(self._serve(state, *flags)) for state in states]
        for server in self.servers:
            server.wait_until_ready()
        self.load.start()
        self.check()

    def revive(self, server):
        """Start a process that has ended."""
        self._check_output(server)
        server.start()

    def group(self):
        """The group that shares out the work, or None while Kafka cannot say."""
        name = self._connection.group("trainers" if self.split else "responders")
        with suppress(KafkaException):
            answers = self._connection.admin.describe_consumer_groups([name], request_timeout=3)
            return answers[name].result()
        return None

    def restart_broker(self):
        self.broker.restart()
        # The old admin client may have been stranded.
        self._connection = replace(self._connection)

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
            self._check_output(server)
        self.wait_for(self.load.is_answered_in_full, "complete answers")
        with self.load.holding_records():
            expected = self.load.oracle.sessions()
            sizes = expected.total(), sum(map(len, expected.elements()))
            for state in {server.state for server in self.servers}:
                stored = Counter(map(tuple, self._caught_up(state).sessions()))
                assert (stored - expected, expected - stored) == ({}, {}), "(extra, missing)"
                holders = [server for server in self.servers if server.state == state]
                self.wait_for(lambda of=holders: _sizes(of) == sizes, f"{sizes} in memory")

    def compare_with_an_undisturbed_run(self):
        """A new process that reads the whole log must store the same sessions, in order."""
        for server in self.servers:
            self._caught_up(server.state)
        for server in self.servers:
            assert server.stop() == 0, server.output
            self._check_output(server)
        with self._serve("undisturbed") as undisturbed:
            assert undisturbed.wait_until_ready().stop() == 0
        expected = self._caught_up(undisturbed.state).sessions()
        assert Counter(map(tuple, expected)) == self.load.oracle.sessions()
        for server in self.servers:
            assert self._caught_up(server.state).sessions() == expected

    def count_restore(self, server):
        """A restore counts if it spared the process part of the log."""
        learned = server.wait_until_ready().metric("foretree_records_learned_total")
        spared = learned < self.load.oracle.learned
        self.restores += RESTORED in server.output and spared

    def _serve(self, state, *flags):
        prefix = self._connection.prefix
        return ForkedServer(self.broker.address, prefix, self._folder / state, *flags)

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

    def _ends(self):
        topic = self._connection.topics.sessions
        asked = {TopicPartition(topic, number): OffsetSpec.latest() for number in range(PARTITIONS)}
        with suppress(KafkaException):
            answers = self._connection.admin.list_offsets(asked, request_timeout=10)
            return {f"p{place.partition}": end.result().offset for place, end in answers.items()}
        return None

    def _check_output(self, server):
        for sign in "Traceback", "using the earlier snapshot", "stopped learning":
            assert sign not in server.output, server.output


def _sizes(servers):
    names = "foretree_sessions", "foretree_events"
    return tuple(sum(server.metric(name) for server in servers) for name in names)


@contextmanager
def running(broker, folder, seed, split):
    with ExitStack() as stack:
        yield Cluster(stack, broker, folder, seed, split)
