"""Writing one dataset's part of the store, in short steps that are invisible until the last.

Added transactions have serials that the stored head hasn't reached, and removed ones are only
listed, under a revision that it hasn't reached. So saving the head makes the whole write at once.
A session that is one transaction needs no list, and erases what it removes as it goes.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from cotally_server.arrays.texts import TERMINATOR
from cotally_server.arrays.types import BoolArray, Int64Array
from cotally_server.errors import damaged, request_id_reused
from cotally_server.store.checksums import Row, sealed
from cotally_server.store.id_keys import id_keys
from cotally_server.store.ledger import (
    NAMES_IN_A_PAGE,
    OWN_NAME,
    Head,
    Ledger,
    Reply,
    are_among,
    chunks,
    listed,
)
from cotally_server.store.log import Log, LogEntry
from cotally_server.store.name_ids import ids_in
from cotally_server.store.records import SERIALS_IN_A_BLOCK, Block, Records, decode, encode
from cotally_server.store.session import Reader, Session

_SERIALS_IN_A_REMOVAL = 2**14
_ROWS_IN_A_STATEMENT = 64
_PAGE_BYTES = 4096
# In a step. Ids at random each change a page, but ones that count up share it, as do a load's many.
_IDS_ADDED_TO_A_PAGE, _IDS_ERASED_FROM_A_PAGE = 8, 3
# Of each table: its unique columns, and the others.
_COLUMNS = {
    "datasets": ("key", "is_listed", *Head._fields[1:]),
    "names": ("dataset, vocabulary, page", "padding", "data"),
    "blocks": ("dataset, number", "padding", *Block._fields[1:]),
    "removals": ("dataset, revision, first_serial", "serials"),
    "loads": ("dataset, fingerprint", "first_serial", "stop_serial"),
}
_UPSERTS = {
    table: f"ON CONFLICT ({unique}) DO UPDATE SET "
    + ", ".join(f"{column} = excluded.{column}" for column in (*others, "checksum"))
    for table, (unique, *others) in _COLUMNS.items()
}


class WritableLedger(Ledger):
    """For one thread at a time, between its `join` and its session's commit."""

    def __init__(self, session: Session, key: int, name: str, log: Log | None = None) -> None:
        super().__init__(
            Reader(lambda *query: self._session.query(*query), session.dialect), key, name
        )
        self._session, self._log = session, log
        self._is_in_doubt = True
        self._purged = range(0)  # since the loads were last looked at
        self.entry: LogEntry | None = None  # for the write in progress, if other servers follow

    @property
    def is_in_doubt(self) -> bool:
        """Whether the store may hold more than the head, or less than was written."""
        return self._is_in_doubt and not self._session.is_atomic

    @property
    def removed(self) -> int:
        """How many transactions are listed as removed, and wait for `purge`."""
        return len(self._removed)

    def create(self, head: Head) -> None:
        """The dataset is unlisted until its first head is saved."""
        self._save("datasets", [self._head_row(None)])
        self.save_names(OWN_NAME, [(page, [head.name.encode()]) for page in range(2)])
        self._is_in_doubt = False
        self.join(self._session, head)

    def copy(self, source: Ledger, head: Head) -> None:
        self.create(head)
        is_named = {}
        for vocabulary in source.vocabularies():
            self.save_vocabulary(vocabulary, names := source.names(vocabulary))
            is_named[vocabulary] = np.array([*map(bool, names), False])
        for records in filter(lambda records: records.n, source.checked_scan(head)):
            for vocabulary, ids in ids_in(records).items():
                if not is_named.get(vocabulary, np.zeros(1)).take(ids, mode="clip").all():
                    raise damaged(head.name, "some of its names are missing")
            self.append(records)
        for fingerprint, first, stop in source.loads():
            self.save_load(fingerprint, range(first, stop))
        self.save_head(head)

    def join(self, session: Session, head: Head | None) -> None:
        """Given a head, it gets ready for a write, and clears what any failed one has left."""
        self._is_in_doubt |= self._session.error is not None
        self._session = session
        if head:
            if self.is_in_doubt:
                self._discard_after(head)
            self._is_in_doubt, self._next_serial = False, head.next_serial
            self.entry = LogEntry(self._log, session, self.key, head) if self._log else None

    def save_head(self, head: Head | None, reply: Reply | None = None) -> None:
        """None drops the dataset, whose rows are then for `sweep`."""
        with self._session.step(pages=4) as execute:
            if is_new := not reply or execute(*_insertion([reply])):
                execute(*_upsert("datasets", [self._head_row(head)]))
        if reply and not is_new:  # a write to another dataset has taken the id meanwhile
            raise request_id_reused(reply.request_id)
        if head and self.entry:
            self.entry.append(head)
        elif self._log:
            self._log.unlist(self._session, self.name)
        self._is_in_doubt = False

    def save_vocabulary(self, vocabulary: int, names: list[bytes]) -> None:
        firsts = range(0, len(names), NAMES_IN_A_PAGE)
        self.save_names(vocabulary, enumerate(names[at : at + NAMES_IN_A_PAGE] for at in firsts))

    def save_names(self, vocabulary: int, pages: Iterable[tuple[int, Sequence[bytes]]]) -> None:
        emptied = []

        def rows() -> Iterator[Row]:
            for page, names in pages:
                if any(names):
                    data = TERMINATOR.join([*names, b""])
                    yield self._dialect.padding([data]), *sealed(self.key, vocabulary, page, data)
                else:
                    emptied.append(page)

        self._save("names", rows())
        self._delete("names", f"vocabulary = {vocabulary} AND page", np.array(emptied))

    def save_load(self, fingerprint: str, serials: range) -> None:
        self._save("loads", [sealed(self.key, fingerprint, serials.start, serials.stop)])

    def append(self, records: Records) -> None:
        """Adds some transactions, whose serials are above all others."""
        self._is_in_doubt, self._next_serial = True, int(records.serials[-1]) + 1
        blocks = encode(records)
        for last in self._blocks("AND number = ?", blocks[0].number):
            blocks[0] = last.followed_by(blocks[0])
        self._save_blocks(blocks)
        self._index_ids(
            f"INSERT INTO ids {self._dialect.id_entries}", records, _IDS_ADDED_TO_A_PAGE
        )

    def remove(self, serials: Int64Array, revision: int) -> Iterator[Records]:
        """Yields the transactions in pieces, by serial."""
        self._is_in_doubt, serials, found = True, np.sort(serials), 0
        for blocks in self._blocks_of(serials):
            records = self._live(blocks)
            chosen = are_among(records.serials, serials)
            if self._session.is_atomic:
                self._erase(blocks, records, chosen)
            found += int(np.count_nonzero(chosen))
            yield records.take(chosen)
        if found != len(serials):
            raise damaged(self.name, "some of its transactions are missing")
        if self._session.is_atomic:
            self._forget_emptied_loads(serials)
            return
        rows = (
            sealed(self.key, revision, int(some[0]), _compressed(some))
            for some in chunks(serials, _SERIALS_IN_A_REMOVAL)
        )
        self._save("removals", rows)
        self._removed = np.insert(self._removed, self._removed.searchsorted(serials), serials)

    def purge(self) -> None:
        """Takes some of what is listed as removed out of its blocks. No write may be unfinished."""
        order = "ORDER BY revision, first_serial LIMIT"
        most = 2 if self.removed > 2 * _SERIALS_IN_A_REMOVAL else 256
        if not self.removed or not (removals := self._removals(f"{order} {most}")):
            return
        serials = np.sort(np.concatenate([serials for *_, serials in removals]))
        for blocks in self._blocks_of(serials):
            records = decode(blocks := sorted(blocks))
            self._erase(blocks, records, are_among(records.serials, serials))
        query = "DELETE FROM removals WHERE dataset = ? AND (revision, first_serial) <= (?, ?)"
        self._session.change(query, (self.key, *removals[-1][:2]))
        self._removed = np.delete(self._removed, self._removed.searchsorted(serials))
        self._forget_emptied_loads(serials)

    def sweep(self, session: Session) -> bool:
        """Deletes some of an unlisted dataset's rows, and says whether any may be left."""
        self._session, pages = session, session.step_pages
        # Not if the commit that made it went through after all, unknown to its writer.
        if not self._query("SELECT 1 FROM datasets WHERE key = ? AND is_listed = 0", (self.key,)):
            return False
        for table, columns, limit in (
            ("blocks", "dataset, number", pages // 2),
            ("ids", "dataset, key, serial", pages * 32),
            ("removals", "dataset, revision, first_serial", pages // 2),
            ("loads", "dataset, fingerprint", pages * 32),
            ("names", "dataset, vocabulary, page", pages // 2),
        ):
            some = f"SELECT {columns} FROM {table} WHERE dataset = ? LIMIT {limit + 1}"
            query = f"DELETE FROM {table} WHERE ({columns}) IN ({some})"
            if self._has_rows(table):
                self._session.change(query, (self.key,), pages)
                return True
        self._session.change("DELETE FROM datasets WHERE key = ?", (self.key,))
        return False

    def _discard_after(self, head: Head) -> None:
        first = head.next_serial
        for blocks in self._blocks_from(first // SERIALS_IN_A_BLOCK):
            records = decode(blocks)
            if (unfinished := records.serials >= first).any():
                self._erase(blocks, records, unfinished)
        for table, condition, value in (
            ("removals", "revision > ?", head.revision),
            ("loads", "stop_serial > ?", first),
        ):
            if self._has_rows(table, f"AND {condition}", value):
                query = f"DELETE FROM {table} WHERE dataset = ? AND {condition}"
                self._session.change(query, (self.key, value))
        self.view_at(head)

    def _has_rows(self, table: str, rest: str = "", *values: object) -> bool:
        query = f"SELECT 1 FROM {table} WHERE dataset = ? {rest} LIMIT 1"
        return bool(self._query(query, (self.key, *values)))

    def _erase(self, blocks: list[Block], records: Records, chosen: BoolArray) -> None:
        """The index goes first, since after a crash only the blocks could say what it holds."""
        query = f"DELETE FROM ids WHERE (dataset, key, serial) IN ({self._dialect.id_entries})"
        self._index_ids(query, records.take(chosen), _IDS_ERASED_FROM_A_PAGE)
        self._save_blocks(kept := encode(records.take(~chosen)))
        emptied = {each.number for each in blocks} - {each.number for each in kept}
        self._delete("blocks", "number", np.array(sorted(emptied)))

    def _delete(self, table: str, column: str, values: Int64Array) -> None:
        for some in chunks(values, self._session.step_pages // 2 + 1):
            query = f"DELETE FROM {table} WHERE dataset = ? AND {column} {self._dialect.listed}"
            self._session.change(query, (self.key, listed(some)), 2 * len(some))

    def _forget_emptied_loads(self, erased: Int64Array) -> None:
        """Only once nothing is listed as removed, since it would have to read past all that."""
        ends = [int(erased[0]), int(erased[-1]), *self._purged[:1], *self._purged[-1:]]
        self._purged = purged = range(min(ends), max(ends) + 1)
        if self.removed:
            return
        self._purged = range(0)
        rest = "AND stop_serial > ? AND first_serial < ?"
        for fingerprint, first, stop in self.loads(rest, purged.start, purged.stop):
            if not self._has_any(first, stop):
                query = "DELETE FROM loads WHERE dataset = ? AND fingerprint = ?"
                self._session.change(query, (self.key, fingerprint))

    def _index_ids(self, statement: str, records: Records, in_a_page: int) -> None:
        if not records.ids.n:
            return
        keys, serials = id_keys(records.ids), records.serials[records.has_id]
        for some in chunks(np.argsort(keys), self._session.step_pages * in_a_page):
            pairs = listed(np.column_stack([keys[some], serials[some]]))
            self._session.change(statement, (self.key, pairs), len(some) // in_a_page + 1)

    def _padding(self, block: Block) -> bytes:
        """Item numbers and times say nothing of anyone once the names are gone."""
        return self._dialect.padding(block[2:]) if block.details or block.ids else b""

    def _save_blocks(self, blocks: Iterable[Block]) -> None:
        self._save(
            "blocks", ((self._padding(block), *sealed(self.key, *block)) for block in blocks)
        )

    def _save(self, table: str, rows: Iterable[Row]) -> None:
        """Many rows in a statement, since each statement must get the GIL back."""
        some: list[Row] = []
        size, most = 0, self._session.step_pages * _PAGE_BYTES
        for row in rows:
            some.append(row)
            size += sum(len(value) for value in row if type(value) is bytes)
            if size >= most or len(some) == _ROWS_IN_A_STATEMENT:
                self._session.change(*_upsert(table, some), _pages(size, len(some)))
                some, size = [], 0
        if some:
            self._session.change(*_upsert(table, some), _pages(size, len(some)))

    def _head_row(self, head: Head | None) -> Row:
        _, uid, folded, *numbers = head or Head("", "", False)
        return sealed(self.key, int(head is not None), uid, int(folded), *numbers)


def save_replies(session: Session, replies: list[Reply]) -> None:
    if replies:
        session.change(*_insertion(replies), len(replies))


def _insertion(replies: list[Reply]) -> tuple[str, list[object]]:
    return _upsert("requests", [(*sealed(*reply[:3]), reply.time) for reply in replies])


def _upsert(table: str, rows: list[Row]) -> tuple[str, list[object]]:
    values = ", ".join([f"(?{', ?' * (len(rows[0]) - 1)})"] * len(rows))
    conflict = _UPSERTS.get(table, "ON CONFLICT DO NOTHING")
    return f"INSERT INTO {table} VALUES {values} {conflict}", list(chain.from_iterable(rows))


def _pages(size: int, rows: int) -> int:
    return max(size // _PAGE_BYTES, rows // 2) + 1


def _compressed(serials: Int64Array) -> bytes:
    return zlib.compress(np.diff(serials, prepend=0).astype("<i8").tobytes(), 1)
