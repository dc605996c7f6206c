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
    ForbiddenError,
    ReadOnlyError,
    ServiceError,
    StartError,
    UnauthenticatedError,
    quoted,
)
from cotally_server.tenants import Role, Tenant, TenantFile

# All that each role may call. A new call is closed to them all until it is listed here.
_SUGGESTING = {"DescribeServer", "ServerReflectionInfo", "Suggest"}
READS = _SUGGESTING | {
    "Compare",
    "DescribeDataset",
    "Discover",
    "Export",
    "ListAttributes",
    "ListDatasets",
    "ListItems",
    "MineMIS",
    "MineRules",
    "QueryBatch",
    "Timeline",
    "Watch",
}
_WRITES = {"Delete", "DropDataset", "Insert", "SetWindow", "StagePart"}
_CALLS = {Role.SUGGEST: _SUGGESTING, Role.READ: READS, Role.WRITE: READS | _WRITES}
_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Access:
    token: str | None = field(repr=False)  # None lets everybody in
    read_token: str | None = field(repr=False)
    tenants: TenantFile | None = None

    @staticmethod
    def for_address(
        listen: str,
        token: str | None,
        read_token: str | None,
        *,
        no_auth: bool,
        is_encrypted: bool,
        tenants_file: Path | None = None,
    ) -> "Access":
        if no_auth and (token or read_token or tenants_file):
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
        return Access(token, read_token, TenantFile(tenants_file) if tenants_file else None)

    def tenant(self, authorization: str) -> Tenant | None:
        return self.tenants.holder_of(_bearer(authorization)) if self.tenants else None

    def is_operator(self, authorization: str) -> bool:
        """Whether it is one of the two tokens that open every dataset."""
        return (
            self.token is None
            or _is(self.token, authorization)
            or _is(self.read_token, authorization)
        )

    def refusal(self, method: str, authorization: str) -> ServiceError | None:
        if self.token is None or _is(self.token, authorization):
            return None
        if _is(self.read_token, authorization):
            return role_refusal(Role.READ, method)
        tenant = self.tenant(authorization)
        return role_refusal(tenant.role if tenant else None, method)


def _is(token: str | None, authorization: str) -> bool:
    return bool(token and hmac.compare_digest(_bearer(authorization).encode(), token.encode()))


def _bearer(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token if scheme.lower() == "bearer" else ""


def role_refusal(role: Role | None, method: str) -> ServiceError | None:
    if role is None:
        return UnauthenticatedError(
            "The token is missing or wrong. Send the header `authorization: Bearer TOKEN`."
        )
    if method in _CALLS[role]:
        return None
    if role is Role.READ:
        return ReadOnlyError("This token may only read.")
    return ForbiddenError(f"A token with the role {role} may not call {quoted(method)}.")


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
