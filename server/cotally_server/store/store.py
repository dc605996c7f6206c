"""The store as a whole: its datasets, the replies kept for retries, and its upkeep."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from cotally_server.errors import DamagedError, ServiceError, StartError, quoted
from cotally_server.store.connection import Session, connect, for_caller, is_out_of_space
from cotally_server.store.folder import Folder, disk_full
from cotally_server.store.ledger import OWN_NAME, Head, Ledger
from cotally_server.store.opening import FILE_NAME, open_file, store_damaged
from cotally_server.store.schema import Row, is_intact
from cotally_server.store.writable_ledger import WritableLedger

_REPLIES_IN_A_STEP = 256
_TOLERATED_FREE_PAGES = 1024


class Store:
    """Any thread may use it, with a session of its own."""

    def __init__(self, folder: Path, durable: bool = True) -> None:
        self.folder = folder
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
                self.customer_key = self._read_customer_key()
                self._keys = self._read_keys()
            except (OSError, sqlite3.Error, ServiceError, UnicodeError) as error:
                if isinstance(for_caller(error, ""), DamagedError | UnicodeError):
                    raise store_damaged(folder, "SQLite can't read its file") from error
                cause = str(error).rstrip(".")
                raise StartError(f"The store in {folder} can't be opened: {cause}.") from error
            self._new_keys = itertools.count(max(self._keys, default=0) + 1)
            self._folder.take_reserve()
            self.close = stack.pop_all().close

    @property
    def is_short_of_room(self) -> bool:
        """Then only writes that make room are taken."""
        return not self._folder.has_reserve

    @property
    def commits(self) -> int:
        return self._shared.commits

    def require_room(self) -> None:
        if self.is_short_of_room and not self._folder.take_reserve():
            raise disk_full()

    def session(self, dataset: str = "") -> Session:
        return Session(self._shared, dataset)

    def ledgers(self) -> list[WritableLedger]:
        """Those that it was opened with, which includes unlisted and damaged ones."""
        names = {key: self._name_of(key) for key in self._keys}
        return [WritableLedger(self.session(name), key, name) for key, name in names.items()]

    def new_ledger(self, session: Session, name: str) -> WritableLedger:
        return WritableLedger(session, next(self._new_keys), name)

    @contextmanager
    def snapshot(self, of: Ledger) -> Iterator[tuple[Ledger, Head | None]]:
        """A dataset as it is committed now, however long it is read for."""

        def query(statement: str, values: Sequence[Any] = ()) -> list[Row]:
            try:
                return sql.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                raise for_caller(error, of.name) from None

        with closing(connect(self.folder / FILE_NAME)) as sql:
            query("BEGIN")
            ledger = Ledger(query, of.key, of.name)
            is_swept = not query("SELECT 1 FROM datasets WHERE key = ?", (of.key,))
            if head := None if is_swept else ledger.head():
                ledger.view_at(head)
            try:
                yield ledger, head
            finally:
                # It may have let the log grow, and the next write would have to move all that.
                with contextlib.suppress(sqlite3.Error):
                    sql.executescript("COMMIT; PRAGMA wal_checkpoint(PASSIVE)")

    def reply_to(self, session: Session, request_id: str) -> tuple[bytes, str] | None:
        """The digest of the request that had this id, and its reply."""
        query = "SELECT id, digest, reply, checksum FROM requests WHERE id = ?"
        if not (found := session.query(query, (request_id,))):
            return None
        if not is_intact(found[0]):
            raise DamagedError(
                f"A write with the request_id {quoted(request_id)} was made, but the store's copy "
                "of its reply is damaged."
            )
        return found[0][1], found[0][2]

    def forget_replies(self, before: int) -> None:
        session, old = self.session(), "SELECT rowid FROM requests WHERE time < ? LIMIT"
        while session.query(f"{old} 1", (before,)):
            query = f"DELETE FROM requests WHERE rowid IN ({old} {_REPLIES_IN_A_STEP})"
            session.change(query, (before,), _REPLIES_IN_A_STEP)
        session.commit()

    def shrink(self) -> bool:
        """Gives some unused pages back to the disk, if they are half the file or it is full."""
        session = self.session()
        free, pages = (session.query(f"PRAGMA {n}_count")[0][0] for n in ("freelist", "page"))
        if free <= (0 if self.is_short_of_room else _TOLERATED_FREE_PAGES + pages // 2):
            return False
        session.run(lambda: self._shared.vacuum(session.step_pages))
        return True

    def finish_erasing(self) -> None:
        """Wipes deleted rows from the log and the file, unless a snapshot can still see them."""
        self.session().run(self._shared.empty_log)

    def regain_room(self) -> None:
        self.finish_erasing()
        while self.is_short_of_room and self.shrink():
            pass
        self.finish_erasing()
        self._folder.take_reserve()

    def _read_customer_key(self) -> bytes:
        for row in filter(is_intact, self.session().query("SELECT * FROM secrets")):
            key: bytes = row[0]
            return key
        raise store_damaged(self.folder, "its key fails its checksum")

    def _read_keys(self) -> list[int]:
        """A dataset whose own row is lost is still known by its name."""
        query = "SELECT key FROM datasets UNION SELECT dataset FROM names WHERE vocabulary = ?"
        return [key for (key,) in self.session().query(query, (OWN_NAME,)) if isinstance(key, int)]

    def _name_of(self, key: int) -> str:
        for page in range(2):
            query = "SELECT dataset, vocabulary, page, data, checksum FROM names WHERE "
            query += "dataset = ? AND vocabulary = ? AND page = ?"
            with contextlib.suppress(DamagedError):
                for row in filter(is_intact, self.session().query(query, (key, OWN_NAME, page))):
                    return str(row[3][:-1].decode())
        return f"damaged-{key}"
