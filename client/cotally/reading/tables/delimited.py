"""Text with separators, as a table or as rows of any length."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cotally._text.phrases import counted, shown
from cotally.errors import ReadError
from cotally.reading.tables.content import blank_lines
from cotally.reading.tables.table import Table, as_texts, trim

if TYPE_CHECKING:
    from _csv import Reader

_ROW_END = "\ufeff"  # which decoding leaves in no text
_HEAD_CHARACTERS = 1 << 17
_HEAD_RECORDS = 1000


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]


class Delimited(NamedTuple):
    text: str
    separator: str

    def head(self) -> list[Record]:
        """The first records that aren't blank, trimmed."""
        end = self.text.find("\n", _HEAD_CHARACTERS)
        part = self if end < 0 else self._replace(text=self.text[:end])
        records = islice(part.records(strict=False), _HEAD_RECORDS)
        trimmed = (Record(line, list(map(trim, cells))) for line, cells in records)
        return [record for record in trimmed if any(record.cells)]

    def records(self, strict: bool = True) -> Iterator[Record]:
        """Every record, an object each. Bulk goes through `table` and `rows`."""
        reader, line = self._reader(strict), 1
        try:
            for cells in reader:
                yield Record(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise ReadError(
                f"Line {line} has a quote that isn't closed, or text after one."
            ) from error

    def from_line(self, line: int) -> "Delimited":
        return self._replace(text=blank_lines(self.text, line - 1))

    def table(self, names: list[str]) -> Table:
        """Every record, each of which must have a cell for each name."""
        try:
            table = _parse(self._for_arrow(), len(names), keep_empty_lines=False)
        except pa.ArrowInvalid as error:
            raise self._ragged(len(names)) or ReadError(f"The table is broken: {error}") from error
        if '"' in self.text and any(map(_spans_lines, table.columns)):
            self._check_quotes()

        def locate(row: int) -> str:
            lines = (line for line, cells in self.records(False) if len(cells) == len(names))
            return f"Line {next(islice(lines, row, None))}"

        return Table(names, table.columns, locate)

    def rows(self, leading: list[str]) -> Table:
        """Every record that isn't blank: the leading cells as columns, and the rest as a list."""
        rows = self._lists()
        filled = np.zeros(len(rows), np.bool_)
        cells = as_texts(pa.chunked_array([rows.flatten()]))
        filled[rows.value_parent_indices().to_numpy()[cells.filled]] = True
        columns = [
            pc.list_slice(rows, at, at + 1, return_fixed_size_list=True).values
            for at in range(len(leading))
        ]
        columns.append(pc.list_slice(rows, len(leading)) if leading else rows)

        def locate(row: int) -> str:
            return f"Line {next(islice(self.records(False), row, None)).line}"

        chunked = [pa.chunked_array([column]) for column in columns]
        return Table([*leading, ""], chunked, locate).filter(filled)

    def _reader(self, strict: bool) -> "Reader":
        lines = io.TextIOWrapper(io.BytesIO(self.text.encode()), "utf-8")
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _lists(self) -> pa.LargeListArray:
        """Arrow parses only rectangles, so it is given one column, with a line for each cell."""
        line_end = f"\n{_ROW_END}\n"
        text = f"{self._for_arrow().text}\n".replace("\n", line_end).replace(self.separator, "\n")
        try:
            (cells,) = _parse(self._replace(text=text), 1, keep_empty_lines=True).columns
        except pa.ArrowInvalid as error:
            self._check_quotes()
            raise ReadError(f"The file is broken: {error}") from error
        is_end = pc.equal(cells, _ROW_END)
        ends = np.flatnonzero(is_end)
        cells = cells.filter(pc.invert(is_end)).cast(pa.large_string())
        if _spans_lines(cells):  # Between quotes, a separator or a line end was only text.
            if pc.any(pc.match_substring(cells, _ROW_END)).as_py():
                self._check_quotes()
            cells = pc.replace_substring(cells, "\n", self.separator)
            cells = pc.replace_substring(cells, line_end.replace("\n", self.separator), "\n")
        offsets = np.append(0, ends - np.arange(len(ends)))
        return pa.LargeListArray.from_arrays(offsets, cells.combine_chunks())

    def _for_arrow(self) -> "Delimited":
        """Without the spaces that start a cell, if they matter: Arrow can't pass over them."""
        mark = re.escape(self.separator)
        if self.separator != " " and not re.search(f'{mark} "[^"\n{mark}]', self.text):
            return self
        self._check_quotes()
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.separator, lineterminator="\n")
        writer.writerows(self._reader(strict=False))
        return self._replace(text=text.getvalue())

    def _check_quotes(self) -> None:
        """A quote that is never closed would swallow the lines after it."""
        try:
            deque(self._reader(strict=True), maxlen=0)
        except csv.Error:
            deque(self.records(), maxlen=0)  # fails too, and knows the line

    def _ragged(self, width: int) -> ReadError | None:
        for line, cells in self.records(strict=False):
            if len(cells) != width and any(map(trim, cells)):
                return ReadError(
                    f"Line {line} has {counted(len(cells), 'cell')} where the table has {width}: "
                    f"{shown(self.separator.join(cells))}. A cell that holds {self.separator!r} "
                    "needs quotes. If each line is a basket, give --layout baskets."
                )
        return None


def _parse(source: Delimited, width: int, *, keep_empty_lines: bool) -> pa.Table:
    keys = list(map(str, range(width)))
    blank = f' \t"{source.separator}'
    return pyarrow.csv.read_csv(
        pa.py_buffer(source.text.encode()),
        # One thread, since the handler of blank rows calls back into Python.
        pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=1 << 22),
        pyarrow.csv.ParseOptions(
            delimiter=source.separator,
            newlines_in_values=True,
            ignore_empty_lines=not keep_empty_lines,
            invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
    )


def _spans_lines(column: pa.ChunkedArray) -> bool:
    return any(b"\n" in bytes(chunk.buffers()[2] or b"") for chunk in column.chunks)
