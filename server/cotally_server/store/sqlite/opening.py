"""Opens the database file, and makes or upgrades it if need be."""

import contextlib
import logging
import os
import secrets
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from cotally_server.errors import StartError
from cotally_server.store.checksums import sealed
from cotally_server.store.sqlite.connection import SharedConnection, SqliteSession, connect
from cotally_server.store.sqlite.folder import Folder
from cotally_server.store.sqlite.schema import APPLICATION_ID, FORMAT_VERSION, SCHEMA
from cotally_server.store.sqlite.upgrade import copy_old_store

log = logging.getLogger(__name__)

FILE_NAME = "cotally.sqlite"


def open_file(folder: Folder, durable: bool) -> SharedConnection:
    path = folder.path / FILE_NAME
    if path.exists() or _log_of(path).exists():
        with contextlib.suppress(FileNotFoundError):
            path.chmod(0o600)  # a backup may have another mode, which SQLite gives its other files
        if (version := format_of(path)) < FORMAT_VERSION:
            _make(folder, durable, upgrading=version)
    else:
        _make(folder, durable)
    with ExitStack() as on_failure:
        sql = on_failure.enter_context(closing(connect(path)))
        _check_tables(sql, folder.path)
        sql.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
        sql.execute("PRAGMA fullfsync = ON")
        sql.execute("PRAGMA journal_mode = WAL")
        shared = SharedConnection(sql, folder, _log_of(path))
        on_failure.pop_all()
    return shared


def store_damaged(folder: Path, cause: str) -> StartError:
    return StartError(
        f"The store in {folder} is damaged: {cause}. Restore it from a backup, or empty the folder "
        "to start afresh."
    )


def format_of(path: Path) -> int:
    # SQLite would take an empty file for a new database, and delete its log.
    if not path.exists() or not path.stat().st_size:
        raise store_damaged(path.parent, f"{path.name} is empty or missing")
    with closing(connect(path)) as sql:
        application, version = (
            int(sql.execute(f"PRAGMA {name}").fetchall()[0][0])
            for name in ("application_id", "user_version")
        )
    if application != APPLICATION_ID:
        raise StartError(f"{path} is not a cotally store.")
    if version > FORMAT_VERSION:
        raise StartError(
            f"The store in {path.parent} has format {version}, but this cotally reads up to "
            f"format {FORMAT_VERSION}. Upgrade cotally, or give another --data-dir."
        )
    return version


def _check_tables(sql: sqlite3.Connection, folder: Path) -> None:
    query = "SELECT type, name, tbl_name, sql FROM sqlite_master"
    with closing(sqlite3.connect(":memory:")) as fresh:
        fresh.executescript(SCHEMA)
        if not {*fresh.execute(query)} <= {*sql.execute(query)}:
            raise store_damaged(folder, "its tables are not those of its format")


def _make(folder: Folder, durable: bool, upgrading: int | None = None) -> None:
    """Under another name until it is whole, so that a crash leaves things as they were."""
    path, new = folder.path / FILE_NAME, folder.path / f"{FILE_NAME}.new"
    new.unlink(missing_ok=True)
    new.touch(mode=0o600)
    try:
        with closing(connect(new)) as sql:
            sql.executescript(f"{SCHEMA} PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;")
            session = SqliteSession(SharedConnection(sql, folder, _log_of(new)))
            session.change(
                "INSERT INTO secrets VALUES (?, ?), (?, ?)", sealed(secrets.token_bytes()) * 2
            )
            if upgrading is not None:
                _copy(path, upgrading, session)
            session.commit()
        if durable:
            sync(new)
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)
    if durable:
        sync(folder.path)


def _copy(path: Path, version: int, session: SqliteSession) -> None:
    log.warning("upgrading the store", extra={"format": version})
    with closing(sqlite3.connect(path, isolation_level=None)) as old:
        old.execute("PRAGMA temp_store = MEMORY")
        # Its log must be gone before another file takes its name.
        if old.execute("PRAGMA journal_mode = DELETE").fetchall() != [("delete",)]:
            raise StartError(f"{path} can't be upgraded while another program has it open.")
        if not copy_old_store(old, version, session):
            (kept := path.with_name(f"{FILE_NAME}.damaged")).unlink(missing_ok=True)
            kept.hardlink_to(path)
            log.error("the old store is damaged, and is kept", extra={"file": str(kept)})


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
