"""The calls' keyword options, and how they fill a request.

Each option has the name of its field in the schema, which documents it. None means unset. The
server checks their ranges.
"""

import reprlib
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Literal, TypedDict, TypeVar

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from cotally._columns.itemlists import Item
from cotally._wire import conditions, values
from cotally.errors import InvalidArgumentError
from cotally.scopes import Scope

Request = TypeVar("Request", bound=Message)

Correction = Literal["layered", "bonferroni", "none"]
Kind = Literal["all", "closed", "maximal", "generators"]
Measure = Literal["leverage", "lift", "confidence", "conviction", "count", "log10_p"]


class Scoped(Scope, total=False):
    scope: Scope | None  # a transaction must meet it, and the other keywords too


class Adjustment(TypedDict, total=False):
    adjust: bool | None
    adjust_for: Iterable[str] | None


class Test(Adjustment, total=False):
    alpha: float | None
    correction: Correction | None
    family_size: int | None


class Thresholds(TypedDict, total=False):
    min_support: float | None
    min_count: int | None
    beta: float | None
    # A Mapping's key type is invariant, so Item would turn away a dict[str, float].
    item_min_support: Mapping[Any, float] | None
    item_min_count: Mapping[Any, int] | None


class Constraints(TypedDict, total=False):
    min_size: int | None
    max_size: int | None
    containing: Iterable[Item] | None
    excluding: Iterable[Item] | None


class RuleFilter(TypedDict, total=False):
    min_confidence: float | None
    min_lift: float | None
    min_leverage: float | None
    min_conviction: float | None
    max_log10_p: float | None
    significant_only: bool | None
    real_only: bool | None
    antecedent_containing: Iterable[Item] | None
    antecedent_excluding: Iterable[Item] | None
    consequent_containing: Iterable[Item] | None
    consequent_excluding: Iterable[Item] | None
    max_consequent_size: int | None
    keep_redundant: bool | None


class TestOptions(Test, Scoped, total=False):
    negative: bool | None


class QueryOptions(TestOptions, total=False):
    subsets: bool | None


class MineOptions(Thresholds, Constraints, Scoped, total=False):
    kind: Kind | None
    limit: int | None


class RuleOptions(Thresholds, Constraints, RuleFilter, Test, Scoped, total=False):
    limit: int | None
    by: Measure | None


class DiscoverOptions(Constraints, Adjustment, Scoped, total=False):
    alpha: float | None
    negative: bool | None


class CompareOptions(Adjustment, Scoped, total=False):
    versus: Scope | None
    alpha: float | None
    max_size: int | None
    negative: bool | None
    attributes: Iterable[str] | None
    excluding: Iterable[Item] | None


class SuggestOptions(Adjustment, Scoped, total=False):
    alpha: float | None
    min_confidence: float | None
    max_because: int | None
    excluding: Iterable[Item] | None
    among: Iterable[Item] | None
    real_only: bool | None


class ExportOptions(Scoped, total=False):
    containing: Iterable[Item] | None
    limit: int | None


# On the wire a zero in these means "the default", which is not what a caller who writes 0 means.
_AT_LEAST_ONE = {
    "buckets",
    "family_size",
    "limit",
    "max_because",
    "max_consequent_size",
    "max_transactions",
}


def checked(options: Mapping[str, Any], allowed: Any, what: str = "This call") -> Mapping[str, Any]:
    """Python doesn't hold `**options` to their TypedDict, so a typo would go unseen."""
    for name in options.keys() - allowed.__optional_keys__:
        known = ", ".join(sorted(allowed.__optional_keys__))
        raise InvalidArgumentError(f"{what} has no option {name!r}. It takes: {known}.")
    return options


def fill(request: Request, **options: Any) -> Request:
    """Sets the field that each option names, in the request or in one of its groups of settings."""
    for name, value in options.items():
        if value is None:
            continue
        if name in Scoped.__optional_keys__ or name == "versus":
            _narrow(request, name, value)
            continue
        group, field = _fields(request.DESCRIPTOR)[name]
        try:
            _set(getattr(request, group) if group else request, field, value)
        except InvalidArgumentError:
            raise
        except (TypeError, ValueError, OverflowError):
            raise InvalidArgumentError(
                f"{name} must be {_expected(field)}, but it is {reprlib.repr(value)}."
            ) from None
    return request


def _narrow(request: Any, name: str, value: Any) -> None:
    if name in Scope.__optional_keys__:
        name, value = "scope", {name: value}
    elif not isinstance(value, Mapping):
        raise InvalidArgumentError(
            f'{name} must be a Scope, such as cotally.Scope(where={{"country": "FR"}}), but got '
            f"{reprlib.repr(value)}."
        )
    for keyword, setting in checked(value, Scope, "A Scope").items():
        if setting is not None:
            conditions.add(getattr(request, name), keyword, setting)


@cache
def _fields(request: Descriptor) -> dict[str, tuple[str | None, FieldDescriptor]]:
    fields: dict[str, tuple[str | None, FieldDescriptor]] = {}
    for group in request.fields:
        if group.message_type and not group.is_repeated:
            fields |= {field.name: (group.name, field) for field in group.message_type.fields}
    return fields | {field.name: (None, field) for field in request.fields}


def _set(message: Message, field: FieldDescriptor, value: Any) -> None:
    name = field.name
    if field.enum_type:
        setattr(message, name, list(_choices(field)).index(value) + 1)
    elif field.message_type and not field.is_repeated:
        getattr(message, name).SetInParent()
        getattr(message, name).items.extend(values.texts(value, name))
    elif field.message_type:
        getattr(message, name).update({values.text(item): v for item, v in dict(value).items()})
    elif field.is_repeated:
        getattr(message, name).extend(values.texts(value, name))
        if name == "attributes" and not getattr(message, name):  # on the wire, that means all
            raise InvalidArgumentError(
                "attributes is empty. List one, or leave out attributes with `excluding`."
            )
    elif name in _AT_LEAST_ONE and value == 0:
        raise ValueError
    else:
        setattr(message, name, value)


def _choices(field: FieldDescriptor) -> list[str]:
    """The enum's values from number 1, as `closed` for KIND_CLOSED."""
    assert field.enum_type
    return [value.name.partition("_")[2].lower() for value in field.enum_type.values][1:]


def _expected(field: FieldDescriptor) -> str:
    if field.enum_type:
        return "one of " + ", ".join(map(repr, _choices(field)))
    if field.message_type:
        return f"a dict from item to {_expected(field.message_type.fields_by_name['value'])}"
    kinds = {field.TYPE_DOUBLE: "a number", field.TYPE_BOOL: "a bool", field.TYPE_STRING: "text"}
    bits = 32 if field.type == field.TYPE_UINT32 else 64
    return kinds.get(field.type, f"a positive integer below 2**{bits}")
