"""A caller's scope as the wire's conditions, and a comparison's conditions as scopes."""

import math
import reprlib
import sys
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from cotally._wire import values
from cotally.errors import InvalidArgumentError
from cotally.scopes import Range, Scope
from cotally.v1 import types_pb2 as pb


def add(scope: pb.Scope, keyword: str, value: Any) -> None:
    """Narrows the scope by one of the keywords of `Scope`."""
    if keyword in ("within", "without"):
        getattr(scope, keyword).extend(values.texts(value, keyword))
    elif keyword == "zone":
        if scope.zone not in ("", zone := str(value)):
            raise InvalidArgumentError(f"zone is both {scope.zone!r} and {zone!r}. Give one.")
        scope.zone = zone
    elif keyword in ("since", "until"):
        _add_time(scope, keyword, value)
    elif not isinstance(value, Mapping):
        raise InvalidArgumentError(
            f'{keyword} must be a dict, such as {{"country": "FR"}}, but got {reprlib.repr(value)}.'
        )
    else:
        for name, choices in value.items():
            attribute = values.text(name, "An attribute's name")
            (_require if keyword == "where" else _forbid)(scope, attribute, _listed(choices))


def as_scope(condition: pb.Condition) -> Scope:
    if condition.item:
        return Scope(within=[condition.item])
    if condition.values:
        return Scope(where={condition.attribute: list(condition.values)})
    bounds = (values.optional(condition, bound) for bound in ("at_least", "below"))
    return Scope(where={condition.attribute: Range(*bounds)})


def _add_time(scope: pb.Scope, keyword: str, value: Any) -> None:
    if scope.HasField(keyword) or scope.HasField(ago := f"{keyword}_ago"):  # type: ignore[arg-type]
        raise InvalidArgumentError(f"{keyword} is given twice, once in `scope`. Give one.")
    if not isinstance(value, timedelta):
        getattr(scope, keyword).CopyFrom(values.timestamp(value, keyword))
    elif value < timedelta(0):
        raise InvalidArgumentError(
            f"{keyword} counts back from now, so it can't be negative. Give it as {-value!r}."
        )
    else:
        getattr(scope, ago).CopyFrom(values.duration(value, keyword))


def _listed(choices: object) -> list[Any]:
    is_one = isinstance(choices, str | bytes | Mapping) or not isinstance(choices, Iterable)
    return [choices] if is_one else list(choices)  # type: ignore[call-overload]


def _forbid(scope: pb.Scope, attribute: str, choices: list[Any]) -> None:
    if texts := [_text(attribute, each) for each in choices if not isinstance(each, Range)]:
        scope.where_not.add(attribute=attribute, values=texts)
    for each in choices:
        if isinstance(each, Range):
            scope.where_not.append(_between(attribute, *_bounds(attribute, each)))


def _require(scope: pb.Scope, attribute: str, choices: list[Any]) -> None:
    if not choices:
        raise InvalidArgumentError(
            f"where gives {attribute!r} an empty list, which no transaction can match. List a "
            "value, or leave the attribute out to allow any."
        )
    if not any(isinstance(each, Range) for each in choices):
        scope.where.add(attribute=attribute, values=[_text(attribute, each) for each in choices])
        return
    # A condition has one range. Any of several is the span of them all, less the gaps.
    (start, end), *others = sorted(_bounds(attribute, each) for each in choices)
    for next_start, next_end in others:
        if end < next_start:
            scope.where_not.append(_between(attribute, end, next_start))
        end = max(end, next_end)
    scope.where.append(_between(attribute, start, end))


def _between(attribute: str, start: float, end: float) -> pb.Condition:
    condition = pb.Condition(attribute=attribute)
    if end < math.inf:
        condition.below = end
    if start > -math.inf or end == math.inf:  # a condition needs one bound at least
        condition.at_least = max(start, -sys.float_info.max)
    return condition


def _bounds(attribute: str, choice: object) -> tuple[float, float]:
    """A single number is the range that holds only itself."""
    if not isinstance(choice, Range):
        number = values.number(choice, f"Beside a Range, a value of {attribute!r}")
        return number, math.nextafter(number, math.inf)
    start, end = (
        side if bound is None or bound == side else values.number(bound, "A Range's bound")
        for bound, side in ((choice.start, -math.inf), (choice.end, math.inf))
    )
    if start > end:
        raise InvalidArgumentError(
            f"The range of {attribute!r} starts at {start:g}, after its end at {end:g}. For one "
            f"that wraps around, list two: [Range({start:g}, None), Range(None, {end:g})]."
        )
    return start, end


def _text(attribute: str, value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, str | int | np.integer):
        return values.text(value)
    number = values.number(value, f"A value of {attribute!r} that is not text")
    return np.format_float_positional(number + 0.0, trim="-")
