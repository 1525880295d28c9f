"""A plain HTTP client that returns error responses too."""

import json
from http.client import HTTPConnection
from typing import NamedTuple


class Response(NamedTuple):
    status: int
    headers: object
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.text)


def call(listener, path, body=None, method=None, **headers):
    """GET, or POST if there is a body. `user_agent="x"` sends the header User-Agent."""
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
    named = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
    connection = HTTPConnection(listener.host, listener.port, timeout=60)
    try:
        connection.request(method or ("GET" if body is None else "POST"), path, body, named)
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())
    finally:
        connection.close()
