"""A client's way to the service through Kafka."""

from collections.abc import Sequence
from concurrent.futures import Future

from foretree.answering.requests import Request
from foretree.catalogue.entries import Entry, Loaded
from foretree.errors import InputError
from foretree.records import Record
from foretree_stream.client.transport import REPLY_SECONDS, Lazy, check_timeout, then
from foretree_stream.log.kafka import Connection, KafkaUnavailable, Sender
from foretree_stream.log.kafka.asker import Asker
from foretree_stream.protocol.bodies import History
from foretree_stream.protocol.wire import Reply


class KafkaTransport:
    def __init__(self, connection: Connection, timeout: float = REPLY_SECONDS) -> None:
        check_timeout(timeout)
        self._connection, self.destination = connection, connection.topics.sessions
        self.sender = Lazy(lambda: Sender(connection.watched()), KafkaUnavailable)
        self.asker = Lazy(lambda: Asker(connection.watched(), timeout), KafkaUnavailable)

    def connect(self) -> None:
        self.sender()

    def append(self, records: Sequence[Record]) -> Future[None]:
        return self.sender().append(records)

    def set_items(self, entries: Sequence[Entry]) -> Future[Loaded]:
        return then(self.sender().set_items(entries), lambda _: Loaded(len(entries)))

    def forget_user(self, user: str) -> int:
        from foretree_stream.bridge.users import forget_user

        return len(forget_user(self._connection, user))

    def ask(self, requests: Sequence[Request]) -> Future[list[Reply]]:
        return self.asker().ask(requests)

    def history(self, ids: Sequence[str]) -> Future[History]:
        return then(self.ask([Request(visitor=id, history=True) for id in ids]), History.of)

    def require_service(self) -> None:
        # Writing creates the topics, so a mistyped prefix would pass for success.
        if not self._connection.partitions(self.destination):
            raise InputError(
                f"there is no topic {self.destination} at {self._connection.brokers}: "
                "start `foretree serve`, or see --prefix"
            )

    def close(self) -> None:
        self.sender.close()
        self.asker.close()
