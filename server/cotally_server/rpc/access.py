"""Who may call: bearer tokens, and the rules for where the server may listen without TLS."""

import contextlib
import hmac
import os
import secrets
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from cotally._wire.tokens import default_token_path, is_loopback
from cotally_server.errors import (
    ReadOnlyError,
    ServiceError,
    StartError,
    UnauthenticatedError,
)

# All that the read-only token may call. A new call is closed to it until it is listed here.
READS = frozenset(
    {
        "Compare",
        "DescribeDataset",
        "DescribeServer",
        "Discover",
        "Export",
        "ListAttributes",
        "ListDatasets",
        "ListItems",
        "MineMIS",
        "MineRules",
        "QueryBatch",
        "ServerReflectionInfo",
        "Suggest",
        "Timeline",
        "Watch",
    }
)
_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Access:
    token: str | None = field(repr=False)  # None lets everybody in
    read_token: str | None = field(repr=False)

    @staticmethod
    def for_address(
        listen: str, token: str | None, read_token: str | None, *, no_auth: bool, is_encrypted: bool
    ) -> "Access":
        if no_auth and (token or read_token):
            raise StartError("--no-auth can't go with a token.")
        if not is_loopback(listen):
            if not token:
                raise StartError(
                    f"{listen} is not a loopback address, so it needs a token. Give --token-file, "
                    "or set COTALLY_TOKEN. --no-auth is for loopback only."
                )
            if not is_encrypted:
                raise StartError(
                    f"{listen} is not a loopback address, so it needs TLS. Give --tls-cert and "
                    "--tls-key, or --tls-elsewhere if a proxy or a mesh encrypts the traffic."
                )
        if no_auth:
            return Access(None, None)
        token = token or _own_token()
        for each in filter(None, (token, read_token)):
            if len(each) < _SHORTEST_TOKEN or not (each.isascii() and each.isprintable()):
                raise StartError(
                    f"A token needs at least {_SHORTEST_TOKEN} printable ASCII characters."
                )
        if token == read_token:
            raise StartError("The read-only token must differ from the other.")
        return Access(token, read_token)

    def refusal(self, method: str, authorization: str) -> ServiceError | None:
        if self.token is None:
            return None
        scheme, _, given = authorization.partition(" ")
        if scheme.lower() == "bearer":
            if hmac.compare_digest(given.encode(), self.token.encode()):
                return None
            if self.read_token and hmac.compare_digest(given.encode(), self.read_token.encode()):
                return None if method in READS else ReadOnlyError("This token may only read.")
        return UnauthenticatedError(
            "The token is missing or wrong. Send the header `authorization: Bearer TOKEN`."
        )


def _own_token() -> str:
    """The user's token for loopback, made at the first start."""
    path = default_token_path()
    try:
        if not path.exists():
            _make_token(path)
        path.chmod(0o600)
        return path.read_text().strip()
    except OSError as error:
        raise StartError(f"The token file {path} can't be used: {error.strerror}.") from error


def _make_token(path: Path) -> None:
    """A link appears whole, and fails if another server has just made its own."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
        print(secrets.token_urlsafe(32), file=file, flush=True)
        os.fsync(file.fileno())
        with contextlib.suppress(FileExistsError):
            path.hardlink_to(file.name)
