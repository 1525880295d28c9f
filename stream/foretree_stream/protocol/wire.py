"""The messages on the topics. Each is a msgpack map or a JSON object: its first byte tells."""

import re
from codecs import BOM_UTF8
from contextlib import suppress
from itertools import starmap
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from foretree.answering.requests import Answer, Request, Source
from foretree.errors import InputError
from foretree.limits import MAX_ITEM_LENGTH
from foretree.records import Item, Record, not_unicode

MAX_MESSAGE_BYTES = 1_000_000
MAX_NESTING = 32
MAX_SKEW_SECONDS = 300
"""A record's `time` is held to at most this much after its Kafka timestamp."""

# Spring Kafka's names for the headers of a request.
CORRELATION_ID = "kafka_correlationId"
REPLY_TOPIC = "kafka_replyTopic"
REPLY_PARTITION = "kafka_replyPartition"

TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
MSGPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

Message = TypeVar("Message", bound=Struct)


class Scored(Struct, gc=False):
    item: str
    score: float


class Reply(Struct, omit_defaults=True, gc=False):
    id: Item | None
    predictions: list[Scored]
    source: Source
    partial: bool = False
    """Some shard had no say in it."""


def reply_to(request: Request, answer: Answer) -> Reply:
    predictions = list(starmap(Scored, answer.predictions))
    return Reply(request.id, predictions, answer.source, answer.partial)


class Problem(Struct):
    code: str
    message: str


class Failure(Struct):
    id: Item | None
    error: Problem


class Rejection(Struct):
    """Where a refused record lies, and why. Its content may be personal, and is left out."""

    topic: str
    partition: int
    offset: int
    code: str
    message: str


class BadMessage(InputError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code, self.problem = code, Problem(code, message)


class Decoder(Generic[Message]):
    """Reads one kind of message in either encoding, within the stated limits.

    `kind` forbids unknown fields. They are ignored all the same, but by a slower way.
    """

    def __init__(self, kind: type[Message]) -> None:
        self._kind = kind
        self._lenient = msgspec.defstruct("Lenient", [], bases=(kind,), forbid_unknown_fields=False)
        json, msgpack = msgspec.json.Decoder(kind).decode, msgspec.msgpack.Decoder(kind).decode
        self._by_first_byte: list[Any] = [
            msgpack if byte in MSGPACK_MAPS else json for byte in range(256)
        ]

    def __call__(self, value: bytes | None) -> Message:
        # A short message with only the known fields is within every limit if its types are.
        if value and len(value) <= MAX_ITEM_LENGTH:
            try:
                return self._by_first_byte[value[0]](value)
            except UNREADABLE:
                pass
        return self._decode_with_care(value)

    def all_plain(self, values: list[Any]) -> list[Message]:
        """The messages, if all are sound, of one encoding and with only known fields. Else none."""
        with suppress(*UNREADABLE, TypeError, LookupError):
            longest = MAX_ITEM_LENGTH if is_json(values[0]) else MAX_MESSAGE_BYTES
            if max(map(len, values)) <= longest:
                return list(map(self._by_first_byte[values[0][0]], values))
        return []

    def _decode_with_care(self, value: bytes | None) -> Message:
        if not value:
            raise BadMessage("malformed", "the message is empty")
        check_size(value)
        codec, value = _codec(value), value.removeprefix(BOM_UTF8)
        try:
            message = codec.decode(value, type=self._lenient)
            _check_shape(codec.decode(value))
        except msgspec.ValidationError as error:
            raise BadMessage("invalid", str(error).replace("$.", "")) from None
        except RecursionError:
            raise _too_deep() from None
        except UNREADABLE:
            raise BadMessage("malformed", "the message is neither JSON nor msgpack") from None
        return self._kind(*msgspec.structs.astuple(message))


class _Identified(Struct):
    id: Item | None = None


_records, _requests = Decoder(Record), Decoder(Request)
_to_json, _to_msgpack = msgspec.json.Encoder().encode, msgspec.msgpack.Encoder().encode


def encode(message: object, as_json: bool = False) -> bytes:
    try:
        return _to_json(message) if as_json else _to_msgpack(message)
    except OverflowError:  # An id may be an integer of any size, and msgpack stops at 64 bits.
        return _to_json(message)
    except UnicodeEncodeError as error:
        raise BadMessage("invalid", str(not_unicode(error))) from None


def check_size(value: bytes | None) -> None:
    if value and len(value) > MAX_MESSAGE_BYTES:
        raise BadMessage("too_large", f"a message has at most {MAX_MESSAGE_BYTES:,} bytes")


def is_json(value: bytes | None) -> bool:
    return not value or value[0] not in MSGPACK_MAPS


def decode_record(value: bytes | None) -> Record:
    record = _records(value)
    if (not record.items) is (record.forget is None):
        raise BadMessage("invalid", "a record has either `items`, at least one, or `forget`")
    return record


def decode_plain_records(values: list[Any]) -> list[Record]:
    """`decode_record` for the usual batch, with less work. Empty if any needs a closer look."""
    records = _records.all_plain(values)
    return [] if [1 for each in records if not each.items or each.forget is not None] else records


def decode_request(value: bytes | None) -> Request:
    request = _requests(value)
    if request.items is None and request.session is None and request.visitor is None:
        raise BadMessage("invalid", "a request needs `items`, `session` or `visitor`")
    return request


def decode_reply(value: bytes | None) -> Reply | Failure:
    decode = _codec(value).decode
    with suppress(*UNREADABLE):
        return decode(value or b"", type=Reply)
    try:
        return decode(value or b"", type=Failure)
    except UNREADABLE:
        raise BadMessage("malformed", "the message is not a reply") from None


def request_id(value: bytes | None) -> Item | None:
    """The id of a request that may be wrong in other ways, so that its sender can be told."""
    with suppress(*UNREADABLE):
        return _codec(value).decode(value or b"", type=_Identified).id
    return None


def record_key(record: Record) -> bytes | None:
    key = record.session if record.visitor is None else record.visitor
    key = record.id if key is None else key  # A resent record must meet the shard that saw it.
    return None if key is None else str(key).encode()


def _codec(value: bytes | None) -> Any:
    return msgspec.json if is_json(value) else msgspec.msgpack


def _check_shape(message: Any) -> None:
    """Enforce what types cannot say: the nesting of unknown fields, and the length of numbers."""
    level, too_long = [message], 10 ** (MAX_ITEM_LENGTH - 1)
    for _ in range(MAX_NESTING + 1):
        if any(type(each) is int and abs(each) >= too_long for each in level):
            raise BadMessage("too_large", f"a number has fewer than {MAX_ITEM_LENGTH:,} digits")
        nests = [each for each in level if type(each) in (dict, list)]
        if not nests:
            return
        level = [part for nest in nests for part in (nest.values() if type(nest) is dict else nest)]
    raise _too_deep()


def _too_deep() -> BadMessage:
    return BadMessage("too_large", f"a message nests at most {MAX_NESTING} levels deep")
