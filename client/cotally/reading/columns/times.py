"""Times as people write them. One without a zone is taken as UTC."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from numpy.typing import NDArray

from cotally._columns.packed import NO_TIME
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import as_numbers
from cotally.reading.columns.patterns import is_dated
from cotally.reading.options import DateOrder, Settings
from cotally.reading.tables.table import Table, Texts, as_texts, distinct_cells

Times = NDArray[np.int64]

_SECOND = 1_000_000
_INVALID = NO_TIME + 1
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SERIAL_OF_EPOCH = 25_569  # Spreadsheets count days from 30 December 1899.
_DATE_AND_CLOCK = r"(?s)^(?P<date>.*?)(?:(?:^|,?[\pZT]+)(?P<clock>\d\d?:\d\d.*))?$"
_DAY_ZERO = r"1899-12-3\d "  # on which a workbook gives a time of day
_NO_TIMES: Settings = {"time_column": ""}
# Square names these zones as Rails does, and most others by their city.
_CITIES = {"Eastern": "New York", "Central": "Chicago", "Mountain": "Denver", "Atlantic": "Halifax"}
_CITIES |= {"Pacific": "Los Angeles"}


def time_columns(table: Table, options: Settings) -> list[int]:
    """The column with the time, if any, then those with its time of day and zone, if apart."""
    dates = headers.columns_for(table.names, "time", options)
    if len(dates) != 1 or options.get("date_format"):
        return dates
    head = table.head(100)
    sample = head.texts(dates[0]).values[1:]
    if sample and not options.get("time_column") and not any(map(_looks_like_time, sample)):
        return []  # such as a column Time of Lunch and Dinner, or the fruit Date
    if any(re.search(r"[1-9]\d?:|:\d*[1-9]", text) for text in sample):  # not all at midnight
        return dates
    others = [at for group in headers.candidates(table.names, "time") for at in group]
    clocks = [at for at in others if any(map(is_clock, head.texts(at).values))][:1]
    zones = {at for at, name in enumerate(table.names) if headers.plain(name) == "timezone"}
    return dates + clocks + sorted(zones - {*headers.skipped(table.names, options)})[: len(clocks)]


def read_times(table: Table, columns: list[int], options: Settings) -> Times:
    """Each row's time, from the columns that `time_columns` chose."""
    times = _parse(table, columns[0], options)
    for column in columns[1:2]:
        clocks = table.texts(column)
        micros = clocks.each(lambda text: _clock(re.sub(_DAY_ZERO, "", text)))
        table.reject(column, micros == _INVALID, "which is not a time of day.", _NO_TIMES)
        times = np.where(times == NO_TIME, NO_TIME, times + micros)
    for column in columns[2:]:
        zones, times = table.texts(column), times.copy()
        for code, name in enumerate(zones.values[1:], 1):
            rows, zone = (zones.codes == code) & (times != NO_TIME), _zone(name)
            without: Settings = {"skip_columns": [table.names[column]]}
            table.reject(column, rows & (not zone), "which is no known time zone.", without)
            local = pa.array(times[rows], pa.timestamp("us"))
            zoned = pc.assume_timezone(
                local, zone or "UTC", ambiguous="earliest", nonexistent="latest"
            )
            times[rows] = np.asarray(zoned.cast(pa.int64()))
    return times


def _looks_like_time(text: str) -> bool:
    return (is_dated(text) or bool(re.search(r"\d{4}", text))) and not is_clock(text)


def is_clock(text: str) -> bool:
    return bool(re.match(rf"({_DAY_ZERO})?\d\d?:\d\d", text))


def _zone(name: str) -> str | None:
    city = _CITIES.get(name.partition(" Time (")[0], name).replace(" ", "_")
    return min(
        (zone for zone in available_timezones() if f"/{zone}".endswith(f"/{city}")), default=None
    )


