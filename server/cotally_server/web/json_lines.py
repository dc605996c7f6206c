"""A stream as JSON Lines, for a caller that sends plain JSON.

It is Connect's own stream in other wrapping, so it has the same limits, timeouts and cancelling.
"""

import json
import struct

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cotally_server.rpc.statuses import REASON_KEY

_ENVELOPE = struct.Struct(">BI")  # flags, and the size of the message that follows
_COMPRESSED, _END_OF_STREAM = 1, 2

# As Connect gives them to a unary call. Any other code is a 500.
_HTTP_STATUSES = {
    "invalid_argument": 400,
    "failed_precondition": 400,
    "unauthenticated": 401,
    "permission_denied": 403,
    "not_found": 404,
    "resource_exhausted": 429,
    "canceled": 499,
    "unimplemented": 501,
    "unavailable": 503,
    "deadline_exceeded": 504,
}


async def serve(
    connect: ASGIApp, most_bytes: int, scope: Scope, receive: Receive, send: Send
) -> None:
    headers = MutableHeaders(scope=scope)
    compression = headers.get("content-encoding", "identity")
    headers["content-type"] = "application/connect+json"
    headers["connect-content-encoding"] = compression
    headers["connect-accept-encoding"] = "identity"

    async def receive_in_an_envelope() -> Message:
        body = bytearray()
        while (event := await receive())["type"] == "http.request":
            body += event["body"]
            if not event["more_body"] or len(body) > most_bytes:  # which Connect then refuses
                flags = _COMPRESSED * (compression != "identity")
                return {**event, "body": _ENVELOPE.pack(flags, len(body)) + body}
        return event

    await connect(scope, receive_in_an_envelope, _Lines(send))


class _Lines:
    """Takes an envelope at a time. The status waits for the first, which may be a failure."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._is_stream = self._has_begun = False

    async def __call__(self, event: Message) -> None:
        if event["type"] == "http.response.start":
            self._is_stream = event["status"] == 200
        if not self._is_stream:
            await self._send(event)
        elif event["type"] == "http.response.body":
            envelope = event["body"]
            line, outcome = envelope[_ENVELOPE.size :], {}
            if envelope[0] & _END_OF_STREAM:
                outcome = _outcome(line)
                line = json.dumps({"whole": not outcome, **outcome}, ensure_ascii=False).encode()
            if not self._has_begun:
                await self._begin(outcome)
            await self._send({**event, "body": line + b"\n"})

    async def _begin(self, failure: dict[str, str]) -> None:
        self._has_begun = True
        headers = MutableHeaders(
            {"content-type": "application/" + ("json" if failure else "jsonl")}
        )
        if "reason" in failure:
            headers[REASON_KEY] = failure["reason"]
        status = _HTTP_STATUSES.get(failure["code"], 500) if failure else 200
        await self._send({"type": "http.response.start", "status": status, "headers": headers.raw})


def _outcome(end_of_stream: bytes) -> dict[str, str]:
    """A failure's code, message and reason, or nothing."""
    end = json.loads(end_of_stream)
    reasons = end.get("metadata", {}).get(REASON_KEY)
    return {**end.get("error", {}), **({"reason": reasons[0]} if reasons else {})}
