"""Which transactions a read is about, as a bitmap of tids."""

import operator
from collections.abc import Callable, Hashable
from functools import cached_property, reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import AnyArray, BoolArray, Int64Array, UInt64Array
from cotally_server.trees.cover_index import CoverIndex
from cotally_server.trees.details import Details

_Value = TypeVar("_Value")

TIME_PARTS = {"hour": range(24), "weekday": range(1, 8), "month": range(1, 13)}
EARLIEST, LATEST = -(2**63), 2**63 - 1

_MOST_REMEMBERED = 8
_FEW_VALUES = 8


class Transactions(Protocol):
    """A version of a shard, or some loose rows."""

    @property
    def index(self) -> CoverIndex: ...

    alive: UInt64Array
    times: Int64Array
    attributes: dict[int, AnyArray]
    cache: dict[Any, Any]


def remembered(cache: dict[Any, Any], key: Hashable, make: Callable[[], _Value]) -> _Value:
    """One read asks for the same thing in each of its rounds. Threads may share the cache."""
    value: _Value | None = cache.get(key)
    if value is None:
        value = cache[key] = make()
        for old in list(cache)[:-_MOST_REMEMBERED]:
            cache.pop(old, None)
    return value


class Field(NamedTuple):
    """What a transaction has at most one value of. Only one of the three kinds is set."""

    attribute: int = -1
    time_part: str = ""
    zone: str = "UTC"
    items: tuple[int, ...] = ()  # a categorical column's. A value is a position among them.

    @property
    def holds_texts(self) -> bool:
        return self.attribute >= 0 and not self.attribute % 2

    def column(self, source: Transactions) -> AnyArray:
        """By tid: numbers with NaN for none, or integers with -1 for none."""
        if self.time_part:
            return remembered(source.cache, self, lambda: self._of_times(source.times))
        if self.attribute in source.attributes:
            return source.attributes[self.attribute]
        is_numeric = self.attribute >= 0 and self.attribute % 2
        column = np.full(len(source.times), np.nan if is_numeric else np.int32(-1))
        for position, item in enumerate(self.items):
            column[bitmaps.members(source.index.having(source.alive, [item]))] = position
        return column

    def _of_times(self, times: Int64Array) -> AnyArray:
        import pyarrow as pa  # slow to import, and seldom needed
        import pyarrow.compute as pc

        zoned = pa.array(times, pa.timestamp("us", self.zone))
        if self.time_part == "weekday":
            parts = pc.day_of_week(zoned, count_from_zero=False)
        else:
            parts = getattr(pc, self.time_part)(zoned)
        column: AnyArray = parts.to_numpy().astype(np.int8)
        return column


class Condition(NamedTuple):
    """A field has one of some values within a range, or the transaction holds one of some items."""

    field: Field | None = None
    values: tuple[float, ...] | None = None  # None means any
    at_least: float = -np.inf
    below: float = np.inf
    items: tuple[int, ...] = ()

    def tids(self, source: Transactions) -> UInt64Array:
        """It may have dead ones too."""
        met = _as_bitmap(self._is_met(self.field.column(source)) if self.field else (), source)
        for item in self.items:
            met |= source.index.having(source.alive, [item])
        return met

    def _is_met(self, column: AnyArray) -> BoolArray:
        tests = [column >= self.at_least] if self.at_least > -np.inf else []
        tests += [column < self.below] if self.below < np.inf else []
        if self.values is not None:
            if 0 < len(self.values) <= _FEW_VALUES:
                tests.append(reduce(operator.or_, (column == value for value in self.values)))
            else:
                tests.append(np.isin(column, self.values))
        met: BoolArray = reduce(operator.and_, tests)
        return met


class Scope(NamedTuple):
    within: tuple[int, ...] = ()  # all of these items
    without: tuple[int, ...] = ()  # none of these
    where: tuple[Condition, ...] = ()
    where_not: tuple[Condition, ...] = ()
    since: int = EARLIEST
    until: int = LATEST
    outside: tuple["Scope", ...] = ()
    # Of each of these groups of scopes, a transaction must be in at least one.
    also: tuple[tuple["Scope", ...], ...] = ()

    def and_any_of(self, *scopes: "Scope") -> "Scope":
        return self._replace(also=(*self.also, scopes))

    def holding(self, items: tuple[int, ...]) -> "Scope":
        return self._replace(within=self.within + items)

    def tids(self, source: Transactions) -> UInt64Array:
        """The caller must not change it."""
        if self == EVERYTHING:
            return source.alive
        return remembered(source.cache, self, lambda: self._select(source))

    def admits(self, rows: Rows, times: Int64Array, details: Details) -> BoolArray:
        admitted = np.zeros(rows.n, np.bool_)
        admitted[bitmaps.members(self.tids(_LooseRows(rows, times, details)))] = True
        return admitted

    def _select(self, source: Transactions) -> UInt64Array:
        tids = bitmaps.empty(len(source.alive))
        tids[:] = source.alive
        if self.within or self.without:
            holding = source.index.having(tids, self.within)
            tids &= source.index.lacking(holding, [[item] for item in self.without])
        for condition in self.where:
            tids &= condition.tids(source)
        for condition in self.where_not:
            tids &= ~condition.tids(source)
        if self.since > EARLIEST:
            tids &= _as_bitmap(source.times >= self.since, source)
        if self.until < LATEST:
            tids &= _as_bitmap(source.times < self.until, source)
        for scope in self.outside:
            tids &= ~scope.tids(source)
        for scopes in self.also:
            tids &= reduce(operator.or_, (scope.tids(source) for scope in scopes), np.uint64(0))
        return tids


EVERYTHING = Scope()


class _LooseRows:
    def __init__(self, rows: Rows, times: Int64Array, details: Details) -> None:
        self._rows, self.times, self.attributes = rows, times, details.attributes
        self.alive = bitmaps.ones(rows.n, bitmaps.words_for(rows.n))
        self.cache: dict[Any, Any] = {}

    @cached_property
    def index(self) -> CoverIndex:
        return CoverIndex.of(self._rows)


def _as_bitmap(flags: BoolArray | tuple[()], source: Transactions) -> UInt64Array:
    bitmap = bitmaps.zeros(len(source.alive))
    packed = np.packbits(np.asarray(flags, np.bool_), bitorder="little")
    bitmap.view(np.uint8)[: len(packed)] = packed
    return bitmap
