"""The offline report, in headless Chromium. The explorer draws its findings with the same code."""

import random
import struct

import pytest
from playwright.sync_api import expect

import cotally
from tests import browsers
from tests.browsers import NARROW, browser, card, column, saved, saved_csv  # noqa: F401
from tests.cli.conftest import AWKWARD, count


@pytest.fixture
def report(run, browser, tmp_path):  # noqa: F811
    """Opens the report of a command, or of a result. It may ask for nothing but its own file."""
    file = tmp_path / "report.html"
    with browsers.watched_page(browser, file.as_uri(), offline=True) as page:

        def report(*arguments):
            if isinstance(arguments[0], cotally.Result):
                arguments[0].to_html(file)
            else:
                run(*arguments, "--html", file)
            page.goto(file.as_uri())
            return page

        yield report


@pytest.fixture(scope="module")
def bags(client):
    """Each of 30 colours has 4 things that go together, so that there are over 150 findings."""
    things = ["LUNCH BAG", "JUMBO BAG", "LUNCH BOX", "Crème  Pot"]
    colours = ["RED SPOT", "PINK SPOT", *(f"SHADE {n}" for n in range(28))]
    draw = random.Random(3)
    rows = [[f"{t} {colour}" for t in draw.sample(things, 2)] for colour in colours * 150]
    dataset = client.dataset("report-bags")
    dataset.insert(rows + [["LUNCH BAG PINK SPOT", "JUMBO BAG RED SPOT"]] * 150)
    return dataset


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    return column(page, "Itemset") if page.locator("table").count() else []


@pytest.mark.parametrize(
    "command",
    [
        "discover",
        "discover --negative",
        "mine --min-count 20",
        "rules --min-count 20 --max-consequent-size 2",
        "query --itemset bread,butter,milk --itemset tea --itemset tea,coffee",
        "query --itemset bread,butter --counts-only",
        "suggest --basket bread,tea",
    ],
)
def test_every_search_fills_the_table_the_graph_and_the_charts(report, bakery, command):
    page = report(*command.split(), *bakery)
    for part in ("tbody tr", ".item", ".link", ".bar", ".dot"):
        assert page.locator(part).count(), part
    browsers.assert_legible(page)


def test_an_empty_result_says_so(report, bakery):
    page = report("mine", *bakery, "--min-support", 1)
    assert "Nothing here" in page.locator(".highlights").inner_text()


def test_a_finding_that_is_owed_is_no_headline(report, client):
    dataset = client.dataset("report-owed")
    dataset.insert([["basil", "oil", "nuts"]] * 60 + [[f"other {n}"] for n in range(200)])
    dataset.insert([["basil"], ["oil"], ["nuts"]] * 20)
    page = report(dataset.discover(adjust=False))
    assert sum("owed to" in verdict for verdict in column(page, "Verdict")) == 3
    assert [each.count("+") for each in page.locator(".highlight strong").all_inner_texts()] == [2]


def test_python_writes_a_report(report, client, bakery, baskets, tmp_path):
    dataset = client.dataset(bakery[1])
    page = report(dataset.mine(min_count=100))
    counts = dict(zip(column(page, "Itemset"), column(page, "Count"), strict=True))
    assert counts["bread"] == str(count(baskets, "bread"))
    assert "stands out" not in page.locator("body").inner_text()  # nothing was tested
    page = report(dataset.compare(within=["butter"]))
    assert "bread" in column(page, "Difference")[0]
    assert "within butter" in card(page, "How this was made").inner_text()
    with pytest.raises(cotally.InvalidArgumentError, match="to_pandas"):
        dataset.export().to_html(tmp_path / "rows.html")


def test_observed_stands_beside_expected(report, bakery, baskets):
    page = report("query", *bakery, "--itemset", "bread,butter", "--within", "tea", "--no-adjust")
    rows = [row for row in baskets if "tea" in row]
    observed = count(rows, "bread", "butter")
    expected = count(rows, "bread") * count(rows, "butter") / len(rows)
    assert f"in {observed} transactions" in page.locator(".highlight").inner_text()
    assert "(within tea)" in page.title()
    bars = [bar.bounding_box()["width"] for bar in page.locator(".bar").all()]
    assert bars[0] / bars[1] == pytest.approx(observed / expected, rel=0.01)


def test_sorting_is_by_value_and_back_undoes_it(report, bakery):
    page = report("rules", *bakery, "--min-count", 20)
    page.get_by_role("button", name="Conviction", exact=True).click()
    assert column(page, "Conviction")[0] == "∞"
    for descending in (True, False):
        page.get_by_role("button", name="Count", exact=True).click()
        counts = list(map(int, column(page, "Count")))
        assert counts == sorted(counts, reverse=descending)
    page.get_by_label("Only real").check()
    assert set(column(page, "Verdict")) == {"real"}
    page.go_back()
    page.go_back()
    for _ in range(2):
        expect(page.get_by_role("status")).to_contain_text("sorted by Count, highest first")
        expect(page.locator("[aria-sort=descending]")).to_have_text("Count")
        expect(page.get_by_label("Only real")).not_to_be_checked()
        assert int(column(page, "Count")[0]) > counts[0]
        assert "first" not in page.locator("header").inner_text()
        page.reload()


def test_a_search_finds_words_within_one_name(report, bags):
    result = bags.discover(k=500)
    page = report(result)

    def holding(*names):
        return [" + ".join(row.items) for row in result if set(names) <= set(row.items)]

    assert holding("LUNCH BAG PINK SPOT", "JUMBO BAG RED SPOT")
    assert search(page, "lunch bag red spot") == holding("LUNCH BAG RED SPOT") != []
    assert search(page, '"lunch  bag shade 2"') == holding("LUNCH BAG SHADE 2") != []
    assert search(page, "creme pot pink") == holding("Crème  Pot PINK SPOT") != []
    assert search(page, "bag pink + jumbo red") == holding(
        "LUNCH BAG PINK SPOT", "JUMBO BAG RED SPOT"
    )
    assert "Only the top" not in page.get_by_role("status").inner_text()
    assert not search(page, "teapot")
    assert "Try fewer words" in page.get_by_role("status").inner_text()


