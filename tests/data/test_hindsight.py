import numpy as np
import polars as pl
import pytest

import eprofits
from eprofits.data.infer._feature_screening import screen_columns
from eprofits.data.infer._labelled_table import read_labelled_table
from eprofits.data.infer._target_leakage import leaks_in_history
from eprofits.datasets._simulated_business import World
from eprofits.io._source import Source
from eprofits.settings._groups import Columns
from hindsight import OWN_END, export, strong
from messages import warning
from shared import shared

FAINT = {"the same, with some after leaving", "own price raised for those there"}


def by_values(columns, spells, **options):
    names = {f"x{number}": name for number, name in enumerate(columns.columns)}
    found = leaks_in_history(
        columns.rename({name: x for x, name in names.items()}), *spells, **options
    )
    return {names[x]: reason for x, reason in found.items()}


@pytest.mark.parametrize("world", [World(), World(yearly=0.6, season=0.4, predating=0.3)])
def test_leaks_are_found_under_any_name_and_honest_columns_stay(world):
    leaks, honest, spells = export(2000, world, seed=0)
    found = by_values(leaks, spells)
    assert set(leaks.columns) - found.keys() <= FAINT
    assert "day of leaving" in found["index on the day of leaving"]
    assert "grows with the time" in found["tickets ever"]
    assert "left long before" in found["count in 6 months, mean 0.5"]
    assert by_values(honest.drop(OWN_END), spells) == {}


def test_faint_leaks_are_found_among_more_customers():
    leaks, _, spells = export(6000, World(), seed=0)
    assert by_values(leaks.select(FAINT), spells).keys() == FAINT


def test_blatant_leaks_are_found_among_a_few_hundred():
    leaks, honest, spells = export(300, World(), seed=0)
    blatant = {"status", "reason", "total paid", "days since the last login", "logins in 30 days"}
    assert by_values(leaks, spells).keys() >= blatant
    assert by_values(honest.drop(OWN_END), spells) == {}


@pytest.mark.parametrize("customers", [500, 5000])
def test_strong_honest_columns_stay(customers):
    _, honest, spells = strong(customers, seed=0)
    assert by_values(honest, spells) == {}


def test_a_price_rise_that_restarts_rows_does_not_condemn_yearly_contracts():
    _, honest, spells = export(2000, World(rise=0.15, yearly=0.6), seed=201)
    late = (honest["contract"] == "Yearly") & pl.Series(spells[0] > spells[0].min() + 365)
    assert by_values(late.to_frame(), spells) == {}


def test_a_large_table_is_sampled_the_same_way_each_time():
    leaks, _, spells = export(1500, World(), seed=1)
    found = by_values(leaks, spells, sample_size=600)
    assert "status" in found
    assert found == by_values(leaks, spells, sample_size=600)


def test_a_header_is_enough_unless_the_column_is_fixed_at_signup():
    leaks = """Status cancel_reason TotalPaid lifetime_value spend_to_date last_login updated_at
        days_since_order invoice_count num_payments tickets_6m logins_last_90_days auto_renew
        cancel_at_period_end is_active"""
    honest = """signup_status initial_total first_90_days_logins total_seats_at_signup last_name
        marital_status member_since contract_12m payment_method billing_cycle state plan"""
    columns = pl.DataFrame(dict.fromkeys(f"{leaks} {honest}".split(), (1, 2)))
    found = leaks_in_history(columns, np.zeros(2), np.ones(2), np.array([True, False]))
    assert list(found) == leaks.split()


@pytest.mark.parametrize("left", [0, 0.5, 1])
@pytest.mark.parametrize("days", [0, 900])
def test_odd_columns_and_dates_raise_nothing(left, days):
    rng = np.random.default_rng(0)
    start, gone = np.floor(-days * rng.random(200)), rng.random(200) < left
    noise = rng.choice([np.nan, np.inf, -1, 0, 2.5], 200)
    columns = pl.DataFrame({"a": noise, "b": None, "c": noise > 0, "d": noise.astype(str)})
    columns = columns.with_columns(e=pl.col("d").cast(pl.Categorical), f=pl.int_range(200))
    assert (
        leaks_in_history(columns, start, np.ceil(start * gone * rng.random(200)), gone, noise) == {}
    )


def public(name, start, end):
    table = pl.read_csv(shared(f"data/{name}.csv"), infer_schema_length=5000)
    days = table.select(start, pl.col(end).fill_null(pl.col(end).max()))
    days = days.select(pl.all().str.to_date().to_physical())
    return table.drop(start, end), *days.cast(pl.Float64).to_numpy().T


def test_the_market_figures_of_savings_policies_are_found():
    table, start, end = public("savings-policies", "issue.date", "termination.date")
    found = by_values(table, (start, end, (table["lapse.reason"] != "In force").to_numpy()))
    assert found.keys() == {"lapse.reason", *(name for name in table.columns if "relvar" in name)}


def test_columns_without_signal_stay():
    table, start, end = public("saas-ravenstack", "start_date", "end_date")
    found = leaks_in_history(table, start, end, table["churn_flag"].to_numpy())
    assert found.keys() == {"churn_flag", "auto_renew_flag"}


@pytest.fixture(scope="module")
def labelled():
    leaks, honest, (start, end, left, revenue) = export(2500, World(), seed=0)
    return pl.DataFrame(
        {
            "start_date": pl.Series(start).cast(pl.Int32).cast(pl.Date),
            "end_date": pl.Series(np.where(left, end, np.nan), nan_to_null=True)
            .cast(pl.Int32)
            .cast(pl.Date),
            "churned": left,
            "monthly_revenue": revenue,
            "tickets_6m": leaks["tickets in 6 months"],
            "market": leaks["index on the day of leaving"],
            "total_paid": leaks["total paid"],
            "logins_last_90_days": honest[OWN_END],
        }
    ).filter(left | (end == end.max()))


def test_a_labelled_table_loses_only_what_its_values_show(labelled):
    excluded = eprofits.check(labelled).to_dict()["excluded"]
    assert excluded.keys() == {"start_date", "end_date", "tickets_6m", "market"}
    assert excluded["tickets_6m"].startswith("it describes the day of the export")


def test_keep_overrides_with_a_warning(labelled):
    checked = eprofits.check(labelled, keep=["tickets_6m"])
    assert "tickets_6m" not in checked.to_dict()["excluded"]
    assert "'tickets_6m'" in warning(checked, "kept-leak")


def test_a_label_with_a_known_window_is_not_checked(labelled):
    customers = read_labelled_table(Source(labelled).read(), Columns())
    settings = Columns(window=3)
    assert "tickets_6m" in screen_columns(customers, slice(None), settings).features
