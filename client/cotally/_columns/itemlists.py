"""Many lists of item names as flat arrays, so that no operation loops over rows in Python."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import chain, count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cotally._columns.packed import pack_integers, pack_texts, unpack_integers, unpack_texts
from cotally.v1.columns_pb2 import PackedRows

Item = str | int | np.integer[Any]
Time = datetime | date | np.datetime64
Items = tuple[str, ...]
Split = tuple[Items, Items]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Objects = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class ItemLists:
    """Row r is `names[items[starts[r]:ends[r]]]`."""

    names: Objects  # distinct
    items: Integers
    sizes: NDArray[np.int64]

    @classmethod
    def from_names(cls, names: Sequence[str], sizes: Sequence[int] | Integers) -> Self:
        """From every row's names, one row after another."""
        return cls(*_intern(names), np.asarray(sizes, np.int64))

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls(np.empty(0, object), np.empty(0, np.int32), np.zeros(rows, np.int64))

    @classmethod
    def unpack(cls, message: PackedRows, *, by_name: bool = False) -> Self:
        """Its names are sorted, and with `by_name` so is each row."""
        texts, sizes = unpack_texts(message.names), unpack_integers(message.sizes).astype(np.int64)
        if message.is_sorted:
            return cls(
                np.fromiter(texts, object, len(texts)), unpack_integers(message.items), sizes
            )
        names, codes = _intern(texts, sorted)
        items = codes
        if message.HasField("items"):
            items = codes.take(unpack_integers(message.items))
        if len(shared := unpack_integers(message.shared)):
            items = _restore_prefixes(items, sizes, shared.astype(np.int64))
        return cls(names, items, sizes)._sorted_by_name() if by_name else cls(names, items, sizes)

    def pack(self) -> PackedRows:
        used = self._without_unused_names()
        message = PackedRows(names=pack_texts(used.names.tolist()))
        pack_integers(used.items, message.items)
        pack_integers(used.sizes, message.sizes)
        return message

    @classmethod
    def concatenate(cls, parts: Sequence["ItemLists"]) -> Self:
        sizes = np.concatenate([part.sizes for part in parts])
        if all(np.array_equal(part.names, parts[0].names) for part in parts[1:]):
            joined = np.concatenate([part.items for part in parts], dtype=np.int32)
            return cls(parts[0].names, joined, sizes)
        # A part that was cut from a larger whole may have far more names than it uses.
        parts = [p._without_unused_names() if len(p.names) > len(p.items) else p for p in parts]
        names, codes = _intern(list(chain.from_iterable(part.names for part in parts)))
        recodings = np.split(codes, np.cumsum([len(part.names) for part in parts[:-1]], dtype=int))
        items = [recoding.take(part.items) for recoding, part in zip(recodings, parts, strict=True)]
        return cls(names, np.concatenate(items), sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: Integers | slice) -> Self:
        sizes = self.sizes[rows]
        if isinstance(rows, slice) and rows.step is None and len(sizes):
            ends = self.ends[rows]
            return type(self)(self.names, self.items[ends[0] - sizes[0] : ends[-1]], sizes)
        shifts = self.ends[rows] - sizes.cumsum()
        places = shifts.repeat(sizes) + np.arange(sizes.sum())
        return type(self)(self.names, self.items[places], sizes)

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        offsets = np.zeros(len(self) + 1, np.int64)
        self.sizes.cumsum(out=offsets[1:])
        return offsets

    @property
    def starts(self) -> NDArray[np.int64]:
        return self.offsets[:-1]

    @property
    def ends(self) -> NDArray[np.int64]:
        return self.offsets[1:]

    @property
    def row_of_item(self) -> NDArray[np.int64]:
        return np.arange(len(self)).repeat(self.sizes)

    def tolist(self) -> list[tuple[str, ...]]:
        flat = tuple(self.names[self.items].tolist())
        return list(map(flat.__getitem__, map(slice, self.starts.tolist(), self.ends.tolist())))

    def pick(self, places: Integers | Flags) -> Self:
        """Keeps these places in `items`. They may be reordered only within a row."""
        sizes = np.bincount(self.row_of_item[places], minlength=len(self))
        return type(self)(self.names, self.items[places], sizes)

    def _sorted_by_name(self) -> Self:
        """For sorted `names`. Sorting the items is several times quicker than their places."""
        is_rising = np.empty(len(self.items) + 1, np.bool_)
        np.greater(self.items[1:], self.items[:-1], out=is_rising[1:-1])
        is_rising[self.offsets] = True  # where a row starts
        if is_rising.all():
            return self
        bits = len(self.names).bit_length()
        kind: Any = np.int32 if len(self) << bits < 2**31 else np.int64
        keys = (np.arange(len(self), dtype=kind) << bits).repeat(self.sizes)
        keys |= self.items
        keys.sort()
        keys &= 2**bits - 1
        return type(self)(self.names, keys.astype(np.int32, copy=False), self.sizes)

    def places_by_name(self) -> Integers:
        """The places that sort each row, likewise."""
        return (self.row_of_item * len(self.names) + self.items).argsort(kind="stable")

    def places_without_repeats(self) -> Integers:
        """The places where each row first names an item."""
        keys = self.row_of_item * len(self.names) + self.items
        return np.sort(np.unique(keys, return_index=True)[1])

    def _without_unused_names(self) -> Self:
        used = np.zeros(len(self.names), np.bool_)
        used[self.items] = True
        if used.all():
            return self
        codes = used.cumsum(dtype=np.int32) - 1
        return type(self)(self.names[used], codes.take(self.items), self.sizes)


