"""From a source to its files, and from their bytes to text, a piece at a time."""

import glob
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO, BinaryIO

from xopen import xopen

from cotally._text.phrases import listed
from cotally.errors import ReadError

_PIECE = 1 << 22
_HEAD = 1 << 17
_UNICODE_OR_WESTERN = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@dataclass(frozen=True)
class File:
    """It can be read many times, so that a large one need never be in memory as a whole."""

    name: str
    content: Path | bytes
    member: str | None = None  # of a zip

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed."""
        try:
            with ExitStack() as stack:
                file: IO[bytes]
                if isinstance(self.content, bytes):
                    file = io.BytesIO(self.content)
                else:  # Without its name, by which xopen would judge it.
                    named = stack.enter_context(self.content.open("rb"))
                    file = stack.enter_context(open(named.fileno(), "rb", closefd=False))
                if self.member:
                    yield stack.enter_context(zipfile.ZipFile(file).open(self.member))
                else:
                    yield stack.enter_context(xopen(file, "rb", threads=0))
        except (UnicodeError, LookupError, MemoryError):
            raise  # These are not the file's fault, or the decoder can say more.
        except Exception as error:  # Each decompressor has exceptions of its own.
            cause = getattr(error, "strerror", None) or error
            raise ReadError(f"Can't read {self.name}: {cause}.") from error

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)


def files_of(source: str | os.PathLike[str] | BinaryIO) -> list[File]:
    """The file, or the parts that a folder holds or a pattern matches."""
    if source == "-":
        source = sys.stdin.buffer
    if not isinstance(source, str | os.PathLike):
        if not isinstance(data := source.read(), bytes):
            raise ReadError("The file is open as text. Open it with mode 'rb', or give its path.")
        return [_unzipped(File("the file", data))]
    path = Path(source)
    if path.is_fifo() or path.is_char_device():  # which can be read only once
        return [_unzipped(File(str(path), path.read_bytes()))]
    if path.is_dir():
        paths = [part for part in path.rglob("*") if _is_data(part.relative_to(path))]
    elif path.exists():
        paths = [path]
    else:
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        paths = [part for part in matches if _is_data(Path(part.name))]
    if not (files := [File(str(part), part) for part in sorted(paths) if part.is_file()]):
        raise ReadError(f"Can't read {path}: there is no file there.")
    return [_unzipped(file) for file in files if file.read(1)] or files


def _is_data(path: Path) -> bool:
    """Unlike the _SUCCESS and .crc files of Spark, and what macOS adds to a zip."""
    return not any(name.startswith((".", "_")) for name in path.parts)


def _unzipped(file: File) -> File:
    if file.read(4) != b"PK\x03\x04":
        return file
    with file.open() as data:
        names = zipfile.ZipFile(data).namelist()
    if {"[Content_Types].xml", "mimetype"} & set(names):  # a workbook
        return file
    members = [name for name in names if name[-1] != "/" and _is_data(Path(name))]
    if len(members) != 1:
        raise ReadError(f"The zip holds {listed(members) or 'no file'}. Unpack the one to read.")
    return replace(file, member=members[0])


@dataclass(frozen=True)
class Text:
    file: File
    encoding: str
    skipped: int = 0  # lines at the top, which read as empty, so that the others keep their numbers
    is_sample: bool = False  # which ends with its head

    @cached_property
    def head(self) -> str:
        return next(self._pieces(_HEAD), "")

    def pieces(self) -> Iterator[str]:
        """Whole lines, with every line end as a line feed."""
        return iter([self.head]) if self.is_sample else self._pieces(_PIECE)

    def whole(self) -> str:
        return "".join(self.pieces())

    def _pieces(self, size: int) -> Iterator[str]:
        try:
            with self.file.open() as file, io.TextIOWrapper(file, self.encoding) as text:
                top = "\n" * sum(1 for _ in islice(iter(text.readline, ""), self.skipped))
                while piece := top + text.read(size) + text.readline():
                    if "`" in piece:  # copied with its Markdown fence
                        piece = re.sub(r"(?m)^```\w*$", "", piece)
                    # Ctrl-Z ends a DOS file, and joined files have a byte-order mark at each seam.
                    yield piece.removesuffix("\x1a").replace("\ufeff", "")
                    top = ""
        except UnicodeDecodeError as error:
            with self.file.open() as file, io.TextIOWrapper(file, self.encoding, "replace") as text:
                line = next((at for at, line in enumerate(text, 1) if "\ufffd" in line), 1)
            raise ReadError(f"Line {line} is not {self.encoding} text. Give --encoding.") from error
        except (LookupError, UnicodeError) as error:
            raise ReadError(f"--encoding {self.encoding!r} can't be used: {error}.") from error


def text_of(file: File, encoding: str | None, notes: list[str]) -> Text:
    if not encoding and (sample := _beyond_ascii(file)):
        import chardet

        # An accent here and there is too little to guess from, and whole words are not.
        in_words = sum(map(len, re.findall(rb"(?:[\x80-\xff].?){3,}", sample[:_HEAD])))
        are_accents = in_words < len(re.findall(rb"[\x80-\xff]", sample[:_HEAD])) / 2
        encoding = chardet.detect(
            sample,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            include_encodings=_UNICODE_OR_WESTERN if are_accents else None,
            prefer_superset=True,
        )["encoding"]
        note = f"Read the text as {encoding}. If names look wrong, give --encoding."
        if encoding and not encoding.lower().startswith("utf") and note not in notes:
            notes.append(note)
    return Text(file, encoding or "utf-8")


def _beyond_ascii(file: File) -> bytes:
    """The lines that can show the encoding, which may be few and far down."""
    with file.open() as data:
        if b"\0" in (start := data.read(_HEAD)):  # UTF-16 can't be cut at the byte of a line feed.
            return start
    with file.open() as data:
        blocks = (block + data.readline() for block in iter(partial(data.read, _PIECE), b""))
        telling = b"".join(islice((block for block in blocks if not block.isascii()), 4))
    return b"\n".join(line for line in telling.splitlines() if not line.isascii())
