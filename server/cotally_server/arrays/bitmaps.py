"""Bitmaps as runs of 64-bit words, given by an array and an offset into it.

Every bitmap is a whole number of 512-bit vectors, so that no loop has a remainder. LLVM turns the
vector operations into the widest instructions that the CPU has.
"""

import ctypes
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from cotally_server.arrays.jit import call_llvm, inline, instruction, kernel, pointer_to
from cotally_server.arrays.types import Int32Array, Int64Array, UInt64Array

LANES = 8

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANES)


def words_for(bits: int) -> int:
    return (bits + 64 * LANES - 1) // (64 * LANES) * LANES


words_needed = inline(words_for)


def empty(words: int) -> UInt64Array:
    """Words that start on a cache line. A vector that straddles two loads half as fast."""
    block = np.empty(words + LANES, np.uint64)
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(block.data)) // 8 % LANES
    return block[skip : skip + words]


def zeros(words: int) -> UInt64Array:
    bitmap = empty(words)
    bitmap.fill(0)
    return bitmap


def ones(bits: int, words: int) -> UInt64Array:
    bitmap = zeros(words)
    bitmap[: bits >> 6] = 2**64 - 1
    bitmap[bits >> 6 :][:1] = (1 << (bits & 63)) - 1
    return bitmap


def members(bitmap: UInt64Array) -> Int32Array:
    listed = np.empty(np.bitwise_count(bitmap).sum(dtype=np.int64), np.int32)
    _list_members(bitmap, listed)
    return listed


def _load(builder: Any, words: Any, at: Any) -> Any:
    return builder.load(pointer_to(builder, _VECTOR, words, at), align=8)


def _emit_count(builder: Any, *arguments: Any, store: bool, weighted: bool) -> Any:
    """A loop that ANDs two bitmaps and adds up the population counts."""
    *runs, words = arguments
    shifts = runs.pop() if weighted else None
    starts = [builder.gep(words, [at]) for words, at in zip(runs[::2], runs[1::2], strict=True)]
    total = cgutils.alloca_once(builder, _VECTOR)
    builder.store(_VECTOR(None), total)
    with cgutils.for_range_slice(builder, _WORD(0), words, _WORD(LANES)) as (word, _):
        both = builder.and_(*(_load(builder, start, word) for start in starts[-2:]))
        if store:
            builder.store(both, pointer_to(builder, _VECTOR, starts[0], word), align=8)
        counts = call_llvm(builder, f"llvm.ctpop.v{LANES}i64", _VECTOR, both)
        if weighted:
            counts = builder.shl(counts, _load(builder, shifts, word))
        builder.store(builder.add(builder.load(total), counts), total)
    return call_llvm(builder, f"llvm.vector.reduce.add.v{LANES}i64", _WORD, builder.load(total))


@instruction(partial(_emit_count, store=False, weighted=False))
def overlap(a: UInt64Array, a_at: int, b: UInt64Array, b_at: int, words: int) -> int:
    """How many bits two bitmaps share."""
    raise NotImplementedError


@instruction(partial(_emit_count, store=True, weighted=False))
def intersect(
    out: UInt64Array, at: int, a: UInt64Array, a_at: int, b: UInt64Array, b_at: int, words: int
) -> int:
    """Writes the bits that two bitmaps share, and returns how many they are."""
    raise NotImplementedError


@instruction(partial(_emit_count, store=True, weighted=True))
def intersect_weighted(
    out: UInt64Array,
    at: int,
    a: UInt64Array,
    a_at: int,
    b: UInt64Array,
    b_at: int,
    shifts: UInt64Array,
    words: int,
) -> int:
    """As `intersect`, where each bit of word w counts for 2 ** shifts[w]."""
    raise NotImplementedError


