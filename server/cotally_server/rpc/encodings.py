"""Messages as bytes: protobuf's own form, and JSON."""

import textwrap
from collections.abc import Callable
from typing import NamedTuple

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from cotally_server.errors import InvalidArgumentError

_LONGEST_COMPLAINT = 600


class Encoding(NamedTuple):
    name: str
    parse: Callable[[type[Message], bytes], Message]
    serialize: Callable[[Message], bytes]
    growth: int  # how many times its own bytes a request may take while it is handled


def _from_binary(kind: type[Message], data: bytes) -> Message:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise InvalidArgumentError(f"The request is not a valid {kind.__name__}.") from None


def _from_json(kind: type[Message], data: bytes) -> Message:
    """An unknown field is refused, since a misspelled filter would give a wrong answer."""
    try:
        return json_format.Parse(data or b"{}", kind())
    except (json_format.ParseError, UnicodeDecodeError) as error:
        complaint = textwrap.shorten(str(error)[: 2 * _LONGEST_COMPLAINT], _LONGEST_COMPLAINT)
        raise InvalidArgumentError(
            f"The request is not a valid {kind.__name__} in JSON. {complaint}"
        ) from None


def _to_json(message: Message) -> bytes:
    return json_format.MessageToJson(message, indent=None, ensure_ascii=False).encode()


BINARY = Encoding("proto", _from_binary, lambda message: message.SerializeToString(), growth=8)
JSON = Encoding("json", _from_json, _to_json, growth=24)
