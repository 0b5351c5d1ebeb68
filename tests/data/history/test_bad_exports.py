"""Each fault gets a count or an error, and none turns into churn."""

from datetime import date

import polars as pl
import pytest

from eprofits import check, compare, prepare
from messages import codes, refused, warning

ROW = pl.int_range(pl.len())
END = pl.col("end_date")


@pytest.fixture(scope="module")
def clean(business):
    return prepare(business.subscriptions).table


@pytest.mark.parametrize("given", [False, True], ids=["found", "given"])
@pytest.mark.parametrize(
    ("blank", "code"),
    [
        (date(9999, 12, 31), "placeholder-dates"),
        (date(1970, 1, 1), "placeholder-dates"),
        (date(1, 1, 1), "placeholder-dates"),
        (date(2025, 12, 31), "stamped-end-date"),
        (pl.date(2026, 1 + ROW % 9, 15), "end-date-not-passed"),
        (pl.when(ROW % 4 == 0).then(pl.date(2026, 1 + ROW % 9, 15)), "end-date-not-passed"),
    ],
)
def test_an_end_that_has_not_happened_is_no_churn(business, clean, blank, code, given):
    table = business.subscriptions.with_columns(END.fill_null(blank).cast(pl.String))
    found = prepare(table, as_of=business.as_of if given else None)
    assert code in codes(found)
    # Those who really left on the day that stands for no end cannot be told apart.
    unsure = business.subscriptions.filter(business.as_of == END)["customer_id"].implode()
    sure = ~pl.col("customer_id").is_in(unsure)
    assert found.table[clean.columns].filter(sure).equals(clean.filter(sure))


def test_an_end_before_its_start_takes_its_customer_out(business, clean):
    table = business.subscriptions
    upgraded = table.filter(~pl.col("customer_id").is_first_distinct())[:3]
    wrong = pl.col("subscription_id").is_in(upgraded["subscription_id"].implode())
    found = prepare(
        table.with_columns(end_date=pl.when(wrong).then(date(2001, 1, 1)).otherwise(END))
    )
    assert "3 customers, because 'end_date' is before" in warning(found, "unusable-rows")
    assert found.table.equals(clean.join(upgraded, "customer_id", "anti", maintain_order="left"))


def test_customers_who_predate_the_data_enter_late(business, clean):
    assert business.subscriptions["start_date"].min() < date(2021, 1, 1)
    assert clean["cutoff"].min() == date(2024, 9, 1)
    assert clean.filter(cutoff=date(2024, 9, 1))["tenure_months"].max() > 40


def test_an_as_of_day_long_after_the_export_adds_no_quiet_months(business, clean):
    found = prepare(business.subscriptions, as_of="2026-04-30")
    assert "from 2026-01" in warning(found, "recent-churn-missing")
    assert found.table.drop_nulls("churned").equals(clean.drop_nulls("churned"))


def test_an_earlier_as_of_day_sees_nothing_later(business, clean):
    found = prepare(business.subscriptions, events={"logins": business.logins}, as_of="2025-06-30")
    later = business.logins.filter(pl.col("date") > date(2025, 6, 30))
    assert f"{len(later):,} events dated after 2025-06-30" in warning(found, "events-after-export")
    today = found.table.filter(cutoff=date(2025, 7, 1))
    assert today["customer_id"].equals(clean.filter(cutoff=date(2025, 7, 1))["customer_id"])
    assert today["churned"].is_null().all()


def test_events_that_stop_early_are_not_customers_going_quiet(business):
    logins = business.logins.filter(pl.col("date") <= date(2025, 12, 11))
    found = prepare(business.subscriptions, events={"logins": logins})
    assert "after 2025-12-11" in warning(found, "events-stop-early")
    usual = found.table.group_by("cutoff").agg(pl.col("logins, last 30 days").mean()).sort("cutoff")
    assert usual[-1, 1] == pytest.approx(usual[-2, 1], rel=0.1)


def test_cutoffs_before_a_log_began_are_not_used(business):
    logins = business.logins.filter(pl.col("date") >= date(2025, 5, 1))
    found = prepare(business.subscriptions, events={"logins": logins})
    assert "begin in 2025-05" in warning(found, "events-begin-late")
    assert found.table["cutoff"].min() == date(2025, 6, 1)


def test_totals_dated_the_first_of_their_month_count_from_its_end(business):
    totals = business.logins.group_by("customer_id", pl.col("date").dt.month_start()).len("visits")
    found = prepare(business.subscriptions, events={"usage": totals})
    assert "monthly-event-totals" in codes(found)
    december = business.logins.filter(pl.col("date") >= date(2025, 12, 1))
    today = found.table.filter(cutoff=date(2026, 1, 1))
    expected = len(december.join(today, "customer_id", "semi"))
    assert today["usage, sum of visits, last 30 days"].sum() == expected


