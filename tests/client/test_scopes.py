"""Customers, attributes, scopes and comparisons, from the caller to the server and back."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import cotally
from cotally import Range, Scope, options
from cotally._wire import uploads
from cotally.v1 import service_pb2 as pb

START = datetime(2025, 3, 1, tzinfo=UTC)
rng = random.Random(3)
TIMES = [START + timedelta(hours=n) for n in range(200)]
FACTS = [
    {
        "city": rng.choice(["Oslo", "Rome", "Riga"]),
        "total": rng.randrange(20) / 2,
        "gift": n % 3 == 0,
    }
    if n % 10
    else {}
    for n in range(200)
]


@pytest.fixture(scope="module")
def events(client):
    dataset = client.dataset("client-scopes")
    dataset.insert([["tea"]] * 200, range(200), TIMES, attributes=FACTS)
    return dataset


@pytest.mark.parametrize(
    ("scope", "holds"),
    [
        (Scope(where={"city": "Oslo"}), lambda city, **_: city == "Oslo"),
        (Scope(where={"city": {"Oslo", "Rome"}}), lambda city, **_: city in ("Oslo", "Rome")),
        (Scope(where={"total": [1.0, np.float32(2.5)]}), lambda total, **_: total in (1, 2.5)),
        (Scope(where={"gift": True}), lambda gift, **_: gift),
        (Scope(where={"total": Range(2, 5)}), lambda total, **_: 2 <= total < 5),
        (Scope(where={"total": Range()}), lambda total, **_: total >= 0),
        (
            Scope(where={"total": [Range(8), 4, Range(None, 2), Range(1, 1.5)]}),
            lambda total, **_: total < 2 or total == 4 or total >= 8,
        ),
        (
            Scope(where_not={"city": "Oslo", "total": [Range(8), 0], "gift": []}),
            lambda city, total, **_: city != "Oslo" and not (total >= 8 or total == 0),
        ),
        (Scope(since=TIMES[5], until=TIMES[9]), lambda time, **_: TIMES[5] <= time < TIMES[9]),
        (Scope(until=timedelta(days=1)), lambda **_: True),
        (Scope(since=timedelta(days=1)), lambda **_: False),
        (
            Scope(where={"time.hour": range(3)}, zone=ZoneInfo("Asia/Tokyo")),
            lambda time, **_: (time.hour + 9) % 24 < 3,
        ),
    ],
)
def test_a_scope_chooses_what_it_says(events, scope, holds):
    absent = {"city": None, "total": np.nan, "gift": False}
    chosen = [str(n) for n in range(200) if holds(**absent | FACTS[n], time=TIMES[n])]
    assert [row.id for row in events.export(**scope)] == chosen
    assert events.query([["tea"]], scope=scope).transactions == len(chosen)
    assert events.items(**scope).transactions == len(chosen)


def test_a_value_goes_on_the_wire_as_its_shortest_text():
    values = [1.0, -0.0, 0.1, np.float32(0.1), 10**20, np.int8(3), False, np.True_, "1.0"]
    request = options.fill(pb.ExportRequest(), where={"x": values})
    expected = ["1", "0", "0.1", "0.1", str(10**20), "3", "false", "true", "1.0"]
    assert request.scope.where[0].values == expected


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"where": {"city": []}}, "empty list"),
        ({"where": {"city": None}}, "'city'"),
        ({"where": "city=Oslo"}, "must be a dict"),
        ({"where": {"total": Range(22, 6)}}, "wraps around"),
        ({"where": {"total": Range("1")}}, "finite number"),
        ({"since": "2025-03-01"}, "fromisoformat"),
        ({"since": timedelta(minutes=-5)}, "negative"),
        ({"since": START, "scope": Scope(since=START)}, "twice"),
        ({"versus": {"city": "Oslo"}}, "A Scope has no option 'city'"),
        ({"attributes": []}, "attributes is empty"),
        ({"adjust_for": "city"}, "must be a list"),
    ],
)
def test_a_bad_scope_is_explained(scripted, option, cause):
    with pytest.raises(cotally.InvalidArgumentError, match=cause):
        scripted.compare(**option)


def test_an_empty_scope_says_so_first(events):
    shown = repr(events.discover(where={"city": "Oslo", "total": Range(100)}))
    assert shown.startswith("No transaction matches the scope (city=Oslo; total>=100).")


def test_a_timeline_counts_each_period(events):
    line = events.timeline([["tea"], ["typo"]], buckets=7, where={"city": "Oslo"})
    times = [time for time, facts in zip(TIMES, FACTS, strict=True) if facts.get("city") == "Oslo"]
    totals = tuple(sum(start <= t < end for t in times) for start, end in pairwise(line.edges))
    assert (line.totals, line.counts) == (totals, (totals, (0,) * len(totals)))
    assert (line.transactions, line.unknown_items) == (sum(totals), ("typo",))


def test_attributes_are_summarised(events):
    city, _, total = events.attributes(limit=2)
    counts = pd.DataFrame(FACTS)["city"].value_counts()
    assert (city.kind, city.count, city.distinct_values) == ("text", 180, 3)
    assert city.values == counts[:2].to_dict()
    assert (total.kind, total.least, total.greatest) == ("number", 0, 9.5)


@pytest.mark.parametrize("convert", ["to_pandas", "to_polars", "to_arrow"])
def test_customers_and_attributes_come_back_and_load_again(client, shop, monkeypatch, convert):
    monkeypatch.setattr(uploads, "PART_BYTES", 2000)
    customers = [f"c{n % 7}" if n % 4 else None for n in range(200)]
    facts = [{k: v for k, v in each.items() if k != "gift"} for each in FACTS]
    shop.insert([["tea"]] * 200, customers=customers, attributes=facts, request_id=shop.name)
    with pytest.raises(cotally.RequestIdReusedError):
        shop.insert([["tea"]] * 200, None, None, customers, facts[::-1], request_id=shop.name)
    copy = client.dataset(shop.name + "-copy")
    copy.load(getattr(shop.export(), convert)())
    for rows in (shop.export(), copy.export()):
        stand_ins = [row.customer for row in rows]
        assert [row.attributes for row in rows] == facts
        assert list(map(stand_ins.index, stand_ins)) == list(map(customers.index, customers))
    assert shop.delete(customers=["c1"]).deleted == customers.count("c1")


def failures(n, seed):
    """Requests fail if they are slow, from the EU, and have the item `retry`."""
    draw = random.Random(seed)
    rows = [["retry"] if draw.random() < 0.5 else ["first"] for _ in range(n)]
    facts = [{"region": draw.choice(["eu", "us"]), "ms": draw.randrange(4) * 100} for _ in rows]
    for row, each in zip(rows, facts, strict=True):
        is_hit = row == ["retry"] and each["region"] == "eu" and each["ms"] >= 200
        each["status"] = "error" if draw.random() < (0.8 if is_hit else 0.02) else "ok"
    return {"rows": rows, "attributes": facts}


def test_a_difference_becomes_a_scope(shop):
    shop.insert(**failures(4000, 1))
    errors = Scope(where={"status": "error"})
    result = shop.compare(**errors)
    assert result.groups.transactions == len(shop.export(**errors))
    assert result.groups.transactions + result.groups.versus_transactions == 4000
    assert [row.conditions for row in result if not row.owed_to] == [
        ("ms>=200", "region=eu", "retry")
    ]
    for row in result:
        assert len(shop.export(scope=result.scope(row), **errors)) == row.count
        assert len(shop.export(**result.scope(row))) == row.count + row.versus_count
    assert result.to_polars()["owed_to"].to_list() == [list(map(list, r.owed_to)) for r in result]


def test_a_watched_comparison_alerts_once(shop):
    shop.insert([[]] * 40, attributes=[{"status": "error"}, {"status": "ok"}] * 20)
    with shop.watch_compare(where={"status": "error"}, interval=0.1) as live:
        assert not next(live).entered
        alerts = []
        for seed in (1, 2):
            revision = shop.insert(**failures(4000, seed)).revision
            while live.current.revision < revision:
                alerts += [row.conditions for row in next(live).entered]
        assert alerts == [("ms>=200", "region=eu", "retry")]
        (row,) = live.current
        assert len(shop.export(**live.current.scope(row))) == row.count + row.versus_count
        assert row.support == row.count / live.current.groups.transactions


def test_a_watched_discovery_is_strongest_first(shop):
    shop.insert([["a", "b"]] * 20 + [["c", "d"]] * 60 + [["e", "f"]] * 200)
    with shop.watch_discover(by="lift") as live:
        assert [row.items for row in live.current] == [("a", "b"), ("c", "d"), ("e", "f")]
