#!/usr/bin/env python3
"""Run one node of Apache Kafka on loopback, until Ctrl-C. Needs Java 17 and Maven, not Docker."""

import argparse
import hashlib
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

POM = Path(__file__).with_name("kafka.pom.xml")
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
START_SECONDS = 180

# The serial collector and the quick compiler leave the cores to the program under test.
LIGHT_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

ONE_SMALL_NODE = {
    "node.id": 1,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    # Groups form, and notice a dead member, in seconds.
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "group.consumer.heartbeat.interval.ms": 500,
    "group.consumer.min.session.timeout.ms": 1000,
    "group.consumer.session.timeout.ms": 10_000,
}


def jars() -> Path:
    """The folder of Kafka's jars, fetched once into the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "foretree"
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        print("Fetching Apache Kafka from Maven Central", file=sys.stderr)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            fetched = Path(scratch, "jars")
            properties = ["-DincludeScope=runtime", f"-DoutputDirectory={fetched}"]
            subprocess.run(["mvn", "-q", "-B", "-f", POM, COPY_JARS, *properties], check=True)
            if not folder.exists():  # Another process may have been faster.
                fetched.rename(folder)
    return folder


class Broker:
    """A broker that keeps its log in `folder`, and so can be stopped and started again."""

    def __init__(
        self,
        folder: Path,
        port: int,
        controller_port: int,
        properties: Mapping[str, object] = {},
        jvm: tuple[str, ...] = LIGHT_JVM,
    ) -> None:
        self.address = f"127.0.0.1:{port}"
        self.folder = folder.resolve()
        self.log = self.folder / "kafka.log"
        self._properties = {
            **ONE_SMALL_NODE,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{controller_port}",
            "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
            "log.dirs": self.folder / "data",
            **properties,
        }
        self._java = ["java", *jvm, "-Dlog4j2.level=INFO", "-cp", f"{jars()}/*"]
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Return once the broker serves requests."""
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._properties.items()))
        with self.log.open("wb") as log:
            if not (self.folder / "data").exists():
                cluster = f"--cluster-id={uuid.uuid4().hex[:21]}A"  # 16 bytes in base64.
                command = ["kafka.tools.StorageTool", "format", cluster, "-c", str(config)]
                subprocess.run([*self._java, *command], stdout=log, check=True)
            command = [*self._java, "kafka.Kafka", str(config)]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while b"Kafka Server started" not in self.log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Kafka did not start:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.1)

    def stop(self) -> None:
        """Shut down cleanly."""
        if self._process:
            self._process.terminate()
            self.wait()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def wait(self) -> None:
        if self._process:
            self._process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092, help="default: 9092. Also uses the next")
    parser.add_argument("--data", type=Path, help="keep the topics here, not in a temporary folder")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="kafka-") as scratch,
        Broker(arguments.data or Path(scratch), arguments.port, arguments.port + 1) as broker,
    ):
        print(f"Kafka is ready at {broker.address}, and logs to {broker.log}", flush=True)
        with suppress(KeyboardInterrupt):
            broker.wait()
            sys.exit(f"Kafka has stopped:\n{broker.log.read_text()[-3000:]}")
        broker.stop()


if __name__ == "__main__":
    try:
        main()
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
