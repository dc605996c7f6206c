"""Compare, beside pysubgroup's exact searches and a DuckDB query that only counts."""

from itertools import combinations

import duckdb
import numpy as np
import pandas as pd
import pytest

from benchmarks import generated
from benchmarks.peers import subgroups
from benchmarks.timing import Timed
from tests import planted
from tests.public_data import fimi_rows

ERRORS = {"status": "error"}


def _events(n, numeric):
    """Without a number, latency is in five classes."""
    frame = planted.events(n, planted.CAUSES, seed=0)
    return (
        frame
        if numeric
        else frame.assign(
            latency_ms=pd.cut(frame.latency_ms, [0, 60, 100, 160, 250, np.inf], labels=[*"abcde"])
        )
    )


def _table(shared, name):
    """With its target's name and value."""
    if name == "mushrooms":
        return pd.read_csv(shared / "data/named/mushrooms.csv", dtype="category"), "type", "p"
    if name == "connect":  # its last column says who wins
        frame = pd.DataFrame(fimi_rows(shared, name), dtype="category").add_prefix("column ")
        return frame, frame.columns[-1], frame.iloc[:, -1].mode()[0]
    return _events(200_000, numeric=False), "status", "error"


@pytest.mark.parametrize(("name", "depth"), [("mushrooms", 4), ("connect", 3), ("events", 4)])
def test_compare_beside_pysubgroup(race, shared, shop, tmp_path, name, depth):
    frame, target, value = _table(shared, name)
    shop.load(generated.of_table(frame))
    seconds, search, best = subgroups.search(tmp_path, frame, target, value, depth, k=20)
    ours = shop.compare(20, where={target: value}, max_size=depth)
    assert best * 0.9 < ours[0].leverage < best + 1e-9  # the best needn't be a difference
    race(
        lambda: shop.compare(20, where={target: value}, max_size=depth),
        {f"pysubgroup {search}": lambda: Timed(None, seconds)},
        target=30,
    )


@pytest.mark.parametrize("max_size", [3, 4])
@pytest.mark.parametrize("numeric", [False, True], ids=["texts", "with a number"])
@pytest.mark.parametrize("n", [10**6, 10**7], ids=["1M", "10M"])
def test_compare_beside_duckdb(race, shop, n, numeric, max_size):
    """DuckDB counts the groups of up to three attributes, with the number in five classes."""
    shop.load(generated.of_table(_events(n, numeric)))
    database, classes = duckdb.connect(), _events(n, numeric=False)
    database.from_df(classes).create("events")
    names = classes.columns.drop("status")
    sets = [f"({', '.join(each)})" for size in (1, 2, 3) for each in combinations(names, size)]
    query = f"SELECT {', '.join(names)}, count(*), count_if(status = 'error') FROM events"
    query += f" GROUP BY GROUPING SETS ({', '.join(sets)})"
    race(
        lambda: shop.compare(where=ERRORS, max_size=max_size),
        {"DuckDB": lambda: database.sql(query).to_arrow_table()},
        target=10,
        rounds=3,
    )
