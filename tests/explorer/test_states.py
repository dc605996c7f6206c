"""Following writes, the token, what the page says when it has no answer, and `cotally explore`."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests import browsers
from tests.browsers import column
from tests.explorer.conftest import settled
from tests.service.servers import READ_TOKEN, Server, until


def test_it_follows_writes_without_disturbing_the_reader(explore, server):
    data = server.dataset("growing")
    data.insert([["a", "b"], ["c", "d"], ["e", "f"]] * 30)
    page = explore("growing")
    page.get_by_role("searchbox").fill("a")
    data.insert([["a", "b"]] * 5)
    expect(page.locator(".scope")).to_contain_text("All 95 transactions")
    assert column(settled(page), "Itemset") == ["a + b"]
    expect(page.locator("td.number").first).to_have_text("35")
    expect(page.get_by_role("searchbox")).to_be_focused()

    page.get_by_role("button", name="Live").click()
    data.insert([["a", "b"]])
    page.wait_for_timeout(1200)
    assert column(page, "Count") == ["35"]
    page.get_by_role("button", name="Paused").click()
    expect(page.locator("td.number").first).to_have_text("36")
    data.drop()
    expect(page.locator(".notice")).to_contain_text("That dataset is not here")


def test_the_token_leaves_the_address_and_reaches_a_new_tab(explore):
    page = explore(view="item", item="tea")
    assert READ_TOKEN not in page.url
    tab = page.context.new_page()
    tab.goto(page.url)
    expect(tab.locator("h1")).to_have_text("tea")
    assert page.context.storage_state() == {"cookies": [], "origins": []}


def test_it_asks_for_a_token_that_is_missing_or_wrong(explore):
    page = explore(token=None)
    browsers.assert_accessible(page)
    for token, outcome in (("wrong", "refused that token"), (READ_TOKEN, "What goes together")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(outcome)


def test_each_dead_end_says_what_to_do(explore, server):
    server.dataset("empty").insert([])
    server.dataset("noise").insert([["a", "b"], ["a"], ["b"], []])
    nowhere = json.dumps({"where": [{"attribute": "country", "values": ["XX"]}]})
    for keys, words in [
        ({"dataset": "empty"}, "cotally load"),
        ({"dataset": "noise"}, "Nothing here stands out"),
        ({"scope": nowhere}, "Remove them all"),
        ({"scope": nowhere, "view": "why", "item": ["tea", "milk"]}, "Remove them all"),
        ({"scope": nowhere, "view": "compare"}, "Remove them all"),
        ({"scope": nowhere, "view": "item", "item": "tea"}, "Remove them all"),
        ({"view": "item", "item": "caviar"}, "nearest spellings"),
        ({"view": "compare"}, "First select"),
        ({"scope": nowhere[:-5]}, "cut short"),
        ({"scope": nowhere.replace("country", "planet")}, "total"),  # lists those that it has
    ]:
        page = explore(**keys)
        expect(page.locator(".notice")).to_contain_text(words)
    page.get_by_role("link", name="Start again").click()
    expect(page.locator("h1")).to_have_text("What goes together")


def test_a_slow_search_says_so_and_can_be_narrowed(page, server):
    page.route("**/Discover", lambda route: None)
    page.goto(f"{server.url}/#dataset=bakery&token={READ_TOKEN}")
    expect(page.locator(".waiting")).to_contain_text("Working")
    expect(page.get_by_role("button", name="Add a filter")).to_be_visible()


def test_it_waits_for_a_first_dataset_and_for_a_lost_server(explore, tmp_path):
    with Server(tmp_path, workers=1, COTALLY_HTTP="127.0.0.1:0") as server:
        page = explore(dataset=None, on=server)
        expect(page.locator(".notice")).to_contain_text("no datasets yet")
        server.dataset().insert([["a", "b"], ["c", "d"], ["e", "f"]] * 30)
        expect(page.locator(".findings tbody tr")).to_have_count(3)
        server.stop(signal.SIGKILL)
        expect(page.get_by_role("alert")).to_contain_text("still running")
        page.get_by_role("link", name="Basket").click()
        expect(page.locator(".notice")).to_contain_text("doesn't answer")
    with Server(tmp_path, workers=1, COTALLY_HTTP=server.url.removeprefix("http://")):
        expect(page.locator("h1")).to_contain_text("basket")
        expect(page.get_by_role("button", name="Live", exact=True)).to_be_visible()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_opens_a_file_and_shows_its_token_to_nobody_else(page, tmp_path, stop):
    lines = [f"{n},{item}{n % 3},{'FR' if n % 2 else 'DE'}" for n in range(90) for item in "ab"]
    (tmp_path / "orders.csv").write_text("\n".join(["order_id,product,country", *lines]))
    (opener := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    opener.chmod(0o700)
    # Tests that run in the background ignore SIGINT, and a child would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = subprocess.Popen(
        [sys.executable, "-m", "cotally", "explore", tmp_path / "orders.csv"],
        env=os.environ | {"BROWSER": str(opener)},
        stderr=subprocess.PIPE,
        text=True,
    )
    signal.signal(signal.SIGINT, before)
    try:
        opened = tmp_path / "opened"
        door = until(lambda: opened.exists() and opened.read_text().strip())
        page = page.context.browser.new_page()
        page.goto(door)
        expect(page.locator(".scope")).to_contain_text("All 90 transactions")
        page.get_by_role("button", name="Add a filter").click()
        expect(page.get_by_role("dialog")).to_contain_text("FR")
        token = page.evaluate("sessionStorage.token")
        results = []
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("COTALLY_TOKEN", token)
            expect(page.locator("pre").first).to_contain_text("discover")
            exec(page.locator("pre").first.text_content(), {"print": results.append})
        assert len(results[0]) == 3
    finally:
        command.send_signal(stop)
        said = command.communicate(timeout=60)[1]
    assert command.returncode == 0
    assert door in said
    assert token not in said + door + page.url
    assert not Path(urlsplit(door).path).exists()
