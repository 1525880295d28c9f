"""Which partitions of the sessions topic the group of trainers assigns to this process."""

import logging
from collections.abc import Callable

from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from foretree_stream.log.kafka.connection import Connection
from foretree_stream.log.kafka.consumers import leave

log = logging.getLogger(__name__)


class Membership:
    """A member that reads nothing. So shards change hands only in `poll`, never amid a batch.

    `release` gets the partitions to give up, and whether there is still time to save them.
    """

    def __init__(self, connection: Connection, release: Callable[[set[int], bool], None]) -> None:
        self.partitions: set[int] | None = None
        """None while it is not in the group."""
        self._release, self._topic = release, connection.topics.sessions
        self._member = connection.member("trainers")
        self._has_subscribed = False

    def poll(self) -> None:
        if not self._has_subscribed:
            self._member.subscribe([self._topic], self._on_assign, self._on_revoke, self._on_lost)
            self._has_subscribed = True
        self._member.poll(0)

    def close(self) -> None:
        leave(self._member)

    def _on_assign(self, member: Consumer, assigned: list[TopicPartition]) -> None:
        idle = [TopicPartition(self._topic, each.partition, OFFSET_END) for each in assigned]
        member.incremental_assign(idle)
        member.pause(idle)
        self.partitions = (self.partitions or set()) | {each.partition for each in assigned}

    def _on_revoke(self, member: Consumer, gone: list[TopicPartition], save: bool = True) -> None:
        numbers = {each.partition for each in gone}
        self.partitions = (self.partitions or set()) - numbers
        self._release(numbers, save)

    def _on_lost(self, member: Consumer, gone: list[TopicPartition]) -> None:
        log.warning("lost shards", extra={"partitions": sorted(each.partition for each in gone)})
        self._on_revoke(member, gone, save=False)
        self.partitions = self.partitions or None
