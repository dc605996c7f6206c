"""A SciPy sparse matrix, with a row for each transaction and a column for each item."""

from typing import Any

from cotally.errors import ReadError
from cotally.reading.baskets import Baskets, Details, assemble
from cotally.reading.columns.headers import describes
from cotally.reading.options import Settings


def read_sparse(matrix: Any, options: Settings) -> Baskets:
    if matrix.ndim != 2:
        raise ReadError("A sparse matrix needs rows and columns, but this one has one dimension.")
    if describes(options):
        raise ReadError("A sparse matrix has no columns to take customers or attributes from.")
    width = matrix.shape[1]
    given = range(width) if (told := options.get("item_names")) is None else told
    names = [str(name).strip() for name in given]
    if len(names) != width or len(set(names) - {""}) != width:
        raise ReadError(f"item_names needs a different name for each of the {width:,} columns.")
    # The comparison adds up repeated entries, and leaves out stored zeros and NaN.
    present = matrix.tocsr(copy=True) > 0
    return assemble("one-hot", names, present.indices, present.indptr[1:], Details())
