"""What a runner provides: processes that each host a `Worker`, and connections to them."""

import socket
from typing import Protocol


class Process(Protocol):
    machine: str  # equal for the processes that share one

    def connect(self, background: bool) -> socket.socket:
        """A new connection, with `lanes.serve` at its far end. Raises OSError if that is lost."""
        ...

    def cancel(self, call: int) -> None: ...

    def is_alive(self) -> bool: ...

    def signs_of_life(self) -> object:
        """A value that keeps changing unless the process is stopped. It never waits."""
        ...

    def kill(self) -> None:
        """Ends the process, and so its connections. It never waits, and may be called again."""
        ...

    def stop(self) -> None:
        """Kills it, and frees what it took."""
        ...


class Runner(Protocol):
    cores: int
    memory: int

    def spawn(self) -> Process:
        """Returns at once. The first call waits for the process to be ready."""
        ...

    def close(self) -> None: ...
