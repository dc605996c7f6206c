"""Compiles Python with numba.

Compiled code never allocates: its caller passes every array. That lets it run without numba's
reference counting, which otherwise costs more than the work of a small function.

In a hot loop an index is cast to `np.uint64` or `np.uint32`. For a signed one, numba adds the steps
that let it count from the end, and those also keep LLVM from using vector instructions.
"""

import hashlib
import importlib
import inspect
import os
import sys
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.dispatcher import Dispatcher
from numba.extending import intrinsic

from cotally_server.arrays.cache import cache_folder
from cotally_server.arrays.checked import IS_CHECKED
from cotally_server.arrays.compiler import KernelCompiler
from cotally_server.arrays.types import BoolArray, Int32Array

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "boundscheck": IS_CHECKED,
    "pipeline_class": KernelCompiler,
}
_SCALARS = {type(None): types.none, int: types.int64, float: types.float64, bool: types.boolean}
_PACKAGE = __name__.partition(".")[0]

_put_off: list[tuple[Any, Callable[[], object]]] | None = None  # a list only under `kernels_of`


def kernel(function: _Function, *, nogil: bool = True) -> _Function:
    """Compiles a function that Python calls, now, for the types in its annotations alone.

    With one signature, no request can ever wait for the compiler.
    """
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hints[name]) for name in inspect.signature(function).parameters)
    folder = cache_folder() / _fingerprint(function.__module__)

    @cache
    def compiled() -> Any:
        numba.config.CACHE_DIR = os.fspath(folder)
        return numba.njit(signature, cache=True, nogil=nogil, **_OPTIONS)(function)

    if _put_off is None:
        return cast(_Function, compiled())
    _put_off.append((function, compiled))
    return cast(_Function, wraps(function)(lambda *arguments: compiled()(*arguments)))


def kernels_of(module: str) -> list[Callable[[], object]]:
    """Imports a module without compiling. Each result compiles one kernel, the largest first."""
    global _put_off
    _put_off = []
    importlib.import_module(module)
    return [compiled for _, compiled in sorted(_put_off, key=lambda each: -_size(each[0], set()))]


def _size(function: Any, seen: set[object]) -> int:
    """Its bytecode, with that of the functions that are compiled into it."""
    if function in seen:
        return 0
    seen.add(function)
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    inlined = (each.py_func for each in named if isinstance(each, Dispatcher))
    return len(function.__code__.co_code) + sum(_size(each, seen) for each in inlined)


def brief_kernel(function: _Function) -> _Function:
    """One that keeps the GIL. On a busy server, getting it back takes longer than such a call."""
    return kernel(function, nogil=False)


def inline(function: _Function) -> _Function:
    """Compiles a function into the kernels that call it.

    Each `int` is taken as 64 bits, or it would be compiled again for each width and each literal.
    """
    compiled = numba.njit(**_OPTIONS, forceinline=True, no_cpython_wrapper=True)(function)
    are_integers = [
        each.annotation is int for each in inspect.signature(function).parameters.values()
    ]
    template_for = compiled.get_call_template

    def widened(kinds: tuple[Any, ...], keywords: Any) -> Any:
        pairs = zip(are_integers, kinds, strict=True)
        return template_for(
            tuple(types.int64 if is_int else kind for is_int, kind in pairs), keywords
        )

    compiled.get_call_template = widened
    return cast(_Function, compiled)


def instruction(emit: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Gives a declared function a body of LLVM instructions, for kernels to call.

    `emit(builder, *arguments)` gets each array as a pointer to its data, and each integer as 64
    bits.
    """

    def define(declaration: _Function) -> _Function:
        hints = get_type_hints(declaration, include_extras=True)
        signature = _numba_type(hints.pop("return"))(*map(_numba_type, hints.values()))

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return emit(builder, *arguments) or context.get_dummy_value()

        def typer(*_: Any) -> Any:
            return signature, generate

        parameters = [
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD)
            for name in ("context", *hints)
        ]
        typer.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        typer.__name__ = typer.__qualname__ = declaration.__name__
        return cast(_Function, intrinsic(typer))

    return define


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hasattr(hint, "__metadata__"):
        return types.Array(numba.from_dtype(hint.__metadata__[0]), 1, "C")
    fields = get_type_hints(hint, include_extras=True).values()
    return types.BaseTuple.from_types([_numba_type(field) for field in fields], hint)


@cache
def _fingerprint(module: str) -> str:
    """Changes with any module that `module` depends on. numba's cache watches only the one file."""
    sources = {module, __name__}
    pending = [*sources]
    while pending:
        for value in list(vars(sys.modules[pending.pop()]).values()):
            origin = (
                getattr(value, "__name__" if inspect.ismodule(value) else "__module__", "") or ""
            )
            if origin.startswith(_PACKAGE) and origin not in sources:
                sources.add(origin)
                pending.append(origin)
    texts = (Path(inspect.getfile(sys.modules[name])).read_bytes() for name in sorted(sources))
    return hashlib.sha256(b"".join(texts)).hexdigest()[:16]


@inline
def pair(high: int, low: int) -> int:
    """Two non-negative 32-bit integers in one, which sorts by the first."""
    return int(np.int64(high) << 32 | low)


@inline
def high_half(both: int) -> int:
    return both >> 32


@inline
def low_half(both: int) -> int:
    return both & 0xFFFFFFFF


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def pointer_to(builder: Any, kind: Any, data: Any, at: Any) -> Any:
    """To data[at], as the start of a value of another kind."""
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def emit_prefetch(builder: Any, data: Any, at: Any) -> None:
    address = pointer_to(builder, cgutils.int8_t, data, at)
    read, keep, is_data = map(cgutils.int32_t, (0, 3, 1))
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, is_data)


@instruction(emit_prefetch)
def prefetch(array: Int32Array, at: int) -> None:
    """Starts to fetch array[at] from memory. Any index is safe."""
    raise NotImplementedError


def _load_afresh(builder: Any, flag: Any) -> Any:
    value = builder.load_atomic(flag, "monotonic", 1)
    return builder.icmp_unsigned("!=", value, value.type(0))


@instruction(_load_afresh)
def is_set(flag: BoolArray) -> bool:
    """Reads a flag that another thread may set. A plain read would be hoisted out of its loop."""
    raise NotImplementedError
