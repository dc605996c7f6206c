"""A result that stays live, as a table that redraws or as a line of JSON for each update."""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import click
from rich.console import Group
from rich.live import Live
from rich.text import Text

import cotally
from cotally.cli import formats, questions, rankings, scopes, servers, syntax, terminal
from cotally.cli.output import TABLE_ROWS, section, top_option
from cotally.cli.questions import WHOLE, question
from cotally.cli.sections import Command, Given, refuse
from cotally.options import CompareOptions, DiscoverOptions, MineOptions, TestOptions
from cotally.report.findings import Findings

_CHANGES = ("entered", "left", "changed")
_LINES_AROUND_ROWS = 6
_MINING = MineOptions.__optional_keys__ | {"thresholds"}


@click.command(cls=Command)
@servers.dataset_option
@questions.rows("itemset")
@question.flag("--discover", "Follow the strongest real itemsets.")
@question.flag("--compare", "Follow what sets the scope apart.")
@question.option("--k", "How many to --discover or --compare.", **WHOLE)
@questions.strongest_by
@questions.attributes
@question.option(
    "--interval",
    "The least time between two searches or two slides of a scope.  [default: 1s]",
    type=syntax.age,
    metavar="AGE",
)
@questions.mining
@scopes.options
@scopes.versus_options
@questions.itemset_test
@section.option(
    "--format",
    "[default: table on a terminal, jsonl otherwise]",
    type=click.Choice(["table", "jsonl"]),
)
@top_option
@section.option("--updates", "Stop after this many.", type=click.IntRange(1), metavar="N")
@servers.options
def watch(name: str, request: Given, output: Given, server: Given) -> None:
    """Follow frequent itemsets, given ones, a discovery or a comparison, until Ctrl-C.

    \b
      cotally watch --dataset shop --min-support 0.01
      cotally watch --dataset shop --itemset bread,butter
      cotally watch --dataset events --compare --since 15m --versus-since 75m
    """
    method, ranking = _kind(request)
    request = questions.keywords(request)
    if method == "watch_compare":
        scopes.require_first_group(request)
    with servers.open_dataset(name, server) as dataset, getattr(dataset, method)(**request) as live:
        terminal.note_unknown(dataset, live.current.unknown_items)
        updates: Iterator[cotally.Update[Any]] = islice(live, output.get("updates"))
        if output.get("format", "table" if sys.stdout.isatty() else "jsonl") == "jsonl":
            for update in updates:
                formats.emit(_json_line(update))
            return
        console = terminal.console()
        with Live(console=console, auto_refresh=False) as screen:
            for update in updates:
                rows = output.get("top") or min(TABLE_ROWS, console.height - _LINES_AROUND_ROWS)
                best = ranking.best(live.current, max(rows, 1))
                findings = best.findings(len(best), ranking.order, len(live.current))
                if console.is_interactive:
                    screen.update(_frame(findings, update), refresh=True)
                else:
                    console.print(_frame(findings, update))


def _kind(request: Given) -> tuple[str, rankings.Ranking]:
    """The dataset's method for what was asked. It takes the options that chose it."""
    search = {"k", "by"}
    if request.pop("compare", False):
        method, ranking, misfit = "watch_compare", rankings.of_compare(request), "--compare"
        allowed = CompareOptions.__optional_keys__ | search | scopes.VERSUS
    elif request.pop("discover", False):
        method, ranking, misfit = "watch_discover", rankings.of_discover(request), "--discover"
        allowed = DiscoverOptions.__optional_keys__ | search
    elif request.keys() & {"itemset", "itemsets"}:
        request["itemsets"] = questions.pop_rows(request, "itemset")
        method, ranking, misfit = "watch", rankings.of_query(request), "--itemset"
        allowed = TestOptions.__optional_keys__ | {"itemsets", "counts_only"}
    else:
        method, ranking, misfit = "watch", rankings.BY_COUNT, ""
        allowed = _MINING
    unfit = request.keys() - allowed - {"interval"}
    refuse(unfit & _MINING, f"is for mining, and doesn't go with {misfit}")
    refuse(
        unfit, f"doesn't go with {misfit}" if misfit else "needs --itemset, --discover or --compare"
    )
    return method, ranking


def _frame(findings: Findings, update: "cotally.Update[Any]") -> Group:
    table = terminal.findings_table(findings)
    key = "conditions" if update.groups else "items"
    entered = set(update.entered.column(key)) if len(update.entered) < findings.total else ()
    for line, row in zip(table.rows, findings.folded_rows(), strict=True):
        if row.get(key) in entered:
            line.style = "green"
    changes = ", ".join(f"{len(getattr(update, change)):,} {change}" for change in _CHANGES)
    more = " See more with --top N." if len(findings.best) < findings.total else ""
    return Group(table, Text(f"{findings.summary()}{more}\nRevision {update.revision}: {changes}."))


def _json_line(update: "cotally.Update[Any]") -> bytes:
    state = {key: value for key, value in vars(update).items() if key not in (*_CHANGES, "groups")}
    if groups := update.groups:
        state["groups"] = {
            "transactions": groups.transactions,
            "versus_transactions": groups.versus_transactions,
        }
    line = json.dumps(state).removesuffix("}").encode()
    for change in _CHANGES:
        rows = formats.json_objects(getattr(update, change).to_arrow())
        line += b', "%s": [%s]' % (change.encode(), formats.joined(rows, ", "))
    return line + b"}\n"
