import random
import sqlite3
from contextlib import closing

import numpy as np
from hypothesis import given

from cotally_server.arrays.rows import Rows
from cotally_server.store.ledger import Head
from cotally_server.store.records import Records, decode
from cotally_server.store.store import FILE_NAME, FORMAT_VERSION, Store
from tests import strategies

N = 3000


def filled(store, times):
    """Transaction s has the one item s."""
    with store.transaction():
        ledger, serials = store.create(Head("shop", "uid", False)), np.arange(N)
        rows = Rows.of_matrix(serials[:, None])
        ledger.append(Records(rows, serials, np.array(times), np.zeros(N, np.bool_)))
    return ledger


def items_of(pieces):
    return [item for records in pieces for item in records.rows.items.tolist()]


def sql(folder, statement):
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        return connection.execute(statement).fetchall()


@given(strategies.seeds)
def test_removed_transactions_are_gone_before_their_blocks_are_rewritten(tmp_path_factory, seed):
    rng, folder = random.Random(seed), tmp_path_factory.mktemp("store")
    with closing(Store(folder, durable=False)) as store:
        times = rng.choices(range(100), k=N)
        ledger, held = filled(store, times), set(range(N))
        loaded = range(first := rng.randrange(N - 9), first + rng.randint(1, 9))
        ledger.save_load("file", loaded)
        for _ in range(6):
            gone = {*rng.sample(sorted(held), rng.choice([1, 40, 200, 400]))}
            gone |= held & {*rng.choice([(), (), loaded])}
            with store.transaction():
                assert items_of(ledger.remove(np.array([*gone]))) == sorted(gone)
                ledger.forget_emptied_loads(min(gone), max(gone))
            held -= gone
            if rng.random() < 0.2:
                store.purge()
            with store.snapshot("shop") as snapshot:
                assert items_of(snapshot.scan()) == sorted(held)
            assert sorted(ledger.before(30)) == sorted(s for s in held if times[s] < 30)
            assert ledger.oldest(99).tolist() == sorted(held, key=lambda s: (times[s], s))[:99]
            assert ledger.has_load("file") == bool(held & {*loaded})
        store.purge()
        blocks = sql(
            folder, "SELECT number, oldest, data, details, x'' FROM blocks ORDER BY number"
        )
        assert items_of([decode(blocks)]) == sorted(held)
        assert not sql(folder, "SELECT * FROM removals")


def test_a_store_of_format_1_opens_whole(tmp_path):
    with closing(Store(tmp_path)) as store:
        filled(store, range(N))
    sql(tmp_path, "DROP TABLE removals")
    sql(tmp_path, "DROP TABLE secrets")
    sql(tmp_path, "ALTER TABLE blocks DROP details")
    sql(tmp_path, "PRAGMA user_version = 1")
    with closing(Store(tmp_path)) as store:
        assert items_of(store.ledgers()[0].scan()) == list(range(N))
    assert sql(tmp_path, "PRAGMA user_version") == [(FORMAT_VERSION,)]
