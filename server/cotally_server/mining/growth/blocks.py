"""A comparison's dense transactions as blocks of bits, from which an anchor's covers are gathered.

A block has 32 transactions, and a 32-bit word for each rank. So one vector operation takes a
transaction's bit for many ranks at once, where rows of items would be read an item at a time.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bitmaps import lowest_bit, words_needed
from cotally_server.arrays.jit import inline, instruction, low_half, pointer_to, prefetch
from cotally_server.arrays.runs import repeated
from cotally_server.arrays.types import AnyArray, Int32Array, Int64Array, UInt64Array
from cotally_server.mining.growth.spans import FIRST_VERSUS_PLANE

IN_A_BLOCK = 32
_LANES = 32
_BLOCKS_AHEAD = 16
_PADDING = 2 * 512  # each group's bits are filled up to a whole vector


class Blocks(NamedTuple):
    """Rank r of block b is bits[b * width + r], and block 0 is empty.

    The last rank marks the first group, and the word after it marks both.
    """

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
        part[:, len(covers)] = masks[used]
        return part

    @staticmethod
    def of(parts: Sequence[AnyArray], ranks: int) -> "Blocks":
        empty = np.zeros((1, width_for(ranks)), np.int32)
        whole = [empty, *parts]
        bits = bitmaps.empty(sum(each.size for each in whole) // 2).view(np.int32)
        np.concatenate(whole, out=bits.reshape(-1, empty.size))
        return Blocks(bits, empty.size, ranks)

    @property
    def most_members(self) -> int:
        return len(self.bits) // self.width * IN_A_BLOCK + _PADDING


NO_BLOCKS = Blocks(np.zeros(0, np.int32), 0, 0)


def width_for(ranks: int) -> int:
    return (ranks // _LANES + 1) * _LANES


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
        prefetch(blocks.bits, block + _BLOCKS_AHEAD * blocks.width + anchor)
        prefetch(blocks.bits, block + _BLOCKS_AHEAD * blocks.width + blocks.ranks - 1)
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
    (listed, first), index = members, rank.type
    kind = ir.VectorType(cgutils.int32_t, _LANES)
    words, bit = (cgutils.alloca_once_value(builder, kind([n] * _LANES)) for n in (0, 1))
    with cgutils.for_range(builder, index(IN_A_BLOCK)) as loop:
        member = builder.load(builder.gep(listed, [builder.add(first, loop.index)]))
        source = pointer_to(builder, kind, bits, builder.add(builder.lshr(member, index(5)), rank))
        block = builder.load(source, align=4)
        mask = repeated(builder, builder.shl(index(1), builder.and_(member, index(31))), _LANES)
        is_met = builder.icmp_unsigned("!=", builder.and_(block, mask), kind(None))
        before, own = builder.load(words), builder.load(bit)
        builder.store(builder.select(is_met, builder.or_(before, own), before), words)
        builder.store(builder.add(own, own), bit)
    builder.store(builder.load(words), pointer_to(builder, kind, out, at), align=4)


@instruction(_emit_gather)
def _gather(
    out: Int32Array, at: int, bits: Int32Array, rank: int, members: Int64Array, first: int
) -> None:
    """Writes a word for each of 32 ranks, with the bits of 32 members."""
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
        for rank in range(0, ranks, _LANES):
            for half in range(2):
                _gather(halves, half * _LANES, blocks.bits, rank, members, word * 64 + half * 32)
            for lane in range(min(_LANES, ranks - rank)):
                low, high = np.uint32(halves[lane]), np.uint32(halves[_LANES + lane])
                at = np.uint64((rank + lane + 1) * words + word)
                covers[at] = np.uint64(high) << np.uint64(32) | np.uint64(low)
