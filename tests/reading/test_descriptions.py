"""Customers and attributes, in every layout that has columns, and tables of events."""

import csv
import json
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from cotally.cli import files
from cotally.errors import ReadError
from cotally.reading import read
from tests.reading.support import as_csv, load, random_baskets, rows_of, values_of

ITEMS = ["fig", "oat", "rye", "tea", "jam"]
BASKETS = [sorted(basket) for basket in random_baskets(20, ITEMS)]
CUSTOMERS = [None if n == 3 else f"c{n % 8}" for n in range(20)]
COUNTRIES = [None if n == 5 else ["FR", "DE"][n % 2] for n in range(20)]
TOTALS = [None if n == 7 else n * 1.5 for n in range(20)]
KEYS = ["Order ID", "Customer ID", "Country", "Total"]
ORDERS = [
    ([f"A{n}", *keys], basket)
    for n, (*keys, basket) in enumerate(zip(CUSTOMERS, COUNTRIES, TOTALS, BASKETS, strict=True))
]
RECORDS = [dict(zip(KEYS, keys, strict=True)) | {"items": items} for keys, items in ORDERS]
SOURCES = {
    "order lines": as_csv([[*KEYS, "Item"], *([*k, i] for k, items in ORDERS for i in items)]),
    "first lines only": as_csv(
        [[*KEYS, "Item"]]
        + [[*(k if i == b[0] else [k[0], "", "", ""]), i] for k, b in ORDERS for i in b]
    ),
    "one-hot": as_csv([KEYS + ITEMS, *(k + [int(i in b) for i in ITEMS] for k, b in ORDERS)]),
    "numbered": as_csv([KEYS + [f"Item {n}" for n in range(1, 6)], *(k + b for k, b in ORDERS)]),
    "running on": as_csv([[*KEYS, "items"], *(k + b for k, b in ORDERS)]),
    "json": "\n".join(map(json.dumps, RECORDS)),
    "objects": json.dumps([r | {"items": [{"name": i} for i in r["items"]]} for r in RECORDS]),
    "pandas": pd.DataFrame(RECORDS),
    "polars": pl.DataFrame(RECORDS),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_layout_keeps_what_it_is_told_to(kind):
    baskets = load(SOURCES[kind], attribute_columns=["country", "Total"])
    assert rows_of(baskets) == list(map(set, BASKETS))
    assert values_of(baskets.customers) == CUSTOMERS
    assert "customer from 'Customer ID'" in str(baskets.report)
    attributes = {name: values_of(values) for name, values in baskets.attributes.items()}
    assert attributes == {"country": COUNTRIES, "Total": TOTALS}


def lines(*cells, name="Customer"):
    """An order of one line for each cell, but the first, which has two."""
    rows = [[n, "fig", cell] for n, cell in enumerate(cells)]
    return as_csv([["order", "item", name], [0, "oat", ""], *rows])


def test_only_the_named_columns_are_kept():
    baskets = load(SOURCES["order lines"], customer_column="")
    assert (baskets.customers, baskets.attributes) == (None, {})


def test_a_crowd_is_no_customer_unless_the_column_is_given():
    cells = ["Guest"] * 3 + ["17850.0", "17850", "", "NA", "a", "b", "007"]
    others = ["17850", "17850", None, None, "a", "b", "007"]
    found = load(lines(*cells))
    assert values_of(found.customers) == [None] * 3 + others
    assert "'Guest'" in str(found.report)
    given = load(lines(*cells), customer_column="customer")
    assert values_of(given.customers) == ["Guest"] * 3 + others


def test_a_dropped_line_still_names_the_customer():
    text = "order,item,qty,email\n1,fig,0,a@b.c\n1,oat,1,\n2,fig,0,x@b.c\n3,fig,1,d@b.c\n"
    assert values_of(load(text).customers) == ["a@b.c", "d@b.c"]


def test_lines_that_disagree_give_no_value():
    text = "order,item,zone\n1,fig,n\n1,oat,s\n2,fig,n\n2,oat,n\n3,fig,s\n"
    baskets = load(text, attribute_columns=["zone"])
    assert values_of(baskets.attributes["zone"]) == [None, "n", "s"]
    assert "1 order whose lines disagree" in str(baskets.report)
    with pytest.raises(ReadError, match="describes a line"):
        load(text, attribute_columns=["item"], item_column="item")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2.5", "", "NA", "1e3"], [1, -2.5, None, None, 1000]),
        (["2,55", "1.200,5"], [2.55, 1200.5]),
        (["$1,200.50", "$0.5"], [1200.5, 0.5]),
        (["01234", "75001"], ["01234", "75001"]),
        (["12345678901234567891", "2"], ["12345678901234567891", "2"]),
        (["1", "inf"], [1, None]),
    ],
)
def test_numbers_and_codes(cells, expected):
    baskets = load(lines(*cells, name="x"), attribute_columns=["x"])
    assert values_of(baskets.attributes["x"]) == expected


