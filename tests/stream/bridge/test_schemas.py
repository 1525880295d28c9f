"""Schema Registry's framing, against a stand-in that serves the two routes of its API in use."""

import base64
import io
import json
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import fastavro
import pytest
from confluent_kafka import Message
from google.protobuf import descriptor_pool, message_factory, text_format, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from foretree.errors import InputError
from foretree.readers import Options
from foretree.records import Record
from foretree_stream.bridge.messages import RegistryUnavailable, Translator
from foretree_stream.bridge.schemas import Registry

WHEN = datetime(2024, 1, 31, 14, tzinfo=UTC)
CLICK = Record(["007"], visitor="ann", time=WHEN.timestamp())
FIELDS = {"item": "product.id", "visitor": "who", "time": "at"}

PRODUCT = {"type": "record", "name": "P", "fields": [{"name": "id", "type": ["null", "string"]}]}
AVRO = {
    "type": "record",
    "name": "Click",
    "fields": [
        {"name": "who", "type": "string"},
        {"name": "product", "type": PRODUCT},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
PROTO_FILES = [
    text_format.Parse(text, FileDescriptorProto())
    for text in (
        """name: "product.proto" syntax: "proto3"
        message_type { name: "Product" field { name: "id" number: 1 type: TYPE_STRING } }""",
        """name: "click.proto" syntax: "proto3"
        dependency: "product.proto" dependency: "google/protobuf/timestamp.proto"
        message_type { name: "Other" }
        message_type {
          name: "Click"
          field { name: "who" number: 1 type: TYPE_STRING }
          field { name: "product" number: 2 type: TYPE_MESSAGE type_name: ".Product" }
          field { name: "at" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
        }""",
    )
]
PRODUCT_FILE, CLICK_FILE = (base64.b64encode(f.SerializeToString()).decode() for f in PROTO_FILES)
ROUTES = {
    "/schemas/ids/1": {"schemaType": "JSON", "schema": "{}"},
    "/schemas/ids/2": {
        "schema": json.dumps(AVRO).replace(json.dumps(PRODUCT), '"P"'),
        "references": [{"name": "P", "subject": "p", "version": 1}],
    },
    "/subjects/p/versions/1": {
        "subject": "p",
        "id": 5,
        "version": 1,
        "schema": json.dumps(PRODUCT),
    },
    "/schemas/ids/3": {"schemaType": "PROTOBUF", "schema": 'syntax = "proto3";'},
    "/schemas/ids/3?format=serialized": {
        "schemaType": "PROTOBUF",
        "schema": CLICK_FILE,
        "references": [{"name": "product.proto", "subject": "product", "version": 1}],
    },
    "/subjects/product/versions/1": {"subject": "product", "id": 4, "version": 1}
    | {"schemaType": "PROTOBUF", "schema": PRODUCT_FILE},
}


def as_json():
    document = {"who": "ann", "product": {"id": "007"}, "at": WHEN.isoformat()}
    return b"\0\0\0\0\1" + json.dumps(document).encode()


def as_avro():
    document = {"who": "ann", "product": {"id": "007"}, "at": WHEN}
    fastavro.schemaless_writer(payload := io.BytesIO(), AVRO, document)
    return b"\0\0\0\0\2" + payload.getvalue()


def as_protobuf():
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for file in PROTO_FILES:
        pool.Add(file)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("Click"))
    click = kind(who="ann", product={"id": "007"}, at={"seconds": int(WHEN.timestamp())})
    return b"\0\0\0\0\3" + b"\2\2" + click.SerializeToString()  # One index, which is 1, in zigzag.


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        found = ROUTES.get(self.path) or ROUTES.get(self.path.partition("?")[0])
        status = self.server.fault or (200 if found else 404)
        self.send_response(status)
        self.end_headers()
        error = {"error_code": status * 100 + 3, "message": "no"}
        self.wfile.write(json.dumps(found if status == 200 else error).encode())


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fault, server.url = None, f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def translate(values, url=None):
    unframe = url and Registry(url, {"max.retries": 0}).decode
    messages = [Message(value=value) for value in values]
    translation = Translator(Options(**FIELDS), unframe).translate(messages)
    return [record for _, record in translation.clicks], [why for _, why in translation.broken]


@pytest.mark.parametrize("form", [as_json, as_avro, as_protobuf])
def test_a_framed_message_is_read_by_its_schema_and_a_cut_one_is_broken(registry, form):
    records, broken = translate([form()[:-3], b"\0", b"\0\0\0\0\7x", form()], registry.url)
    assert records == [CLICK]
    assert "does not fit" in broken[0]
    assert broken[1:] == ["the registry has no schema 0", "the registry has no schema 7"]


def test_without_a_registry_json_is_read_and_the_others_name_the_flag():
    records, (problem,) = translate([as_json(), as_avro()])
    assert records == [CLICK] and "--schema-registry" in problem


@pytest.mark.parametrize(("status", "error"), [(503, RegistryUnavailable), (401, InputError)])
def test_a_fault_of_the_registry_breaks_no_message(registry, status, error):
    registry.fault = status
    with pytest.raises(error, match="Schema Registry"):
        translate([as_avro()], registry.url)


def test_the_bridge_waits_for_a_registry_that_is_down_and_loses_nothing(registry, tracker, bridge):
    registry.fault = 503
    tracker.send([as_avro(), as_protobuf()])
    flags = [word for role, path in FIELDS.items() for word in (f"--{role}", path)]
    process = bridge(*flags, "--schema-registry", registry.url, "--disorder", "0.1s")
    process.wait_for_output("going back to the last commit")
    registry.fault = None
    process.wait_for(lambda: len(tracker.records()) >= 2, "both clicks")
    assert [(r.items, r.visitor) for r in tracker.records()] == [(["007"], "ann")] * 2
