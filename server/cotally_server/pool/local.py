"""Runs workers as processes on this machine.

A control socket carries each lane's socket and cancellations to a worker, and its pulse back. Its
closing tells a worker that the server is gone.
"""

import contextlib
import multiprocessing
import os
import signal
import socket
import struct
import threading
import time
from contextlib import ExitStack
from functools import partial

from cotally_server import machine
from cotally_server.pool import lanes, pulse
from cotally_server.pool.tuning import finish_starting, tune_process
from cotally_server.pool.worker import Worker

_SOCKET_BUFFER = 2**22
_ORDER = struct.Struct("<q")  # the number of a call to cancel, or one of these with a socket
_FOREGROUND_LANE, _BACKGROUND_LANE = -1, -2


class LocalRunner:
    def __init__(self, code: str) -> None:
        self._code = code
        self.cores, self.memory = machine.cores(), machine.memory()

    def spawn(self) -> "LocalProcess":
        return LocalProcess(self._code)

    def close(self) -> None:
        pass


class LocalProcess:
    machine = "local"

    def __init__(self, code: str) -> None:
        context = multiprocessing.get_context("spawn")  # gRPC's threads don't survive a fork
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = context.Process(target=_work, args=(theirs, code), daemon=True)
            self._process.start()
        self._lock = threading.Lock()
        self._last_pulse, self._cpu_seconds = time.monotonic(), 0.0

    def connect(self, background: bool) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._lock, theirs, ExitStack() as unless_sent:
            unless_sent.enter_context(ours)
            for end in (ours, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
            order = _ORDER.pack(_BACKGROUND_LANE if background else _FOREGROUND_LANE)
            socket.send_fds(self._control, [order], [theirs.fileno()])
            unless_sent.pop_all()
        return ours

    def cancel(self, call: int) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._control.sendall(_ORDER.pack(call))

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def signs_of_life(self) -> object:
        with contextlib.suppress(OSError):
            if self._control.recv(4096, socket.MSG_DONTWAIT):
                self._last_pulse = time.monotonic()
        if self._process.pid and pulse.is_overdue(self._last_pulse):
            self._cpu_seconds = pulse.cpu_seconds(self._process.pid) or self._cpu_seconds
        return self._last_pulse, self._cpu_seconds

    def kill(self) -> None:
        self._process.kill()

    def stop(self) -> None:
        self.kill()
        self._process.join()
        with self._lock:
            self._control.close()


def _work(control: socket.socket, code: str) -> None:
    # These reach a whole process group, and the server needs its workers while it drains.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    tune_process()
    threading.Thread(target=_give_pulses, args=(control,), daemon=True).start()
    worker = Worker(code)
    finish_starting()
    with contextlib.suppress(OSError):
        while (message := socket.recv_fds(control, _ORDER.size, 1))[0]:
            (order,), files = _ORDER.unpack(message[0]), message[1]
            if order >= 0:
                worker.cancel(order)
            for file in files:
                connect = partial(socket.socket, fileno=file)
                lanes.serve(worker.serve, connect, background=order == _BACKGROUND_LANE)
    os._exit(0)  # without waiting for kernels that nobody needs


def _give_pulses(control: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while True:
            control.sendall(b".")
            time.sleep(pulse.SECONDS_BETWEEN_PULSES)
