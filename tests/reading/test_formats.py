"""The same baskets read the same in every layout and format, however the file was saved."""

import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from cotally.reading import read
from tests.reading.support import ITEMS, as_csv, load, random_baskets, rows_of

BASKETS = random_baskets()
LISTS = [
    sorted(basket, key=lambda item: (item * n)[n % 7 :]) for n, basket in enumerate(BASKETS, 1)
]
PADDED = [row + [None] * (5 - len(row)) for row in LISTS]
LINES = [[f"A{n}", item, 2] for n, basket in enumerate(LISTS) for item in basket]
FLAGS = [[item in basket for item in ITEMS] for basket in BASKETS]
VALUES = [[size, ["yes", "no"][n % 2], "NA"] for n, size in enumerate("SMLLMSSLMSML")]

TABLES = {
    "order lines": ([["Order ID", "Product", "Qty"], *LINES], BASKETS),
    "booleans": ([ITEMS, *FLAGS], BASKETS),
    "indexed": ([["", *ITEMS], *([n, *map(int, row)] for n, row in enumerate(FLAGS))], BASKETS),
    "quantities": ([ITEMS, *([3 * flag for flag in row] for row in FLAGS)], BASKETS),
    "ticks": (
        [["id", *ITEMS], *([n, *("x" * f for f in r)] for n, r in enumerate(FLAGS))],
        BASKETS,
    ),
    "numbered": (
        [[f"Item {n}" for n in range(1, 6)], *PADDED],
        BASKETS,
    ),
    "categorical": (
        [["size", "smoker", "région"], *VALUES],
        [{f"size={a}", f"smoker={b}", f"région={c}"} for a, b, c in VALUES],
    ),
}
HEADERLESS = {
    "baskets": (LISTS, BASKETS),
    "padded": (PADDED, BASKETS),
}


def as_workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([None if cell == "" else cell for cell in row])
    book.create_sheet("Empty")
    book.save(file)
    return file.getvalue()


SAVINGS = {
    "csv": as_csv,
    "tsv": lambda rows: as_csv(rows, delimiter="\t"),
    "semicolons": lambda rows: as_csv(rows, delimiter=";"),
    "sep line": lambda rows: "sep=|\n" + as_csv(rows, delimiter="|"),
    "quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "spaced": lambda rows: as_csv(rows, delimiter="\t", quoting=csv.QUOTE_ALL).replace("\t", ", "),
    "crlf": lambda rows: as_csv(rows, lineterminator="\r\n"),
    "cr": lambda rows: as_csv(rows, lineterminator="\r"),
    "bom": lambda rows: as_csv(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: as_csv(rows, delimiter="\t").encode("utf-16"),
    "windows": lambda rows: as_csv(rows).encode("cp1252"),
    "empty rows": lambda rows: as_csv([[], *rows[:4], [], [" "], [""] * 3, *rows[4:], [], []]),
    "trailing separator": lambda rows: as_csv([*row, ""] for row in rows),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "bzip2": lambda rows: bz2.compress(as_csv(rows).encode()),
    "xz": lambda rows: lzma.compress(as_csv(rows).encode()),
    "xlsx": as_workbook,
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", TABLES | HEADERLESS)
def test_files(layout, saving):
    rows, expected = (TABLES | HEADERLESS)[layout]
    assert rows_of(load(SAVINGS[saving](rows))) == expected


@pytest.mark.parametrize("saving", ["csv", "semicolons", "xlsx"])
@pytest.mark.parametrize("layout", TABLES)
def test_a_title_changes_nothing(layout, saving):
    rows, expected = TABLES[layout]
    baskets = load(SAVINGS[saving]([["Sales, by shop"], ["Exported", "2024-01-31"], [], *rows]))
    assert rows_of(baskets) == expected
    assert "Skipped 2 lines" in str(baskets.report)


@pytest.mark.parametrize("layout", TABLES)
def test_a_repeated_header_is_no_data(layout):
    rows, expected = TABLES[layout]
    assert rows_of(load(as_csv([*rows[:6], rows[0], *rows[6:]]))) == expected


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


FRAMES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "categories": lambda frame: frame.astype("category"),
    "nullable": lambda frame: frame.convert_dtypes(),
    "polars": pl.from_pandas,
    "polars categories": lambda f: pl.from_pandas(f).cast({pl.String: pl.Categorical}),
    "arrow": pa.table,
    "chunks": lambda frame: pa.Table.from_batches(pa.table(frame).to_batches(max_chunksize=5)),
    "parquet": lambda frame: saved(frame.to_parquet),
    "feather": lambda frame: saved(frame.to_feather),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True),
    "json": lambda frame: frame.to_json(orient="records", indent=2),
}


