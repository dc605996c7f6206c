"""The result of a read: a sequence of typed rows over columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cotally._columns import display, frames
from cotally._columns.blocks import (
    Block,
    Columns,
    as_array,
    concatenate,
    field_types,
    python_values,
    take,
)
from cotally._columns.nested import is_present
from cotally.errors import InvalidArgumentError
from cotally.records import Difference, Groups, Verdict
from cotally.report import page, views
from cotally.report.findings import Findings, under_owners
from cotally.report.question import Question
from cotally.report.wording import printable
from cotally.scopes import Range, Scope

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

Row = TypeVar("Row", covariant=True)

_ROWS_AT_A_TIME = 4096
_ROWS_IN_A_PAGE = 64
_ROWS_SHOWN = 20


@dataclass(eq=False, repr=False)
class Result(Sequence[Row]):
    """Rows of one type. Columns are decoded, and row objects made, only when they are read."""

    row_type: type[Row]
    _blocks: Sequence[Block]
    uid: str
    revision: int | None
    """None if a long list was asked in parts, and a write came between them."""
    transactions: int
    """N: how many transactions the dataset held, or how many were in the call's scope."""
    truncated: bool = False
    """Whether `limit` or `k` may have left rows out."""
    unknown_items: tuple[str, ...] = ()
    """Names in the request that the dataset doesn't hold: at most 100 from each call."""
    subsets: Result[Verdict] | None = None
    """For `query(subsets=True)`, the productive, non-redundant subsets of what was asked."""
    groups: Groups | None = None
    """For `compare`, the sizes of its two groups."""
    live_copy: bool = False
    """Whether `mine` ran Dynamic MIS, on a copy that an earlier search left."""
    _request: Any = None
    _page: tuple[int, Sequence[Row]] = field(default=(-1, ()), init=False)

    @classmethod
    def concatenate(cls, parts: Sequence[Result[Row]]) -> Result[Row]:
        """The rows of all the parts, with the state of the last."""
        last = parts[-1]
        if len(parts) == 1:
            return last
        agree = all((part.uid, part.revision) == (last.uid, last.revision) for part in parts)
        groups = last.groups
        if groups is not None:
            known = (part.groups.conditions.items() for part in parts if part.groups)
            groups = replace(groups, conditions=dict(chain.from_iterable(known)))
        return replace(
            last,
            groups=groups,
            _blocks=[block for part in parts for block in part._blocks],
            revision=last.revision if agree else None,
            unknown_items=tuple(dict.fromkeys(name for p in parts for name in p.unknown_items)),
        )

    @property
    def fields(self) -> tuple[str, ...]:
        row_type: type = self.row_type
        return tuple(field_types(row_type))

    @property
    def columns(self) -> Columns:
        """Every field: a numpy array, or `ItemLists` or `Splits` for one that lists items."""
        if len(self._blocks) > 1:
            self._blocks = [Block(concatenate([block.columns for block in self._blocks]))]
        return self._blocks[0].columns

    def column(self, name: str) -> NDArray[Any]:
        """One field of every row. An absent number is NaN, and a list of items is a tuple."""
        if name not in self.fields:
            raise InvalidArgumentError(f"There is no field {name!r}. Use one of {self.fields}.")
        return np.concatenate([as_array(block.column(name)) for block in self._blocks])

    def take(self, rows: ArrayLike) -> Result[Row]:
        """The rows at these positions, in that order, or those where a boolean mask is true."""
        chosen = np.asarray(rows)
        positions = np.arange(len(self))[chosen if chosen.size else slice(0)]  # [] is of floats
        return replace(self, _blocks=[Block(take(self.columns, positions))])

    def sorted(self, by: str, *, descending: bool = False) -> Result[Row]:
        """The rows in order of one field. Ties keep their order, and absent values come last."""
        column = self.column(by)
        present = is_present(column)
        ranks = np.full(len(self), len(self))
        ranks[present] = np.unique(column[present], return_inverse=True)[1] * (-1) ** descending
        return self.take(ranks.argsort(kind="stable"))

    def scope(self: Result[Difference], row: Difference) -> Scope:
        """The transactions that meet a difference's conditions, for the `scope` of any read."""
        if self.groups is None or not self.groups.conditions.keys() >= set(row.conditions):
            raise InvalidArgumentError("scope takes a row of the comparison that it is called on.")
        whole, items, where = Scope(), list[Any](), dict[str, Any]()
        for part in map(self.groups.conditions.__getitem__, row.conditions):
            whole |= part
            items += part.get("within") or ()
            for name, value in (part.get("where") or {}).items():
                where[name] = value & where.get(name, value) if isinstance(value, Range) else value
        return whole | Scope(within=items, where=where)

    def __len__(self) -> int:
        return self._length

    @cached_property
    def _length(self) -> int:
        return sum(block.size for block in self._blocks)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Result[Row]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Row | Result[Row]:
        if not isinstance(index, slice):
            return self._row(range(len(self))[index])
        return replace(self, _blocks=[Block(self._select(range(len(self))[index]))])

    def _row(self, position: int) -> Row:
        # One row costs about as much to make as a page of them, and its neighbours are often next.
        offset = position % _ROWS_IN_A_PAGE
        start, rows = self._page
        if start != position - offset:
            start = position - offset
            rows = list(self[start : start + _ROWS_IN_A_PAGE])
            self._page = start, rows
        return rows[offset]

    def _select(self, rows: range) -> Columns:
        # A look at the head of a huge result decodes only its first message.
        first = self._blocks[0]
        if rows == range(first.size):
            return first.columns
        columns = first.columns if max(rows.start + 1, rows.stop) <= first.size else self.columns
        return take(columns, np.arange(rows.start, rows.stop, rows.step))

    def __iter__(self) -> Iterator[Row]:
        for block in self._blocks:
            for start in range(0, block.size, _ROWS_AT_A_TIME):
                columns = block.columns
                if block.size > _ROWS_AT_A_TIME:
                    columns = take(columns, slice(start, start + _ROWS_AT_A_TIME))
                yield from map(self.row_type, *map(python_values, columns.values()))

    def to_pandas(self) -> pandas.DataFrame:
        """A list of items is a tuple, and an absent number is NaN."""
        return frames.to_pandas(self.columns)

    def to_polars(self) -> polars.DataFrame:
        """A list of items is a list of strings, and a split is a struct of `left` and `right`."""
        return frames.to_polars([block.columns for block in self._blocks])

    def to_arrow(self) -> pyarrow.Table:
        """As `to_polars`, but the strings in a list of items are dictionary-coded."""
        return frames.to_arrow([block.columns for block in self._blocks])

    def to_html(self, path: str | PathLike[str]) -> None:
        """Writes a report of the first 5,000 rows: one page that works offline."""
        page.write_report(path, self.findings(page.PAGE_ROWS), self._request, self.revision)

    def findings(self, size: int, order: str = "", total: int | None = None) -> Findings:
        """The first rows in words, as a table or a report shows them.

        `order` says how they are sorted, and `total` how many there were if these are the best.
        """
        question = Question.of(self._request)
        view = views.view_of(self.row_type, question) or views.COUNTS
        if view is views.SUGGESTIONS and self.column("basket").any():
            view = views.SUGGESTIONS_BY_BASKET
        best: list[Any] = list(self if self.groups else self[:size])
        total = len(self) if total is None else total
        rows: Sequence[Mapping[str, Any]] = list(map(asdict, best))
        if self.groups:  # an owner may rank far below what is owed to it
            rows = under_owners(rows, size)
        return Findings(
            view, rows, order, total, self.transactions, question, self.groups, self.truncated
        )

    def __repr__(self) -> str:
        return display.text_table(*self._table())

    def _repr_html_(self) -> str:
        return display.html_table(*self._table())

    def _table(self) -> tuple[str, Sequence[str], list[list[str]]]:
        findings = self.findings(_ROWS_SHOWN)
        caption = printable(f"{findings.nothing_to_ask() or ''} {self._caption(findings)}".lstrip())
        if findings.view is views.COUNTS:
            return caption, self.fields, display.cells(self.fields, list(self[:_ROWS_SHOWN]))
        columns = findings.narrow_columns()
        cells = [[column.text(row) for column in columns] for row in findings.folded_rows()]
        return caption, [column.heading for column in columns], cells

    def _caption(self, findings: Findings) -> str:
        shown = f"first {len(findings.best)} of " if len(self) > len(findings.best) else ""
        notes = [
            f"{self.row_type.__name__} rows: {shown}{len(self):,}",
            findings.between() or f"transactions: {self.transactions:,}",
            f"revision: {self.revision}",
        ]
        if self.truncated:
            notes.append("truncated")
        if self.unknown_items:
            notes.append(f"unknown items: {', '.join(map(repr, self.unknown_items))}")
        return "; ".join(notes)
