"""A caller's items, rows, ids and times: checked, and turned into what the wire carries."""

import reprlib
from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime, timedelta
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp
from numpy.typing import NDArray

from cotally._columns.packed import pack_integers, pack_texts
from cotally.errors import InvalidArgumentError
from cotally.v1 import columns_pb2

Item = str | int | np.integer[Any]
Row = Iterable[Item | None]
Rows = Iterable[Row]
Time = datetime | date | np.datetime64

_PLAIN_ROWS = {list, tuple, set, frozenset}


class FlatRows(NamedTuple):
    """Every row's names, one row after another."""

    names: list[str]
    sizes: list[int]
    packed_names: bytes | None = None

    def pack(self) -> columns_pb2.PackedRows:
        """Leaves the names as they are, since the server looks them up faster than Python can."""
        message = columns_pb2.PackedRows(names=self.packed_names or pack_texts(self.names))
        try:
            message.sizes.width, message.sizes.data = 1, bytes(self.sizes)
        except ValueError:
            pack_integers(np.array(self.sizes), message.sizes)
        return message


def flatten(rows: Rows) -> FlatRows:
    """Rows that hold only strings, or only ints, cost no Python step for each item or row."""
    if hasattr(rows, "columns"):
        raise InvalidArgumentError(
            "A table is not a list of rows of items. To add its transactions, use load(table)."
        )
    listed = listing(rows, "The rows", '[["bread", "butter"], ["tea"]]')
    if not _PLAIN_ROWS.issuperset(map(type, listed)):
        listed = [listing(row, "A row", '["bread", "butter"]') for row in listed]
    names: list[Any] = reduce(iadd, listed, [])  # copies each row whole, where `chain` steps
    try:
        packed_names = _packed(names)
    except TypeError:
        if set(map(type, names)) == {int}:
            return FlatRows(list(map(str, names)), list(map(len, listed)))
        return flatten([[text(item) for item in row if not _missing(item)] for row in listed])
    return FlatRows(names, list(map(len, listed)), packed_names)


def listing(values: object, what: str, example: str) -> Collection[Any]:
    if isinstance(values, list):
        return values
    if isinstance(values, str | bytes | bytearray) or not isinstance(values, Iterable):
        raise InvalidArgumentError(
            f"{what} must be a list, such as {example}, but got {reprlib.repr(values)}."
        )
    return list(values)


def text(value: object, what: str = "An item") -> str:
    if isinstance(value, str):
        if not value.isascii():
            _packed([value])
        return value
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return str(int(value))
    raise InvalidArgumentError(
        f"{what} must be a string or an integer, but got {reprlib.repr(value)} of type "
        f"{type(value).__name__}. Convert it to the text that you mean."
    )


def ids(values: Iterable[Item | None]) -> list[str]:
    """A missing id is the empty string."""
    listed = listing(values, "ids", '["order-17"]')
    return ["" if _missing(value) else text(value, "An id") for value in listed]


def microseconds(times: Iterable[Time | None]) -> NDArray[np.int64]:
    """Since 1970 UTC. A time without a zone is in UTC. A missing one is NaT, the least int64."""
    if not (isinstance(times, np.ndarray) and times.dtype.kind == "M"):
        times = [_in_utc(time) for time in listing(times, "times", "[datetime.now(UTC)]")]
    return np.array(times, "datetime64[us]").view(np.int64)


def timestamp(time: Time | None) -> Timestamp:
    message = Timestamp()
    try:
        message.FromMicroseconds(int(microseconds([time])[0]))
    except ValueError as error:
        raise InvalidArgumentError(f"{time!r} is not a time in the years 1 to 9999.") from error
    return message


def duration(age: timedelta | float) -> Duration:
    message = Duration()
    try:
        message.FromTimedelta(age if isinstance(age, timedelta) else timedelta(seconds=age))
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgumentError(
            f"max_age is a timedelta or a number of seconds, but it is {reprlib.repr(age)}."
        ) from error
    return message


def _in_utc(time: object) -> Time | None:
    if _missing(time):
        return None
    if isinstance(time, datetime) and time.utcoffset() is not None:
        return time.astimezone(UTC).replace(tzinfo=None)
    if isinstance(time, date | np.datetime64):
        return time
    raise InvalidArgumentError(
        f"A time must be a datetime, a date or a numpy datetime64, but got {reprlib.repr(time)}. "
        "Convert it with datetime.fromisoformat or datetime.fromtimestamp."
    )


def _missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    # By name, since pandas may not be installed.
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _packed(names: list[str]) -> bytes:
    """Raises TypeError if one is not a string."""
    try:
        return pack_texts(names)
    except UnicodeEncodeError as error:
        surrogate = error.object[error.start]
        name = next(name for name in names if surrogate in name)
        raise InvalidArgumentError(
            f"{reprlib.repr(name)} is not valid Unicode: it holds the lone surrogate "
            f"{surrogate!r}. Decode its source with the right encoding."
        ) from None
