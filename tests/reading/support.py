import csv
import io
import math
import random

from cotally._columns.texts import TextColumn
from cotally.reading import read

ITEMS = ["bread", "café au lait", "007", "85123A", "NA", "None", 'tin, 5"', "whole milk", "tea"]


def random_baskets(count=40, items=ITEMS):
    rng = random.Random(1)
    return [set(rng.sample(items, rng.randint(1, 5))) for _ in range(count)]


def load(source, *, asked=(), events=False, ignore_times=False, **options):
    """Reads a source. Text and bytes stand for a file with that content."""
    if isinstance(source, str):
        source = source.encode()
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    return read(source, options, asked=asked, events=events, ignore_times=ignore_times)


def values_of(column):
    """Customers or an attribute as a list, with None where a transaction has none."""
    if isinstance(column, TextColumn):
        return [None if code < 0 else column.texts[code] for code in column.codes]
    return [None if math.isnan(number) else number for number in column]


def rows_of(baskets):
    starts = [0, *baskets.ends[:-1]]
    return [
        {baskets.names[item] for item in baskets.items[start:end]}
        for start, end in zip(starts, baskets.ends, strict=True)
    ]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()
