"""Files that go with a question: itemsets to test, and thresholds of items."""

import re
from decimal import Decimal
from os import PathLike

from cotally._text.phrases import listed, shown
from cotally.errors import ReadError
from cotally.reading.columns import headers
from cotally.reading.columns.framing import split
from cotally.reading.tables.content import Text, files_of, text_of
from cotally.reading.tables.delimited import Delimited, Record
from cotally.reading.tables.table import trim
from cotally.reading.transactions import fimi

_THRESHOLD = re.compile(r"(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d{1,3})? ?%?", re.IGNORECASE)
_HEADING = re.compile(
    r"(item)?(min|minimum)?(item)?(count|sup|support|supportcount|mis|threshold|value)"
)


def read_itemsets(path: str | PathLike[str]) -> list[list[str]]:
    text = _text(path)
    if fimi.is_fimi(text.whole().encode()):
        itemsets = [line.split() for line in text.whole().split("\n") if line.strip()]
    else:
        itemsets = [cells for _, cells in _records(split(text, {}))]
    if not itemsets:
        raise ReadError(f"There are no itemsets in {path}.")
    return itemsets


def read_thresholds(path: str | PathLike[str]) -> tuple[dict[str, float], dict[str, int]]:
    heading, pairs = _pairs(_text(path))
    if not pairs:
        raise ReadError(f"There are no thresholds in {path}.")
    are_counts = _are_counts(heading, pairs)
    values: dict[str, float] = {}
    for line, (item, text) in pairs:
        if item in values:
            raise ReadError(f"Line {line} gives {shown(item)} a second threshold.")
        value = values[item] = _number(text)
        is_count = value >= 1 and value.is_integer() and "%" not in text
        if not (is_count if are_counts else 0 < value <= 1):
            raise ReadError(
                f"Line {line} has the threshold {shown(text)}. Thresholds are either all fractions "
                "in (0, 1], which the header min_support says, or all whole numbers from 1, "
                "which the header min_count says."
            )
    return ({}, {item: int(n) for item, n in values.items()}) if are_counts else (values, {})


def _text(path: str | PathLike[str]) -> Text:
    file, *others = files_of(path)
    if others:
        raise ReadError(f"{path} is several files. Give one.")
    return text_of(file, None, [])


def _are_counts(heading: str, pairs: list[Record]) -> bool:
    """Only our own headings are trusted, since other programs say "support" for both."""
    for line, (_, text) in pairs:
        if not heading.endswith("minsupport") and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise ReadError(
                f"Line {line} has {shown(text)}. Write a count without thousands marks."
            )
    if "count" in heading or heading.endswith("minsupport"):
        return "count" in heading
    texts = {text for _, (_, text) in pairs}
    if texts == {"1"}:
        raise ReadError(
            "A threshold of 1 may be one transaction or all of them. "
            "Add the header item,min_count or item,min_support."
        )
    numbers = [_number(text) for text in texts]
    return max(numbers) > 1 and all(map(float.is_integer, numbers))


def _records(source: Delimited) -> list[Record]:
    """The records that aren't blank, without their empty cells."""
    records = (
        Record(line, list(filter(None, map(trim, cells)))) for line, cells in source.records()
    )
    return [record for record in records if record.cells]


def _pairs(text: Text) -> tuple[str, list[Record]]:
    """The heading of the thresholds, or "", and each item with its threshold."""
    records = _records(split(text, {}))
    if sum(len(cells) > 1 for _, cells in records) * 2 <= len(records):
        lines = enumerate(fimi.COMMENT.sub("", text.whole()).split("\n"), 1)
        records = [Record(at, line.strip().rsplit(None, 1)) for at, line in lines if line.strip()]
    # A line that starts with # is a comment unless it is a pair, since a name may start so too.
    records = [each for each in records if each.cells[0][0] != "#" or _is_pair(each.cells)]
    heading, records = _below_header(records)
    for line, cells in records:
        if not _is_pair(cells):
            raise ReadError(f"Line {line} is not an item and a threshold: {listed(cells)}.")
    return heading, records


def _below_header(records: list[Record]) -> tuple[str, list[Record]]:
    for at, (_, names) in enumerate(records):
        if _is_pair(names):
            break
        headings = list(map(headers.plain, names))
        if len(names) == 2 and _HEADING.fullmatch(headings[1]):
            return headings[1], records[at + 1 :]
        if len(names) == 2 and _HEADING.fullmatch(headings[0]):
            return headings[0], [Record(line, cells[::-1]) for line, cells in records[at + 1 :]]
    return "", records


def _is_pair(cells: list[str]) -> bool:
    return len(cells) == 2 and bool(_THRESHOLD.fullmatch(cells[1]))


def _number(text: str) -> float:
    # Decimal keeps 1.1% at the 0.011 that was typed.
    number = Decimal(text.rstrip("% ").replace(",", "."))
    return float(number / 100 if text.endswith("%") else number)