@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize("layout", TABLES)
def test_frames(layout, kind):
    (names, *rows), expected = TABLES[layout]
    frame = pd.DataFrame(rows, columns=[name or "Unnamed: 0" for name in names])
    assert rows_of(load(FRAMES[kind](frame))) == expected


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "chunks", "parquet", "jsonl"])
def test_a_column_of_lists(kind):
    ids = [f"o{n}" for n in range(len(LISTS))]
    baskets = load(FRAMES[kind](pd.DataFrame({"id": ids, "shop": "north", "items": LISTS})))
    assert (rows_of(baskets), baskets.ids) == (BASKETS, ids)


@pytest.mark.parametrize(
    "source",
    [
        "\n".join(map(json.dumps, LISTS)),
        json.dumps(LISTS),
        pd.DataFrame(PADDED),
        pd.DataFrame(PADDED).to_csv(),
        pd.DataFrame(PADDED).to_csv(index=False),
        pd.Series(LISTS),
        pd.Series(BASKETS),
        pd.DataFrame(FLAGS, columns=ITEMS).astype(pd.SparseDtype(bool, False)),
        pd.DataFrame(FLAGS, columns=ITEMS).astype(float).replace(0, np.nan),
    ],
    ids=lambda source: type(source).__name__,
)
def test_other_shapes(source):
    assert rows_of(load(source)) == BASKETS


def test_a_pivot_table_has_its_index_as_ids():
    lines = pd.DataFrame(LINES, columns=["Beleg", "Ware", "n"])
    baskets = load(lines.pivot_table(index="Beleg", columns="Ware", values=["n"], aggfunc="sum"))
    expected = {f"A{n}": basket for n, basket in enumerate(BASKETS)}
    assert dict(zip(baskets.ids, rows_of(baskets), strict=True)) == expected


def test_codes_in_frames_stay_codes():
    floats = pd.DataFrame({"order": [1.0, 1.0, 2.0], "item": [5000112637922, np.nan, 2.5]})
    assert (rows_of(load(floats)), load(floats).ids) == ([{"5000112637922"}, {"2.5"}], ["1", "2"])
    mixed = pd.DataFrame({"order": [1, 1, 1, 1], "item": [71053, "85123A", None, pd.NA]})
    assert rows_of(load(mixed)) == [{"71053", "85123A"}]
    assert rows_of(load('[71053, "85123A", null]\n[]\n')) == [{"71053", "85123A"}, set()]


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_sparse_matrices(kind):
    assert rows_of(load(kind(np.array(FLAGS)), item_names=ITEMS)) == BASKETS
    assert rows_of(load(kind([[0, 2, -1], [0, 0, np.nan]]))) == [{"1"}, set()]


@given(
    st.lists(st.lists(st.from_regex(r"\A[0-9]{1,22}\Z"), max_size=6), min_size=1).filter(any),
    st.sampled_from(["\n", "\r\n", " \n", "\r"]),
)
def test_fimi_items_stay_text(rows, line_end):
    text = line_end.join(map(" ".join, rows))
    assert rows_of(load(text, layout="fimi")) == [set(row) for row in rows if row]


@given(
    st.lists(st.lists(st.text('ab,"\n; ', max_size=4), max_size=4), min_size=1),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_quoting_of_baskets(rows, quoting):
    rows = [["a"], *rows]
    text = as_csv(rows, quoting=quoting)
    expected = [{cell.strip() for cell in row} - {""} for row in rows]
    baskets = load(text, layout="baskets", separator=",", header=False, skip_lines=0)
    assert rows_of(baskets) == list(filter(None, expected))


def test_spmf_comments_and_names():
    text = "# a comment\n@ITEM=1=a=b\n@ITEM=2=whole milk\n@ITEM=9=unused\n1 2\n% more\n2 3\n"
    assert rows_of(load(text)) == [{"a=b", "whole milk"}, {"whole milk", "3"}]


def test_stdin(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(as_csv(LISTS).encode())))
    assert rows_of(read("-")) == BASKETS


def test_fimi_needs_no_table_library():
    code = "import sys, cotally.reading as r; r.read('-'); assert 'pyarrow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], input=b"1 2\n3\n", check=True)


def test_the_fingerprint_follows_the_content():
    assert load("1 2\n3\n").fingerprint == load(gzip.compress(b"1 2\r\n3")).fingerprint
    others = [load(text) for text in ["1 2\n3\n", "1\n2 3\n", "1 2\n4\n", "order,item\n1,a\n"]]
    others.append(load("order,item\n1,a\n", id_prefix="north-"))
    assert len({baskets.fingerprint for baskets in others}) == len(others)
