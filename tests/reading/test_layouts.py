"""What each layout means, and that a file which could mean two things asks which."""

import gzip
import io

import openpyxl
import pandas as pd
import pytest

from cotally._columns.packed import NO_TIME
from cotally.errors import ReadError
from cotally.reading import read
from tests.reading.support import load, rows_of


def sets(text):
    return [set(row.split()) for row in text.split("/")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n3,1\n0,2\n", "a b / b"),
        ("a,b\n1,0\n0,0\n1,1\n", "a / / a b"),
        ("id,a,b\nx,1,0\ny,1,1\nTotal,2,1\n", "a / a b"),
        ("101,102\n1,0\n1,1\n", "101 / 101 102"),
        ("ticket,date,item\n1,0,1\n0,1,1\n1,1,0\n", "ticket item / date item / ticket date"),
        ("smoker,drinker\nyes,yes\nno,yes\n", "smoker=yes drinker=yes / smoker=no drinker=yes"),
        ("day,time,by\nSun,Lunch,car\nSun,,\n", "day=Sun time=Lunch by=car / day=Sun"),
        ("order,item\n2,a\n1,b\n2,c\n1,b\n", "a c / b"),
        ("order,item,qty\n1,a,1\n1,b,0\n2,c,-1\n3,d,(2)\n4,e,2-\n5,f,−1\n6,g,0.5 kg\n", "a / g"),
        ("order;item;qty\n1;a;0,5\n1;b;0,0\n1;c;1.000\n", "a c"),
        ("order,item\n1,\n1,NA\n2, \n", "NA"),
        ("a,b\nb,c\n", "a b / b c"),
        ("a,b\na,b\nc,d\n", "a b / a b / c d"),
        ("a\nb\na\n", "a / b / a"),
        ("a,b", "a b"),
        ("```csv\na,b\nb\n```\n", "a b / b"),
        ("1,2,3\n2,3\n007\n", "1 2 3 / 2 3 / 007"),
        ("TID,items\nT1,a,b\nT2,b,c,d\nT3,a\n", "a b / b c d / a"),
        ("Item(s),Item 1,Item 2\n2,a,b\n1,b,\n", "a b / b"),
    ],
)
def test_plain_files(text, expected):
    assert rows_of(load(text)) == sets(expected)


