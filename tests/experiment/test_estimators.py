"""The estimators of audit and learn, where the truth is known."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import sem

from choosing import choose
from eprofits import Economics, Offer
from eprofits.economics._economics import unit_economics
from eprofits.economics._limits import Limits
from eprofits.economics._offer import offer_payoffs
from eprofits.experiment._balance_checks import find_shifted_effects
from eprofits.experiment._campaign_effect import estimate_effect
from eprofits.experiment._cross_fitting import CrossFittedScores, aipw_scores, assign_folds
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._intervals import estimate_rate, estimate_total
from eprofits.experiment._uplift_sample import UpliftSample

OFFERS = [
    Offer("call", cost=0, contact_cost=20, accept_rate=0.3, capacity=200),
    Offer("discount", offer_rate=0.1, contact_cost=5, accept_rate=0.5),
]


def planned_list(control):
    """A list's rows without their control group, and its forecast."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"clv": rng.lognormal(6.5, 0.7, 3000)})
    risk = rng.beta(2, 4, 3000)
    default = unit_economics(Economics(clv="clv")).payoffs(frame)
    payoffs = [offer_payoffs(offer, default, frame) for offer in OFFERS]
    limits = Limits(OFFERS, 50_000, "worst-case", None, control)
    chosen = choose(risk, payoffs, np.ones(3000, bool), limits, seed=0, with_curve=False)
    columns = {"customer": chosen.rows, "offer": "any", "expected_gain": chosen.gain}
    columns |= {"control": chosen.holdout, "churn_probability": chosen.amounts.risk}
    return pl.DataFrame(vars(chosen.amounts) | columns), chosen.summary.to_dict()


@pytest.mark.parametrize("control", [0.5, 0.1])
def test_the_intervals_cover_the_truth_and_the_forecast_is_unbiased(control):
    listed, forecast = planned_list(control)
    rng = np.random.default_rng(0)
    size = len(listed)
    risk, clv, cost, contact_cost, accept_rate, gain = (
        listed[name].to_numpy()
        for name in ("risk", "clv", "cost", "contact_cost", "accept_rate", "expected_gain")
    )
    # The plan forecasts these sums over whom it contacts, so they are the truth of any other draw.
    expected_spend = contact_cost + (cost - contact_cost) * (1 - risk * (1 - accept_rate))
    contacted = ~listed["control"].to_numpy()
    assert forecast["expected_profit"] == pytest.approx(gain[contacted].sum())
    assert forecast["expected_spend"] == pytest.approx(expected_spend[contacted].sum())

    covered = []
    ratios = []
    for _ in range(500):
        contacted = rng.permutation(contacted)
        leaving = rng.random(size) < risk
        saved = leaving & contacted & (rng.random(size) < accept_rate)
        churned = leaving & ~saved
        spend = np.where(churned, contact_cost, cost)[contacted].sum()
        rows = listed.with_columns(control=~contacted, churned=churned)
        measured = estimate_effect(Experiment.from_rows(rows, {}))
        profit = gain[contacted].sum()
        truths = [
            (measured.effect, forecast["expected_effect"]),
            (measured.accept_rate, measured.forecast_accept_rate),
            (measured.incremental_profit, profit),
        ]
        covered.append([estimate.low <= truth <= estimate.high for estimate, truth in truths])
        earned = clv[saved].sum() - spend
        estimated = measured.incremental_profit.estimate
        ratios.append(
            [earned / profit, estimated / profit, spend / expected_spend[contacted].sum()]
        )
    assert np.mean(covered, axis=0) == pytest.approx(0.955, abs=0.03)
    assert (abs(np.mean(ratios, axis=0) - 1) < 3 * sem(ratios)).all()


def campaign(number, contacted, control, churn):
    """Its offer does nothing."""
    size = contacted + control
    return pl.DataFrame({"place": range(size)}).with_columns(
        customer=pl.format("{}-{}", number, "place"),
        campaign=number,
        control=pl.col("place") >= contacted,
        churned=pl.col("place") % 10 < 10 * churn,
        offer=pl.lit("gift"),
        churn_probability=0.3,
        clv=100,
        cost=0,
        contact_cost=0,
        accept_rate=0.3,
        expected_gain=0,
    )


def test_a_control_stands_only_for_their_own_campaign():
    rows = pl.concat([campaign(1, 900, 100, churn=0.5), campaign(2, 100, 900, churn=0.1)])
    measured = estimate_effect(Experiment.from_rows(rows, {}))
    assert measured.churn_control < measured.churn_contacted - 0.3
    assert measured.effect.estimate == pytest.approx(0, abs=1e-9)


def test_the_same_departures_in_a_second_campaign_add_no_certainty():
    once = campaign(1, 2000, 2000, churn=0.3)
    twice = pl.concat([once, once.with_columns(campaign=2)])
    alone, pooled = (estimate_effect(Experiment.from_rows(rows, {})) for rows in (once, twice))
    assert pooled.effect.interval == pytest.approx(alone.effect.interval, rel=0.01)


def test_wilsons_published_interval():
    # The first example of Newcombe (1998), "Two-sided confidence intervals for the single
    # proportion": 81 of 263.
    assert estimate_rate(np.arange(263) < 81).interval == pytest.approx((0.2553, 0.3662), abs=5e-5)


def test_the_terms_are_unbiased_whatever_is_expected():
    propensity = np.tile([0.1, 0.6, 0.3], (50, 1))
    truth, expected = np.random.default_rng(0).normal(size=(2, 50, 3))
    over_arms = sum(
        propensity[0, arm] * aipw_scores(expected, truth[:, arm], np.full(50, arm), propensity)
        for arm in range(3)
    )
    assert over_arms == pytest.approx(truth[:, 1:] - truth[:, :1])


def test_a_customer_with_several_rows_is_one_draw():
    terms = np.random.default_rng(0).normal(size=50)
    once = estimate_total(terms, np.arange(50))
    halved = estimate_total(np.tile(terms / 2, 2), np.tile(np.arange(50), 2))
    assert halved.interval == pytest.approx(once.interval)


def test_folds_spread_each_arm_and_keep_a_customer_together():
    customer = np.tile(np.arange(60), 2)
    arm = customer % 3
    fold = assign_folds(customer, arm, folds=4, seed=0)
    assert (fold[:60] == fold[60:]).all()
    assert set(np.bincount(3 * fold + arm)) == {10}


def test_an_adjustment_that_moves_an_effect_too_far_is_suspected():
    rng = np.random.default_rng(0)
    arm = np.arange(1000) % 2
    stayed = rng.random(1000) < 0.5 + 0.2 * arm
    sample = UpliftSample(
        frame=pl.DataFrame({"age": rng.random(1000), "paid": stayed * 1}),
        y=1.0 - stayed,
        arm=arm,
        propensity=np.full((1000, 2), 0.5),
        customer=np.arange(1000),
        default_payoffs=None,
        offers=[Offer("gift")],
        outcome=None,
    )

    def shifts_if_expecting(amount, keep=()):
        expected = np.column_stack([amount, amount])
        terms = aipw_scores(expected, sample.amount, arm, sample.propensity)
        scores = CrossFittedScores(terms, terms, terms, {})
        return find_shifted_effects(sample, scores, ["age", "paid"], keep)

    assert shifts_if_expecting(rng.random(1000)) == []
    (shift,) = shifts_if_expecting(1.0 * stayed)
    assert (shift.code, "'paid'" in shift.detail) == ("effect-shifted-by-columns", True)
    assert shifts_if_expecting(1.0 * stayed, keep=["paid"]) == []
