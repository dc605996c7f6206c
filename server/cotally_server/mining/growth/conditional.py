"""An anchor's conditional database: its rows, as one short bitmap for each item frequent in them.

A row of weight w gets a bit in plane p for each bit p of w, and a bit there counts for 2^p. So
merged rows stay merged, and a weighted count is still one pass of AND and population count.

The 64 rows of a word are first copied end to end. One loop then goes over all their items, where a
loop for each row would spend its time on mispredicted ends.
"""

from typing import NamedTuple

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bitmaps import lowest_bit, words_needed
from cotally_server.arrays.jit import inline, prefetch
from cotally_server.arrays.runs import LANES, copy_tagged
from cotally_server.arrays.types import Int32Array, Int64Array, UInt64Array
from cotally_server.mining.growth.spans import (
    FIRST_VERSUS_PLANE,
    PLANES,
    ROWS_AHEAD,
    plane_of,
    run_of,
)


class Conditional(NamedTuple):
    items: Int32Array  # the database's
    span_of_bit: Int64Array
    bits: Int32Array  # by word: how many are in use
    shifts: UInt64Array  # by word: its plane
    next_bit: Int64Array  # by plane
    # The items of one word's rows, and for each its row's bit in the word.
    gathered: Int32Array
    gathered_bit: Int32Array
    tally: Int32Array  # by rank; 0 between anchors

    @staticmethod
    def with_room(items: Int32Array, ranks: int, spans: int, longest: int) -> "Conditional":
        """For anchors with at most this many spans."""
        words = bitmaps.words_for(spans + 64 * PLANES + ROWS_AHEAD)
        gathered, gathered_bit = np.empty((2, max(min(64 * longest, len(items)), 64)), np.int32)
        return Conditional(
            items,
            np.empty(64 * words, np.int64),
            np.empty(words, np.int32),
            bitmaps.zeros(words),
            np.empty(PLANES, np.int64),
            gathered,
            gathered_bit,
            np.zeros(ranks, np.int32),
        )


@inline
def give_bits(spans: Int64Array, out: Conditional) -> tuple[int, int]:
    """Gives each span a bit. Returns the words in a bitmap, and how many items the spans hold."""
    for plane in range(PLANES):
        out.next_bit[plane] = 0
    words = items = 0
    for span in spans:
        plane = plane_of(span)
        bit = out.next_bit[plane]
        if not bit & 63:
            bit, out.shifts[words], out.bits[words] = words * 64, plane, 64
            words += 1
        out.span_of_bit[np.uint64(bit)], out.next_bit[plane] = span, bit + 1
        items += run_of(span)[1]
    for bit in out.next_bit:
        if bit & 63:
            out.bits[bit >> 6] = bit & 63
    for word in range(words, words_needed(words * 64)):
        out.bits[word] = 0
    return words_needed(words * 64), items


@inline
def _gather(conditional: Conditional, word: int) -> int:
    """Fills `gathered`, and returns how far."""
    items, spans, used = conditional.items, conditional.span_of_bit, 0
    for bit in range(conditional.bits[word]):
        ahead, size = run_of(spans[np.uint64(word * 64 + bit + ROWS_AHEAD)])
        prefetch(items, ahead)
        prefetch(items, ahead + max(size - 1, LANES - 1))
        run = run_of(spans[np.uint64(word * 64 + bit)])
        copy_tagged(conditional.gathered, conditional.gathered_bit, used, items, run, bit)
        used += run[1]
    return used


@inline
def _build_word(
    conditional: Conditional, size: int, covers: UInt64Array, first: int, words: int
) -> None:
    for at in range(size):
        number, bit = conditional.gathered[np.uint64(at)], conditional.gathered_bit[np.uint64(at)]
        covers[np.uint64(first + number * words)] |= np.uint64(1) << np.uint64(bit & 63)


@inline
def build_every_cover(conditional: Conditional, covers: UInt64Array, words: int) -> None:
    """Builds rank r's as cover r + 1, which is clear."""
    for word in range(words):
        _build_word(conditional, _gather(conditional, word), covers, words + word, words)


@inline
def tally_ranks(conditional: Conditional, words: int, least: int, reached: Int32Array) -> int:
    """Lists the ranks whose tally reaches `least`, and returns how many they are."""
    tally, found = conditional.tally, 0
    for word in range(words):
        if conditional.shifts[word] >= FIRST_VERSUS_PLANE:
            continue
        weight = 1 << np.int64(conditional.shifts[word] & np.uint64(63))
        for at in range(_gather(conditional, word)):
            rank = np.uint32(conditional.gathered[np.uint64(at)])
            before = tally[rank]
            tally[rank], reached[np.uint64(found)] = before + weight, rank
            # before < least <= before + weight, in one comparison
            found += bool(np.uint64(least - 1 - before) < np.uint64(weight))
    return found


@inline
def mark_for(cover: int) -> int:
    """Stands in for a rank's tally, to say which clear cover is to be the rank's."""
    return -cover


@inline
def build_marked_covers(conditional: Conditional, covers: UInt64Array, words: int) -> None:
    """Builds the cover of each rank that has a `mark_for` it. It clears the other tallies."""
    tally, numbers, bits = conditional.tally, conditional.gathered, conditional.gathered_bit
    for word in range(words):
        kept = 0
        for at in range(_gather(conditional, word)):
            rank = np.uint32(numbers[np.uint64(at)])
            mark = tally[rank] = min(tally[rank], 0)
            numbers[np.uint64(kept)], bits[np.uint64(kept)] = -mark, bits[np.uint64(at)]
            kept += mark < 0
        _build_word(conditional, kept, covers, word, words)


@inline
def tally_cover(conditional: Conditional, anchor: int, cover: UInt64Array, out: Int32Array) -> None:
    """Adds to out[rank] for the ranks before the anchor in a cover's rows."""
    for word in range(len(cover)):
        bits, weight = int(np.int64(cover[word])), 1 << np.int64(conditional.shifts[word])
        while bits and conditional.shifts[word] < FIRST_VERSUS_PLANE:
            at = run_of(conditional.span_of_bit[word * 64 + lowest_bit(bits)])[0]
            bits &= bits - 1
            while conditional.items[np.uint64(at)] != anchor:
                out[np.uint32(conditional.items[np.uint64(at)])] += weight
                at += 1
