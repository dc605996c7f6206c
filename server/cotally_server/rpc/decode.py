"""Requests as plain values. A value out of range gets an error that names its field."""

import hashlib
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import Any, Literal, TypedDict, TypeVar
from zoneinfo import available_timezones

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message

from cotally.v1 import service_pb2 as pb
from cotally.v1 import types_pb2 as types
from cotally_server.arrays.cancel import Cancel
from cotally_server.dataset.values import (
    Adjustment,
    Moment,
    NamedCondition,
    NamedRows,
    NamedScope,
    Names,
)
from cotally_server.errors import InvalidArgumentError, LimitExceededError, quoted
from cotally_server.limits import DATASET_TRANSACTIONS, Limits
from cotally_server.mining.ranking import ANY_SIZE, Kind
from cotally_server.mining.rules import Bounds
from cotally_server.mining.thresholds import Thresholds, as_typed
from cotally_server.reads.compare import Comparison
from cotally_server.reads.discover import Discovery
from cotally_server.reads.mine_itemsets import Mining, NamedConstraints
from cotally_server.reads.mine_rules import RuleChoice
from cotally_server.reads.query_batch import Query
from cotally_server.rpc.decode_rows import decode_rows, decode_time
from cotally_server.stats.corrections import Correction, Significance
from cotally_server.writes import kinds as writes

_Choice = TypeVar("_Choice")
_WriteRequest = pb.InsertRequest | pb.DeleteRequest | pb.SetWindowRequest | pb.DropDatasetRequest

_EVERYTHING = NamedScope()
_zones = cache(available_timezones)

_KEY_BYTES = 255
_CONDITIONS_IN_A_SCOPE, _ATTRIBUTES_TO_ADJUST_FOR = 256, 8
_LONGEST_PAUSE = 366 * 86400
_NAMES_IN_AN_OPTION = 100_000
_LONGEST_AGE = 1000 * 366 * 86400 * 10**6
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_CORRECTIONS = {
    types.CORRECTION_UNSPECIFIED: Correction.LAYERED,
    types.CORRECTION_LAYERED: Correction.LAYERED,
    types.CORRECTION_BONFERRONI: Correction.BONFERRONI,
    types.CORRECTION_NONE: Correction.NONE,
}
_KINDS = {
    types.KIND_UNSPECIFIED: Kind.ALL,
    types.KIND_ALL: Kind.ALL,
    types.KIND_CLOSED: Kind.CLOSED,
    types.KIND_MAXIMAL: Kind.MAXIMAL,
    types.KIND_GENERATORS: Kind.GENERATORS,
}
_IS_FOLDED = {
    types.MATCHING_UNSPECIFIED: False,
    types.MATCHING_EXACT: False,
    types.MATCHING_FOLDED: True,
}
_ITEMSET_MEASURES = {
    types.MEASURE_UNSPECIFIED: "leverage",
    types.MEASURE_LEVERAGE: "leverage",
    types.MEASURE_LIFT: "lift",
}
_RULE_MEASURES = _ITEMSET_MEASURES | {
    types.MEASURE_CONFIDENCE: "confidence",
    types.MEASURE_CONVICTION: "conviction",
    types.MEASURE_COUNT: "count",
    types.MEASURE_LOG10_P: "log10_p",
}


class WriteFields(TypedDict):
    dataset: str
    request_id: str
    digest: bytes
    cancel: Cancel


def dataset_name(name: str) -> str:
    if _CONTROL.search(key(name, "dataset", required=True)):
        raise InvalidArgumentError(
            f"A dataset's name can't have control characters: {quoted(name)}."
        )
    return name


def key(text: str, field: str, required: bool = False) -> str:
    if len(text.encode()) > _KEY_BYTES or (required and not text):
        raise InvalidArgumentError(f"`{field}` must have {int(required)} to {_KEY_BYTES} bytes.")
    return text


def names(listed: Iterable[str]) -> Names:
    encoded = tuple(map(str.encode, listed))
    if len(encoded) > _NAMES_IN_AN_OPTION:
        raise InvalidArgumentError(f"An option may list at most {_NAMES_IN_AN_OPTION:,} items.")
    return encoded


