"""Reading one dataset's part of the store. Every row is checked as it is read."""

import json
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.texts import TERMINATOR, Texts
from cotally_server.arrays.types import AnyArray, BoolArray, Int64Array
from cotally_server.errors import damaged
from cotally_server.store.checksums import Row, is_intact
from cotally_server.store.id_keys import id_keys
from cotally_server.store.records import SERIALS_IN_A_BLOCK, Block, Records, decode
from cotally_server.store.session import Reader

NAMES_IN_A_PAGE = 256
OWN_NAME = -1  # the vocabulary that holds the dataset's name, once in each of two pages
BLOCK = "number, oldest, data, details, ids"
NO_SERIALS = np.empty(0, np.int64)

_ROWS_IN_A_QUERY, _KEYS_IN_A_QUERY = 64, 2048
_BYTES_IN_A_PIECE = 2**21
_LOW_BITS = 2**31 - 1  # so that SQLite's sums of them don't overflow


class Head(NamedTuple):
    """What a dataset is at one revision. Saving it makes a write visible."""

    name: str
    uid: str
    folded: bool
    revision: int = 0
    transactions: int = 0
    next_serial: int = 0
    max_transactions: int = 0  # 0 means any number
    max_age: int = 0  # in microseconds; 0 means any age


class Reply(NamedTuple):
    """What a write answered, for when it is repeated."""

    request_id: str
    digest: bytes  # of the request
    text: str
    time: int


