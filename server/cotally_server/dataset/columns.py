"""What a read may name as an attribute: a stored one, a part of the time, or a table's column."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, BoolArray
from cotally_server.dataset.attributes import Attribute
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.values import Moment, NamedCondition, NamedScope, Names
from cotally_server.dataset.vocabulary import name_order
from cotally_server.errors import InvalidArgumentError, quoted
from cotally_server.limits import UNKNOWN_NAMES_TO_REPORT
from cotally_server.trees.scope import (
    EARLIEST,
    LATEST,
    TIME_PARTS,
    Condition,
    Field,
    Scope,
    remembered,
)

_MOST_NAMED_IN_AN_ERROR = 30


class ItemColumn(NamedTuple):
    """The items `name=value` of a categorical table, in order of value."""

    name: bytes
    items: tuple[int, ...]
    values: Names


class Column(NamedTuple):
    """One of the fields that a name stands for."""

    name: bytes
    field: Field
    attribute: Attribute | None = None


def spelled(number: float) -> bytes:
    return repr(float(number) + 0.0).removesuffix(".0").encode()


def _number(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


class Columns:
    """Turns names into fields and conditions, at one snapshot and one time."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._attributes = snapshot, snapshot.attributes
        self._now = time.time_ns() // 1000

    def scope(self, named: NamedScope) -> Scope:
        def at(moment: Moment | None, otherwise: int) -> int:
            if moment is None:
                return otherwise
            return self._now - moment.microseconds if moment.is_ago else moment.microseconds

        return Scope(
            self._snapshot.id_set(named.within),
            self._snapshot.id_set(named.without),
            tuple(self.condition(each, named.zone) for each in named.where),
            tuple(self.condition(each, named.zone) for each in named.where_not),
            at(named.since, EARLIEST),
            at(named.until, LATEST),
        )

    def find(self, name: bytes, zone: str) -> list[Column]:
        """None, or one, or else an attribute and a categorical column that share the name."""
        part = name.lower().removeprefix(b"time.").decode(errors="replace")
        if name.lower().startswith(b"time.") and part in TIME_PARTS:
            return [Column(name.lower(), Field(time_part=part, zone=zone or "UTC"))]
        attribute, column = self._attributes.find(name), self.item_columns().get(self._key(name))
        found = [Column(attribute.name, Field(attribute.id), attribute)] if attribute else []
        return found + ([Column(column.name, Field(items=column.items))] if column else [])

    def require(self, name: bytes, zone: str) -> list[Column]:
        """A watch that has begun goes on when an attribute's last transaction has gone."""
        if (found := self.find(name, zone)) or self._snapshot.is_later_look:
            return found
        names = [each.name for each in self._attributes.all()]
        names += [each.name for each in self.item_columns().values()]
        listed = [*map(quoted, sorted({*names})[:_MOST_NAMED_IN_AN_ERROR])]
        listed += ["others"] * (len(names) > _MOST_NAMED_IN_AN_ERROR)
        raise InvalidArgumentError(
            f"The dataset has no attribute {quoted(name)}. It has "
            f"{', '.join([*listed, 'time.hour', 'time.weekday'])} and time.month."
        )

    def condition(self, named: NamedCondition, zone: str) -> Condition:
        if named.item:
            return Condition(items=self._snapshot.id_set((named.item,)))
        condition, columns = Condition(), self.require(named.attribute, zone)
        is_known = np.zeros(len(named.values), np.bool_)
        for column in columns:
            if column.field.items:
                condition = condition._replace(items=self._items_meeting(named, is_known))
            elif column.attribute and not column.attribute.is_numeric:
                texts = self._texts_meeting(named, column.attribute, is_known)
                condition = Condition(column.field, texts)
            else:
                numbers, is_known[:] = tuple(_numbers(named, column)) or None, True
                condition = Condition(column.field, numbers, named.at_least, named.below)
        # Or a misspelt value would choose, or leave out, no transaction in silence.
        unknown = islice(compress(named.values, ~is_known), UNKNOWN_NAMES_TO_REPORT)
        self._snapshot.note_unknown(named.attribute + b"=" + value for value in unknown)
        return condition

    def places(self, column: Column, values: AnyArray) -> AnyArray:
        """Numbers that put a column's values in an order that doesn't depend on their ids."""
        if not column.attribute or column.attribute.is_numeric:
            return np.nan_to_num(values, nan=-np.inf)
        ids, places = values[values >= 0].astype(np.int32), np.full(len(values), -1)
        texts = self._attributes.texts(column.attribute, ids)
        places[values >= 0] = name_order(texts, np.arange(len(ids), dtype=np.int32))
        return places

    def item_columns(self) -> dict[bytes, ItemColumn]:
        """By the key that their names are compared by."""
        return remembered(self._snapshot.version.cache, ItemColumn, self._find_item_columns)

    def _find_item_columns(self) -> dict[bytes, ItemColumn]:
        items = np.flatnonzero(self._snapshot.counts)
        names = self._snapshot.names()[items].tolist()
        by_spelling = defaultdict(list)
        for name, item in sorted(
            (n, i) for n, i in zip(names, items.tolist(), strict=True) if b"=" in n
        ):
            column, _, value = name.partition(b"=")
            if column.strip() and value.strip():
                by_spelling[column].append((item, value))
        columns: dict[bytes, ItemColumn] = {}
        for spelling, entries in by_spelling.items():
            earlier = columns.get(key := self._key(spelling), ItemColumn(spelling, (), ()))
            ids, values = zip(*entries, strict=True)
            columns[key] = ItemColumn(earlier.name, earlier.items + ids, earlier.values + values)
        return columns

    def _key(self, name: bytes) -> bytes:
        return self._keys([name])[0]

    def _keys(self, names: Names | list[bytes]) -> list[bytes]:
        return self._snapshot.vocabulary.keys_of(Texts.of(names)).tolist()

    def _items_meeting(self, named: NamedCondition, is_known: BoolArray) -> tuple[int, ...]:
        """It also marks the named values that it finds."""
        column = self.item_columns()[self._key(named.attribute)]
        met = _in_range(named, column.values)
        if named.values:
            wanted, held = self._keys(named.values), self._keys(column.values)
            common = set(wanted).intersection(held)
            met &= [key in common for key in held]
            is_known |= [key in common for key in wanted]
        return tuple(np.array(column.items)[met].tolist())

    def _texts_meeting(
        self, named: NamedCondition, attribute: Attribute, is_known: BoolArray
    ) -> tuple[int, ...]:
        if named.values:
            ids = self._attributes.ids_of(attribute, named.values)
            is_known |= ids >= 0
            ids = ids[ids >= 0]
        else:
            ids = self._attributes.values(attribute.id)[0]
        met = _in_range(named, self._attributes.texts(attribute, ids).tolist())
        return tuple(sorted(ids[met].tolist()))


def _in_range(named: NamedCondition, texts: Names | list[bytes]) -> AnyArray:
    """A column of a few numbers is read as texts, and a range still applies to it."""
    if not named.has_range:
        return np.ones(len(texts), np.bool_)
    numbers = np.array(list(map(_number, texts)), np.float64)
    if len(texts) and np.isnan(numbers).all():
        raise InvalidArgumentError(
            f"A range is for numbers, but {quoted(named.attribute)} holds texts, such as "
            f"{quoted(texts[0])}. List the values that you mean."
        )
    return (numbers >= named.at_least) & (numbers < named.below)


def _numbers(named: NamedCondition, column: Column) -> Iterator[float]:
    possible = TIME_PARTS.get(column.field.time_part)
    for text in named.values:
        number = _number(text)
        if math.isnan(number) or (possible and number not in possible):
            bounds = f" from {possible[0]} to {possible[-1]}" if possible else ""
            raise InvalidArgumentError(
                f"{quoted(column.name)} holds numbers{bounds}, so it is never {quoted(text)}."
            )
        yield number
