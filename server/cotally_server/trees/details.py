"""What transactions carry beside their items, as one array for each field."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.types import AnyArray, BoolArray, Int64Array

NO_CUSTOMER = 0


def attribute_id(name: int, is_numeric: bool) -> int:
    """From the number of its name. It tells the kind, so that no column ever changes its type."""
    return 2 * name + is_numeric


def empty_column(attribute: int, n: int) -> AnyArray:
    return np.full(n, np.nan) if attribute % 2 else np.full(n, -1, np.int32)


def is_present(column: AnyArray) -> BoolArray:
    present: BoolArray = ~np.isnan(column) if column.dtype.kind == "f" else column >= 0
    return present


def absent(dtype: np.dtype[np.generic]) -> float:
    """What an attribute's column holds for a transaction that lacks the attribute."""
    return np.nan if dtype.kind == "f" else -1


class Details(NamedTuple):
    """The customers and attributes of some transactions. A column that none has is left out."""

    customers: Int64Array | None  # digests
    attributes: dict[int, AnyArray]  # by id: float64 numbers, or the int32 ids of texts

    @staticmethod
    def concatenate(parts: Sequence["Details"], sizes: Sequence[int]) -> "Details":
        def join(columns: list[AnyArray | None], fill: float | None = None) -> AnyArray:
            dtype = next(column.dtype for column in columns if column is not None)
            fill = absent(dtype) if fill is None else fill
            sized = zip(columns, sizes, strict=True)
            return np.concatenate([np.full(n, fill, dtype) if c is None else c for c, n in sized])

        customers = [part.customers for part in parts]
        keys = {key for part in parts for key in part.attributes}
        return Details(
            None if all(each is None for each in customers) else join(customers, NO_CUSTOMER),
            {key: join([part.attributes.get(key) for part in parts]) for key in sorted(keys)},
        )

    @property
    def nbytes(self) -> int:
        columns = self.customers, *self.attributes.values()
        return sum(column.nbytes for column in columns if column is not None)

    def take(self, chosen: AnyArray | slice) -> "Details":
        if self.customers is None and not self.attributes:
            return self
        return Details(
            None if self.customers is None else self.customers[chosen],
            {key: column[chosen] for key, column in self.attributes.items()},
        )


NO_DETAILS = Details(None, {})
