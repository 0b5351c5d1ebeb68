"""When a campaign is due, over a year of updates by a clock that the test moves."""

import datetime
import random

import pytest

from eprofits.data._calendar import month_name
from eprofits.project._schedule import LastCampaign, Schedule

DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(number) for number in range(366)]
MONTHS = [f"2024-{month:02d}" for month in range(1, 13)]
date = datetime.date.fromisoformat


def play(updates, every=1):
    """For updates as (today, the export's day, any stated day): the month of each campaign."""
    last = None
    planned = []
    for today, day, stated in updates:
        schedule = Schedule(day=day, stated_day=stated, today=today, every=every, last=last)
        if schedule.fault:
            planned.append(schedule.fault.code)
        elif schedule.is_due:
            last = LastCampaign(number=1, month=schedule.month, day=day, planned_on=today)
            planned.append(month_name(schedule.month))
    return planned


def ago(day, days):
    return day - datetime.timedelta(days)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("days_of_month", [range(1, 32), [1], [2], [28]])
def test_a_scheduler_gets_one_campaign_in_each_month(days_of_month, seed):
    """Whether the export's last record is of that morning, of the eve or of the day before."""
    rng = random.Random(seed)
    days = [today for today in DAYS if today.day in days_of_month]
    assert play((today, ago(today, rng.randint(0, 2)), None) for today in days) == MONTHS


def test_no_month_is_missed_where_a_snapshot_arrives_early_or_late():
    rng = random.Random(0)
    firsts = [today for today in DAYS if today.day == 1]
    delays = [0] + [rng.choice([0, 9]) for _ in firsts[1:]]
    updates = [
        (ago(first, -delay), ago(first, 1), None)
        for first, delay in zip(firsts, delays, strict=True)
    ]
    assert play(updates) == MONTHS


@pytest.mark.parametrize("is_stated", [True, False])
def test_past_exports_go_by_their_own_month(is_stated):
    updates = [(date("2026-06-01"), day, day if is_stated else None) for day in DAYS]
    assert play(updates) == MONTHS
    assert play(updates, every=3) == MONTHS[::3]


@pytest.mark.parametrize(
    ("today", "day", "stated", "outcome"),
    [
        ("2024-01-31", "2024-01-09", None, []),
        ("2024-02-01", "2024-01-09", None, ["stale-export"]),
        ("2024-02-01", "2024-01-20", None, ["stale-export"]),  # the export broke down on that day
        ("2024-02-01", "2024-01-31", None, ["2024-02"]),
        ("2024-06-01", "2024-02-03", None, ["stale-export"]),
        ("2024-06-01", "2024-02-03", "2024-02-03", ["2024-02"]),
        ("2024-06-01", "2024-01-09", "2024-01-09", []),
        ("2024-02-05", "2024-01-09", "2024-02-05", ["stale-export"]),  # as with snapshots
        ("2024-02-05", "2024-01-31", "2024-02-05", ["2024-02"]),
        ("2024-01-12", "2024-01-08", None, []),
        ("2024-01-12", "2023-12-09", None, ["export-before-campaign"]),
    ],
)
def test_an_old_export_gives_no_campaign(today, day, stated, outcome):
    first = (date("2024-01-10"), date("2024-01-09"), None)
    second = (date(today), date(day), stated and date(stated))
    assert play([first, second]) == ["2024-01", *outcome]
