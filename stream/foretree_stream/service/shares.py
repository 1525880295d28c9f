"""Which of the session partitions a process learns: all, or those that its group deals it."""

import logging

from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from foretree_stream.log.kafka import Connection, leave
from foretree_stream.service.feeds import Feeds

log = logging.getLogger(__name__)


class WholeShare:
    def __init__(self, feeds: Feeds) -> None:
        self._feeds = feeds

    @property
    def partitions(self) -> set[int] | None:
        return set(range(self._feeds.log.partitions))

    def poll(self) -> None:
        pass

    def close(self) -> None:
        pass


class GroupShare:
    """A member that reads nothing. So shards change hands only in `poll`, never amid a batch."""

    def __init__(self, connection: Connection, feeds: Feeds) -> None:
        self.partitions: set[int] | None = None
        self._feeds, self._topic = feeds, connection.topics.sessions
        self._member = connection.member("trainers")
        self._has_joined = False

    def poll(self) -> None:
        if not self._has_joined:
            self._member.subscribe([self._topic], self._take, self._hand_over, self._lose)
            self._has_joined = True
        self._member.poll(0)

    def close(self) -> None:
        leave(self._member)

    def _take(self, member: Consumer, dealt: list[TopicPartition]) -> None:
        idle = [TopicPartition(self._topic, each.partition, OFFSET_END) for each in dealt]
        member.incremental_assign(idle)
        member.pause(idle)
        self.partitions = (self.partitions or set()) | {each.partition for each in dealt}

    def _hand_over(self, member: Consumer, gone: list[TopicPartition]) -> None:
        self._release({each.partition for each in gone}, save=True)

    def _lose(self, member: Consumer, gone: list[TopicPartition]) -> None:
        log.warning("lost shards", extra={"partitions": sorted(each.partition for each in gone)})
        self._release({each.partition for each in gone}, save=False)
        self.partitions = self.partitions or None

    def _release(self, gone: set[int], save: bool) -> None:
        self.partitions = (self.partitions or set()) - gone
        self._feeds.release(gone, save)
