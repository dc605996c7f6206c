"""What a result answers, as far as its wording depends on it."""

import math
import sys
from datetime import timedelta
from typing import Any, NamedTuple, Self

from cotally.v1.types_pb2 import Condition, Scope

_UNITS = {"d": 86400, "h": 3600, "m": 60}


class Question(NamedTuple):
    scope: str = ""  # in words, such as "Country=France; in the last 15m"
    versus: str = ""
    is_period: bool = False  # the scope is nothing but a span of time
    negative: bool = False
    adjust_for: tuple[str, ...] = ()

    @classmethod
    def of(cls, request: Any) -> Self:
        """From the request of any read."""
        scope: Scope = getattr(request, "scope", Scope())
        return cls(
            _in_words(scope),
            _in_words(getattr(request, "versus", Scope())),
            bool(_period(scope)) and _in_words(scope) == _period(scope),
            getattr(request, "negative", False),
            tuple(request.adjustment.adjust_for) if hasattr(request, "adjustment") else (),
        )


def _in_words(scope: Scope) -> str:
    parts = [
        *map(_condition, scope.where),
        *(f"not {_condition(condition)}" for condition in scope.where_not),
        scope.within and f"within {', '.join(scope.within)}",
        scope.without and f"without {', '.join(scope.without)}",
        _period(scope),
    ]
    return "; ".join(part for part in parts if isinstance(part, str) and part)


def _condition(condition: Condition) -> str:
    name = condition.attribute
    if condition.values:
        return f"{name}={','.join(condition.values)}"
    if not condition.HasField("at_least"):
        return name + _bound(condition.below, "<", "<=")
    if not condition.HasField("below"):
        is_open = condition.at_least == -sys.float_info.max
        return f"any {name}" if is_open else name + _bound(condition.at_least, ">=", ">")
    return f"{name}{_bound(condition.at_least, '>=', '>')} and {_bound(condition.below, '<', '<=')}"


def _bound(number: float, sign: str, sign_just_below: str) -> str:
    """`>10` reaches the server as at least the next float after 10."""
    below = math.nextafter(number, -math.inf)
    if len(repr(below)) < len(repr(number)) - 2:
        sign, number = sign_just_below, below
    return sign + repr(number).removesuffix(".0")


def _period(scope: Scope) -> str:
    start, end = scope.WhichOneof("start"), scope.WhichOneof("end")
    if start == "since_ago" and not end:
        return f"in the last {_age(scope.since_ago.ToTimedelta())}"
    words = (("since", start), ("before", end))
    return " and ".join(f"{word} {_moment(getattr(scope, at))}" for word, at in words if at)


def _moment(time: Any) -> str:
    if hasattr(time, "ToTimedelta"):
        return f"{_age(time.ToTimedelta())} ago"
    text = str(time.ToDatetime())
    return text.removesuffix(" 00:00:00") if text.endswith(" 00:00:00") else f"{text} UTC"


def _age(age: timedelta) -> str:
    seconds = age.total_seconds()
    whole = (f"{seconds // size:.0f}{unit}" for unit, size in _UNITS.items() if not seconds % size)
    return next(whole, f"{seconds:g}s")
