"""Loading, deleting, exporting and describing."""

import csv
import io
import os
import pty
from datetime import UTC, datetime, timedelta

import pytest

from tests.cli.conftest import AWKWARD, objects

ORDERS = "order_id,item,date\nA,bread,2024-01-01\nA,butter,2024-01-01\nB,tea,2024-02-01\n"


@pytest.fixture
def on_shop(run, shop):
    return lambda command, *more, **how: run(command, "--dataset", shop.name, *more, **how)


def contents(dataset):
    return [(sorted(row.items), row.id) for row in dataset.export()]


def test_a_second_load_is_noticed(on_shop, shop):
    lines = "bread,butter\ntea\n"
    assert "Loaded 2 transactions" in on_shop("load", "-", input=lines).stderr
    assert "already loaded" in on_shop("load", "-", input=lines).stderr
    assert shop.describe().transactions == 2
    on_shop("load", "-", "--again", input=lines)
    assert shop.describe().transactions == 4


def test_a_known_id_with_other_items_asks_what_is_meant(on_shop, shop):
    on_shop("load", "-", input=ORDERS)
    other = ORDERS.replace("tea", "coffee")
    refusal = on_shop("load", "-", input=other, status=1).stderr
    assert refusal.count("--replace") == refusal.count("--id-prefix") == 1
    on_shop("load", "-", "--id-prefix", "x", input=other)
    assert (["tea"], "B") in contents(shop)
    on_shop("load", "-", "--replace", input=other)
    assert sorted(id for items, id in contents(shop) if items == ["coffee"]) == ["B", "xB"]


def test_keep_case_is_refused_where_it_cannot_hold(on_shop):
    on_shop("load", "-", input=ORDERS)
    assert "new dataset" in on_shop("load", "-", "--keep-case", input=ORDERS, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "input", "left"),
    [
        (["--row", "milk"], None, 4),
        (["--row", "milk", "--limit", 2], None, 3),
        (["--row", "milk", "--row", "tea", "--all-occurrences"], None, 1),
        (["--id", "A", "--id", "absent"], None, 4),
        (["--before", "2024-01-15"], None, 4),
        (["-"], ORDERS, 3),
        (["-", "--layout", "baskets"], "milk\nmilk\nbutter,bread\n", 2),
    ],
)
def test_delete(on_shop, shop, arguments, input, left):
    on_shop("load", "-", input=ORDERS)
    shop.insert([["milk"]] * 3)
    assert f"Deleted {5 - left} " in on_shop("delete", *arguments, input=input).stderr
    assert shop.describe().transactions == left


def test_window(on_shop, shop):
    shop.insert([["a"], ["b"], ["c"]])
    on_shop("window", "--max-transactions", 2, "--max-age", "30d")
    assert contents(shop) == [(["b"], None), (["c"], None)]
    assert shop.describe().max_age == timedelta(days=30)
    assert "last 2 and last 30 days" in on_shop("describe").stdout
    on_shop("window", "--keep-all")
    assert shop.describe().max_transactions is None


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_an_export_loads_back(run, on_shop, client, shop, format):
    rows = [
        ["salt, coarse", "007", "NA"],
        [],
        ["crème"],
        ["-5", "=x", "'=x", "a;+b"],
        ['6" pot', "007"],
    ]
    times = [datetime(2024, 1, day, 9, 30, 0, 250, UTC) for day in range(1, 6)]
    shop.insert(rows, ids=["=1+1", "'=1+1", None, None, "0042"], times=times)
    copy = client.dataset(shop.name + "-copy")
    run("load", "-", "--dataset", copy.name, input=on_shop("export", "--format", format).stdout)
    assert list(copy.export()) == list(shop.export())


def test_an_export_that_was_saved_again_loads_back(run, shop):
    text = "Item;Transaction;ID;Time\n'=x;1;'-7;2024-03-01\ntea;1;'-7;2024-03-01\n"
    run("load", "-", "--dataset", shop.name, input=text)
    assert contents(shop) == [(["=x", "tea"], "-7")]


