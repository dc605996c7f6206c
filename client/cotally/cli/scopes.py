"""The options that choose transactions, and the client's scope that they add up to."""

from collections import defaultdict
from functools import reduce
from operator import and_
from typing import Any

import click

from cotally.cli import syntax
from cotally.cli.sections import Decorator, Given, Section, option_name, stack
from cotally.scopes import Range

_CONDITIONS: dict[str, Any] = {"type": syntax.condition, "metavar": "CONDITION", "multiple": True}
_TIME: dict[str, Any] = {"type": syntax.time_or_age, "metavar": "TIME"}
_OPTIONS = {
    "where": ("Such as Country=France,Germany or 'total>=10'. May be repeated.", _CONDITIONS),
    "where_not": ("Not those that meet this. May be repeated.", _CONDITIONS),
    "since": ("From this time, or this long ago: 2024-03-01, or 15m.", _TIME),
    "until": ("Before this time, or this long ago.", _TIME),
    "within": ("Those with all of these items.", syntax.ITEMS),
    "without": ("Those with none of these items.", syntax.ITEMS),
}
VERSUS = {f"versus_{name}" for name in _OPTIONS}


def _options(section: Section, prefix: str) -> list[Decorator]:
    return [
        section.option(option_name(prefix + name), help, **settings)
        for name, (help, settings) in _OPTIONS.items()
    ]


_scope = Section("request", "Scope (which transactions to use)")
options = stack(
    *_options(_scope, ""),
    _scope.option("--zone", "Of time.hour, time.weekday and time.month.  [default: UTC]"),
)
versus_options = stack(
    *_options(Section("request", "To compare with (by default, all the others)"), "versus_")
)


def keywords(request: Given) -> Given:
    """The request, with the options of its scopes as the client takes them."""
    request = dict(request)
    versus = {name.removeprefix("versus_"): request.pop(name) for name in VERSUS & request.keys()}
    if versus:
        request["versus"] = _with_conditions(versus) | {"zone": request.get("zone")}
    return _with_conditions(request)


def require_first_group(request: Given) -> None:
    if not request.keys() & _OPTIONS.keys():
        raise click.UsageError(
            "Say which transactions to explain, such as with --where status=error or --since 15m."
        )


def attributes_named(request: Given) -> list[str]:
    """Those that a file must be read with, to answer these keywords."""
    names = [*request.get("adjust_for", ()), *request.get("attributes", ())]
    for scope in (request, request.get("versus", {})):
        names += [*scope.get("where", ()), *scope.get("where_not", ())]
    return list(dict.fromkeys(names))


def needs_times(request: Given) -> bool:
    is_timed = {"since", "until"} & {*request, *request.get("versus", ())}
    return bool(is_timed) or any(name.startswith("time.") for name in attributes_named(request))


def _with_conditions(given: Given) -> Given:
    required: dict[str, list[Any]] = defaultdict(list)
    forbidden: dict[str, list[Any]] = defaultdict(list)
    for option in ("where", "where_not"):
        for attribute, choices, is_negated in given.pop(option, ()):
            if is_negated == (option == "where_not"):
                required[attribute].append(choices)
            else:
                forbidden[attribute] += [choices] if isinstance(choices, Range) else choices
    where = {attribute: _all_of(attribute, each) for attribute, each in required.items()}
    conditions = {"where": where, "where_not": dict(forbidden)}
    return given | {option: chosen for option, chosen in conditions.items() if chosen}


def _all_of(attribute: str, choices: list[Any]) -> object:
    if len(choices) == 1:
        return choices[0]
    if not all(isinstance(each, Range) for each in choices):
        raise click.UsageError(
            f"{attribute!r} is in several conditions, which must all hold. For any of several "
            f"values, list them in one: {attribute}=a,b."
        )
    both: Range = reduce(and_, choices)
    if both.start is not None and both.end is not None and both.start >= both.end:
        raise click.UsageError(f"No number meets all the conditions on {attribute!r}.")
    return both
