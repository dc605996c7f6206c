"""The one-sided Fisher exact test, in log space.

A 2×2 table is given by `n` transactions, the counts `a` and `b` of its two sides, and the count
`both` that they share. Logarithms here are natural.
"""

import math

import numpy as np

from cotally_server.arrays.jit import inline, kernel
from cotally_server.arrays.types import AnyArray, BoolArray, FloatArray, Int32Array, Int64Array

LN10 = math.log(10)
# The slack in p <= alpha, so that rounding can't decide a case where the two are equal.
LOG10_TOLERANCE = 1e-12

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
_NEGLIGIBLE = 1e-13
_ROUNDING = 1e-4  # more than the error in any `log_probability`, so that bounds stay bounds


@kernel
def _fill_log_factorials(table: FloatArray) -> None:
    for n in range(len(table)):
        table[n] = math.lgamma(n + 1.0)


LOG_FACTORIALS = np.empty(2**17)
_fill_log_factorials(LOG_FACTORIALS)


@inline
def _log_factorial(table: FloatArray, n: int) -> float:
    if n < len(table):
        return float(table[np.uint64(n)])
    return (n + 0.5) * math.log(n) - n + _HALF_LOG_2PI + 1 / (12 * n)  # Stirling's series


@inline
def log_probability(table: FloatArray, n: int, a: int, b: int, both: int) -> float:
    """Of exactly this table, given its margins."""
    return (
        (_log_factorial(table, n - a) - _log_factorial(table, n))
        + (_log_factorial(table, n - b) - _log_factorial(table, n - a - b + both))
        + (_log_factorial(table, a) - _log_factorial(table, a - both))
        + (_log_factorial(table, b) - _log_factorial(table, b - both))
        - _log_factorial(table, both)
    )


@inline
def next_ratio(n: int, a: int, b: int, both: int) -> float:
    """The probability of one more shared transaction, over that of `both`."""
    return float(a - both) * (b - both) / (float(both + 1) * (n - a - b + both + 1))


@inline
def _log_falling_tail(table: FloatArray, n: int, a: int, b: int, both: int) -> float:
    """Of `both` or more, where `both` is past the mode so that the terms only fall."""
    total = term = 1.0
    for shared in range(both, min(a, b)):
        term *= next_ratio(n, a, b, shared)
        total += term
        if term < total * _NEGLIGIBLE:
            break
    return log_probability(table, n, a, b, both) + math.log(total)


@inline
def log_p(table: FloatArray, n: int, a: int, b: int, both: int) -> float:
    """Of `both` or more."""
    a, b = min(a, b), max(a, b)  # so that equal tables give equal bits
    if both <= max(0, a + b - n):
        return 0.0
    above = float(both) * n > float(a) * b  # the negative test may raise n far past 2**31
    if not above:  # the other tail is the short one; as an upper tail, it is A against not B
        b, both = n - b, a - both + 1
    tail = _log_falling_tail(table, n, a, b, both)
    return min(tail, 0.0) if above else math.log1p(-math.exp(tail)) + 0.0


@inline
def is_surely_below(table: FloatArray, n: int, a: int, b: int, both: int, limit: float) -> bool:
    """True only if `log_p` is less than `limit`. It costs one term of the tail, not hundreds."""
    if both * n > a * b:  # the terms fall faster than a geometric series
        gap = limit - log_probability(table, n, a, b, both) - _ROUNDING
        ratio = next_ratio(n, a, b, both)
        return gap * (1 - ratio) > ratio or (gap > 0 and gap > -math.log1p(-ratio))
    if both <= max(0, a + b - n):
        return False
    return -math.exp(log_probability(table, n, a, b, both - 1) - _ROUNDING) < limit


@inline
def is_far_below(n: int, a: int, b: int, both: int, odds: float) -> bool:
    """True only if p / (1 - p) is less than `odds`. Cantelli's bound is loose, but quick."""
    excess = float(both * n - a * b)
    spread = float(a * b) * float((n - a) * (n - b))  # the variance, times n² (n - 1)
    return excess > 0 and spread * (1 + _ROUNDING) < odds * excess * excess * (n - 1)


def log10_p_values(
    n: AnyArray | int, a: AnyArray, b: AnyArray, both: AnyArray, needed: FloatArray | None = None
) -> FloatArray:
    """For many tables. A value above `needed` may be replaced by another that is above it too."""
    out = np.full(len(both), np.inf) if needed is None else needed.copy()
    a, b, both = (counts.astype(np.int64, copy=False) for counts in (a, b, both))
    _log10_p_values(LOG_FACTORIALS, np.full(len(both), n, np.int64), a, b, both, out)
    return out


def passing(
    chosen: BoolArray, levels: FloatArray, n: AnyArray | int, *counts: AnyArray
) -> BoolArray:
    """Narrows `chosen` to the tables that reach their log10 levels, given n, a, b and both."""
    rows = np.flatnonzero(chosen)
    a, b, both = (column[rows] for column in counts)
    values = log10_p_values(n[rows] if isinstance(n, np.ndarray) else n, a, b, both, levels[rows])
    chosen[rows] = values <= levels[rows] + LOG10_TOLERANCE
    return chosen


def least_significant_counts(n: int, counts: Int32Array, log10_levels: FloatArray) -> Int32Array:
    """By [level, item], the least `both` that can be significant when the item is one side.

    The best case is that the other side occurs only with the item. Where even that can't do, the
    result is above the item's count.
    """
    least = np.empty((len(log10_levels), len(counts)), np.int32)
    for row, level in zip(least, log10_levels.tolist(), strict=True):
        _least_significant_counts(LOG_FACTORIALS, n, counts, level * LN10 + _ROUNDING, row)
    return least


def fewest_significant(n: int, log10_level: float) -> int:
    """No table with a lower `both` is significant, since its p is at least 1 / C(n, both)."""
    both, log10_ways = 1, math.log10(max(n, 1))
    while both < n // 2 and log10_ways < -log10_level - _ROUNDING:
        both, log10_ways = both + 1, log10_ways + math.log10((n - both) / (both + 1))
    return both


@kernel
def _log10_p_values(
    table: FloatArray,
    totals: Int64Array,
    a: Int64Array,
    b: Int64Array,
    both: Int64Array,
    values: FloatArray,
) -> None:
    for row, needed in enumerate(values):
        n, sides = totals[row], (a[row], b[row], both[row])
        at_most_the_mean = both[row] * n <= a[row] * b[row]  # and so p is large
        if (needed < -1 and at_most_the_mean) or (
            log_probability(table, n, *sides) > needed * LN10 + _ROUNDING
        ):
            values[row] = 0
        else:
            values[row] = log_p(table, n, *sides) / LN10


@kernel
def _least_significant_counts(
    table: FloatArray, n: int, counts: Int32Array, log_level: float, out: Int32Array
) -> None:
    for item, a in enumerate(counts):
        low, high = 1, a + 1
        while low < high:
            both = (low + high) // 2
            if log_probability(table, n, a, both, both) <= log_level:
                high = both
            else:
                low = both + 1
        out[item] = low
