"""Plain HTTP requests to a test's own server, with every header as it is given."""

import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlsplit

from tests.service.servers import TOKEN

PATH = "/cotally.v1.CotallyService"
WITH_HTTP = "--http", "127.0.0.1:0"


@contextmanager
def sent(server, verb, path, body=None, headers=(), tls=None):
    """The connection, before anything is read from it."""
    address = urlsplit(server.url).netloc
    connection = HTTPSConnection(address, context=tls) if tls else HTTPConnection(address)
    with closing(connection):
        connection.request(verb, path, body, dict(headers))
        yield connection


def fetch(server, path, headers=(), verb="GET"):
    with sent(server, verb, path, None, headers) as connection:
        return _read(connection)


def calling(server, method, request, token=TOKEN, headers=(), tls=None):
    body = request if isinstance(request, bytes) else json.dumps(request).encode()
    usual = {"content-type": "application/json"}
    usual |= {"authorization": f"Bearer {token}"} if token else {}
    return sent(server, "POST", f"{PATH}/{method}", body, usual | dict(headers), tls)


def post(server, method, request, **options):
    """The response, with `lines` for the JSON of each of its lines."""
    with calling(server, method, request, **options) as connection:
        response = _read(connection)
    response.lines = list(map(json.loads, response.body.splitlines()))
    return response


def _read(connection):
    response = connection.getresponse()
    response.body = response.read()
    return response
