"""The whole state of a search, in arrays, so that it can stop at any step and go on from there."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotally_server.arrays.bitmaps import intersect_weighted, overlap
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import high_half, inline, low_half, pair
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array, Int64Array, UInt64Array
from cotally_server.mining.growth.blocks import Blocks
from cotally_server.mining.growth.conditional import Conditional
from cotally_server.mining.growth.spans import Spans
from cotally_server.mining.ranking import CONDENSED, Constraints, Kind, Ranking

ALL, CLOSED, MAXIMAL, GENERATORS = map(int, Kind)
_CONDENSED = tuple(map(int, CONDENSED))

# An entry is a candidate's or a blocker's count and cover in one integer, which sorts by count.
entry_of, count_in, cover_in = pair, high_half, low_half


_ANY, _NO_LIMIT = Rows.of([]), np.full(1, 2**31 - 1, np.int32)
_WORDS_IN_A_FIRST_STEP = size_threshold(32, 8)


class Search(NamedTuple):
    """GENERATORS leaves out only the descendants of redundant itemsets that are cheap to spot."""

    kind: int
    min_size: int
    max_size: int
    # A further least count, by [size, the column of the itemset's lowest rank], for top-k searches
    # to raise between buffers. It must hold for all supersets too. The last size and rank stand for
    # the rest.
    floors: Int32Array
    floor_columns: int
    floor_column: Int32Array  # by rank
    partners: Rows = _ANY  # by rank, the only ranks that it may be combined with, rising
    families: Int32Array = _ANY.items  # by rank, if any. An itemset has at most one of a family.
    has_every_row: bool = True  # of a comparison's second group, or equal counts prove nothing
    # By its count in the first group, the most in the second for a set of `max_size` to be wanted.
    # The last is for all higher counts.
    most_versus: Int32Array = _NO_LIMIT

    @staticmethod
    def of(kind: Kind, constraints: Constraints, floor: int = 1) -> "Search":
        return Search(
            int(kind), *constraints[:2], np.full(1, floor, np.int32), 1, np.zeros(1, np.int32)
        )


FRAME = np.dtype(
    [
        # Its entries are entries[first:end]: blockers, then candidates. Those before `at` have been
        # visited, and so are blockers too. Visits end at `stop`.
        ("first", np.int64),
        ("at", np.int64),
        ("stop", np.int64),
        ("end", np.int64),
        ("covers", np.int64),  # how many covers are in use, with its own
        # Of the itemset that the candidates extend.
        ("size", np.int64),
        ("count", np.int64),
        ("versus", np.int64),  # its count in a comparison's second group
        ("lowest", np.int64),  # rank
        ("perfect", np.int64),
    ]
)
STATE = np.dtype(
    [
        ("anchors_opened", np.int64),
        ("anchor", np.int64),
        ("item_covers", np.int64),  # how many are built
        ("is_whole", np.int64),  # whether those from blocks are of all the transactions
        ("words", np.int64),
        ("first_words", np.int64),  # those of a comparison's first group, if they lead. Else 0.
        ("row_size", np.int64),
        ("depth", np.int64),
        ("wanted", np.int64),  # covers and entries, when it stops for want of room
    ]
)
FrameArray = Annotated[NDArray[np.void], FRAME]
StateArray = Annotated[NDArray[np.void], STATE]


class Work(NamedTuple):
    spans: Spans  # by anchor, or else one list for them all
    blocks: Blocks
    is_shared: bool
    ranking: Ranking
    least_threshold: int
    search: Search
    conditional: Conditional
    by_rank: Int32Array  # for any step to use
    state: StateArray
    frames: FrameArray
    entries: Int64Array
    item: Int32Array  # by cover: its item, `flagged` if adding it makes the itemset redundant
    versus: Int32Array  # by cover: its count in a comparison's second group
    covers: UInt64Array


@inline
def flagged(item: int) -> int:
    """Sets the flag, or clears it."""
    return ~item


@inline
def is_flagged(item: int) -> bool:
    return item < 0


@inline
def has_room(work: Work, entries: int, covers: int) -> bool:
    state = work.state[0]
    state["wanted"] = max(entries, covers)
    return bool(state["wanted"] <= len(work.item) and covers * state["words"] <= len(work.covers))


@inline
def floor_for(search: Search, size: int, lowest: int) -> int:
    row = min(size * search.floor_columns, len(search.floors) - search.floor_columns)
    column = search.floor_column[np.uint64(min(lowest, len(search.floor_column) - 1))]
    floor: int = search.floors[np.uint64(row + column)]
    return floor


@inline
def is_condensed(search: Search) -> bool:
    return search.kind in _CONDENSED


@inline
def least_count(work: Work, size: int, lowest: int) -> int:
    """For an item to stay in the search. A floor can't drop one that rules out a maximal set."""
    threshold: int = work.ranking.thresholds[work.state[0]["anchor"]]
    if work.search.kind == MAXIMAL:
        return threshold
    return max(threshold, floor_for(work.search, size, lowest))


@inline
def blocking_count(work: Work, item: int, least: int) -> int:
    """For a blocker to matter. One with a lower MIS makes a superset frequent more easily."""
    return min(least, work.ranking.thresholds[item]) if work.search.kind == MAXIMAL else least


@inline
def are_partners(search: Search, item: int, other: int) -> bool:
    if len(search.families):
        return bool(search.families[np.uint32(item)] != search.families[np.uint32(other)])
    starts, partners = search.partners
    if len(starts) == 1:
        return True
    # numba's np.searchsorted would add two seconds to a first start.
    first, left = starts[item], starts[item + 1] - starts[item]
    while left > 1:
        half = left >> 1
        first, left = first + half * (partners[first + half] <= other), left - half
    return bool(left > 0 and partners[first] == other)


@inline
def intersect_covers(work: Work, into: int, a: int, b: int) -> int:
    """Cover 0 is spare, for an intersection that only has to be counted."""
    return low_half(intersect_groups(work, into, a, b))


@inline
def intersect_groups(work: Work, into: int, a: int, b: int) -> int:
    """The same, with a `pair` of the counts in a comparison's second group and in its first."""
    covers, words, shifts = work.covers, work.state[0]["words"], work.conditional.shifts
    return intersect_weighted(
        covers, into * words, covers, a * words, covers, b * words, shifts, words
    )


@inline
def count_groups_if_wanted(work: Work, a: int, b: int) -> int:
    """The same for a set of `max_size`, or 0 as soon as it has too many of the second group."""
    covers, words, at = work.covers, work.state[0]["words"], work.state[0]["first_words"]
    count, limits = overlap(covers, a * words, covers, b * words, at), work.search.most_versus
    most, versus, step = limits[np.uint64(min(count, len(limits) - 1))], 0, _WORDS_IN_A_FIRST_STEP
    while at < words and versus <= most:
        versus += overlap(covers, a * words + at, covers, b * words + at, min(step, words - at))
        at, step = at + step, 2 * step
    return pair(versus, count) if versus <= most else 0
