"""Kinds of files that are easy to misread: each is read rightly, or the advice reads it rightly."""

import gzip
import io
import json
import random
import re
import shlex
import uuid
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from cotally.cli import files
from cotally.errors import ReadError
from cotally.reading.tables import content
from tests.reading.support import as_csv, load, random_baskets, rows_of


def offers_in(message):
    """The options of each way out that a message offers, as the command line takes them."""
    command = click.command()(files.options(lambda reader: reader))
    lines = re.findall(r"(?m)^  (--.*)", message)
    return [command.main(shlex.split(line), standalone_mode=False) for line in lines]


def advised(source, **options):
    """Reads the source, with the first advice if it is refused. All the advice must work."""
    try:
        return load(source, **options)
    except ReadError as error:
        message = str(error)
    readings = [load(source, **options, **offer) for offer in offers_in(message)]
    assert readings, message
    return readings[0]


@pytest.mark.parametrize(
    ("name", "transactions", "items"),
    [
        ("ratings-no-header.data", 12, 4),
        ("r-rownames-baskets.csv", 12, 4),
        ("pandas-padded-codes.csv", 12, 4),
        ("weka-question-marks.csv", 12, 5),
        ("orange.tab", 3, 3),
        ("one-hot-units-row.csv", 12, 2),
        ("double-colon.dat", 12, 4),
        ("id-and-list-cell.csv", 12, 4),
        ("woocommerce-refund.csv", 2, 2),
        ("spanish-order-lines.csv", 12, 4),
        ("categorical-drug.csv", 6, 6),
        ("one-hot-many-extras.csv", 12, 4),
        ("ids-to-lists.json", 3, 3),
        ("unquoted-header.csv", 12, 4),
        ("order-id-first-line-only.csv", 2, 3),
        ("time-of-day-number.csv", 2, 2),
        ("ambiguous-day.csv", 2, 2),
        ("dense.arff", 3, 4),
        ("sparse.arff", 3, 2),
        ("one-csv.zip", 2, 2),
        ("spark-parts.parquet", 4, 4),
        ("line-items.jsonl", 2, 2),
        ("level-1.dat.bz2", 3, 5),
        ("gbk.csv", 12, 4),
    ],
)
def test_cases(shared, name, transactions, items):
    report = advised(shared / "cases" / name).report
    assert (report.transactions, report.items) == (transactions, items)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("orange-quantities.basket", "may end in a quantity"),
        ("german-name-column.csv", "'Artikelbezeichnung'"),
    ],
)
def test_cases_that_get_a_note(shared, name, phrase):
    assert phrase in str(load(shared / "cases" / name).report)


def test_a_small_table_is_not_offered_as_baskets(shared):
    with pytest.raises(ReadError) as refusal:
        load(shared / "cases/categorical-drug.csv")
    assert offers_in(str(refusal.value)) == [{"layout": "categorical"}]


def test_a_shared_ticket_is_no_id(shared):
    assert len(load(shared / "cases/categorical-ticket.csv", layout="categorical").ends) == 4


@pytest.mark.parametrize("name", ["time-of-day-number.csv", "ambiguous-day.csv"])
def test_times_that_are_not_used_stop_nothing(shared, name):
    baskets = load(shared / "cases" / name, ignore_times=True)
    assert (len(baskets.ends), baskets.times) == (2, None)


WORDS = ["fig", "oat milk", "rye", "tea", "jam", "egg", "cod", "ham"]
NAMED = [
    random.Random(n).sample(sorted(b), len(b)) for n, b in enumerate(random_baskets(60, WORDS))
]
CODED = [[str(41 + WORDS.index(item)) for item in basket] for basket in NAMED]


def lines(baskets, cells, shuffled=False):
    rng = random.Random(3)
    rows = [cells(n, item, rng) for n, basket in enumerate(baskets, 101) for item in basket]
    return rng.sample(rows, len(rows)) if shuffled else rows


def rating(n, item, rng):
    return [n, item, rng.randint(1, 5), rng.randrange(9 * 10**8, 10**9)]


def sale(n, item, rng):
    return ["Nord", f"B{n}", f"{n % 9 + 1:02}/03/2024", item, rng.randint(1, 3), len(item) / 4]


