"""The arrays of the packed wire form, as `columns.proto` defines them. The server shares this."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cotally.v1 import columns_pb2

TERMINATOR = b"\xff"
NO_TIME = np.iinfo(np.int64).min

_NUL_TO_TERMINATOR = bytes.maketrans(b"\0", TERMINATOR)
_WIDTHS = {width: np.dtype(f"<u{width}") for width in (1, 2, 4, 8)}


def pack_texts(texts: Sequence[str]) -> bytes:
    # One join and one encode do for all the texts, unless one has a NUL of its own.
    joined = "\0".join(texts).encode()
    if np.count_nonzero(np.frombuffer(joined, np.uint8) == 0) == len(texts) - 1:
        return joined.translate(_NUL_TO_TERMINATOR) + TERMINATOR
    return b"".join(text.encode() + TERMINATOR for text in texts)


def unpack_texts(data: bytes) -> list[str]:
    # surrogateescape reads the byte 0xFF as U+DCFF.
    return data.decode(errors="surrogateescape").split("\udcff")[:-1]


def pack_integers(values: NDArray[np.integer[Any]], out: columns_pb2.Integers) -> None:
    """Non-negative integers, in the least width that holds them all."""
    largest = int(values[values.argmax()]) if len(values) and values.itemsize > 1 else 0
    width = 1 if largest < 2**8 else 2 if largest < 2**16 else 4 if largest < 2**32 else 8
    out.width, out.data = width, values.astype(_WIDTHS[width], copy=False).tobytes()


def unpack_integers(message: columns_pb2.Integers) -> NDArray[np.unsignedinteger[Any]]:
    """A read-only view of the integers. Raises ValueError if the width doesn't fit the data."""
    data, width = message.data, message.width
    if data and (width not in _WIDTHS or len(data) % width):
        raise ValueError(f"{len(data)} bytes are not integers of width {width} (1, 2, 4 or 8)")
    return np.frombuffer(data, _WIDTHS[width if data else 1])
