"""`cotally backup` and `cotally restore`, on either store and from one to the other."""

import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from click.testing import CliRunner

from cotally.cli import main
from tests.service.data import baskets, day, stored


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture
def on(new_server, request):
    """Makes a server on a new store of a kind, and gives the options that name that store."""

    def make(kind):
        if kind == "sqlite":
            server = new_server(workers=1)
            return server, ("--data-dir", server.data_dir)
        url = request.getfixturevalue("postgres").new_database()
        return new_server(workers=1, COTALLY_STORE=url), ("--store", url)

    return make


@pytest.mark.parametrize(
    ("source", "target"), [("sqlite", "postgres"), ("postgres", "sqlite"), ("sqlite", "sqlite")]
)
def test_a_backup_taken_during_writes_is_restored_whole(on, tmp_path, source, target):
    (old, old_store), (new, new_store), file = on(source), on(target), tmp_path / "backup"
    shop, busy = old.start().dataset(), old.dataset("busy")
    details = {
        "customers": ["ann", None] * 150,
        "attributes": [{"a": n, "b": "x"} for n in range(300)],
    }
    given = baskets(300), range(300), list(map(day, range(300)))
    first = shop.insert(*given, **details, request_id="first")
    shop.delete(ids=range(0, 300, 7))
    shop.set_window(1000)
    (tmp_path / "orders.dat").write_text("1 2\n3 4\n")
    shop.load(tmp_path / "orders.dat")
    old.dataset("dropped").insert([["a"]])
    old.dataset("dropped").drop()
    busy.insert([["1", "a"], ["1", "b"]])
    with ThreadPoolExecutor(1) as thread:
        copying = thread.submit(run, "backup", file, *old_store)
        while not copying.done():
            revision = busy.describe().revision + 1
            busy.insert([[revision, "a"], [revision, "b"]])
    assert "Backed up 2 datasets" in copying.result()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "exists" in run("backup", file, *old_store, status=1)

    if target == "postgres":
        new.start()  # which may be running
    run("restore", file, *new_store)
    assert "empty" in run("restore", file, *new_store, status=1)
    copy = (new if new.process else new.start()).dataset()
    assert list(copy.export()) == list(shop.export())
    assert vars(copy.describe()) | {"memory_bytes": 0} == vars(shop.describe()) | {
        "memory_bytes": 0
    }
    assert copy.insert(*given, **details, request_id="first") == first
    assert copy.load(tmp_path / "orders.dat").already_loaded
    assert copy.delete(customers=["ann"]).deleted == shop.delete(customers=["ann"]).deleted > 0
    revisions = range(1, new.dataset("busy").describe().revision + 1)
    assert stored(new.dataset("busy")) == [(f"{n}{item}", None) for n in revisions for item in "ab"]


def test_an_option_wins_over_the_other_stores_variable(on, tmp_path, monkeypatch):
    (folder, in_folder), (database, in_database) = on("sqlite"), on("postgres")
    folder.start().dataset().insert(baskets(3))
    database.start().dataset().insert(baskets(5))
    monkeypatch.setenv("COTALLY_STORE", in_database[1])
    monkeypatch.setenv("COTALLY_DATA_DIR", str(in_folder[1]))
    assert f"from {in_folder[1]}. Transactions: 3" in run("backup", tmp_path / "a", *in_folder)
    assert "PostgreSQL store. Transactions: 5" in run("backup", tmp_path / "b")
    assert "not both" in run("backup", tmp_path / "c", *in_folder, *in_database, status=2)


def test_what_cannot_be_copied_leaves_nothing(on, tmp_path):
    (server, store), file, target = on("sqlite"), tmp_path / "backup", tmp_path / "restored"
    assert "There is no store" in run("backup", file, *store, status=1)
    server.start().dataset().insert(baskets(300))
    run("backup", file, *store)
    with closing(sqlite3.connect(file, isolation_level=None)) as sql:
        sql.execute("DELETE FROM names WHERE vocabulary = 0")
    assert "'shop' is damaged" in run("restore", file, "--data-dir", target, status=1)
    shutil.copy(__file__, file)
    assert "can't be read" in run("restore", file, "--data-dir", target, status=1)
    assert [path.name for path in target.iterdir()] == ["lock"]
