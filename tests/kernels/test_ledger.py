import random
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.store.ledger import Head, Reply
from cotally_server.store.records import Records
from cotally_server.store.sqlite.opening import FILE_NAME
from cotally_server.store.sqlite.store import SqliteStore
from tests import strategies


def id_of(serial):
    return f"secret-{serial * 7919 % 10007}-{serial}-".encode()


class Shop:
    """Transaction s has the one item s, and an id unless s is a multiple of 3."""

    def __init__(self, store):
        self.store, self.head, self.times = store, Head("shop", "uid", False), {}
        self.session = store.session()
        self.ledger = store.new_ledger(self.session, "shop")
        self.ledger.create(self.head)
        self.write([], [])

    def write(self, times, gone, is_finished=True, load=None):
        head, ledger = self.head, self.ledger
        ledger.join(session := self.store.session(), head)
        serials = np.arange(len(times)) + head.next_serial
        if times:
            ids = Texts.of([id_of(s) for s in serials.tolist() if s % 3])
            rows = Rows.of_matrix(serials[:, None])
            ledger.append(Records(rows, serials, np.array(times), serials % 3 > 0, ids=ids))
        if load:
            ledger.save_load(load, range(head.next_serial, head.next_serial + len(times)))
        if gone:
            assert items_of(ledger.remove(np.array([*gone]), head.revision + 1)) == sorted(gone)
        if is_finished:
            self.times |= zip(serials.tolist(), times, strict=True)
            self.times = {s: time for s, time in self.times.items() if s not in gone}
            self.head = head._replace(
                revision=head.revision + 1,
                transactions=len(self.times),
                next_serial=head.next_serial + len(times),
            )
            ledger.save_head(self.head, Reply(f"write {head.revision}", b"", "", 0))
        session.commit()
        self.session = session

    def purge(self):
        self.ledger.join(session := self.store.session(), self.head)
        while self.ledger.removed:
            self.ledger.purge()
        session.commit()


def items_of(pieces):
    return [item for records in pieces for item in records.rows.items.tolist()]


@pytest.fixture
def store(tmp_path):
    with closing(SqliteStore(tmp_path, durable=False)) as store:
        yield store


@given(strategies.seeds)
def test_a_ledger_holds_what_its_finished_writes_left(tmp_path_factory, seed):
    rng, folder = random.Random(seed), tmp_path_factory.mktemp("store")
    with closing(SqliteStore(folder, durable=False)) as store:
        shop, loads = Shop(store), {}
        for turn in range(8):
            times = rng.choices(range(rng.choice([1, 100])), k=rng.choice([0, 5, 70, 5000]))
            gone = {*rng.sample(sorted(shop.times), int(len(shop.times) * rng.choice([0, 0.1, 1])))}
            is_finished, first = rng.random() < 0.7, shop.head.next_serial
            loads[f"file {turn}"] = range(first, first + len(times) * is_finished)
            shop.write(times, gone, is_finished, load=times and f"file {turn}")
            held, ledger = shop.times, shop.ledger
            with store.snapshot(ledger) as (snapshot, head):
                assert head == shop.head
                assert items_of(snapshot.checked_scan(head)) == sorted(held)
            if rng.random() < 0.3:
                shop.purge()
            ledger.join(store.session(), shop.head)
            assert sorted(ledger.before(30)) == sorted(s for s in held if held[s] < 30)
            assert ledger.oldest(99).tolist() == sorted(held, key=lambda s: (held[s], s))[:99]
            asked = rng.sample(range(first + 5000), 200)
            found = ledger.serials_of(Texts.of(list(map(id_of, asked))))
            assert found.tolist() == [s if s in held and s % 3 else -1 for s in asked]
            for name, serials in loads.items():
                assert ledger.has_load(name) == any(s in held for s in serials)


def test_no_removed_id_is_left_in_any_page(store):
    """SQLite moves rows about as a table grows and shrinks, and leaves copies where they were."""
    rng, shop = random.Random(0), Shop(store)
    for _ in range(40):
        gone = rng.sample(sorted(shop.times), len(shop.times) // 9)
        shop.write([0] * rng.choice([3, 900]), {*gone}, is_finished=rng.random() < 0.9)
        shop.purge()
    store.finish_erasing()
    data = b"".join(path.read_bytes() for path in store.folder.iterdir())
    left = {int(serial) for serial in re.findall(rb"secret-\d+-(\d+)-", data)}
    assert left <= shop.times.keys()
    assert len(left) > len(shop.times) / 2


def test_no_statement_needs_an_sqlite_after_3_34(tmp_path, monkeypatch):
    statements, connect = [], sqlite3.connect

    def tracing(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", tracing)
    with closing(SqliteStore(tmp_path, durable=False)) as store:
        shop = Shop(store)
        shop.write([0] * 100, {3, 4})
        shop.purge()
        shop.ledger.save_head(None)
        while shop.ledger.sweep(session := store.session()):
            pass
        session.commit()
    assert any("ON CONFLICT" in each for each in statements)
    assert not [each for each in statements if re.search("RETURNING|CONFLICT DO UPDATE|->>", each)]
    with closing(connect(tmp_path / FILE_NAME)) as sql:
        assert sql.execute("SELECT count(*) FROM blocks").fetchall() == [(0,)]
