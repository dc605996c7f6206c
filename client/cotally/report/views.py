"""The columns that a person is shown of each kind of result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cotally import records
from cotally.report import wording
from cotally.report.question import Question
from cotally.report.wording import Row, amount, p_value, percent, printable, together


@dataclass(frozen=True)
class Column:
    field: str
    heading: str
    show: Callable[[Any], str]
    meaning: str = ""
    numeric: bool = True
    page_only: bool = False  # a terminal has no room for it

    def text(self, row: Row) -> str:
        value = row.get(self.field)
        return "" if value is None else printable(self.show(value))


ITEMS = Column("items", "Itemset", together, numeric=False)
COUNT = Column("count", "Count", "{:,}".format, "Transactions that hold all of the items.")
SUPPORT = Column("support", "Support", percent, "The count, as a share of all transactions.")
EXPECTED = Column(
    "expected",
    "Expected",
    amount,
    "The count if the two sides had nothing to do with each other, allowing for the sizes of "
    "the baskets. An itemset is split into the two sides that explain it best.",
)
LIFT = Column("lift", "Lift", lambda lift: f"{amount(lift)}×", "Count divided by expected count.")
LEVERAGE = Column(
    "leverage",
    "Leverage",
    percent,
    "Count minus expected count, as a share of all transactions.",
    page_only=True,
)
CONFIDENCE = Column(
    "confidence",
    "Confidence",
    percent,
    "Of the transactions with the first side, the share that hold the second too.",
)
CONVICTION = Column(
    "conviction",
    "Conviction",
    amount,
    "How many times as often the rule would fail if its sides were unrelated.",
    page_only=True,
)
P_VALUE = Column(
    "log10_p",
    "p",
    p_value,
    "How often chance alone would give a count so far from the expected one, allowing for the "
    "sizes of the baskets and for repeat customers.",
)
VERDICT = Column(
    "verdict",
    "Verdict",
    str,
    "Real means that p passes the significance level, which is by default lowered to allow for "
    "the many combinations that could be tried. It doesn't say that one item causes another.",
    numeric=False,
)
_PAGE_SUPPORT = replace(SUPPORT, page_only=True)


class View(NamedTuple):
    """How one kind of result is shown."""

    title: str
    noun: str
    columns: Sequence[Column]
    sides: Callable[
        [Row], Sequence[Sequence[str]]
    ]  # one for an itemset, "if" and "then" for a rule
    real: Callable[[Row], bool]
    verdict: Callable[[Row, Question], str]


ASSOCIATIONS = View(
    "What goes together",
    "itemset",
    (ITEMS, COUNT, _PAGE_SUPPORT, EXPECTED, LIFT, LEVERAGE, P_VALUE, VERDICT),
    sides=lambda row: [row["items"]],
    real=lambda row: row.get("real", False),
    verdict=wording.itemset_verdict,
)
AVOIDANCES = ASSOCIATIONS._replace(title="What stays apart")
COUNTS = ASSOCIATIONS._replace(title="Frequent itemsets", columns=(ITEMS, COUNT, SUPPORT))
RULES = View(
    "Association rules",
    "rule",
    (
        Column("antecedent", "If", together, numeric=False),
        Column("consequent", "Then", together, numeric=False),
        COUNT,
        replace(EXPECTED, page_only=True),
        CONFIDENCE,
        LIFT,
        LEVERAGE,
        CONVICTION,
        P_VALUE,
        VERDICT,
    ),
    sides=lambda row: [row["antecedent"], row["consequent"]],
    real=lambda row: row["real"],
    verdict=wording.rule_verdict,
)
SUGGESTIONS = View(
    "What to add",
    "suggestion",
    (
        Column("item", "Add", str, numeric=False),
        Column("because", "Because of", together, numeric=False),
        COUNT,
        replace(EXPECTED, meaning="The count if the item and its evidence were unrelated."),
        replace(CONFIDENCE, meaning="How often the item comes with the evidence for it."),
        LIFT,
        replace(P_VALUE, meaning="Fisher's exact test of the item against its evidence."),
        VERDICT,
    ),
    sides=lambda row: [row["because"], [row["item"]]],
    real=lambda row: row["real"],
    verdict=wording.suggestion_verdict,
)
BASKET = Column("basket", "Basket", str, "Its place in the list, from 0.")
SUGGESTIONS_BY_BASKET = SUGGESTIONS._replace(columns=(BASKET, *SUGGESTIONS.columns))
DIFFERENCES = View(
    "What sets them apart",
    "difference",
    (
        Column(
            "answer",
            "Difference",
            str,
            "Conditions that the first group meets more often than the second. An indented one "
            "is owed to the one above: it no longer stands out once that is set aside.",
            numeric=False,
        ),
        replace(COUNT, meaning="The first group's transactions that meet the conditions."),
        Column("versus_count", "Others", "{:,}".format, "The second group's that meet them."),
        replace(EXPECTED, meaning="The count if the groups were alike.", page_only=True),
        LIFT,
        LEVERAGE,
        P_VALUE,
    ),
    sides=lambda row: [row["conditions"]],
    real=lambda row: "owner" not in row and not row["owed_to"],
    verdict=wording.difference_verdict,
)


def view_of(row_type: type, question: Question) -> View | None:
    """None for rows that hold no test, and so are shown field by field."""
    if issubclass(row_type, records.Verdict):
        return AVOIDANCES if question.negative else ASSOCIATIONS
    views: dict[type, View] = {
        records.Rule: RULES,
        records.Suggestion: SUGGESTIONS,
        records.Difference: DIFFERENCES,
    }
    return views.get(row_type)
