"""A programme's total is the sum of its parts, and no one customer decides it."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import sem

from eprofits import audit
from eprofits.experiment._campaign_effect import Measurement, estimate_effect
from eprofits.experiment._experiment import Experiment


def campaign(number, control, churned, clv, risk=0.2, offer="gift"):
    columns = {"control": control, "churned": churned, "clv": clv, "offer": offer}
    return pl.DataFrame(columns | {"churn_probability": risk}).with_columns(
        customer=pl.format("{}-{}", number, pl.int_range(pl.len())),
        campaign=number,
        cost=5.0,
        contact_cost=5.0,
        accept_rate=0.3,
        expected_gain=0.0,
    )


def programme(rng):
    """Skewed values, and control groups of three sizes. Also return the true profit."""
    lists = []
    truth = 0.0
    for number, share in enumerate([0.05, 0.33, 0.1]):
        risk = rng.beta(3, 12, 500) * (1 + number / 2)
        clv = rng.lognormal(6 - number, 1.5, 500)
        control = rng.permutation(500) < share * 500
        left = rng.random(500) < risk * np.where(control, 1, 0.6)
        lists.append(campaign(number, control, left, clv, risk, rng.choice(["call", "gift"], 500)))
        truth += (0.4 * risk * clv - 5)[~control].sum()
    return Experiment.from_rows(pl.concat(lists), {}), truth


def test_the_total_is_the_sum_of_its_campaigns_and_of_its_offers():
    experiment, _ = programme(np.random.default_rng(0))
    total = estimate_effect(experiment).incremental_profit.estimate
    alone = [estimate_effect(experiment.filter(campaign=number)) for number in range(3)]
    by_offer = [
        Measurement(experiment).effect(pl.col("offer") == name) for name in ("call", "gift")
    ]
    for parts in (alone, by_offer):
        assert sum(part.incremental_profit.estimate for part in parts) == pytest.approx(total)


def test_the_total_is_unbiased_and_its_interval_holds_the_truth():
    rng = np.random.default_rng(0)
    errors = []
    covered = []
    for _ in range(150):
        experiment, truth = programme(rng)
        profit = estimate_effect(experiment).incremental_profit
        errors.append(profit.estimate - truth)
        covered.append(profit.low <= truth <= profit.high)
    assert abs(np.mean(errors)) < 2 * sem(errors)
    assert 0.9 <= np.mean(covered) < 1  # 95%, within three standard errors


def audit_of(rows):
    listed = rows.select(pl.col("customer").alias("id"), pl.exclude("customer", "campaign"))
    return audit(listed.drop("churned"), listed.select("id", "churned"))


@pytest.mark.parametrize("place", [0, 1], ids=["held back", "contacted"])
def test_one_large_account_decides_nothing(place):
    """A fifth of each group leaves, so the offer did nothing."""
    control = np.arange(1000) % 10 == 0
    clv = np.full(1000, 500.0)
    clv[place] = 2_000_000
    for leaves in (False, True):
        left = np.arange(1000) // 10 % 5 == 1
        left[place] = leaves
        profit = audit_of(campaign(1, control, left, clv)).to_dict()["incremental_profit"]
        assert profit["low"] < -900 * 5 < profit["high"]
        assert abs(profit["estimate"]) < 0.25 * 0.2 * clv[~control].sum()


def test_large_accounts_that_respond_differently_get_their_own_rate():
    """The offer keeps half of the small accounts' leavers, and trebles the large ones' churn."""
    place = np.arange(6000)
    control = place % 2 == 0
    is_large = place < 120
    clv = np.where(is_large, 100_000.0, 100.0)
    tenths = np.select([control, is_large], [2, 6], 1)
    rows = campaign(1, control, place // 2 % 10 < tenths, clv)
    measured = audit_of(rows)
    (large,) = measured.to_dict()["large_accounts"]
    assert (large["contacted"], large["differ"]) == (60, True)
    assert large["effect"]["estimate"] == pytest.approx(-0.4)
    profit = measured.to_dict()["incremental_profit"]
    assert profit["estimate"] == pytest.approx(294 * 100 - 24 * 100_000 - 3000 * 5)
    assert "works differently for large accounts" in measured.verdict
