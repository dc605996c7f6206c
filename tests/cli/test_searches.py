import csv
import io
import math
import re
from itertools import combinations

import pytest

from tests.cli.conftest import count, objects


def table(result):
    """The cells under the heading and its rule."""
    return [re.split(r"\s{2,}", line.strip()) for line in result.stdout.splitlines()[2:]]


def test_mining_retail_from_its_file(run, shared):
    retail = shared / "data/fimi/retail.dat.gz"
    result = run("mine", retail, "--min-support", 0.001, "--beta", 0.5)
    assert "Read 88,162 transactions" in result.stderr
    assert "20 of 4,530 itemsets" in result.stderr
    assert "--format csv" in result.stderr
    assert len(table(result)) == 20


@pytest.mark.parametrize(("option", "milk"), [([], 2), (["--keep-case"], 1)])
def test_a_file_takes_the_readers_options(run, option, milk):
    lines = "till|what\n1|Milk\n1|tea\n2|milk\n"
    columns = ["--separator", "|", "--order-column", "till", "--item-column", "what"]
    asked = ["--itemset", "milk", "--format", "jsonl", "--workers", 1]
    result = run("query", "-", *columns, *asked, *option, input=lines)
    assert objects(result.stdout)[0]["count"] == milk
    assert "order-lines" in result.stderr


def test_mine_finds_what_counting_does(run, bakery, baskets):
    result = run("mine", *bakery, "--min-count", 50, "--without", "tea", "--format", "jsonl")
    rows = [row for row in baskets if "tea" not in row]
    names = sorted({item for row in rows for item in row})
    counts = {s: count(rows, *s) for size in range(1, 6) for s in combinations(names, size)}
    assert {tuple(row["items"]): row["count"] for row in objects(result.stdout)} == {
        items: n for items, n in counts.items() if n >= 50
    }


def test_the_table_has_the_most_frequent_combinations_of_all_parts(run, shop):
    rows = [list(range(size)) for size in range(1, 20)]
    shop.insert(rows)
    result = run("mine", "--dataset", shop.name, "--min-count", 1, "--top", 4)
    assert [cells[1] for cells in table(result)] == ["18", "17", "17", "17"]
    assert f"4 of {2**19 - 1:,} itemsets" in result.stderr


def test_thresholds_by_item_come_from_a_file(run, shop, tmp_path):
    """The example of the Dynamic CFP-Growth++ paper."""
    shop.insert(map(list, ["DCAF", "GCAFE", "BACFH", "GBF", "BC"]))
    supports = zip("ABCDEFGH", [0.8] * 3 + [0.6] * 2 + [0.4] * 3, strict=True)
    (file := tmp_path / "mis.csv").write_text("".join(f"{i},{s}\n" for i, s in supports))
    result = run("mine", "--dataset", shop.name, "--thresholds", file, "--format", "spmf")
    assert sorted(result.stdout.splitlines()) == [
        "A C F #SUP: 3",
        "A F #SUP: 3",
        "B F #SUP: 2",
        "C #SUP: 4",
        "C F #SUP: 3",
        "F #SUP: 4",
        "F G #SUP: 2",
        "G #SUP: 2",
    ]


def test_query_says_why_an_itemset_failed(run, bakery, tmp_path):
    (file := tmp_path / "itemsets.csv").write_text("bread,milk\nbread,butter,milk\ntea,coffee\n")
    rows = table(
        run("query", *bakery, "--itemset", "tea", "--itemset", "bread, butter", "--itemsets", file)
    )
    assert rows[0][0] == "bread + butter"
    assert {cells[0]: cells[-1] for cells in rows} == {
        "bread + butter": "real",
        "bread + milk": "could be chance",
        "bread + butter + milk": "explained by bread + butter, and milk",
        "tea + coffee": "never together",
        "tea": "a single item",
    }


@pytest.mark.parametrize("asked", [["query", "--itemset", "coffee,tea"], ["discover"]])
def test_items_that_avoid_each_other(run, bakery, baskets, asked):
    first, *_ = table(run(*asked, *bakery, "--negative"))
    sizes = list(map(len, baskets))
    room = math.ceil(sum(sizes) ** 2 / sum(size * (size - 1) for size in sizes))
    expected = count(baskets, "tea") * count(baskets, "coffee") / room
    assert first[:3] == ["coffee + tea", "0", f"{expected:.0f}"]
    assert first[-1] == "avoid each other"


def test_query_shows_the_real_subsets(run, bakery):
    result = run("query", *bakery, "--itemset", "bread,butter,milk", "--subsets")
    assert [cells[0] for cells in table(result)] == ["bread + butter"]


def test_an_unknown_item_gets_a_guess(run, bakery):
    result = run("query", *bakery, "--itemset", "bread,buter")
    assert "No transaction holds 'buter'. Did you mean 'butter'" in result.stderr


def test_rules_are_sorted_by_the_chosen_measure(run, bakery):
    rows = table(run("rules", *bakery, "--min-count", 20, "--by", "lift"))
    lifts = [float(cells[4].removesuffix("×")) for cells in rows]
    assert len(lifts) > 5
    assert lifts == sorted(lifts, reverse=True)


def test_discover_needs_no_option(run, bakery, baskets):
    first, *_ = table(run("discover", *bakery))
    assert first[:2] == ["bread + butter", str(count(baskets, "bread", "butter"))]


def test_suggest_for_several_baskets(run, bakery):
    asked = ["suggest", *bakery, "--basket", "bread", "--basket", "butter", "--k", 1]
    rows = csv.DictReader(io.StringIO(run(*asked, "--format", "csv").stdout))
    expected = [["0", "butter", "bread"], ["1", "bread", "butter"]]
    assert [[row["basket"], row["item"], row["because"]] for row in rows] == expected
    assert [cells[:3] for cells in table(run(*asked))] == expected


@pytest.mark.parametrize("format", ["table", "csv", "jsonl", "spmf"])
def test_an_empty_result_says_what_to_try(run, bakery, format):
    result = run("mine", *bakery, "--min-support", 1, "--format", format)
    assert result.stdout == ("items,count,support\n" if format == "csv" else "")
    assert "lower threshold" in result.stderr
