"""What databases, pivot tables and programs write around the items is never taken for items."""

import pandas as pd
import pytest

from cotally.errors import ReadError
from tests.reading.support import as_csv, load, rows_of
from tests.reading.test_kinds import advised, offers_in

BASKETS = [["rye", "green tea"], ["green tea"], ["jam", "fig", "rye"], ["fig"]]
LINES = pd.DataFrame(
    [(n, item) for n, basket in enumerate(BASKETS, 1) for item in basket],
    columns=["order_id", "product"],
)


def pivot(**margins):
    return pd.crosstab(LINES.order_id, LINES["product"], margins=True, **margins)


def padded(pad):
    return [[*basket, pad, pad][:3] for basket in BASKETS]


def printed(spell):
    return as_csv([["order_id", "items"], *enumerate(map(spell, BASKETS), 1)])


PLAIN = {
    "split": LINES.to_json(orient="split"),
    "split without an index": LINES.to_json(orient="split", index=False),
    "arrays": '[["order_id","product"],' + LINES.to_json(orient="values")[1:],
    "margins": pivot().to_csv(),
    "margins in a frame": pivot(),
    "grand totals": pivot(margins_name="Grand Total").to_csv(),
    "totals of rows": pivot(margins_name="Total")[:-1].to_csv(),
    "nulls of MySQL": LINES.to_csv(index=False, sep="\t") + "1\t\\N\n2\t\\N\n",
    "dashes": as_csv([["Item 1", "Item 2", "Item 3"], *padded("-")]),
    "NA": as_csv([["V1", "V2", "V3"], *padded("NA")]),
}
ADVISED = {
    "NumPy": printed(lambda basket: str(basket).replace(",", "")),
    "NumPy's repr": printed(lambda basket: f"array({basket}, dtype=object)"),
    "frozensets": printed(frozenset),
    "tuples": printed(tuple),
}


@pytest.mark.parametrize("kind", PLAIN)
def test_these_need_no_option(kind):
    assert rows_of(load(PLAIN[kind])) == list(map(set, BASKETS))


@pytest.mark.parametrize("kind", ADVISED)
def test_these_get_advice_that_works(kind):
    assert rows_of(advised(ADVISED[kind])) == list(map(set, BASKETS))


def test_arrays_without_a_header_are_asked_about():
    with pytest.raises(ReadError, match="without a header") as error:
        load(text := LINES.to_json(orient="values"))
    readings = [rows_of(load(text, **offer)) for offer in offers_in(str(error.value))]
    assert list(map(set, BASKETS)) in readings


def test_null_is_no_order():
    with pytest.raises(ReadError, match=r"Line 9 has 'NULL'.*no order") as error:
        load(LINES.to_csv(index=False) + "NULL,jam\nNULL,gin\n")
    assert not offers_in(str(error.value))
    assert rows_of(advised("order,item\n1,a\nNA,b\n2,c\n")) == [{"a", "b"}, {"c"}]


def test_markup_is_refused():
    with pytest.raises(ReadError, match="HTML"):
        load(LINES.to_html())


@pytest.mark.parametrize("ignore_times", [False, True])
@pytest.mark.parametrize("stores", ["AB", "AA"])
def test_order_ids_that_start_again_are_asked_about(stores, ignore_times):
    days = zip(stores, ["2024-01-01", "2024-01-02"], strict=True)
    lines = [[store, n, day, item] for store, day in days for n, item in LINES.to_numpy()]
    text = as_csv([["Store", "Receipt", "Date", "Item"], *lines])
    assert rows_of(advised(text, ignore_times=ignore_times)) == list(map(set, BASKETS * 2))
    assert "days apart" in str(load(text, order_column="Receipt").report)


def test_order_ids_that_two_shops_use_on_one_day_are_asked_about():
    lines = [[store, n, "2024-01-01", item] for store in "AB" for n, item in LINES.to_numpy()]
    text = as_csv([["Store", "Receipt", "Date", "Item"], *lines])
    assert rows_of(advised(text)) == list(map(set, BASKETS * 2))
    assert "differ in 'Store'" in str(load(text, order_column="Receipt").report)
    assert rows_of(load(text.replace("Store", "Location"))) == list(map(set, BASKETS))


def test_an_order_may_run_past_midnight_and_a_few_for_days():
    times = ["2024-01-01 23:59", "2024-01-02 00:01"]
    lines = [[n, time, item] for n in range(20) for time, item in zip(times, "ab", strict=True)]
    assert len(load(as_csv([["Order", "Date", "Item"], [0, "2024-03-01", "c"], *lines])).ends) == 20
