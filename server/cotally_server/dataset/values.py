"""The plain values that calls take and return. Names are UTF-8 bytes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, FloatArray, Int32Array, Int64Array, offsets

NO_TIME = np.iinfo(np.int64).min  # as on the wire, whose module this layer may not import

Names = tuple[bytes, ...]


class NamedRows(NamedTuple):
    names: Texts
    rows: Rows  # of indexes into `names`

    @staticmethod
    def concatenate(parts: Sequence["NamedRows"]) -> "NamedRows":
        starts, items = Rows.concatenate(part.rows for part in parts)
        first_names = offsets([part.names.n for part in parts])[:-1].astype(np.int32)
        shifts = first_names.repeat([len(part.rows.items) for part in parts])
        names = Texts(b"".join(part.names.data for part in parts))
        return NamedRows(names, Rows(starts, items + shifts))


class TextColumn(NamedTuple):
    texts: Texts  # which may repeat, or be unused
    codes: Int32Array  # for each row, an index into `texts`, or -1

    @property
    def nbytes(self) -> int:
        return self.texts.nbytes + self.codes.nbytes


class Transactions(NamedTuple):
    items: NamedRows
    ids: Sequence[str]  # none at all, or one for each row, which may be empty
    times: Int64Array  # none at all, or one for each row, which may be NO_TIME
    customers: TextColumn | None
    attributes: dict[bytes, TextColumn | FloatArray]  # NaN is absent

    @property
    def nbytes(self) -> int:
        """Roughly, as Python holds them."""
        names, rows = self.items
        columns = names, rows, self.times, self.customers, *self.attributes.values()
        return sum(each.nbytes for each in columns if each is not None) + 80 * len(self.ids)


class NamedCondition(NamedTuple):
    """An attribute has one of some values, or any if there are none, and is within a range."""

    attribute: bytes = b""
    values: Names = ()
    at_least: float = -np.inf
    below: float = np.inf
    item: bytes = b""  # in place of all those

    @property
    def has_range(self) -> bool:
        return (self.at_least, self.below) != (-np.inf, np.inf)


class Moment(NamedTuple):
    microseconds: int  # since 1970, or before now
    is_ago: bool = False


class NamedScope(NamedTuple):
    within: Names = ()
    without: Names = ()
    where: tuple[NamedCondition, ...] = ()
    where_not: tuple[NamedCondition, ...] = ()
    since: Moment | None = None
    until: Moment | None = None
    zone: str = ""

    @property
    def slides(self) -> bool:
        return any(moment and moment.is_ago for moment in (self.since, self.until))


class Adjustment(NamedTuple):
    adjust: bool = True
    adjust_for: Names = ()


class State(NamedTuple):
    uid: str
    revision: int
    transactions: int


class Groups(NamedTuple):
    """What a comparison's differences refer to."""

    transactions: int
    versus_transactions: int
    conditions: dict[bytes, NamedCondition]  # by their texts


class Answer(NamedTuple):
    """A result, or a piece of one."""

    state: State
    table: Table
    names: AnyArray  # of the items in the table
    unknown: Names = ()
    truncated: bool = False
    groups: Groups | None = None
    live_copy: bool = False  # it was searched on one
    by_name: AnyArray | None = None  # with front-coded rows, the items in order of name
