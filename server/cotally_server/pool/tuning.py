"""Settings of the process that a quick start and short calls depend on."""

import contextlib
import ctypes
import gc
import os
import platform
import resource
import sys
import threading

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_process() -> None:
    """To be called before the slow imports, and followed by `finish_starting`."""
    # Nothing here does linear algebra. Its threads, numba's import of it and collecting garbage
    # among the imports would together take a third of a start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.modules.setdefault("scipy.linalg", None)  # type: ignore[arg-type]
    gc.disable()
    # A thread that wants the interpreter waits this long for a busy one to yield it.
    sys.setswitchinterval(0.0005)
    # The usual limit is 1,024, and each call in progress has a socket to each worker.
    with contextlib.suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if _GLIBC:
        # By default each large array comes fresh from the system, and faulting its pages in takes
        # longer than filling them. With one arena, what is kept for reuse is kept once.
        mallopt = _GLIBC.mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
        mallopt(_M_ARENA_MAX, 1)


def finish_starting() -> None:
    gc.freeze()  # or each full collection would stall a call while it walks numba's objects
    gc.enable()


def return_free_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def lower_thread_priority() -> None:
    """Only Linux gives a thread a priority of its own."""
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