def test_a_column_that_is_left_out_takes_no_events_of_its_name_with_it(business):
    table = business.subscriptions.with_columns(tickets=ROW % 7)
    found = prepare(table, events={"tickets": business.tickets}, drop="tickets")
    assert "tickets, last 30 days" in found.to_dict()["features"]


def test_stray_events_and_mixed_zones_are_counted(business):
    zone = pl.when(ROW < 7).then(pl.lit("T10:00:00 CST")).otherwise(pl.lit("T10:00:00Z"))
    tickets = business.tickets.with_columns(pl.col("date").cast(pl.String) + zone)
    stray = pl.DataFrame(
        {
            "customer_id": ["nobody", "C000001"],
            "date": ["2025-05-05T10:00:00Z", "2026-09-09T10:00:00Z"],
            "topic": "Bug",
        }
    )
    found = prepare(business.subscriptions, events={"tickets": pl.concat([tickets, stray])})
    assert "7 in CST" in warning(found, "mixed-time-zones")
    assert "1 event dated after 2025-12-31" in warning(found, "events-after-export")
    assert "1 event" in warning(found, "events-of-unknown-customers")
    assert found.table.equals(
        prepare(business.subscriptions, events={"tickets": business.tickets}).table
    )


@pytest.mark.parametrize("kept", [0, 2], ids=["missing", "half"])
def test_a_missing_month_of_snapshots_changes_no_label(business, kept):
    lost = (pl.col("month") == date(2025, 4, 30)) & (kept <= ROW % 4)
    found, whole = prepare(business.snapshots.filter(~lost)), prepare(business.snapshots).table
    assert "2025-04" in warning(found, "missing-snapshots")
    both = found.table.drop_nulls("churned").join(whole, ["customer_id", "cutoff"])
    assert both["cutoff"].n_unique() == whole.drop_nulls("churned")["cutoff"].n_unique() - 2
    assert (both["churned"] == both["churned_right"]).all()


def test_an_incomplete_last_snapshot_is_left_out(business):
    earlier = pl.col("month") < business.as_of
    found = prepare(business.snapshots.filter(earlier | (ROW % 5 > 0)))
    assert "2025-12" in warning(found, "incomplete-last-snapshot")
    assert found.table.equals(prepare(business.snapshots.filter(earlier)).table)


def test_a_wave_of_departures_is_pointed_out(business):
    swept = END.is_null() & (pl.col("start_date") < date(2025, 6, 1)) & (ROW % 2 == 0)
    table = business.subscriptions.with_columns(
        end_date=pl.when(swept).then(date(2025, 6, 10)).otherwise(END)
    )
    assert "2025-06" in warning(prepare(table), "churn-wave")


def test_a_history_too_short_for_the_horizon_is_refused(business):
    short = business.snapshots.filter(pl.col("month") > date(2025, 8, 1))
    with refused("history-too-short", "a horizon of 3 months.*`horizon=` to 2"):
        compare(short)
    with refused("history-too-short"):
        prepare(short, horizon=6)


def test_a_label_keeps_its_reading_until_a_horizon_is_asked_for(business):
    last = business.subscriptions.unique("customer_id", keep="last", maintain_order=True)
    for table, phrase in (
        (last, "learn from the dates"),
        (business.snapshots, "snapshots of the same"),
    ):
        table = table.with_columns(churned=~pl.col("customer_id").is_in(business.active.implode()))
        as_labelled = check(table)
        assert as_labelled.to_dict()["customers"] == len(table)
        advice = warning(as_labelled, "could-be-a-history")
        assert phrase in advice
        assert "`horizon=`" in advice
        assert "read as a history" in check(table, horizon=3).verdict


def test_a_horizon_needs_dates_unless_a_settings_file_meant_it_for_a_plan(
    customers, command, tmp_path
):
    customers.write_csv("customers.csv")
    status, _, err = command("check", "customers.csv", "--horizon", 3)
    assert status == 2
    assert "--window" in err
    (tmp_path / "settings.toml").write_text("horizon = 12\n")
    assert command("check", "customers.csv", "--config", "settings.toml")[0] == 0


def test_an_email_address_is_found_to_be_the_customer(business, clean):
    table = business.subscriptions.rename({"customer_id": "email"})
    found = prepare(table)
    assert "'email'" in warning(found, "guessed-account-column")
    assert found.table.rename({"email": "customer_id"}).equals(clean)
    with refused("id-may-be-a-subscription", "'email'"):
        prepare(table, id="subscription_id")
    named = prepare(table, id="subscription_id", drop="email")
    assert named.to_dict()["customers"] == len(table)