def scope(message: types.Scope) -> NamedScope:
    if not message.ByteSize():
        return _EVERYTHING
    if max(len(message.where), len(message.where_not)) > _CONDITIONS_IN_A_SCOPE:
        raise InvalidArgumentError(f"A scope may have at most {_CONDITIONS_IN_A_SCOPE} conditions.")
    if message.zone and message.zone not in _zones():
        raise InvalidArgumentError(
            f"There is no time zone {quoted(message.zone)}. Give one such as 'Europe/Paris'."
        )
    return NamedScope(
        names(message.within),
        names(message.without),
        tuple(map(_condition, message.where)),
        tuple(map(_condition, message.where_not)),
        _moment(message, "start"),
        _moment(message, "end"),
        message.zone,
    )


def _condition(message: types.Condition) -> NamedCondition:
    bounds = {
        field: within(getattr(message, field), field, -sys.float_info.max, sys.float_info.max)
        for field in ("at_least", "below")
        if message.HasField(field)
    }
    has_test = bool(message.values or bounds)
    if bool(message.attribute.strip()) != has_test or has_test == bool(message.item):
        raise InvalidArgumentError(
            "A condition needs an `attribute` with `values` or a range, or else an `item`."
        )
    if not all(map(str.strip, message.values)):
        raise InvalidArgumentError(f"A value for {quoted(message.attribute)} is empty or blank.")
    attribute, item = message.attribute.encode(), message.item.encode()
    return NamedCondition(attribute, names(message.values), item=item, **bounds)


def _moment(message: types.Scope, end: Literal["start", "end"]) -> Moment | None:
    if not (field := message.WhichOneof(end)):
        return None
    value = getattr(message, field)
    if isinstance(value, Duration):
        return Moment(_microseconds(value, field, least=0), is_ago=True)
    return Moment(decode_time(value))


def _microseconds(duration: Duration, field: str, least: int) -> int:
    microseconds = duration.seconds * 10**6 + duration.nanos // 1000
    if not least <= microseconds <= _LONGEST_AGE:
        raise InvalidArgumentError(
            f"`{field}` must be at least {least / 10**6:g} s, and at most a thousand years."
        )
    return microseconds


def adjustment(message: types.Adjustment) -> Adjustment:
    adjust = message.adjust or not message.HasField("adjust")
    if message.adjust_for and not adjust:
        raise InvalidArgumentError("adjust_for can't go with adjust=False.")
    if len(message.adjust_for) > _ATTRIBUTES_TO_ADJUST_FOR or not all(
        map(str.strip, message.adjust_for)
    ):
        raise InvalidArgumentError(
            f"adjust_for takes the names of at most {_ATTRIBUTES_TO_ADJUST_FOR} attributes."
        )
    return Adjustment(adjust, names(message.adjust_for))


def interval(request: pb.WatchRequest) -> float:
    """In seconds."""
    if not request.HasField("interval"):
        return 1.0
    return min(_microseconds(request.interval, "interval", least=10**5) / 10**6, _LONGEST_PAUSE)


def write_fields(request: _WriteRequest, cancel: Cancel) -> WriteFields:
    digest = b""
    if key(request.request_id, "request_id"):
        hashed = hashlib.sha256(request.DESCRIPTOR.name.encode())
        hashed.update(request.SerializeToString(deterministic=True))
        digest = hashed.digest()
    name = dataset_name(request.dataset)
    return {"dataset": name, "request_id": request.request_id, "digest": digest, "cancel": cancel}


def is_folded(matching: types.Matching.ValueType) -> bool:
    return _choice(matching, _IS_FOLDED, "matching")


