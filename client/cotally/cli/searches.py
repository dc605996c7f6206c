"""The questions that a file or a dataset can be asked."""

from collections.abc import Callable, Iterator
from typing import Any, get_args

import click

from cotally.cli import questions, rankings, scopes, sources
from cotally.cli.output import Answer, Output
from cotally.cli.output import options as output_options
from cotally.cli.questions import FRACTION, WHOLE, question
from cotally.cli.sections import Command, Given, stack
from cotally.cli.syntax import ITEMS
from cotally.options import Measure
from cotally.results import Result

_answered = stack(scopes.options, output_options("spmf"), sources.options)


def _later(call: Callable[[], Result[Any]]) -> Iterator[Result[Any]]:
    """A result of one part, asked for once its progress can be shown."""
    yield call()


@click.command(cls=Command)
@question.option("--k", "How many itemsets.  [default: 100]", **WHOLE)
@questions.strongest_by
@questions.alpha
@questions.adjustment
@questions.negative
@questions.constraints
@_answered
def discover(request: Given, output: Given, **where: Any) -> None:
    """Find the strongest itemsets that chance doesn't explain. No threshold is needed.

    \b
      cotally discover orders.csv --html report.html
    """
    out, request = Output(**output), questions.keywords(request)
    with sources.open_source(request, **where) as source:
        answer = Answer(
            _later(lambda: source.dataset.discover(**request)),
            rankings.of_discover(request),
            if_empty="Nothing stands out from chance. More transactions may show something.",
            if_truncated="A larger --k may find more.",
        )
        out.show(answer, source, request)


@click.command(cls=Command)
@scopes.options
@scopes.versus_options
@question.option("--k", "How many differences.  [default: 100]", **WHOLE)
@questions.strongest_by
@question.option("--max-size", "The most conditions in one.  [default: 4]", **WHOLE)
@questions.attributes
@question.option("--excluding", "Items and attributes to leave out.", **ITEMS)
@question.flag("--negative", "Swap the two groups.")
@questions.alpha
@questions.adjustment
@output_options()
@sources.options
def compare(request: Given, output: Given, **where: Any) -> None:
    """Find what sets the transactions in a scope apart from the others.

    \b
      cotally compare titanic.csv --where Survived=1
      cotally compare --dataset events --since 15m --versus-since 75m
    """
    out, request = Output(**output), questions.keywords(request)
    scopes.require_first_group(request)
    with sources.open_source(request, events=True, **where) as source:
        answer = Answer(
            _later(lambda: source.dataset.compare(**request)),
            rankings.of_compare(request),
            if_empty="The two groups differ by no more than chance explains.",
            if_truncated="A larger --k may find more.",
        )
        out.show(answer, source, request)


@click.command(cls=Command)
@questions.rows("itemset")
@question.flag("--subsets", "Show their productive, non-redundant subsets in their place.")
@questions.itemset_test
@_answered
def query(request: Given, output: Given, **where: Any) -> None:
    """Test whether the items of each itemset occur together by more than chance.

    \b
      cotally query orders.csv --itemset bread,butter --itemset bread,butter,milk
    """
    out, request = Output(**output), questions.keywords(request)
    itemsets = questions.pop_rows(request, "itemset")

    def ask() -> Result[Any]:
        result = source.dataset.query(itemsets, **request)
        return result if result.subsets is None else result.subsets

    with sources.open_source(request, **where) as source:
        answer = Answer(_later(ask), rankings.of_query(request), if_empty="No subset stands out.")
        out.show(answer, source, request)


@click.command(cls=Command)
@questions.rows("basket")
@question.option("--k", "The most items for each basket.  [default: 10]", **WHOLE)
@question.option("--excluding", "Never these items, such as those out of stock.", **ITEMS)
@question.option("--among", "Only these items.", **ITEMS)
@question.flag("--real-only", "Only items with real evidence, so that a list may be short.")
@question.option(
    "--min-confidence", "The least worth suggesting.  [default: 0, or 0.05 if real]", **FRACTION
)
@question.option(
    "--max-because", "The most items in the evidence.  [default: 1, or 2 if real]", **WHOLE
)
@questions.alpha
@questions.adjustment
@_answered
def suggest(request: Given, output: Given, **where: Any) -> None:
    """Find the items most worth adding to a basket, each with the evidence for it.

    \b
      cotally suggest orders.csv --basket bread,butter
    """
    out, request = Output(**output), questions.keywords(request)
    baskets = questions.pop_rows(request, "basket")
    order = "by basket, then best first" if len(baskets) > 1 else "best first"
    with sources.open_source(request, **where) as source:
        answer = Answer(
            _later(lambda: source.dataset.suggest_many(baskets, **request)),
            rankings.as_given(order),
            if_empty="No item is left to suggest. Try fewer conditions.",
        )
        out.show(answer, source, request)


@click.command(cls=Command)
@questions.mining
@_answered
def mine(request: Given, output: Given, **where: Any) -> None:
    """Find the frequent itemsets, under one threshold or one for each item.

    \b
      cotally mine orders.csv --min-support 0.01 --beta 0.5 --format csv
    """
    out, request = Output(**output), questions.keywords(request)
    with sources.open_source(request, **where) as source:
        answer = Answer(
            source.dataset.mine_in_parts(**request),
            rankings.BY_COUNT,
            if_empty="Try a lower threshold, or fewer conditions.",
        )
        out.show(answer, source, request)


@click.command(cls=Command)
@question.option("--limit", "Only the best rules.", **WHOLE)
@question.option(
    "--by",
    f"What makes a rule best: {', '.join(get_args(Measure))}.  [default: leverage]",
    type=click.Choice(get_args(Measure)),
    metavar="MEASURE",
)
@questions.thresholds
@questions.rule_filter
@questions.test
@questions.constraints
@_answered
def rules(request: Given, output: Given, **where: Any) -> None:
    """Find association rules among the frequent itemsets.

    \b
      cotally rules orders.csv --min-support 0.01 --min-confidence 0.5 --by lift
    """
    out, request = Output(**output), questions.keywords(request)
    with sources.open_source(request, **where) as source:
        answer = Answer(
            source.dataset.rules_in_parts(**request),
            rankings.by_measure(request.get("by", "leverage")),
            if_empty="Try a lower threshold or --min-confidence, or fewer conditions.",
        )
        out.show(answer, source, request)
