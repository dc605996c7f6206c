"""Stores that earlier versions wrote."""

import json
import shutil
import signal
from datetime import datetime

import pytest

from tests.service.data import sql, stored

KILLED_AT = {
    "copying": "cotally_server.store.writable_ledger.WritableLedger.save_head",
    "renaming": "pathlib.Path.replace",
}


def with_old_store(server, shared):
    server.data_dir.mkdir(parents=True)
    shutil.copyfile(shared / "stores/format-2/cotally.sqlite", server.data_dir / "cotally.sqlite")
    return server


def check_whole(server, shared):
    contents = json.loads((shared / "stores/format-2/contents.json").read_text())
    assert [each.name for each in server.client.datasets()] == sorted(contents)
    for name, expected in contents.items():
        dataset = server.dataset(name)
        assert dataset.describe().revision == expected["revision"]
        assert [(sorted(row.items), row.id or None, row.time) for row in dataset.export()] == [
            (sorted(items), id_ or None, datetime.fromisoformat(time))
            for items, id_, time in expected["transactions"]
        ]
        stored(dataset)
    assert sql(server, "PRAGMA user_version") == [(3,)]
    assert server.dataset("shop").insert([["a"]], ids=["o1"]).replaced == 1


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_store_opens_whole(new_server, shared, version):
    server = with_old_store(new_server(), shared)
    if version == 1:
        assert not sql(server, "SELECT * FROM removals")
        sql(server, "DROP TABLE removals")
        sql(server, "PRAGMA user_version = 1")
    loads = sql(server, "SELECT dataset, fingerprint, first_serial, stop_serial FROM loads")
    check_whole(server.start(), shared)
    assert [row[:4] for row in sql(server, "SELECT * FROM loads")] == loads


def test_what_an_old_store_lists_as_removed_stays_removed(new_server, shared):
    server = with_old_store(new_server(workers=1), shared)
    ((key, serial),) = sql(server, "SELECT dataset, serial FROM ids WHERE id = 'o2' LIMIT 1")
    sql(server, f"INSERT INTO removals VALUES ({key}, x'{serial.to_bytes(8, 'little').hex()}')")
    sql(server, f"UPDATE datasets SET transactions = transactions - 1 WHERE key = {key}")
    assert [id_ for _, id_ in stored(server.start().dataset("shop"))[:2]] == ["o1", "o3"]


@pytest.mark.parametrize("moment", KILLED_AT)
def test_an_upgrade_that_is_killed_loses_nothing(patched_server, new_server, shared, moment):
    code = f"before({KILLED_AT[moment]!r})(lambda *_: os.kill(os.getpid(), signal.SIGKILL))"
    dying = with_old_store(patched_server(code, workers=1), shared)
    with pytest.raises(AssertionError, match="upgrading the store"):
        dying.start()
    assert dying.process.wait() == -signal.SIGKILL
    server = new_server(COTALLY_DATA_DIR=dying.data_dir)
    server.data_dir = dying.data_dir
    check_whole(server.start(), shared)
    assert not list(server.data_dir.glob("*.new"))
