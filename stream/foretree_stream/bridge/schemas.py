"""Messages in a Schema Registry's framing: a zero byte, a four-byte schema id, and the payload."""

import base64
import io
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401 (it loads the well-known types)
import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from foretree.errors import InputError
from foretree.readers.fields import decode_json
from foretree.readers.report import Broken
from foretree_stream.bridge.messages import FRAME_BYTES, RegistryUnavailable

NO_SUCH_SCHEMA = 40403
CLIENT = {"timeout": 10, "max.retries": 1}

Decoder = Callable[[bytes], Any]


class Registry:
    """Decodes JSON, Avro and Protobuf by the writer's schema, so no generated class is needed."""

    def __init__(self, url: str, settings: Mapping[str, Any]) -> None:
        try:
            # A client caches a schema in the form in which it first got it, and Protobuf needs two.
            self._client, self._descriptors = (
                SchemaRegistryClient({**CLIENT, **settings, "url": url}) for _ in range(2)
            )
        except (ValueError, TypeError, OSError) as error:
            raise InputError(f"Schema Registry settings: {error}") from None
        self._decoders: dict[int, Decoder] = {}

    def decode(self, message: bytes) -> Any:
        number = int.from_bytes(message[1:FRAME_BYTES])
        if number not in self._decoders:
            self._decoders[number] = self._fetch(number)
        try:
            return self._decoders[number](message)
        except Exception as error:  # Each format has errors of its own for bytes that do not fit.
            raise Broken(f"does not fit schema {number} ({str(error)[:100]})") from None

    def _fetch(self, number: int) -> Decoder:
        """A fault of the registry is never blamed on the message, which would then be lost."""
        unknown = Broken(f"the registry has no schema {number}")
        if not 0 < number < 2**31:
            raise unknown
        try:
            return self._decoder(number)
        except SchemaRegistryError as error:
            if error.error_code == NO_SUCH_SCHEMA:
                raise unknown from None
            is_passing = error.http_status_code >= 500 or error.http_status_code in (408, 429)
            kind = RegistryUnavailable if is_passing else InputError
            raise kind(f"the Schema Registry refuses schema {number}: {error}") from None
        except Exception as error:  # The client passes on those of its HTTP library.
            raise RegistryUnavailable(f"no schema {number} from the registry: {error}") from None

    def _decoder(self, number: int) -> Decoder:
        schema = self._client.get_schema(number)
        if schema.schema_type == "JSON":
            return lambda message: decode_json(message[FRAME_BYTES:].decode())
        if schema.schema_type == "PROTOBUF":
            return self._protobuf(self._descriptors.get_schema(number, fmt="serialized"))
        parsed = self._avro(schema, {})
        return lambda message: fastavro.schemaless_reader(io.BytesIO(message[FRAME_BYTES:]), parsed)

    def _avro(self, schema: Schema, named: dict[str, Any]) -> Any:
        for each in schema.references or ():
            if each.name not in named:
                self._avro(_referred(self._client, each), named)
        return fastavro.parse_schema(json.loads(schema.schema_str or ""), named)

    def _protobuf(self, schema: Schema) -> Decoder:
        file = self._add(descriptor_pool.DescriptorPool(), "schema.proto", schema)

        def decode(message: bytes) -> Any:
            frame = SchemaId("PROTOBUF")
            payload = frame.from_bytes(io.BytesIO(message)).read()
            first, *nested = frame.message_indexes or [0]
            kind = list(file.message_types_by_name.values())[first]
            for index in nested:
                kind = kind.nested_types[index]
            parsed = message_factory.GetMessageClass(kind).FromString(payload)
            return json_format.MessageToDict(parsed, preserving_proto_field_name=True)

        return decode

    def _add(self, pool: Any, name: str, schema: Schema | None) -> Any:
        """Add a .proto file after its imports. One that has no schema is among the well-known."""
        with suppress(KeyError):
            return pool.FindFileByName(name)
        if schema is None:
            serialized = descriptor_pool.Default().FindFileByName(name).serialized_pb
        else:
            serialized = base64.b64decode(schema.schema_str or "")
        file = FileDescriptorProto.FromString(serialized)
        file.name = name
        references = {each.name: each for each in (schema and schema.references) or ()}
        for imported in file.dependency:
            if reference := references.get(imported):
                self._add(pool, imported, _referred(self._descriptors, reference, "serialized"))
            else:
                self._add(pool, imported, None)
        return pool.AddSerializedFile(file.SerializeToString())


def _referred(client: SchemaRegistryClient, reference: Any, form: str | None = None) -> Schema:
    return client.get_version(reference.subject, reference.version, deleted=True, fmt=form).schema
