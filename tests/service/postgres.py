"""A PostgreSQL of the tests' own on loopback, and a way to cut a server off from it."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

PASSWORD = "a-password-that-only-tests-use"


def _programs():
    """Debian keeps them off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[-1:], shutil.which("initdb")]
    return found[0] and Path(found[0]).resolve().parent


class Postgres:
    @staticmethod
    def is_installed():
        return bool(_programs() and find_spec("psycopg"))

    def __enter__(self):
        self._folder, self._numbers = Path(tempfile.mkdtemp(prefix="postgres-")), itertools.count()
        self._user = "nobody" if os.geteuid() == 0 else None  # it won't run as root
        (self._folder / "password").write_text(PASSWORD)
        for path in (self._folder, self._folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run(
            "initdb", "-U", "cotally", "--pwfile=password", "-A", "scram-sha-256", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *exception):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -N 200"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        """As a crash does."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def url(self, database="postgres"):
        return f"postgresql://cotally:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        sql(self.url(), f"CREATE DATABASE {(name := f'store_{next(self._numbers)}')}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [_programs() / program, "-D", "data", *arguments]
        if self._user:  # subprocess's own `user` makes it fork, which gRPC's threads don't survive
            command = ["runuser", "-u", self._user, "--", *command]
        subprocess.run(command, cwd=self._folder, check=True, capture_output=True)


def sql(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True, options="-c search_path=cotally") as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


class Link:
    """Passes bytes to and from the database. While it is cut, they vanish without an error."""

    def __init__(self, postgres):
        self._target, self._sockets = postgres.port, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._is_cut = False
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, url):
        return url.replace(f":{self._target}/", f":{self._listener.getsockname()[1]}/")

    @contextmanager
    def cut(self):
        self._is_cut = True
        try:
            yield
        finally:
            self._is_cut = False
            self._hang_up(self._sockets[:])

    def close(self):
        self._hang_up([self._listener, *self._sockets])

    def _accept(self):
        with suppress(OSError):
            while True:
                ours, _ = self._listener.accept()
                try:
                    theirs = socket.create_connection(("127.0.0.1", self._target))
                except OSError:
                    ours.close()
                    continue
                for end in (ours, theirs):  # before another thread can close either
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets += ours, theirs
                for ends in ((ours, theirs), (theirs, ours)):
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                if not self._is_cut:
                    target.sendall(data)
        if not self._is_cut:
            self._hang_up([source, target])

    def _hang_up(self, ends):
        for end in ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            with suppress(ValueError):
                self._sockets.remove(end)
            end.close()
