"""Times as people write them. One without a zone is taken as UTC."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cotally._columns.packed import NO_TIME
from cotally.reading.columns import headers
from cotally.reading.columns.patterns import is_dated
from cotally.reading.options import ReadOptions
from cotally.reading.tables.table import Mask, Table, Texts, as_texts

Times = NDArray[np.int64]

_SECOND = 1_000_000
_INVALID = NO_TIME + 1
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SERIAL_OF_EPOCH = 25_569  # Spreadsheets count days from 30 December 1899.

_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_DATE_AND_CLOCK = f"(?s)^(?P<date>.*?)(?:,?[ t]+{_CLOCK})?$"
_PLAIN_DATES = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"]
_ORDERED_DATES = {"day-first": ["%d %m %Y", "%d %m %y"], "month-first": ["%m %d %Y", "%m %d %y"]}
_WAY_OUT = "Give --date-format, or --time-column '' to read no times."


def _looks_like_time(text: str) -> bool:
    return (is_dated(text) or bool(re.search(r"\d{4}", text))) and not _is_clock(text)


def _is_clock(text: str) -> bool:
    return bool(re.fullmatch(_CLOCK, text.lower()))


def time_columns(table: Table, options: ReadOptions) -> list[int]:
    """The column with the time, if any, and then the one with the time of day, if that is apart."""
    dates = headers.columns_for(table.names, "time", options)
    if not dates or options.get("date_format"):
        return dates
    head = table.head(100)
    sample = head.texts(dates[0]).values[1:]
    if sample and not options.get("time_column") and not any(map(_looks_like_time, sample)):
        return []  # such as a column Time of Lunch and Dinner, or the fruit Date
    if any(":" in text for text in sample):
        return dates
    others = [at for group in headers.candidates(table.names, "time") for at in group]
    return dates + [at for at in others if any(map(_is_clock, head.texts(at).values))][:1]


def read_times(table: Table, columns: list[int], options: ReadOptions) -> Times:
    """Each row's time, from the columns that `time_columns` chose."""
    cells = table.columns[columns[0]]
    if pa.types.is_timestamp(cells.type):
        micros = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.int64())
        times: Times = micros.fill_null(NO_TIME).to_numpy()
    else:
        times = _parse(table, columns[0], options)
    for column in columns[1:]:
        clocks = table.texts(column)
        parts = _split([f"- {clock or '0:00'}" for clock in clocks.values])
        micros, valid = _clock_times(parts)
        valid &= np.asarray(pc.equal(parts.field("date"), "-"))
        table.reject(column, ~valid[clocks.codes], f"which is not a time of day. {_WAY_OUT}")
        times = np.where(times == NO_TIME, NO_TIME, times + micros[clocks.codes])
    return times


def _parse(table: Table, column: int, options: ReadOptions) -> Times:
    texts = table.texts(column)
    if pattern := options.get("date_format"):
        times = texts.each(lambda text: _strptime(text, [pattern]) if text else NO_TIME)
    elif (numbers := _numeric_times(texts.values)) is not None:
        times = numbers[texts.codes]
    else:
        parts = _split(texts.values)
        dates = as_texts(pa.chunked_array([parts.field("date")])).at(texts.codes)
        days = _days(dates, options, partial(table.reject, column))
        clocks, valid = _clock_times(parts)
        times = np.where(days > _INVALID, days + clocks[texts.codes], days)
        times[~valid[texts.codes]] = _INVALID
    table.reject(column, times == _INVALID, f"which is not a date. {_WAY_OUT}")
    return times


def _days(dates: Texts, options: ReadOptions, reject: Callable[[Mask, str], None]) -> Times:
    """The start of each date, in the one order of day and month that fits them all."""
    order = options.get("date_order")
    if not order and all("." in date for date in dates.values[1:]):
        order = "day-first"  # No country writes the month first with dots.
    readings = [
        dates.each(partial(_day, formats=_PLAIN_DATES + formats))
        for name, formats in _ORDERED_DATES.items()
        if order in (None, name)
    ]
    readings.sort(key=lambda days: np.count_nonzero(days == _INVALID))
    if not (readings[-1] == _INVALID).any():
        reject(
            readings[0] != readings[-1],
            "and no date shows whether the day or the month comes first. Give --date-order "
            "day-first or month-first, or --time-column '' to read no times.",
        )
    return readings[0]


def _day(date: str, formats: list[str]) -> int:
    if not date:
        return NO_TIME
    spaced = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", re.sub(r"[-/., ]+", " ", date))
    return _strptime(spaced, formats)


def _strptime(text: str, formats: list[str]) -> int:
    for pattern in formats:
        with suppress(ValueError, re.error):
            time = datetime.strptime(text, pattern)
            return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    return _INVALID


def _split(texts: list[str]) -> pa.StructArray:
    return pc.extract_regex(pc.utf8_lower(pa.array(texts)), _DATE_AND_CLOCK)


def _clock_times(parts: pa.StructArray) -> tuple[Times, Mask]:
    """Microseconds from midnight UTC, and which are times at all."""

    def number(name: str) -> Times:
        return np.asarray(pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()))

    def equals(name: str, text: str) -> Mask:
        return np.asarray(pc.equal(parts.field(name), text))

    hour, has_half = number("hour"), ~equals("half", "")
    valid = hour <= np.where(has_half, 12, 23)
    hour = np.where(has_half, hour % 12 + 12 * equals("half", "pm"), hour)
    zone = (number("zone_hour") * 60 + number("zone_minute")) * np.where(equals("sign", "-"), -1, 1)
    fraction = pc.utf8_slice_codeunits(pc.utf8_rpad(parts.field("fraction"), 6, "0"), 0, 6)
    seconds = (hour * 60 + number("minute") - zone) * 60 + number("second")
    return seconds * _SECOND + np.asarray(fraction.cast(pa.int64())), valid


def _numeric_times(values: list[str]) -> Times | None:
    """A spreadsheet's serial days, or a Unix time in any unit. Their ranges don't overlap."""
    try:
        numbers = np.asarray(
            pc.replace_substring(pa.array(values[1:], pa.string()), ",", ".").cast(pa.float64())
        )
    except pa.ArrowInvalid:
        return None
    if ((numbers >= 20_000) & (numbers < 80_000)).all():
        micros = np.round((numbers - _SERIAL_OF_EPOCH) * 86_400) * _SECOND
        return np.append(NO_TIME, micros.astype(np.int64))
    for per_second in (1, 1e3, 1e6, 1e9):
        if ((numbers >= 1e8 * per_second) & (numbers < 5e9 * per_second)).all():
            return np.append(NO_TIME, np.round(numbers * (_SECOND / per_second)).astype(np.int64))
    return None
