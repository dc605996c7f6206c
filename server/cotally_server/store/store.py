"""The database file: opening it, its transactions, and the replies kept for retries."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from cotally_server.errors import NoSpaceError, StartError
from cotally_server.store.ledger import Head, Ledger

FILE_NAME = "cotally.sqlite"

_APPLICATION_ID = int.from_bytes(b"cotl")
_OUT_OF_SPACE = "SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"
_FIRST_SCHEMA = f"""
CREATE TABLE datasets (
    key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, uid TEXT NOT NULL, folded INTEGER NOT NULL,
    revision INTEGER NOT NULL, transactions INTEGER NOT NULL, next_serial INTEGER NOT NULL,
    max_transactions INTEGER NOT NULL, max_age INTEGER NOT NULL
);
CREATE TABLE names (
    dataset INTEGER NOT NULL, page INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (dataset, page)
);
CREATE TABLE blocks (
    dataset INTEGER NOT NULL, number INTEGER NOT NULL, oldest INTEGER NOT NULL, data BLOB NOT NULL,
    UNIQUE (dataset, number)
);
CREATE INDEX blocks_by_age ON blocks (dataset, oldest, number);
CREATE TABLE ids (
    dataset INTEGER, serial INTEGER, id TEXT NOT NULL, PRIMARY KEY (dataset, serial)
) WITHOUT ROWID;
CREATE UNIQUE INDEX ids_by_id ON ids (dataset, id);
CREATE TABLE loads (
    dataset INTEGER, fingerprint TEXT, first_serial INTEGER NOT NULL, stop_serial INTEGER NOT NULL,
    PRIMARY KEY (dataset, fingerprint)
) WITHOUT ROWID;
CREATE TABLE requests (
    id TEXT NOT NULL UNIQUE, digest BLOB NOT NULL, reply TEXT NOT NULL, time INTEGER NOT NULL
);
CREATE INDEX requests_by_time ON requests (time);
PRAGMA application_id = {_APPLICATION_ID};
"""
# Each takes a store from the format before it to the next.
_STEPS = (
    _FIRST_SCHEMA,
    "CREATE TABLE removals (dataset INTEGER NOT NULL, serials BLOB NOT NULL);",
    """ALTER TABLE blocks ADD details BLOB NOT NULL DEFAULT x'';
    CREATE TABLE secrets AS SELECT randomblob(32) AS customer_key;""",
)

FORMAT_VERSION = len(_STEPS)


class Store:
    """One thread writes. Any may take a `snapshot`."""

    def __init__(self, folder: Path, durable: bool = True) -> None:
        self.folder = folder
        self._path = folder / FILE_NAME
        self._log = folder / f"{FILE_NAME}-wal"
        with ExitStack() as stack:
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.callback(os.close, _lock(folder))
                self._path.touch(mode=0o600)  # SQLite gives its other files the same mode
                self._path.chmod(0o600)  # a restored backup may have another
                self._sql = stack.enter_context(closing(self._connect()))
                self._prepare(durable)
                self.customer_key: bytes = self._sql.execute("SELECT * FROM secrets").fetchall()[0][
                    0
                ]
            except (OSError, sqlite3.Error) as error:
                raise StartError(f"The store in {folder} can't be opened: {error}.") from error
            self.close = stack.pop_all().close

    def ledgers(self) -> list[Ledger]:
        return [Ledger(self._sql, key) for (key,) in self._sql.execute("SELECT key FROM datasets")]

    def create(self, head: Head) -> Ledger:
        query = f"INSERT INTO datasets VALUES (NULL{', ?' * len(head)}) RETURNING key"
        return Ledger(self._sql, self._sql.execute(query, head).fetchall()[0][0])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        log_bytes = self._log.stat().st_size
        try:
            self._sql.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._sql.execute("COMMIT")
            finally:
                if self._sql.in_transaction:
                    self._sql.execute("ROLLBACK")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in _OUT_OF_SPACE:
                raise
            # SQLite leaves the pages of a failed write in its log, where they keep the disk full.
            os.truncate(self._log, min(log_bytes, self._log.stat().st_size))
            raise disk_full() from error

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Lets one write of a transaction fail without the others."""
        self._sql.execute("SAVEPOINT write")
        try:
            yield
        except BaseException:
            if self._sql.in_transaction:
                self._sql.execute("ROLLBACK TO write")
            raise
        finally:
            if self._sql.in_transaction:
                self._sql.execute("RELEASE write")

    @contextmanager
    def snapshot(self, name: str) -> Iterator[Ledger | None]:
        """A dataset as it is now, however long it is read for."""
        with closing(self._connect()) as connection:
            connection.execute("BEGIN")
            found = connection.execute(
                "SELECT key FROM datasets WHERE name = ?", (name,)
            ).fetchall()
            yield Ledger(connection, found[0][0]) if found else None

    def reply_to(self, request_id: str) -> tuple[bytes, str] | None:
        """The digest of the request that had this id, and its reply."""
        found = self._sql.execute("SELECT digest, reply FROM requests WHERE id = ?", (request_id,))
        return next(iter(found.fetchall()), None)

    def save_reply(self, request_id: str, digest: bytes, reply: str, now: int) -> None:
        row = request_id, digest, reply, now
        self._sql.execute("INSERT INTO requests VALUES (?, ?, ?, ?)", row)

    def forget_replies(self, before: int) -> None:
        self._sql.execute("DELETE FROM requests WHERE time < ?", (before,))

    def purge(self) -> None:
        """Rewrites the blocks that still hold removed transactions."""
        for (key,) in self._sql.execute("SELECT DISTINCT dataset FROM removals").fetchall():
            with self.transaction():
                Ledger(self._sql, key).purge()

    def shrink(self) -> None:
        """Gives the file's unused pages back to the disk, once they are half of it."""
        free, pages = (self._pragma(name) for name in ("freelist_count", "page_count"))
        if free > 1024 + pages // 2:
            self._sql.executescript("PRAGMA incremental_vacuum(4096)")

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self._path, isolation_level=None, check_same_thread=False, timeout=30
        )

    def _pragma(self, name: str) -> int:
        value: int = self._sql.execute(f"PRAGMA {name}").fetchall()[0][0]
        return value

    def _prepare(self, durable: bool) -> None:
        version = self._pragma("user_version")
        is_new = not self._sql.execute("SELECT 1 FROM sqlite_schema").fetchall()
        if not is_new and self._pragma("application_id") != _APPLICATION_ID:
            raise StartError(f"{self._path} is not a cotally store.")
        if version > FORMAT_VERSION:
            raise StartError(
                f"The store in {self.folder} has format {version}, but this cotally reads up to "
                f"format {FORMAT_VERSION}. Upgrade cotally, or give another --data-dir."
            )
        self._sql.executescript(
            f"""
            PRAGMA auto_vacuum = INCREMENTAL;
            PRAGMA synchronous = {"FULL" if durable else "OFF"};
            PRAGMA fullfsync = ON;
            PRAGMA journal_mode = WAL;
            PRAGMA journal_size_limit = {2**23};
            PRAGMA cache_size = -16384;
            """
        )
        if steps := "".join(_STEPS[version:]):
            self._sql.executescript(
                f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )


def disk_full() -> NoSpaceError:
    return NoSpaceError("The server's disk is full or can't be written, so nothing was written.")


def _lock(folder: Path) -> int:
    """The system releases the lock however the server ends."""
    descriptor = os.open(folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise StartError(
            f"Another cotally server is using {folder}. Stop it, or give another --data-dir."
        ) from None
    return descriptor
