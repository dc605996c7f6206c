"""The checksum that ends each stored row."""

import zlib
from typing import Any

Row = tuple[Any, ...]


def sealed(*values: Any) -> Row:
    """The values, and then their checksum."""
    outline = ",".join([str(len(each) if type(each) is bytes else each) for each in values])
    checksum = zlib.crc32(outline.encode())
    for value in values:
        if type(value) is bytes:
            checksum = zlib.crc32(value, checksum)
    return *values, checksum.to_bytes(4, "little")


def is_intact(row: Row) -> bool:
    return bool(sealed(*row[:-1])[-1] == row[-1])
