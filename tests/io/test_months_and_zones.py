"""Months without a day, and the time zones that timestamps state."""

import datetime

import polars as pl
import pytest

from eprofits.io._dates import as_dates, as_months_or_dates, zones
from messages import refused


@pytest.mark.parametrize("month", ["2024-03", "2024/3", "Mar 2024", "03/2024", 202403])
def test_a_month_is_its_first_day_only_on_request(month):
    cells = [pl.Series("month", [month, None])]
    assert as_months_or_dates(cells, None)[0][0].to_list() == [datetime.date(2024, 3, 1), None]
    with refused("unreadable-dates"):
        as_dates(cells, None)


def test_zones():
    ends = ["Z", "+00:00", " UTC", ".123+0100", "+01", " pm", ""]
    cells = pl.Series([*(f"2024-01-05 10:00:00{end}" for end in ends), "2024-01-05", None])
    assert zones(cells) == {"UTC": 3, "+01:00": 2, "": 2}
