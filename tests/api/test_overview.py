"""The overview of an export, and the same two numbers at the start of check."""

import json
import subprocess
import sys
from datetime import date, timedelta

import pandas as pd
import polars as pl
import pytest

import eprofits
from eprofits import Economics
from messages import codes, refused
from shared import shared

AS_OF = "2024-12-31"
MOVEMENTS = ["start", "new", "reactivation", "expansion", "contraction", "churn", "end"]


def sixty(first_day=date(2024, 11, 1)):
    """Sixty customers at 30 a month over two months, of whom 25 have left."""
    starts = [first_day + timedelta(number % 20) for number in range(60)]
    return pl.DataFrame(
        {
            "customer_id": [f"C{number:02}" for number in range(60)],
            "start_date": starts,
            "end_date": [date(2024, 12, 1 + number) for number in range(25)] + [None] * 35,
            "monthly_revenue": 30,
            "region": ["north", "south", None] * 20,
        }
    )


def month_of(overview, name):
    return next(month for month in overview["months"] if month["month"] == name)


def test_two_months_are_enough():
    overview = eprofits.overview(sixty(), as_of=AS_OF).to_dict()
    assert json.dumps([overview["active_customers"], overview["mrr"]]) == "[35, 1050.0]"
    november, december = overview["months"]
    assert [november[key] for key in MOVEMENTS] == [0, 1800, 0, 0, 0, 0, 1800]
    assert [december[key] for key in MOVEMENTS] == [1800, 0, 0, 0, 0, 750, 1050]
    assert not december["partial"]
    assert overview["customer_churn"] == 25 / 60
    assert overview["net_revenue_retention"] is None


def test_the_last_month_ends_on_the_day_of_the_export():
    overview = eprofits.overview(sixty(), as_of="2024-12-10").to_dict()
    december = overview["months"][-1]
    assert (december["partial"], december["customers"], december["churn"]) == (True, 50, 300)
    assert overview["customer_churn"] is None


def test_stripes_worked_example_which_has_no_leavers():
    subscriptions = pl.DataFrame(
        {
            "customer_id": range(150),
            "start_date": date(2023, 3, 5),
            "end_date": pl.Series([None] * 150, dtype=pl.Date),
            "amount": [100] * 100 + [600] * 50,
            "interval": ["month"] * 100 + ["year"] * 50,
        }
    )
    business = eprofits.overview(subscriptions, as_of=AS_OF)
    overview = business.to_dict()
    assert (business.active_customers, business.mrr) == (150, 12_500)
    assert overview["customer_churn"] is overview["net_revenue_retention"] is None
    assert {month["departures"] for month in overview["months"]} == {"missing"}
    assert "Stripe's API leaves out cancelled subscriptions" in business.verdict
    assert overview["at_stake"]["renewal_in_30_days"] == {"customers": 100, "mrr": 10_000}
    assert overview["at_stake"]["renewal_in_90_days"] == {"customers": 150, "mrr": 12_500}
    assert "MRR over time" in business.to_html()

    checked = eprofits.check(subscriptions, as_of=AS_OF)
    assert checked.to_dict()["mrr"] == 12_500
    assert "no-churners" in codes(checked)


def test_each_customer_has_their_state():
    rows = [
        ("paying", "active", None, "2025-01-10", False, None),
        ("late", "past_due", None, "2025-03-01", False, None),
        ("notice", "active", None, "2025-01-20", True, None),
        ("paused", "paused", None, "2024-11-10", False, None),
        ("trial", "trialing", None, "2025-01-05", False, None),
        ("never", "incomplete_expired", None, None, False, None),
        ("chose", "canceled", "2024-06-10", None, False, "too_expensive"),
        ("failed", "canceled", "2024-07-10", None, False, "payment_failed"),
        ("silent", "canceled", "2024-08-10", None, False, None),
    ]
    header = ["customer_id", "status", "ended_at", "current_period_end", "cancel_at_period_end"]
    table = pl.DataFrame(rows, [*header, "cancellation_reason"], orient="row")
    table = table.with_columns(start_date=pl.lit("2024-01-10"), mrr=pl.int_range(1, 10) * 10)
    business = eprofits.overview(table, as_of=AS_OF)

    facts = {row[0]: row[1:] for row in business.customers.iter_rows()}
    assert facts["paying"] == ("paying", 10, date(2025, 1, 10), None, None, None)
    assert facts["late"] == ("past_due", 20, date(2025, 3, 1), None, None, None)
    assert facts["notice"] == ("notice", 30, None, date(2025, 1, 20), None, None)
    assert [facts[name][:2] for name in ("paused", "trial", "never")] == [
        ("paused", 0),
        ("on_trial", 0),
        ("never_paid", 0),
    ]
    assert facts["chose"] == ("left", 0, None, None, date(2024, 6, 10), "voluntary")
    assert [facts[name][-1] for name in ("failed", "silent")] == ["failed_payment", "not_known"]

    overview = business.to_dict()
    assert (overview["active_customers"], overview["mrr"], overview["paused"]) == (3, 60, 1)
    stakes = {name: stake["mrr"] for name, stake in overview["at_stake"].items()}
    assert stakes == {
        "renewal_in_30_days": 10,
        "renewal_in_90_days": 30,
        "renewal_unknown": 0,
        "notice": 30,
        "past_due": 20,
    }
    causes = {cause: churn["mrr"] for cause, churn in overview["churn_by_cause"].items()}
    assert causes == {"voluntary": 70, "failed_payment": 80, "not_known": 90}
    pause = month_of(overview, "2024-11")
    assert (pause["contraction"], pause["churn"], pause["lost_customers"]) == (40, 0, 0)
    assert sum(part["rows"] for part in overview["left_out"]) == 2


