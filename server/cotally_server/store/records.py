"""Transactions as the store holds them: in blocks of 64 serial numbers.

A row for each transaction would cost SQLite a microsecond or more to write and again to read. A
block of short transactions is about a page, which is what SQLite rewrites to change one row anyway.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.jit import inline, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, BoolArray, ByteArray, Int64Array, offsets
from cotally_server.trees.details import NO_CUSTOMER, NO_DETAILS, Details, empty_column, is_present

SERIALS_IN_A_BLOCK = 64
NO_IDS = Texts(b"")

_ITEMS_TO_A_SERIAL = 32
_LEAST_RECORD_BYTES = 10
# A customer, or the value of an attribute, of the transaction in one place of a block.
_DETAIL = np.dtype([("place", "u1"), ("attribute", "<i4"), ("value", "<i8")])
_CUSTOMER = -1


class Records(NamedTuple):
    rows: Rows  # sorted ids
    serials: Int64Array  # rising, in order of arrival
    times: Int64Array  # microseconds since 1970
    has_id: BoolArray
    details: Details = NO_DETAILS
    ids: Texts = NO_IDS  # of those that have one, unless they are all left out

    @staticmethod
    def concatenate(parts: Sequence["Records"]) -> "Records":
        if len(parts) <= 1:
            return parts[0] if parts else NO_RECORDS
        rows, serials, times, has_id, details, ids = zip(*parts, strict=True)
        return Records(
            Rows.concatenate(rows),
            np.concatenate(serials),
            np.concatenate(times),
            np.concatenate(has_id),
            Details.concatenate(details, list(map(len, serials))),
            Texts(b"".join(each.data for each in ids)),
        )

    @property
    def n(self) -> int:
        return len(self.serials)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + 17 * self.n + self.details.nbytes + self.ids.nbytes

    def take(self, chosen: AnyArray | slice) -> "Records":
        if not isinstance(chosen, slice) and chosen.dtype == np.bool_:
            chosen = np.flatnonzero(chosen)  # once, for all the columns
            if len(chosen) in (0, self.n):
                return self if len(chosen) else NO_RECORDS
        has_id, ids = self.has_id[chosen], self.ids
        return Records(
            self.rows.take(chosen),
            self.serials[chosen],
            self.times[chosen],
            has_id,
            self.details.take(chosen),
            ids.take((np.cumsum(self.has_id) - 1)[chosen][has_id]) if ids.n else ids,
        )

    def id_column(self) -> AnyArray:
        """Strings, which are empty for no id."""
        column = np.full(self.n, "", object)
        column[self.has_id] = np.fromiter(map(bytes.decode, self.ids.tolist()), object, self.ids.n)
        return column


class _Columns(NamedTuple):
    """The part of `Records` that is in a block's `data`."""

    rows: Rows
    serials: Int64Array
    times: Int64Array
    has_id: BoolArray

    @staticmethod
    def empty(n: int, items: int) -> "_Columns":
        rows = Rows(np.zeros(n + 1, np.int64), np.empty(items, np.int32))
        return _Columns(rows, np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.bool_))


NO_RECORDS = Records(*_Columns.empty(0, 0))


class Block(NamedTuple):
    number: int
    oldest: int  # the least time in it
    data: bytes
    details: bytes = b""
    ids: bytes = b""

    @property
    def nbytes(self) -> int:
        return len(self.data) + len(self.details) + len(self.ids)

    def followed_by(self, later: "Block") -> "Block":
        data, details, ids = map(bytes.__add__, self[2:], later[2:])
        return Block(self.number, min(self.oldest, later.oldest), data, details, ids)


