"""Short runs of 32-bit integers, handled sixteen at a time.

A loop over a run of varying length ends in a mispredicted branch, which costs more than a short
run's work. A masked vector operation has no such branch, and touches nothing past the run.
"""

from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from cotally_server.arrays.jit import call_llvm, inline, instruction, pointer_to
from cotally_server.arrays.types import Int32Array, UInt64Array

LANES = 16

_INTEGER = cgutils.int32_t
_VECTOR = ir.VectorType(_INTEGER, LANES)


def repeated(builder: Any, value: Any, lanes: int = LANES) -> Any:
    zeros = ir.VectorType(_INTEGER, lanes)(None)
    first = builder.insert_element(zeros, builder.trunc(value, _INTEGER), _INTEGER(0))
    return builder.shuffle_vector(first, first, zeros)


def _first_lanes(builder: Any, size: Any, lanes: int = LANES) -> Any:
    sizes = repeated(builder, size, lanes)
    return builder.icmp_signed("<", sizes.type(list(range(lanes))), sizes)


def _load(builder: Any, data: Any, at: Any, mask: Any, other: int = 0) -> Any:
    lanes = mask.type.count
    others = ir.VectorType(_INTEGER, lanes)([other] * lanes)
    arguments = builder.gep(data, [at]), _INTEGER(4), mask, others
    return call_llvm(builder, f"llvm.masked.load.v{lanes}i32.p0", others.type, *arguments)


def _store(builder: Any, values: Any, data: Any, at: Any, mask: Any) -> None:
    arguments = values, builder.gep(data, [at]), _INTEGER(4), mask
    call_llvm(builder, f"llvm.masked.store.v{mask.type.count}i32.p0", ir.VoidType(), *arguments)


def _emit_copy(builder: Any, out: Any, at: Any, source: Any, start: Any, size: Any) -> None:
    mask = _first_lanes(builder, size)
    _store(builder, _load(builder, source, start, mask), out, at, mask)


def _emit_fill(builder: Any, out: Any, at: Any, value: Any, size: Any) -> None:
    _store(builder, repeated(builder, value), out, at, _first_lanes(builder, size))


def _emit_falls(builder: Any, values: Any, start: Any, size: Any) -> Any:
    mask, following = _first_lanes(builder, size), builder.add(start, start.type(1))
    pairs = (_load(builder, values, at, mask) for at in (start, following))
    falls = _as_integer(builder, builder.and_(builder.icmp_signed(">=", *pairs), mask))
    return builder.icmp_unsigned("!=", falls, falls.type(0))


def _as_integer(builder: Any, lanes: Any) -> Any:
    return builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), cgutils.intp_t)


def _turned(builder: Any, vector: Any, steps: int, within: int = LANES) -> Any:
    lanes = [lane - lane % within + (lane + steps) % within for lane in range(LANES)]
    return builder.shuffle_vector(vector, vector, _VECTOR(lanes))


def _emit_matches(builder: Any, values: Any, *runs: Any) -> Any:
    """Four turns of one vector meet four of the other, which brings every two lanes together."""
    ours = _load(builder, values, runs[0], _first_lanes(builder, runs[1]), other=-2)
    theirs = _load(builder, values, runs[2], _first_lanes(builder, runs[3]), other=-1)
    misses = ir.IntType(LANES)(-1)
    for steps in range(0, LANES, 4):
        turned, places = _turned(builder, ours, steps), ir.IntType(LANES)(steps)
        differs = (
            builder.icmp_signed("!=", turned, _turned(builder, theirs, n, 4)) for n in range(4)
        )
        mask = builder.bitcast(reduce(builder.and_, differs), misses.type)
        back = call_llvm(builder, f"llvm.fshl.i{LANES}", mask.type, mask, mask, places)
        misses = builder.and_(misses, back)
    return builder.zext(builder.not_(misses), cgutils.intp_t)


