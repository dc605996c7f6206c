"""Short runs of 32-bit integers, handled sixteen at a time.

A loop over a run of varying length ends in a mispredicted branch, which costs more than a short
run's work. A masked vector operation has no such branch, and touches nothing past the run.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from cotally_server.arrays.jit import call_llvm, inline, instruction
from cotally_server.arrays.types import Int32Array

LANES = 16

_INTEGER = cgutils.int32_t
_VECTOR = ir.VectorType(_INTEGER, LANES)


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), builder.trunc(value, _INTEGER), _INTEGER(0))
    return builder.shuffle_vector(first, first, _VECTOR(None))


def _first_lanes(builder: Any, size: Any) -> Any:
    return builder.icmp_signed("<", _VECTOR(list(range(LANES))), _repeated(builder, size))


def _load(builder: Any, data: Any, at: Any, mask: Any) -> Any:
    arguments = builder.gep(data, [at]), _INTEGER(4), mask, _VECTOR(None)
    return call_llvm(builder, f"llvm.masked.load.v{LANES}i32.p0", _VECTOR, *arguments)


def _store(builder: Any, values: Any, data: Any, at: Any, mask: Any) -> None:
    arguments = values, builder.gep(data, [at]), _INTEGER(4), mask
    call_llvm(builder, f"llvm.masked.store.v{LANES}i32.p0", ir.VoidType(), *arguments)


def _emit_copy(builder: Any, out: Any, at: Any, source: Any, start: Any, size: Any) -> None:
    mask = _first_lanes(builder, size)
    _store(builder, _load(builder, source, start, mask), out, at, mask)


def _emit_fill(builder: Any, out: Any, at: Any, value: Any, size: Any) -> None:
    _store(builder, _repeated(builder, value), out, at, _first_lanes(builder, size))


def _emit_falls(builder: Any, values: Any, start: Any, size: Any) -> Any:
    mask, following = _first_lanes(builder, size), builder.add(start, start.type(1))
    pairs = (_load(builder, values, at, mask) for at in (start, following))
    lanes = builder.bitcast(builder.icmp_signed(">=", *pairs), ir.IntType(LANES))
    falls = builder.and_(lanes, builder.bitcast(mask, lanes.type))
    return builder.icmp_unsigned("!=", falls, lanes.type(0))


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
