"""The public listener's OpenAPI description, made from the types that it really decodes."""

from importlib.metadata import version
from typing import Any

import msgspec

from foretree_stream.http.public.messages import Beacon, Plan, Receipt, Trail
from foretree_stream.http.shelves import Described, Ranking, ShelfRequest
from foretree_stream.protocol.bodies import Error, Replies, Requests
from foretree_stream.protocol.wire import Reply, Request

Json = dict[str, Any]
REFERENCE = "#/components/schemas/{name}"


def description() -> Json:
    kinds = [
        Requests,
        Replies,
        ShelfRequest,
        Ranking,
        Described,
        Trail,
        Plan,
        Beacon,
        Receipt,
        Error,
    ]
    _, schemas = msgspec.json.schema_components(kinds, ref_template=REFERENCE)
    item = {"$ref": REFERENCE.format(name="Described")}
    schemas["Reply"]["properties"]["predictions"]["items"] = item
    del schemas["Request"]["properties"]["history"], schemas["Reply"]["properties"]["sessions"]
    del schemas["StoredSession"]
    predict = "The likely next items after a trail."
    rules = {"application/speculationrules+json": {"schema": {"type": "object"}}}
    paths = {
        "/v1/predict": {
            "get": _operation(predict, _json(Reply), parameters=_query(schemas["Request"])),
            "post": _operation(predict, _json(Reply), requestBody=_body(Request)),
        },
        "/v1/predict/batch": {
            "post": _operation(
                "Many requests at once.", _json(Replies), requestBody=_body(Requests)
            )
        },
        "/v1/recommend": {
            "post": _operation("Fill a shelf.", _json(Reply), requestBody=_body(ShelfRequest))
        },
        "/v1/rank": {
            "post": _operation("Put items in order.", _json(Reply), requestBody=_body(Ranking))
        },
        "/v1/prefetch": {
            "post": _operation(
                "The pages worth prefetching.", _json(Plan), requestBody=_body(Trail)
            )
        },
        "/v1/speculation-rules": {
            "get": _operation(
                "The same pages, as Speculation Rules.", rules, parameters=_query(schemas["Trail"])
            )
        },
        "/v1/events": {
            "post": _operation(
                "Learn a page view. It answers once Kafka has it.",
                _json(Receipt),
                requestBody=_body(Beacon),
            )
        },
        "/link-rules.json": {
            "get": _operation("How the script tells action links.", {"application/json": {}})
        },
        "/foretree.js": {"get": _operation("The browser script.", {"text/javascript": {}})},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "foretree", "version": version("foretree")},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(summary: str, content: Json, **inputs: object) -> Json:
    responses = {
        "200": {"description": "Success", "content": content},
        "default": {"description": "A refusal or a failure", "content": _json(Error)},
    }
    return {"summary": summary, **inputs, "responses": responses}


def _json(kind: type) -> Json:
    return {"application/json": {"schema": {"$ref": REFERENCE.format(name=kind.__name__)}}}


def _body(kind: type) -> Json:
    return {"required": True, "content": _json(kind)}


def _query(schema: Json) -> list[Json]:
    return [
        {"name": name, "in": "query", "required": name in schema["required"], "schema": field}
        for name, field in schema["properties"].items()
        if name not in ("where", "boost")  # A URL has no way to write an object.
    ]