def delete(request: pb.DeleteRequest, limits: Limits, cancel: Cancel) -> writes.Write:
    fields = write_fields(request, cancel)
    packed = request.packed if request.HasField("packed") else None
    rows = decode_rows(request.transactions, packed, limits)
    if (
        sum(map(bool, (rows.rows.n, request.ids, request.customers, request.HasField("before"))))
        != 1
    ):
        raise InvalidArgumentError(
            "A delete needs exactly one of `transactions`, `ids`, `customers` and `before`. An "
            "empty list counts as none, so make no call when there is nothing to delete."
        )
    if request.HasField("limit") + request.all_occurrences > bool(rows.rows.n):
        raise InvalidArgumentError(
            "`limit` and `all_occurrences` go only with `transactions`, and not with each other."
        )
    if not all(request.customers):
        raise InvalidArgumentError("A customer is a non-empty string, but one is empty or missing.")
    if request.ids:
        if not all(request.ids):
            raise InvalidArgumentError("An id is a non-empty string, but one is empty.")
        return writes.DeleteIds(ids=request.ids[:], **fields)
    if request.customers:
        return writes.DeleteCustomers(customers=list(map(str.encode, request.customers)), **fields)
    if request.HasField("before"):
        return writes.DeleteBefore(time=decode_time(request.before), **fields)
    limit = DATASET_TRANSACTIONS if request.all_occurrences else positive(request, "limit") or 1
    return writes.DeleteRows(rows=rows, limit=min(limit, DATASET_TRANSACTIONS), **fields)


def set_window(request: pb.SetWindowRequest, cancel: Cancel) -> writes.SetWindow:
    window = request.window
    age = _microseconds(window.max_age, "max_age", least=1) if window.HasField("max_age") else 0
    return writes.SetWindow(
        max_transactions=min(window.max_transactions, DATASET_TRANSACTIONS),
        max_age=age,
        folded=is_folded(request.matching),
        **write_fields(request, cancel),
    )


def query(request: pb.QueryBatchRequest, limits: Limits) -> Query:
    itemsets = non_empty(batch(request, request.itemsets, limits))
    if request.subsets and (request.counts_only or request.negative):
        raise InvalidArgumentError("`subsets` can't go with `counts_only` or `negative`.")
    return Query(
        itemsets,
        significance(request.test),
        request.negative,
        request.subsets,
        request.counts_only,
        scope(request.scope),
        adjustment(request.adjustment),
    )


def non_empty(itemsets: NamedRows) -> NamedRows:
    if not itemsets.rows.shortest:
        position = itemsets.rows.sizes.argmin()
        raise InvalidArgumentError(f"An itemset needs an item, but the one at {position} is empty.")
    return itemsets


def batch(
    request: pb.QueryBatchRequest | pb.SuggestRequest,
    plain: Sequence[types.Itemset],
    limits: Limits,
) -> NamedRows:
    packed = request.packed if request.HasField("packed") else None
    named = decode_rows(plain, packed, limits, "max_batch_itemsets")
    if len(named.rows.items) > limits.max_transaction_items:
        try:
            limits.check("max_transaction_items", named.rows.longest)
        except LimitExceededError as error:
            row = named.rows.sizes.argmax()
            raise LimitExceededError(f"Row {row}, counting from 0: {error}") from None
    return named


def significance(test: types.Test) -> Significance:
    return Significance(
        alpha(test), _choice(test.correction, _CORRECTIONS, "correction"), test.family_size
    )


def mining(request: pb.MineMISRequest) -> Mining:
    limit = positive(request, "limit")
    return Mining(
        _thresholds(request.thresholds, optional=limit is not None),
        _constraints(request.constraints),
        _choice(request.kind, _KINDS, "kind"),
        limit,
        scope(request.scope),
    )


def rules(request: pb.MineRulesRequest) -> tuple[Mining, RuleChoice]:
    wanted, constraints = request.filter, _constraints(request.constraints)
    in_antecedent = names(wanted.antecedent_containing)
    in_consequent = names(wanted.consequent_containing)
    bounds = Bounds(
        within(wanted.min_lift, "min_lift", 0, math.inf),
        within(wanted.min_leverage, "min_leverage", -1, 1)
        if wanted.HasField("min_leverage")
        else -1,
        within(wanted.min_conviction, "min_conviction", 0, math.inf),
        within(wanted.max_log10_p, "max_log10_p", -math.inf, 0),
        wanted.significant_only,
        wanted.real_only,
    )
    choice = RuleChoice(
        bounds,
        significance(request.test),
        adjustment(request.adjustment),
        _choice(request.by, _RULE_MEASURES, "by"),
        within(wanted.min_confidence, "min_confidence", 0, 1),
        wanted.max_consequent_size or 1,
        wanted.keep_redundant,
        not_antecedent=names(wanted.antecedent_excluding) + in_consequent,
        not_consequent=names(wanted.consequent_excluding) + in_antecedent,
    )
    containing = constraints.containing + in_antecedent + in_consequent
    return Mining(
        _thresholds(request.thresholds, optional=False),
        constraints._replace(containing=containing),
        limit=positive(request, "limit"),
        scope=scope(request.scope),
    ), choice


