"""Tenants: who they are, what they may call, and the file that keeps their tokens' digests."""

import hashlib
import json
import logging
import re
import time
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from cotally_server.errors import StartError, is_out_of_files

log = logging.getLogger(__name__)

NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_SECONDS_BETWEEN_LOOKS = 1


class Role(StrEnum):
    SUGGEST = "suggest"
    READ = "read"
    WRITE = "write"


class Tenant(NamedTuple):
    """One token's holder, as a line of the file. Tokens with the same name share request ids."""

    name: str
    role: Role
    datasets: tuple[str, ...]  # shell patterns
    sha256: str

    @staticmethod
    def parse(line: str) -> "Tenant":
        """Raises ValueError."""
        match json.loads(line):
            case {"name": str(name), "role": role, "datasets": [*patterns], "sha256": str(sha256)}:
                if NAME.fullmatch(name) and all(isinstance(each, str) for each in patterns):
                    return Tenant(name, Role(role), tuple(patterns), sha256)
        raise ValueError

    def line(self) -> str:
        return json.dumps(self._asdict()) + "\n"

    def has(self, dataset: str) -> bool:
        return any(fnmatchcase(dataset, pattern) for pattern in self.datasets)


def digest(token: str) -> str:
    """A token is 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()


def parse(content: bytes) -> tuple[list[Tenant], list[int]]:
    """The tenants, and the numbers of the lines that are none."""
    tenants, bad_lines = [], []
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        try:
            tenants += [Tenant.parse(line)] if line.strip() else []
        except ValueError:
            bad_lines.append(number)
    return tenants, bad_lines


def read(path: Path) -> list[Tenant]:
    try:
        tenants, bad_lines = parse(path.read_bytes())
    except OSError as error:
        raise StartError(
            f"Can't read {path}: {error.strerror}. `cotally token add` makes the file."
        ) from None
    if bad_lines:
        raise StartError(
            f"Line {bad_lines[0]} of {path} is not as `cotally token add` writes it. Remove it."
        )
    return tenants


class TenantFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._by_digest = {tenant.sha256: tenant for tenant in read(path)}
        self._content: bytes | None = None
        self._next_look = 0.0

    def holder_of(self, token: str) -> Tenant | None:
        return self._by_digest.get(digest(token))

    def reload(self) -> bool:
        """Says whether it has changed. A token stops working once its line can't be read."""
        if time.monotonic() < self._next_look:
            return False
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        try:
            content = self._path.read_bytes()
        except OSError as error:
            if is_out_of_files(error):
                return False
            content = b""
        if content == self._content:
            return False
        self._content, (tenants, bad_lines) = content, parse(content)
        self._by_digest = {tenant.sha256: tenant for tenant in tenants}
        level = logging.WARNING if bad_lines or not tenants else logging.INFO
        log.log(level, "read the tenants", extra={"tokens": len(tenants), "bad_lines": bad_lines})
        return True