@pytest.mark.parametrize(
    ("text", "asked", "options", "expected"),
    [
        (
            "Beleg,Ware\n1,a\n1,b\n2,a\n",
            "--order-column",
            {"order_column": "beleg", "item_column": "Ware"},
            "a b / a",
        ),
        ("order,Ware\n1,a\n2,b\n1,c\n", "--item-column", {"item_column": "Ware"}, "a c / b"),
        (
            "member,date,item\n1,2024-01-01,a\n1,2024-01-02,b\n1,2024-01-01,c\n",
            "--order-column",
            {"order_column": ["member", "date"]},
            "a c / b",
        ),
        (
            "order id,invoice no,item\n1,7,a\n2,7,b\n",
            "--order-column",
            {"order_column": "invoice no"},
            "a b",
        ),
        (
            "1,a\n1,b\n2,a\n",
            "--no-header",
            {"header": False, "order_column": "1", "item_column": "2"},
            "a b / a",
        ),
        (
            "".join(f"{n} 7\n{n} 8\n" for n in range(5)),
            "--separator",
            {"header": False, "separator": "space", "order_column": "1", "item_column": "2"},
            "/".join(["7 8"] * 5),
        ),
        ("1,0,1\n0,0,1\n", "--no-header", {"header": False, "layout": "one-hot"}, "1 3 / 3"),
        ("a b\nb c\n", "--separator space", {"separator": "space"}, "a b / b c"),
        ('"a,b"\n"b,c"\n', "--item-separator", {"item_separator": ","}, "a b / b c"),
        (
            "id,items\n1,\"['a', 'b']\"\n2,['c']\n",
            "--item-separator",
            {"item_separator": ","},
            "a b / c",
        ),
        ("T1,a,b\nT2,a\nT3,b,a,c\n", "--order-column 1", {"order_column": "1"}, "a b / a / a b c"),
        ("Sales\n\na,b\nb\n", "--skip-lines 2", {"skip_lines": 2}, "a b / b"),
        ("# Sales\na,b\nb\n", "--skip-lines 1", {"skip_lines": 1}, "a b / b"),
        (
            "{a,b}\n{b}\n",
            "--item-separator",
            {"separator": "tab", "item_separator": ","},
            "a b / b",
        ),
        (
            "who,what\nann,a\nbo,b\nann,c\n",
            "--order-column",
            {"order_column": "who", "item_column": "what"},
            "a c / b",
        ),
        (
            "2024-01-31,a,b\n2024-01-31,b\n2024-02-01,b,a\n",
            "--time-column 1",
            {"time_column": "1"},
            "a b / b / a b",
        ),
        (
            "".join(f"{n} {3 + n % 2} {4 - n % 2}\n" for n in range(10)),
            "--order-column 1",
            {"separator": "space", "order_column": "1"},
            "/".join(["3 4"] * 10),
        ),
        ("id,items\n1,a b\n2,b\n", "--item-separator", {"item_separator": "space"}, "a b / b"),
        ("Sales\n1 2\n2 3\n", "--skip-lines", {"skip_lines": 1}, "1 2 / 2 3"),
        ("shop,a,b\nsouth,1,0\nsouth,0,1\n", "--skip-columns", {"skip_columns": ["shop"]}, "a / b"),
        (
            "age,a\n" + "30,1\n40,0\n50,1\n" * 4,
            "--skip-columns",
            {"skip_columns": ["age"]},
            "/".join(["a / / a"] * 4),
        ),
        (
            "id,item\n" + "".join(f"{n},a\n" for n in range(10)),
            "--order-column",
            {"order_column": "id"},
            "/".join("a" * 10),
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_reads_it(text, asked, options, expected):
    with pytest.raises(ReadError, match=asked):
        load(text)
    assert rows_of(load(text, **options)) == sets(expected)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("order,item\n1,a\n\n1,b,c\n2,a\n", 4),
        ("Title\n\norder,item,qty\n1,a,1\n1,b\n", 5),
        ('order,item\n1,"a\nb"\n\n,c\n', 5),
        ('order,item\n1,a\n1,"b\n2,c\n3,"d"\n', 3),
        ('a,b\nb,"c\na\n', 2),
        ("order,item,qty\n1,a,1\n,,\n1,b,two\n", 4),
        ("order,item,date\n1,a,2024-01-31\n2,b,2024-02-30\n", 3),
        ("a,b\n" + "1,0\n" * 20 + "1,maybe\n", 22),
        ("id,a,b\nx,1,0\ny,0,1\nx,1,1\n", 4),
        ("size,colour\n" + "S,red\nM,blue\n" * 5 + "S\n", 12),
        ("order,item\n1,a\n5.36365E+11,b\n", 3),
        ("order,item\n1,5.00011E+12\n", 2),
        ("1 2\n3 4\n5 x\n", 3),
        ("1 -1 2 -1 -2\n", 1),
        ("1 2:9:4 5\n", 1),
        ('["a"]\n\n["b"\n', 3),
        ('{"items": ["a"]}\n{"items": "b"}\n', 2),
    ],
)
def test_a_broken_file_names_its_line(text, line):
    with pytest.raises(ReadError, match=f"Line {line} "):
        load(text)


@pytest.mark.parametrize(
    "source",
    [
        *[
            "",
            " \n",
            ",,\n",
            "order,item\n",
            "a,a\n1,0\n",
            "@relation r\n@data\n",
            "@ITEM=1=a\n@ITEM=2=a\n1 2\n",
        ],
        *[gzip.compress(b"1 2 3\n")[:-5], b"PAR1\x15 cut short", b"PK\x03\x04 cut short"],
        *[pd.DataFrame(), io.StringIO("a,b"), [["a"]], '{"tags": [{"a": 1}]}\n{"tags": []}'],
    ],
)
def test_what_cannot_be_read_is_a_read_error(source):
    with pytest.raises(ReadError):
        load(source)


def test_a_given_layout_does_not_take_data_for_the_header():
    with pytest.raises(ReadError, match="--no-header"):
        load("S,red\nM,red\nS,blue\n", layout="categorical")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ReadError, match=r"absent\.csv"):
        read(tmp_path / "absent.csv")


def test_a_workbook_with_several_sheets_asks_which():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["a", "b"])
    book.create_sheet("June").append(["c", 5000112637922])
    book.save(file)
    with pytest.raises(ReadError, match=r"'June'.*--sheet"):
        load(file.getvalue())
    assert rows_of(load(file.getvalue(), sheet="June")) == [{"c", "5000112637922"}]


def test_the_report_tells_what_was_dropped_and_merged():
    report = load("order,item,qty\n1,Tea,1\n1,Tea,1\n1,tea,1\n2,,1\n3,jam,-1\n4,jam,0\n").report
    assert report.columns == {"order": "order", "item": "item", "quantity": "qty"}
    for phrase in [
        "1 transaction with 2 items",
        "1 line without",
        "2 lines with",
        "1 repeat",
        "case",
    ]:
        assert phrase in str(report)


def test_the_report_doubts_a_first_basket_of_strangers():
    assert "--header" in str(load("Purchases\n" + "a,b\nb\n" * 9).report)


def test_ids():
    assert load("order,item\n007,a\n7,a\n", id_prefix="n-").ids == ["n-007", "n-7"]
    assert len(set(load("a,b,item\nx|y,z,i\nx,y|z,i\n", order_column=["a", "b"]).ids)) == 2
    assert load(",a,b\n0,1,0\n1,0,1\n").ids is None


@pytest.mark.parametrize(
    "text",
    [
        "transaction,id,time,item\n1,,1970-01-01T00:00:01Z,a\n1,,1970-01-01T00:00:01Z,b\n2,x,,a\n3,,,\n",
        '{"items": ["a", "b"], "id": null, "time": "1970-01-01T00:00:01+00:00"}\n'
        '{"items": ["a"], "id": "x", "time": null}\n{"items": []}\n',
    ],
)  # fmt: skip
def test_exports_read_back(text):
    baskets = load(text)
    assert rows_of(baskets) == [{"a", "b"}, {"a"}, set()]
    assert (baskets.ids, baskets.times.tolist()) == (["", "x", ""], [10**6, NO_TIME, NO_TIME])
