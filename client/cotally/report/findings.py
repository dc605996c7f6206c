"""The best rows of a result, with the columns that the terminal and the page show of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cotally._text.phrases import counted
from cotally.report import wording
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
    "The count if the two sides had nothing to do with each other. An itemset is split into "
    "the two sides that explain it best.",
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
    "How often chance alone would give a count so far from the expected one (Fisher's exact test).",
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
    verdict: Callable[[Row], str]


ASSOCIATIONS = View(
    "What goes together",
    "itemset",
    (ITEMS, COUNT, _PAGE_SUPPORT, EXPECTED, LIFT, LEVERAGE, P_VALUE, VERDICT),
    sides=lambda row: [row["items"]],
    real=lambda row: row.get("productive", False),
    verdict=lambda row: wording.itemset_verdict(row, negative=False),
)
AVOIDANCES = ASSOCIATIONS._replace(
    title="What stays apart", verdict=lambda row: wording.itemset_verdict(row, negative=True)
)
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
    real=lambda row: row["significant"],
    verdict=lambda row: "real" if row["significant"] else "could be chance",
)
SUGGESTIONS = View(
    "What to add",
    "suggestion",
    (
        Column("item", "Add", str, numeric=False),
        Column("because", "Because of", together, numeric=False),
        COUNT,
        EXPECTED,
        replace(CONFIDENCE, meaning="How often the item comes with the evidence for it."),
        LIFT,
        P_VALUE,
    ),
    sides=lambda row: [row["because"], [row["item"]]],
    real=lambda row: True,
    verdict=lambda row: "real",
)


@dataclass(frozen=True)
class Findings:
    view: View
    best: Sequence[Row]
    order: str  # what `best` is sorted by, such as "highest lift first"
    total: int  # rows in the whole result
    transactions: int

    def rows(self) -> list[Row]:
        """The best rows, with the fields that are derived for display."""
        return [
            {
                **row,
                "expected": wording.expected_count(row, self.transactions),
                "verdict": self.view.verdict(row),
            }
            for row in self.best
        ]

    def summary(self) -> str:
        rows = counted(self.total, self.view.noun)
        if 0 < len(self.best) < self.total:
            rows = f"{len(self.best):,} of {rows}"
        found = f"{rows} from {counted(self.transactions, 'transaction')}"
        return f"{found}, {self.order}." if len(self.best) > 1 else f"{found}."
