"""Evidence that holds however often it is looked at.

This is universal inference (Wasserman, Ramdas and Balakrishnan 2020): the likelihood of one side
given the other under Jeffreys' prior, over its greatest likelihood if the two are independent.
"""

import math

import numpy as np

from cotally_server.arrays.jit import inline, kernel
from cotally_server.arrays.types import AnyArray, BoolArray, FloatArray, Int32Array, Int64Array
from cotally_server.stats.fisher import LN10
from cotally_server.stats.verdicts import Evidence


def are_confirmed(
    evidence: Evidence, real: BoolArray, log10_alpha: FloatArray, negative: bool
) -> BoolArray:
    """Whether each itemset is real, and every split's e-value reaches 1 / its level."""
    confirmed = real.copy()
    least = least_log10_e_values(
        evidence.vector, evidence.empty_slot[real], evidence.whole[real], negative
    )
    confirmed[real] = least >= -log10_alpha[real]
    return confirmed


def least_log10_e_values(
    vector: Int32Array, empty_slots: AnyArray, masks: AnyArray, negative: bool
) -> FloatArray:
    least = np.full(len(masks), np.inf)
    _least(vector, empty_slots, masks, negative, least)
    least /= LN10
    return least


@inline
def _log_marginal(k: int, n: int) -> float:
    return (
        math.lgamma(k + 0.5) + math.lgamma(n - k + 0.5) - math.lgamma(n + 1.0) - math.log(math.pi)
    )


@inline
def _log_ratio(n: int, a: int, b: int, both: int) -> float:
    independent = b * math.log(b / n) + (n - b) * math.log1p(-b / n)
    return _log_marginal(both, a) + _log_marginal(b - both, n - a) - independent


@kernel
def _least(
    vector: Int32Array, empty_slots: Int64Array, masks: Int64Array, negative: bool, out: FloatArray
) -> None:
    for row, empty in enumerate(empty_slots):
        mask, n, both = masks[row], vector[empty], vector[empty - masks[row]]
        for side in range(1, (mask >> 1) + 1):
            a, b, value = vector[empty - side], vector[empty - (mask ^ side)], -np.inf
            if (both * n < a * b) if negative else (both * n > a * b):
                value = np.logaddexp(_log_ratio(n, a, b, both), _log_ratio(n, b, a, both))
            out[row] = min(out[row], value - math.log(2))
