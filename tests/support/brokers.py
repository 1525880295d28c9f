"""Real Apache Kafka."""

import os
import secrets
import socket
import struct
import tempfile
from contextlib import contextmanager
from pathlib import Path

from scripts import kafka
from tests.support.system import free_port, needs


class Broker(kafka.Broker):
    """A test's own broker: `with Broker(tmp_path) as broker`, then `broker.restart()`."""

    def __init__(self, folder, **options):
        needs("java")
        needs("mvn")
        super().__init__(folder, free_port(), free_port(), **options)

    def unregister(self):
        """Until it starts again it lists no brokers, as it does for a moment in each shutdown."""
        # confluent-kafka has no call for this: UnregisterBroker, version 0, for node 1.
        request = struct.pack(">hhihbib", 64, 0, 0, -1, 0, 1, 0)
        with socket.create_connection(self.address.split(":")) as link:
            link.sendall(struct.pack(">i", len(request)) + request)
            assert link.recv(100)


@contextmanager
def shared_broker(**options):
    """The address in FORETREE_TEST_BROKERS, or else that of a new broker."""
    if address := os.environ.get("FORETREE_TEST_BROKERS"):
        yield address
        return
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder), **options) as broker:
        yield broker.address


@contextmanager
def unique_prefix(brokers):
    """A prefix that nobody else uses. Its topics are deleted afterwards."""
    from confluent_kafka.admin import AdminClient

    prefix = f"test-{secrets.token_hex(6)}"
    try:
        yield prefix
    finally:
        admin = AdminClient({"bootstrap.servers": brokers, "log_level": 0})
        if topics := [name for name in admin.list_topics(timeout=60).topics if prefix in name]:
            for deletion in admin.delete_topics(topics).values():
                deletion.exception()
