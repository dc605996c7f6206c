"""Copies a store to a file, and a file to a store. Everything is checked as it is read."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cotally_server.errors import StartError
from cotally_server.store import contents
from cotally_server.store.checksums import sealed
from cotally_server.store.ledger import Head, Ledger
from cotally_server.store.locations import open_database
from cotally_server.store.session import Reader
from cotally_server.store.sqlite.folder import Folder
from cotally_server.store.sqlite.opening import FILE_NAME, format_of, sync
from cotally_server.store.sqlite.schema import FORMAT_VERSION
from cotally_server.store.sqlite.store import SqliteStore, reading
from cotally_server.store.store import Store
from cotally_server.store.writable_ledger import save_replies


def back_up(store: str | Path, file: Path) -> list[Head]:
    """Returns the heads of the datasets, which are all of one moment."""
    if file.exists():
        raise StartError(f"{file} exists. Give the backup another name, or remove that file.")
    with _reading(store) as source:
        return _copy_to_file(source, file)


def restore(file: Path, store: str | Path) -> list[Head]:
    with _reading_file(file) as source:
        if isinstance(store, str):
            with closing(open_database(store, file.parent)) as target:
                return _copy(source, target)
        with closing(Folder(store)):
            if any(store.glob(f"{FILE_NAME}*")):
                raise StartError(f"{store} holds a store already. Restore to an empty folder.")
            return _copy_to_file(source, store / FILE_NAME)


@contextmanager
def _reading(store: str | Path) -> Iterator[Reader]:
    if isinstance(store, str):
        with (
            closing(open_database(store, Path(), may_create=False)) as database,
            database.reading() as reader,
        ):
            yield reader
    elif (store / FILE_NAME).exists():
        with _reading_file(store / FILE_NAME) as reader:
            yield reader
    else:
        raise StartError(f"There is no store in {store}. Give the server's --data-dir or --store.")


@contextmanager
def _reading_file(file: Path) -> Iterator[Reader]:
    try:
        if (version := format_of(file)) < FORMAT_VERSION:
            raise StartError(
                f"{file} has format {version}. To upgrade it, start a server on a folder that "
                f"holds it as {FILE_NAME}."
            )
        with reading(file) as reader:
            yield reader
    except sqlite3.Error as error:
        raise StartError(f"{file} can't be read: {error}.") from None


def _copy_to_file(source: Reader, file: Path) -> list[Head]:
    """It has its name only once it is whole."""
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".cotally-") as name:
        with closing(SqliteStore(Path(name), durable=False)) as target:
            heads = _copy(source, target)
        with closing(sqlite3.connect(copy := Path(name, FILE_NAME))) as sql:
            sql.execute("PRAGMA journal_mode = DELETE")  # so that reading it needs no other file
        sync(copy)
        copy.replace(file)
    sync(file.parent)
    return heads


def _copy(source: Reader, target: Store) -> list[Head]:
    heads = []
    with target.session() as session:
        # This makes a second restore wait, so that it finds the first one's datasets.
        session.change(
            "UPDATE secrets SET customer_key = ?, checksum = ?",
            sealed(contents.customer_key(source.query)),
        )
        if session.query("SELECT 1 FROM datasets WHERE is_listed = 1 LIMIT 1"):
            raise StartError("That store holds datasets. Drop them, or restore to an empty one.")
        session.change("DELETE FROM requests")
        for key in contents.dataset_keys(source.query):
            ledger = Ledger(source, key, contents.name_of(source.query, key))
            if head := ledger.head():
                ledger.view_at(head)
                target.new_ledger(session, head.name).copy(ledger, head)
                heads.append(head)
        for replies in contents.replies(source.query):
            save_replies(session, replies)
        session.commit()
    return heads
