import json
import random

import msgpack
import pytest

from foretree import Model
from foretree.records import Record
from foretree_stream import wire

ENCODINGS = pytest.mark.parametrize("encode", [msgpack.packb, lambda v: json.dumps(v).encode()])


def nested(depth):
    return [nested(depth - 1)] if depth else 0


def code_of(decode, value):
    with pytest.raises(wire.BadMessage) as refusal:
        decode(value)
    return refusal.value.code


@ENCODINGS
@pytest.mark.parametrize("unknown", [{}, {"extra": nested(wire.MAX_NESTING - 1)}])
def test_a_record_reads_the_same_with_unknown_fields(encode, unknown):
    value = encode({"items": ["a", 7], "visitor": "v", "time": 5, **unknown})
    assert wire.decode_record(value) == Record(["a", 7], visitor="v", time=5.0)


def test_json_as_an_editor_saves_it_is_read():
    assert wire.decode_record(b'\xef\xbb\xbf {"items": ["a"]}\r\n') == Record(["a"])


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
        ({"items": ["a"], "extra": nested(wire.MAX_NESTING)}, "too_large"),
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


@ENCODINGS
def test_a_mutated_message_is_refused_or_fit_for_the_model(encode):
    fields = {"id": 1, "items": ["é", 22], "k": 3, "visitor": "v", "time": 1.5, "x": [{"y": None}]}
    model, rng, accepted = Model(), random.Random(0), 0
    for _ in range(20_000):
        value = bytearray(encode(fields))
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(value))
            value[place : place + rng.randint(0, 2)] = rng.randbytes(rng.randint(0, 2))
        wire.request_id(bytes(value))
        try:
            record, request = wire.decode_record(bytes(value)), wire.decode_request(bytes(value))
        except wire.BadMessage:
            continue
        model.trainer.add(record)
        model.popular(request.items, request.k)
        accepted += 1
    assert 100 < accepted < 19_000
