"""The messages on the topics. Each is a msgpack map or a JSON object: its first byte tells."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import starmap
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from foretree.answering.requests import Answer, Group, Request, Source
from foretree.errors import InputError
from foretree.limits import MAX_ITEM_LENGTH
from foretree.records import Action, Item, Record, not_unicode

MAX_MESSAGE_BYTES = 1_000_000

# Spring Kafka's names for the headers of a request.
CORRELATION_ID = "kafka_correlationId"
REPLY_TOPIC = "kafka_replyTopic"
REPLY_PARTITION = "kafka_replyPartition"

TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
LONG_NUMBER = re.compile(rb"(?<![-\d])[-\d]{%d}" % (MAX_ITEM_LENGTH + 1))
"""An integer stands for its digits, and JSON does not limit how many it has."""
MSGPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

Message = TypeVar("Message")


class Scored(Struct, gc=False):
    item: str
    score: float


class StoredSession(Struct):
    time: float | None
    items: list[str]
    actions: list[Action]


class Reply(Struct, omit_defaults=True, gc=False):
    id: Item | None
    predictions: list[Scored]
    source: Source
    partial: bool = False
    """Some shard had no say in it."""
    sessions: list[StoredSession] | None = None
    """The visitor's history, if that was asked for."""
    group: Group | None = None
    """For a shelf during an experiment: the visitor's group."""


class Problem(Struct):
    code: str
    message: str


class Failure(Struct):
    id: Item | None
    error: Problem


def reply_to(request: Request, answer: Answer) -> Reply | Failure:
    if answer.error:
        return Failure(request.id, Problem("invalid", answer.error))
    predictions = list(starmap(Scored, answer.predictions))
    sessions = None if answer.sessions is None else list(starmap(StoredSession, answer.sessions))
    return Reply(request.id, predictions, answer.source, answer.partial, sessions, answer.group)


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


def decoder(
    kind: type[Message], max_bytes: int = MAX_MESSAGE_BYTES
) -> Callable[[bytes | None], Message]:
    """A function that reads one kind of message in either encoding, within the stated limits."""
    from_json = msgspec.json.Decoder(kind).decode
    by_first_byte: list[Callable[[Any], Message]] = [from_json] * 256
    by_first_byte[BOM_UTF8[0]] = lambda value: from_json(value.removeprefix(BOM_UTF8))
    for byte in MSGPACK_MAPS:
        by_first_byte[byte] = msgspec.msgpack.Decoder(kind).decode

    def decode(value: bytes | None) -> Message:
        if not value:
            raise BadMessage("malformed", "the message is empty")
        if len(value) > MAX_ITEM_LENGTH:
            check_size(value, max_bytes)
            if is_json(value) and LONG_NUMBER.search(value):
                raise BadMessage("too_large", f"a number has at most {MAX_ITEM_LENGTH:,} digits")
        try:
            return by_first_byte[value[0]](value)
        except msgspec.ValidationError as error:
            raise BadMessage("invalid", str(error).replace("$.", "")) from None
        except RecursionError:
            raise BadMessage("too_large", "the message nests too deep") from None
        except UNREADABLE:
            raise BadMessage("malformed", "the message is neither JSON nor msgpack") from None

    return decode


class _LenientRecord(Record, forbid_unknown_fields=False):
    """On Kafka unknown fields are ignored, so that a producer can be newer than the service."""

    def __post_init__(self) -> None:
        if (not self.items) is (self.forget is None):
            raise ValueError("a record has either `items`, at least one, or `forget`")
        if type(self.action) is list or self.by_hash:
            super().__post_init__()


class _LenientRequest(Request, forbid_unknown_fields=False):
    pass


class _Identified(Struct):
    id: Item | None = None


decode_record: Callable[[bytes | None], Record] = decoder(_LenientRecord)
_request, _identified = decoder(_LenientRequest), decoder(_Identified)
_to_json, _to_msgpack = msgspec.json.Encoder().encode, msgspec.msgpack.Encoder().encode


def encode(message: object, as_json: bool = False) -> bytes:
    try:
        return _to_json(message) if as_json else _to_msgpack(message)
    except OverflowError:  # An id may be an integer of any size, and msgpack stops at 64 bits.
        return _to_json(message)
    except UnicodeEncodeError as error:
        raise BadMessage("invalid", str(not_unicode(error))) from None


def encode_all(messages: Sequence[object]) -> list[bytes]:
    """`encode` for each, with no Python call for each where all are ordinary."""
    with suppress(OverflowError, UnicodeEncodeError):
        return list(map(_to_msgpack, messages))
    return list(map(encode, messages))


def check_size(value: bytes | None, max_bytes: int = MAX_MESSAGE_BYTES) -> None:
    if value and len(value) > max_bytes:
        raise BadMessage("too_large", f"a message has at most {max_bytes:,} bytes")


def is_json(value: bytes | None) -> bool:
    return not value or value[0] not in MSGPACK_MAPS


def decode_request(value: bytes | None) -> Request:
    return checked_request(_request(value))


def checked_request(request: Request) -> Request:
    is_about_nothing = request.items is None and request.session is None and request.visitor is None
    if is_about_nothing and request.is_prediction():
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
    with suppress(BadMessage):
        return _identified(value).id
    return None


def record_key(record: Record) -> bytes | None:
    """Also a record that is sent again must meet the shard that saw it."""
    for key in record.visitor, record.session, record.id, record.user:
        if key is not None:
            return str(key).encode()
    return None


def _codec(value: bytes | None) -> Any:
    return msgspec.json if is_json(value) else msgspec.msgpack