def joined(rows, separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


KINDS = {
    "ratings": (joined(lines(CODED, rating, shuffled=True), "\t"), CODED),
    "ratings with spaces": (joined(lines(CODED, rating), " "), CODED),
    "ratings with commas": (joined(lines(CODED, rating, shuffled=True), ","), CODED),
    "ratings alone": (joined([r[:3] for r in lines(CODED, rating, shuffled=True)], " "), CODED),
    "ratings with ::": (joined(lines(CODED, rating), "::"), CODED),
    "ratings with a header": (
        as_csv([["userId", "movieId", "rating", "timestamp"], *lines(CODED, rating)]),
        CODED,
    ),
    "unknown names": (
        as_csv([["sklep", "paragon", "data", "towar", "ile", "cena"], *lines(NAMED, sale)]),
        NAMED,
    ),
    "an unclear date too": (
        as_csv([["sklep", "paragon", "date", "towar", "ile", "cena"], *lines(NAMED, sale)]),
        NAMED,
    ),
    "no names": (as_csv(lines(NAMED, sale)), NAMED),
    "ids": (as_csv([f"T{n}", *row] for n, row in enumerate(NAMED)), NAMED),
    "ids below a header": (
        as_csv([["Nr", "Waren"], *([f"T{n}", *row] for n, row in enumerate(NAMED))]),
        NAMED,
    ),
    "ids and dates": (as_csv([f"T{n}", "2024-01-31", *row] for n, row in enumerate(NAMED)), NAMED),
    "ids and numbers": (joined(([1000 + n, *row] for n, row in enumerate(CODED)), " "), CODED),
    "ids and lists": (joined(([n, ",".join(row)] for n, row in enumerate(NAMED)), "\t"), NAMED),
    "films": (
        as_csv(
            [
                ["film", "title", "genres"],
                *([n, f"Film {n}, The", "|".join(row)] for n, row in enumerate(NAMED)),
            ]
        ),
        NAMED,
    ),
    "python lists": (joined(([row] for row in NAMED), ""), NAMED),
    "sets": (joined((["{" + ",".join(row) + "}"] for row in NAMED), ""), NAMED),
    "slashes": (joined(NAMED, " / "), NAMED),
    "wide commas": (joined(NAMED, "，"), NAMED),
    "words": (
        joined(([w[:3] for w in row] for row in NAMED), " "),
        [[w[:3] for w in r] for r in NAMED],
    ),
    "R's write.table": (
        joined(
            [
                [f'"{w}"' for w in WORDS],
                *([f'"{n}"', *(int(w in row) for w in WORDS)] for n, row in enumerate(NAMED, 1)),
            ],
            ",",
        ),
        NAMED,
    ),
    "one-hot with extras": (
        as_csv(
            [
                ["shop", "age", *WORDS],
                *(
                    ["ab"[n % 2], 20 + n % 7, *(int(w in row) for w in WORDS)]
                    for n, row in enumerate(NAMED)
                ),
            ]
        ),
        NAMED,
    ),
    "empty ends": (
        as_csv(
            [["order", "item"], *lines(NAMED, lambda n, i, rng: [n, i] + [""] * rng.randrange(3))]
        ),
        NAMED,
    ),
    "an empty end above": (
        as_csv([["order", "item", ""], *lines(NAMED, lambda n, i, _: [n, i])]),
        NAMED,
    ),
    "wrapped": (
        json.dumps(
            {
                "count": 60,
                "orders": [
                    {"id": n, "lines": [{"title": i} for i in row]} for n, row in enumerate(NAMED)
                ],
            },
            indent=1,
        ),
        NAMED,
    ),
    "no ids": (json.dumps([{"items": [{"sku": i} for i in row]} for row in CODED]), CODED),
    "a map": (json.dumps({f"o{n}": row for n, row in enumerate(NAMED)}, indent=2), NAMED),
}


@pytest.mark.parametrize("kind", KINDS)
def test_kinds(kind):
    text, expected = KINDS[kind]
    assert sorted(map(sorted, rows_of(advised(text)))) == sorted(map(sorted, expected))


def test_shuffled_lines_are_not_taken_for_events_or_baskets():
    rng = random.Random(4)
    rows = [[rng.randrange(300), *map(rng.choice, [WORDS, "ab", "cd"])] for _ in range(900)]
    with pytest.raises(ReadError) as refusal:
        load(as_csv([["Nr", "Ware", "Land", "Kasse"], *rows]))
    assert offers_in(str(refusal.value)) == [
        {"order_column": ("Nr",), "item_column": "Ware"},
        {"layout": "categorical"},
    ]


def test_two_plausible_layouts_are_both_offered():
    with pytest.raises(ReadError, match=r"(?s)with 'a', 'c' .*with 'who=ann', 'what=a' "):
        load("who,what\nann,a\nbo,b\nann,c\n")


def test_a_long_tail_is_read_with_a_note():
    rows = [["tea", f"a{n}", f"b{n}", f"c{n}", f"d{n}"][: 3 + n % 3] for n in range(30)]
    rows = [random.Random(n).sample(row, len(row)) for n, row in enumerate(rows)]
    assert "Most items occur only once" in str(load(as_csv(rows)).report)


def test_a_column_that_may_be_a_quantity_gets_a_note():
    assert "'ile'" in str(load("order,item,ile\n1,a,1\n1,b,0\n2,a,2\n").report)


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["无花果", "燕麦", "黑麦", "绿茶"], "gbk"),
        (["牛乳", "パン", "おにぎり"], "shift_jis"),
        (["молоко", "хлеб", "сыр"], "cp1251"),
        (["pâté", "à la"], "cp1252"),
        (["CRÈME", "30°C"], "cp1252"),
        (["été", "açaí"], "cp1252"),
        (["é", "x"], "utf-16-le"),
        (["é", "x"], "utf-32"),
    ],
)
def test_encodings(names, encoding):
    assert load(as_csv([["order", "item"], *enumerate(names)]).encode(encoding)).names == names


