"""One-dimensional, contiguous array types. Each carries its dtype, for `jit.kernel` to read."""

from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

BoolArray = Annotated[NDArray[np.bool_], np.dtype(np.bool_)]
ByteArray = Annotated[NDArray[np.uint8], np.dtype(np.uint8)]
Int32Array = Annotated[NDArray[np.int32], np.dtype(np.int32)]
Int64Array = Annotated[NDArray[np.int64], np.dtype(np.int64)]
UInt64Array = Annotated[NDArray[np.uint64], np.dtype(np.uint64)]
FloatArray = Annotated[NDArray[np.float64], np.dtype(np.float64)]
AnyArray = NDArray[Any]

_Array = TypeVar("_Array", bound=AnyArray)


def resized(array: _Array, size: int, fill: object = 0) -> _Array:
    """A copy of `size` elements. Any beyond the original's are `fill`."""
    copy = np.zeros(size, array.dtype) if fill == 0 else np.full(size, fill, array.dtype)
    # As bytes where it can be, since numpy copies records field by field.
    unit = np.uint8 if array.dtype.names else array.dtype
    copy[: len(array)].view(unit)[:] = array[:size].view(unit)
    return copy  # type: ignore[return-value]


def with_room(array: _Array, size: int, fill: object = 0) -> _Array:
    """`array`, grown if need be to hold `size` elements, by enough that growth costs O(1) each."""
    if size <= len(array):
        return array
    return resized(array, max(size, len(array) * 5 // 4 + 16), fill)


def offsets(sizes: AnyArray | list[int]) -> Int64Array:
    """Where each of the runs with these sizes starts, and then where the last ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=starts[1:])
    return starts
