"""The best rows of a result, as the terminal, the page and a result's repr show them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from cotally._text.phrases import counted
from cotally.records import Groups
from cotally.report import wording
from cotally.report.question import Question
from cotally.report.views import Column, View
from cotally.report.wording import Row

_MOST_OWED_SHOWN = 3


@dataclass(frozen=True)
class Findings:
    view: View
    best: Sequence[Row]
    order: str  # what `best` is sorted by, such as "highest lift first"
    total: int  # rows in the whole result
    transactions: int
    question: Question = field(default_factory=Question)
    groups: Groups | None = None
    truncated: bool = False  # the result itself has only the best rows

    def rows(self) -> list[Row]:
        """The best rows with adjusted measures, and the fields that are derived for display."""
        return [
            {
                **row,
                "expected": wording.expected_count(row, self.transactions),
                "verdict": self.view.verdict(row, self.question),
                **({"answer": wording.answer(row, self.question)} if self.groups else {}),
            }
            for row in map(wording.adjusted, self.best)
        ]

    def folded_rows(self) -> list[Row]:
        """As `rows`, with all but the first few that are owed to each owner as one line."""
        runs: list[list[Row]] = []
        for row in self.rows():
            if "owner" not in row:
                runs.append([])
            runs[-1].append(row)
        for run in runs:
            if len(run) > _MOST_OWED_SHOWN + 2:
                more = f"{wording.OWED}and {len(run) - _MOST_OWED_SHOWN - 1} more"
                run[_MOST_OWED_SHOWN + 1 :] = [{"answer": more, "owner": run[-1]["owner"]}]
        return [row for run in runs for row in run]

    def narrow_columns(self) -> list[Column]:
        return [column for column in self.view.columns if not column.page_only]

    def nothing_to_ask(self) -> str | None:
        """Says so if there were no transactions to answer from."""
        question = self.question
        if self.groups:
            sizes = [self.groups.transactions, self.groups.versus_transactions]
            in_scope, others = sizes[::-1] if question.negative else sizes
        else:
            in_scope, others = self.transactions, 1
        if not in_scope:
            if not question.scope:
                return "The dataset holds no transactions."
            return f"No transaction matches the scope ({question.scope})."
        if not others:
            among = f" ({question.versus})" if question.versus else ""
            return f"Every transaction{among} is in the scope, so there is none to compare with."
        return None

    def summary(self) -> str:
        if nothing := self.nothing_to_ask():
            return nothing
        rows = counted(self.total, self.view.noun)
        if 0 < len(self.best) < self.total:
            rows = f"{len(self.best):,} of {rows}"
        source = self.between() or f"from {counted(self.transactions, 'transaction')}"
        order = f", {self.order}" if self.order and len(self.best) > 1 else ""
        return f"{rows} {source}{order}."

    def between(self) -> str | None:
        """A comparison's two groups."""
        if not self.groups:
            return None
        first, second = (f" ({name})" * bool(name) for name in wording.groups(self.question))
        return (
            f"between {counted(self.groups.transactions, 'transaction')}{first} and "
            f"{counted(self.groups.versus_transactions, 'other')}{second}"
        )


def under_owners(rows: Sequence[Row], size: int) -> list[Row]:
    """The first differences that aren't owed, each followed by those that are owed to it.

    Those have its conditions as `owner`. One that is owed to an owed row goes under the same owner.
    """
    by_conditions = {row["conditions"]: row for row in rows}

    def root(row: Row) -> Row:
        seen = {row["conditions"]}
        while owners := [o for o in row["owed_to"] if o in by_conditions and o not in seen]:
            seen.add(owners[0])
            row = by_conditions[owners[0]]
        return row

    owed, leaders = defaultdict(list), []
    for row in rows:
        if (owner := root(row)) is row or root(owner) is not owner:
            leaders.append(row)
        else:
            owed[owner["conditions"]].append({**row, "owner": owner["conditions"]})
    return [row for leader in leaders[:size] for row in (leader, *owed[leader["conditions"]])]
