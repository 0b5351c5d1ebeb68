"""Where a guess would change the money, the commands ask, and check shows the question."""

import numpy as np
import polars as pl
import pytest

from eprofits import Economics, check, compare, evaluate, plan, prepare
from eprofits.data._identifiers import id_columns_by_values, possible_ids
from eprofits.data.infer._labelled_table import read_labelled_table, read_lazy_table
from eprofits.datasets._simulated_business import simulate_business
from eprofits.io._lazy_frames import lazy
from eprofits.io._source import Source
from eprofits.settings._groups import Columns
from messages import codes, refused

ROW = pl.int_range(pl.len())
LEFT = pl.col("churned") == "Yes"
REVENUE = pl.col("monthly_revenue")


def read(table, **settings):
    return read_labelled_table(Source(table).read(), Columns(**settings))


def alternating(first, second):
    return pl.when(ROW % 2 == 0).then(pl.lit(first)).otherwise(pl.lit(second))


def renamed(table, revenue, **columns):
    return table.with_columns(**columns).rename({"monthly_revenue": revenue})


MONTHLY = {"economics": Economics(revenue_unit="month")}
QUESTIONS = {
    "several-currencies": (
        lambda table: table.with_columns(currency=alternating("usd", "jpy")),
        {"keep": "Currency"},
    ),
    "quantity-not-applied": (
        lambda table: renamed(table, "monthly_price", quantity=alternating(1, 4)),
        {"drop": "quantity"},
    ),
    "guessed-billing-period": (
        lambda table: renamed(table, "revenue", billing_cycle=alternating("monthly", "annual")),
        MONTHLY,
    ),
    "doubtful-revenue-unit": (
        lambda table: renamed(table, "revenue", term=alternating("monthly", "annual")),
        MONTHLY,
    ),
    "revenue-is-a-total": (
        lambda table: renamed(table, "revenue", monthly_revenue=REVENUE * pl.col("tenure_months")),
        MONTHLY,
    ),
    "doubtful-tenure-unit": (
        lambda table: table.with_columns(tenure=pl.col("tenure_months") * 30).drop("tenure_months"),
        {"economics": Economics(tenure_unit="days")},
    ),
    "wiped-revenue": (
        lambda table: table.with_columns(REVENUE * ~(LEFT & (ROW % 2 == 0))),
        {"keep": "monthly_revenue"},
    ),
    "repeated-ids": (
        lambda table: table.join(pl.DataFrame({"contact": ["billing", "owner"]}), how="cross"),
        {"group": "customer_id"},
    ),
}


@pytest.mark.parametrize("code", QUESTIONS)
def test_a_question_stops_the_reading_until_an_option_answers_it(customers, code):
    damage, answer = QUESTIONS[code]
    with refused(code):
        read(damage(customers))
    assert code not in [warning.code for warning in read(damage(customers), **answer).warnings]


@pytest.mark.parametrize(
    ("code", "column", "usual", "other"),
    [("several-currencies", "currency", "usd", "jpy"), ("quantity-not-applied", "quantity", 1, 4)],
)
def test_a_later_export_cannot_raise_a_question_unnoticed(
    customers, tmp_path, code, column, usual, other
):
    table = renamed(customers, "monthly_price", risk=(ROW % 9 + 1) / 20, **{column: pl.lit(usual)})
    evaluate(table, score="risk").save(tmp_path)
    plan(tmp_path, table)
    last_row_differs = pl.when(pl.len() - 1 == ROW).then(pl.lit(other)).otherwise(column)
    later = table.with_columns(last_row_differs.alias(column))
    for export in (later, later.lazy()):
        with refused(code, match="not so in the run's export"):
            plan(tmp_path, export)
    plan(tmp_path, later, accept_changes=True)


def test_check_reads_on_but_saves_no_guess_as_a_setting(customers, tmp_path):
    damage, answer = QUESTIONS["doubtful-tenure-unit"]
    checked = check(damage(customers))
    assert "doubtful-tenure-unit" in codes(checked)
    assert checked.to_dict()["customers"] == len(customers)
    assert "would refuse" in checked.verdict
    with refused("doubtful-tenure-unit"):
        checked.save(tmp_path / "settings.toml")
    assert "would refuse" not in check(damage(customers), **answer).verdict


def test_amounts_in_one_currency_raise_no_question(customers):
    assert not read(customers.with_columns(currency=pl.lit("usd"))).warnings
    assert not read(renamed(customers, "mrr_usd", currency=alternating("usd", "jpy"))).warnings


