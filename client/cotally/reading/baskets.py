"""What every reader returns."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress, pairwise
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from cotally._columns.packed import pack_texts
from cotally._columns.texts import TextColumn
from cotally._text.phrases import counted, listed, shown
from cotally.errors import ReadError
from cotally.reading.options import Layout

Indexes = NDArray[np.integer[Any]]
Attribute = TextColumn | NDArray[np.float64]  # NaN where a transaction has no number

PLACEHOLDERS = frozenset({"na", "n/a", "#n/a", "nan", "none", "null"})


@dataclass(frozen=True)
class ReadReport:
    """How a source was understood. `str()` gives it as a few lines of plain text."""

    layout: Layout
    transactions: int
    items: int
    columns: dict[str, str] = field(default_factory=dict)  # the column of "order", "item", …
    notes: list[str] = field(default_factory=list)  # what was dropped, merged or assumed

    def __str__(self) -> str:
        columns = "".join(f", {role} from {name!r}" for role, name in self.columns.items())
        totals = f"{counted(self.transactions, 'transaction')} with {counted(self.items, 'item')}"
        return "\n  ".join([f"Read {totals} (layout {self.layout}{columns}).", *self.notes])


@dataclass(frozen=True, eq=False)
class Baskets:
    """Transactions as flat arrays."""

    names: list[str]  # distinct, trimmed and not empty
    items: Indexes  # into names, rows back to back; a row may repeat an item
    ends: NDArray[np.int64]  # one past each row's last item
    ids: list[str] | None  # distinct, but for "", which is a row without an id
    times: NDArray[np.int64] | None  # microseconds since 1970 UTC, or packed.NO_TIME
    report: ReadReport
    customers: TextColumn | None = None
    attributes: dict[str, Attribute] = field(default_factory=dict)
    are_customers_found: bool = False  # A file is known as the same with or without those.
    plainly: "Baskets | None" = None  # the same cells with nothing made of them, to know them by

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what was read, by which a server notices a file that is loaded twice."""
        if self.plainly:
            return replace(self.plainly, ids=self.ids).fingerprint
        digest = hashlib.sha256()
        for texts in (self.names, self.ids or ()):
            digest.update(hashlib.sha256(pack_texts(texts)).digest())
        for array in (self.items, self.ends, self.times):
            digest.update(hashlib.sha256(b"" if array is None else array.data).digest())
        customers = None if self.are_customers_found else self.customers
        for name, values in [("", customers), *sorted(self.attributes.items())]:
            if values is not None:
                texts, cells = values if isinstance(values, TextColumn) else ([], values)
                digest.update(hashlib.sha256(pack_texts([name, *texts]) + cells.tobytes()).digest())
        return digest.hexdigest()

    def rows(self, count: int) -> list[list[str]]:
        """The items of the first transactions."""
        bounds = pairwise([0, *self.ends[:count].tolist()])
        return [[self.names[item] for item in self.items[start:end]] for start, end in bounds]


@dataclass
class Details:
    """What a reader learns beside the items."""

    ids: list[str] | None = None
    times: NDArray[np.int64] | None = None
    customers: TextColumn | None = None
    attributes: dict[str, Attribute] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def assemble(
    layout: Layout, names: Sequence[str], items: Indexes, ends: Indexes, details: Details
) -> Baskets:
    """Baskets of these rows. Names that no row uses are left out, and the rest must differ."""
    if not len(items) and not (details.attributes and len(ends)):
        raise ReadError(" ".join([f"No items were found (layout {layout}).", *details.notes]))
    used, items = compact(items, len(names))
    names = list(compress(names, used.tolist()))
    notes = details.notes + _notes_on(names, layout)
    return Baskets(
        names,
        np.ascontiguousarray(items, np.int32),
        np.ascontiguousarray(ends, np.int64),
        details.ids,
        details.times,
        ReadReport(layout, len(ends), len(names), details.columns, notes),
        details.customers,
        details.attributes,
    )


def compact(indexes: Indexes, bound: int) -> tuple[NDArray[np.bool_], Indexes]:
    """Which of the numbers below the bound occur, and each index's rank among those."""
    used = np.zeros(bound, np.bool_)
    used[indexes] = True
    return used, indexes if used.all() else (np.cumsum(used, dtype=np.int32) - 1)[indexes]


def _notes_on(names: list[str], layout: Layout) -> list[str]:
    notes: list[str] = []
    if "".join(names).encode().isdigit():
        return notes
    caseless = dict(
        zip(map(str.casefold, map(partial(normalize, "NFKC"), names)), names, strict=True)
    )
    if len(caseless) < len(names):
        twins = sorted(set(names) - set(caseless.values()))
        notes.append(
            f"Some names differ from others only by case or Unicode form, such as "
            f"{shown(twins[0])}. A dataset that folds names counts those as one."
        )
    if broken := [name for name in names if "\n" in name]:
        notes.append(f"A line break is in the name {shown(broken[0])}. Check its quotes.")
    counts = [name for name in names[:1000] if re.fullmatch(r"[^=:]+[=:] ?[\d.]+", name)]
    if layout == "baskets" and len(counts) * 2 > len(names[:1000]):
        notes.append(
            f"Names such as {shown(counts[0])} may end in a quantity. An item with another "
            "quantity counts as another item, so remove the quantities if that is not meant."
        )
    if placeholders := sorted(caseless[name] for name in PLACEHOLDERS & caseless.keys()):
        notes.append(f"Kept what may be a placeholder as an item: {listed(placeholders)}.")
    return notes
