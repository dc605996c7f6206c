"""A sheet of a workbook, as the delimited text that saving it would give."""

import fastexcel
import pyarrow as pa
import pyarrow.csv

from cotally._text.phrases import listed, shown
from cotally.errors import ReadError


def sheet_as_csv(data: bytes, sheet: str | None) -> bytes:
    """A sheet has titles and empty rows as a CSV file does, so one reader serves both."""
    try:
        book = fastexcel.read_excel(data)
        if sheet is not None and sheet not in book.sheet_names:
            raise ReadError(f"--sheet {shown(sheet)} is none of {listed(book.sheet_names)}.")
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in (book.sheet_names if sheet is None else [sheet])
        ]
        filled = [s for s in sheets if s.height and (sheet is not None or s.visible == "visible")]
        if len(filled) > 1:
            names = [each.name for each in filled]
            raise ReadError(f"The workbook has data in the sheets {listed(names)}. Give --sheet.")
        if not filled:
            return b""
        cells = filled[0].to_arrow()
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise ReadError(f"The file is not a workbook that can be read ({cause}).") from error
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(cells, text, pyarrow.csv.WriteOptions(include_header=False))
    return bytes(text.getvalue())