def test_months_whose_departures_are_missing_have_no_churn_rate():
    starts = [date(2022, 1, 1) + timedelta(number % 300) for number in range(1200)]
    ends = [date(2024, 7, 1) + timedelta(number % 180) for number in range(360)] + [None] * 840
    table = pl.DataFrame({"customer_id": range(1200), "start_date": starts, "end_date": ends})
    overview = eprofits.overview(table.with_columns(mrr=20), as_of=AS_OF).to_dict()
    june = month_of(overview, "2024-06")
    assert (june["departures"], june["customer_churn"]) == ("missing", None)
    assert month_of(overview, "2024-07")["customer_churn"] == 62 / 1200
    assert overview["customer_churn"] > 0.05
    assert overview["net_revenue_retention"] is None
    assert overview["cohorts"] == []


def test_segments_add_up_and_are_capped():
    owners = pl.DataFrame(
        {"customer_id": sixty()["customer_id"], "owner": [f"<b>{n % 20}</b>" for n in range(60)]}
    )
    business = eprofits.overview(sixty(), as_of=AS_OF, join=owners, segment=["Region", "owner"])
    segments = business.to_dict()["segments"]
    regions = {part["value"]: part["mrr"] for part in segments if part["column"] == "region"}
    assert regions == {"north": 330, "south": 360, "(empty)": 360}
    by_owner = [part for part in segments if part["column"] == "owner"]
    assert (len(by_owner), by_owner[-1]["value"]) == (12, "(all others)")
    assert sum(part["active_customers"] for part in by_owner) == 35
    assert sum(part["months"][-1]["churn"] for part in by_owner) == 750
    page = business.to_html()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert business.figures["movements"].plot.layout.barmode == "relative"
    with refused("unknown-name"):
        eprofits.overview(sixty(), as_of=AS_OF, segment="country")


def test_revenue_is_asked_for_only_if_a_column_could_hold_it():
    counts = eprofits.overview(sixty().drop("monthly_revenue"), as_of=AS_OF).to_dict()
    assert (counts["active_customers"], counts["mrr"]) == (35, None)
    assert (counts["months"][-1]["lost_customers"], counts["months"][-1]["churn"]) == (25, None)

    foreign = sixty().rename({"monthly_revenue": "Beitrag"})
    with refused("unnamed-roles", "Beitrag"):
        eprofits.overview(foreign, as_of=AS_OF)
    assert eprofits.overview(foreign, as_of=AS_OF, drop="Beitrag").mrr is None
    yearly = Economics(revenue="Beitrag", revenue_unit="year")
    assert eprofits.overview(foreign, as_of=AS_OF, economics=yearly).mrr == 87.5


def test_a_labelled_table_has_the_two_numbers_and_no_months(customers):
    stayers = customers.filter(churned="No")
    business = eprofits.overview(pd.DataFrame(customers.to_dict(as_series=False)))
    assert business.active_customers == len(stayers)
    assert business.mrr == pytest.approx(stayers["monthly_revenue"].sum())
    assert business.to_dict()["months"] == []
    assert "no dates" in business.verdict
    assert isinstance(business.customers, pd.DataFrame)
    assert eprofits.check(customers).to_dict()["mrr"] == business.mrr
    some_tenures = pl.when(pl.int_range(pl.len()) % 2 == 0).then("tenure_months")
    for table in (customers.drop("tenure_months"), customers.with_columns(some_tenures)):
        assert eprofits.overview(table).mrr == business.mrr


