"""Where compiled kernels are kept between starts. Importing this doesn't import numba."""

import fcntl
import hashlib
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import platformdirs

from cotally_server.arrays.checked import IS_CHECKED


def cache_folder() -> Path:
    folder = Path(os.environ.get("COTALLY_CACHE_DIR") or platformdirs.user_cache_dir("cotally"))
    return folder / "checked" if IS_CHECKED else folder


def is_warm() -> bool:
    """Whether this installation has compiled its kernels here. Nothing but speed depends on it."""
    return _marker().exists()


@contextmanager
def compiling() -> Iterator[None]:
    """Lets one process compile while others that start with it wait for the result."""
    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with (cache_folder() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
        _marker().touch()


def _marker() -> Path:
    package = Path(__file__).parents[1]
    sources = sorted((str(path), path.stat().st_mtime) for path in package.rglob("*.py"))
    identity = repr((sources, version("numba"), sys.version, platform.machine()))
    return cache_folder() / f"warm-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
