"""How a worker takes a request. It is the same under every runner."""

import importlib
import threading
import traceback
from collections import deque

from cotally_server.arrays.cancel import Cancel
from cotally_server.errors import NoSpaceError, ServiceError, is_out_of_files, out_of_files
from cotally_server.pool.lanes import Frames, decode, encode
from cotally_server.pool.requests import Holdings, Request
from cotally_server.pool.resident import note_idle_size


class Worker:
    def __init__(self, code: str) -> None:
        """`code` names the module that imports every kind of request."""
        importlib.import_module(code)
        note_idle_size()
        self._holdings = Holdings()
        self._lock = threading.Lock()
        self._calls: dict[int, Cancel] = {}
        self._cancelled: deque[int] = deque(maxlen=256)  # a cancellation may overtake its call

    def serve(self, call: int, request: Frames) -> Frames:
        """The reply is the request's result, or an exception."""
        cancel = Cancel()
        with self._lock:
            self._calls[call] = cancel
            if call in self._cancelled:
                cancel.set()
        try:
            parsed: Request[object] = decode(request)
            return encode(parsed.run(self._holdings, cancel))
        except ServiceError as error:
            return encode(error)
        except MemoryError:
            return encode(NoSpaceError("A worker ran out of memory."))
        except Exception as error:
            if is_out_of_files(error):
                return encode(out_of_files())
            failure = RuntimeError("A worker failed.")
            failure.add_note(traceback.format_exc())  # fit for the log: a worker knows no names
            return encode(failure)
        finally:
            del self._calls[call]

    def cancel(self, call: int) -> None:
        with self._lock:
            self._cancelled.append(call)
            cancel = self._calls.get(call)
        if cancel is not None:
            cancel.set()
