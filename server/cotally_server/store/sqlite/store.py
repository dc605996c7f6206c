"""The SQLite file as a store: opening it, reading it beside its writers, and its upkeep."""

import contextlib
import itertools
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from cotally_server.errors import DamagedError, ServiceError, StartError, disk_full
from cotally_server.store import contents
from cotally_server.store.checksums import Row
from cotally_server.store.session import Reader, Session
from cotally_server.store.sqlite.connection import (
    SqliteSession,
    connect,
    for_caller,
    is_out_of_space,
)
from cotally_server.store.sqlite.folder import Folder
from cotally_server.store.sqlite.opening import FILE_NAME, open_file, store_damaged
from cotally_server.store.sqlite.schema import SQLITE
from cotally_server.store.staged import PartsInFiles
from cotally_server.store.store import Store
from cotally_server.store.writable_ledger import WritableLedger

_SECONDS_BETWEEN_ERASURES = 10


class SqliteStore(Store):
    def __init__(self, folder: Path, durable: bool = True) -> None:
        self.folder, self.staged = folder, PartsInFiles(folder)
        self._next_erasure = 0.0
        with ExitStack() as stack:
            try:
                self._folder = stack.enter_context(closing(Folder(folder)))
                try:
                    self._shared = open_file(self._folder, durable)
                except sqlite3.Error as error:
                    if not is_out_of_space(error):
                        raise
                    self._folder.release_reserve()
                    self._shared = open_file(self._folder, durable)
                stack.callback(self._shared.sql.close)
                self._customer_key = contents.customer_key(self.session().query)
                self._keys = contents.dataset_keys(self.session().query)
            except (OSError, sqlite3.Error, ServiceError, UnicodeError) as error:
                if isinstance(for_caller(error, ""), DamagedError | UnicodeError):
                    raise store_damaged(folder, "SQLite can't read its file") from error
                cause = str(error).rstrip(".")
                raise StartError(f"The store in {folder} can't be opened: {cause}.") from error
            self._new_keys = itertools.count(max(self._keys, default=0) + 1)
            self._folder.take_reserve()
            self._open = stack.pop_all()

    @property
    def commits(self) -> int:
        return self._shared.commits

    @property
    def customer_key(self) -> bytes:
        return self._customer_key

    @property
    def is_short_of_room(self) -> bool:
        return not self._folder.has_reserve

    def require_room(self) -> None:
        if self.is_short_of_room and not self._folder.take_reserve():
            raise disk_full()

    def regain_room(self) -> None:
        self.finish_erasing()
        while self.is_short_of_room and self._shrink():
            pass
        self.finish_erasing()
        self._folder.take_reserve()

    def session(self, dataset: str = "") -> SqliteSession:
        return SqliteSession(self._shared, dataset)

    def ledgers(self) -> list[WritableLedger]:
        return [self.ledger(key, contents.name_of(self.session().query, key)) for key in self._keys]

    def new_key(self, session: Session) -> int:
        return next(self._new_keys)

    def reading(self, dataset: str = "") -> AbstractContextManager[Reader]:
        return reading(self.folder / FILE_NAME, dataset)

    def tidy(self, may_go_on: Callable[[], bool]) -> None:
        if self.is_short_of_room:
            self.regain_room()
        elif time.monotonic() > self._next_erasure:
            self._next_erasure = time.monotonic() + _SECONDS_BETWEEN_ERASURES
            self.finish_erasing()
        while may_go_on() and time.monotonic() < self._next_erasure and self._shrink():
            pass

    def finish_erasing(self) -> None:
        """Wipes deleted rows from the log and the file, unless a reader can still see them."""
        self.session().run(self._shared.empty_log)

    def close(self) -> None:
        self._open.close()

    def _shrink(self) -> bool:
        """Gives some unused pages back to the disk, if they are half the file or it is full."""
        session = self.session()
        free, pages = (session.query(f"PRAGMA {n}_count")[0][0] for n in ("freelist", "page"))
        tolerated = 2 * self._shared.commit_pages + pages // 2
        if free <= (0 if self.is_short_of_room else tolerated):
            return False
        session.run(lambda: self._shared.vacuum(session.step_pages))
        return True


@contextmanager
def reading(path: Path, dataset: str = "") -> Iterator[Reader]:
    """It needs no lock, so a server may be writing."""

    def query(statement: str, values: Sequence[Any] = ()) -> list[Row]:
        try:
            return sql.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise for_caller(error, dataset) from None

    with closing(connect(path)) as sql:
        query("BEGIN")
        try:
            yield Reader(query, SQLITE)
        finally:
            # It may have let the log grow, and the next write would have to move all that.
            with contextlib.suppress(sqlite3.Error):
                sql.executescript("COMMIT; PRAGMA wal_checkpoint(PASSIVE)")
