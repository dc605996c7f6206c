"""The HTTP server: its socket, its thread, and what each path leads to."""

import socket
import ssl
import threading
import time
from collections.abc import Collection
from functools import partial
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from cotally import explorer
from cotally._wire.tokens import is_loopback
from cotally_server.errors import StartError, quoted
from cotally_server.rpc.gateway import METHODS, Gateway
from cotally_server.web import json_lines
from cotally_server.web.connect import PATH, Connect
from cotally_server.web.guard import Guard, refusal


class HttpServer:
    def __init__(self, gateway: Gateway, origins: Collection[str]) -> None:
        self._connect, self._origins = Connect(gateway), origins
        self._most_bytes = gateway.limits.max_request_bytes
        self._is_serving = False
        files = [
            Mount(prefix, StaticFiles(directory=folder, html=True))
            for prefix, folder in sorted(explorer.folders().items(), reverse=True)
        ]
        scripts = [Route(path, partial(_script, text)) for path, text in explorer.scripts().items()]
        self._pages = Starlette(routes=[Route("/health", self._health), *scripts, *files])

    def start(self, listen: str, key_and_certificate: tuple[Path, Path] | None) -> str:
        """Returns the URL, with the port that 0 picked."""
        key, certificate = key_and_certificate or (None, None)
        config = uvicorn.Config(
            Guard(self._route, self._origins, is_loopback(listen)),
            ssl_keyfile=key,
            ssl_certfile=certificate,
            ws="none",
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            log_config=None,
            access_log=False,  # an address may hold anything that a user typed
        )
        try:
            config.load()
        except ssl.SSLError:
            raise StartError("The TLS key doesn't fit its certificate, or isn't PEM.") from None
        listener, self._server = _listen(listen), uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="http", daemon=True
        )
        self._thread.start()
        scheme = "https" if key_and_certificate else "http"
        return f"{scheme}://{listen.rpartition(':')[0]}:{listener.getsockname()[1]}"

    def set_serving(self, is_serving: bool) -> None:
        self._is_serving = is_serving

    def stop(self, seconds: float) -> None:
        """Takes no new call. Those that are still open after so long end with the process."""
        self.set_serving(False)
        self._server.should_exit, self._deadline = True, time.monotonic() + seconds

    def join(self) -> None:
        self._thread.join(self._deadline - time.monotonic())

    async def _health(self, request: Request) -> PlainTextResponse:
        if self._is_serving:
            return PlainTextResponse("SERVING\n")
        return PlainTextResponse("NOT_SERVING\n", 503)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        folder, _, name = scope["path"].rpartition("/")
        app = self._app_for(Request(scope), name) if folder == PATH else self._pages
        await app(scope, receive, send)

    def _app_for(self, request: Request, name: str) -> ASGIApp:
        """Connect refuses these mistakes too, but without a word."""
        if name not in METHODS:
            calls = ", ".join(METHODS)
            return refusal(404, "unimplemented", f"{quoted(name)} is not among the calls: {calls}.")
        how = "POST the request with the header `Content-Type: application/json`."
        if request.method != "POST":
            response = refusal(405, "unimplemented", how)
            response.headers["allow"] = "POST"
            return response
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if not kind.endswith(("json", "proto")):
            return refusal(415, "invalid_argument", how)
        if METHODS[name].is_stream and kind == "application/json":
            return partial(json_lines.serve, self._connect, self._most_bytes)
        return self._connect


async def _script(text: str, request: Request) -> Response:
    return Response(text, media_type="text/javascript")


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(port)), family=family)
    except OSError as error:
        raise StartError(f"Can't serve HTTP on {address}: {error.strerror}.") from None
    # Connections inherit it. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
