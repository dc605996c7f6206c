"""Text with separators, as a table or as rows of any length."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cotally._text.phrases import counted, shown
from cotally.errors import ReadError
from cotally.reading.options import Settings, UnclearError
from cotally.reading.tables.content import Text
from cotally.reading.tables.table import Table, as_texts, trim

_ROW_END = "\ufeff"  # which decoding leaves in no text
_STAND_IN = "\x1f"  # for a separator that is not one byte, which is all that the parsers take
_HEAD_RECORDS = 1000


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]


class Delimited(NamedTuple):
    text: Text
    separator: str

    def head(self) -> list[Record]:
        """The first records that aren't blank, trimmed."""
        records = islice(self._records([self.text.head], strict=False), _HEAD_RECORDS)
        trimmed = (Record(line, list(map(trim, cells))) for line, cells in records)
        return [record for record in trimmed if any(record.cells)]

    def records(self, strict: bool = True) -> Iterator[Record]:
        """Every record, an object each. Bulk goes through `table` and `rows`."""
        return self._records(self.text.pieces(), strict)

    def from_line(self, line: int) -> "Delimited":
        return self._replace(text=replace(self.text, skipped=line - 1))

    def table(self, names: list[str]) -> Table:
        """Every record, each of which must have a cell for each name, and nothing beyond."""
        try:
            table = pa.concat_tables(self._parse(piece, len(names)) for piece in self._pieces())
        except pa.ArrowInvalid:
            self._check_widths(names)
            rows = self.rows(names)
            return replace(rows, names=names, columns=rows.columns[:-1])
        if any(_spans_lines(chunk.dictionary) for cells in table.columns for chunk in cells.chunks):
            self._check_quotes()

        def locate(row: int) -> str:
            lines = (line for line, cells in self.records(False) if len(cells) == len(names))
            return f"Line {next(islice(lines, row, None))}"

        return Table(names, table.columns, locate)

    def rows(self, leading: list[str]) -> Table:
        """Every record that isn't blank: the leading cells as columns, and the rest as a list."""
        rows = pa.chunked_array(map(self._lists, self._pieces()))
        filled = np.zeros(len(rows), np.bool_)
        filled[np.asarray(pc.list_parent_indices(rows))[as_texts(pc.list_flatten(rows)).filled]] = 1
        columns = [
            pc.list_flatten(pc.list_slice(rows, at, at + 1, return_fixed_size_list=True))
            for at in range(len(leading))
        ]
        columns.append(pc.list_slice(rows, len(leading)) if leading else rows)

        def locate(row: int) -> str:
            return f"Line {next(islice(self.records(False), row, None)).line}"

        return Table([*leading, ""], columns, locate).filter(filled)

    @property
    def _mark(self) -> str:
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    def _records(self, pieces: Iterable[str], strict: bool) -> Iterator[Record]:
        csv.field_size_limit(2**31 - 1)
        texts = (io.StringIO(piece.replace(self.separator, self._mark)) for piece in pieces)
        lines = chain.from_iterable(texts)
        reader = csv.reader(lines, delimiter=self._mark, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for cells in reader:
                yield Record(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            offers: list[Settings] = [{"skip_lines": 1}] if line == 1 else []
            problem = f"Line {line} has a quote that isn't closed, or text after one."
            raise UnclearError(problem, *offers) from error

    def _pieces(self) -> Iterator[str]:
        """The text as Arrow needs it: in whole records, with no space before a cell's quote."""
        mark, held = re.escape(self._mark), []
        opens = f'(?:(?<![^{mark}\\n])|(?<=[{mark}\\n] ))"'
        closed = re.compile(f'(?:[^"]++|{opens}(?:[^"]++|"")*+"|(?!{opens})")*+')
        for piece in chain(self.text.pieces(), [""]):
            held.append(piece.replace(self.separator, self._mark))
            if piece and len(held) > 1 and '"' not in piece:
                continue
            text = "".join(held)
            if piece and not closed.fullmatch(text):
                continue
            held.clear()
            if self._mark == " " or ('"' in text and re.search(f'{mark} "[^"\n{mark}]', text)):
                text = self._rewritten(text)
            if text:
                yield text

    def _rewritten(self, piece: str) -> str:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._mark, lineterminator="\n")
        try:
            writer.writerows(cells for _, cells in self._records([piece], strict=True))
        except ReadError:
            self._check_quotes()  # fails too, and knows the line
            raise
        return text.getvalue()

    def _parse(self, piece: str, width: int | None) -> pa.Table:
        """Columns of codes into their texts, or without a width one plain column of every line."""
        keys, blank = list(map(str, range(width or 1))), f' \t"{self._mark}'
        kind = pa.dictionary(pa.int32(), pa.string()) if width else pa.large_string()
        data = pa.py_buffer(piece.encode())
        return pyarrow.csv.read_csv(
            data,
            # One thread, since the handler of blank rows calls back into Python.
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self._mark,
                newlines_in_values=True,
                ignore_empty_lines=bool(width),
                invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, kind)),
        )

    def _lists(self, piece: str) -> pa.LargeListArray:
        """Arrow parses only rectangles, so it is given one column, with a line for each cell."""
        line_end = f"\n{_ROW_END}\n"
        text = (piece.removesuffix("\n") + "\n").replace("\n", line_end).replace(self._mark, "\n")
        cells = self._parse(text, None)[0].combine_chunks()
        is_end = pc.equal(cells, _ROW_END)
        ends = np.flatnonzero(is_end)
        cells = cells.filter(pc.invert(is_end))
        if _spans_lines(cells):  # Between quotes, a separator or a line end was only text.
            if pc.any(pc.match_substring(cells, _ROW_END)).as_py():
                self._rewritten(piece)
            cells = pc.replace_substring(cells, "\n", self.separator)
            cells = pc.replace_substring(cells, line_end.replace("\n", self.separator), "\n")
        return pa.LargeListArray.from_arrays(np.append(0, ends - np.arange(len(ends))), cells)

    def _check_quotes(self) -> None:
        """A quote that is never closed would swallow the lines after it."""
        deque(self.records(), maxlen=0)

    def _check_widths(self, names: list[str]) -> None:
        head = self.head()
        are_ragged = sum(len(cells) != len(names) for _, cells in head) * 3 > len(head)
        offers: list[Settings] = [{"layout": "baskets"}] if are_ragged else []
        least = max(at for at, name in enumerate(names, 1) if name or at == 1)
        for line, cells in self.records(strict=False):
            if any(map(trim, cells[len(names) :] if len(cells) >= least else cells)):
                raise UnclearError(
                    f"Line {line} has {counted(len(cells), 'cell')} where the table has "
                    f"{len(names)}: {shown(self.separator.join(cells))}. A cell that holds "
                    f"{self.separator!r} needs quotes.",
                    *offers,
                )


def _spans_lines(cells: pa.Array) -> bool:
    return b"\n" in bytes(cells.buffers()[2] or b"")
