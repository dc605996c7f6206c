"""From a source to its bytes, and from bytes to text."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from cotally.errors import ReadError

File = str | os.PathLike[str] | BinaryIO

_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh9": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}


def read_bytes(file: File) -> bytes:
    """The whole content, decompressed."""
    if file == "-":
        file = sys.stdin.buffer
    try:
        data = Path(file).read_bytes() if isinstance(file, str | os.PathLike) else file.read()
        if not isinstance(data, bytes):
            raise ReadError("The file is open as text. Open it with mode 'rb', or give its path.")
        for magic, decompress in _DECOMPRESSORS.items():
            if data.startswith(magic):
                data = decompress(data)
    except (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ReadError(f"Can't read {getattr(file, 'name', file)}: {cause}.") from error
    if not data.removeprefix(codecs.BOM_UTF8):
        raise ReadError("The file is empty.")
    return data


def decode(data: bytes, encoding: str | None, notes: list[str]) -> str:
    """The text, with every line end as a line feed."""
    text = _decode_as(data, encoding) if encoding else _decode_any(data, notes)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.startswith("```"):  # copied with its Markdown fence
        text = re.sub(r"(?m)^```\w*$", "", text)
    # Ctrl-Z ends a DOS file, and joined files have a byte-order mark at each seam.
    return text.removesuffix("\x1a").replace("\ufeff", "")


def _decode_as(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ReadError(f"Line {line} is not {encoding} text. Give another --encoding.") from error
    except (LookupError, UnicodeError) as error:
        raise ReadError(f"--encoding {encoding!r} can't be used: {error}.") from error


def _decode_any(data: bytes, notes: list[str]) -> str:
    from bs4.dammit import UnicodeDammit

    # It honours a byte-order mark, then tries these in order, with no statistical guess.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if decoded.contains_replacement_characters or text.count("\0", 0, 1000) * 4 > len(text[:1000]):
        raise ReadError("The file is not text in a known encoding. If it is text, give --encoding.")
    if not encoding.startswith("utf"):
        notes.append(f"Read the text as {encoding}. If names look wrong, give --encoding.")
    return text


def blank_lines(text: str, count: int) -> str:
    """The text with its first lines emptied, so that the others keep their numbers."""
    lines = text.split("\n", count)
    return "\n" * count + lines[count] if len(lines) > count else ""
