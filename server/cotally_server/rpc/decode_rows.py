"""Rows from the wire, in either form. Nothing reaches a kernel that hasn't been checked here."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from cotally._columns.packed import TERMINATOR, pack_texts, unpack_integers
from cotally.v1 import columns_pb2, service_pb2, types_pb2
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, FloatArray, offsets
from cotally_server.dataset.values import NO_TIME, NamedRows, TextColumn, Transactions
from cotally_server.dataset.vocabulary import empty_item
from cotally_server.errors import InvalidArgumentError, LimitExceededError, quoted
from cotally_server.limits import BYTES_AROUND_A_NAME, DATASET_ATTRIBUTES, REPLY_BYTES, Limits

_Plain = Sequence[types_pb2.Itemset] | Sequence[types_pb2.Transaction]

# Timestamp's range: the years 1 to 9999.
_EARLIEST, _LATEST = -62135596800 * 10**6, 253402300800 * 10**6 - 1
# A request of bare terminators would swell twenty-fold before its names were found to be empty.
_LEAST_BYTES_FOR_A_NAME = 2


_Attributes = dict[bytes, TextColumn | FloatArray]
_Details = tuple[TextColumn | None, _Attributes]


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
        ids = _packed_ids(packed.ids, named.rows.n)
        times = _packed_times(packed.times, named.rows.n)
    if any(ids):
        limits.check("max_name_bytes", max(map(len, map(str.encode, ids))))
    details = _plain_details(plain) if plain else _packed_details(packed, named.rows.n, limits)
    return Transactions(named, ids if any(ids) else (), times, *_checked(*details, limits))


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


def _plain_details(plain: Sequence[types_pb2.Transaction]) -> _Details:
    texts: dict[str, list[str]] = defaultdict(lambda: [""] * len(plain))
    numbers: dict[str, FloatArray] = defaultdict(lambda: np.full(len(plain), np.nan))
    for row, transaction in enumerate(plain):
        for name, value in transaction.attributes.fields.items():
            match value.WhichOneof("kind"):
                case "number_value":
                    numbers[name][row] = value.number_value
                case "string_value" if value.string_value:
                    texts[name][row] = value.string_value
                case "bool_value":
                    texts[name][row] = str(value.bool_value).lower()
                case "list_value" | "struct_value":
                    raise InvalidArgumentError(
                        f"An attribute is a text or a number, but {quoted(name)} is not, in the "
                        f"transaction at {row}. For a list of tags, use items."
                    )
            _check_attribute_count(len(texts) + len(numbers))
    for name in texts.keys() & numbers.keys():
        raise InvalidArgumentError(
            f"The attribute {quoted(name)} has both texts and numbers. Give it one kind."
        )
    attributes: _Attributes = {name.encode(): column for name, column in numbers.items()}
    attributes |= {name.encode(): _text_column(pack_texts(each)) for name, each in texts.items()}
    customers = [row.customer for row in plain]
    return _text_column(pack_texts(customers)) if any(customers) else None, attributes


def _packed_details(packed: columns_pb2.PackedTransactions, n: int, limits: Limits) -> _Details:
    def checked_rows(column: TextColumn, field: str) -> TextColumn:
        if len(column.codes) != n:
            raise InvalidArgumentError(f"`{field}` needs an entry for each of {n} transactions.")
        return column

    def of_rows(message: columns_pb2.PackedRows, field: str) -> TextColumn:
        texts, rows = decode_rows((), message, limits)
        if rows.longest > 1:
            raise InvalidArgumentError(f"A row of `{field}` has at most one text.")
        codes = np.full(rows.n, -1, np.int32)
        codes[rows.sizes > 0] = rows.items
        return checked_rows(TextColumn(texts, codes), field)

    attributes: _Attributes = {}
    field = "packed.attributes"
    _check_attribute_count(len(packed.attributes.columns))
    for name, column in packed.attributes.columns.items():
        if column.HasField("rows"):
            attributes[name.encode()] = of_rows(column.rows, field)
        elif column.HasField("texts") and column.texts.count(TERMINATOR) == n:
            attributes[name.encode()] = _text_column(_terminated(column.texts, field))
        elif column.HasField("doubles") and len(column.doubles) == 8 * n:
            attributes[name.encode()] = np.frombuffer(column.doubles, "<f8").astype(np.float64)
        else:
            raise InvalidArgumentError(
                f"A column of `{field}` is `doubles`, `texts` or `rows`, with an entry for each of "
                f"{n} transactions."
            )
    has_customers = packed.HasField("customers")
    return of_rows(packed.customers, "packed.customers") if has_customers else None, attributes


def _text_column(data: bytes) -> TextColumn:
    """From a text for each row, which may be empty."""
    texts = Texts(data)
    present = np.flatnonzero(texts.lengths)
    codes = np.full(texts.n, -1, np.int32)
    codes[present] = np.arange(len(present))
    return TextColumn(texts.take(present), codes)


def _check_attribute_count(count: int) -> None:
    if count > DATASET_ATTRIBUTES:
        raise LimitExceededError(f"A dataset may have at most {DATASET_ATTRIBUTES} attributes.")


def _checked(customers: TextColumn | None, attributes: _Attributes, limits: Limits) -> _Details:
    for name, column in attributes.items():
        limits.check("max_name_bytes", len(name))
        if not name.strip() or name.strip().lower().startswith(b"time."):
            raise InvalidArgumentError(
                f"An attribute can't be named {quoted(name)}. A name is not blank, and those that "
                "start with `time.` stand for a transaction's own time."
            )
        if isinstance(column, np.ndarray) and np.isinf(column).any():
            raise InvalidArgumentError(f"The attribute {quoted(name)} has an infinite number.")
    for each in (customers, *attributes.values()):
        if isinstance(each, TextColumn):
            limits.check("max_name_bytes", each.texts.lengths.max(initial=0))
    return customers, attributes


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
