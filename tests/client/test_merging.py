"""Queries that are made at the same time share requests, and answer as they would alone."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import cotally
from cotally import aio
from cotally._wire import batches

OPTIONS = [
    {},
    {"counts_only": True},
    {"negative": True},
    {"correction": "bonferroni"},
    {"subsets": True},
    {"within": ["a"]},
    {"without": ["absent"]},
]


@pytest.fixture
def asked(shop):
    generator = random.Random(0)
    shop.insert([generator.sample("abcdefgh", generator.randint(1, 5)) for _ in range(300)])
    shop.insert([["a", "b", "c"]] * 100)

    def itemset():
        unknown = [f"unknown-{generator.randrange(9)}"] * (generator.random() < 0.1)
        return generator.choices("abcdefgh", k=generator.randint(1, 4)) + unknown

    return [[itemset() for _ in range(generator.randint(1, 3))] for _ in range(60)]


@pytest.fixture
def requests(monkeypatch):
    """How many itemsets each request held."""
    sizes, send = [], batches._query_part

    def counting(transport, request, rows, *rest):
        sizes.append(len(rows.sizes))
        return send(transport, request, rows, *rest)

    monkeypatch.setattr(batches, "_query_part", counting)
    return sizes


def told(result):
    state = result.revision, result.transactions, result.unknown_items
    return list(result), state, list(result.subsets or ()), result.to_arrow().to_pylist()


def with_tasks(client, name, work):
    async def main():
        async with aio.connect(client.address, client.token) as connection:
            return await work(connection.dataset(name))

    return asyncio.run(main())


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_tasks_and_threads_get_what_they_would_alone(client, shop, asked, options):
    alone = [told(shop.query(each, **options)) for each in asked]
    together = with_tasks(
        client, shop.name, lambda shop: asyncio.gather(*(shop.query(q, **options) for q in asked))
    )
    assert list(map(told, together)) == alone
    with ThreadPoolExecutor(30) as threads:
        assert list(threads.map(lambda each: told(shop.query(each, **options)), asked)) == alone


@pytest.mark.usefixtures("asked")
def test_they_share_a_request_and_an_error_reaches_only_its_cause(client, shop, requests):
    def gathering(queries):
        return lambda shop: asyncio.gather(*map(shop.query, queries), return_exceptions=True)

    with_tasks(client, shop.name, gathering([[["a", "b"]]] * 50))
    assert requests == [1, 49]
    *good, bad = with_tasks(client, shop.name, gathering([[["a"]]] * 5 + [[["a"], []]]))
    assert len({result[0].count for result in good}) == 1
    assert isinstance(bad, cotally.InvalidArgumentError)
    assert "itemsets[1]" in str(bad)


@pytest.mark.usefixtures("asked")
def test_a_cancelled_task_takes_no_other_with_it(client, shop):
    async def work(shop):
        tasks = [asyncio.create_task(shop.query([["a"]])) for _ in range(6)]
        await asyncio.sleep(0)
        for task in tasks[:3]:  # the one on its way, the next request's sender, and a follower
            task.cancel()
        return await asyncio.gather(*tasks[3:])

    assert list(map(told, with_tasks(client, shop.name, work))) == [told(shop.query([["a"]]))] * 3


def test_a_query_reflects_its_threads_own_write(shop):
    def write_and_read(_):
        return shop.insert([["a"]]).revision <= shop.query([["a"]])[0].count

    with ThreadPoolExecutor(16) as threads:
        assert all(threads.map(write_and_read, range(300)))