def test_an_export_for_spmf_loads_back(run, client, shop, bakery, baskets):
    text = run("export", *bakery, "--containing", "tea", "--format", "spmf").stdout
    run("load", "-", "--dataset", shop.name, input=text)
    assert contents(shop) == [(sorted(row), None) for row in baskets if "tea" in row]
    numbers = [list(map(int, line.split())) for line in text.splitlines() if line[0] != "@"]
    assert all(row == sorted(row) for row in numbers)


def test_an_export_of_pairs_for_spmf_is_not_taken_for_a_table(run, on_shop, client, shop):
    shop.insert([["a", "b"], ["c", "d"]] * 20)
    copy = client.dataset(shop.name + "-copy")
    run("load", "-", "--dataset", copy.name, input=on_shop("export", "--format", "spmf").stdout)
    assert contents(copy) == contents(shop)


def test_export_writes_the_documented_fields(on_shop, shop):
    shop.insert([["b", "a"]], ["7"], [datetime(2024, 3, 1)], ["Ann"], [{"city": "Oslo", "sum": 2}])
    time, customer = "2024-03-01T00:00:00.000000Z", shop.export()[0].customer
    facts = {"customer": customer, "attributes": {"city": "Oslo", "sum": 2}}
    assert objects(on_shop("export").stdout) == [
        {"items": ["a", "b"], "id": "7", "time": time, **facts}
    ]
    assert list(csv.reader(io.StringIO(on_shop("export", "--format", "csv").stdout))) == [
        ["transaction", "id", "time", "item", "customer", "attributes"],
        ["1", "7", time, "a", customer, '{"city": "Oslo", "sum": 2.0}'],
        ["1", "7", time, "b", customer, '{"city": "Oslo", "sum": 2.0}'],
    ]


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_customers_and_attributes_load_back(run, on_shop, client, shop, format):
    facts = [{"note": name, name: -1.5} for name in AWKWARD]
    customers = [n % 3 or None for n in range(len(facts))]
    shop.insert([["tea"]] * len(facts), customers=customers, attributes=facts)
    copy = client.dataset(shop.name + "-copy")
    run("load", "-", "--dataset", copy.name, input=on_shop("export", "--format", format).stdout)
    assert [row.attributes for row in copy.export()] == facts
    stand_ins = [row.customer for row in copy.export()]
    assert list(map(stand_ins.index, stand_ins)) == list(map(customers.index, customers))


def test_a_load_keeps_the_customer_and_the_attributes_that_it_is_told_to(on_shop, shop):
    lines = [f"{n},tea,c{n % 10},{'Oslo' if n else 'Rome'},1 High St,{n}.5" for n in range(20)]
    text = "\n".join(["order,item,customer,city,address,total", *lines])
    on_shop("load", "-", "--attribute-columns", "city,total", "--order-column", "order", input=text)
    assert [row["name"] for row in objects(on_shop("attributes", "--format", "jsonl").stdout)] == [
        "city",
        "total",
    ]
    for command in ("attributes", "describe"):
        assert "Oslo (19), Rome (1)" in on_shop(command).stdout
        assert "0.5 to 19.5" in on_shop(command).stdout
    assert "Deleted 4 " in on_shop("delete", "--customer", "c1", "--customer", "c2").stderr


def test_export_says_when_it_is_not_exact(run, awkward):
    assert "--format jsonl" in run("export", *awkward, "--format", "csv").stderr
    exact = run("export", *awkward)
    assert "escaped" not in exact.stderr
    assert set(AWKWARD) <= {item for row in objects(exact.stdout) for item in row["items"]}


def test_describe_list_and_drop(run, on_shop, shop):
    shop.insert([["a", "b"], ["a"]])
    [described] = objects(on_shop("describe", "--format", "jsonl").stdout)
    assert (described["transactions"], described["distinct_items"]) == (2, 2)
    assert all(shop.name in run("list", "--format", form).stdout for form in ("table", "csv"))
    assert "2 transactions" in on_shop("drop").stderr
    assert shop.name not in run("list").stdout


def test_a_person_is_asked_before_a_drop(spawn, shop):
    shop.insert([["a"]])
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n")
    assert spawn("drop", "--dataset", shop.name, stdin=terminal).wait() == 1
    assert shop.describe().transactions == 1
    os.write(keyboard, b"y\n")
    assert spawn("drop", "--dataset", shop.name, stdin=terminal).wait() == 0
    os.close(keyboard)
    os.close(terminal)