def comparison(request: pb.CompareRequest) -> Comparison:
    first = scope(request.scope)
    if not any(first._replace(zone="")):
        raise InvalidArgumentError(
            "Say which transactions are the first group, with where, within, since or the like."
        )
    if not all(map(str.strip, (*request.attributes, *request.excluding))):
        raise InvalidArgumentError("A name in `attributes` or `excluding` is empty or blank.")
    return Comparison(
        first,
        scope(request.versus),
        positive(request, "k") or 100,
        _itemset_measure(request),
        alpha(request),
        positive(request, "max_size") or 4,
        request.negative,
        names(request.attributes),
        names(request.excluding),
        adjustment(request.adjustment),
    )


def _itemset_measure(request: pb.DiscoverRequest | pb.CompareRequest) -> str:
    if request.by not in _ITEMSET_MEASURES:
        raise InvalidArgumentError("This search ranks by leverage or by lift.")
    return _ITEMSET_MEASURES[request.by]


def discovery(request: pb.DiscoverRequest) -> Discovery:
    return Discovery(
        positive(request, "k") or 100,
        _itemset_measure(request),
        alpha(request),
        _constraints(request.constraints),
        request.negative,
        scope(request.scope),
        adjustment(request.adjustment),
    )


def _thresholds(message: types.Thresholds, optional: bool) -> Thresholds:
    if not message.ListFields() and not optional:
        raise InvalidArgumentError(
            "Give a threshold: min_support (a fraction of the transactions), min_count, beta or "
            "values by item. For itemsets, `limit` alone gives the most frequent."
        )
    by_item = [
        (name.encode(), _support(support, "item_min_support", "item_min_count"), 1)
        for name, support in message.item_min_support.items()
    ] + [(name.encode(), Fraction(0), count) for name, count in message.item_min_count.items()]
    if not all(count for *_, count in by_item):
        raise InvalidArgumentError("Each item_min_count must be at least 1.")
    has_support = message.HasField("min_support")
    return Thresholds(
        _support(message.min_support, "min_support", "min_count") if has_support else Fraction(0),
        positive(message, "min_count") or 1,
        as_typed(within(message.beta, "beta", 0, 1)),
        tuple(sorted(by_item)),
    )


def _support(value: float, field: str, as_count: str) -> Fraction:
    if not 0 < value <= 1:
        count = math.ceil(value) if 1 < value < 1e15 else 1
        raise InvalidArgumentError(
            f'{field} is a fraction in (0, 1], but it is {value:g}. For "at least {count} '
            f'transaction{"s" * (count > 1)}", use {as_count}={count}.'
        )
    return as_typed(value)


def _constraints(message: types.Constraints) -> NamedConstraints:
    smallest, largest = max(message.min_size, 1), positive(message, "max_size") or ANY_SIZE
    if smallest > largest:
        raise InvalidArgumentError(f"min_size is {smallest}, which is above max_size.")
    return NamedConstraints(smallest, largest, names(message.containing), names(message.excluding))


def alpha(
    message: types.Test | pb.DiscoverRequest | pb.CompareRequest | pb.SuggestRequest,
) -> float:
    if not message.HasField("alpha"):
        return Significance().alpha
    if not 0 < message.alpha <= 1:
        raise InvalidArgumentError(
            f"alpha is a probability in (0, 1], but it is {message.alpha:g}."
        )
    return message.alpha


def positive(message: Message, field: str) -> int | None:
    if not message.HasField(field):
        return None
    value: int = getattr(message, field)
    if not value:
        raise InvalidArgumentError(f"{field} must be at least 1, but it is 0.")
    return value


def within(value: float, field: str, low: float, high: float) -> float:
    if not low <= value <= high:
        raise InvalidArgumentError(f"{field} must be in [{low:g}, {high:g}], but it is {value:g}.")
    return value


def _choice(value: object, choices: Mapping[Any, _Choice], field: str) -> _Choice:
    if value not in choices:
        raise InvalidArgumentError(f"`{field}` is {value}, which this server doesn't know.")
    return choices[value]
