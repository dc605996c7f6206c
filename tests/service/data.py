"""Transactions to write, and requests for raw calls."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

import grpc
import pytest

from cotally.v1 import service_pb2 as pb
from cotally.v1 import types_pb2 as types
from tests.service.servers import reason

METHODS = dict(pb.DESCRIPTOR.services_by_name["CotallyService"].methods_by_name)


def baskets(n, items=30, size=5, seed=0):
    generator, names = random.Random(seed), [f"item-{number}" for number in range(items)]
    return [generator.sample(names, size) for _ in range(n)]


# Each is slow on the dataset that `add_dense` makes, and has nothing to send meanwhile.
LONG_CALLS = {
    "QueryBatch": pb.QueryBatchRequest(
        dataset="dense",
        itemsets=[{"items": row} for row in baskets(500, items=60, size=16, seed=1)],
        negative=True,
    ),
    "MineMIS": pb.MineMISRequest(
        dataset="dense",
        thresholds={"min_count": 2},
        constraints={"min_size": 35},
        kind="KIND_MAXIMAL",
    ),
    "MineRules": pb.MineRulesRequest(
        dataset="dense", thresholds={"min_count": 100}, by="MEASURE_LIFT", limit=1
    ),
    "Discover": pb.DiscoverRequest(dataset="dense", by="MEASURE_LIFT"),
}


def add_dense(server):
    server.dataset("dense").insert(baskets(40_000, items=60, size=40) * 8)
    return server


def day(number):
    return datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=number)


def plain(rows):
    return [types.Transaction(items=row) for row in rows]


def stage(server, load_id, part, rows):
    request = pb.StagePartRequest(load_id=load_id, part=part, transactions=plain(rows))
    return server.call("StagePart", request)


def commit(server, dataset, load_id, parts, **fields):
    request = pb.InsertRequest(dataset=dataset.name, load_id=load_id, parts=parts, **fields)
    return server.call("Insert", request)


def refused(call, *arguments, **keywords):
    """The reason for which a raw call fails."""
    with pytest.raises(grpc.RpcError) as failure:
        call(*arguments, **keywords)
    return reason(failure.value)


def stored(dataset):
    """The transactions in order of arrival, each as its sorted items run together, and its id.

    The store gives those, so this checks that the workers hold the same.
    """
    rows = dataset.export()
    counted = dataset.mine(min_count=1, max_size=1)
    assert counted.transactions == len(rows)
    expected = Counter(item for row in rows for item in row.items)
    assert {row.items[0]: row.count for row in counted} == expected
    distinct = list({frozenset(row.items) for row in rows if row.items})[:50]
    assert [verdict.count for verdict in dataset.query(distinct, counts_only=True)] == [
        sum(itemset.issubset(row.items) for row in rows) for itemset in distinct
    ]
    return [("".join(sorted(row.items)), row.id or None) for row in rows]


def sql(server, statement):
    with closing(
        sqlite3.connect(server.data_dir / "cotally.sqlite", isolation_level=None)
    ) as store:
        return store.execute(statement).fetchall()
