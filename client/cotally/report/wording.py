"""Names, numbers and verdicts in plain words."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from cotally.report.question import Question

Row = Mapping[str, Any]
"""A row of a result, under the Python field names."""

OWED = "  ↳ "
# The page's scripts word their verdicts from these too.
VERDICTS = {
    "real": "real",
    "avoiding": "avoid each other",
    "confirmed": "{}, confirmed",
    "implied": "{}; one part implies the rest",
    "real_but_owed": "real, but owed to {}",
    "owed": "owed to {}",
    "larger_set": "a larger set",
    "large_baskets": "large baskets",
    "small_baskets": "small baskets",
    "attributes": "its attributes",
    "customers": "a few customers",
    "shorter_rule": "a shorter rule",
    "explained": "explained by {}, and {}",
    "untested": "not tested",
    "single": "a single item",
    "never": "never together",
    "chance": "could be chance",
    "far_above": "far above chance",
    "far_below": "far below chance",
    "not_shown": "not shown to be real",
    "popular": "popular",
}

_LONGEST_GROUP_NAME = 40
# A count is far from chance, on the side that was not tested, if it is this rare and this far off.
RARE, FAR = 0.001, 5

# Control codes, line separators, the overrides that reverse text, and undecodable bytes.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with its control codes spelled out, in the escapes that JSON uses too."""
    return UNPRINTABLE.sub(lambda code: f"\\u{ord(code[0]):04x}", text)


def together(items: Iterable[str]) -> str:
    return " + ".join(items)


def amount(value: float) -> str:
    """About three significant digits, and never fewer than the whole part."""
    if math.isinf(value):
        return "∞"
    return f"{value:,.0f}" if abs(value) >= 99.95 or value == 0 else f"{value:#.3g}"


def percent(fraction: float) -> str:
    return f"{amount(100 * fraction)}%"


def p_value(log10_p: float) -> str:
    """Works from the logarithm, since p itself is often too small for a float."""
    if log10_p >= -3:
        return f"{10**log10_p:.2g}"
    exponent = math.floor(log10_p)
    mantissa, carry = f"{10 ** (log10_p - exponent):.0e}".split("e")
    return f"{mantissa}e{exponent + int(carry)}"


def adjusted(row: Row) -> Row:
    """The row with its adjusted measures, where it has them, in place of the plain ones."""
    measures = {name: row.get(f"adjusted_{name}") for name in ("lift", "leverage", "log10_p")}
    return {**row, **{name: value for name, value in measures.items() if value is not None}}


def expected_count(row: Row, transactions: int) -> float | None:
    """The count that independence would give: for an itemset, the most that any split explains."""
    if not (lift := row.get("lift")):
        # Items that never meet have a lift of 0 in the negative test, which leaves leverage.
        return None if lift is None else -float(row["leverage"]) * transactions
    return float(row["count"] / lift)


def itemset_verdict(row: Row, question: Question) -> str:
    if "real" not in row:
        return VERDICTS["untested"]
    if len(row["items"]) == 1:
        return VERDICTS["single"]
    if not row["real"]:
        return _explanation(row, question) or _why_not_productive(row, question)
    if row.get("self_sufficient") is False:
        owners = " and to ".join(map(together, row["owed_to"]))
        return VERDICTS["real_but_owed"].format(owners or VERDICTS["larger_set"])
    real = VERDICTS["avoiding" if question.negative else "real"]
    if row.get("confirmed"):
        real = VERDICTS["confirmed"].format(real)
    return VERDICTS["implied"].format(real) if row["redundant"] and not question.negative else real


def rule_verdict(row: Row, question: Question) -> str:
    if row["real"]:
        return VERDICTS["real"]
    return _explanation(row, question) or _near_or_far(row, question)


def suggestion_verdict(row: Row, question: Question) -> str:
    return VERDICTS["real" if row["real"] else "not_shown" if row["because"] else "popular"]


def difference_verdict(row: Row, question: Question) -> str:
    owners = " and to ".join(map(", ".join, row["owed_to"]))
    return VERDICTS["owed"].format(owners) if owners else VERDICTS["real"]


def groups(question: Question) -> tuple[str, str]:
    """What a comparison's two groups are, where that is more than all the others."""
    if question.negative:
        return question.versus or f"not {question.scope}", question.scope
    return question.scope, question.versus


def answer(row: Row, question: Question) -> str:
    """A difference as a sentence."""
    conditions = ", ".join(row["conditions"])
    if "owner" in row:
        return OWED + conditions
    group = groups(question)[0]
    if not group or len(group) > _LONGEST_GROUP_NAME or (question.negative and question.versus):
        group = "in the first group"
    support = percent(row["support"])
    if question.is_period:
        share = f"{support} of those {group}, against {percent(row['versus_support'])} of the rest"
    else:
        rates = f"{percent(row['rate'])} are {group}, against {percent(row['baseline_rate'])}"
        share = f"{rates} overall; {support} of all {group}"
    owed = f" ({difference_verdict(row, question)})" if row["owed_to"] else ""
    return f"{conditions}: {share}{owed}"


def _explanation(row: Row, question: Question) -> str | None:
    if not (cause := row["explained_by"]):
        return None
    if cause == "basket_size":
        cause = "small_baskets" if question.negative else "large_baskets"
    names = " and ".join(question.adjust_for) if cause == "attributes" else ""
    return VERDICTS["owed"].format(names or VERDICTS[cause])


def _why_not_productive(row: Row, question: Question) -> str:
    if not row["weakest_split"]:
        return VERDICTS["never"]
    if len(row["items"]) == 2:
        return _near_or_far(row, question)
    larger, smaller = sorted(row["weakest_split"], key=len, reverse=True)
    return VERDICTS["explained"].format(together(larger), together(smaller))


def _near_or_far(row: Row, question: Question) -> str:
    """The test is one-sided, so it fails for a count far on the other side too."""
    further = -math.expm1(row["log10_p"] * math.log(10))  # the chance of one further that way
    shortfall = row["count"] / row["lift"] - row["count"] if row["lift"] else 0
    if further < RARE and (-shortfall if question.negative else shortfall) >= FAR:
        return VERDICTS["far_above" if question.negative else "far_below"]
    return VERDICTS["chance"]
