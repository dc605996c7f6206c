"""Scopes, the adjusted test and comparisons, on the command line."""

import csv
import io
import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.cli.conftest import objects
from tests.cli.test_searches import table

rng = random.Random(5)
NOW = datetime.now(UTC)


def event(number):
    """The last 500 are recent, and from then on version 2 is common. It fails in the EU."""
    is_recent = number >= 1500
    region = rng.choice(["eu", "us", "asia, east"])
    version = "v2" if rng.random() < (0.6 if is_recent else 0.2) else "v1"
    fails = rng.random() < (0.7 if (region, version) == ("eu", "v2") else 0.03)
    facts = {"region": region, "version": version, "ms": rng.randrange(10), "failed": int(fails)}
    return facts, NOW - (timedelta(0) if is_recent else timedelta(days=3))


FACTS, TIMES = zip(*map(event, range(2000)), strict=True)


@pytest.fixture(scope="module")
def events(client):
    client.dataset("cli-events").insert([[]] * 2000, range(2000), TIMES, attributes=FACTS)
    return ["--dataset", "cli-events"]


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        (["--where", 'region=eu,"asia, east"'], lambda region, **_: region != "us"),
        (["--where", "region != eu"], lambda region, **_: region != "eu"),
        (["--where-not", "region!=eu"], lambda region, **_: region == "eu"),
        (["--where", "ms>=3", "--where", "ms<5"], lambda ms, **_: ms in (3, 4)),
        (["--where", "ms>3", "--where", "ms<=5"], lambda ms, **_: ms in (4, 5)),
        (["--where-not", "ms<2", "--where-not", "ms>2"], lambda ms, **_: ms == 2),
        (["--since", "1d", "--where", "ms=1,2"], lambda n, ms, **_: n >= 1500 and ms in (1, 2)),
        (["--until", NOW.isoformat()], lambda n, **_: n < 1500),
    ],
)
def test_options_choose_what_they_say(run, events, options, holds):
    ids = [int(row["id"]) for row in objects(run("export", *events, *options).stdout)]
    assert ids == [n for n, facts in enumerate(FACTS) if holds(n=n, **facts)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("discover --where ms", "in quotes"),
        ("discover --where ms>soon", "needs a number"),
        ("discover --where ms>5 --where ms<3", "No number"),
        ("discover --where region=eu --where region=us", "region=a,b"),
        ("discover --since yesterday", "nor an age"),
        ("compare", "Say which transactions"),
        ("watch --discover --versus-since 1h", "--versus-since doesn't go with --discover"),
        ("watch --min-count 1 --k 3", "--k needs"),
    ],
)
def test_a_mistake_is_named(run, events, arguments, words):
    assert words in run(*arguments.split(), *events, status=2).stderr


@pytest.mark.parametrize("command", ["query --itemset a,b", "discover", "compare"])
def test_a_scope_that_matches_nothing_says_so_first(run, events, command):
    result = run(*command.split(), *events, "--where", "ms>10", "--since", "90m")
    assert result.output.startswith("No transaction matches the scope (ms>10; in the last 90m).")


def test_a_table_of_events_is_compared_in_one_command(run, tmp_path):
    with (file := tmp_path / "events.csv").open("w") as stream:
        csv.writer(stream).writerows([FACTS[0], *(facts.values() for facts in FACTS)])
    result = run("compare", file, "--where", "failed=1", "--html", page := tmp_path / "page.html")
    hit = [f["failed"] for f in FACTS if (f["region"], f["version"]) == ("eu", "v2")]
    failures = sum(facts["failed"] for facts in FACTS)
    first, *others = (cells[0] for cells in table(result))
    assert first == (
        f"region=eu, version=v2: {sum(hit) / len(hit):.1%} are failed=1, against "
        f"{100 * failures / 2000:#.3g}% overall; {sum(hit) / failures:.1%} of all failed=1"
    )
    assert sorted(others) == ["↳ region=eu", "↳ version=v2"]
    assert f"between {failures} transactions (failed=1) and {2000 - failures:,}" in result.stderr
    assert first in page.read_text()


def test_two_periods_are_compared(run, events):
    periods = ["--since", "1d", "--versus-since", "1w", "--excluding", "failed"]
    [line] = csv.DictReader(
        io.StringIO(run("compare", *events, *periods, "--format", "csv").stdout)
    )
    counts = [sum(f["version"] == "v2" for f in part) for part in (FACTS[1500:], FACTS[:1500])]
    assert [line[field] for field in ("conditions", "count", "versus_count", "owed_to")] == [
        "version=v2",
        *map(str, counts),
        "",
    ]
    [update] = objects(run("watch", "--compare", *events, *periods, "--updates", 1).stdout)
    assert [row["conditions"] for row in update["entered"]] == [["version=v2"]]
    assert update["groups"] == {"transactions": 500, "versus_transactions": 1500}
    shown = run("watch", "--compare", *events, *periods, "--updates", 1, "--format", "table")
    assert f"version=v2: {counts[0] / 500:.1%} of those in the last 1d" in shown.stdout


def test_a_file_is_read_with_the_columns_that_the_options_name(run, tmp_path):
    """Each shop has a range of its own, and within it the items are independent."""
    lines = [
        f"{order},{shop}{rng.randrange(4) + 4 * shelf},{shop}"
        for order in range(1000)
        for shop in ["north" if order % 2 else "south"]
        for shelf in range(2)
    ]
    (file := tmp_path / "orders.csv").write_text("\n".join(["order,item,Shop", *lines]))
    asked = ["query", file, "--itemset", "north0,north4", "--workers", 1]
    assert table(run(*asked))[0][-1] == "real"
    assert table(run(*asked, "--adjust-for", "Shop"))[0][-1] == "owed to Shop"
    assert table(run(*asked, "--where", "shop=north"))[0][-1] == "could be chance"


def test_no_adjust_gives_fishers_verdict(run, shop):
    shop.insert([["a", "b"]] * 30 + [["c", "d"]] * 300, customers=["Ann"] * 30 + [None] * 300)
    shop.insert([["a", "c"], ["b", "d"]] * 30)
    asked = ["query", "--dataset", shop.name, "--itemset", "a,b"]
    assert table(run(*asked))[0][-1] == "owed to a few customers"
    assert table(run(*asked, "--no-adjust"))[0][-1] == "real"


def test_suggest_chooses_among_items(run, bakery):
    asked = ["suggest", *bakery, "--basket", "bread"]
    rows = table(run(*asked, "--excluding", "jam", "--among", "jam,butter,tea"))
    assert [(cells[0], cells[-1]) for cells in rows] == [
        ("butter", "real"),
        ("tea", "not shown to be real"),
    ]
    assert {cells[-1] for cells in table(run(*asked, "--real-only"))} == {"real"}
