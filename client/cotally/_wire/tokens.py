"""Where a machine's own server keeps its token, and which addresses may be given it."""

from ipaddress import ip_address
from pathlib import Path

from platformdirs import user_config_path


def default_token_path() -> Path:
    return user_config_path("cotally", appauthor=False) / "token"


def is_loopback(address: str) -> bool:
    """Whether `host:port` is on this machine. No name but localhost is trusted to resolve so."""
    host = address.rpartition(":")[0].removeprefix("[").removesuffix("]")
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
