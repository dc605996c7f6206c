"""What each view shows, against counts made from the orders and against the Python client."""

import json
import os
import re
import subprocess
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

import cotally
from tests import browsers
from tests.browsers import NARROW, WIDE, card, column, saved_csv
from tests.cli.conftest import AWKWARD
from tests.explorer.conftest import count, settled
from tests.service.servers import TOKEN

FRANCE = json.dumps({"where": [{"attribute": "country", "values": ["FR"]}]})
VIEWS = [
    {},
    {"view": "item", "item": "tea"},
    {"view": "why", "item": ["bread", "butter"]},
    {"view": "compare", "scope": FRANCE},
    {"view": "difference", "scope": FRANCE, "item": "wine"},
    {"view": "basket", "basket": "bread"},
]


def follow(page, name, within=None):
    (within or page).get_by_role("link", name=name, exact=True).first.click()
    return settled(page)


def add_filter(page, kind, bar="The selection"):
    page.get_by_role("region", name=bar).get_by_role("button", name="Add a filter").click()
    page.get_by_label("Filter by", exact=False).last.select_option(label=kind)
    return page.get_by_role("dialog")


def apply(page):
    page.get_by_role("button", name="Apply").click()
    return settled(page)


def selected(page):
    return int(page.locator(".scope strong").first.inner_text().split()[0].replace(",", ""))


