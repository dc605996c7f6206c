"""How requests and replies travel, under every runner.

Each call in progress has a lane: a socket, and a thread at its far end. So a call costs no hop
between threads, and never queues behind a long one.
"""

import contextlib
import io
import pickle
import socket
import struct
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cotally_server.arrays.types import AnyArray
from cotally_server.errors import is_out_of_files, out_of_files
from cotally_server.pool.pulse import Silence
from cotally_server.pool.runner import Process
from cotally_server.pool.tuning import lower_thread_priority

# A message is a pickle followed by its large arrays, which are never copied into it.
Frames = Sequence[Any]

_SECONDS_TO_WAIT_FOR_A_LANE = 20
_LARGE_ARRAY = 2**15
_HEADER = struct.Struct("<qqq")  # the call, the pickle's size, and how many arrays' sizes follow


class Lane:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._reader = connection.makefile("rb")
        self.fileno = connection.fileno

    def send(self, call: int, frames: Frames) -> None:
        pickled, *arrays = frames
        header = _HEADER.pack(call, len(pickled), len(arrays))
        self._socket.sendall(header + struct.pack(f"<{len(arrays)}q", *map(len, arrays)) + pickled)
        for array in arrays:
            self._socket.sendall(array)

    def receive(self) -> tuple[int, Frames]:
        call, size, arrays = _HEADER.unpack(self._fill(bytearray(_HEADER.size)))
        sizes = struct.unpack(f"<{arrays}q", self._fill(bytearray(8 * arrays))) if arrays else ()
        pickled = self._fill(bytearray(size))
        return call, [pickled, *(self._fill(np.empty(each, np.uint8)) for each in sizes)]

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def _fill(self, data: Any) -> Any:
        if self._reader.readinto(data) < len(data):
            raise ConnectionResetError
        return data


class Lanes:
    """The front process's lanes to one worker. Those in the background yield the CPU to others."""

    def __init__(self, process: Process) -> None:
        self.process, self.silence = process, Silence()
        self._is_new = True
        self._idle: dict[bool, list[Lane]] = {False: [], True: []}

    def take(self, background: bool) -> Lane:
        """With no file to spare, it waits for another call's lane."""
        for _ in range(_SECONDS_TO_WAIT_FOR_A_LANE * 100):
            try:
                return self._idle[background].pop()
            except IndexError:
                if lane := self._open(background):
                    return lane
            time.sleep(0.01)
        raise out_of_files()

    def give_back(self, lane: Lane, background: bool) -> None:
        self._idle[background].append(lane)

    def stop(self) -> None:
        self.process.stop()
        self.close_spare_lanes(keeping=0)

    def close_spare_lanes(self, keeping: int = 1) -> None:
        for lanes in self._idle.values():
            with contextlib.suppress(IndexError):
                while len(lanes) > keeping:
                    lanes.pop().close()

    def _open(self, background: bool) -> Lane | None:
        try:
            if self._is_new:  # so that there is always one of either kind to wait for
                self.give_back(Lane(self.process.connect(not background)), not background)
                self._is_new = False
            return Lane(self.process.connect(background))
        except OSError as error:
            if is_out_of_files(error):
                return None
            raise


def serve(
    answer: Callable[[int, Frames], Frames], connect: Callable[[], socket.socket], background: bool
) -> None:
    """Starts a lane's far end. `connect` runs on the new thread."""

    def run() -> None:
        if background:
            lower_thread_priority()
        with contextlib.suppress(OSError), contextlib.closing(Lane(connect())) as lane:
            while True:
                call, request = lane.receive()
                lane.send(call, answer(call, request))

    threading.Thread(target=run, daemon=True).start()


def _reduce_array(array: AnyArray) -> Any:
    """numpy pickles a dtype in full, which for a small call takes longer than its counting."""
    if array.ndim == 1 and array.flags.c_contiguous and array.dtype.kind in "biuf":
        return np.frombuffer, (pickle.PickleBuffer(array.data), array.dtype.char)
    return array.__reduce_ex__(5)


class _Pickler(pickle.Pickler):
    dispatch_table = {np.ndarray: _reduce_array}  # noqa: RUF012


def encode(value: object) -> Frames:
    arrays: list[memoryview] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        data = buffer.raw()
        if data.nbytes >= _LARGE_ARRAY:
            arrays.append(data)
        return data.nbytes < _LARGE_ARRAY

    out = io.BytesIO()
    _Pickler(out, protocol=5, buffer_callback=is_small).dump(value)
    return [out.getvalue(), *arrays]


def decode(frames: Frames) -> Any:
    return pickle.loads(frames[0], buffers=frames[1:])