def _emit_count_subsets(
    builder: Any, out: Any, bitmaps: Any, at: Any, three: Any, words: Any
) -> None:
    totals = [cgutils.alloca_once(builder, _VECTOR) for _ in range(8)]
    for total in totals:
        builder.store(_VECTOR(None), total)
    with cgutils.for_range_slice(builder, _WORD(0), words, _WORD(LANES)) as (word, _):
        starts = (builder.add(three, builder.mul(words, _WORD(n))) for n in range(3))
        first, *others = (
            _load(builder, bitmaps, builder.add(each, word)) for each in (at, *starts)
        )
        covers = [first]
        for other in others:
            covers += [builder.and_(cover, other) for cover in covers]
        for cover, total in zip(covers, totals, strict=True):
            counts = call_llvm(builder, f"llvm.ctpop.v{LANES}i64", _VECTOR, cover)
            builder.store(builder.add(builder.load(total), counts), total)
    # Each step adds neighbouring lanes of two vectors, until one has a lane for each total.
    sums, lanes = list(map(builder.load, totals)), ir.VectorType(cgutils.int32_t, LANES)
    halves = [lanes(list(range(odd, 2 * LANES, 2))) for odd in range(2)]
    while len(sums) > 1:
        pairs = zip(sums[::2], sums[1::2], strict=True)
        sums = [
            builder.add(*(builder.shuffle_vector(*two, each) for each in halves)) for two in pairs
        ]
    builder.store(sums[0], builder.bitcast(out, _VECTOR.as_pointer()), align=8)


@instruction(_emit_count_subsets)
def count_subsets(out: Int64Array, bitmaps: UInt64Array, at: int, three: int, words: int) -> None:
    """Sets out[m] to the bits that one bitmap shares with the mask m's, of three in a row."""
    raise NotImplementedError


def _emit_fill(builder: Any, bitmaps: Any, at: Any, words: Any, value: Any) -> None:
    vector = builder.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
    vector = builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, LANES)(None))
    with cgutils.for_range_slice(builder, at, builder.add(at, words), _WORD(LANES)) as (word, _):
        place = pointer_to(builder, _VECTOR, bitmaps, word)
        builder.store(vector, place, align=8)


@instruction(_emit_fill)
def fill(bitmaps: UInt64Array, at: int, words: int, value: int) -> None:
    raise NotImplementedError


def _emit_has_extra(builder: Any, words: Any, a_at: Any, b_at: Any) -> Any:
    a, b = (_load(builder, words, at) for at in (a_at, b_at))
    lanes = builder.icmp_unsigned("!=", builder.and_(a, b), a)
    return builder.icmp_unsigned(
        "!=", builder.bitcast(lanes, ir.IntType(LANES)), ir.IntType(LANES)(0)
    )


@instruction(_emit_has_extra)
def _has_extra(bitmaps: UInt64Array, a_at: int, b_at: int) -> bool:
    """Whether one vector has a bit that another lacks."""
    raise NotImplementedError


@instruction(lambda builder, word: builder.cttz(word, ir.IntType(1)(0)))
def lowest_bit(word: int) -> int:
    """The position of the lowest set bit."""
    raise NotImplementedError


@instruction(lambda builder, word: builder.ctpop(word))
def popcount(word: int) -> int:
    raise NotImplementedError


@inline
def is_subset(bitmaps: UInt64Array, a_at: int, b_at: int, words: int) -> bool:
    word = 0
    while word < words and not _has_extra(bitmaps, a_at + word, b_at + word):
        word += LANES
    return word >= words


@inline
def get_bit(bitmaps: UInt64Array, at: int, bit: int) -> np.uint64:
    word: np.uint64 = bitmaps[np.uint64(at + (bit >> 6))]
    return (word >> np.uint64(bit & 63)) & np.uint64(1)


@inline
def set_bit(bitmaps: UInt64Array, at: int, bit: int) -> None:
    bitmaps[np.uint64(at + (bit >> 6))] |= np.uint64(1) << np.uint64(bit & 63)


@inline
def clear_bit(bitmaps: UInt64Array, at: int, bit: int) -> None:
    bitmaps[np.uint64(at + (bit >> 6))] &= ~(np.uint64(1) << np.uint64(bit & 63))


@inline
def clear(bitmaps: UInt64Array, at: int, words: int) -> None:
    fill(bitmaps, at, words, 0)


@kernel
def _list_members(bitmap: UInt64Array, out: Int32Array) -> None:
    used = 0
    for word in range(len(bitmap)):
        bits = int(np.int64(bitmap[word]))
        while bits:
            out[np.uint64(used)] = word * 64 + lowest_bit(bits)
            bits, used = bits & (bits - 1), used + 1
