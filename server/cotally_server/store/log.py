"""The log of writes, by which servers that share a store follow each other."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import Int32Array
from cotally_server.store.checksums import Row
from cotally_server.store.ledger import Head
from cotally_server.store.packing import pack, unpack
from cotally_server.store.records import Records
from cotally_server.store.session import Session
from cotally_server.trees.details import Details

_BYTES_IN_A_PIECE = 2**22
_ROWS_ALWAYS_LOGGED = 2**14


class Latest(NamedTuple):
    """Which dataset has a name, and how far it has got."""

    key: int
    revision: int


class Change(NamedTuple):
    """Some transactions that a write adds (1) or removes (-1)."""

    sign: int
    records: Records
    names: dict[int, tuple[Int32Array, Texts]]  # by vocabulary: the ids that it brings into use


class Piece(NamedTuple):
    """A row of the log."""

    revision: int
    number: int  # from 0, within its write
    head: Head | None  # which the write's last piece has
    changes: list[Change]

    @staticmethod
    def of(row: Row) -> "Piece":
        revision, number, data = row
        head, changes = unpack(data)
        return Piece(revision, number, head and Head(*head), list(map(_change_of, changes)))


class Log(ABC):
    """It keeps the latest writes only. A server that it has left behind reads the dataset anew."""

    @abstractmethod
    def lock(self, session: Session, name: str, check: Callable[[], object]) -> Latest | None:
        """Keeps every other server from writing to the name, until the session ends.

        While it waits, it calls `check` now and then.
        """

    @abstractmethod
    def latest(self, name: str) -> Latest | None: ...

    @abstractmethod
    def all_latest(self, recent_only: bool = False) -> dict[str, Latest]:
        """`recent_only` leaves out those that weren't written to in the last few seconds."""

    @abstractmethod
    def pieces_after(self, session: Session, key: int, revision: int) -> Iterator[Piece]:
        """In order. Any may be missing."""

    @abstractmethod
    def append(self, session: Session, row: Row, head: Head | None = None) -> None:
        """The dataset's key, the revision, the piece's number and its data. A head ends a write."""

    @abstractmethod
    def unlist(self, session: Session, name: str) -> None: ...


class LogEntry:
    """One write, on its way to the log."""

    def __init__(self, log: Log, session: Session, key: int, before: Head) -> None:
        self._log, self._session, self._key = log, session, key
        self._revision, self._number = before.revision + 1, 0
        self._changes: list[object] = []
        self._bytes = 0
        # Past this, reading the whole dataset is as quick as following the write.
        self._rows_left = max(before.transactions, _ROWS_ALWAYS_LOGGED)

    def add(self, change: Change) -> None:
        self._rows_left -= change.records.n
        if self._rows_left < 0:  # it leaves a gap
            self._number, self._changes = self._number + 1, []
            return
        if self._bytes > _BYTES_IN_A_PIECE:
            self.append(None)
        sign, records, names = change
        details = records.details.customers, list(records.details.attributes.items())
        named = [(number, ids, texts.data) for number, (ids, texts) in names.items()]
        self._changes.append((sign, *records[:4], *details, named))
        self._bytes += records.nbytes

    def append(self, head: Head | None) -> None:
        """Its next piece. A head makes that the last."""
        revision = head.revision if head else self._revision
        row = self._key, revision, self._number, pack((head, self._changes))
        self._log.append(self._session, row, head)
        self._number, self._changes, self._bytes = self._number + 1, [], 0


def _change_of(fields: Row) -> Change:
    sign, rows, serials, times, has_id, customers, attributes, names = fields
    records = Records(Rows(*rows), serials, times, has_id, Details(customers, dict(attributes)))
    return Change(sign, records, {number: (ids, Texts(data)) for number, ids, data in names})