def test_a_question_names_columns():
    text = SOURCES["order lines"]
    assert list(load(text, asked=["COUNTRY", "time.hour"]).attributes) == ["COUNTRY"]
    with pytest.raises(ReadError, match=r"'Region'.*'Country', 'Total'"):
        load(text, asked=["Region"])
    with pytest.raises(ReadError, match="no columns"):
        load("1 2\n3\n", attribute_columns=["Region"])


def test_browsing_keeps_the_columns_that_group_orders(shared):
    path = shared / "data/named/OnlineRetail_2010-12-01.csv"
    assert list(read(path, browsing=True).attributes) == ["Country"]
    assert read(path, {"attribute_columns": []}, browsing=True).attributes == {}


def passengers():
    rng = random.Random(2)
    return pd.DataFrame(
        {
            "PassengerId": n + 1,
            "Survived": rng.randint(0, 1),
            "Pclass": rng.randint(1, 3),
            "Name": f"Doe, No. {rng.random()}",
            "Sex": rng.choice("mf"),
            "Age": rng.choice([None, *range(70)]),
            "Ticket": f"T{rng.randrange(900)}",
            "Port": rng.choice("SCQ"),
            "seen": f"2024-01-31 09:{n % 60:02}:00",
        }
        for n in range(300)
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame,
        lambda frame: frame.to_csv(index=False),
        lambda frame: frame.to_parquet(),
        lambda frame: frame.to_json(orient="records", lines=True),
    ],
)
def test_a_table_of_events_needs_no_option(save):
    frame = passengers()
    baskets = load(save(frame), events=True, asked=["survived"])
    assert (baskets.names, len(baskets.ends)) == ([], 300)
    assert list(baskets.attributes) == ["survived", "Pclass", "Sex", "Age", "Port"]
    for name in ("Pclass", "Sex", "Port"):
        assert values_of(baskets.attributes[name]) == frame[name].tolist()
    np.testing.assert_array_equal(baskets.attributes["Age"], frame.Age)
    assert (
        baskets.times.tolist() == pd.to_datetime(frame.seen).dt.as_unit("us").astype(int).tolist()
    )
    assert "all but unique: 'PassengerId', 'Name', 'Ticket'" in str(baskets.report)


SAVES = [
    lambda frame: frame,
    lambda frame: frame.to_csv(index=False),
    lambda frame: frame.to_parquet(),
    lambda frame: frame.to_json(orient="records", lines=True, date_format="iso"),
]


def accounts():
    days = pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-05"] * 4)
    columns = {"vip": [True, False] * 6, "tier": [1, 2, None] * 4, "store_id": [7, None, 8] * 4}
    return pd.DataFrame(columns | {"signup": days, "renewal": days, "note": None})


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("asked", [[], ["vip"]])
def test_events_are_the_same_in_every_format(save, asked):
    baskets = load(save(accounts()), events=True, asked=asked)
    assert {name: values_of(values) for name, values in baskets.attributes.items()} == {
        "vip": ["true", "false"] * 6,
        "tier": [1, 2, None] * 4,
        "store_id": ["7", None, "8"] * 4,
        "renewal": ["2024-03-01", "2024-03-02", "2024-03-05"] * 4,
    }
    assert baskets.times.tolist() == [day.timestamp() * 1e6 for day in accounts().signup]


@pytest.mark.parametrize("options", [{}, {"attribute_columns": ["app_version"]}])
def test_versions_are_texts(tmp_path, options):
    versions = ["1.1", "1.10", "2.0"] * 4
    accounts().assign(app_version=versions).to_csv(tmp_path / "events.csv", index=False)
    baskets = load(tmp_path / "events.csv", events=True, **options)
    assert values_of(baskets.attributes["app_version"]) == versions


@pytest.mark.parametrize("save", SAVES)
def test_categorical_items_are_the_same_in_every_format(save):
    first = rows_of(load(save(accounts()), layout="categorical"))[0]
    assert first == {"vip=true", "tier=1", "store_id=7", "renewal=2024-03-01"}


@pytest.mark.parametrize("day", ["31/01/2024", "1/31/2024", "2024/01/31", "31-Jan-2024"])
def test_dates_are_the_time_of_events_in_any_spelling(day):
    baskets = load(f"build,signup,ratio\n1.2.3456,{day},inf\n1.2.3457,{day},0.5\n", events=True)
    assert baskets.times.tolist() == [pd.Timestamp("2024-01-31").timestamp() * 1e6] * 2
    assert values_of(baskets.attributes["ratio"]) == [None, 0.5]


def test_a_column_of_events_has_its_kind_in_a_file_of_one_row():
    attributes = load("region,tickets\neu,3\n", events=True).attributes
    assert list(map(values_of, attributes.values())) == [["eu"], [3]]


def test_events_are_items_where_attributes_will_not_do():
    wide = pd.DataFrame({f"q{n}": ["a", "b"] for n in range(257)})
    assert (len(load(wide, events=True).names), load(wide, events=True).attributes) == (514, {})
    assert load("os,time.zone\nios,utc\n", events=True).names == ["time.zone=utc"]
    browsed = read(accounts()[["vip", "tier"]], events=True, browsing=True)
    assert (browsed.names, list(browsed.attributes)) == (["vip=true", "vip=false"], ["tier"])