class Ledger:
    """It passes over what an unfinished write has stored, and over what is listed as removed."""

    def __init__(self, reader: Reader, key: int, name: str) -> None:
        self.key, self.name = key, name
        self._query, self._dialect = reader
        self._next_serial = 0
        self._removed = NO_SERIALS  # sorted

    @property
    def is_swept(self) -> bool:
        return not self._query("SELECT 1 FROM datasets WHERE key = ?", (self.key,))

    def head(self) -> Head | None:
        """None if the dataset is dropped, or not yet made."""
        rows = self._query("SELECT * FROM datasets WHERE key = ?", (self.key,))
        if not (rows and is_intact(rows[0])):
            raise damaged(self.name, "the record of its revision is wrong or missing")
        _, is_listed, uid, folded, *numbers, _ = rows[0]
        return Head(self.name, uid, bool(folded), *numbers) if is_listed else None

    def view_at(self, head: Head) -> None:
        """To be called before any transaction is read."""
        rows = self._removals("AND revision <= ?", head.revision)
        self._removed = np.sort(np.concatenate([NO_SERIALS, *(serials for *_, serials in rows)]))
        self._next_serial = head.next_serial

    def names(self, vocabulary: int) -> list[bytes]:
        """By id. An id that is not in use has an empty name."""
        names: list[bytes] = []
        for _, page, data in self._select(
            "vocabulary, page, data", "names", "AND vocabulary = ? ORDER BY page", vocabulary
        ):
            names += [b""] * (page * NAMES_IN_A_PAGE - len(names)) + data.split(TERMINATOR)[:-1]
        return names

    def vocabularies(self) -> list[int]:
        query = "SELECT DISTINCT vocabulary FROM names WHERE dataset = ? AND vocabulary >= 0"
        return [number for (number,) in self._query(query, (self.key,))]

    def scan(self, piece_bytes: int = _BYTES_IN_A_PIECE) -> Iterator[Records]:
        return map(self._live, _in_pieces(self._blocks_from(0), piece_bytes))

    def checked_scan(self, head: Head) -> Iterator[Records]:
        """At its end, it compares what it has found with the head, and with the indexes."""
        transactions, ids, ages = 0, np.zeros(2, np.int64), np.zeros(2, np.int64)
        for blocks in _in_pieces(self._blocks_from(0), _BYTES_IN_A_PIECE):
            records = self._live(blocks)
            transactions += records.n
            ids += _tally(id_keys(records.ids), records.serials[records.has_id])
            ages += _tally(*np.array([block[:2] for block in blocks]).T)
            yield records
        if transactions != head.transactions:
            found = (
                f"{head.transactions:,} transactions are recorded, but {transactions:,} are there"
            )
            raise damaged(self.name, found)
        rest = f"AND serial < ? AND NOT serial {self._dialect.listed}"
        live = rest, self._next_serial, listed(self._removed)
        if self._tally_of("key", "serial", "ids", *live) != ids.tolist():
            raise damaged(self.name, "the index of its ids is wrong")
        if self._tally_of("number", "oldest", self._dialect.blocks_by_age) != ages.tolist():
            raise damaged(self.name, "the index of its times is wrong")
        self.loads()

    def fetch(self, serials: Int64Array) -> Iterator[Records]:
        """Those of these sorted serials that it has, in pieces."""
        for blocks in self._blocks_of(serials):
            records = self._live(blocks)
            yield records.take(are_among(records.serials, serials))

    def serials_of(self, ids: Texts) -> Int64Array:
        """-1 for an id that it doesn't have."""
        joined, is_listed = self._dialect.joined_serials, self._dialect.listed
        query = f"SELECT {joined} FROM ids WHERE dataset = ? AND key {is_listed}"
        found = [
            np.fromstring(
                self._query(query, (self.key, listed(keys)))[0][0] or "", np.int64, sep=","
            )
            for keys in chunks(np.sort(id_keys(ids)), _KEYS_IN_A_QUERY)
        ]
        if not any(map(len, found)):
            return np.full(ids.n, -1)
        known, serials = RowBag(), []
        for records in self.fetch(np.sort(np.concatenate(found))):  # other ids may share a key
            known.add(records.ids.words)
            serials.append(records.serials[records.has_id])
        chosen: Int64Array = np.concatenate([*serials, [-1]])[known.find(ids.words)]
        return chosen

    def earliest_time(self) -> int | None:
        """It may be that of a transaction which is listed as removed."""
        query = "SELECT min(oldest) FROM blocks WHERE dataset = ?"
        earliest: int | None = self._query(query, (self.key,))[0][0]
        return earliest

    def has_any_before(self, time: int) -> bool:
        return any((self._live(each).times < time).any() for each in self._blocks_by_age(time, 1))

    def before(self, time: int) -> Int64Array:
        pieces = map(self._live, _in_pieces(self._blocks_by_age(time), _BYTES_IN_A_PIECE))
        return np.concatenate([NO_SERIALS, *(each.serials[each.times < time] for each in pieces)])

    def oldest(self, n: int) -> Int64Array:
        """The first n serials, by time and then by arrival."""
        times, serials, found, enough = [NO_SERIALS], [NO_SERIALS], 0, n
        for blocks in self._blocks_by_age(2**62, n // SERIALS_IN_A_BLOCK + 2):
            records = self._live(blocks)
            times.append(records.times)
            serials.append(records.serials)
            if (found := found + records.n) >= enough:
                times, serials = ([each] for each in _earliest(times, serials, n))
                found, enough = n, n + n // 4
                number, oldest, *_ = blocks[-1]
                if (times[0][-1], serials[0][-1] // SERIALS_IN_A_BLOCK) <= (oldest, number):
                    return serials[0]
        return _earliest(times, serials, n)[1]

    def loads(self, rest: str = "", *values: object) -> list[Row]:
        return self._select("fingerprint, first_serial, stop_serial", "loads", rest, *values)

    def has_load(self, fingerprint: str) -> bool:
        """Whether any of its transactions is left."""
        loads = self.loads("AND fingerprint = ?", fingerprint)
        return any(self._has_any(first, stop) for _, first, stop in loads)

    def _has_any(self, first: int, stop: int) -> bool:
        for blocks in self._blocks_from(first // SERIALS_IN_A_BLOCK, 2):
            serials = self._live(blocks).serials
            if ((serials >= first) & (serials < stop)).any():
                return True
            if blocks[-1].number >= stop // SERIALS_IN_A_BLOCK:
                break
        return False

    def _live(self, blocks: list[Block]) -> Records:
        records = decode(sorted(blocks))
        if records.n and records.serials[-1] >= self._next_serial:
            records = records.take(records.serials < self._next_serial)
        if len(self._removed):
            records = records.take(~are_among(records.serials, self._removed))
        return records

    def _blocks_from(self, number: int, limit: int = _ROWS_IN_A_QUERY) -> Iterator[list[Block]]:
        while blocks := self._blocks("AND number >= ? ORDER BY number LIMIT ?", number, limit):
            yield blocks
            if blocks[-1].number < number:  # or it would never end
                raise damaged(self.name, "its blocks are out of order")
            number, limit = blocks[-1].number + 1, min(2 * limit, _ROWS_IN_A_QUERY)

    def _blocks_by_age(self, before: int, limit: int = _ROWS_IN_A_QUERY) -> Iterator[list[Block]]:
        # In two steps: SQLite would seek by time alone, and a load's blocks all have one time.
        equal = "AND oldest = ? AND number > ? ORDER BY number LIMIT ?"
        later = "AND oldest > ? AND oldest < ? ORDER BY oldest, number LIMIT ?"
        limit, source = min(limit, _ROWS_IN_A_QUERY), self._dialect.blocks_by_age
        blocks = self._blocks(later, -(2**63), before, limit, source=source)
        while blocks:
            yield blocks
            (number, oldest, *_), limit = blocks[-1], min(2 * limit, _ROWS_IN_A_QUERY)
            blocks = self._blocks(equal, oldest, number, limit, source=source)
            blocks = blocks or self._blocks(later, oldest, before, limit, source=source)

    def _blocks_of(self, serials: Int64Array) -> Iterator[list[Block]]:
        """For sorted serials."""
        numbers = serials // SERIALS_IN_A_BLOCK
        distinct = chunks(numbers[np.diff(numbers, prepend=-1) > 0], _ROWS_IN_A_QUERY)
        rest = f"AND number {self._dialect.listed}"
        found = (self._blocks(rest, listed(some)) for some in distinct)
        return _in_pieces(found, _BYTES_IN_A_PIECE)

    def _blocks(self, rest: str, *values: object, source: str = "blocks") -> list[Block]:
        return list(map(Block._make, self._select(BLOCK, source, rest, *values)))

    def _removals(self, rest: str, *values: object) -> list[tuple[int, int, Int64Array]]:
        rows = self._select("revision, first_serial, serials", "removals", rest, *values)
        return [
            (revision, first, np.frombuffer(zlib.decompress(steps), "<i8").cumsum())
            for revision, first, steps in rows
        ]

    def _select(self, columns: str, source: str, rest: str, *values: object) -> list[Row]:
        query = f"SELECT dataset, {columns}, checksum FROM {source} WHERE dataset = ? {rest}"
        rows = self._query(query, (self.key, *values))
        if not all(map(is_intact, rows)):
            raise damaged(self.name, "a row fails its checksum")
        return [row[1:-1] for row in rows]

    def _tally_of(self, a: str, b: str, source: str, rest: str = "", *values: object) -> list[int]:
        """As `_tally`, for two columns."""
        total = f"coalesce(sum(({a} + {b} + ({a} >> 31) + ({b} >> 31)) & {_LOW_BITS}), 0)"
        query = f"SELECT count(*), {total} FROM {source} WHERE dataset = ? {rest}"
        return list(self._query(query, (self.key, *values))[0])


def listed(numbers: AnyArray) -> str:
    return json.dumps(numbers.tolist())


def chunks(values: AnyArray, size: int) -> Iterator[AnyArray]:
    return (values[first : first + size] for first in range(0, len(values), size))


def are_among(serials: Int64Array, sorted_serials: Int64Array) -> BoolArray:
    among: BoolArray = (
        sorted_serials.take(sorted_serials.searchsorted(serials), mode="clip") == serials
    )
    return among


def _tally(a: Int64Array, b: Int64Array) -> tuple[int, int]:
    """How many pairs there are, and a sum that any one flipped bit changes."""
    return len(a), int(((a + b + (a >> 31) + (b >> 31)) & _LOW_BITS).sum())


def _earliest(
    times: list[Int64Array], serials: list[Int64Array], n: int
) -> tuple[Int64Array, Int64Array]:
    all_times, all_serials = np.concatenate(times), np.concatenate(serials)
    first = np.lexsort((all_serials, all_times))[:n]
    return all_times[first], all_serials[first]


def _in_pieces(batches: Iterator[list[Block]], piece_bytes: int) -> Iterator[list[Block]]:
    piece: list[Block] = []
    size = 0
    for blocks in batches:
        piece += blocks
        if (size := size + sum(block.nbytes for block in blocks)) >= piece_bytes:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece
