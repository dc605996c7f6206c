"""Connections to the database, on which no statement can wait for ever."""

import contextlib
import itertools
import logging
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import Int8BinaryDumper

from cotally_server.errors import (
    DamagedError,
    OverloadedError,
    StartError,
    UnavailableError,
    disk_full,
)
from cotally_server.store.checksums import Row

log = logging.getLogger(__name__)

QUICK_SECONDS, USUAL_SECONDS = 4, 60  # for a statement's reply

_SECONDS_BETWEEN_CHECKS = 0.5
_SECONDS_TO_WAIT_FOR_A_CONNECTION = 10
_DEFAULTS = {
    "application_name": "cotally",
    "connect_timeout": "3",
    "target_session_attrs": "read-write",  # a standby may be behind
}
# A server that is stopped or cut off loses its locks. Every statement names its index's columns,
# and the planner, which may know nothing yet of a table that a load is filling, is held to them.
_SETTINGS = """
SET search_path = cotally;
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = '10s';
SET lock_timeout = '2s';
SET jit = off;
SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
SET enable_hashjoin = off; SET enable_mergejoin = off;
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off';
"""


class LockTimeoutError(UnavailableError):
    pass


class _TextDumper(Dumper):
    """PostgreSQL's text can't hold U+0000, which a caller's id may."""

    def dump(self, obj: str) -> bytes:
        return obj.encode("unicode_escape")


class _TextLoader(Loader):
    format = psycopg.pq.Format.BINARY

    def load(self, data: Buffer) -> str:
        return bytes(data).decode("unicode_escape")


class Connection:
    """For one thread at a time."""

    def __init__(self, database: "Database") -> None:
        self._database, self.deadline = database, float("inf")
        with database.translating():
            self._sql = psycopg.connect(autocommit=True, **database.parameters)
        self._sql.adapters.register_dumper(str, _TextDumper)
        self._sql.adapters.register_dumper(int, Int8BinaryDumper)
        self._sql.adapters.register_loader("text", _TextLoader)
        self._cursor = psycopg.RawCursor(self._sql)
        database.open.add(self)
        try:
            self.script(_SETTINGS, QUICK_SECONDS)
        except BaseException:
            self.close()
            raise

    @property
    def is_idle(self) -> bool:
        """In working order, and in no transaction."""
        return self._sql.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE

    def query(
        self, statement: str, values: Sequence[Any], seconds: int = USUAL_SECONDS
    ) -> list[Row]:
        return self._execute(_numbered(statement), values, seconds).fetchall()

    def change(self, statement: str, values: Sequence[Any]) -> int:
        return self._execute(_numbered(statement), values, USUAL_SECONDS).rowcount

    def script(self, statements: str, seconds: int = USUAL_SECONDS) -> list[Row]:
        """Several statements in one round trip. Returns the rows of the last."""
        cursor = self._execute(statements, None, seconds)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else []

    def cut(self) -> None:
        """From any thread. It ends the statement in progress."""
        with (
            contextlib.suppress(OSError, psycopg.Error),
            socket.socket(fileno=os.dup(self._sql.fileno())) as end,
        ):
            end.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with self._database.cutting:
            self._database.open.discard(self)
            self._sql.close()

    def _execute(
        self, statement: str, values: Sequence[Any] | None, seconds: int
    ) -> psycopg.RawCursor[Row]:
        is_script, self.deadline = values is None, time.monotonic() + seconds
        try:
            prepare = False if is_script else None
            return self._cursor.execute(statement, values, prepare=prepare, binary=not is_script)
        except psycopg.Error as error:
            raise self._database.for_caller(error) from None
        finally:
            self.deadline = float("inf")


class Database:
    def __init__(self, url: str) -> None:
        try:
            self.parameters: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # whose message may quote the password
            raise StartError(
                "The store's address is not one that PostgreSQL's client can read. Give "
                "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any odd character in "
                "percent-encoding."
            ) from None
        if "@" in str(self.parameters.get("host", "")) + str(self.parameters.get("port", "")):
            raise StartError("In the store's address, write an @ in the password as %40.")
        self.open: set[Connection] = set()
        self.cutting = threading.Lock()
        self.last_failure = ""  # for the operator
        self._idle: list[Connection] = []
        self._closed = threading.Event()
        threading.Thread(target=self._cut_overdue, name="database", daemon=True).start()

    def begin(self, script: str, seconds: int = QUICK_SECONDS) -> tuple[Connection, list[Row]]:
        """A connection on which the script has run. It must be given back."""
        return self._first(lambda connection: connection.script(script, seconds))

    def query(
        self, statement: str, values: Sequence[Any], seconds: int = USUAL_SECONDS
    ) -> list[Row]:
        """One that may be run twice."""
        connection, rows = self._first(lambda each: each.query(statement, values, seconds))
        self.give_back(connection)
        return rows

    def give_back(self, connection: Connection) -> None:
        """Whatever it has not committed is rolled back."""
        if not connection.is_idle:
            with contextlib.suppress(UnavailableError):
                connection.script("ROLLBACK", QUICK_SECONDS)
        if connection.is_idle and not self._closed.is_set():
            self._idle.append(connection)
        else:
            connection.close()

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self.for_caller(error) from None

    def for_caller(self, error: psycopg.Error) -> Exception:
        """PostgreSQL's own words stay in the server, and lose any password."""
        message = error.diag.message_primary or str(error).partition("\n")[0]
        if password := self.parameters.get("password"):
            message = message.replace(password, "…")
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return LockTimeoutError("Another server is writing. Try again.")
        if message != self.last_failure:
            log.warning("the database failed", extra={"cause": message})
        self.last_failure = message
        if isinstance(error, psycopg.errors.DiskFull):
            return disk_full()
        if isinstance(error, psycopg.errors.DataCorrupted | psycopg.errors.IndexCorrupted):
            return DamagedError("The database is damaged. Restore it from a backup.")
        if isinstance(
            error, psycopg.OperationalError | psycopg.InternalError | psycopg.InterfaceError
        ):
            return UnavailableError("The server can't reach its database. Try again.")
        return RuntimeError(message)

    def close(self) -> None:
        self._closed.set()
        self._close_idle()

    def _first(self, run: Callable[[Connection], list[Row]]) -> tuple[Connection, list[Row]]:
        """An idle connection may have died unseen, and then so have the others."""
        while True:
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = Connection(self), True
            try:
                return connection, run(connection)
            except BaseException as error:
                self.give_back(connection)
                if is_new or connection in self.open or not isinstance(error, UnavailableError):
                    raise
                self._close_idle()

    def _close_idle(self) -> None:
        idle, self._idle = self._idle, []
        with contextlib.suppress(IndexError):
            while True:
                idle.pop().close()

    def _cut_overdue(self) -> None:
        """A database that is stopped, or behind a broken network, gives no error by itself."""
        while not self._closed.wait(_SECONDS_BETWEEN_CHECKS):
            with self.cutting:
                for connection in list(self.open):
                    if time.monotonic() > connection.deadline:
                        connection.cut()


class Quota:
    """How many connections one kind of work may have, so that no kind starves another."""

    def __init__(self, most: int) -> None:
        self._free = threading.Semaphore(most)

    def __enter__(self) -> None:
        if not self._free.acquire(timeout=_SECONDS_TO_WAIT_FOR_A_CONNECTION):
            raise OverloadedError("Too many calls are waiting for the database. Try again.")

    def __exit__(self, *exception: object) -> None:
        self._free.release()


@lru_cache(maxsize=1024)
def _numbered(statement: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement)
