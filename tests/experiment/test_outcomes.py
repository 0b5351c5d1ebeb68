"""Outcomes count for a list's horizon alone, whichever kind of export gives them."""

import datetime
from datetime import date

import polars as pl
import pytest
from experiments import contacts
from experiments import learn_in_two_folds as learn

from eprofits import audit
from messages import codes, refused

ROW = pl.int_range(pl.len())
START = date(2025, 1, 31)
END = date(2025, 4, 30)
DAY_16 = date(2025, 2, 16)
MUCH_LATER = date(2025, 10, 31)
TODAY = date.today()
SIZE = 400

# Every other customer leaves, one each day and a half from the list's day on. So 59 leave within
# the horizon, and 200 by November.
DAYS_LATER = (ROW * 37 % SIZE // 2 + 1) * 3 // 2
CUSTOMERS = contacts(200, 200).select(
    "id",
    "control",
    start_date=pl.lit(START) - pl.duration(days=100 + ROW),
    end_date=pl.when(ROW % 2 == 0).then(pl.lit(START) + pl.duration(days=DAYS_LATER)),
)


def listed(day=START):
    return contacts(200, 200).with_columns(
        churn_probability=0.15,
        assignment_probability=0.5,
        stratum=pl.lit("best"),
        date=pl.lit(str(day)),
        horizon=3,
    )


def left_by(day):
    return (pl.col("end_date") <= day).fill_null(False)


def label(day):
    return CUSTOMERS.select("id", churned=left_by(day))


def export(day):
    """With a newcomer each day, as a business has."""
    joined = pl.date_range(START, day, eager=True)
    newcomers = pl.DataFrame({"start_date": joined}).with_columns(id=pl.format("new {}", ROW))
    known = CUSTOMERS.select("id", "start_date", end_date=pl.when(left_by(day)).then("end_date"))
    return pl.concat([known, newcomers], how="diagonal")


def cancellations(day):
    return export(day).select("id", cancelled_at="end_date")


def upgrades(day, gap=0):
    """Each listed customer changed their plan on 1 February, or else left on that day."""
    rows = export(day)
    changed_on = date(2025, 2, 1)
    back_on = changed_on + datetime.timedelta(gap + 1)
    changes = (pl.col("start_date") < START) & ~left_by(back_on)
    old = rows.filter(changes).with_columns(end_date=changed_on, status=pl.lit("cancelled"))
    rows = rows.with_columns(
        start_date=pl.when(changes).then(back_on).otherwise("start_date"),
        status=pl.when(left_by(day)).then(pl.lit("cancelled")).otherwise(pl.lit("active")),
    )
    return pl.concat([old, rows]).with_columns(subscription_id=ROW, price=10, mrr=10, arpu=9)


def snapshots(day):
    days = pl.date_range(date(2024, 12, 31), day, "1mo", eager=True).to_frame("snapshot_date")
    rows = export(day).join(days, how="cross")
    is_there = (pl.col("start_date") <= pl.col("snapshot_date")) & ~left_by(pl.col("snapshot_date"))
    return rows.filter(is_there).select("id", "snapshot_date")


def assert_true_departures(result):
    truth = dict(CUSTOMERS.group_by("control").agg(left_by(END).mean()).rows())
    measured = result.to_dict()
    assert (measured["contacted"], measured["control"]) == (200, 200)
    assert (measured["churn_contacted"], measured["churn_control"]) == (truth[False], truth[True])


GERMAN = {"start_date": "Beginn", "end_date": "Ende", "status": "Stand"}
EXPORTS = {
    "subscriptions": (export, {}),
    "with a status": (lambda day: export(day).with_columns(churned=left_by(day)), {}),
    "dates of leaving": (cancellations, {}),
    "upgrades": (upgrades, {}),
    "named label": (upgrades, {"label": "status", "churned": "cancelled"}),
    "named dates": (lambda day: upgrades(day).rename(GERMAN), {"start": "Beginn", "end": "Ende"}),
    "late renewals": (lambda day: upgrades(day, gap=5), {"grace": 5}),
    "snapshots": (snapshots, {}),
    "named snapshots": (
        lambda day: snapshots(day).rename({"snapshot_date": "Stichtag"}),
        {"snapshot": "Stichtag"},
    ),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_any_export_gives_the_horizons_departures_or_is_too_early(kind):
    make, options = EXPORTS[kind]
    assert_true_departures(audit(listed(), make(MUCH_LATER), **options))
    with refused("early-outcomes", match="2025-04-30"):
        audit(listed(), make(date(2025, 3, 31)), **options)


def test_departures_that_stop_long_after_the_horizon_do_no_harm():
    assert_true_departures(audit(listed(), export(date(2026, 1, 31))))


def test_a_history_may_say_who_took_the_offer():
    took = pl.col("id").is_in(["0001", "0003"]) & (pl.col("status") == "active")
    rows = upgrades(MUCH_LATER).with_columns(took=pl.when(took).then(True))
    result = audit(listed(), rows, accepted="took")
    assert_true_departures(result)
    assert result.to_dict()["spend"] == 200 * 2 + 2 * 10


def test_snapshots_count_up_to_the_one_nearest_the_horizons_end():
    shift = pl.when(pl.col("snapshot_date") == END).then(pl.duration(days=0)).otherwise(None)
    earlier = pl.col("snapshot_date") - pl.duration(days=2)
    rows = snapshots(MUCH_LATER).with_columns(
        snapshot_date=pl.when(shift.is_null()).then(earlier).otherwise("snapshot_date")
    )
    assert_true_departures(audit(listed(date(2025, 1, 29)), rows))
    with refused("no-snapshot-at-horizon"):
        audit(listed(), snapshots(MUCH_LATER).filter(pl.col("snapshot_date") != END))


@pytest.mark.parametrize("is_stated", [True, False])
def test_a_label_must_cover_the_horizon(is_stated):
    """Where its day is not stated, only the control group's churn can show it."""

    def audit_on(day):
        return audit(listed(), label(day), as_of=day if is_stated else None)

    assert_true_departures(audit_on(END))
    with refused("early-outcomes"):
        audit_on(DAY_16)
    with refused("late-outcomes"):
        audit_on(MUCH_LATER)


def test_a_few_controls_who_all_stayed_do_not_make_a_label_early():
    stayed = CUSTOMERS.filter("control", ~left_by(END))["id"].head(8)
    few_controls = listed().filter(~pl.col("control") | pl.col("id").is_in(stayed.implode()))
    assert audit(few_controls, label(END)).to_dict()["churn_control"] == 0
    with refused("early-outcomes"):
        audit(few_controls, label(DAY_16))


def test_a_stated_day_is_believed_although_the_forecast_was_wrong():
    result = audit(listed().with_columns(churn_probability=0.6), label(END), as_of=END)
    assert_true_departures(result)
    assert "control-churn-far-from-forecast" in codes(result)


def test_no_label_is_ready_while_the_horizon_runs():
    running = listed(TODAY - datetime.timedelta(16))
    with refused("early-outcomes"):
        audit(running, label(END))
    with refused("early-outcomes"):
        learn(running, label(END))
    with refused("outcomes-from-the-future"):
        audit(running, label(END), as_of=TODAY + datetime.timedelta(80))


def test_a_list_that_is_dated_later_than_its_data():
    rehearsal = listed(TODAY)
    assert_true_departures(audit(rehearsal, label(END)))
    assert_true_departures(audit(rehearsal, export(END)))
    for too_early in (label(START), label(DAY_16), export(DAY_16)):
        with refused("early-outcomes"):
            audit(rehearsal, too_early)
    with refused("late-outcomes"):
        audit(rehearsal, export(MUCH_LATER))


def test_absence_is_churn_only_soon_after_the_horizon():
    def active_on(day):
        return export(day).filter(pl.col("end_date").is_null())

    assert_true_departures(audit(listed(), active_on(END), missing="churned"))
    with refused("late-absence"):
        audit(listed(), active_on(MUCH_LATER), missing="churned")


def test_learn_reads_the_same_departures():
    learnt = learn(listed(), upgrades(MUCH_LATER).rename(GERMAN), start="Beginn", end="Ende")
    truth = CUSTOMERS.filter("control").select(left_by(END).mean()).item()
    assert learnt.to_dict()["control_outcome"] == pytest.approx(truth)


def test_learn_needs_to_know_what_became_of_the_missing():
    some_deleted = label(END).filter(~pl.col("churned") | (ROW % 4 == 0))
    with refused("missing-outcomes"):
        learn(listed(), some_deleted, as_of=END)
    learnt = learn(listed(), some_deleted, as_of=END, missing="churned")
    truth = CUSTOMERS.filter("control").select(left_by(END).mean()).item()
    assert learnt.to_dict()["control_outcome"] == pytest.approx(truth)


def test_a_list_of_no_horizon_is_not_pooled_with_others():
    with refused("list-without-horizon"):
        learn([listed(), listed().drop("horizon")[::2]], label(END), as_of=END)
