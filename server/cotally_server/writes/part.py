"""Transactions on their way to be written, in a form that may be put on a disk."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cotally._columns.packed import pack_texts
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import BoolArray, FloatArray, Int64Array
from cotally_server.dataset.customers import digests_of
from cotally_server.dataset.values import NamedRows, TextColumn, Transactions
from cotally_server.store.packing import pack, unpack
from cotally_server.store.records import NO_IDS

_IDS_AT_A_TIME = 2**15


class Ids(NamedTuple):
    """Those of some rows."""

    are_given: BoolArray
    texts: Texts  # of the rows that have one

    @staticmethod
    def of(ids: Sequence[str], rows: int) -> "Ids":
        """`ids` has one for each row, which may be empty, or none at all."""
        if not ids:
            return Ids(np.zeros(rows, np.bool_), NO_IDS)
        # In pieces, since each keeps the GIL.
        pieces = (ids[first : first + _IDS_AT_A_TIME] for first in range(0, rows, _IDS_AT_A_TIME))
        texts = Texts(b"".join(map(pack_texts, pieces)))
        are_given = texts.lengths > 0
        return Ids(are_given, texts if are_given.all() else texts.take(np.flatnonzero(are_given)))

    def take(self, chosen: BoolArray) -> "Ids":
        return Ids(self.are_given[chosen], self.texts.take(np.flatnonzero(chosen[self.are_given])))


class Part(NamedTuple):
    """As `Transactions`, but its customers are digests."""

    items: NamedRows
    ids: Ids
    times: Int64Array
    customers: Int64Array | None
    attributes: dict[bytes, TextColumn | FloatArray]

    @staticmethod
    def of(transactions: Transactions, customer_key: Callable[[], bytes]) -> "Part":
        items, ids, times, customers, attributes = transactions
        digests = None if customers is None else digests_of(customers, customer_key())
        return Part(items, Ids.of(ids, items.rows.n), times, digests, attributes)

    def packed(self) -> bytes:
        (names, rows), ids = self.items, (self.ids.are_given, self.ids.texts.data)
        attributes = [
            (name, (each.texts.data, each.codes) if isinstance(each, TextColumn) else each)
            for name, each in self.attributes.items()
        ]
        return pack((names.data, rows, *ids, self.times, self.customers, attributes))

    @staticmethod
    def unpacked(data: bytes) -> "Part":
        def column(each: Any) -> TextColumn | FloatArray:
            return TextColumn(Texts(each[0]), each[1]) if isinstance(each, list) else each

        names, rows, are_given, ids, times, customers, attributes = unpack(data)
        items, columns = NamedRows(Texts(names), Rows(*rows)), {n: column(c) for n, c in attributes}
        return Part(items, Ids(are_given, Texts(ids)), times, customers, columns)
