"""Fills the cache of kernels on several cores. numba compiles on one thread, so each is a process.

They all read one pipe, in which each kernel's number is written once.
"""

import os
import struct
import subprocess
import sys
from contextlib import ExitStack

from cotally_server import machine
from cotally_server.pool.tuning import tune_process

_MOST_PROCESSES = 4  # the largest kernel takes about a quarter of the time
_BYTES_FOR_A_PROCESS = 2**29
_NUMBER = struct.Struct("<H")
_MOST_KERNELS = 2048  # whose numbers fit in the smallest pipe


def precompile(module: str) -> None:
    """Only speed depends on it: importing the module compiles what is left, and reports errors."""
    processes = min(machine.cores(), machine.memory() // _BYTES_FOR_A_PROCESS, _MOST_PROCESSES)
    numbers, feed = os.pipe()
    with ExitStack() as stack:
        stack.callback(os.close, numbers)
        with os.fdopen(feed, "wb") as file:
            file.write(b"".join(map(_NUMBER.pack, range(_MOST_KERNELS))))
        command = [sys.executable, "-P", "-m", __name__, module]
        started = []
        for _ in range(max(processes, 1)):
            process = subprocess.Popen(command, stdin=numbers, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            started.append(process)
        for process in started:
            process.wait()


def _compile_some(module: str) -> None:
    parent = os.getppid()
    tune_process()
    from cotally_server.arrays.jit import kernels_of

    kernels = kernels_of(module)
    while os.getppid() == parent:
        (number,) = _NUMBER.unpack(os.read(0, _NUMBER.size))
        if number >= len(kernels):
            break
        kernels[number]()
    os._exit(0)  # without the second that freeing numba's objects takes


if __name__ == "__main__":
    _compile_some(sys.argv[1])