def test_check_starts_with_the_two_numbers_of_a_history_too_short_to_train_on(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    trials = sixty().head(5).with_columns(customer_id="T" + pl.col("customer_id"), end_date=None)
    status = pl.when(pl.col("end_date").is_null()).then(pl.lit("active"))
    paid = sixty().with_columns(status=status.otherwise(pl.lit("canceled")))
    table = pl.concat(
        [paid, trials.with_columns(status=pl.lit("trialing"))], how="vertical_relaxed"
    )
    table.rename({"monthly_revenue": "Beitrag"}).write_csv("export.csv")
    economics = Economics(revenue="Beitrag")
    checked = eprofits.check("export.csv", as_of=AS_OF, economics=economics, out="settings.toml")
    assert checked.verdict.startswith("On 2024-12-31 there are 35 active customers")
    assert "compare would refuse" in checked.verdict
    assert "history-too-short" in codes(checked)
    summary = checked.to_dict()
    assert (summary["active_customers"], summary["mrr"]) == (35, 1050)
    assert summary["left_out"] == [{"rows": 5, "reason": "they are trials"}]

    # A new process shows what the command imports.
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); "
    script += "from eprofits.cli import main; main(sys.argv[1:])"
    flags = ["overview", "export.csv", "--config", "settings.toml", "--json"]
    printed = subprocess.run(
        [sys.executable, "-c", script, *flags], capture_output=True, check=True
    )
    assert json.loads(printed.stdout)["mrr"] == 1050
    imported = set(printed.stderr.decode().split())
    assert "polars" in imported
    assert not imported & {"matplotlib", "sklearn.linear_model", "eprofits.models"}


def test_check_guesses_no_number_where_a_question_is_open():
    joined = pl.concat([sixty(), sixty().with_columns(region=pl.lit("east"))])
    with refused("repeated-charges"):
        eprofits.overview(joined, as_of=AS_OF)
    summary = eprofits.check(joined, as_of=AS_OF).to_dict()
    assert summary["active_customers"] is summary["mrr"] is None


def test_an_appended_export_is_refused():
    today = sixty(date(2024, 1, 1)).with_columns(
        end_date=pl.when(pl.int_range(60) < 15).then(date(2024, 5, 1)).otherwise("end_date")
    )
    older = today.filter(pl.col("end_date") > date(2024, 11, 1)).with_columns(end_date=None)
    appended = pl.concat([today, older], how="vertical_relaxed")
    with refused("exports-appended"):
        eprofits.overview(appended, as_of=AS_OF)
    assert eprofits.overview(appended, as_of=AS_OF, accept_changes=True).active_customers == 45


# The public files, with the figures that their authors give


def public(name, **options):
    return eprofits.overview(shared(f"data/{name}"), **options).to_dict()


def test_the_periods_of_dbts_playbook():
    overview = public("billing/periods.csv")
    december = month_of(overview, "2019-12")
    assert [december[key] for key in MOVEMENTS] == [1840, 100, 0, 50, 30, 705, 1255]
    assert december["customers"] == 28
    july = month_of(overview, "2019-07")
    assert [july[key] for key in MOVEMENTS] == [1135, 205, 50, 0, 40, 0, 1350]


def test_the_plan_changes_of_foodie_fi():
    overview = public("billing/plan-changes.csv", as_of="2020-12-31", segment="plan_name")
    assert (overview["active_customers"], overview["on_trial"]) == (745, 19)
    assert overview["left"] + overview["never_paid"] == 236
    assert overview["mrr"] == pytest.approx(224 * 9.9 + 326 * 19.9 + 195 * 199 / 12)
    plans = {part["value"]: part["active_customers"] for part in overview["segments"]}
    assert [plans[name] for name in ("basic monthly", "pro monthly", "pro annual")] == [
        224,
        326,
        195,
    ]


def test_trials_that_are_never_closed():
    overview = public("billing/trials.csv")
    rows = pl.read_csv(shared("data/billing/trials.csv")).filter(~pl.col("is_trial"))
    assert (overview["active_customers"], overview["on_trial"]) == (1778, 0)
    assert overview["mrr"] == rows.filter(status="Active")["monthly_price"].sum()
    assert overview["left"] == rows["customer_id"].n_unique() - 1778


def test_payments_and_their_subscriptions():
    subscriptions = "billing/payments-subscriptions.csv"
    joined = public("billing/payments.csv", join=shared(f"data/{subscriptions}"))
    assert (joined["active_customers"], joined["left"]) == (1425, 468)
    alone = public(subscriptions)
    assert (alone["active_customers"], alone["left"], alone["mrr"]) == (1425, 468, None)


def test_the_telco_table():
    overview = public("ibm-telco.csv")
    assert (overview["active_customers"], overview["mrr"]) == (5174, 316_985.75)
