"""A result as a person reads it, from replies that are written out here."""

import re
from datetime import timedelta
from math import log10
from string import ascii_uppercase

import pytest
from scipy.stats import hypergeom

from cotally import Range, Scope
from cotally.v1 import service_pb2 as pb
from cotally.v1 import types_pb2 as types
from tests.client.tables import table

STATE = {"transactions": 1000}


def lines(result):
    return [re.split(r"\s{2,}", line.strip()) for line in repr(result).splitlines()[2:]]


@pytest.fixture
def pair(script, scripted):
    """The cells shown for a pair with these fields."""

    def pair(options=None, **fields):
        row = {"count": 60, "lift": 3.0, "leverage": 0.04, "log10_p": -9.0, "weakest_split": 1}
        packed = table(**{name: [value] for name, value in (row | fields).items()})
        script.steps["QueryBatch"] = [pb.QueryBatchResponse(state=STATE, packed=packed)]
        return lines(scripted.query([["a", "b"]], **options or {}))[0]

    return pair


def test_the_measures_shown_are_the_adjusted_ones(pair):
    shown = pair(productive=True, real=True, adjusted_lift=2.0, adjusted_log10_p=-5.0)
    assert shown == ["a + b", "60", "30.0", "2.00×", "1e-5", "real"]


@pytest.mark.parametrize(
    ("cause", "options", "verdict"),
    [
        (types.EXPLANATION_BASKET_SIZE, {}, "owed to large baskets"),
        (types.EXPLANATION_BASKET_SIZE, {"negative": True}, "owed to small baskets"),
        (types.EXPLANATION_CUSTOMERS, {}, "owed to a few customers"),
        (types.EXPLANATION_ATTRIBUTES, {"adjust_for": ["Country"]}, "owed to Country"),
    ],
)
def test_the_verdict_names_what_explains_a_pair(pair, cause, options, verdict):
    assert pair(options, productive=True, explained_by=cause)[-1] == verdict


@pytest.mark.parametrize(
    ("each", "count", "verdict"),
    [
        (300, 85, "could be chance"),
        (300, 50, "far below chance"),
        (900, 800, "far below chance"),
        (999, 998, "could be chance"),
        (20, 1, "could be chance"),
    ],
)
def test_a_pair_far_below_chance(pair, each, count, verdict):
    log10_p = log10(hypergeom.sf(count - 1, 1000, each, each))
    assert pair(count=count, lift=count * 1000 / each**2, log10_p=log10_p)[-1] == verdict


def comparison(script, owners):
    """A difference for each entry, whose one-letter conditions are owed to the others listed."""
    numbers = {"count": 41, "versus_count": 92, "support": 0.41, "versus_support": 0.102}
    numbers |= {"rate": 0.309, "baseline_rate": 0.1, "lift": 3.09, "adjusted_log10_p": -8.0}
    packed = table(
        conditions=list(map(list, owners)),
        owed_to=list(owners.values()),
        **{name: [value] * len(owners) for name, value in numbers.items()},
    )
    conditions = {
        "a": {"attribute": "ms", "at_least": 5},
        "b": {"attribute": "ms", "below": 9},
        "c": {"attribute": "os", "values": ["ios"]},
        "d": {"item": "tea"},
    }
    groups = {"transactions": 100, "versus_transactions": 900, "conditions": conditions}
    script.steps["Compare"] = [[pb.CompareResponse(state=STATE, packed=packed, groups=groups)]]


def test_a_comparison_reads_as_an_answer_with_owed_rows_under_their_owner(script, scripted):
    owed_to_abc = dict.fromkeys(["ab", "ac", "bc", "b", "c"], ("abc",))
    comparison(script, {"a": ("ab",), "d": (), "abc": (), **owed_to_abc})
    answer = "30.9% are status=error, against 10.0% overall; 41.0% of all status=error"
    assert [cells[0] for cells in lines(scripted.compare(where={"status": "error"}))] == [
        f"d: {answer}",
        f"a, b, c: {answer}",
        "↳ a",
        "↳ a, b",
        "↳ a, c",
        "↳ and 3 more",
    ]
    assert lines(scripted.compare(since=timedelta(minutes=15)))[0][0] == (
        "d: 41.0% of those in the last 15m, against 10.2% of the rest"
    )


def test_an_owner_is_shown_however_many_rows_outrank_it(script, scripted):
    comparison(script, {**dict.fromkeys(ascii_uppercase, ("a",)), "a": ()})
    shown = [cells[0][:13] for cells in lines(scripted.compare(within=["x"]))]
    assert shown == ["a: 30.9% are ", "↳ A", "↳ B", "↳ C", "↳ and 23 more"]


def test_a_differences_conditions_become_one_scope(script, scripted):
    comparison(script, {"abcd": ()})
    result = scripted.compare(within=["x"], zone="Asia/Tokyo")
    assert result.scope(result[0]) == Scope(
        within=["tea"], where={"ms": Range(5, 9), "os": ["ios"]}, zone="Asia/Tokyo"
    )
