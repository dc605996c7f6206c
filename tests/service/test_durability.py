"""The store on disk: restarts, backups, and what it refuses."""

import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import cotally
from tests.service.data import baskets, commit, day, refused, sql, stage, stored
from tests.service.servers import until


def everything(dataset):
    """All that a caller can see, but for memory, which depends on the number of workers."""
    return (
        vars(dataset.describe()) | {"memory_bytes": None},
        list(dataset.export()),
        [(sorted(row.items), row.count) for row in dataset.mine(min_count=2)],
    )


def test_a_restart_keeps_everything_with_any_number_of_workers(new_server):
    server = new_server().start()
    shop, folded, dropped = map(server.dataset, ("shop", "folded", "dropped"))
    rows = baskets(300)
    first = shop.insert(rows, range(300), map(day, range(300)), request_id="first")
    shop.delete(ids=range(0, 300, 7))
    shop.set_window(250, timedelta(days=100_000))
    folded.insert([["Tea"], [" TEA", "Milk"], []], matching="folded")
    dropped.insert([["a"]])
    dropped.drop()
    before = everything(shop), everything(folded)

    for number, workers in [(signal.SIGTERM, 3), (signal.SIGKILL, 1)]:
        stage(server, "forgotten", 0, [["a"]])
        server.restart(number, workers)
        assert shop.insert(rows, range(300), map(day, range(300)), request_id="first") == first
        with pytest.raises(cotally.RequestIdReusedError):
            shop.insert(rows[:1], request_id="first")
        assert refused(commit, server, shop, "forgotten", 1) == "LOAD_INCOMPLETE"
        assert (everything(shop), everything(folded)) == before
        assert [each.name for each in server.connect().datasets()] == ["folded", "shop"]
    assert folded.delete([["milk", "tea"]]).deleted == 1
    assert shop.insert([["a"]], ids=[299]).replaced == 1


def test_a_request_id_is_kept_for_an_hour_and_then_forgotten(server, shop):
    ids = {minutes: f"{shop.name}/{minutes}" for minutes in (55, 65)}
    for minutes, request_id in ids.items():
        shop.insert([["a"]], request_id=request_id)
        sql(server, f"UPDATE requests SET time = time - {minutes * 60e6} WHERE id = '{request_id}'")
    until(lambda: shop.insert([["a"]], request_id=ids[65]).revision == 3)
    assert shop.insert([["a"]], request_id=ids[55]).revision == 1


def test_concurrent_writes_share_commits(server, shop):
    before = server.metric("commits_total")
    with ThreadPoolExecutor(16) as threads:
        revisions = sorted(threads.map(lambda _: shop.insert([["a"]]).revision, range(200)))
    assert revisions == list(range(1, 201))
    assert server.metric("commits_total") - before < 200


def test_only_the_owner_can_read_the_store(server, shop):
    shop.insert([["a"]])
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in server.data_dir.iterdir()}
    assert modes == dict.fromkeys(
        ["lock", "cotally.sqlite", "cotally.sqlite-wal", "cotally.sqlite-shm"], 0o600
    )
    assert stat.S_IMODE(server.data_dir.stat().st_mode) == 0o700


def test_a_second_server_on_the_same_folder_is_refused(server, shop, new_server):
    second = new_server(COTALLY_DATA_DIR=server.data_dir, workers=1)
    assert "Another cotally server is using" in second.refusal()
    assert shop.insert([["a"]]).revision == 1


def test_a_backup_taken_during_writes_holds_one_revision(server, shop, new_server):
    restored = new_server(workers=1)
    restored.data_dir.mkdir(parents=True)
    backup = restored.data_dir / "cotally.sqlite"
    shop.insert([["1", "a"], ["1", "b"]])
    with ThreadPoolExecutor(1) as threads:
        copying = threads.submit(sql, server, f"VACUUM INTO '{backup}'")
        while not copying.done():
            revision = shop.describe().revision + 1
            shop.insert([[revision, "a"], [revision, "b"]])
        copying.result()
    copy = restored.start().dataset(shop.name)
    revisions = range(1, copy.describe().revision + 1)
    assert stored(copy) == [(f"{number}{item}", None) for number in revisions for item in "ab"]
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"application_id": int.from_bytes(b"cotl"), "user_version": 99}, "has format 99, but"),
        ({}, "is not a cotally store"),
    ],
)
def test_a_newer_or_foreign_store_is_refused_and_left_alone(new_server, header, message):
    server = new_server(workers=1)
    server.data_dir.mkdir(parents=True)
    sql(server, "CREATE TABLE other (value)")
    for name, value in header.items():
        sql(server, f"PRAGMA {name} = {value}")
    before = (server.data_dir / "cotally.sqlite").read_bytes()
    assert message in server.refusal()
    assert (server.data_dir / "cotally.sqlite").read_bytes() == before
