"""One bridge process, and a look at what it would do."""

from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from threading import Event

from confluent_kafka import Message, TopicPartition

from foretree.errors import InputError
from foretree.readers.report import Report
from foretree_stream.bridge.messages import Translation, Translator
from foretree_stream.bridge.router import Router
from foretree_stream.bridge.sorter import Sorter
from foretree_stream.log.kafka import Connection, ensure_topics, take

PREVIEW_MESSAGES = 1_000
PREVIEW_SECONDS = 10


def run_bridge(
    connection: Connection, source: str, translator: Translator, disorder: float, stopping: Event
) -> Report:
    """Run both stages until `stopping` is set, or one of them fails."""
    partitions = _source_partitions(connection, source)
    topics, lanes_topic = connection.topics, f"{connection.prefix}.bridge.{source}"
    ensure_topics(connection, [topics.sessions, topics.rejected, topics.users])
    lanes = ensure_topics(connection, [lanes_topic], partitions)[lanes_topic]
    sorter = Sorter(connection, source, lanes_topic, disorder)
    router = Router(connection, source, translator, (lanes_topic, lanes), lambda: sorter.brake)
    with ThreadPoolExecutor() as threads:
        stages = [threads.submit(stage.run, stopping) for stage in (router, sorter)]
        try:
            wait(stages, return_when=FIRST_COMPLETED)
        finally:
            stopping.set()
    for stage in stages:
        stage.result()
    return router.report


def preview_bridge(connection: Connection, source: str, translator: Translator) -> Translation:
    """Translate the newest messages. It joins no group, and writes nothing."""
    unread = set(range(_source_partitions(connection, source)))
    share = PREVIEW_MESSAGES // len(unread) + 1
    messages: list[Message] = []
    with (
        connection.explained(f"read {source}"),
        closing(connection.consumer({"enable.partition.eof": True})) as consumer,
    ):
        starts = [TopicPartition(source, number) for number in unread]
        for start in starts:
            first, end = consumer.get_watermark_offsets(start, PREVIEW_SECONDS)
            start.offset = max(first, end - share)
        consumer.assign(starts)
        while unread and len(messages) < 2 * PREVIEW_MESSAGES:
            if not (taken := take(consumer, PREVIEW_MESSAGES, PREVIEW_SECONDS)):
                break
            messages += [message for message in taken if not message.error()]
            unread -= {message.partition() for message in taken if message.error()}
    return translator.translate(messages)


def _source_partitions(connection: Connection, source: str) -> int:
    if source in connection.topics or source.startswith(f"{connection.prefix}.bridge."):
        raise InputError(f"{source} is one of foretree's own topics")
    if connection.is_embedded:
        raise InputError("the bridge needs transactions, which the embedded broker does not keep")
    if not (partitions := connection.partitions(source)):
        raise InputError(f"there is no topic {source} at {connection.brokers}")
    return partitions
