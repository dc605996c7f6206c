"""A full disk is no dead end."""

import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import cotally
from tests.conftest import unavailable
from tests.service.data import baskets, stored
from tests.service.servers import SERVE, until


@pytest.fixture
def small_disk(new_server, tmp_path):
    """A server with a disk of 16 MiB that outlasts it."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        unavailable("no mount namespace can be made for a small disk")
    (tmp_path / "disk").mkdir()
    command = [*unshare, "sh", "-c", "mount -t tmpfs -o size=16m small disk && echo && cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as holder:
        holder.stdout.readline()
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        server = new_server(command=[*enter, *SERVE], COTALLY_DATA_DIR=tmp_path / "disk")
        server.disk = Path(f"/proc/{holder.pid}/root{tmp_path}/disk")
        yield server.start()
        server.close()


def fill(server):
    """As another program would."""
    with suppress(OSError), (server.disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def nearly_an_hour_ago():
    return datetime.now(UTC) - timedelta(hours=1, seconds=-3)


def orders(first, n=1000):
    return baskets(n), [f"{number:0100}" for number in range(first, first + n)]


@pytest.mark.parametrize(
    "make_room",
    [
        lambda shop: shop.delete(before=datetime.now(UTC)),
        lambda shop: shop.delete(baskets(1000), limit=1000),
        lambda shop: shop.set_window(1000),
        lambda shop: shop.drop(),
    ],
    ids=["by time", "by content", "window", "drop"],
)
def test_a_disk_that_its_own_data_filled_can_be_emptied(small_disk, make_room):
    shop, n = small_disk.dataset(), 0
    with pytest.raises(cotally.NoSpaceError, match="disk is full"):  # noqa: PT012
        while True:
            n = shop.insert(*orders(n)).transactions
    small_disk.restart()
    assert shop.describe().transactions == n > 20_000
    make_room(shop)
    assert shop.insert(*orders(n)).inserted == 1000
    stored(shop)


def test_a_disk_that_another_program_filled_takes_deletes_and_a_start(small_disk):
    shop, other = small_disk.dataset(), small_disk.dataset("other")
    for dataset in (shop, other):
        dataset.insert(*orders(0, 5000))
    small_disk.stop()
    fill(small_disk)
    small_disk.start()
    assert len(stored(shop)) == 5000
    with pytest.raises(cotally.NoSpaceError, match="disk is full"):
        shop.insert(*orders(5000))
    assert shop.delete(ids=orders(0)[1][::2]).deleted == 500
    assert shop.set_window(100).expired == 4400
    other.drop()
    (small_disk.disk / "filler").unlink()
    assert shop.insert(*orders(5000, 1)).transactions == len(stored(shop)) == 100


def test_a_window_expires_on_a_full_disk(small_disk):
    shop = small_disk.dataset()
    shop.set_window(max_age=timedelta(hours=1))
    shop.insert([["stays"]])
    assert shop.insert(baskets(100), times=[nearly_an_hour_ago()] * 100).transactions == 101
    small_disk.stop()
    fill(small_disk)
    small_disk.start()
    until(lambda: shop.describe().transactions == 1, seconds=20)


def test_a_window_that_cannot_expire_gives_no_answers(patched_server, tmp_path):
    server = patched_server("""
        from cotally_server.errors import disk_full

        @before("cotally_server.store.writable_ledger.WritableLedger.save_head")
        def _(*_):
            if flag("full").exists():
                raise disk_full()
    """).start()
    shop = server.dataset()
    shop.set_window(max_age=timedelta(hours=1))
    shop.insert([["a"], ["a"]], times=[nearly_an_hour_ago(), None])
    (tmp_path / "full").touch()
    with pytest.raises(cotally.NoSpaceError, match="can't expire"):
        until(lambda: not shop.query([["a"]]))
    (tmp_path / "full").unlink()
    until(lambda: shop.describe().transactions == 1)


def test_writes_need_no_temporary_folder(new_server, tmp_path):
    """SQLite unlinks a temporary file at once, but the folder's time of change shows it."""
    (temporary := tmp_path / "temporary").mkdir()
    shop, before = new_server(SQLITE_TMPDIR=temporary).start().dataset(), temporary.stat()
    for _ in range(2):
        shop.insert(*orders(0, 30_000))
    shop.delete(ids=orders(0, 30_000)[1][::2])
    shop.drop()
    assert temporary.stat().st_mtime_ns == before.st_mtime_ns
