import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browsers import browser, watched_page  # noqa: F401
from tests.service.servers import READ_TOKEN, Server

START = datetime(2024, 1, 1, tzinfo=UTC)

expect.set_options(timeout=30_000)


class Order(NamedTuple):
    items: list[str]
    time: datetime
    attributes: dict


def count(orders, *items):
    return sum(set(items) <= set(order.items) for order in orders)


@pytest.fixture(scope="session")
def orders():
    """Butter follows bread, and tea avoids coffee. France likes wine and cheese, which are chance
    within a country, and ice is sold from July."""
    draw = random.Random(7)
    orders = []
    for hours in range(0, 366 * 24, 3):
        time, country = START + timedelta(hours=hours), draw.choice(["FR", "DE", "NL"])
        chances = dict.fromkeys(["bread", "milk", "eggs", "rice", "salt", "soap"], 0.3)
        chances |= dict.fromkeys(["wine", "cheese"], 0.7 if country == "FR" else 0.05)
        chances["ice"] = 0.4 if time.month >= 7 else 0.02
        items = [item for item, chance in chances.items() if draw.random() < chance]
        items += ["butter"] * (draw.random() < (0.8 if "bread" in items else 0.05))
        items += draw.sample(["tea", "coffee"], 2 if draw.random() < 0.02 else 1)
        orders.append(Order(items, time, {"country": country, "total": draw.randrange(100)}))
    return orders


@pytest.fixture(scope="session")
def server(tmp_path_factory, orders):
    """Its dataset "bakery" holds the orders, and no test changes it."""
    with Server(tmp_path_factory.mktemp("explorer"), "--http", "127.0.0.1:0") as server:
        rows, times, attributes = map(list, zip(*orders, strict=True))
        server.dataset("bakery").insert(rows, times=times, attributes=attributes)
        yield server


@pytest.fixture
def page(browser):  # noqa: F811
    with watched_page(browser, "http://127.0.0.1:") as page:
        yield page


def settled(page):
    """Once the page has drawn what its address names."""
    page.evaluate("new Promise(done => setTimeout(done))")
    page.wait_for_selector("main[aria-busy=false]")
    return page


@pytest.fixture
def explore(page, server):
    """Opens an address. The explorer needs no more than the token that may only read."""

    def explore(dataset="bakery", token=READ_TOKEN, on=server, **keys):
        given = {"dataset": dataset, "token": token, **keys}
        page.goto(f"{on.url}/#{urlencode({k: v for k, v in given.items() if v}, doseq=True)}")
        return settled(page)

    return explore
