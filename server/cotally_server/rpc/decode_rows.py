"""Rows from the wire, in either form. Nothing reaches a kernel that hasn't been checked here."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from cotally._columns.packed import TERMINATOR, pack_texts, unpack_integers
from cotally.v1 import columns_pb2, service_pb2, types_pb2
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, offsets
from cotally_server.dataset.values import NO_TIME, NamedRows, Transactions
from cotally_server.dataset.vocabulary import empty_item
from cotally_server.errors import InvalidArgumentError, LimitExceededError
from cotally_server.limits import BYTES_AROUND_A_NAME, REPLY_BYTES, Limits

_Plain = Sequence[types_pb2.Itemset] | Sequence[types_pb2.Transaction]

# Timestamp's range: the years 1 to 9999.
_EARLIEST, _LATEST = -62135596800 * 10**6, 253402300800 * 10**6 - 1
# A request of bare terminators would swell twenty-fold before its names were found to be empty.
_LEAST_BYTES_FOR_A_NAME = 2


def decode_rows(
    plain: _Plain,
    packed: columns_pb2.PackedRows | None,
    limits: Limits,
    limit: str = "max_request_rows",
) -> NamedRows:
    limits.check(
        limit, len(packed.sizes.data) // max(packed.sizes.width, 1) if packed else len(plain)
    )
    if packed is not None and plain:
        raise InvalidArgumentError("Give the rows in the plain form or the packed one, not both.")
    if packed is None:
        listed = [row.items[:] for row in plain]
        names = Texts(pack_texts(list(chain.from_iterable(listed))))
        sizes = np.fromiter(map(len, listed), np.int64, len(listed))
        return NamedRows(names, Rows(offsets(sizes), np.arange(names.n, dtype=np.int32)))

    if packed.HasField("shared"):
        raise InvalidArgumentError("`packed.shared` is for replies only.")
    names = Texts(_terminated(packed.names, "packed.names"))
    if names.n * _LEAST_BYTES_FOR_A_NAME > len(names.data):
        raise empty_item()
    sizes = _integers(packed.sizes, "packed.sizes")
    if packed.HasField("items"):
        items = _integers(packed.items, "packed.items")
        if len(items) and items.max() >= names.n:
            raise InvalidArgumentError(
                f"`packed.items` has the index {items.max()}, but there are {names.n} names."
            )
    else:
        items = np.arange(names.n, dtype=np.int32)
    # Sizes this wide could overflow in the sum.
    overflows = sizes.itemsize == 8 and len(sizes) and sizes.max() > len(items)
    if overflows or (starts := offsets(sizes))[-1] != len(items):
        raise InvalidArgumentError(
            f"`packed.sizes` must add up to the number of items, which is {len(items)}."
        )
    return NamedRows(names, Rows(starts, items.astype(np.int32)))


def decode_transactions(
    request: service_pb2.InsertRequest | service_pb2.StagePartRequest, limits: Limits
) -> Transactions:
    plain, packed = request.transactions, request.packed
    named = decode_rows(plain, packed.rows if request.HasField("packed") else None, limits)
    _check_sizes(named, limits)
    if plain:
        ids = [row.id for row in plain]
        timed = (decode_time(row.time) if row.HasField("time") else NO_TIME for row in plain)
        times = np.fromiter(timed, np.int64, len(plain))
    else:
        ids, times = (
            _packed_ids(packed.ids, named.rows.n),
            _packed_times(packed.times, named.rows.n),
        )
    if any(ids):
        limits.check("max_name_bytes", max(map(len, map(str.encode, ids))))
        return Transactions(named, ids, times)
    return Transactions(named, (), times)


def decode_time(time: Timestamp) -> int:
    microseconds = time.seconds * 10**6 + time.nanos // 1000
    if not (_EARLIEST <= microseconds <= _LATEST and 0 <= time.nanos < 10**9):
        raise InvalidArgumentError("A time must be a valid timestamp, in the years 1 to 9999.")
    return microseconds


def _check_sizes(named: NamedRows, limits: Limits) -> None:
    """A transaction must fit in one message of an export."""
    longest = named.rows.longest
    limits.check("max_transaction_items", longest)
    if longest * (limits.max_name_bytes + BYTES_AROUND_A_NAME) > REPLY_BYTES:
        lengths = named.names.lengths + BYTES_AROUND_A_NAME
        if (largest := named.rows.sum(lengths[named.rows.items]).max()) > REPLY_BYTES:
            raise LimitExceededError(
                f"The names in a transaction may take {REPLY_BYTES:,} bytes in all, at 4 more than "
                f"its length for each, but one's take {largest:,}."
            )


def _packed_ids(data: bytes, rows: int) -> list[str]:
    if data and (listed := data.count(TERMINATOR)) != rows:
        raise InvalidArgumentError(f"`packed.ids` has {listed} ids for {rows} transactions.")
    try:
        return list(map(bytes.decode, _terminated(data, "packed.ids").split(TERMINATOR)[:-1]))
    except UnicodeDecodeError:
        raise InvalidArgumentError("`packed.ids` must be UTF-8.") from None


def _packed_times(data: bytes, rows: int) -> AnyArray:
    if data and len(data) != 8 * rows:
        raise InvalidArgumentError(f"`packed.times` needs 8 bytes for each of {rows} transactions.")
    times = np.frombuffer(data, "<i8").astype(np.int64)
    if (((times < _EARLIEST) | (times > _LATEST)) & (times != NO_TIME)).any():
        raise InvalidArgumentError("A time must be in the years 1 to 9999, in microseconds.")
    return times


def _terminated(data: bytes, field: str) -> bytes:
    if data and not data.endswith(TERMINATOR):
        raise InvalidArgumentError(f"Each entry of `{field}` must end with the byte 0xFF.")
    return data


def _integers(message: columns_pb2.Integers, field: str) -> AnyArray:
    try:
        return unpack_integers(message)
    except ValueError as error:
        raise InvalidArgumentError(f"In `{field}`, {error}.") from None