@pytest.mark.parametrize(
    ("header", "kinds"),
    [("Contract", ["Month-to-month", "One year", "Two year"]), ("member", ["Yes", "no"])],
)
@pytest.mark.parametrize("ids", [[], ["subscription_id"]])
def test_a_kind_of_customer_is_not_taken_for_their_id(business, header, kinds, ids):
    table = business.subscriptions.select(*ids, "start_date", "end_date", "monthly_revenue")
    table = table.with_columns(pl.lit(pl.Series(header, kinds)).gather(ROW % len(kinds)))
    assert prepare(table).to_dict()["customers"] == len(table)


def test_products_under_a_header_that_may_be_an_id_tell_a_customers_rows_apart(business, clean):
    products = pl.DataFrame({"subscription": ["TV", "Phone"]})
    table = business.subscriptions.drop("subscription_id").join(products, how="cross")
    found = prepare(table).table["monthly_revenue"]
    assert found.sum() == pytest.approx(2 * clean["monthly_revenue"].sum())


def test_a_few_names_under_a_header_that_may_be_an_id_are_refused(business):
    table = business.subscriptions.select("start_date", "end_date", "monthly_revenue")
    tiers = pl.lit(pl.Series(["Gold", "Silver", "Bronze"])).gather(ROW % 3)
    with refused("id-may-be-a-category", "'Bronze'"):
        prepare(table.with_columns(member=tiers))


@pytest.mark.parametrize(("late", "grace"), [(1, None), (4, 5)])
def test_a_renewal_that_is_not_yet_due_is_no_churn(late, grace):
    start = pl.date(2025, 1, 1) + pl.duration(days=pl.col("customer_id") % 30 + 30 * pl.col("n"))
    rows = pl.DataFrame({"customer_id": range(90)}).join(
        pl.DataFrame({"n": range(13)}), how="cross"
    )
    rows = rows.with_columns(start_date=start, end_date=start + pl.duration(days=30 - late))
    lasts = (pl.col("customer_id") >= 9) | (pl.col("n") < 5)
    found = prepare(
        rows.filter(lasts, pl.col("start_date") <= date(2025, 12, 31)).drop("n"), grace=grace
    )
    assert "awaiting-renewal" in codes(found)
    assert found.to_dict()["churners"] == 9
    assert len(found.table.filter(cutoff=date(2026, 1, 1))) == 81


def test_a_status_of_active_outranks_a_past_end(business, clean):
    last = pl.col("customer_id").is_last_distinct()
    table = business.subscriptions.with_columns(
        status=pl.when(END.is_not_null() & last)
        .then(pl.lit("cancelled"))
        .otherwise(pl.lit("active")),
        end_date=END.fill_null(pl.col("start_date") + pl.duration(days=365)),
    )
    found = prepare(table, horizon=3, as_of=business.as_of)
    assert "assumed-renewed" in codes(found)
    assert found.table[clean.columns].equals(clean)


def test_unix_times_are_dates(business, clean):
    assert prepare(business.subscriptions.with_columns(pl.col(pl.Date).dt.epoch("s"))).table.equals(
        clean
    )


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("is_active", "guessed-label-values"),
        ("status", "guessed-label-values"),
        ("unpaid", "revenue-falls-to-zero"),
        ("term", "end-date-is-a-term"),
    ],
)
def test_snapshots_that_keep_former_customers_or_a_first_term(business, kind, code):
    plain = business.snapshots.drop("logins", "tickets")  # and so no number changes but revenue
    last = plain.unique("customer_id", keep="last").filter(pl.col("month") < business.as_of)
    gone = last.with_columns(pl.col("month").dt.offset_by("1mo").dt.month_end())
    there, left = {
        "is_active": ({"is_active": 1}, {"is_active": 0}),
        "status": (
            {"status": pl.when(ROW % 9 == 0).then(pl.lit("past_due")).otherwise(pl.lit("active"))},
            {"status": pl.lit("cancelled")},
        ),
        "unpaid": ({}, {"monthly_revenue": 0.0}),
        "term": ({"contract_end_date": pl.col("month").min().over("customer_id")}, None),
    }[kind]
    table = plain.with_columns(**there)
    if left:
        table = pl.concat([table, gone.with_columns(**left)])
    found = prepare(table)
    assert code in codes(found)
    expected = prepare(plain).table
    assert found.table[expected.columns].equals(expected)


def test_a_last_snapshot_that_is_a_little_short_is_pointed_out(business):
    found = prepare(business.snapshots.filter((pl.col("month") < business.as_of) | (ROW % 25 > 0)))
    assert "2025-12" in warning(found, "doubtful-last-snapshot")