def _emit_look_up(builder: Any, bitmaps: Any, at: Any, values: Any, start: Any, size: Any) -> Any:
    mask = _first_lanes(builder, size)
    bits = _load(builder, values, start, mask)
    base = pointer_to(builder, _INTEGER, bitmaps, at)
    places, halves = builder.lshr(bits, _VECTOR([5] * LANES)), _VECTOR(None)
    for lane in map(_INTEGER, range(LANES)):
        half = builder.load(builder.gep(base, [builder.extract_element(places, lane)]))
        halves = builder.insert_element(halves, half, lane)
    shifted = builder.lshr(halves, builder.and_(bits, _VECTOR([31] * LANES)))
    found = builder.trunc(shifted, mask.type)
    return _as_integer(builder, builder.and_(found, mask))


@instruction(_emit_look_up)
def look_up(bitmaps: UInt64Array, at: int, values: Int32Array, start: int, size: int) -> int:
    """A mask of those among a run's first 16 values whose bits are set in a bitmap."""
    raise NotImplementedError


@instruction(_emit_matches)
def matches(values: Int32Array, start: int, size: int, other: int, other_size: int) -> int:
    """A mask of those among a run's first 16 values that are among another's first 16."""
    raise NotImplementedError


def _emit_sort(builder: Any, values: Any, start: Any, size: Any, lanes: int) -> None:
    """Batcher's bitonic network. In each step, lane n meets lane n ^ flip."""
    mask = _first_lanes(builder, size, lanes)
    vector = _load(builder, values, start, mask, other=2**31 - 1)
    kind = vector.type
    for level in range(lanes.bit_length() - 1):
        for flip in [(2 << level) - 1, *(1 << bit for bit in reversed(range(level)))]:
            met = builder.shuffle_vector(vector, vector, kind([n ^ flip for n in range(lanes)]))
            low, high = (
                call_llvm(builder, f"llvm.{name}.v{lanes}i32", kind, vector, met)
                for name in ("smin", "smax")
            )
            choice = [n + lanes * (n > n ^ flip) for n in range(lanes)]
            vector = builder.shuffle_vector(low, high, kind(choice))
    _store(builder, vector, values, start, mask)


@instruction(partial(_emit_sort, lanes=LANES))
def sort_short(values: Int32Array, start: int, size: int) -> None:
    """For at most 16 values."""
    raise NotImplementedError


@instruction(partial(_emit_sort, lanes=4 * LANES))
def sort_medium(values: Int32Array, start: int, size: int) -> None:
    """For at most 64."""
    raise NotImplementedError


@instruction(_emit_copy)
def _copy_vector(out: Int32Array, at: int, source: Int32Array, start: int, size: int) -> None:
    raise NotImplementedError


@instruction(_emit_fill)
def _fill_vector(out: Int32Array, at: int, value: int, size: int) -> None:
    raise NotImplementedError


@instruction(_emit_falls)
def _fails_to_rise(values: Int32Array, start: int, steps: int) -> bool:
    raise NotImplementedError


@inline
def copy_run(out: Int32Array, at: int, source: Int32Array, start: int, size: int) -> None:
    for done in range(0, size, LANES):
        _copy_vector(out, at + done, source, start + done, size - done)


@inline
def copy_tagged(
    out: Int32Array, tags: Int32Array, at: int, source: Int32Array, run: tuple[int, int], tag: int
) -> None:
    """Copies the run with a start and a size, and writes `tag` at the same places of `tags`."""
    start, size = run
    for done in range(0, size, LANES):
        _copy_vector(out, at + done, source, start + done, size - done)
        _fill_vector(tags, at + done, tag, size - done)


@inline
def is_rising(values: Int32Array, start: int, stop: int) -> bool:
    falls = _fails_to_rise(values, start, stop - 1 - start)
    for at in range(start + LANES, stop - 1, LANES):
        falls |= _fails_to_rise(values, at, stop - 1 - at)
    return not falls
