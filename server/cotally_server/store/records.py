"""Transactions as the store holds them: in blocks of 64 serial numbers.

A row for each transaction would cost SQLite a microsecond or more to write and again to read. A
block of short transactions is about a page, which is what SQLite rewrites to change one row anyway.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.jit import inline, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import (
    AnyArray,
    BoolArray,
    ByteArray,
    Int64Array,
    offsets,
)

SERIALS_IN_A_BLOCK = 64

_ITEMS_TO_A_SERIAL = 32
_LEAST_RECORD_BYTES = 10


class Records(NamedTuple):
    rows: Rows  # sorted ids
    serials: Int64Array  # rising, in order of arrival
    times: Int64Array  # microseconds since 1970
    has_id: BoolArray

    @staticmethod
    def empty(n: int = 0, items: int = 0) -> "Records":
        rows = Rows(np.zeros(n + 1, np.int64), np.empty(items, np.int32))
        return Records(rows, np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.bool_))

    @staticmethod
    def concatenate(parts: Sequence["Records"]) -> "Records":
        if len(parts) <= 1:
            return parts[0] if parts else Records.empty()
        rows, *columns = zip(*parts, strict=True)
        return Records(Rows.concatenate(rows), *map(np.concatenate, columns))

    @property
    def n(self) -> int:
        return len(self.serials)

    def take(self, chosen: AnyArray | slice) -> "Records":
        if not isinstance(chosen, slice) and chosen.dtype == np.bool_:
            chosen = np.flatnonzero(chosen)  # once, for all the columns
        columns = self.serials[chosen], self.times[chosen], self.has_id[chosen]
        return Records(self.rows.take(chosen), *columns)


class Block(NamedTuple):
    number: int
    oldest: int  # the least time in it
    data: bytes


def serials_for(rows: Rows, first: int) -> Int64Array:
    """One for each row, then the next free one. A long row uses several, so blocks stay small."""
    return first + offsets(1 + rows.sizes // _ITEMS_TO_A_SERIAL)


def encode(records: Records) -> list[Block]:
    data = np.empty(14 * records.n + 5 * len(records.rows.items), np.uint8)
    numbers, oldest, ends = np.empty((3, records.n), np.int64)
    blocks = _encode(records, data, numbers, oldest, ends)
    stops = ends[:blocks].tolist()
    whole = data[: stops[-1] if stops else 0].tobytes()
    parts = map(whole.__getitem__, map(slice, [0, *stops], stops))
    return list(map(Block, numbers[:blocks].tolist(), oldest[:blocks].tolist(), parts))


def decode(blocks: Sequence[tuple[int, bytes]]) -> Records:
    """Given each block's number and data."""
    data = np.frombuffer(bytearray().join(data for _, data in blocks), np.uint8)
    numbers = np.array([number for number, _ in blocks], np.int64)
    ends = np.cumsum([len(data) for _, data in blocks], dtype=np.int64)
    records = Records.empty(len(data) // _LEAST_RECORD_BYTES, len(data))
    n = _decode(data, numbers, ends, records)
    if n < 0:
        raise ValueError("A block of the store is damaged.")
    return records.take(slice(n))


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
    records: Records, data: ByteArray, numbers: Int64Array, oldest: Int64Array, ends: Int64Array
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
def _decode(data: ByteArray, numbers: Int64Array, ends: Int64Array, out: Records) -> int:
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