def serials_for(rows: Rows, first: int) -> Int64Array:
    """One for each row, then the next free one. A long row uses several, so blocks stay small."""
    return first + offsets(1 + rows.sizes // _ITEMS_TO_A_SERIAL)


def encode(records: Records) -> list[Block]:
    data = np.empty(14 * records.n + 5 * len(records.rows.items), np.uint8)
    numbers, oldest, ends = np.empty((3, records.n), np.int64)
    blocks = _encode(_Columns(*records[:4]), data, numbers, oldest, ends)
    numbers, details = numbers[:blocks], [b""] * blocks
    ids = details
    if records.details.nbytes:
        serials, entries = _encode_details(records)
        details = _cut(entries.view(np.uint8), _stops(serials, numbers) * _DETAIL.itemsize)
    if records.ids.n:
        stops = _stops(records.serials[records.has_id], numbers)
        ids = _cut(
            np.frombuffer(records.ids.data, np.uint8), offsets(records.ids.lengths + 1)[stops]
        )
    columns = numbers.tolist(), oldest[:blocks].tolist(), _cut(data, ends[:blocks]), details, ids
    return list(map(Block, *columns))


def decode(blocks: Sequence[Block]) -> Records:
    """For blocks in rising order."""
    if not blocks:
        return NO_RECORDS
    numbers, _, parts, details, ids = zip(*blocks, strict=True)
    data, ends = np.frombuffer(bytearray().join(parts), np.uint8), offsets(list(map(len, parts)))
    columns = _Columns.empty(len(data) // _LEAST_RECORD_BYTES, len(data))
    n = _decode(data, np.array(numbers, np.int64), ends[1:], columns)
    if n < 0:
        raise ValueError("a block is damaged")
    records = Records(*columns).take(slice(n))
    if any(details):
        records = records._replace(details=_decode_details(records.serials, numbers, details))
    return records._replace(ids=Texts(b"".join(ids))) if any(ids) else records


def _stops(serials: Int64Array, numbers: Int64Array) -> AnyArray:
    """How many of the sorted serials come before the end of each of these blocks."""
    return serials.searchsorted((numbers + 1) * SERIALS_IN_A_BLOCK)


def _cut(data: ByteArray, ends: AnyArray) -> list[bytes]:
    stops = ends.tolist()
    whole = data[: stops[-1] if stops else 0].tobytes()
    return list(map(whole.__getitem__, map(slice, [0, *stops], stops)))


def _encode_details(records: Records) -> tuple[Int64Array, AnyArray]:
    """The entries, in order of serial, and the serial of each."""
    customers, attributes = records.details
    keys = [_CUSTOMER, *attributes]
    values = np.zeros((records.n, len(keys)), np.int64)
    present = np.zeros(values.shape, np.bool_)
    if customers is not None:
        values[:, 0], present[:, 0] = customers, customers != NO_CUSTOMER
    for at, column in enumerate(attributes.values(), 1):
        values[:, at] = column.view(np.int64) if column.dtype.kind == "f" else column
        present[:, at] = is_present(column)
    rows, fields = np.nonzero(present)
    serials, entries = records.serials[rows], np.empty(len(rows), _DETAIL)
    entries["place"], entries["attribute"] = serials % SERIALS_IN_A_BLOCK, np.take(keys, fields)
    entries["value"] = values[present]
    return serials, entries


def _decode_details(serials: Int64Array, numbers: Sequence[int], parts: Sequence[bytes]) -> Details:
    entries = np.frombuffer(b"".join(parts), _DETAIL)
    blocks = np.repeat(numbers, [len(part) // _DETAIL.itemsize for part in parts])
    rows = serials.searchsorted(blocks * SERIALS_IN_A_BLOCK + entries["place"])
    order = np.argsort(entries["attribute"], kind="stable")
    keys, customers, attributes = entries["attribute"][order], None, {}
    for chosen in np.split(order, np.flatnonzero(np.diff(keys)) + 1):
        key, values = int(entries["attribute"][chosen[0]]), entries["value"][chosen]
        if key == _CUSTOMER:
            column = customers = np.full(len(serials), NO_CUSTOMER, np.int64)
        else:
            column = attributes[key] = empty_column(key, len(serials))
        column[rows[chosen]] = values.view(np.float64) if column.dtype.kind == "f" else values
    return Details(customers, attributes)


@inline
def _write_varint(data: ByteArray, at: int, value: int) -> int:
    """`data` must have a byte to spare."""
    if value < 2**14:  # one byte or two, with no branch to mispredict
        more = int(value >= 128)
        data[np.uint64(at)], data[np.uint64(at + 1)] = value & 127 | more << 7, value >> 7
        return at + 1 + more
    while value >= 128:
        data[np.uint64(at)] = value & 127 | 128
        at, value = at + 1, value >> 7
    data[np.uint64(at)] = value
    return at + 1


@inline
def _read_varint(data: ByteArray, at: int, end: int) -> tuple[int, int]:
    """The value and where it ends, which is past `end` if it is cut short."""
    if at + 1 < end:
        low, high = np.int64(data[np.uint64(at)]), np.int64(data[np.uint64(at + 1)])
        if not low & high & 128:  # likewise
            return int(low & 127 | (high << 7) * (low >> 7)), int(at + 1 + (low >> 7))
    value = shift = 0
    while at < end and shift < 35:
        byte = int(np.int64(data[np.uint64(at)]))
        value, at, shift = value | (byte & 127) << shift, at + 1, shift + 7
        if byte < 128:
            return value, at
    return 0, end + 1


@kernel
def _encode(
    records: _Columns, data: ByteArray, numbers: Int64Array, oldest: Int64Array, ends: Int64Array
) -> int:
    starts, items = records.rows
    at, block = 0, -1
    for row, serial in enumerate(records.serials):
        time = records.times[row]
        if block < 0 or serial // SERIALS_IN_A_BLOCK != numbers[block]:
            block += 1
            numbers[block], oldest[block] = serial // SERIALS_IN_A_BLOCK, time
        oldest[block] = min(oldest[block], time)
        data[at] = serial % SERIALS_IN_A_BLOCK * 2 + records.has_id[row]
        for byte in range(8):
            data[np.uint64(at + 1 + byte)] = time >> 8 * byte
        at = _write_varint(data, at + 9, starts[row + 1] - starts[row])
        previous = 0
        for item in items[starts[row] : starts[row + 1]]:
            at, previous = _write_varint(data, at, item - previous), item
        ends[block] = at
    return block + 1


@kernel
def _decode(data: ByteArray, numbers: Int64Array, ends: Int64Array, out: _Columns) -> int:
    """Returns how many records there are, or -1 if one runs past its block."""
    at = row = used = 0
    for block, end in enumerate(ends):
        while at < end:
            if at + _LEAST_RECORD_BYTES > end:
                return -1
            out.serials[row] = numbers[block] * SERIALS_IN_A_BLOCK + np.int64(data[at] >> 1)
            out.has_id[row], time = data[at] & 1, 0
            for byte in range(8):
                time |= int(np.int64(data[np.uint64(at + 1 + byte)])) << 8 * byte
            out.times[row] = time
            size, at = _read_varint(data, at + 9, end)
            if at + size > end:
                return -1
            item = 0
            for _ in range(size):
                step, at = _read_varint(data, at, end)
                item += step
                out.rows.items[np.uint64(used)] = item
                used += 1
            if at > end or item >= 2**31:
                return -1
            row += 1
            out.rows.starts[row] = used
    return row
