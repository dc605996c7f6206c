"""One dataset's part of the store."""

import json
import sqlite3
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.texts import TERMINATOR
from cotally_server.arrays.types import BoolArray, Int64Array
from cotally_server.store.records import SERIALS_IN_A_BLOCK, Block, Records, decode, encode

NAMES_IN_A_PAGE = 64

_BLOCKS_IN_A_PIECE = 2048
_FEW_BLOCKS, _FEW_IN_A_BLOCK = 8, 8
_LISTED = "IN (SELECT value FROM json_each(?))"


class Head(NamedTuple):
    """A dataset's row in the `datasets` table."""

    name: str
    uid: str
    folded: bool
    revision: int = 0
    transactions: int = 0
    next_serial: int = 0
    max_transactions: int = 0  # 0 means any number
    max_age: int = 0  # in microseconds; 0 means any age


class Ledger:
    def __init__(self, connection: sqlite3.Connection, key: int) -> None:
        self._sql = connection
        self.key = key

    def head(self) -> Head:
        query = f"SELECT {', '.join(Head._fields)} FROM datasets WHERE key = ?"
        return Head(*self._sql.execute(query, (self.key,)).fetchone())

    def save_head(self, head: Head) -> None:
        self._sql.execute(
            "UPDATE datasets SET revision = ?, transactions = ?, next_serial = ?,"
            " max_transactions = ?, max_age = ? WHERE key = ?",
            (*head[3:], self.key),
        )

    def drop(self) -> None:
        for table in ("blocks", "names", "ids", "loads", "removals"):
            self._sql.execute(f"DELETE FROM {table} WHERE dataset = ?", (self.key,))
        self._sql.execute("DELETE FROM datasets WHERE key = ?", (self.key,))

    def names(self) -> dict[int, list[bytes]]:
        """By vocabulary and id. An id that is not in use has an empty name."""
        found: dict[int, list[bytes]] = {}
        for place, data in self._select("page, data FROM names", "ORDER BY page"):
            vocabulary, page = divmod(place, 2**32)
            names = found.setdefault(vocabulary, [])
            names += [b""] * (page * NAMES_IN_A_PAGE - len(names)) + data.split(TERMINATOR)[:-1]
        return found

    def save_names(self, vocabulary: int, pages: Iterable[tuple[int, Sequence[bytes]]]) -> None:
        first = vocabulary * 2**32
        rows = ((self.key, first + page, TERMINATOR.join([*names, b""])) for page, names in pages)
        self._sql.executemany("INSERT OR REPLACE INTO names VALUES (?, ?, ?)", rows)

    def append(self, records: Records, ids: Sequence[str] = ()) -> None:
        """Adds transactions whose serials are above all others. An empty id is none."""
        blocks = encode(records)
        if blocks:
            for row in self._select(
                "number, oldest, data, details FROM blocks", "AND number = ?", blocks[0].number
            ):
                blocks[0] = Block(*row).followed_by(blocks[0])
        self._save_blocks(blocks)
        if ids:
            named = zip(ids, records.serials.tolist(), strict=True)
            rows = ((self.key, serial, id_) for id_, serial in named if id_)
            self._sql.executemany("INSERT INTO ids VALUES (?, ?, ?)", rows)

    def remove(self, serials: Int64Array) -> Iterator[Records]:
        """Removes transactions, and yields them in pieces, by serial.

        If they are spread thinly, they are only listed as removed, and `purge` rewrites the blocks.
        """
        serials = np.sort(serials)
        numbers = _blocks_of(serials)
        is_thin = len(numbers) > max(len(serials) // _FEW_IN_A_BLOCK, _FEW_BLOCKS)
        for some, records in self._read(numbers):
            chosen = _are_among(records.serials, serials)
            if not is_thin:
                self._rewrite(some, records.take(~chosen))
            removed = records.take(chosen)
            self._delete("ids", "serial", removed.serials[removed.has_id].tolist())
            yield removed
        if is_thin:
            row = self.key, serials.astype("<i8").tobytes()
            self._sql.execute("INSERT INTO removals VALUES (?, ?)", row)

    def purge(self) -> None:
        """Takes the transactions that are listed as removed out of their blocks."""
        for numbers, records in self._read(_blocks_of(self._removals())):
            self._rewrite(numbers, records)
        self._sql.execute("DELETE FROM removals WHERE dataset = ?", (self.key,))

    def fetch(self, serials: Int64Array) -> Records:
        """These transactions, by serial."""
        serials = np.sort(serials)
        pieces = (records for _, records in self._read(_blocks_of(serials)))
        return Records.concatenate(
            [each.take(_are_among(each.serials, serials)) for each in pieces]
        )

    def scan(self) -> Iterator[Records]:
        return self._records("ORDER BY number")

    def serials_of(self, ids: Sequence[str]) -> dict[str, int]:
        found: dict[str, int] = {}
        for first in range(0, len(ids), 500):
            some = ids[first : first + 500]
            condition = f"AND id IN ({', '.join('?' * len(some))})"
            found.update(self._select("id, serial FROM ids INDEXED BY ids_by_id", condition, *some))
        return found

    def ids_of(self, records: Records) -> list[str]:
        serials = records.serials[records.has_id].tolist()
        ids = dict(
            self._select("serial, id FROM ids", f"AND serial {_LISTED}", json.dumps(serials))
        )
        return [ids.get(serial, "") for serial in records.serials.tolist()]

    def earliest_time(self) -> int | None:
        earliest: int | None = self._select("min(oldest) FROM blocks", "").fetchone()[0]
        return earliest

    def before(self, time: int) -> Int64Array:
        found = (
            each.serials[each.times < time]
            for each in self._records("AND oldest < ? ORDER BY +number", time)
        )
        return np.concatenate([np.empty(0, np.int64), *found])

    def oldest(self, n: int) -> Int64Array:
        """The first n serials, by time and then by arrival."""
        removals = self._removals()
        cursor = self._select(
            "number, oldest, data, details FROM blocks", "ORDER BY oldest, number"
        )
        times = serials = np.empty(0, np.int64)
        wanted = min(n // SERIALS_IN_A_BLOCK + 2, _BLOCKS_IN_A_PIECE)
        while blocks := cursor.fetchmany(wanted):
            records = _without(removals, decode([Block(*each) for each in sorted(blocks)]))
            times, serials = np.append(times, records.times), np.append(serials, records.serials)
            wanted = min(2 * wanted, _BLOCKS_IN_A_PIECE)
            if len(serials) >= n:
                first = np.lexsort((serials, times))[:n]
                times, serials = times[first], serials[first]
                number, oldest, *_ = blocks[-1]
                if (times[-1], serials[-1] // SERIALS_IN_A_BLOCK) <= (oldest, number):
                    break
        cursor.close()
        return serials

    def has_load(self, fingerprint: str) -> bool:
        return bool(self._select("1 FROM loads", "AND fingerprint = ?", fingerprint).fetchall())

    def save_load(self, fingerprint: str, serials: range) -> None:
        row = self.key, fingerprint, serials.start, serials.stop
        self._sql.execute("INSERT INTO loads VALUES (?, ?, ?, ?)", row)

    def forget_emptied_loads(self, lowest: int, highest: int) -> None:
        """Forgets the loads that reach into this range of serials, if they have no row left."""
        loads = self._select(
            "fingerprint, first_serial, stop_serial FROM loads",
            "AND stop_serial > ? AND first_serial <= ?",
            lowest,
            highest,
        )
        emptied = [name for name, first, stop in loads.fetchall() if not self._has_any(first, stop)]
        for name in emptied:
            condition = "dataset = ? AND fingerprint = ?"
            self._sql.execute(f"DELETE FROM loads WHERE {condition}", (self.key, name))

    def _has_any(self, first: int, stop: int) -> bool:
        numbers = first // SERIALS_IN_A_BLOCK, stop // SERIALS_IN_A_BLOCK
        pieces = self._records("AND number BETWEEN ? AND ? ORDER BY number", *numbers, at_a_time=2)
        with closing(pieces):
            return any(((each.serials >= first) & (each.serials < stop)).any() for each in pieces)

    def _removals(self) -> Int64Array:
        """The serials that are listed as removed, sorted."""
        data = b"".join(data for (data,) in self._select("serials FROM removals", ""))
        return np.sort(np.frombuffer(data, "<i8"))

    def _records(
        self, condition: str, *values: object, at_a_time: int = _BLOCKS_IN_A_PIECE
    ) -> Generator[Records, None, None]:
        removals = self._removals()
        with closing(
            self._select("number, oldest, data, details FROM blocks", condition, *values)
        ) as cursor:
            while blocks := cursor.fetchmany(at_a_time):
                yield _without(removals, decode([Block(*each) for each in blocks]))

    def _read(self, numbers: list[int]) -> Iterator[tuple[list[int], Records]]:
        """Some blocks at a time, with no cursor left open, so that they can be rewritten."""
        removals = self._removals()
        for first in range(0, len(numbers), _BLOCKS_IN_A_PIECE):
            some, condition = numbers[first : first + _BLOCKS_IN_A_PIECE], f"AND number {_LISTED}"
            found = self._select(
                "number, oldest, data, details FROM blocks",
                f"{condition} ORDER BY number",
                json.dumps(some),
            )
            yield some, _without(removals, decode([Block(*each) for each in found]))

    def _rewrite(self, numbers: list[int], records: Records) -> None:
        """Leaves these blocks with just these records."""
        blocks = encode(records)
        self._save_blocks(blocks)
        self._delete("blocks", "number", list({*numbers} - {block.number for block in blocks}))

    def _save_blocks(self, blocks: Iterable[Block]) -> None:
        self._sql.executemany(
            f"INSERT INTO blocks VALUES ({self.key}, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET oldest = excluded.oldest, data = excluded.data,"
            " details = excluded.details",
            (block[:4] for block in blocks),
        )

    def _select(self, source: str, rest: str, *values: object) -> sqlite3.Cursor:
        return self._sql.execute(f"SELECT {source} WHERE dataset = ? {rest}", (self.key, *values))

    def _delete(self, table: str, column: str, values: list[int]) -> None:
        if values:
            query = f"DELETE FROM {table} WHERE dataset = ? AND {column} {_LISTED}"
            self._sql.execute(query, (self.key, json.dumps(values)))


def _blocks_of(serials: Int64Array) -> list[int]:
    """For sorted serials."""
    numbers = serials // SERIALS_IN_A_BLOCK
    distinct: list[int] = numbers[np.diff(numbers, prepend=-1) > 0].tolist()
    return distinct


def _are_among(serials: Int64Array, sorted_serials: Int64Array) -> BoolArray:
    among: BoolArray = (
        sorted_serials.take(sorted_serials.searchsorted(serials), mode="clip") == serials
    )
    return among


def _without(removals: Int64Array, records: Records) -> Records:
    return records.take(~_are_among(records.serials, removals)) if len(removals) else records
