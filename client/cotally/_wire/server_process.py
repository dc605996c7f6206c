"""A private server in a child process, which ends when its owner does."""

import os
import secrets
import subprocess
import sys
import weakref
from collections import deque
from contextlib import suppress
from importlib.util import find_spec
from threading import Thread
from typing import IO, Self

from cotally._wire.endpoint import Endpoint
from cotally.errors import ServerStartError

# Of a user's settings for `cotally serve`, only these make sense for a private server.
_INHERITED = (
    "COTALLY_MAX_",
    "COTALLY_MEMORY",
    "COTALLY_LIVE_MEMORY",
    "COTALLY_CACHE_DIR",
    "COTALLY_CHECKED",
)
_HTTP, _READY = "http on ", "listening on "


class ServerProcess:
    def __init__(
        self,
        workers: int | None = None,
        data_dir: str | os.PathLike[str] | None = None,
        http: str | None = None,
    ) -> None:
        """With `http`, a HOST:PORT, it serves HTTP too, and has a `url` once it answers."""
        if find_spec("cotally_server") is None:
            raise ServerStartError(
                "Only the thin client, cotally-client, is installed, and it has no server. Install "
                "the whole of cotally, or use cotally.connect(address) to reach a running server."
            )
        self.token = secrets.token_urlsafe(32)
        self.url: str | None = None
        self._address: str | None = None
        # -P keeps a file in the working directory from standing in for a module of the server.
        command = [sys.executable, "-P", "-m", "cotally_server", "--listen", "127.0.0.1:0"]
        command += ["--exit-with-stdin", "--log-level", "warning"]
        command += [] if workers is None else ["--workers", str(workers)]
        command += ["--temporary"] if data_dir is None else ["--data-dir", os.fspath(data_dir)]
        command += [] if http is None else ["--http", http]
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("COTALLY_") or name.startswith(_INHERITED)
        }
        self.process = subprocess.Popen(
            command,
            env=inherited | {"COTALLY_TOKEN": self.token},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,  # Ctrl-C at a prompt stops a call, not the server
        )
        self._last_words: deque[str] = deque(maxlen=5)
        relay = Thread(target=_relay, args=(self.process.stderr, self._last_words), daemon=True)
        relay.start()
        self._stop = weakref.finalize(self, _stop, self.process, relay)

    def wait(self) -> Endpoint:
        """Blocks until the server answers."""
        if self._address is None:
            try:
                self._address = self._read_addresses()
            except BaseException:
                self.process.terminate()  # it doesn't read stdin until it has started
                self.close()
                raise
            if self._address is None:
                self.close()
                raise ServerStartError(
                    f"The local server ended with status {self.process.returncode} before it "
                    f"answered.\n{''.join(self._last_words)}".strip()
                )
        return Endpoint(self._address, self.token)

    def _read_addresses(self) -> str | None:
        assert self.process.stdout
        for line in self.process.stdout:
            if line.startswith(_HTTP):
                self.url = line.removeprefix(_HTTP).strip()
            elif line.startswith(_READY):
                return str(line.removeprefix(_READY).strip())
        return None

    def close(self) -> None:
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _relay(log: IO[str], last_words: deque[str]) -> None:
    with log:
        for line in log:
            last_words.append(line)
            # The pipe must be drained even if our own stderr is gone, or the server would block.
            with suppress(OSError, ValueError):
                print(line, end="", file=sys.stderr)


def _stop(process: "subprocess.Popen[str]", relay: Thread) -> None:
    assert process.stdin
    assert process.stdout
    process.stdin.close()
    # A forked child of ours may hold the pipe open, and then only a signal is heard.
    for patience, insist in ((3, process.terminate), (30, process.kill)):
        try:
            process.wait(patience)
        except subprocess.TimeoutExpired:
            insist()
    process.wait()
    relay.join(1)
    process.stdout.close()
