"""A client with a private server."""

import os
from typing import TYPE_CHECKING

from cotally._wire.server_process import ServerProcess

if TYPE_CHECKING:
    from cotally.blocking import Client


class LocalServer(ServerProcess):
    """Starts a server and returns at once, so that other work can go on until `connect`."""

    def connect(self) -> "Client":
        """Waits for the server. Closing the client stops it."""
        from cotally.blocking import Client  # loaded while the server starts

        return Client(self.wait(), self)


def local(workers: int | None = None, data_dir: str | os.PathLike[str] | None = None) -> "Client":
    """A client with its own server, on a free loopback port. Closing the client stops it.

    `workers` is one a core by default. Without `data_dir`, the data goes when the server does.
    """
    return LocalServer(workers, data_dir).connect()
