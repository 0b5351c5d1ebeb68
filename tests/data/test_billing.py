"""A billing system's export: periods, dates without a label, and amounts that mislead."""

import datetime
import json
import shlex

import duckdb
import numpy as np
import polars as pl
import pytest

from eprofits import Economics, InputError, Offer, audit, check, evaluate, plan
from eprofits.economics._time_units import months_in, months_in_name
from messages import codes, refused, warning

TODAY = datetime.date(2024, 12, 31)
ROW = pl.int_range(pl.len())
LEFT = pl.col("churned") == "Yes"


def per(*values):
    return (ROW % len(values)).replace_strict(range(len(values)), values)


def billed(table, months, **columns):
    amount = pl.col("monthly_revenue") * per(*months)
    return table.with_columns(Amount=amount, **columns).drop("monthly_revenue")


def dated(table, end="Canceled At (UTC)"):
    last = pl.when(LEFT).then(pl.lit(TODAY) - pl.duration(days=ROW % 300))
    start = last.fill_null(TODAY) - pl.duration(days=30 * (pl.col("tenure_months") - 1))
    table = table.with_columns(start.alias("Start Date (UTC)"), last.alias(end))
    return table.drop("tenure_months", "cancel_reason")


@pytest.fixture(scope="module")
def monthly(scored):
    """The study and the plan of the same customers, with their revenue given by the month."""
    study = evaluate(scored, score="good")
    return study, plan(study, scored, accept_rate=1)


@pytest.mark.parametrize(
    ("text", "months"),
    [
        *[("year", 12), ("Annually", 12), ("MONTHLY", 1), ("every 3 months", 3), ("2 Years", 24)],
        *[("6-month", 6), ("Semi-annual", 6), ("per quarter", 3), ("3 month(s)", 3)],
        *[
            ("bi-weekly", 14 * 12 / 365.25),
            ("bimonthly", None),
            ("lifetime", None),
            ("0 days", None),
        ],
    ],
)
def test_periods(text, months):
    assert months_in(text) == pytest.approx(months)


def test_a_plans_name_may_spell_out_the_count_of_its_period():
    names = ["Two year", "Pro (six-month)", "One year", "Tier two monthly", "Month-to-month"]
    assert [months_in_name(name) for name in names] == [24, 6, 12, 1, 1]


@pytest.mark.parametrize(
    "columns",
    [
        {"Interval": per("month", "year", "every 3 months")},
        {"Interval": per("month", "year", "month"), "Interval Count": per(1, 1, 3)},
        {"Billing Period Unit": per("month", "year", "month"), "Billing Period": per(1, 1, 3)},
        {"billing_period": per("month", "year", "month"), "billing_interval": per(1, 1, 3)},
        {"subscriptions.billing_term": per("monthly", "annual", "quarterly")},
        {"Billing Cycle (months)": per(1, 12, 3)},
        {"Billing Period": per(1, 12, 3)},
    ],
    ids=lambda columns: ", ".join(columns),
)
def test_each_amount_is_for_its_own_period(scored, monthly, columns, tmp_path):
    expected, expected_plan = monthly
    table = billed(scored, (1, 12, 3), **columns)
    found = evaluate(table, score="good", out=tmp_path)
    assert found.predictions["clv"].to_numpy() == pytest.approx(expected.predictions["clv"])
    listed_value = plan(tmp_path, table, accept_rate=1).contacts["clv"].sum()
    assert listed_value == pytest.approx(expected_plan.contacts["clv"].sum())


def test_periods_in_an_engine_and_under_any_name(scored):
    table = billed(scored, (1, 12), Zahlweise=per("month", "year"))
    economics = Economics(revenue="amount", revenue_unit="zahlweise")
    expected = evaluate(scored, score="good").to_dict()
    with duckdb.connect() as connection:
        relation = connection.from_arrow(table.to_arrow())
        found = evaluate(relation, score="good", economics=economics).to_dict()
    assert found["baselines"]["everyone"] == pytest.approx(expected["baselines"]["everyone"])
    lifetimes = expected["mean_clv_by_retention"]
    assert found["mean_clv_by_retention"] == [pytest.approx(row) for row in lifetimes]


