"""Which visitor ids belong to a user id, since deletion requests name only the latter.

The links lie in a compacted topic, under a hash of the user id.
"""

from contextlib import closing
from hashlib import sha256

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, TopicPartition

from foretree.records import Record, item_name
from foretree_stream.log.kafka import Connection, Sender, take

PATIENCE_SECONDS = 30


def link_key(user: str, visitor: str) -> bytes:
    return sha256(user.encode()).hexdigest()[:32].encode() + visitor.encode()


def forget_user(connection: Connection, user: str) -> list[str]:
    """Erase the visitor of this id and all that the bridge saw with it, and return their ids."""
    visitors = [item_name(user)]
    links: dict[tuple[int, bytes], str] = {}
    newest = set(visitors)
    while newest:  # An alias may name an earlier user id, which has links of its own.
        found = _links_of(connection, newest)
        links |= found
        newest = set(found.values()) - set(visitors)
        visitors += sorted(newest)
    with closing(Sender(connection)) as sender:
        # With `user`, an erasure also reaches the visitors that imported files link to the id.
        sender.append([Record(forget=visitor, user=visitor) for visitor in visitors]).result()
        # The links go last, so that a call that fails halfway can be repeated.
        tombstones = [(None, key, partition) for partition, key in links]
        sender.deliver(connection.topics.users, tombstones).result()
    return visitors


def _links_of(connection: Connection, users: set[str]) -> dict[tuple[int, bytes], str]:
    """The visitor of each link, by its partition and key."""
    topic, wanted = connection.topics.users, tuple(link_key(user, "") for user in users)
    unread = set(range(connection.partitions(topic)))
    linked: dict[tuple[int, bytes], bytes | None] = {}
    with (
        connection.explained(f"read {topic}"),
        closing(connection.consumer({"enable.partition.eof": True})) as consumer,
    ):
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
        while unread:
            if not (messages := take(consumer, 10_000, PATIENCE_SECONDS)):
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            for message in messages:
                if message.error() and message.error().code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(message.error())
                if message.error():
                    unread.discard(message.partition())
                elif (message.key() or b"").startswith(wanted):
                    linked[message.partition(), message.key()] = message.value()
    return {link: visitor.decode() for link, visitor in linked.items() if visitor}
