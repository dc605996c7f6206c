"""A caller's items, rows, ids and times: checked, and turned into what the wire carries."""

import math
import re
import reprlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import reduce
from numbers import Real
from operator import iadd
from typing import Any, NamedTuple, TypeVar

import numpy as np
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp
from numpy.typing import NDArray

from cotally._columns.itemlists import Item, Time
from cotally._columns.packed import pack_integers, pack_texts
from cotally.errors import InvalidArgumentError, LimitExceededError
from cotally.v1 import columns_pb2

T = TypeVar("T")
Row = Iterable[Item | None]
Rows = Iterable[Row]

_PLAIN_ROWS = {list, tuple, set, frozenset}
_FIRST_DAY, _LAST_DAY = np.datetime64("0001-01-01"), np.datetime64("9999-12-31")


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


def flatten(rows: Rows, what: str = "rows") -> FlatRows:
    """Rows that hold only strings, or only ints, cost no Python step for each item or row."""
    if hasattr(rows, "columns"):
        raise InvalidArgumentError(
            "A table is not a list of rows of items. To add its transactions, use load(table)."
        )
    listed = listing(rows, f"The {what}", '[["bread", "butter"], ["tea"]]')
    if not _PLAIN_ROWS.issuperset(map(type, listed)):
        listed = _each(_row, listed, what)
    names: list[Any] = reduce(iadd, listed, [])  # copies each row whole, where `chain` steps
    try:
        packed_names = pack_texts(names)
    except (TypeError, UnicodeEncodeError):
        if set(map(type, names)) == {int}:
            names = list(map(str, names))
            return FlatRows(names, list(map(len, listed)), pack_texts(names))
        return flatten(_each(_row_of_texts, listed, what))
    return FlatRows(names, list(map(len, listed)), packed_names)


def transactions(rows: Rows) -> FlatRows:
    """As `flatten`, but refuses a one-hot matrix, whose cells would become the items 0 and 1."""
    flat = flatten(rows)
    is_matrix = len(set(flat.sizes)) == 1 and len(flat.sizes) > 1
    # With two columns, only an array is surely a matrix: [[0, 1], [0, 1]] may be meant as items.
    is_matrix = is_matrix and flat.sizes[0] > (1 if isinstance(rows, np.ndarray) else 2)
    if is_matrix and {"0", "1"}.issuperset(flat.names):
        raise InvalidArgumentError(
            "These rows hold only 0 and 1, like a one-hot matrix, but a row is a list of items. "
            "Use load(pandas.DataFrame(matrix, columns=names)), or list each row's items."
        )
    return flat


@contextmanager
def naming_the_row(rows: FlatRows, what: str, first: int = 0) -> Iterator[None]:
    """Says which row the server refused, by its place in the list that starts `first` earlier."""
    try:
        yield
    except (InvalidArgumentError, LimitExceededError) as error:
        message = re.sub(r"the one at \d+", "this one", str(error))
        if named := re.match(r"Row (\d+), counting from 0: (.*)", message):
            raise type(error)(f"{what}[{first + int(named[1])}]: {named[2]}") from None
        if (row := _refused_row(rows, message)) is None:
            raise
        raise type(error)(f"{what}[{first + row}]: {message}") from None


def _refused_row(rows: FlatRows, message: str) -> int | None:
    def holder(name: str) -> int:
        return int(np.cumsum(rows.sizes).searchsorted(rows.names.index(name), "right"))

    if "empty or blank" in message:
        return next((holder(name) for name in rows.names if not name.strip()), None)
    if "needs an item" in message and 0 in rows.sizes:
        return rows.sizes.index(0)
    if "max_name_bytes" in message and "An item" in message:
        return holder(max(rows.names, key=lambda name: len(name.encode())))
    if re.search("max_itemset_size|max_transaction_items|max_batch_subsets", message):
        return int(np.argmax(rows.sizes))
    return None


def _row(row: object) -> Collection[Any]:
    if isinstance(row, Mapping) and not _is_set_or_basket(row):
        raise InvalidArgumentError(
            f"A row is a list of items, but got the dict {reprlib.repr(row)}, whose every key "
            "would count as one. List the items that it holds, give facts about it in "
            "`attributes`, or use load(pandas.DataFrame(rows))."
        )
    return listing(row, "A row", '["bread", "butter"]')


def _is_set_or_basket(row: Mapping[Any, object]) -> bool:
    """Whether its values say that it holds every key: all are None, or all are quantities."""
    return all(value is None for value in row.values()) or all(
        isinstance(value, Real | Decimal | np.bool_) and float(value) > 0 for value in row.values()
    )