def test_a_header_that_names_its_unit_outranks_an_interval(customers):
    table = customers.with_columns(billing_frequency=per("monthly", "annual"))
    assert check(table).to_dict()["mean_clv"] == check(customers).to_dict()["mean_clv"]


def test_other_columns_of_periods_rescale_nothing_unasked(customers):
    expected = check(customers).to_dict()["mean_clv"]
    for header, other in (("ARPU", "Billing Frequency"), ("Revenue", "Frequency")):
        table = customers.rename({"monthly_revenue": header})
        found = check(table.with_columns(per("Monthly", "Annual").alias(other)))
        assert found.to_dict()["mean_clv"] == expected
        assert f"{other!r} holds periods" in warning(found, "doubtful-revenue-unit")


def test_a_total_shows_that_revenue_is_yearly(customers):
    table = customers.with_columns(paid=pl.col("monthly_revenue") * pl.col("tenure_months"))
    monthly = table.rename({"monthly_revenue": "Revenue"})
    assert "doubtful-revenue-unit" not in codes(check(monthly))
    yearly = monthly.with_columns(pl.col("Revenue") * 12)
    assert "revenue of a year" in warning(check(yearly), "doubtful-revenue-unit")


def test_periods_that_cannot_be_read(customers):
    with refused("unreadable-billing-period", "'Interval' holds 'once'"):
        check(billed(customers, (1,), Interval=per("month", "once")))
    with pytest.raises(InputError, match="`revenue_unit=` takes one of 'month'.*'mnth'"):
        check(customers, economics=Economics(revenue_unit="mnth"))
    gaps = check(billed(customers, (1,), Interval=per("month", "month", None)))
    assert "500 rows where 'Interval'" in warning(gaps, "missing-values")


def test_other_currencies_and_quantities_are_pointed_out(customers):
    columns = {"Interval": per("month"), "Currency": per("usd", "jpy"), "Quantity": per(1, 4)}
    checked = check(billed(customers, (1,), **columns))
    assert "'Currency' holds 'jpy', 'usd'" in warning(checked, "several-currencies")
    assert "'Quantity'" in warning(checked, "quantity-not-applied")


def test_dates_give_the_label(command, scored):
    labelled = dated(scored)
    (table := labelled.drop("churned")).write_csv("export.csv")
    expected, found = (evaluate(each, score="good") for each in (labelled, table))
    assert found.table.equals(expected.table)
    assert plan(found, table, accept_rate=1).contacts.equals(
        plan(expected, labelled, accept_rate=1).contacts
    )
    assert codes(found)[0] == "label-from-end-date"
    chosen = plan(
        found, table.rename({"Canceled At (UTC)": "Cancelled at"}), control=0.3, accept_rate=1
    )
    assert chosen.to_dict()["already_churned"] == found.to_dict()["churners"]
    undated = table.drop("Canceled At (UTC)")
    with refused("departures-lost"):
        plan(found, undated)
    everyone = plan(found, undated, control=0.3, accept_rate=1, accept_changes=True)
    assert "no-churn-indicator" in codes(everyone)
    with refused("late-outcomes", match="span more time"):  # they left over years
        audit(everyone, table)
    lazily = evaluate(table.lazy(), score="good", history=table)
    assert lazily.table["e_profits"][0] == pytest.approx(expected.table["e_profits"][0])
    assert command("check", "export.csv", "--out", "s.toml")[0] == 0
    again = json.loads(command("check", "export.csv", "--config", "s.toml", "--json")[1])
    assert again["churners"] == (scored["churned"] == "Yes").sum()


