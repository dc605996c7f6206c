"""Keeps other web sites out, though the user's browser can reach the server."""

from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cotally._wire.tokens import is_loopback
from cotally_server.errors import quoted
from cotally_server.rpc.statuses import REASON_KEY

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; connect-src 'self'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_IN_EVERY_RESPONSE = {
    "content-security-policy": _POLICY,
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",  # or a browser would keep the explorer's files over an upgrade
    "x-accel-buffering": "no",  # or nginx would hold back a watch's updates
}


class Guard:
    def __init__(self, app: ASGIApp, origins: Collection[str], is_on_loopback: bool) -> None:
        self._app = CORSMiddleware(
            app,
            allow_origins=list(origins),
            allow_methods=["POST"],
            allow_headers=["*"],
            expose_headers=[REASON_KEY],
        )
        self._origins, self._is_on_loopback = origins, is_on_loopback
        self._names = {_name_of(origin.partition("://")[2]) for origin in origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(event: Message) -> None:
            if event["type"] == "http.response.start":
                MutableHeaders(scope=event).update(_IN_EVERY_RESPONSE)
            await send(event)

        complaint = self._complaint(Headers(scope=scope), scope["scheme"])
        app = refusal(403, "permission_denied", complaint) if complaint else self._app
        await app(scope, receive, send_with_policy)

    def _complaint(self, headers: Headers, scheme: str) -> str | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # Any site can make its own name resolve to loopback, and is then of the same origin.
        # Elsewhere the server's names are not known, and a token and TLS are always there.
        name = _name_of(host)
        if self._is_on_loopback and not (is_loopback(f"{name}:0") or name in self._names):
            return (
                f"The host {quoted(host)} is not this server's. Use 127.0.0.1 or localhost, or "
                "give a proxy's address to `cotally serve --http-origin`."
            )
        # A proxy may have taken the TLS off.
        if origin not in (None, f"{scheme}://{host}", f"https://{host}", *self._origins):
            return (
                f"Pages from {quoted(origin or '')} may not call this server. To let them, give "
                "that address to `cotally serve --http-origin`."
            )
        return None


def refusal(status: int, code: str, message: str) -> JSONResponse:
    """In the form of Connect's own."""
    return JSONResponse({"code": code, "message": message}, status)


def _name_of(host: str) -> str:
    name, _, port = host.rpartition(":")
    return name if port.isdigit() else host
