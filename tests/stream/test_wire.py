import json
import random

import msgpack
import pytest
from msgspec.structs import astuple

from foretree import Model
from foretree.records import Record
from foretree_stream.protocol import wire
from tests.support.mutations import ROUNDS, with_another_value, with_other_bytes

ENCODINGS = pytest.mark.parametrize("encode", [msgpack.packb, lambda v: json.dumps(v).encode()])


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def decoded(value):
    return astuple(wire.decode_record(value))


def code_of(decode, value):
    with pytest.raises(wire.BadMessage) as refusal:
        decode(value)
    return refusal.value.code


@ENCODINGS
@pytest.mark.parametrize("unknown", [{}, {"extra": nested(40)}])
def test_a_record_reads_the_same_with_unknown_fields(encode, unknown):
    value = encode({"items": ["a", 7], "visitor": "v", "time": 5, **unknown})
    assert decoded(value) == astuple(Record(["a", 7], visitor="v", time=5.0))


def test_json_as_an_editor_saves_it_is_read():
    assert decoded(b'\xef\xbb\xbf {"items": ["a"]}\r\n') == astuple(Record(["a"]))


@ENCODINGS
@pytest.mark.parametrize(
    ("record", "code"),
    [
        ({}, "invalid"),
        ({"items": []}, "invalid"),
        ({"items": "abc"}, "invalid"),
        ({"items": [1.5]}, "invalid"),
        ({"items": [True]}, "invalid"),
        ({"items": [""]}, "invalid"),
        ({"items": ["a" * 2_049]}, "invalid"),
        ({"items": [1] * 10_001}, "invalid"),
        ({"items": ["a"], "time": 1.7e12}, "invalid"),
        ({"items": ["a"], "forget": "v"}, "invalid"),
        ({"forget": "v", "by_hash": True}, "invalid"),
        ({"forget": -1, "by_hash": True}, "invalid"),
        ({"items": ["a" * 2_000] * 501}, "too_large"),
    ],
)
def test_a_record_past_a_limit_is_refused(encode, record, code):
    assert code_of(wire.decode_record, encode(record)) == code


@pytest.mark.parametrize(
    ("value", "code"),
    [
        (None, "malformed"),
        (b"", "malformed"),
        (b"a b c", "malformed"),
        (b'{"items": ["\xff"]}', "malformed"),
        (b"\x81\xa1x\xdd\xff\xff\xff\xff", "malformed"),
        (b'{"x": ' + b"[" * 500_000, "too_large"),
        (b'{"items": [' + b"9" * 3_000 + b"]}", "too_large"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_bytes_that_are_no_message_are_refused(value, code):
    assert code_of(wire.decode_record, value) == code_of(wire.decode_request, value) == code


def test_a_request_with_a_misspelt_field_is_told_so_under_its_id():
    value = b'{"id": "r1", "item": ["a"]}'
    assert (code_of(wire.decode_request, value), wire.request_id(value)) == ("invalid", "r1")


def test_an_id_too_long_for_msgpack_is_sent_all_the_same():
    record = Record(["a"], visitor=2**100)
    assert decoded(wire.encode(record)) == astuple(record)


def test_text_that_is_not_unicode_is_named():
    with pytest.raises(wire.BadMessage, match=r"caf.* is not valid Unicode"):
        wire.encode(Record(["caf\udce9"]))


def mutants(encode, fields):
    dice = random.Random(0)
    for _ in range(2 * ROUNDS):
        yield with_other_bytes(dice, encode(fields))
        yield encode(with_another_value(dice, fields))


@ENCODINGS
@pytest.mark.parametrize(
    "fields",
    [
        {"id": 1, "items": ["é", 22], "visitor": "v", "session": "s", "time": 1.5},
        {"forget": "v", "time": 1.5, "x": [{"y": None}]},
    ],
    ids=["click", "forget"],
)
def test_a_fuzzed_record_is_refused_or_learned(encode, fields):
    model, outcomes = Model(), set()
    for value in mutants(encode, fields):
        try:
            record = wire.decode_record(value)
        except wire.BadMessage:
            outcomes.add("refused")
        else:
            model.trainer.learn("0", [record], None)
            outcomes.add("learned")
    assert outcomes == {"refused", "learned"}


@ENCODINGS
def test_a_fuzzed_request_is_refused_or_answered(encode):
    fields = {"id": 1, "items": ["é", 22], "k": 3, "exclude": ["a"], "only": [7], "session": "s"}
    engine, outcomes = Model().fit([["é", 22, 7]]).engine, set()
    for value in mutants(encode, fields):
        try:
            requests = [wire.decode_request(value)]
        except wire.BadMessage as error:
            reply = wire.Failure(wire.request_id(value), error.problem)
        else:
            reply = wire.reply_to(*requests, *engine.answer(requests))
        assert wire.decode_reply(wire.encode(reply, wire.is_json(value))) == reply
        outcomes.add(type(reply))
    assert outcomes == {wire.Reply, wire.Failure}