@pytest.mark.parametrize("view", VIEWS, ids=lambda view: view.get("view", "findings"))
def test_every_view_is_legible_and_accessible(explore, view):
    page = explore(**view)
    page.get_by_text("Ask the same").click()
    assert len(saved_csv(page.locator(".view .card:has(table)").first)) > 1
    for size, scheme in ((WIDE, "light"), (NARROW, "dark")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        browsers.assert_legible(page)
        browsers.assert_accessible(page)


@pytest.mark.parametrize(
    ("keys", "ask"),
    [
        ({}, lambda data: data.discover()),
        ({"apart": "yes"}, lambda data: data.discover(negative=True)),
        ({"adjust": "no", "by": "lift"}, lambda data: data.discover(by="lift", adjust=False)),
        ({"view": "basket", "basket": "bread"}, lambda data: data.suggest(["bread"])),
    ],
)
def test_a_table_has_the_words_and_numbers_that_python_gives(explore, server, keys, ask):
    page, findings = explore(**keys), ask(server.dataset("bakery")).findings(25)
    assert findings.best
    for each in findings.view.columns:
        if each.field != "basket":
            assert column(page, each.heading) == [each.text(row) for row in findings.rows()]


def test_a_verdict_has_the_words_that_python_gives(explore, server):
    said = set()
    for items, options in [
        (["wine", "cheese"], {"adjust_for": ["country"]}),
        (["bread", "butter", "milk"], {}),
        (["milk", "eggs"], {}),
        (["tea", "coffee"], {}),
        (["tea", "coffee"], {"negative": True}),
        (["bread", "butter"], {"negative": True}),
    ]:
        keys = {"apart": options.get("negative"), "adjust-for": options.get("adjust_for")}
        page = explore(view="why", item=items, **keys)
        (row,) = server.dataset("bakery").query([items], **options).findings(1).rows()
        assert page.locator(".verdict").text_content() == f"Verdict: {row['verdict']}"
        said.add(row["verdict"])
    assert len(said) == 6


def test_an_item_leads_to_its_partners_and_a_finding_to_its_reasons(explore, orders):
    page = explore()
    expect(page.locator(".highlight").first).to_contain_text(
        f"Together in {count(orders, 'bread', 'butter')} transactions"
    )
    page.get_by_role("combobox", name="Find an item").fill("cofee")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("coffee")
    assert column(card(page, "What avoids it"), "With") == ["tea"]

    follow(page, "Findings")
    follow(page, "bread", page.locator(".graph"))
    assert column(card(page, "What goes with it"), "With") == ["butter"]
    follow(page, "Why")
    both, bread, butter = (count(orders, *s.split()) for s in ("bread butter", "bread", "butter"))
    (_, with_a, _, totals) = [
        [c.replace(",", "") for c in r] for r in saved_csv(card(page, "The counts"))
    ]
    assert (with_a[1], {with_a[3], totals[1]}) == (str(both), {str(bread), str(butter)})
    plain = {row[0]: row[1] for row in saved_csv(card(page, "Before and after adjusting"))}
    assert float(plain["Expected"]) == pytest.approx(bread * butter / len(orders), abs=0.5)
    start, end, transactions, together, _ = saved_csv(card(page, "Over time"))[10]
    period = [o for o in orders if start <= f"{o.time:%Y-%m-%dT%H:%M:%S}" < end]
    assert (int(transactions), int(together)) == (len(period), count(period, "bread", "butter"))
    first = next(order for order in orders if count([order], "bread", "butter"))
    shown = page.locator(".sample .items").first.locator("bdi").all_inner_texts()
    assert sorted(shown) == sorted(first.items)

    page.go_back()
    expect(page.locator("h1")).to_have_text("bread")
    page.reload()
    expect(page.locator("h1")).to_have_text("bread")


def test_filters_choose_the_transactions(explore, orders):
    page = explore()
    dialog = add_filter(page, "country")
    apply(page)
    expect(dialog).to_contain_text("Tick at least one")
    dialog.get_by_role("checkbox", name="NL").check()
    dialog.get_by_label("Keep").select_option("that don't match")
    browsers.assert_accessible(page)
    apply(page)
    add_filter(page, "total").get_by_label("At least").fill("20")
    apply(page)
    add_filter(page, "Weekday").get_by_role("checkbox", name="Sat").check()
    apply(page)
    add_filter(page, "A period").get_by_label("From").fill("2024-03-01T00:00")
    apply(page)
    add_filter(page, "An item").get_by_role("combobox", name="Find an item").fill("tea")
    page.keyboard.press("Enter")
    expect(page.locator(".chip")).to_have_count(5)
    kept = [
        order
        for order in orders
        if order.attributes["country"] != "NL" and order.attributes["total"] >= 20
        if order.time.isoweekday() == 6 and order.time.month >= 3
    ]
    assert selected(page) == count(kept, "tea")
    page.get_by_role("button", name=re.compile("Remove with .tea")).click()
    assert selected(settled(page)) == len(kept)


def test_a_dragged_period_is_compared_with_the_rest_and_with_another(explore, orders):
    page = explore()
    strip = page.locator(".histogram").bounding_box()
    page.mouse.move(strip["x"] + 0.55 * strip["width"], strip["y"] + 20)
    page.mouse.down()
    page.mouse.move(strip["x"] + 0.9 * strip["width"], strip["y"] + 20)
    page.mouse.up()
    scope = json.loads(parse_qs(urlsplit(settled(page).url).fragment)["scope"][0])
    since, until = (datetime.fromisoformat(scope[end]) for end in ("since", "until"))
    assert (since.month, until.month) == (7, 11)
    inside = [order for order in orders if since <= order.time < until]
    assert selected(page) == len(inside)

    follow(page, "Compare with the rest")
    assert column(page, "Difference")[0].startswith("ice")
    assert column(page, "Count")[0] == str(count(inside, "ice"))
    add_filter(page, "Month", "What it is compared with").get_by_role(
        "checkbox", name="Jan"
    ).check()
    apply(page)
    follow(page, "Why")
    january = [order for order in orders if order.time.month == 1]
    others = saved_csv(card(page, "The counts"))[2]
    assert (others[1], others[3]) == (str(count(january, "ice")), str(len(january)))


def test_a_difference_that_is_owed_is_folded_under_its_owner(explore, server, orders):
    page = explore(view="compare", scope=json.dumps({"within": ["wine"]}))
    rows = server.dataset("bakery").compare(within=["wine"]).findings(20).rows()
    assert [(row["conditions"], row["verdict"]) for row in rows] == [
        (("country=FR",), "real"),
        (("cheese",), "owed to country=FR"),
    ]
    assert column(page, "Verdict") == ["real"]
    page.get_by_role("button", name="1 more that this explains").click()
    assert column(page, "Verdict") == [row["verdict"] for row in rows]
    follow(page, "Why")
    follow(page, "Select all that meet it")
    assert selected(page) == sum(order.attributes["country"] == "FR" for order in orders)


def test_allowing_for_an_attribute_explains_a_finding_away(explore):
    page = explore(view="why", item=["wine", "cheese"])
    expect(page.locator(".verdict")).to_contain_text("real")
    page.get_by_role("button", name="Allowing for").click()
    page.get_by_role("checkbox", name="country").check()
    expect(apply(page).locator(".verdict")).to_contain_text("country")
    assert saved_csv(card(page, "Before and after adjusting"))[-1] == ["Passes", "yes", "no"]


def test_a_basket_is_filled_by_typing_and_from_the_suggestions(explore):
    page = explore(view="basket")
    assert set(column(page, "Verdict")) == {"popular"}
    page.get_by_role("combobox", name="Add an item").fill("brea")
    page.get_by_role("option", name="bread").click()
    assert column(settled(page), "Add")[0] == "butter"
    page.get_by_role("button", name="Add butter").click()
    assert not {"bread", "butter"} & set(column(settled(page), "Add"))


def test_the_code_that_a_view_shows_asks_the_same_and_names_stay_text(
    explore, server, tmp_path, monkeypatch
):
    names = [*AWKWARD, "it's $(touch ran) `touch ran` \\", '"); raise SystemExit #']
    data = server.dataset("a 'shop' <b>")
    rows = [[name, "with " + name] for name in names] * 30
    data.insert(rows, attributes=[{names[-1]: names[-2], "n": 5}] * len(rows))
    scope = {
        "where": [{"attribute": names[-1], "values": [names[-2]]}, {"attribute": "n", "below": 9}],
        "without": names[:3],
        "since": "2020-01-01T00:00:00Z",
    }
    monkeypatch.setattr(cotally, "connect", lambda: server.client)
    versus = json.dumps({"sinceAgo": "3600s"})
    for keys in [
        {},
        {"view": "item", "item": names[-2]},
        {"view": "why", "item": [names[-1], "with " + names[-1]]},
        {"view": "basket", "basket": names[3:]},
        {"view": "compare", "versus": versus, "apart": "yes", "by": "lift"},
    ]:
        page = explore(data.name, scope=json.dumps(scope), **keys)
        assert page.locator("img").count() == 1  # the logo
        python, curl = page.locator("pre").all_text_contents()
        assert not re.search("[\x1b\x07\x9b\u202e]", page.locator("body").text_content())
        results = []
        exec(python, {"print": results.append})
        replies = subprocess.run(
            ["sh", "-c", curl.replace("curl ", "curl -s --noproxy '*' -w '\\n' ")],
            env=os.environ | {"COTALLY_TOKEN": TOKEN},
            cwd=tmp_path,
            capture_output=True,
            check=True,
        ).stdout
        first = json.loads(replies.splitlines()[0])
        assert b'"code"' not in replies
        assert int(first["state"]["transactions"]) == results[0].transactions
        found = first.get("verdicts") or first.get("suggestions") or first["differences"]
        assert [int(row["count"]) for row in found] == [row.count for row in results[0]]
    assert not list(tmp_path.iterdir())
