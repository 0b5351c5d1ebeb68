import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import worlds
from eprofits.datasets._simulated_business import World, simulate_business

EVERYTHING = World(yearly=0.4, season=0.4, rise=0.2, rise_month=34, predating=0.3)


@pytest.fixture(scope="module")
def business():
    return simulate_business(12_000, EVERYTHING)


@pytest.mark.parametrize("months", [1, 3, 12])
def test_the_true_curves_foretell_who_goes_on_to_leave(business, months):
    churn = 1 - business.survival(months)[:, months]
    left = (business.leaves_on.dt.month() <= months).fill_null(False).to_numpy()
    for rows in np.array_split(np.argsort(churn), 4):
        spread = np.sqrt((churn * (1 - churn))[rows].sum())
        assert abs(left[rows].sum() - churn[rows].sum()) < 3.5 * spread


def test_subscriptions_and_snapshots_tell_the_same_story(business):
    columns = ["customer_id", "plan", "contract", "monthly_revenue"]
    for (day,), snapshot in business.snapshots.group_by("month"):
        running = (pl.col("start_date") <= day) & (pl.col("end_date") > day).fill_null(True)
        assert_frame_equal(business.subscriptions.filter(running)[columns], snapshot[columns])
    running = business.subscriptions.filter(pl.col("end_date").is_null())
    assert running["customer_id"].equals(business.active)
    assert business.subscriptions["customer_id"].n_unique() == 12_000 < len(business.subscriptions)


def test_events_fall_within_the_spell_and_add_up_to_the_snapshots(business):
    spells = business.subscriptions.group_by("customer_id").agg(
        pl.col("start_date").first(), pl.col("end_date").last()
    )
    tickets = business.tickets.join(spells, on="customer_id")
    assert (tickets["date"] >= tickets["start_date"]).all()
    assert (tickets["date"] < tickets["end_date"]).all()
    counts = tickets.group_by("customer_id", month=pl.col("date").dt.month_end()).len()
    both = business.snapshots.join(counts, on=["customer_id", "month"], how="left")
    assert (both["tickets"] == both["len"].fill_null(0)).all()


def test_only_survivors_predate_the_data(business):
    old = business.subscriptions.filter(pl.col("start_date").dt.year() < 2023)
    assert len(old) == 0.3 * 12_000
    assert old["end_date"].dt.year().min() == 2023


def test_without_signal_all_run_the_same_risk():
    curves = simulate_business(300, World(signal=0)).survival(14)
    assert np.allclose(curves, np.exp(-0.03 * np.arange(15)))


@pytest.mark.parametrize("customers", [1, 200])
def test_a_seed_gives_one_business(customers):
    first, second = (simulate_business(customers, seed=3) for _ in range(2))
    assert_frame_equal(first.subscriptions, second.subscriptions)
    assert_frame_equal(first.logins, second.logins)


def test_the_usual_business_is_worth_a_campaign():
    business = simulate_business(4000)
    past, today = worlds.cohort(business, 3)
    assert today["customer_id"].equals(business.active)
    assert past.columns == [*today.columns, "churned"]
    assert 0.06 < past["churned"].mean() < 0.11
    assert 0.2 < (worlds.true_gain(business) > 0).mean() < 0.5
