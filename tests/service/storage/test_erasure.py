"""What is deleted leaves the data folder, and a customer's text never reaches it."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from cotally.v1 import service_pb2 as pb
from tests.service.data import baskets, sql, stored
from tests.service.servers import until


def marks_on_disk(server):
    """In every file of the folder, with or without a name."""
    found, process = set(), psutil.Process(server.process.pid)
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if link.readlink().is_relative_to(server.data_dir):
                found.update(re.findall(rb"<([a-z]+ \d+)>", link.read_bytes()))
    return {mark.decode() for mark in found}


def test_deleted_ids_names_texts_and_datasets_are_gone_within_a_minute(new_server):
    server, numbers = new_server().start(), range(3000)
    shop, dropped = server.dataset(), server.dataset("<dataset 1>")
    for first in range(0, len(numbers), 500):
        some = numbers[first : first + 500]
        shop.insert(
            [["bread", f"<item {n}>"] for n in some],
            ids=[f"<id {n}>" for n in some],
            customers=[f"<customer {n}>" for n in some],
            attributes=[{"note": f"<text {n}>", f"<attribute {n % 3}>": 1} for n in some],
        )
    dropped.insert([[f"<dropped {n}>"] for n in numbers], [f"<other {n}>" for n in numbers])
    assert {"id 7", "item 7", "text 7", "dataset 1", "dropped 7"} <= marks_on_disk(server)
    shop.delete(ids=[f"<id {n}>" for n in numbers if n % 3 == 1])
    shop.delete(customers=[f"<customer {n}>" for n in numbers if n % 3 == 2])
    dropped.drop()
    kept = {f"{kind} {n}" for kind in ("item", "id", "text") for n in numbers[::3]}
    until(lambda: marks_on_disk(server) <= kept | {"attribute 0"}, seconds=60)
    assert len(stored(shop)) == 1000


def test_a_staged_customer_reaches_no_disk(server, shop):
    row = {"items": ["<staged 1>"], "customer": "<customer 1>"}
    server.call("StagePart", pb.StagePartRequest(load_id=shop.name, transactions=[row]))
    assert {"staged 1", "customer 1"} & marks_on_disk(server) == {"staged 1"}


def test_a_crash_during_a_large_write_leaves_nothing_of_it(patched_server, tmp_path):
    server = patched_server("""
        @before("cotally_server.store.writable_ledger.WritableLedger.save_head")
        def _(ledger, *_):
            if flag("closed").exists():
                ledger._session.commit()
            wait_at_the_gate()
    """).start()
    shop, new = server.dataset(), server.connect(timeout=5).dataset("<dataset 1>")
    shop.insert(baskets(100), range(100))
    before, rows = stored(shop), [[f"<item {n}>"] for n in range(5000)]
    (tmp_path / "closed").touch()
    with ThreadPoolExecutor(2) as threads:
        hasty = server.connect(timeout=5).dataset("shop")
        writes = [threads.submit(each.insert, rows, range(5000)) for each in (hasty, new)]
        until(lambda: sql(server, "SELECT count(*) FROM ids") == [(10_100,)])
        until(lambda: sql(server, "SELECT * FROM removals"))
        assert stored(shop) == before
        server.stop(signal.SIGKILL)
        assert all(write.exception() for write in writes)
    (tmp_path / "closed").unlink()
    server.start()
    assert stored(shop) == before
    assert [each.name for each in server.client.datasets()] == ["shop"]
    until(lambda: not marks_on_disk(server), seconds=60)
    assert shop.insert([["a"], ["b"]], ids=[99, 100]).replaced == 1
    server.restart()
    assert stored(shop) == [*before[:-1], ("a", "99"), ("b", "100")]
