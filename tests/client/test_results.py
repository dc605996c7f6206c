import pickle
from dataclasses import asdict
from math import nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotally import (
    Difference,
    Discovery,
    Itemset,
    Result,
    Rule,
    Suggestion,
    Transaction,
    Verdict,
)
from cotally._wire import replies, values
from cotally.v1 import service_pb2 as pb
from cotally.v1.columns_pb2 import Table
from tests.client.tables import table, texts

itemsets = st.lists(st.sampled_from(["a", "b", "B", "é", "10", "9"]), min_size=1, unique=True)
messages = st.lists(st.lists(st.tuples(itemsets, st.integers(0, 8))), min_size=1, max_size=4)


def mined(parts):
    def message(rows):
        packed = table(items=[items for items, _ in rows], count=[count for _, count in rows])
        return pb.MineMISResponse(state={"transactions": 8}, packed=packed)

    result = Result.concatenate([replies.result(Itemset, message(rows)) for rows in parts])
    return result, [Itemset(tuple(sorted(i)), n, n / 8) for rows in parts for i, n in rows]


def verdicts():
    packed = table(
        count=[2, 4, 2],
        log10_p=[-3.0, 0.0, -1.0],
        log10_alpha=[-2.0, -1.0, -2.0],
        productive=[True, False, False],
        redundant=[False, False, True],
        lift=[2.0, nan, 1.5],
        leverage=[0.25, nan, 0.125],
        weakest_split=[0b1001, 0, 0b001],
    )
    asked = values.flatten([["c", "a", "a", "b"], ["<b>\x1b"], ["z", "z", "y"]]).pack()
    reply = pb.QueryBatchResponse(state={"transactions": 8}, packed=packed)
    return replies.result(Verdict, reply, asked=asked)


@given(messages, st.data())
def test_a_result_acts_as_the_list_of_its_rows(parts, data):
    result, rows = mined(parts)
    assert len(result) == len(rows)
    assert list(pickle.loads(pickle.dumps(result))) == rows
    some = data.draw(st.slices(len(rows) + 2))
    assert list(result[some]) == rows[some]
    assert [result[i] for i in range(-len(rows), len(rows))] == rows * 2
    assert list(result.take(result.column("count") > 3)) == [r for r in rows if r.count > 3]
    assert list(result.sorted("items")) == sorted(rows, key=lambda row: row.items)
    assert list(result.sorted("count", descending=True)) == sorted(rows, key=lambda r: -r.count)
    with pytest.raises(IndexError):
        result[len(rows)]


@given(messages)
def test_frames_hold_the_rows(parts):
    result, rows = mined(parts)
    assert result.to_pandas().to_dict("records") == list(map(asdict, rows))
    as_lists = [asdict(row) | {"items": list(row.items)} for row in rows]
    assert result.to_polars().to_dicts() == result.to_arrow().to_pylist() == as_lists


def test_a_verdict_has_the_items_as_asked_without_repeats():
    assert [(row.items, row.weakest_split, row.lift) for row in verdicts()] == [
        (("c", "a", "b"), (("c", "b"), ("a",)), 2.0),
        (("<b>\x1b",), None, None),
        (("z", "y"), (("z",), ("y",)), 1.5),
    ]


def test_a_split_follows_its_items_when_they_are_sorted():
    numbers = {key: [1.0] for key in ["log10_p", "log10_alpha", "lift", "leverage"]}
    flags = {key: [True] for key in ["productive", "redundant", "self_sufficient"]}
    packed = table(items=[["c", "a", "b"]], count=[1], weakest_split=[0b101], **numbers, **flags)
    (row,) = replies.result(Discovery, pb.DiscoverResponse(packed=packed))
    assert (row.items, row.weakest_split) == (("a", "b", "c"), (("a",), ("b", "c")))


def test_a_column_that_is_left_out_is_absent_in_every_row():
    packed = table(items=[["a", "b"], ["c"]], count=[3, 2])
    row = replies.result(Discovery, pb.DiscoverResponse(packed=packed))[1]
    assert (row.real, row.adjusted_lift, row.explained_by, row.owed_to) == (False, None, None, ())


def test_the_attributes_of_all_parts_are_one_column():
    def part(**columns):
        packed = table(items=[["a"], ["b"]])
        packed.columns["time"].times = bytes(16)
        packed.columns["attributes"].attributes.MergeFrom(Table(columns=columns))
        return replies.result(Transaction, pb.ExportResponse(packed=packed))

    total = table(total=[nan, 2.5]).columns["total"]
    result = Result.concatenate(
        [part(), part(city={"texts": texts(["Oslo", ""])}), part(total=total)]
    )
    expected = [{}, {}, {"city": "Oslo"}, {}, {}, {"total": 2.5}]
    assert [row.attributes for row in result] == list(result.to_pandas()["attributes"]) == expected
    assert [row.attributes for row in result.take([5, 2])] == [expected[5], expected[2]]
    assert result.to_polars()["attributes"][2] == {"city": "Oslo", "total": None}
    assert len(set(result)) == 4


def test_absent_values_are_null_and_sort_last():
    result = verdicts()
    assert result.to_polars().to_dicts() == result.to_arrow().to_pylist()
    assert result.to_polars().select("lift", "weakest_split").rows()[:2] == [
        (2.0, {"left": ["c", "b"], "right": ["a"]}),
        (None, None),
    ]
    assert result.to_pandas()["lift"].isna().tolist() == [False, True, False]
    assert [row.lift for row in result.sorted("lift")] == [1.5, 2.0, None]
    assert [row.lift for row in result.sorted("lift", descending=True)] == [2.0, 1.5, None]


@pytest.mark.parametrize(
    "row_type", [Itemset, Difference, Discovery, Rule, Suggestion, Transaction]
)
def test_an_empty_result_still_has_its_columns(row_type):
    result = replies.result(row_type, pb.CompareResponse(), pb.CompareRequest())
    fields = list(row_type.__dataclass_fields__)
    assert list(result) == []
    assert list(result.to_pandas()) == result.to_polars().columns == fields
    assert result.to_arrow().column_names == fields
    assert repr(result).startswith("The dataset holds no transactions.")


def test_names_stay_text_on_display():
    assert "\x1b" not in repr(verdicts())
    assert "explained by c + b, and a" in repr(verdicts())
    assert "<b>" not in verdicts()._repr_html_()
    assert "&lt;b&gt;" in verdicts()._repr_html_()
