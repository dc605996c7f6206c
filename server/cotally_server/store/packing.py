"""Nested lists of arrays as bytes. Unlike a pickle, they can't make their reader run code."""

import json
from typing import Any

import numpy as np


def pack(value: object) -> bytes:
    """Of sequences, numbers, strings, None, bytes and one-dimensional arrays."""
    blobs: list[Any] = []

    def outline(blob: Any) -> dict[str, Any]:
        is_array = isinstance(blob, np.ndarray)
        blobs.append(np.ascontiguousarray(blob).view(np.uint8) if is_array else blob)
        return {"dtype": blob.dtype.str if is_array else None, "bytes": len(blobs[-1])}

    return b"".join([json.dumps(value, default=outline).encode(), b"\n", *blobs])


def unpack(data: bytes) -> Any:
    at = data.index(b"\n") + 1

    def fill(outline: dict[str, Any]) -> Any:
        nonlocal at
        blob = memoryview(data)[at : (at := at + outline["bytes"])]
        return np.frombuffer(blob, outline["dtype"]).copy() if outline["dtype"] else bytes(blob)

    return json.loads(data[:at], object_hook=fill)
