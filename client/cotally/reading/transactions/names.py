"""Items' codes replaced by their names or categories, from a table of both."""

from dataclasses import replace

import numpy as np

from cotally._text.phrases import counted, listed, shown
from cotally.errors import ReadError
from cotally.reading.baskets import Baskets
from cotally.reading.columns import headers
from cotally.reading.tables.table import Table, merge


def with_names(baskets: Baskets, table: Table, choice: str | None) -> Baskets:
    """A first row of text may be a header or a code with its name, so it serves as both."""
    columns = [table.texts(at).tolist() for at in range(len(table.names))]
    is_text = table.names == [str(at + 1) for at in range(len(columns))]
    header = [column[0] for column in columns] if is_text and len(table) else table.names
    items = set(baskets.names)
    found = [len(items.intersection(column)) for column in columns]
    if len(columns) < 2 or not max(found):
        raise ReadError(
            f"--names needs a column with items such as {shown(baskets.names[0])}, and another "
            "with their names."
        )
    codes = found.index(max(found))
    others = ["" if at == codes else name for at, name in enumerate(header)]
    if choice:
        names = headers.find(others, choice, "--names-column")
    else:
        worded = [at for at, column in enumerate(columns) if not column[-1].isdecimal()]
        named = [at for group in headers.candidates(others, "item") for at in group if at in worded]
        names = next(at for at in [*named, *worded, *range(len(columns))] if at != codes)
    name_of: dict[str, str] = {}
    for code, name in zip(columns[codes], columns[names], strict=True):
        if code in items and name and name_of.setdefault(code, name) != name:
            raise ReadError(f"--names calls {shown(code)} both {listed([name_of[code], name])}.")
    values, renamed = merge([name_of.get(code, code) for code in baskets.names], baskets.items)
    notes = [f"Named {counted(len(name_of), 'code')} from column {names + 1} of --names."]
    if unnamed := sorted(items - name_of.keys()):
        notes.append(f"Kept the codes that have no name there: {listed(unnamed)}.")
    report = replace(baskets.report, items=len(values) - 1, notes=baskets.report.notes + notes)
    return replace(
        baskets, names=values[1:], items=renamed - np.int32(1), report=report, plainly=None
    )
