"""A result's way out: a short table or every row on stdout, and a page if one is asked for."""

import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from cotally.cli import terminal
from cotally.cli.rankings import Ranking
from cotally.cli.sections import Decorator, Given, Section, option_name, stack
from cotally.cli.sources import Source
from cotally.report.findings import Findings
from cotally.report.page import PAGE_ROWS, render_page
from cotally.report.views import ASSOCIATIONS, COUNTS
from cotally.results import Result
from cotally.scopes import Scope

TABLE_ROWS = 20
_SCOPE = Scope.__optional_keys__
_LARGEST_TESTED = 12  # on a page of counts, since a test costs a step for every subset

section = Section("output", "Output")


def format_option(*formats: str) -> Decorator:
    """The first format is the default."""
    choice = click.Choice(formats)
    return section.option("--format", "", type=choice, default=formats[0], show_default=True)


def _page_path(path: Path) -> Path:
    """Checked before the work is done."""
    if not path.parent.is_dir():
        raise click.BadParameter(f"There is no folder {path.parent}.")
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"That would overwrite {path}. Give a name that ends in .html.")
    return path


top_option = section.option(
    "--top", f"Rows in the table.  [default: {TABLE_ROWS}]", type=click.IntRange(1), metavar="N"
)
_html_option = section.option(
    "--html",
    "Also write a report that works offline.",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="OUT",
    then=_page_path,
)


def options(*more_formats: str) -> Decorator:
    return stack(format_option("table", "csv", "jsonl", *more_formats), top_option, _html_option)


class Answer(NamedTuple):
    parts: Iterable[Result[Any]]  # at least one
    ranking: Ranking
    if_empty: str
    if_truncated: str = "--limit left out the rest."


@dataclass(frozen=True)
class Output:
    format: str
    top: int | None = None
    html: Path | None = None

    def __post_init__(self) -> None:
        if self.top and self.format != "table":
            raise click.UsageError(f"--top is for the table. --format {self.format} has every row.")

    def show(self, answer: Answer, source: Source, request: Given) -> None:
        top = (self.top or TABLE_ROWS) if self.format == "table" else 0
        best, total = self._consume(answer, keep=max(top, PAGE_ROWS if self.html else 0))
        findings = best.findings(top, answer.ranking.order, total)
        is_empty_scope = bool(findings.nothing_to_ask())
        if findings.best and not is_empty_scope:
            terminal.show(terminal.findings_table(findings))
        terminal.note(findings.summary())
        if 0 < len(findings.best) < total and not is_empty_scope:
            page_hint = "" if self.html else " For a report, add --html report.html."
            terminal.note(f"See more with --top N, or all with --format csv.{page_hint}")
        if not (total or is_empty_scope):
            terminal.note(answer.if_empty)
        if best.truncated:
            terminal.note(answer.if_truncated)
        terminal.note_unknown(source.dataset, best.unknown_items)
        if self.html:
            findings = best.findings(PAGE_ROWS, answer.ranking.order, total)
            if findings.view is COUNTS:
                findings = _tested(findings, source, request)
            scope = findings.question.scope  # a page about a part of the data says so in its title
            title = f"{source.label} ({scope})" if scope else source.label
            page = render_page(findings, title, _provenance(source, request, best))
            self.html.write_text(page, encoding="utf-8")
            terminal.note(f"Wrote {self.html}.")

    def _consume(self, answer: Answer, keep: int) -> tuple[Result[Any], int]:
        """Writes each part as it comes, and holds only the best rows and the number of all."""
        best: list[Result[Any]] = []
        total = 0
        with terminal.working("Searching", shown=self.format == "table" or piped()) as status:
            for part in answer.parts:
                if self.format != "table":
                    from cotally.cli import formats  # a table has no need of pyarrow

                    formats.write(part.to_arrow(), self.format, header=not best)
                total += len(part)
                status(f"{total:,} found")
                if keep and part.groups:  # an owed row folds under its owner, and takes no place
                    keep = max(keep, total)
                leaders = answer.ranking.best(part, keep) if keep else part[:0]
                best = [answer.ranking.best(Result.concatenate([*best, leaders]), keep)]
        return best[0], total


def piped() -> bool:
    """If not, rows that are being written show the progress, and a spinner would garble them."""
    return not sys.stdout.isatty()


def _tested(findings: Findings, source: Source, request: Given) -> Findings:
    """Adds what a page needs beside counts: what was expected, and a verdict."""
    itemsets = [row["items"] for row in findings.best if len(row["items"]) <= _LARGEST_TESTED]
    scope = {name: request[name] for name in _SCOPE if name in request}
    verdicts = {row.items: asdict(row) for row in source.dataset.query(itemsets, **scope)}
    best = [verdicts.get(row["items"], row) for row in findings.best]
    return replace(findings, view=ASSOCIATIONS._replace(title=findings.view.title), best=best)


def _provenance(source: Source, request: Given, result: Result[Any]) -> dict[str, str]:
    """Only the question, and not the command line, whose paths and addresses are private."""
    facts = {
        "Data": (source.reading or f"Revision {result.revision} of the dataset.").replace("\n", ""),
        "Command": f"cotally {click.get_current_context().info_name}",
    }
    for name, value in request.items():
        if value != {} and name not in {*_SCOPE - {"zone"}, "versus"}:
            facts[option_name(name)] = _setting(value)
    return facts


def _setting(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(value)
        case dict():
            return f"given for {len(value):,} of the items"
    return str(value)