@dataclass(frozen=True, eq=False)
class Splits:
    """One split a row. `left` holds the row's first item. Both are empty where there is none."""

    left: ItemLists
    right: ItemLists

    @classmethod
    def of(cls, itemsets: ItemLists, sides: Flags, present: Flags) -> Self:
        """`sides` tells the parts apart, item by item, in the rows that are `present`."""
        rows = itemsets.row_of_item
        with_first = sides == sides[itemsets.starts[rows]]
        wanted = present[rows]
        return cls(itemsets.pick(wanted & with_first), itemsets.pick(wanted & ~with_first))

    @classmethod
    def concatenate(cls, parts: Sequence["Splits"]) -> Self:
        return cls(
            ItemLists.concatenate([part.left for part in parts]),
            ItemLists.concatenate([part.right for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, rows: Integers | slice) -> Self:
        return type(self)(self.left[rows], self.right[rows])

    @property
    def absent(self) -> Flags:
        return np.equal(self.left.sizes, 0)

    def tolist(self) -> list[tuple[tuple[str, ...], tuple[str, ...]] | None]:
        pairs = np.fromiter(zip(self.left.tolist(), self.right.tolist(), strict=True), object)
        pairs[self.absent] = None
        return list(pairs)


def _intern(
    names: Sequence[str], order: Callable[[Iterable[str]], Iterable[str]] = iter
) -> tuple[Objects, Integers]:
    codes = dict(zip(order(dict.fromkeys(names)), count()))
    items = np.fromiter(map(codes.__getitem__, names), np.int32, len(names))
    return np.fromiter(codes, object, len(codes)), items


def _restore_prefixes(suffixes: Integers, sizes: Integers, shared: Integers) -> Integers:
    """Undoes front coding, a depth at a time.

    A row that shares its item at some depth follows a row that is at least as deep. So among the
    rows that reach that depth, the item is the one that was last spelled out.
    """
    items = np.empty(sizes.sum(), suffixes.dtype)
    places = sizes.cumsum() - sizes
    suffix_starts = (sizes - shared).cumsum() - sizes  # where depth 0 would be, were it sent
    for depth in range(sizes.max(initial=0)):
        if sizes.min() <= depth:
            rows = np.flatnonzero(sizes > depth)
            columns = sizes, shared, places, suffix_starts
            sizes, shared, places, suffix_starts = (column.take(rows) for column in columns)
        spelled = np.flatnonzero(shared <= depth)
        runs = np.diff(spelled, append=len(sizes))
        items[depth:][places] = suffixes.take(suffix_starts.take(spelled) + depth).repeat(runs)
    return items
