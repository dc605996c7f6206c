"""Spells out a search's itemsets in order of name, which takes a client ten times as long."""

from typing import Any

import numpy as np
from llvmlite import ir

from cotally_server.arrays.jit import call_llvm, instruction, kernel, pointer_to
from cotally_server.arrays.runs import repeated
from cotally_server.arrays.table import FrontCoded
from cotally_server.arrays.types import ByteArray, Int32Array

_LONGEST = 64  # an itemset is one vector of 16-bit items
_VECTOR = ir.VectorType(ir.IntType(16), _LONGEST)
_VECTOR_BYTES = 2 * _LONGEST


class SortedRows(FrontCoded):
    """They share nothing, and their items rise."""


def in_order(rows: FrontCoded, places: Int32Array, names: int, most_bytes: int) -> FrontCoded:
    """With places[item] for each item, and sorted unless that would be too large."""
    width = 1 if names <= 2**8 else 2
    nbytes = width * int(rows.sizes.sum(dtype=np.int64))
    if names > 2**16 or nbytes > most_bytes or rows.sizes.max() > _LONGEST:
        return rows._replace(items=places.take(rows.items))
    out = np.empty(nbytes + _VECTOR_BYTES, np.uint8)
    wide = FrontCoded._make(array.astype(np.int32, copy=False) for array in rows)
    paths = np.full((_LONGEST + 1) * _VECTOR_BYTES, 0xFF, np.uint8)
    _spell_in_order(wide, places, paths, width, out)
    return SortedRows(rows.sizes, np.zeros(rows.n, np.uint8), out[:nbytes].view(f"<u{width}"))


def _emit_insert(builder: Any, paths: Any, at: Any, item: Any) -> None:
    """Each place gets the middle one of the new item, its own, and the one before."""
    own = builder.load(pointer_to(builder, _VECTOR, paths, at), align=2)
    lanes = ir.VectorType(ir.IntType(32), _LONGEST)([_LONGEST, *range(_LONGEST - 1)])
    before = builder.shuffle_vector(own, _VECTOR(None), lanes)
    new = builder.trunc(repeated(builder, item, _LONGEST), _VECTOR)
    lower = call_llvm(builder, f"llvm.umin.v{_LONGEST}i16", _VECTOR, own, new)
    middle = call_llvm(builder, f"llvm.umax.v{_LONGEST}i16", _VECTOR, before, lower)
    following = builder.add(at, at.type(_VECTOR_BYTES))
    builder.store(middle, pointer_to(builder, _VECTOR, paths, following), align=2)


@instruction(_emit_insert)
def _insert(paths: ByteArray, at: int, item: int) -> None:
    """Makes the vector after one that is sorted a copy of it, with an item put in its place."""
    raise NotImplementedError


def _emit_write(builder: Any, out: Any, to: Any, paths: Any, at: Any, width: Any) -> None:
    items = builder.load(pointer_to(builder, _VECTOR, paths, at), align=2)
    with builder.if_else(builder.icmp_signed("==", width, width.type(1))) as branches:
        for branch, bits in zip(branches, (8, 16), strict=True):
            with branch:
                kind = ir.VectorType(ir.IntType(bits), _LONGEST)
                builder.store(
                    builder.trunc(items, kind), pointer_to(builder, kind, out, to), align=1
                )


@instruction(_emit_write)
def _write(out: ByteArray, to: int, paths: ByteArray, at: int, width: int) -> None:
    """A whole vector. The next row overwrites what is too much."""
    raise NotImplementedError


@kernel
def _spell_in_order(
    rows: FrontCoded, places: Int32Array, paths: ByteArray, width: int, out: ByteArray
) -> None:
    """Vector d of `paths` is the first d items of the latest itemset, sorted."""
    read = written = 0
    for row, size in enumerate(rows.sizes):
        for depth in range(rows.shared[row], size):
            _insert(paths, depth * _VECTOR_BYTES, places[np.uint32(rows.items[np.uint64(read)])])
            read += 1
        _write(out, written, paths, size * _VECTOR_BYTES, width)
        written += size * width