def _parse(table: Table, column: int, options: Settings) -> Times:
    distinct, codes = distinct_cells(table.columns[column])
    pattern = options.get("date_format")
    if (times := _standard_times(distinct, pattern)) is not None:
        return times[codes]
    texts = table.texts(column)
    if pattern:
        times = texts.each(lambda text: _micros(lambda: datetime.strptime(text, pattern)))
    else:
        parts = pc.extract_regex(pc.utf8_upper(pa.array(texts.values)), _DATE_AND_CLOCK).flatten()
        dates, clocks = (as_texts(pa.chunked_array([part])) for part in parts)
        days, micros = _days(table, column, dates.at(texts.codes), options), clocks.each(_clock)
        times = np.where(micros[texts.codes] == _INVALID, _INVALID, days + micros[texts.codes])
        times[days == _INVALID] = _INVALID
    problem = "which is not a date. --date-format reads other spellings."
    table.reject(column, texts.filled & (times == _INVALID), problem, _NO_TIMES)
    return np.where(texts.filled, times, NO_TIME)


def _standard_times(cells: pa.Array, pattern: str | None) -> Times | None:
    """Timestamps, ISO 8601, a spreadsheet's serial days, or a Unix time in any unit."""
    if pattern and not pa.types.is_timestamp(cells.type):
        return None
    if (numbers := as_numbers(cells)) is None:
        if pa.types.is_string(cells.type):
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
        for zone in (None, "UTC"):
            with suppress(pa.ArrowException):
                micros = cells.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
                return np.asarray(micros.fill_null(NO_TIME))
        return None
    known = ~np.isnan(numbers)
    times, numbers = np.full(len(numbers), NO_TIME), numbers[known]
    if ((numbers >= 20_000) & (numbers < 80_000)).all():
        times[known] = np.round((numbers - _SERIAL_OF_EPOCH) * 86_400) * _SECOND
        return times
    for per_second in (1, 1e3, 1e6, 1e9):  # Their ranges don't overlap.
        if ((numbers >= 1e8 * per_second) & (numbers < 5e9 * per_second)).all():
            times[known] = np.round(numbers * (_SECOND / per_second))
            return times
    return None


def _days(table: Table, column: int, dates: Texts, options: Settings) -> Times:
    """The start of each date, in the one order of day and month that fits them all."""
    told = options.get("date_order")
    if not told and all("." in date for date in dates.values[1:]):
        told = "day-first"  # No country writes the month first with dots.
    orders: list[DateOrder] = [told] if told else ["day-first", "month-first"]
    readings = [dates.each(partial(_day, day_first=order == "day-first")) for order in orders]
    readings.sort(key=lambda days: np.count_nonzero(days == _INVALID))
    if not (dates.filled & (readings[-1] == _INVALID)).any():
        problem = "and no date shows whether the day or the month comes first."
        offers: list[Settings] = [{"date_order": order} for order in orders]
        table.reject(column, readings[0] != readings[-1], problem, *offers, _NO_TIMES)
    return readings[0]


def _day(date: str, day_first: bool) -> int:
    """dateutil would fill in what a date lacks, and swap a day and a month that don't fit."""
    first = re.match(r"(\d\d?)\W+\d", date)
    parts = re.findall(r"\d+|[A-Z]+", date)
    if not re.fullmatch(r"\d{8}", date) and (len(parts) < 3 or date.isdecimal()):
        return _INVALID
    with suppress(ValueError, OverflowError):
        day = parser.parse(date, default=datetime.min, dayfirst=day_first and bool(first))
        if day.year >= 2069 and str(day.year) not in date:  # as strptime, whatever the year is now
            day = day.replace(year=day.year - 100)
        has_year = day.year > 1 or "0001" in date
        if has_year and (not first or int(first[1]) == (day.day if day_first else day.month)):
            return _micros(lambda: day)
    return _INVALID


def _clock(clock: str) -> int:
    """Microseconds from midnight UTC."""
    # dateutil reads GMT+1 as POSIX does, with the sign reversed, and EST by the local zone.
    clock = re.sub(r"\s*(UTC|GMT)", "", clock.upper()) or "00:00"
    if re.search(r"[B-LNOQ-Y]", clock):
        return _INVALID
    micros = _micros(lambda: datetime.fromisoformat(f"1970-01-01 {clock}"))  # far quicker
    if micros == _INVALID and is_clock(clock):
        micros = _micros(lambda: parser.parse(f"1970-01-01 {clock}"))
    return micros


def _micros(parse: Callable[[], datetime]) -> int:
    try:
        time = parse()
        return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    except (ValueError, OverflowError, re.error):
        return _INVALID