def test_an_accent_far_down_and_a_wrong_byte():
    text = "order,item\n" + "1,tea\n" * 800_000 + "1,café\n"
    assert load(text.encode("cp1252")).names == ["tea", "café"]
    with pytest.raises(ReadError, match="Line 3 is not utf-8"):
        load(b"order,item\n1,a\n1,caf\xe9\n", encoding="utf-8")


@pytest.mark.parametrize("size", [1, 7, 40])
@pytest.mark.parametrize("layout", ["order-lines", "baskets"])
def test_where_the_text_is_cut_changes_nothing(monkeypatch, size, layout):
    monkeypatch.setattr(content, "_PIECE", size)
    names = ['a "b"\nc', "d,\n\ne", "f"]
    text = as_csv([n // 2, names[n % 3]] for n in range(9)) + '5,5" tin\n5,"g\nh"\n'
    columns = {"item_column": "2"} if layout == "order-lines" else {}
    baskets = load(text, layout=layout, header=False, order_column=columns and "1", **columns)
    assert set(baskets.names) - set("012345") == {*names, '5" tin', "g\nh"}


def test_parts(tmp_path):
    for name, text in [("a.csv", "1,fig\n1,oat\n"), ("b.csv.gz", "2,fig\n"), ("c.csv", "")]:
        (tmp_path / name).write_bytes(gzip.compress(f"order,item\n{text}".encode()))
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".a.csv.crc").write_bytes(b"\0\1")
    assert rows_of(load(tmp_path)) == [{"fig", "oat"}, {"fig"}]
    assert rows_of(load(tmp_path / "b*")) == [{"fig"}]
    (tmp_path / "c.csv").write_text("order,item\n3,fig\n,oat\n")
    with pytest.raises(ReadError, match=r"Line 3 of .*c\.csv"):
        load(tmp_path)
    (tmp_path / "c.csv").write_text("item,order\nfig,3\n")
    with pytest.raises(ReadError, match=r"c\.csv lacks the header"):
        load(tmp_path)


def test_partitions_become_columns(tmp_path):
    frame = pd.DataFrame({"order": [1, 2], "item": "fig", "shop": ["north", "far south"]})
    frame.to_parquet(tmp_path, partition_cols=["shop"])
    baskets = load(tmp_path, attribute_columns=["shop"])
    assert (baskets.ids, baskets.attributes["shop"].texts) == (["2", "1"], ["far south", "north"])


def test_the_name_of_a_file_does_not_matter(tmp_path):
    (tmp_path / "[plain].gz").write_text("a,b\nb\n")
    assert rows_of(load(tmp_path / "[plain].gz")) == [{"a", "b"}, {"b"}]


def test_a_zip_of_several_files_names_them():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in ["a.csv", "b.csv", "__MACOSX/._a.csv"]:
            archive.writestr(name, "a,b\n")
    with pytest.raises(ReadError, match=r"holds 'a.csv', 'b.csv'\."):
        load(file.getvalue())


def test_names_and_categories(tmp_path):
    orders, names = "order_id,product_id\n1,1\n1,2\n2,3\n2,4\n", tmp_path / "products.csv"
    names.write_text(
        "product_id,product_name,aisle_id,aisle\n1,fig,3,fruit\n2,oat,2,grain\n3,rye,2,grain\n"
    )
    baskets = load(orders, names=names)
    assert rows_of(baskets) == [{"fig", "oat"}, {"rye", "4"}]
    assert "no name there: '4'" in str(baskets.report)
    baskets = load(orders, names=names, names_column="aisle")
    assert (baskets.names, baskets.report.items) == (["fruit", "grain", "4"], 3)
    names.write_text("1\tfig\n2\toat\n")
    assert rows_of(load("1 2\n2\n", names=names)) == [{"fig", "oat"}, {"oat"}]
    for text, problem in [("1,fig\n1,oat\n", "both"), ("7,fig\n", "needs a column")]:
        names.write_text(text)
        with pytest.raises(ReadError, match=problem):
            load(orders, names=names)


def test_a_shop_s_webhooks():
    def order(id, cancelled, *bought):
        items = [{"id": 9, "title": t, "name": f"{t} - L", "quantity": q} for t, q in bought]
        fields = {"name": f"#{id}", "cancelled_at": cancelled, "customer": {"id": id + 5}}
        return json.dumps(
            {"id": id, **fields, "tax_lines": [{"title": "VAT"}], "line_items": items}
        )

    orders = [order(1, None, ("fig", 1), ("oat", 0)), order(2, "2024-01-31", ("rye", 1))]
    baskets = load("\n".join(orders))
    assert (rows_of(baskets), baskets.ids, baskets.customers.texts) == ([{"fig - L"}], ["1"], ["6"])


def test_a_cancelled_order_goes_with_all_its_lines():
    text = "Name,Cancelled at,Lineitem name\n#1,2024-01-31 09:00,fig\n#1,,oat\n#2,,rye\n"
    assert rows_of(load(text)) == [{"rye"}]


def micros(*parts):
    return round(datetime(*parts, tzinfo=UTC).timestamp() * 1e6)


def test_a_time_zone_column():
    text = (
        "Date,Time,Time Zone,Item,Transaction ID\n"
        "2024-01-31,09:00:00,Eastern Time (US & Canada),fig,a\n"
        "2024-07-31,09:00:00,Europe/Paris,fig,b\n2024-07-31,09:00:00,Tokyo,fig,c\n"
    )
    expected = [micros(2024, 1, 31, 14), micros(2024, 7, 31, 7), micros(2024, 7, 31, 0)]
    assert load(text).times.tolist() == expected
    with pytest.raises(ReadError, match="no known time zone"):
        load(text.replace("Tokyo", "Mars"))


@pytest.mark.parametrize("day", [date(2024, 1, 31), pd.Timestamp("2024-01-31"), "1/31/2024"])
@pytest.mark.parametrize("clock", [time(21, 30), "21:30", "9:30\u202fPM"])
def test_a_date_and_a_clock_of_any_type(day, clock):
    frame = pd.DataFrame({"order": [1], "item": "fig", "Date": [day], "Time": [clock]})
    assert load(frame).times.tolist() == [micros(2024, 1, 31, 21, 30)]


def test_a_consecutive_index_in_parquet():
    frame = pd.DataFrame({"items": [["a"], ["b"]]}, pd.RangeIndex(7, 9, name="Beleg"))
    assert load(frame.to_parquet()).ids == load(frame).ids == ["7", "8"]


IDS = [uuid.UUID(int=1), uuid.UUID(int=2)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (IDS, list(map(str, IDS))),
        (pd.cut([1, 9], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        (pd.period_range("2024-01", periods=2, freq="M"), ["2024-01", "2024-02"]),
        (np.array([1, 2.5], np.float16), ["1", "2.5"]),
        ([Decimal("1.000000000"), Decimal("100.50")], ["1", "100.5"]),
    ],
)
def test_columns_of_any_type(cells, expected):
    frame = pd.DataFrame({"order": cells, "item": cells, "unused": [{"a": 1}, {"a": 2}]})
    baskets = load(frame, layout="order-lines")
    assert baskets.ids == baskets.names == expected


def test_list_views():
    items = pa.array([["a", "b"], ["b"]], pa.list_view(pa.string()))
    assert rows_of(load(pa.table({"items": items}))) == [{"a", "b"}, {"b"}]


def test_a_very_long_cell():
    assert load(f'order,item,note\n1,a,"{"x" * 200_000}"\n1,b,\n').names == ["a", "b"]