def test_a_search_of_the_top_says_so_and_is_printed_copied_and_saved_whole(report, bags):
    result = bags.discover(k=150)
    page = report(result)
    found = [" + ".join(row.items) for row in result if "LUNCH" in str(row.items)]
    assert "Showing 25 of 150" in card(page, "Findings").inner_text()
    assert search(page, "lunch") == found
    summary = page.get_by_role("status").inner_text()
    assert f"{len(found)} of the top 150" in summary
    assert "“lunch”" in summary
    assert "Only the top is here" in summary

    page.get_by_role("button", name="Copy").click()
    said, _, *lines = page.evaluate("navigator.clipboard.readText()").splitlines()
    assert "“lunch”" in said
    assert [line.split("\t")[0] for line in lines] == found
    assert [row[0] for row in saved_csv(page)[1:]] == found

    search(page, "")
    page.set_viewport_size({"width": 700, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(column(page, "Verdict")) == 150
    assert page.locator(".verdict").evaluate_all(
        "all => all.every(cell => cell.getBoundingClientRect().right < innerWidth)"
    )


def test_the_graph_grows_zooms_and_takes_the_keyboard(report, bags):
    page = report(bags.discover(k=500))
    browsers.assert_no_name_covers_another(page)
    while (more := page.get_by_role("button", name="Draw more")).count():
        more.click()
    assert page.locator(".item").count() == 120
    browsers.assert_no_name_covers_another(page)
    first = page.locator(".item").first
    width = first.bounding_box()["width"]
    page.get_by_role("button", name="Zoom in").click()
    assert first.bounding_box()["width"] == pytest.approx(1.25 * width, rel=0.02)

    for key in ("Tab", "Tab", "Tab", "ArrowRight"):  # past Fit and Picture
        page.keyboard.press(key)
    name = page.locator(".item").nth(1).get_attribute("aria-label")
    page.keyboard.press("Enter")
    expect(page.get_by_role("searchbox")).to_have_value(f'"{name}"')
    assert all(name in itemset for itemset in column(page, "Itemset"))


def test_every_chart_is_saved_as_a_picture(report, bakery):
    page = report("discover", *bakery)
    for chart in page.locator(".chart").all():
        picture = saved(chart, "Save as a picture").read_bytes()
        (width,) = struct.unpack(">I", picture[16:20])
        assert width > 2 * chart.locator("svg").bounding_box()["width"]


def test_a_narrow_screen_keeps_words_whole_and_the_verdict_in_view(report, bags):
    page = report(bags.rules(min_count=10))
    page.set_viewport_size(NARROW)
    page.emulate_media(color_scheme="dark")
    browsers.assert_legible(page)
    browsers.assert_no_name_covers_another(page)
    words = {word for row in bags.items(limit=200) for word in row.item.split()}
    assert set(" ".join(page.locator(".item text").all_text_contents()).split()) <= words
    browsers.assert_accessible(page)
    page.get_by_role("button", name="What Lift means").click()
    expect(page.get_by_role("tooltip")).to_contain_text("divided by")


def test_names_in_hebrew_leave_a_rule_pointing_at_its_consequent(report, shop):
    shop.insert([["חלב", "500 g flour"], ["לחם", "גבינה"], ["other"]] * 40)
    page = report(shop.rules(min_count=10))
    assert page.locator(".highlight").count() == 3
    for rule in page.locator(".highlight strong").all():
        lefts = [part.bounding_box()["x"] for part in rule.locator("> *").all()]
        assert len(lefts) == 3
        assert lefts == sorted(lefts)
    for label in page.locator("text.name", has_text="500 g").all():
        text = label.text_content()
        places = [text.index(part) for part in ("500", "g fl", "flour")]
        lefts = label.evaluate("(t, at) => at.map(i => t.getExtentOfChar(i).x)", places)
        assert lefts == sorted(lefts)


def test_names_stay_text(report, client, shop):
    names = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "$title &amp; <b>"]
    dataset = client.dataset(f"</title><img src=x>{shop.name}")
    dataset.insert([names, ["other", "things", "too"]] * 30)
    page = report("discover", "--dataset", dataset.name, "--containing", names[0])
    assert not page.locator("img").count()
    assert dataset.name in page.locator("h1").inner_text()
    assert all(name in page.locator("tbody").inner_text() for name in names)


def test_no_saved_cell_is_a_formula(report, shop, awkward):
    page = report(shop.mine(min_count=1, max_size=1))
    cells = {row[0] for row in saved_csv(page)}
    guarded = {"'=1+1", "'-5% coupon", "'@SUM(A1)", "a;'=1+1"}
    assert cells >= guarded | set(AWKWARD) - {cell.replace("'", "") for cell in guarded}


def test_no_name_in_the_graph_covers_another(report, shop, shared):
    shop.load(shared / "data/named/groceries.csv")
    page = report("discover", "--dataset", shop.name, "--no-adjust")
    browsers.assert_no_name_covers_another(page)
    browsers.assert_accessible(page)


def test_a_report_never_overwrites_other_data(run, bakery, tmp_path):
    (orders := tmp_path / "orders.csv").write_text("bread\n")
    assert "overwrite" in run("discover", *bakery, "--html", orders, status=2).stderr
    assert orders.read_text() == "bread\n"
