"""The groups of transactions within which the adjusted test compares them."""

from typing import NamedTuple

import numpy as np

from cotally_server.arrays.types import AnyArray, Int32Array, Int64Array

UNBOUNDED = -1
_LARGEST_RAISED_N = 10**12  # past which log factorials lose too many digits


class Strata(NamedTuple):
    """A scope's strata, in order of band."""

    sizes: Int64Array  # how many transactions each has
    bands: Int32Array
    has_customers: bool
    has_attributes: bool  # which divide the bands further
    # For the negative test, which has no bands: the N that allows for small baskets. Else 0.
    raised_n: int = 0

    @property
    def divide_transactions(self) -> bool:
        """If they don't, plain counts are all that the test needs."""
        return len(self.sizes) > 1 or self.has_customers


def bands_of_sizes(size_counts: AnyArray) -> Int32Array:
    """By size, its band. A band takes in sizes while their variance is at most half their mean."""
    starts = np.zeros(len(size_counts), np.int32)
    sizes = np.flatnonzero(size_counts)
    n = total = squares = 0
    for size, count in zip(sizes.tolist(), size_counts[sizes].tolist(), strict=True):
        n, total, squares = n + count, total + count * size, squares + count * size * size
        if 2 * (n * squares - total * total) > n * total:
            n, total, squares, starts[size] = count, count * size, count * size * size, 1
    return starts.cumsum(dtype=np.int32)


def raised_n(size_counts: AnyArray) -> int:
    """The N at which chance would give as many pairs as baskets of these sizes have room for."""
    sizes = np.flatnonzero(size_counts)
    counts, sizes = size_counts[sizes].astype(object), sizes.astype(object)
    items, pairs = int((counts * sizes).sum()), int((counts * sizes * (sizes - 1)).sum())
    if items * items > pairs * _LARGEST_RAISED_N:
        return UNBOUNDED
    return max(-(-items * items // max(pairs, 1)), int(counts.sum()), 1)
