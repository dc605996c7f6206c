"""Round numbers that divide a column into about twenty equal parts."""

import math
from decimal import ROUND_FLOOR, Decimal

import numpy as np

from cotally_server.arrays.types import AnyArray, FloatArray

# There is a cut between each two of these quantiles. The outer ones keep the tails apart.
_QUANTILES = np.array([0.005, *np.arange(0.025, 1, 0.05), 0.995])
_MOST_VALUES_TO_KEEP = 25  # such as the hours of a day


def cut_points(values: AnyArray, counts: AnyArray) -> FloatArray:
    """For distinct values in rising order. Each cut has a value below it and one at or above.

    A lone value is its own cut, which tells the rows that have it from those that have none.
    """
    if len(values) <= _MOST_VALUES_TO_KEEP:
        return values[int(len(values) > 1) :].astype(np.float64)
    marks = np.unique(values[np.searchsorted(counts.cumsum(), _QUANTILES * counts.sum())])
    marks = marks if len(marks) > 1 else np.unique([values[0], marks[0], values[-1]])
    return np.array(list(map(_roundest, marks[:-1].tolist(), marks[1:].tolist())))


def _roundest(low: float, high: float) -> float:
    """In (low, high], a multiple of as large a power of ten, or half of one, as can be."""
    if low < 0 <= high:
        return 0.0
    exponent = math.ceil(math.log10(max(abs(low), abs(high))))
    while True:
        for step in (Decimal(1).scaleb(exponent), Decimal(5).scaleb(exponent - 1)):
            number = float((Decimal(repr(high)) / step).to_integral_value(ROUND_FLOOR) * step)
            if number > low:
                return number
        exponent -= 1