def _row_of_texts(row: Iterable[object]) -> list[str]:
    return [text(item) for item in row if not is_missing(item)]


def _each(convert: Callable[[Any], T], listed: Iterable[Any], what: str) -> list[T]:
    """An error says which of the values caused it."""
    converted: list[T] = []
    try:
        for value in listed:
            converted.append(convert(value))
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{what}[{len(converted)}]: {error}") from None
    return converted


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
            _require_unicode(value)
        return value
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return str(int(value))
    raise InvalidArgumentError(
        f"{what} must be a string or an integer, but got {reprlib.repr(value)} of type "
        f"{type(value).__name__}. Convert it to the text that you mean."
    )


def texts(listed: object, what: str) -> list[str]:
    return _each(text, listing(listed, what, '["bread"]'), what)


def keys(listed: Iterable[Item | None], what: str) -> list[str]:
    """Ids or customers. A missing one is the empty string."""

    def key(value: object) -> str:
        return "" if is_missing(value) else text(value, "Each")

    return _each(key, listing(listed, what, '["a17"]'), what)


def require_one_each(rows: int, given: int, what: str) -> None:
    if given != rows:
        raise InvalidArgumentError(
            f"There are {rows} rows but {given} {what}. Give one for each row, with None where a "
            "row has none."
        )


def number(value: object, what: str) -> float:
    if isinstance(value, int | np.integer) and abs(int(value)) > 2**53:
        raise InvalidArgumentError(
            f"{reprlib.repr(value)} has more digits than a number keeps. Give it as text."
        )
    if isinstance(value, np.floating):
        value = float(str(value))  # so that a float32's 0.1 equals the 0.1 of a scope
    if isinstance(value, float | Real | Decimal) and math.isfinite(value):
        return float(value)
    raise InvalidArgumentError(f"{what} must be a finite number, but got {reprlib.repr(value)}.")


def microseconds(times: Iterable[Time | None]) -> NDArray[np.int64]:
    """Since 1970 UTC. A time without a zone is in UTC. A missing one is NaT, the least int64."""
    is_array = isinstance(times, np.ndarray) and times.dtype.kind == "M"
    if not is_array or _is_far(times).any():
        times = _each(_in_utc, listing(times, "times", "[datetime.now(UTC)]"), "times")
    return np.array(times, "datetime64[us]").view(np.int64)


def timestamp(time: Time | None, what: str = "before") -> Timestamp:
    if is_missing(time) or np.isnat(instant := np.array(_in_utc(time), "datetime64[us]")):
        raise InvalidArgumentError(f"{what} must be a time, but it is {time!r}.")
    message = Timestamp()
    message.FromMicroseconds(int(instant.view(np.int64)))
    return message


def duration(age: timedelta | float, what: str) -> Duration:
    message = Duration()
    try:
        message.FromTimedelta(age if isinstance(age, timedelta) else timedelta(seconds=age))
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgumentError(
            f"{what} is a timedelta or a number of seconds, but it is {reprlib.repr(age)}."
        ) from error
    return message


def optional(message: Any, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    # By name, since pandas may not be installed.
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _in_utc(time: object) -> Time | None:
    if is_missing(time):
        return None
    if not isinstance(time, date | np.datetime64):
        raise InvalidArgumentError(
            "A time must be a datetime, a date or a numpy datetime64, but got "
            f"{reprlib.repr(time)}. Convert it with datetime.fromisoformat or "
            "datetime.fromtimestamp."
        )
    with suppress(OverflowError):
        if isinstance(time, datetime) and time.utcoffset() is not None:
            return time.astimezone(UTC).replace(tzinfo=None)
        if isinstance(time, date) or not _is_far(time):
            return time
    raise InvalidArgumentError(f"{time!r} is not a time in the years 1 to 9999, in UTC.")


def _is_far(times: Any) -> Any:
    """Judged in days, since numpy lets a far time wrap around on its way to microseconds."""
    days = times.astype("datetime64[D]")
    return (days < _FIRST_DAY) | (days > _LAST_DAY)


def _require_unicode(name: str) -> None:
    try:
        name.encode()
    except UnicodeEncodeError as error:
        raise InvalidArgumentError(
            f"{reprlib.repr(name)} is not valid Unicode: it holds the lone surrogate "
            f"{name[error.start]!r}. Decode its source with the right encoding."
        ) from None
