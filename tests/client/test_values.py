from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotally import InvalidArgumentError, connect, options
from cotally._columns.itemlists import ItemLists
from cotally._columns.packed import NO_TIME
from cotally._wire import values
from cotally.v1 import service_pb2 as pb


def sent(rows):
    return ItemLists.unpack(values.flatten(rows).pack()).tolist()


@given(st.lists(st.lists(st.text(min_size=1) | st.integers() | st.none())))
def test_rows_reach_the_wire_as_text(rows):
    assert sent(rows) == [tuple(str(item) for item in row if item is not None) for row in rows]


def test_any_iterable_is_a_row():
    rows = [{"a"}, iter(["b", 2]), np.array([3, 4]), np.array(["c"]), range(300), pd.Series(["d"])]
    assert sent(iter(rows)) == [
        ("a",),
        ("b", "2"),
        ("3", "4"),
        ("c",),
        tuple(map(str, range(300))),
        ("d",),
    ]


def test_missing_cells_are_not_items():
    assert sent([["NA", None, float("nan"), np.float32("nan"), pd.NA, pd.NaT]]) == [("NA",)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("bread", "rows must be a list"),
        (["bread", "tea"], "A row must be a list"),
        ([np.str_("bread")], "A row must be a list"),
        ([b"bread"], "A row must be a list"),
        ([7], "A row must be a list"),
        ([[1.0]], "type float"),
        ([[1, True]], "type bool"),
        ([[b"tea"]], "type bytes"),
        ([[["tea"]]], "type list"),
        ([["a\udcffb"]], "surrogate"),
        ([["\udcc3\udca9"]], "surrogate"),
        ([[1, "\ud800"]], "surrogate"),
        (pl.DataFrame({"item": ["tea"]}), "use load"),
    ],
)
def test_bad_rows_are_explained(rows, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        values.flatten(rows)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"rows": np.array([[0, 1], [1, 1]])}, "one-hot.*load"),
        ({"rows": [[0, 1, 0], [1, 1, 0]]}, "one-hot.*load"),
        ({"rows": [["tea"], {"fig": 1, "oat": 0}]}, r"rows\[1\].*attributes.*load"),
        ({"rows": [["tea"], ["tea", 1.5]]}, r"rows\[1\]: An item"),
        ({"ids": ["a", 1.5]}, r"ids\[1\]"),
        ({"customers": [None, b"c"]}, r"customers\[1\]"),
        ({"customers": ["c"]}, "2 rows but 1 customers"),
        ({"times": [None, datetime.min.replace(tzinfo=timezone(timedelta(hours=14)))]}, "9999"),
        ({"times": [None, np.datetime64("586600-01-01")]}, r"times\[1\].*9999"),
        ({"times": np.array(["2025-01-01", "586600-01-01"], "M8[D]")}, r"times\[1\].*9999"),
        ({"attributes": {"city": ["a", "b"]}}, "a dict for each row"),
        ({"attributes": [{}]}, "2 rows but 1 attributes"),
        ({"attributes": [{}, "Oslo"]}, r"attributes\[1\] must be a dict"),
        ({"attributes": [{"a": 1}, {"a": "x"}]}, r"text in attributes\[1\].*number in"),
        ({"attributes": [{}, {"a": ["x"]}]}, r"attributes\[1\]\['a'\]"),
        ({"attributes": [{}, {"a": float("inf")}]}, "finite"),
        ({"attributes": [{}, {"a": 2**53 + 1}]}, "as text"),
    ],
)
def test_a_bad_insert_names_the_cause_and_the_row(scripted, arguments, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        scripted.insert(**{"rows": [["tea"], ["jam"]]} | arguments)


@pytest.mark.parametrize(
    "rows", [[[0, 1], [0, 1]], [[0], [1]], [{"fig": 2}], [dict.fromkeys("ab")]]
)
def test_rows_that_only_look_like_a_matrix_are_items(rows):
    assert values.transactions(rows).names == [str(item) for row in rows for item in row]


def test_every_kind_of_time_is_the_same_instant():
    instant = datetime(2025, 3, 1, tzinfo=UTC)
    eastern = instant.astimezone(timezone(timedelta(hours=-5)))
    kinds = [eastern, datetime(2025, 3, 1), date(2025, 3, 1), np.datetime64("2025-03-01T00", "ns")]
    for times in (kinds, pd.Series([eastern]), np.array(["2025-03-01"], "datetime64[D]")):
        assert set(values.microseconds(times)) == {instant.timestamp() * 10**6}
    assert set(values.microseconds([None, pd.NaT, np.datetime64("NaT", "s")])) == {NO_TIME}
    assert values.timestamp(eastern).ToDatetime(UTC) == instant


@pytest.mark.parametrize("time", ["2025-03-01", 1740787200, pd.NaT])
def test_other_values_are_not_times(time):
    with pytest.raises(InvalidArgumentError, match="time"):
        values.timestamp(time)


@pytest.mark.parametrize(
    ("message", "allowed", "named_apart"),
    [
        (pb.QueryBatchRequest, options.QueryOptions, {"itemsets", "counts_only"}),
        (pb.MineMISRequest, options.MineOptions, set()),
        (pb.MineRulesRequest, options.RuleOptions, set()),
        (pb.DiscoverRequest, options.DiscoverOptions, {"k", "by"}),
        (pb.SuggestRequest, options.SuggestOptions, {"baskets", "k"}),
        (pb.ExportRequest, options.ExportOptions, set()),
        (pb.CompareRequest, options.CompareOptions, {"k", "by"}),
    ],
)
def test_every_field_of_the_schema_is_an_option(message, allowed, named_apart):
    fields = set()
    for field in message.DESCRIPTOR.fields:
        if field.name not in {"dataset", "packed", "allow_stale", *named_apart}:
            is_group = field.message_type and field.name not in {"versus", "among"}
            fields |= set(field.message_type.fields_by_name if is_group else [field.name])
    assert fields - {"since_ago", "until_ago"} == allowed.__optional_keys__ - {"scope"}


@pytest.mark.parametrize("allow_stale", [False, True])
def test_a_dataset_may_allow_stale_reads(script, allow_stale):
    script.steps |= {"QueryBatch": [pb.QueryBatchResponse()], "Suggest": [pb.SuggestResponse()]}
    script.steps |= {"Discover": [[pb.DiscoverResponse()]], "Export": [[pb.ExportResponse()]]}
    with connect(script.address, "token") as client:
        shop = client.dataset("shop", allow_stale=allow_stale)
        shop.query([]), shop.suggest([]), shop.discover(), shop.export()
    sent = [script.requests[method][0] for method in ("QueryBatch", "Suggest", "Discover")]
    assert [request.allow_stale for request in sent] == [allow_stale] * 3


def test_options_fill_their_fields():
    request = options.fill(
        pb.MineRulesRequest(),
        item_min_count={7: np.int64(2)},
        within=("a", 1),
        by="log10_p",
        correction="none",
        min_leverage=0,
        limit=None,
    )
    assert request == pb.MineRulesRequest(
        thresholds={"item_min_count": {"7": 2}},
        scope={"within": ["a", "1"]},
        by="MEASURE_LOG10_P",
        test={"correction": "CORRECTION_NONE"},
        filter={"min_leverage": 0},
    )


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"min_suport": 0.1}, "no option 'min_suport'.*min_support"),
        ({"min_count": -1}, "min_count must be a positive integer"),
        ({"min_count": 0.5}, "min_count must be a positive integer"),
        ({"min_support": "1%"}, "min_support must be a number"),
        ({"limit": 0}, "limit must be a positive integer"),
        ({"kind": "open"}, "one of 'all', 'closed'"),
        ({"containing": "bread"}, "containing must be a list"),
        ({"item_min_count": {"tea": 0.5}}, "dict from item to a positive integer"),
    ],
)
def test_bad_options_are_explained(scripted, option, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        scripted.mine(**option)
