"""The weakest split of an itemset, from the counts of all its subsets.

An itemset's counts are a run of a count vector, in which slot s is for the itemset without the
positions in the mask s.
"""

import math
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.bitmaps import lowest_bit, popcount
from cotally_server.arrays.jit import inline, is_set, kernel
from cotally_server.arrays.types import BoolArray, FloatArray, Int32Array, Int64Array
from cotally_server.stats.fisher import LN10, LOG10_TOLERANCE, is_far_below, is_surely_below, log_p


class SplitInputs(NamedTuple):
    """What a set of tests have in common."""

    log_factorials: FloatArray
    counts: Int32Array  # the count vector
    name_keys: Int32Array  # for each item of each itemset, a hash of its name, to break ties
    n: int
    negative: bool  # the lower tail
    give_up: FloatArray  # by size: a test may stop as soon as its log10 p is above this


class Subsets(NamedTuple):
    """The sets to test. Each is all or a part of one itemset."""

    empty_slot: Int64Array  # that itemset's last; the positions in mask s are at empty_slot - s
    first_item: Int64Array  # where its items start in `name_keys`
    mask: Int64Array


class Strength(NamedTuple):
    log10_p: FloatArray
    lift: FloatArray  # NaN where there is none
    leverage: FloatArray
    split: Int64Array  # one side of the weakest split, as a mask; 0 where there is none

    @staticmethod
    def empty(size: int) -> "Strength":
        return Strength(np.empty(size), np.empty(size), np.empty(size), np.empty(size, np.int64))


@inline
def _tie_key(inputs: SplitInputs, first_item: int, mask: int, side: int) -> int:
    """A number that depends only on the names on each side of a split."""
    one = other = 0
    while mask:
        position = lowest_bit(mask)
        key = inputs.name_keys[first_item + position]
        one += key if side >> position & 1 else 0
        other += 0 if side >> position & 1 else key
        mask &= mask - 1
    return min(one, other)


@inline
def _sides(inputs: SplitInputs, empty: int, mask: int, side: int) -> tuple[int, int]:
    """The counts of a split's two sides, the smaller first."""
    a, b = inputs.counts[np.uint64(empty - side)], inputs.counts[np.uint64(empty - (mask ^ side))]
    return int(np.int64(min(a, b))), int(np.int64(max(a, b)))


@inline
def _as_upper_tail(inputs: SplitInputs, a: int, b: int, both: int) -> tuple[int, int, int]:
    """Too few with A and B is too many with A and without B."""
    return (a, inputs.n - b, a - both) if inputs.negative else (a, b, both)


@kernel
def weakest_splits(
    inputs: SplitInputs, subsets: Subsets, out: Strength, cancelled: BoolArray
) -> None:
    """Tests each set of two or more items; in the usual test, only those that occur.

    p rises with the count of either side (it falls, in the negative test). So the split with the
    most extreme product, which gives lift and leverage, is tested first, and nearly every other is
    then ruled out by its counts or by a cheap bound. Ties in p go to the more extreme product, and
    then by names.
    """
    table, n, sign = inputs.log_factorials, inputs.n, -1 if inputs.negative else 1
    for row, mask in enumerate(subsets.mask):
        empty, first_item = subsets.empty_slot[row], subsets.first_item[row]
        both = int(np.int64(inputs.counts[empty - mask]))
        rest = mask & (mask - 1)  # the lowest item stays on one side, so each split comes once
        out.log10_p[row], out.lift[row], out.leverage[row], out.split[row] = 0, np.nan, np.nan, 0
        if not rest or not (both or inputs.negative) or is_set(cancelled):
            continue

        weakest, extreme, extreme_occurring = 0, -(2**62), -(2**62)
        side = rest
        while side:
            a, b = _sides(inputs, empty, mask, side)
            product = sign * a * b
            weakest, extreme = (side, product) if product > extreme else (weakest, extreme)
            extreme_occurring = max(extreme_occurring, product) if a else extreme_occurring
            side = (side - 1) & rest
        if extreme_occurring > -(2**62):
            out.lift[row] = both * n / (sign * extreme_occurring)
            out.leverage[row] = (both * n - sign * extreme_occurring) / (n * n)

        weak_a, weak_b = _sides(inputs, empty, mask, weakest)
        highest = log_p(table, n, *_as_upper_tail(inputs, weak_a, weak_b, both))
        give_up = (inputs.give_up[popcount(mask)] + LOG10_TOLERANCE) * LN10
        following, odds = rest, 1 / math.expm1(-highest) if highest else 0.0
        while following and highest <= give_up:
            side, following = following, (following - 1) & rest
            a, b = _sides(inputs, empty, mask, side)
            product, weak_product = sign * a * b, sign * weak_a * weak_b
            dominated = (sign * a <= sign * weak_a) & (sign * b <= sign * weak_b)
            if side == weakest or (product < weak_product and (dominated or highest == 0)):
                continue
            value = highest
            if a != weak_a or b != weak_b:
                left, right, shared = _as_upper_tail(inputs, a, b, both)
                if is_far_below(n, left, right, shared, odds):
                    continue
                if is_surely_below(table, n, left, right, shared, highest):
                    continue
                value = log_p(table, n, left, right, shared)
            if value == highest and product == weak_product:
                key = _tie_key(inputs, first_item, mask, side)
                weaker = key < _tie_key(inputs, first_item, mask, weakest)
            else:
                weaker = value > highest or (value == highest and product > weak_product)
            if weaker:
                weakest, weak_a, weak_b, highest = side, a, b, value
        out.log10_p[row], out.split[row] = highest / LN10, weakest
