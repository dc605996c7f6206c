"""The options that shape a request. They go to the client under the same names."""

import glob
from pathlib import Path
from typing import Any, get_args

import click

from cotally import reading
from cotally.cli import scopes
from cotally.cli.sections import Decorator, Given, Section, stack
from cotally.cli.syntax import ITEMS as ITEMS
from cotally.cli.syntax import ROWS
from cotally.options import Correction, Kind

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)
FRACTION: dict[str, Any] = {"type": float, "metavar": "FRACTION"}
NUMBER: dict[str, Any] = {"type": float, "metavar": "NUMBER"}
WHOLE: dict[str, Any] = {"type": int, "metavar": "N"}

question = Section("request", "Question")
_thresholds = Section("request", "Thresholds")
_items = Section("request", "Items")
_rules = Section("request", "Which rules")
_test = Section("request", "Test")


def transactions_file(text: str) -> str:
    """A file, a folder or a pattern."""
    if text != "-" and not Path(text).exists() and not glob.glob(text, recursive=True):  # noqa: PTH207
        raise click.BadParameter(f"Path {text!r} does not exist.")
    return text


def rows(noun: str) -> Decorator:
    """`--NOUN` for one list of items, and `--NOUNs` for a file of them."""
    return stack(
        question.option(f"--{noun}", "Items with commas between them. May be repeated.", **ROWS),
        question.option(f"--{noun}s", f"A file with one {noun} a line.", type=INPUT_FILE),
    )


def pop_rows(request: Given, noun: str) -> list[list[str]]:
    typed, file = request.pop(noun, ()), request.pop(f"{noun}s", None)
    if not (typed or file):
        raise click.UsageError(f"Give --{noun} bread,butter, or a file of them with --{noun}s.")
    return [*typed, *(reading.read_itemsets(file) if file else [])]


thresholds = stack(
    _thresholds.option("--min-support", "The least share of the transactions.", **FRACTION),
    _thresholds.option("--min-count", "The least number of transactions.", **WHOLE),
    _thresholds.option("--beta", "Ask this share of each item's own count, too.", **FRACTION),
    _thresholds.option(
        "--thresholds",
        "An item and its own threshold a line, as fractions or as counts. SPMF's MIS file fits.",
        type=INPUT_FILE,
    ),
)


def keywords(request: Given) -> Given:
    """The options as the client takes them."""
    request = scopes.keywords(request)
    if file := request.pop("thresholds", None):
        request["item_min_support"], request["item_min_count"] = reading.read_thresholds(file)
    return request


containing = _items.option("--containing", "Only results with all of these items.", **ITEMS)
constraints = stack(
    containing,
    _items.option("--excluding", "Only results with none of these items.", **ITEMS),
    _items.option("--min-size", "At least this many items.", **WHOLE),
    _items.option("--max-size", "At most this many items.", **WHOLE),
)
alpha = _test.option("--alpha", "The significance level.  [default: 0.05]", **FRACTION)
adjustment = stack(
    _test.option(
        "--adjust-for",
        "Compare only transactions that agree in these attributes.",
        **ITEMS | {"metavar": "ATTRIBUTES"},
    ),
    _test.flag(
        "--adjust/--no-adjust",
        "Whether to allow for basket size and repeat customers.  [default: adjust]",
    ),
)
negative = _test.flag("--negative", "Look for items that avoid each other.")
test = stack(
    alpha,
    _test.option(
        "--correction",
        "How the level is lowered for many tests.  [default: layered]",
        type=click.Choice(get_args(Correction)),
    ),
    _test.option("--family-size", "The number of tests that bonferroni divides by.", **WHOLE),
    adjustment,
)
itemset_test = stack(
    test, negative, _test.flag("--counts-only", "Skip the test, for itemsets of any size.")
)
strongest_by = question.option(
    "--by",
    "Leverage favours common results, and lift rare ones.  [default: leverage]",
    type=click.Choice(["leverage", "lift"]),
)
attributes = question.option(
    "--attributes",
    "Make conditions of only these, beside the items.  [default: all but time.*]",
    **ITEMS | {"metavar": "ATTRIBUTES"},
)
mining = stack(
    question.option("--kind", "Which itemsets.  [default: all]", type=click.Choice(get_args(Kind))),
    question.option("--limit", "Only the most frequent. Then no threshold is needed.", **WHOLE),
    thresholds,
    constraints,
)
rule_filter = stack(
    _rules.option("--min-confidence", "The least confidence.", **FRACTION),
    _rules.option("--min-lift", "The least lift.", **NUMBER),
    _rules.option("--min-leverage", "The least leverage.", **FRACTION),
    _rules.option("--min-conviction", "The least conviction.", **NUMBER),
    _rules.option("--max-log10-p", "The largest log10 of the p-value.", **NUMBER),
    _rules.flag("--real-only", "Only real rules."),
    _rules.flag("--significant-only", "Only rules that pass Fisher's test, real or not."),
    _rules.option("--antecedent-containing", 'The "if" side has all of these.', **ITEMS),
    _rules.option("--antecedent-excluding", 'The "if" side has none of these.', **ITEMS),
    _rules.option("--consequent-containing", 'The "then" side has all of these.', **ITEMS),
    _rules.option("--consequent-excluding", 'The "then" side has none of these.', **ITEMS),
    _rules.option("--max-consequent-size", 'Items on the "then" side.  [default: 1]', **WHOLE),
    _rules.flag("--keep-redundant", "Keep rules that are no more confident than a shorter one."),
)
