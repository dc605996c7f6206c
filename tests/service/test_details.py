"""Customers and attributes, as they are written and kept."""

import random

import numpy as np
import pytest

import cotally
from cotally_server.arrays.rows import Rows
from cotally_server.dataset.shards import shard_of
from cotally_server.store.records import Records
from cotally_server.trees.details import Details
from tests.service.data import day


def details(dataset):
    return [(row.customer or None, row.attributes) for row in dataset.export()]


def test_they_are_kept_through_a_restart(new_server):
    server, rng = new_server().start(), random.Random(0)
    shop, given = server.dataset(), []
    for n in (1, 3, 200, 1):
        values = {"country": rng.choice, "total": lambda _: rng.random(), f"only {n}": rng.choice}
        attributes = [
            {name: draw(["FR", "DE", "É"]) for name, draw in values.items() if rng.random() < 0.7}
            for _ in range(n)
        ]
        customers = rng.choices([None, "ann", "bo", "cy"], k=n)
        shop.insert([["a"], []][:n] + [["b"]] * (n - 2), customers=customers, attributes=attributes)
        given += zip(customers, attributes, strict=True)
    server.restart(workers=3)
    shop.insert([["a"]], customers=["ann"])
    given.append(("ann", {}))
    kept = details(shop)
    assert [each for _, each in kept] == [each for _, each in given]
    stand_ins = {(a, b) for (a, _), (b, _) in zip(given, kept, strict=True)}
    assert len(stand_ins) == len({b for _, b in stand_ins}) == 4
    assert (None, None) in stand_ins
    assert shop.delete(customers=["ann", "nobody"]).deleted == sum(c == "ann" for c, _ in given)


def test_a_stand_in_is_its_customer(shop):
    shop.insert([["a"], ["b"], ["c"]], customers=["ann", "bo", None])
    ann, bo, _ = (customer for customer, _ in details(shop))
    assert ann.startswith("anon:")
    shop.insert([["d"]], customers=[ann])
    assert shop.delete(customers=["ann"]).deleted == 2
    assert details(shop) == [(bo, {}), (None, {})]


def test_a_delete_by_content_takes_the_oldest_of_any_customer(shop):
    days = random.Random(1).sample(range(30), 30)
    customers = [f"c{number}" if number % 3 else None for number in days]
    shop.insert(
        [["a"]] * 30, times=map(day, days), customers=customers, attributes=[{"n": n} for n in days]
    )
    for left in range(3, 30, 3):
        assert shop.delete([["a"]] * 3).deleted == 3
        assert sorted(row.time for row in shop.export()) == list(map(day, range(left, 30)))


def test_a_delete_of_a_missing_customer_is_refused(shop):
    shop.insert([["a"]], customers=["c7"])
    with pytest.raises(cotally.InvalidArgumentError, match="missing"):
        shop.delete(customers=["c7", None])
    assert shop.describe().transactions == 1


def test_equal_events_are_spread_over_the_shards_and_the_oldest_are_deleted(shop):
    details, serials = Details(None, {1: np.ones(900)}), np.arange(900) * 3
    events = Records(Rows.of([[]] * 900), serials, serials, serials < 0, details)
    assert np.bincount(shard_of(events, 3)).min() > 250
    shop.insert([["a"]] * 40, attributes=[{"n": n} for n in range(40)])
    assert shop.delete([["a"]], 30).deleted == 30
    assert [row.attributes["n"] for row in shop.export()] == list(range(30, 40))


def test_an_attribute_has_one_kind_while_any_transaction_has_it(shop):
    shop.insert([["a"], ["b"]], ids=[1, 2], attributes=[{"size": "large"}, {}])
    with pytest.raises(cotally.InvalidArgumentError, match="'size' holds texts"):
        shop.insert([["c"]], attributes=[{"size": 3}])
    shop.delete(ids=[1])
    shop.insert([["c"]], attributes=[{"size": 3}])
    assert details(shop) == [(None, {}), (None, {"size": 3})]


def test_attributes_match_as_the_names_do(shop):
    shop.insert([["a"]], attributes=[{"Country": "France"}], matching="folded")
    shop.insert([["a"]], attributes=[{"COUNTRY ": " france"}])
    with pytest.raises(cotally.InvalidArgumentError, match="are one name"):
        shop.insert([["a"]], attributes=[{"Total": 1, "total": 2}])
    assert details(shop) == [(None, {"Country": "France"})] * 2


def test_a_dataset_has_at_most_256_attributes_at_a_time(shop):
    shop.insert([["a"]], attributes=[{f"a{n}": n for n in range(256)}])
    with pytest.raises(cotally.LimitExceededError, match="256 attributes"):
        shop.insert([["b"]], attributes=[{"more": 1}])
    shop.delete([["a"]])
    shop.insert([["b"]], attributes=[{"more": 1}])
    assert details(shop) == [(None, {"more": 1})]