def test_a_table_that_was_appended_to_itself_is_read_once(customers):
    doubled = pl.concat([customers[:700], customers])
    once = read(doubled)
    assert once.frame.equals(read(customers).frame)
    assert doubled[once.positions].equals(customers)
    with refused("repeated-ids"):
        read_lazy_table(lazy(doubled.lazy()), Columns(), scores=[])


def test_copies_without_an_id_are_refused_only_if_every_row_has_them(customers):
    table = customers.drop("customer_id")
    assert read(pl.concat([table, table[:150]])).size == len(table) + 150
    with refused("duplicate-rows", "3,000 rows are copies of only 1,500"):
        read(pl.concat([table, table]))


def test_the_rows_of_an_account_stay_together_unasked(customers):
    table = customers.rename({"customer_id": "subscription_id"}).with_columns(account_id=ROW // 5)
    assert read(table).groups.tolist() == [row // 5 for row in range(len(table))]


@pytest.mark.parametrize(
    ("rows", "among"), [(ROW % 4 == 0, "1,500 rows"), (LEFT & (ROW % 4 == 0), "churners")]
)
def test_many_missing_values_are_refused(customers, rows, among):
    with refused("missing-values", f"{among}.*'tenure_months'"):
        read(customers.with_columns(pl.when(~rows).then("tenure_months")))


def test_many_churners_without_an_end_date_are_refused(customers):
    table = customers.drop("tenure_months").with_columns(
        start_date=pl.date(2020, 1, 1),
        end_date=pl.when(LEFT, ROW % 3 > 0).then(pl.date(2021, 1, 1)),
    )
    with refused("inconsistent-dates", "'end_date' is missing"):
        read(table)


def test_a_word_for_leaving_is_not_counted_as_staying(customers):
    status = pl.when(LEFT).then(alternating("Cancelled", "Lapsed")).otherwise(pl.lit("Active"))
    table = customers.with_columns(churned=status)
    with refused("other-label-values", "Add 'lapsed'"):
        read(table, churned="Cancelled")


def test_a_column_that_would_carry_the_model_needs_a_decision(customers):
    left = customers.select(LEFT).to_series().to_numpy()
    table = customers.with_columns(calls=np.random.default_rng(0).normal(2.3 * left))
    with refused("possible-leak", "'calls'.*`drop=`.*`keep=`"):
        compare(table, models="logit")
    assert "would refuse" not in check(table, keep="calls").verdict


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    size = 600
    six_digits = 10**5 + rng.choice(9 * 10**5, size, replace=False)
    return pl.DataFrame(
        {
            "pol_num": [f"P-{number}" for number in range(size)],
            "Loyalty Number": six_digits,
            "Kennung": 7000 + rng.permutation(size),
            "mail": [f"user{number}@x.example" for number in range(size)],
            "card": six_digits,
            "house_value": six_digits,
            "login_num": rng.integers(200, size=size),
            "balance": rng.random(size).astype(str),
            "joined": pl.Series(rng.permutation(size) + 18_000).cast(pl.Date).cast(pl.String),
            "RowNumber": range(size),
        }
    )


def test_ids_are_told_by_their_values(columns):
    sure = ["pol_num", "Loyalty Number", "Kennung", "mail"]
    assert id_columns_by_values(columns, columns.columns) == sure
    assert possible_ids(columns.cast(pl.String), columns.columns) == [*sure, "card"]


def test_an_identifier_is_the_id_or_at_least_no_feature(customers, columns):
    table = customers[:600].drop("customer_id").hstack(columns).with_columns(store_id=ROW % 30)
    found = check(table).to_dict()
    assert found["roles"]["id"] == "pol_num"
    assert set(found["features"]) & set(columns.columns) == {"house_value", "login_num", "balance"}


def test_in_a_prepared_table_rows_are_not_customers_and_outcomes_are_no_features(customers):
    # The follow-up is longer than the horizon, so neither outcome plainly gives the label away.
    table = customers.join(pl.DataFrame({"round": [1, 2]}), how="cross").with_columns(
        outcome_months=ROW % 7 + 1, outcome_left=LEFT | (ROW % 3 > 0)
    )
    checked = check(table, group="customer_id")
    assert f"Read {len(table):,} rows of {len(customers):,} customers." in checked.verdict
    assert not {"outcome_months", "outcome_left"} & set(checked.to_dict()["features"])


def test_a_prepared_table_that_is_read_as_snapshots_learns_from_no_outcome(tmp_path):
    prepare(simulate_business(600).subscriptions, out=tmp_path / "table.parquet")
    features = check(tmp_path / "table.parquet", horizon=3).to_dict()["features"]
    assert "tenure_months" in features
    assert not [name for name in features if "outcome" in name]
