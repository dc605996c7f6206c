"""Which transactions a read is about."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from typing import Any, TypedDict

from cotally._columns.itemlists import Item, Time


@dataclass(frozen=True, slots=True)
class Range:
    """The numbers from `start` up to, but not including, `end`. None leaves that side open."""

    start: float | None = None
    end: float | None = None

    def __and__(self, other: "Range") -> "Range":
        starts = (start for start in (self.start, other.start) if start is not None)
        ends = (end for end in (self.end, other.end) if end is not None)
        return Range(max(starts, default=None), min(ends, default=None))


class Scope(TypedDict, total=False):
    """The keywords that choose transactions, as one value. A transaction must meet all of them.

    `where` and `where_not` give each attribute a text, a number, a bool or a Range, or a list of
    those, which means any of them. A timedelta counts back from now, and `until` is excluded.
    `zone` is that of `time.hour`, `time.weekday` and `time.month`.
    """

    within: Iterable[Item] | None
    without: Iterable[Item] | None
    where: Mapping[str, Any] | None
    where_not: Mapping[str, Any] | None
    since: Time | timedelta | None
    until: Time | timedelta | None
    zone: str | tzinfo | None
