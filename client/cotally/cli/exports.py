"""A dataset's transactions as a file that `cotally load` reads back."""

import re
from collections.abc import Iterable, Iterator
from typing import cast

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cotally._columns.itemlists import ItemLists
from cotally._text.formulas import FORMULA
from cotally._text.phrases import counted
from cotally.cli import formats, questions, scopes, servers, terminal
from cotally.cli.output import format_option, piped
from cotally.cli.sections import Command, Given
from cotally.records import Transaction
from cotally.report.wording import printable
from cotally.results import Result

Part = Result[Transaction]


@click.command(cls=Command)
@servers.dataset_option
@questions.containing
@questions.question.option("--limit", "Only the first so many.", **questions.WHOLE)
@scopes.options
@format_option("jsonl", "csv", "spmf")
@servers.options
def export(name: str, request: Given, output: Given, server: Given) -> None:
    """Print a dataset's transactions, in order of arrival.

    jsonl is an exact copy. csv has a line for each item of a transaction. spmf numbers the
    items, and has nothing else. A customer is an opaque stand-in.
    """
    format, total, altered = output["format"], 0, False
    unknown: list[str] = []
    with servers.open_dataset(name, server) as dataset:
        with terminal.working("Exporting", shown=piped()) as status:
            for part in _WRITERS[format](dataset.export_in_parts(**scopes.keywords(request))):
                total += len(part)
                unknown += part.unknown_items
                altered = altered or _is_altered(part, format)
                status(counted(total, "transaction"))
        terminal.note(f"Exported {counted(total, 'transaction')}.")
        terminal.note_unknown(dataset, unknown)
    if altered:
        terminal.note(
            "Some names were escaped, so that they can't act as formulas or control codes. "
            "--format jsonl keeps them exact."
        )


def _json_lines(parts: Iterable[Part]) -> Iterator[Part]:
    for part in parts:
        formats.write(part.to_arrow(), "jsonl")
        yield part


def _order_lines(parts: Iterable[Part]) -> Iterator[Part]:
    first = 1
    for position, part in enumerate(parts):
        table, sizes = part.to_arrow(), _items(part).sizes
        # A transaction with no items still counts, so it gets a line with an empty item.
        rows = np.arange(len(part)).repeat(np.maximum(sizes, 1))
        empty = sizes[rows] == 0
        places = pa.array((~empty).cumsum() - 1, mask=empty)
        lines = {
            "transaction": pa.array(rows + first),
            "id": table["id"].take(rows),
            "time": table["time"].take(rows),
            "item": pc.list_flatten(table["items"]).take(places),
            "customer": table["customer"].take(rows),
            "attributes": formats.json_attributes(table["attributes"].combine_chunks()).take(rows),
        }
        formats.write(pa.table(lines), "csv", header=position == 0)
        first += len(part)
        yield part


def _spmf(parts: Iterable[Part]) -> Iterator[Part]:
    """Each item is declared before its first use. SPMF wants a row's numbers in rising order."""
    numbers: dict[str, int] = {}
    head = "@CONVERTED_FROM_TEXT\n"
    for part in parts:
        rows = _items(part)
        for name in rows.names:
            if name not in numbers:
                numbers[name] = len(numbers) + 1
                head += f"@ITEM={numbers[name]}={printable(name)}\n"
        items = np.array([numbers[name] for name in rows.names], np.int64)[rows.items]
        texts = pa.array(items[np.lexsort([items, rows.row_of_item])]).cast(pa.string())
        lists = pa.LargeListArray.from_arrays(pa.array(np.append(0, rows.ends)), texts)
        formats.emit(head.encode() + formats.lines(pc.binary_join(lists, " ")))
        head = ""
        yield part


_WRITERS = {"jsonl": _json_lines, "csv": _order_lines, "spmf": _spmf}


def _items(part: Part) -> ItemLists:
    return cast(ItemLists, part.columns["items"])


def _is_altered(part: Part, format: str) -> bool:
    names = list(_items(part).names)
    if format == "csv":
        names += filter(None, part.column("id"))
        if any(map(re.compile(FORMULA).search, names)):
            return True
    return format != "jsonl" and printable(text := "".join(names)) != text
