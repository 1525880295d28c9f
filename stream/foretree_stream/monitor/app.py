"""The Faust app: one agent feeds the outcomes topic to the joins, in changelog-backed tables."""

import asyncio
import logging
import signal
from tempfile import TemporaryDirectory
from time import time

import faust
import msgspec
from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector
from prometheus_client.core import Metric

from foretree.errors import ForetreeError
from foretree_stream.http.admin.app import admin_app
from foretree_stream.http.listener import Listener
from foretree_stream.joins.accuracy import AccuracyJoin
from foretree_stream.joins.exactly_once import Position, partition_of
from foretree_stream.joins.experiments import ExperimentJoin
from foretree_stream.log.kafka import Connection, ensure_topics
from foretree_stream.monitor.credentials import credentials
from foretree_stream.protocol import outcomes

TICK_SECONDS = 60
PUBLISH_SECONDS = 1
SCRAPE_SECONDS = 10
STOP_SECONDS = 30

log = logging.getLogger(__name__)
# Faust warns whenever the agent has to wait for the changelog, which is normal.
logging.getLogger("faust.transport.producer").setLevel(logging.ERROR)


class Monitor:
    """Several may run: they share the partitions, and each exports the totals of its own."""

    def __init__(self, connection: Connection, scratch: str) -> None:
        source = connection.topics.outcomes
        changelogs = [f"{source}-table", f"{connection.topics.experiments}-table"]
        partitions = _prepare_topics(connection, changelogs)
        codec = connection.compression()
        self.app = app = faust.App(
            connection.group("monitor"),
            broker=[f"kafka://{broker.strip()}" for broker in connection.brokers.split(",")],
            broker_credentials=credentials(connection.client_settings),
            broker_session_timeout=10,
            broker_heartbeat_interval=1,
            datadir=scratch,
            key_serializer="raw",
            value_serializer="raw",
            producer_compression_type=None if codec == "none" else codec,
            producer_linger=0.02,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            topic_partitions=partitions,
            web_enabled=False,
        )
        self.topic = app.topic(source)
        self.tables = [
            app.Table(name, key_type=bytes, value_type=bytes, changelog_topic=app.topic(changelog))
            for name, changelog in zip(("outcomes", "experiments"), changelogs)
        ]
        self.accuracy, self.experiments = (
            AccuracyJoin(self.tables[0]),
            ExperimentJoin(self.tables[1]),
        )
        self._totals_topic = app.topic(connection.topics.experiments)
        self._published: dict[int, tuple[bytes, int]] = {}
        app.agent(self.topic, name="join")(self._join)
        app.timer(TICK_SECONDS, name="tick")(self._tick)
        app.timer(PUBLISH_SECONDS, name="publish")(self._publish)
        app.on_rebalance_complete.connect(self._drop_lost_partitions)

        self.registry = registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self._unreadable = Counter(
            "foretree_monitor_unreadable", "Records that are no outcomes.", registry=registry
        )
        self._delay = Gauge(
            "foretree_monitor_freshness_seconds",
            "How long the newest outcome waited to be counted.",
            registry=registry,
        )

    def unready(self) -> str | None:
        recovery = self.app.tables.recovery  # type: ignore[attr-defined]
        if recovery.completed.is_set() and not self.app.rebalancing:
            return None
        return "joining the group and reading the table"

    def collect(self) -> list[Metric]:
        """Called on the listener's thread. The table is read on Faust's, between two records."""

        async def read() -> list[Metric]:
            # Totals that are half restored would look like a counter's reset, and then a burst.
            return list(self.accuracy.metrics([] if self.unready() else self._partitions()))

        return asyncio.run_coroutine_threadsafe(read(), self.app.loop).result(SCRAPE_SECONDS)

    def _partitions(self) -> list[int]:
        name = self.topic.get_topic_name()
        return [each.partition for each in self.app.assignor.assigned_actives() if each[0] == name]

    async def _join(self, stream: faust.StreamT) -> None:
        async for event in stream.events():
            message = event.message
            try:
                outcome = outcomes.decode(message.value or b"")
            except (msgspec.DecodeError, UnicodeError):
                self._unreadable.inc()
                place = {name: getattr(message, name) for name in ("topic", "partition", "offset")}
                log.warning("outcome is unreadable", extra=place)
                continue
            at = Position(message.offset, message.timestamp)
            for join in (self.accuracy, self.experiments):
                join.apply(message.partition, at, message.key or b"", outcome)
            self._delay.set(max(time() - message.timestamp, 0))

    async def _tick(self) -> None:
        """Only an agent may change a table, so expiry has to arrive as a record."""
        tick = outcomes.encode(outcomes.Tick(time()))
        for partition in self._partitions():
            await self.topic.send(value=tick, partition=partition)

    async def _publish(self) -> None:
        """A lift needs every partition, so the services add the totals up.

        They are sent when they change, and each minute besides, as a sign of life.
        """
        for partition in self._partitions():
            totals = msgspec.msgpack.encode(self.experiments.totals(partition))
            version = totals, int(time() // TICK_SECONDS)
            if not self.unready() and self._published.get(partition) != version:
                await self._totals_topic.send(key=b"%d" % partition, value=totals, partition=0)
                self._published[partition] = version

    async def _drop_lost_partitions(self, *_: object, **__: object) -> None:
        """Faust keeps what this process wrote to them in memory, where no tick would expire it."""
        kept = self._partitions()
        for table in self.tables:
            for key in [key for key in table if partition_of(key) not in kept]:
                del table.data[key]


async def run(connection: Connection, admin: str) -> None:
    """Run a monitor until the process is told to stop."""
    # Faust wants a directory, though a table in memory leaves it empty.
    with TemporaryDirectory() as scratch:
        monitor = Monitor(connection, scratch)
        app, stopping = monitor.app, asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        with Listener(admin_app(monitor.registry, lambda: None, monitor.unready), admin) as http:
            log.info("monitor started", extra={"admin": http.url})
            app.finalize()
            app.add_future(app.start())
            await app.wait_for_stopped(stopping.wait())
            # With Kafka away Faust would wait for ever. Being killed loses no count.
            signal.alarm(STOP_SECONDS)
            await app.stop()
        if app.crash_reason:
            raise ForetreeError(f"the monitor stopped: {app.crash_reason!r}")


def _prepare_topics(connection: Connection, changelogs: list[str]) -> int:
    """Returns the number of partitions that the changelogs share with their source."""
    source = connection.topics.outcomes
    partitions = ensure_topics(connection, [source, connection.topics.experiments])[source]
    for changelog, count in ensure_topics(connection, changelogs, partitions).items():
        if count != partitions:
            raise ForetreeError(
                f"{changelog} must have {partitions} partitions, like {source}: "
                "delete it, and the monitor makes it anew"
            )
    return partitions
