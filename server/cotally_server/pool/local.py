"""Runs workers as processes on this machine.

A control pipe carries each lane's socket, and cancellations. Its closing tells a worker that the
server is gone.
"""

import contextlib
import multiprocessing
import os
import signal
import socket
import threading
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle

from cotally_server import machine
from cotally_server.pool import lanes
from cotally_server.pool.tuning import finish_starting, tune_process
from cotally_server.pool.worker import Worker

_SOCKET_BUFFER = 2**22


class LocalRunner:
    def __init__(self, code: str) -> None:
        self._code = code
        self.cores, self.memory = machine.cores(), machine.memory()

    def spawn(self) -> "LocalProcess":
        return LocalProcess(self._code)

    def close(self) -> None:
        pass


class LocalProcess:
    def __init__(self, code: str) -> None:
        context = multiprocessing.get_context("spawn")  # gRPC's threads don't survive a fork
        self._control, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, code), daemon=True)
        self._process.start()
        theirs.close()
        self._lock = threading.Lock()

    def connect(self, background: bool) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._lock, ours, theirs:
            for end in (ours, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
            self._control.send(("lane", background))
            send_handle(self._control, theirs.fileno(), self._process.pid)
            return ours.dup()

    def cancel(self, call: int) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._control.send(("cancel", call))

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        with self._lock:
            self._control.close()


def _work(control: Connection, code: str) -> None:
    # These reach a whole process group, and the server needs its workers while it drains.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    tune_process()
    worker = Worker(code)
    finish_starting()
    with contextlib.suppress(EOFError, OSError):
        while True:
            order, argument = control.recv()
            if order == "cancel":
                worker.cancel(argument)
            else:
                connect = partial(socket.socket, fileno=recv_handle(control))
                lanes.serve(worker.serve, connect, background=argument)
    os._exit(0)  # without waiting for kernels that nobody needs
