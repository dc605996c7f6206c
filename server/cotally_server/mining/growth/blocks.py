"""A comparison's dense transactions as blocks of bits, from which an anchor's covers are gathered.

A block has 32 transactions, and a 32-bit word for each rank. So one vector operation takes a
transaction's bit for 16 ranks at once, where rows of items would be read an item at a time.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.core import cgutils

from cotally_server.arrays.bitmaps import lowest_bit, words_needed
from cotally_server.arrays.jit import inline, instruction, low_half
from cotally_server.arrays.runs import LANES, VECTOR, repeated
from cotally_server.arrays.types import AnyArray, Int32Array, Int64Array, UInt64Array
from cotally_server.mining.growth.spans import FIRST_VERSUS_PLANE

IN_A_BLOCK = 32
_PADDING = 2 * 512  # each group's bits are filled up to a whole vector


class Blocks(NamedTuple):
    """Rank r of block b is bits[b * width + r]. Block 0 is empty, and the last rank is the mark."""

    bits: Int32Array
    width: int  # 0 if the database has rows instead
    ranks: int

    @staticmethod
    def part(covers: AnyArray, scope: UInt64Array) -> AnyArray:
        """A matrix of the blocks that have tids of `scope`, from one with each rank's bitmap."""
        masks = scope.view(np.int32)
        used = np.flatnonzero(masks)
        part = np.zeros((len(used), width_for(len(covers))), np.int32)
        np.bitwise_and(covers.view(np.int32).T[used], masks[used, None], part[:, : len(covers)])
        return part

    @staticmethod
    def of(parts: Sequence[AnyArray], ranks: int) -> "Blocks":
        empty = np.zeros((1, width_for(ranks)), np.int32)
        return Blocks(np.concatenate([empty, *parts]).reshape(-1), empty.size, ranks)

    @property
    def most_members(self) -> int:
        return len(self.bits) // self.width * IN_A_BLOCK + _PADDING


NO_BLOCKS = Blocks(np.zeros(0, np.int32), 0, 0)


def width_for(ranks: int) -> int:
    return -(-ranks // LANES) * LANES


@inline
def _list_bits(bits: int, block: int, members: Int64Array, used: int) -> int:
    while bits:
        members[np.uint64(used)] = block * IN_A_BLOCK + lowest_bit(bits)
        bits, used = bits & (bits - 1), used + 1
    return used


@inline
def list_members(
    blocks: Blocks, anchor: int, in_first: int, members: Int64Array, shifts: UInt64Array
) -> tuple[int, int]:
    """Gives each of the anchor's transactions a bit, first group first, and each word its plane.

    A member is where its block starts, times 32, and its bit there. Returns how many words the
    first group takes, and how many both do.
    """
    split = words_needed(in_first)
    first, second = 0, split * 64
    for block in range(0, len(blocks.bits), blocks.width):
        bits = low_half(blocks.bits[np.uint64(block + anchor)])
        marks = low_half(blocks.bits[np.uint64(block + blocks.ranks - 1)])
        first = _list_bits(bits & marks, block, members, first)
        second = _list_bits(bits & ~marks, block, members, second)
    words = words_needed(second)
    for bit in range(first, split * 64):
        members[bit] = 0
    for bit in range(second, words * 64):
        members[bit] = 0
    for word in range(words):
        shifts[word] = FIRST_VERSUS_PLANE * (word >= split)
    return split, words


def _emit_gather(builder: Any, out: Any, at: Any, bits: Any, rank: Any, *members: Any) -> None:
    """From the last member to the first, each shifts the words up and adds its own bit."""
    (listed, first), index = members, rank.type
    words = cgutils.alloca_once_value(builder, VECTOR(None))
    with cgutils.for_range(builder, index(IN_A_BLOCK)) as loop:
        place = builder.sub(builder.add(first, index(IN_A_BLOCK - 1)), loop.index)
        member = builder.load(builder.gep(listed, [place]))
        source = builder.gep(bits, [builder.add(builder.lshr(member, index(5)), rank)])
        block = builder.load(builder.bitcast(source, VECTOR.as_pointer()), align=4)
        mask = repeated(builder, builder.shl(index(1), builder.and_(member, index(31))))
        is_met = builder.icmp_unsigned("!=", builder.and_(block, mask), VECTOR(None))
        doubled = builder.add(builder.load(words), builder.load(words))
        builder.store(builder.or_(doubled, builder.zext(is_met, VECTOR)), words)
    target = builder.bitcast(builder.gep(out, [at]), VECTOR.as_pointer())
    builder.store(builder.load(words), target, align=4)


@instruction(_emit_gather)
def _gather(
    out: Int32Array, at: int, bits: Int32Array, rank: int, members: Int64Array, first: int
) -> None:
    """Writes a word for each of 16 ranks, with the bits of 32 members."""
    raise NotImplementedError


@inline
def gather_covers(
    blocks: Blocks,
    ranks: int,
    members: Int64Array,
    covers: UInt64Array,
    words: int,
    halves: Int32Array,
) -> None:
    """Builds rank r's as cover r + 1."""
    for word in range(words):
        for rank in range(0, ranks, LANES):
            for half in range(2):
                _gather(halves, half * LANES, blocks.bits, rank, members, word * 64 + half * 32)
            for lane in range(min(LANES, ranks - rank)):
                low, high = np.uint32(halves[lane]), np.uint32(halves[LANES + lane])
                at = np.uint64((rank + lane + 1) * words + word)
                covers[at] = np.uint64(high) << np.uint64(32) | np.uint64(low)
