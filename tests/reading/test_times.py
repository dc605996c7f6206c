from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest

from cotally.errors import ReadError
from tests.reading.support import as_csv, load

TIMES = [datetime(2024, 1, 31, 0, 5, tzinfo=UTC), datetime(2024, 3, 2, 12, 45, tzinfo=UTC)]


def times_of(cells, **options):
    text = as_csv([["order", "item", "date"], *([n, "a", cell] for n, cell in enumerate(cells))])
    return load(text, **options).times.tolist()


def micros(times):
    return [round(time.timestamp() * 1e6) for time in times]


@pytest.mark.parametrize(
    "spell",
    [
        *(
            lambda time, pattern=pattern: time.strftime(pattern)
            for pattern in [
                "%Y-%m-%d %H:%M",
                "%Y-%m-%dT%H:%M:%S.%fZ",
                "%Y/%m/%d %H:%M:%S UTC",
                "%d/%m/%Y %H:%M",
                "%d.%m.%y %H:%M",
                "%m/%d/%Y %I:%M %p",
                "%d-%b-%Y %H:%M",
                "%B %d, %Y, %I:%M%p",
                "%Y%m%d %H:%M",
            ]
        ),
        lambda time: time.astimezone(timezone(-timedelta(hours=3.5))).strftime("%Y-%m-%d %H:%M %z"),
        lambda time: time.astimezone(timezone(timedelta(hours=9))).isoformat(),
        lambda time: int(time.timestamp()),
        lambda time: int(time.timestamp()) * 1000,
        lambda time: (time - datetime(1899, 12, 30, tzinfo=UTC)) / timedelta(days=1),
    ],
)
def test_spellings(spell):
    assert times_of(map(spell, TIMES)) == micros(TIMES)


def test_an_unclear_order_of_day_and_month_is_asked_for():
    with pytest.raises(ReadError, match=r"(?s)Line 3 has '01/02/2024'.*--date-order"):
        times_of(["01/01/2024", "01/02/2024"])
    for order, month, day in [("day-first", 2, 1), ("month-first", 1, 2)]:
        expected = micros([datetime(2024, month, day, tzinfo=UTC)])
        assert times_of(["01/02/2024"], date_order=order) == expected


@pytest.mark.parametrize(
    "cells", [["31/01/2024", "01/31/2024"], ["2024-01-31 25:00"], ["2024-01-31 10:00 EST"]]
)
def test_impossible_times_are_errors(cells):
    with pytest.raises(ReadError, match="not a date"):
        times_of(cells)


@pytest.mark.parametrize(
    ("cell", "year"),
    [("13/01/68", 2068), ("13/01/69", 1969), ("13/01/2070", 2070), ("0001/1/13", 1)],
)
def test_years(cell, year):
    assert times_of([cell]) == micros([datetime(year, 1, 13, tzinfo=UTC)])


def test_a_given_format():
    assert times_of((f"{t:%Hh%M %j %Y}" for t in TIMES), date_format="%Hh%M %j %Y") == micros(TIMES)


def test_an_order_takes_its_earliest_time_from_a_date_and_a_clock():
    text = "Time,Date,Order,Item\n00:09,2024-01-31,1,a\n,,1,b\n00:05,2024-01-31,1,c\n"
    assert load(text).times.tolist() == micros(TIMES[:1])
    assert load(text, time_column="").times is None


def test_times_in_a_frame():
    times = pd.to_datetime(TIMES).tz_convert("Asia/Tokyo").as_unit("ns")
    frame = pd.DataFrame({"order": [1, 2], "item": "a", "time": times})
    assert load(frame).times.tolist() == micros(TIMES)
