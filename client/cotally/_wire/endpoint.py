"""Where a server is, and what may safely be sent to it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from cotally._wire.tokens import default_token_path, is_loopback
from cotally.errors import InvalidArgumentError

P = ParamSpec("P")
Client = TypeVar("Client")

DEFAULT_ADDRESS = "127.0.0.1:7425"


@dataclass(frozen=True)
class Endpoint:
    address: str  # or several, with commas between them
    token: str | None = field(repr=False)
    tls: bool = False
    certificates: bytes | None = field(default=None, repr=False)
    timeout: float | None = None

    @property
    def addresses(self) -> list[str]:
        return self.address.split(",")


def resolve(
    address: str | Sequence[str] = DEFAULT_ADDRESS,
    token: str | None = None,
    *,
    tls: bool | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    allow_plaintext_token: bool = False,
    timeout: float | None = None,
) -> Endpoint:
    """A client for the server at `address`. The connection is made by the first call.

    For replicas, give a list of addresses, or put commas between them: calls go to the first, and
    move on to the next when it fails. A name with several addresses has its calls spread over them.

    The token is `token`, else COTALLY_TOKEN, else, on loopback only, the one that `cotally serve`
    keeps in the user's config folder.

    TLS is used off loopback, or when `ca_file` names the authority to trust in place of the public
    ones. `tls` overrides that. A token goes off loopback in plain text only with
    `allow_plaintext_token`, which also turns that default off.

    `timeout` is how many seconds a call may take. It doesn't end a watch.
    """
    listed = ",".join(map(str, address)) if isinstance(address, list | tuple) else str(address)
    addresses = [each.strip() for each in listed.split(",")]
    if not all(re.fullmatch(r"[^/\s]+:\d{1,5}", each) for each in addresses):
        raise InvalidArgumentError(
            f"An address is HOST:PORT, such as {DEFAULT_ADDRESS}, but it is {address!r}."
        )
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise InvalidArgumentError(f"timeout is a number of seconds above 0, not {timeout!r}.")
    address, loopback = ",".join(addresses), all(map(is_loopback, addresses))
    token = token or os.environ.get("COTALLY_TOKEN") or (_own_token() if loopback else None)
    if token is not None and not (isinstance(token, str) and re.fullmatch(r"[ -~]+", token)):
        raise InvalidArgumentError("A token is printable ASCII. Look for a stray line break in it.")
    if tls is None:
        tls = ca_file is not None or not (loopback or allow_plaintext_token)
    if ca_file is not None and not tls:
        raise InvalidArgumentError(
            "ca_file is for TLS, which is turned off. Leave out one of them."
        )
    if token and not (tls or loopback or allow_plaintext_token):
        raise InvalidArgumentError(
            f"The token would go to {address} in plain text. Use TLS, or, on a network that you "
            "trust, allow_plaintext_token=True (--allow-plaintext-token)."
        )
    return Endpoint(address, token, tls, None if ca_file is None else _read(Path(ca_file)), timeout)


def connector(
    make_client: Callable[[Endpoint], Client], settle: Callable[P, Endpoint]
) -> Callable[P, Client]:
    """Gives the blocking and the asyncio `connect` one signature, that of `resolve`."""

    @wraps(settle, assigned=["__doc__"])
    def connect(*args: P.args, **kwargs: P.kwargs) -> Client:
        return make_client(settle(*args, **kwargs))

    return connect


def _own_token() -> str | None:
    path = default_token_path()
    return _read(path).decode(errors="replace").strip() if os.access(path, os.F_OK) else None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"Can't read {path}: {error.strerror}.") from error
