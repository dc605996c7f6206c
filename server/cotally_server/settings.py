"""Everything that an operator can set."""

from dataclasses import dataclass, field
from pathlib import Path

from cotally_server.limits import Limits


@dataclass(frozen=True)
class Settings:
    listen: str
    http: str | None
    http_origin: tuple[str, ...]
    workers: int | None
    data_dir: Path | None  # None is a temporary folder, which is not kept durable
    store: str | None = field(repr=False)  # the address of a database, which may hold a password
    ray: str | None
    token: str | None = field(repr=False)
    read_token: str | None = field(repr=False)
    tenants_file: Path | None
    no_auth: bool
    tls_key_and_certificate: tuple[Path, Path] | None
    tls_elsewhere: bool
    metrics_listen: str | None
    memory_budget: int | None
    live_memory: int | None
    drain_seconds: float
    exit_with_stdin: bool
    limits: Limits
