"""Random orders with customers, attributes and times, and scopes over them."""

import random
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from hypothesis import reject
from hypothesis import strategies as st

import cotally
from tests import strategies
from tests.naive_real import Order, TooCloseError

START = datetime(2024, 3, 20, tzinfo=UTC)


def random_orders(rng, n, items=strategies.ITEMS):
    """Stores sell different things, some baskets are large, and customers have habits."""
    ranges = {store: strategies.baskets(rng, n, items) for store in rng.choice(["x", "xy", "xyz"])}
    habits = {f"c{number}": rng.choice(ranges["x"]) for number in range(rng.choice([0, 0, 5, 60]))}
    large, orders = rng.choice([0, 0.1, 0.3]), []
    for number in range(n):
        store, customer = rng.choice([*ranges]), rng.choice([*habits, *[None] * 9])
        row = habits[customer] if customer and rng.random() < 0.3 else ranges[store][number]
        row = {*row, *rng.sample(items, len(items) - 2)} if rng.random() < large else row
        attributes = {"store": store, "total": rng.choice([0.5, 2, 2, 7 if "a" in row else -3])}
        attributes = {
            name: value for name, value in attributes.items() if rng.random() < 0.9 or not number
        }
        time = START + timedelta(hours=rng.randrange(24 * 20))
        orders.append(Order(frozenset(row), str(number), time, customer, attributes))
    return orders


@st.composite
def histories(draw, sizes=(5, 60, 200, 400), items=strategies.ITEMS):
    """Some writes, and the orders that they leave. The first stays, with both attributes."""
    rng = random.Random(draw(strategies.seeds))
    orders, writes, held = random_orders(rng, rng.choice(sizes), items), [], []
    cuts = sorted(rng.choices(range(1, len(orders)), k=rng.randint(0, 2)))
    for start, stop in zip([0, *cuts], [*cuts, len(orders)], strict=True):
        writes.append(lambda shop, some=orders[start:stop]: insert(shop, some))
        held += orders[start:stop]
        if gone := {
            order.id for order in rng.sample(held[1:], len(held[1:]) // rng.choice([3, 20, 999]))
        }:
            writes.append(lambda shop, ids=gone: shop.delete(ids=ids))
            held = [order for order in held if order.id not in gone]
    return writes, held


def insert(shop, orders):
    rows, ids, times, customers, attributes = zip(*orders, strict=True) if orders else [()] * 5
    return shop.insert(rows, ids, times, customers=customers, attributes=attributes)


@contextmanager
def written(holding, writes, on):
    with holding([], on) as shop:
        for write in writes:
            write(shop)
        try:
            yield shop
        except TooCloseError:
            reject()


_conditions = st.sampled_from(
    [
        {"store": "x"},
        {"store": ["y", "z", "nowhere"]},
        {"total": cotally.Range(0.5, 7)},
        {"total": [2, -3]},
        {"time.hour": cotally.Range(6, None), "store": ["x", "y"]},
        {"time.weekday": [1, 2, 7]},
        {"time.month": 4},
    ]
)
_times = st.integers(0, 24 * 20).map(lambda hours: START + timedelta(hours=hours))
scopes = strategies.some_of(
    within=strategies.few_items(1),
    where=_conditions,
    where_not=_conditions,
    since=_times.map(lambda time: START + (time - START) / 2),
    until=_times.map(lambda time: time + timedelta(days=8)),
    zone=st.sampled_from(["Europe/Paris", "Asia/Kathmandu"]),
)
adjust_for = st.sampled_from([[], [], ["store"], ["total", "store"], ["time.month"]])
workers = st.integers(0, 2)
