"""A damaged store is never served as if it were right."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

import cotally
from cotally_server.dataset.budget import Budget
from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.state import Resources
from cotally_server.errors import StartError
from cotally_server.limits import Limits
from cotally_server.pool.local import LocalRunner
from cotally_server.pool.pool import Pool
from cotally_server.store.sqlite.store import SqliteStore
from tests.service.data import baskets, day, sql, stored
from tests.service.servers import Server, until

N = 300
FIRST = "WHERE rowid = (SELECT min(rowid) FROM {0} WHERE dataset = 1 {1})"
LOSSES = {
    "a block": f"DELETE FROM blocks {FIRST.format('blocks', '')}",
    "a page of names": f"DELETE FROM names {FIRST.format('names', 'AND vocabulary = 0')}",
    "a page of texts": f"DELETE FROM names {FIRST.format('names', 'AND vocabulary >= 2')}",
    "an id": "DELETE FROM ids WHERE dataset = 1 AND serial = 5",
    "its head": "DELETE FROM datasets WHERE key = 1",
    "its window": "UPDATE datasets SET max_transactions = 1 WHERE key = 1",
}


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    """A store with two datasets. The first has the key 1."""
    with Server(tmp_path_factory.mktemp("intact"), workers=1) as server:
        for name in ("shop", "other"):
            server.dataset(name).insert(
                baskets(N),
                range(N),
                map(day, range(N)),
                customers=[f"c{n % 7}" for n in range(N)],
                attributes=[{"country": f"land {n % 3}", "total": n} for n in range(N)],
            )
        server.stop()
    return server.data_dir / "cotally.sqlite"


@pytest.fixture(scope="module")
def pool():
    runner = LocalRunner("cotally_server.worker_code")
    with closing(Pool(runner, [runner.spawn()])) as pool:
        yield pool


def served(folder, pool):
    """By name, all that a start would serve of each dataset, or its refusal."""

    def contents(dataset):
        (records,) = dataset.ledger.scan()
        customers, attributes = records.details
        columns = *records.rows, *records[1:4], records.id_column(), customers, *attributes.values()
        names = {
            number: each.names.tolist() for number, each in dataset.version.vocabularies.items()
        }
        return dataset.head, [column.tolist() for column in columns], names

    with closing(SqliteStore(folder, durable=False)) as store:
        catalog = Catalog(Resources(store, pool, Limits(), Budget(2**30)))
        return {name: each.damage or contents(each) for name, each in catalog.by_name.items()}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_is_refused_by_name(intact, pool, tmp_path, loss):
    with closing(sqlite3.connect(shutil.copy(intact, tmp_path), isolation_level=None)) as store:
        assert store.execute(LOSSES[loss]).rowcount == 1
    found = served(tmp_path, pool)
    assert "'shop' is damaged" in str(found["shop"])
    assert found["other"][0].transactions == N


def test_no_flipped_bit_changes_what_is_served(intact, pool, tmp_path):
    data, rng, refusals = intact.read_bytes(), random.Random(0), 0
    shutil.copy(intact, tmp_path)
    right = served(tmp_path, pool)
    for at in rng.sample([at for at, byte in enumerate(data) if byte], 300):
        flipped = bytearray(data)
        flipped[at] ^= 1 << rng.randrange(8)
        for path in tmp_path.glob("cotally.sqlite*"):
            path.unlink()
        (tmp_path / intact.name).write_bytes(flipped)
        try:
            found = served(tmp_path, pool)
        except StartError:
            continue
        for name in right:
            assert found[name] == right[name] or f"'{name}' is damaged" in str(found[name]), at
        refusals += found != right
    assert refusals > 200


def test_a_damaged_dataset_refuses_every_call_but_a_drop(intact, new_server):
    server = new_server(workers=1)
    server.data_dir.mkdir(parents=True)
    shutil.copy(intact, server.data_dir)
    sql(server, LOSSES["a block"])
    shop = server.start().dataset()
    for call in (shop.export, shop.describe, shop.items, lambda: shop.insert([["a"]])):
        with pytest.raises(cotally.CotallyError, match=r"'shop' is damaged.*backup, or drop"):
            call()
    assert len(stored(server.dataset("other"))) == N
    shop.drop()
    shop.insert([["a"]])
    until(lambda: not sql(server, "SELECT 1 FROM blocks WHERE dataset = 1"))
    server.restart()
    assert stored(shop) == [("a", None)]


def test_damage_while_it_runs_fails_an_export(new_server):
    server = new_server(workers=1).start()
    server.dataset().insert([["a"]])
    sql(server, "UPDATE blocks SET data = zeroblob(length(data))")
    with pytest.raises(cotally.CotallyError, match="'shop' is damaged"):
        server.dataset().export()


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_that_is_cut_short_is_refused(intact, new_server, share):
    server, data = new_server(workers=1), intact.read_bytes()
    server.data_dir.mkdir(parents=True)
    (server.data_dir / intact.name).write_bytes(cut := data[: int(len(data) * share)])
    assert "Restore it from a backup" in server.refusal()
    assert (server.data_dir / intact.name).read_bytes() == cut
