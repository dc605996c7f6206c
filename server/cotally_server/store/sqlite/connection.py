"""The one connection that writes, which all writers share a short step at a time.

Their steps go into one open transaction, and whoever commits it commits them all. That is safe at
any moment, since what a write stores stays invisible until its last step.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from cotally_server.errors import damaged, disk_full
from cotally_server.store.checksums import Row
from cotally_server.store.fair_lock import FairLock
from cotally_server.store.session import Execute, Session, Transaction
from cotally_server.store.sqlite.folder import Folder
from cotally_server.store.sqlite.schema import PAGE_BYTES, SQLITE

_Result = TypeVar("_Result")

_OUT_OF_SPACE = "SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"
_MOST_PAGES_IN_A_COMMIT = 512
_MILLISECONDS_TO_WAIT_FOR_A_LOCK = 30_000


def connect(path: Path) -> sqlite3.Connection:
    sql = sqlite3.connect(
        path,
        isolation_level=None,
        check_same_thread=False,
        timeout=_MILLISECONDS_TO_WAIT_FOR_A_LOCK / 1000,
        cached_statements=512,
    )
    sql.text_factory = lambda data: data.decode(errors="replace")  # damage is for checksums to find
    sql.execute("PRAGMA temp_store = MEMORY")  # the system's temporary folder may be read-only
    return sql


def is_out_of_space(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "") in _OUT_OF_SPACE


def for_caller(error: Exception, dataset: str) -> Exception:
    if is_out_of_space(error):
        return disk_full()
    if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return damaged(dataset, "a page of the file is malformed")
    return error


@dataclass
class _SharedTransaction(Transaction):
    log_bytes: int = 0  # the size of the log before it
    pages: int = 0  # about how many it has changed


class SharedConnection:
    def __init__(self, sql: sqlite3.Connection, folder: Folder, log: Path) -> None:
        self.sql, self.lock = sql, FairLock()
        # The log, and what it adds to the file, must fit in the room that is kept back.
        self.commit_pages = (
            min(_MOST_PAGES_IN_A_COMMIT, folder.reserve_bytes // PAGE_BYTES // 8) or 1
        )
        self.commits = 0
        self.open: _SharedTransaction | None = None
        self._folder, self._log = folder, log
        sql.execute("PRAGMA secure_delete = ON")
        sql.execute("PRAGMA cache_size = -16384")
        sql.execute(f"PRAGMA wal_autocheckpoint = {self.commit_pages}")
        sql.execute(f"PRAGMA journal_size_limit = {4 * self.commit_pages * PAGE_BYTES}")

    def begin(self) -> _SharedTransaction:
        if not self.open:
            self.sql.execute("BEGIN IMMEDIATE")
            self.open = _SharedTransaction(
                log_bytes=self._log.stat().st_size if self._log.exists() else 0
            )
        return self.open

    def commit(self) -> None:
        if self.open:
            self.sql.execute("COMMIT")
            self.open.is_committed, self.open = True, None
            self.commits += 1

    def roll_back(self, error: Exception) -> None:
        failed, self.open = self.open, None
        if failed:
            failed.error = error
        if self.sql.in_transaction:
            self.sql.execute("ROLLBACK")
        if is_out_of_space(error):
            # SQLite leaves the pages of a failed write in its log, where they keep the disk full.
            if failed and self._log.exists():
                os.truncate(self._log, min(failed.log_bytes, self._log.stat().st_size))
            self._folder.release_reserve()

    def empty_log(self) -> None:
        """Moves the log into the file, unless a reader still needs it. It waits for none."""
        self.commit()
        self.sql.execute("PRAGMA busy_timeout = 0")
        try:
            self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        finally:
            self.sql.execute(f"PRAGMA busy_timeout = {_MILLISECONDS_TO_WAIT_FOR_A_LOCK}")

    def vacuum(self, pages: int) -> None:
        """The file shrinks at a checkpoint, and would stall its writers if by much at once."""
        self.commit()
        self.sql.executescript(f"PRAGMA incremental_vacuum({pages}); PRAGMA wal_checkpoint")


class SqliteSession(Session):
    dialect, is_atomic = SQLITE, False

    def __init__(self, shared: SharedConnection, dataset: str = "") -> None:
        self.step_pages = shared.commit_pages // 4 or 1
        self._shared, self._dataset = shared, dataset

    def error_of(self, transaction: Transaction | None) -> Exception | None:
        if transaction and transaction.error:
            return for_caller(copy(transaction.error), self._dataset)
        return None

    def query(self, statement: str, values: Sequence[Any] = ()) -> list[Row]:
        return self.run(lambda: self._shared.sql.execute(statement, values).fetchall())

    def attempt(self) -> AbstractContextManager[None]:
        return nullcontext()  # what a failed write leaves is past the head, for its ledger to clear

    @contextmanager
    def step(self, pages: int) -> Iterator[Execute]:
        shared = self._shared
        with shared.lock:
            self._check()
            try:
                self.transaction = transaction = shared.begin()
                yield lambda statement, values: shared.sql.execute(statement, values).rowcount
                transaction.pages += pages
                if transaction.pages >= shared.commit_pages:
                    shared.commit()
            except Exception as error:
                shared.roll_back(error)
                raise for_caller(error, self._dataset) from None

    def commit(self) -> None:
        def commit_if_open() -> None:
            if self.transaction is self._shared.open:
                self._shared.commit()

        if self.transaction and not self.transaction.is_committed:
            self.run(commit_if_open)

    def run(self, work: Callable[[], _Result]) -> _Result:
        """While it has the connection to itself."""
        with self._shared.lock:
            self._check()
            try:
                return work()
            except sqlite3.Error as error:
                self._shared.roll_back(error)
                raise for_caller(error, self._dataset) from None

    def _check(self) -> None:
        if error := self.error:
            raise error