@pytest.mark.parametrize("later", ["2025-06-30", "9999-12-31", "2024-12-31", "1900-01-01"])
def test_a_term_or_a_placeholder_is_no_departure(customers, later):
    table = dated(customers, "end_date").drop("churned")
    left = pl.min_horizontal("end_date", TODAY - datetime.timedelta(1))
    end = pl.when(pl.col("end_date").is_null()).then(datetime.date.fromisoformat(later))
    table = table.with_columns(end_date=end.otherwise(left), score=pl.lit(0.5))
    found = evaluate(table, score="score")
    assert found.to_dict()["churners"] == (customers["churned"] == "Yes").sum()
    assert "end-date-not-passed" in codes(found)


def test_a_lifetime_total_is_noticed_in_any_language(customers):
    total = pl.col("monthly_revenue") * pl.col("tenure_months")
    table = customers.with_columns(Umsatz=total)
    assert "revenue-is-a-total" in codes(check(table, economics=Economics(revenue="Umsatz")))
    assert "revenue-is-a-total" not in codes(check(table))


@pytest.mark.parametrize(("factor", "unit"), [(30, "in days"), (1 / 12, "in years"), (1, None)])
def test_an_assumed_unit_that_the_values_contradict(customers, factor, unit):
    table = customers.with_columns(tenure=pl.col("tenure_months") * factor).drop("tenure_months")
    checked = check(table)
    assert codes(checked).count("doubtful-tenure-unit") == (1 if unit else 0)
    if unit:
        assert unit in warning(checked, "doubtful-tenure-unit")


def test_numbers_that_only_name_customers_are_no_features(customers):
    rng = np.random.default_rng(0)
    size = len(customers)
    table = customers.with_columns(
        customer=rng.choice(10**6, size, replace=False),
        ref=10**6 + rng.choice(9 * 10**6, size, replace=False),
        bytes_sent=rng.lognormal(18, 2, size).astype(int),
    )
    found = check(table).to_dict()
    assert found["excluded"].keys() >= {"customer", "ref"}
    assert "bytes_sent" in found["features"]


def test_one_refusal_names_every_missing_role_and_a_command_that_works(command, customers):
    names = {"churned": "ist weg", "tenure_months": "Monate", "monthly_revenue": "Gebühr"}
    customers.select(*names, "plan").rename(names).write_csv("kunden.csv")
    code, _, err = command("check", "kunden.csv", "--json")
    assert code == 2
    assert all(f"header for the {role}" in err for role in ("label", "tenure", "revenue"))
    code, out, _ = command(*shlex.split(err.splitlines()[-1])[1:])
    assert json.loads(out)["roles"] == {"label": "ist weg", "tenure": "Monate", "revenue": "Gebühr"}
    assert json.loads(out)["churners"] == (customers["churned"] == "Yes").sum()


@pytest.mark.parametrize("name", ["monthly_revenue", "tenure_months", "usage_hours"])
@pytest.mark.parametrize("size", [1e200, 1e308])
def test_a_huge_number_is_refused_by_its_column(study, scored, name, size):
    table = scored.with_columns(pl.when(ROW == 0).then(size).otherwise(name).alias(name))
    jobs = [lambda: plan(study, table.drop("churned"), budget=100)]
    if name != "usage_hours":
        jobs += [lambda: check(table), lambda: evaluate(table.lazy(), score="good")]
    for job in jobs:
        with pytest.raises(InputError, match=f"'{name}'.*1e\\+20"):
            job()


def test_the_largest_numbers_give_finite_results(scored):
    table = scored.with_columns(monthly_revenue=pl.when(ROW == 0).then(1e20).otherwise(1e-300))
    study = evaluate(table, score="good")
    chosen = plan(
        study,
        table.drop("churned"),
        budget=1e308,
        max_contacts=10**400,
        offers=Offer("gift", cost=1e20),
    )
    assert json.dumps([study.to_dict(), chosen.to_dict()], allow_nan=False)


def test_a_label_from_dates_is_no_guess_even_if_most_have_left(customers):
    most = pl.concat([customers.filter(LEFT), customers.filter(~LEFT)[:100]])
    found = check(dated(most).drop("churned"))
    assert found.to_dict()["churners"] == len(most) - 100
    assert not [code for code in codes(found) if code.startswith("guessed")]
