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


class NamedScope(NamedTuple):
    within: Names = ()
    without: Names = ()


class State(NamedTuple):
    uid: str
    revision: int
    transactions: int


class Answer(NamedTuple):
    """A result, or a piece of one."""

    state: State
    table: Table
    names: AnyArray  # of the items in the table
    unknown: Names = ()
    truncated: bool = False
