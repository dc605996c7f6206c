"""Windows, and the steady state that they allow."""

from datetime import UTC, datetime, timedelta

from tests.service.data import day, sql, stored
from tests.service.servers import until


def test_a_window_of_n_keeps_the_latest_by_time_and_then_by_arrival(shop):
    shop.insert([["a"], ["b"], ["c"], ["d"]], times=[day(5), day(1), day(3), day(3)])
    assert shop.set_window(3).expired == 1
    reply = shop.insert([["e"], ["f"]], times=[day(0), day(4)])
    assert (reply.inserted, reply.too_old, reply.expired, reply.revision) == (2, 1, 1, 3)
    assert stored(shop) == [("a", None), ("d", None), ("f", None)]


def test_a_window_of_age_counts_the_rows_that_came_too_old(shop):
    shop.set_window(max_age=timedelta(days=1))
    reply = shop.insert([["a"], ["b"]], times=[day(0), None])
    assert (reply.inserted, reply.too_old, reply.transactions) == (2, 1, 1)
    assert stored(shop) == [("b", None)]


def test_expiry_by_the_clock_is_an_ordinary_revision(shop):
    shop.set_window(max_age=timedelta(hours=1))
    nearly_out = datetime.now(UTC) - timedelta(hours=1, seconds=-2)
    with shop.watch([["a"]]) as live:
        written = shop.insert([["a"], ["b"]], times=[nearly_out, None])
        assert written.too_old == 0
        next(update for update in live if update.revision > written.revision)
        assert live.current[0].count == 0
    assert shop.describe().revision == written.revision + 1
    assert stored(shop) == [("b", None)]


def test_a_window_can_be_lifted(shop):
    shop.set_window(1)
    shop.set_window()
    assert shop.insert([["a"], ["b"]]).transactions == 2


def test_ever_new_names_take_no_more_room(new_server):
    server = new_server().start()
    shop, window = server.dataset(), 4000
    shop.set_window(window)

    def sizes_after(turnovers):
        for first in range(turnovers.start * window, turnovers.stop * window, 500):
            ids = range(10**6 + first, 10**6 + first + 500)
            shop.insert([["bread", f"user-{n // 4}", f"order-{n}"] for n in ids], ids)
        return server.metric("memory_held_bytes"), sql(server, "PRAGMA page_count")[0][0]

    early, late = sizes_after(range(3)), sizes_after(range(3, 20))
    assert all(after <= 1.5 * before for before, after in zip(early, late, strict=True))
    assert shop.describe().distinct_items == 1 + window // 4 + window

    shop.drop()
    until(lambda: server.metric("memory_held_bytes") == 0)
    until(lambda: not sql(server, "SELECT * FROM datasets"))
    for table in ("names", "blocks", "ids", "loads", "removals"):
        assert sql(server, f"SELECT count(*) FROM {table}") == [(0,)]