def test_a_question_about_times_needs_a_column_of_them(tmp_path):
    (file := tmp_path / "events.csv").write_text("os,left\nios,20240113\nweb,20240114\n")
    with pytest.raises(ReadError, match="--time-column"):
        files.read(str(file), {}, events=True, ignore_times=False)
    timed = files.read(str(file), {"time_column": "left"}, events=True, ignore_times=False)
    assert len(timed.times) == 2
    assert files.read(str(file), {}, events=True).times is None


def test_a_categorical_load_sorts_its_columns_too():
    baskets = load(passengers().drop(columns="seen"), attribute_columns=["Port"])
    assert {name.partition("=")[0] for name in baskets.names} == {"Survived", "Pclass", "Sex"}
    assert list(baskets.attributes) == ["Port", "Age"]


def test_events_may_be_numbers_alone():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=["V1", "V2", "V3"])
    baskets = load(
        frame.assign(Class=[0, 1] * 25).to_csv(index=False), events=True, asked=["Class"]
    )
    assert (baskets.names, baskets.ends.tolist()) == ([], [0] * 50)
    assert list(baskets.attributes) == ["Class", "V1", "V2", "V3"]


@pytest.mark.parametrize("kind", SOURCES)
def test_orders_are_not_taken_for_events(kind):
    baskets = load(SOURCES[kind], events=True, asked=["Country", "Total"])
    assert rows_of(baskets) == list(map(set, BASKETS))


def test_the_pages_of_a_session_are_events_if_the_outcome_is_a_page_s():
    text = "session,page,status\n1,home,ok\n1,cart,error\n2,home,ok\n2,pay,ok\n"
    assert len(load(text, events=True, asked=["status"]).ends) == 4
    assert len(load(text.replace("error", "ok"), events=True, asked=["status"]).ends) == 2


def test_what_is_found_leaves_the_fingerprint_alone():
    text = SOURCES["order lines"]
    assert load(text).fingerprint == load(text, customer_column="").fingerprint
    options = [{}, {"customer_column": "2"}, {"attribute_columns": ["3"]}]
    assert len({load(text, **each).fingerprint for each in options}) == 3


def test_a_categorical_table_is_known_by_all_its_cells():
    rows = [[f"u{n % 20}", n * 1.5, "ab"[n % 2]] for n in range(40)]
    table = load(as_csv([["user_id", "x", "y"], *rows]), layout="categorical")
    assert (table.names, list(table.attributes)) == (["y=a", "y=b"], ["x"])
    rows[7][1] = 0.25
    other = load(as_csv([["user_id", "x", "y"], *rows]), layout="categorical")
    assert table.fingerprint != other.fingerprint


EXPORT = [
    {"items": items, "id": id, "time": None, "customer": customer, "attributes": attributes}
    for items, id, customer, attributes in [
        (["a b"], "x", "anon:01", {"zip": "75", "n": 2}),
        ([], None, "anon:01", {"n": 0.1, "A": "x;=y"}),
        (["c d"], None, None, {}),
    ]
]


def csv_export(records, **dialect):
    rows = [
        [n, r["id"], r["time"], item, r["customer"], json.dumps(r["attributes"]).strip("{}")]
        for n, r in enumerate(records, 1)
        for item in r["items"] or [""]
    ]
    rows = [[*row, fields and "{" + fields.replace(";=", ";'=") + "}"] for *row, fields in rows]
    header = ["transaction", "id", "time", "item", "customer", "attributes"]
    return as_csv([header, *rows], **dialect)


EXPORTERS = [
    lambda records: "\n".join(map(json.dumps, records)),
    csv_export,
    lambda records: csv_export(records, delimiter=";", quoting=csv.QUOTE_ALL),
    pd.DataFrame,
    pa.Table.from_pylist,
    lambda records: pl.from_arrow(pa.Table.from_pylist(records)),
]


@pytest.mark.parametrize("export", EXPORTERS)
def test_exports_load_back_whole(export):
    baskets = load(export(EXPORT))
    assert (rows_of(baskets), baskets.ids) == ([{"a b"}, set(), {"c d"}], ["x", "", ""])
    assert values_of(baskets.customers) == ["anon:01", "anon:01", None]
    assert {name: values_of(values) for name, values in baskets.attributes.items()} == {
        "zip": ["75", None, None],
        "n": [2, 0.1, None],
        "A": [None, "x;=y", None],
    }


@pytest.mark.parametrize("export", EXPORTERS)
@pytest.mark.parametrize("rows", [slice(1, 2), slice(2, 3)])
def test_exports_without_items_or_without_attributes(export, rows):
    baskets = load(export(EXPORT[rows]))
    assert rows_of(baskets) == [set(EXPORT[rows][0]["items"])]
    assert list(baskets.attributes) == list(EXPORT[rows][0]["attributes"])
