"""Retention beyond Kaplan-Meier, and lifetime value summed over the curve."""

import numpy as np
import polars as pl
import pytest

from eprofits import BetaGeometric, Economics, Weibull, evaluate
from messages import refused

COLUMNS = {"revenue": "monthly_revenue", "tenure": "tenure_months"}


@pytest.fixture
def lifelines():
    return pytest.importorskip("lifelines")


@pytest.fixture
def known(customers):
    return customers, (customers["churned"] == "Yes").to_numpy()


def test_weibull_agrees_with_lifelines(lifelines, known):
    tenure = known[0]["tenure_months"].to_numpy()
    months = np.arange(100.0)
    theirs = lifelines.WeibullFitter().fit(tenure, known[1]).survival_function_at_times(months[1:])
    ours = Weibull().fit(tenure, known[1]).survival(months)
    assert ours == pytest.approx([1, *theirs], abs=1e-5)


@pytest.mark.parametrize(
    ("surviving", "alpha", "beta"),
    [
        ([63.1, 46.8, 38.2, 32.6, 28.9, 26.2, 24.1], 0.704, 1.182),
        ([86.9, 74.3, 65.3, 59.3, 55.1, 51.7, 49.1], 0.668, 3.806),
    ],
)
def test_the_beta_geometric_gives_fader_and_hardies_estimates(surviving, alpha, beta):
    counts = [*-np.diff([100, *surviving]), surviving[-1]]
    curve = BetaGeometric().fit([*range(1, 8), 7], [1] * 7 + [0], sample_weight=counts)
    assert (curve.alpha_, curve.beta_) == pytest.approx((alpha, beta), abs=5e-4)


def test_each_level_has_its_own_curve(lifelines, known):
    frame, y = known
    kept = Economics(**COLUMNS, retention="by:contract").fit(frame, y).predict_retention(frame)
    for level in frame["contract"].unique():
        rows = (frame["contract"] == level).to_numpy()
        tenure = frame["tenure_months"].to_numpy()[rows]
        curve = lifelines.KaplanMeierFitter().fit(tenure, y[rows]).survival_function_at_times
        assert kept[rows] == pytest.approx(curve(tenure + 1).to_numpy() / curve(tenure).to_numpy())


@pytest.mark.parametrize("formula", ["support_tickets + usage_hours", "usage_hours + contract"])
def test_a_cox_model_gives_what_lifelines_predicts(lifelines, known, formula):
    frame = known[0].to_pandas().assign(left=known[1])
    cox = lifelines.CoxPHFitter().fit(frame, "tenure_months", "left", formula=formula)
    economics = Economics(**COLUMNS, retention=cox).fit(frame, known[1])
    some = frame[frame["tenure_months"] < 60].head(40)
    theirs = cox.predict_survival_function(some, [1], conditional_after=some["tenure_months"])
    assert economics.predict_retention(some) == pytest.approx(theirs.to_numpy()[0])


@pytest.mark.parametrize("retention", ["kaplan-meier", "weibull", "beta-geometric"])
def test_lifetime_value_sums_the_remaining_curve(known, retention):
    settings = {"retention": retention, "lifetime_months": 36, "discount_rate": 0.1}
    economics = Economics(**COLUMNS, **settings).fit(*known)
    some = known[0].head(20)
    survival = economics.curve_.survival
    expected = [
        sum(
            0.3 * revenue * survival(t + k)[0] / survival(t)[0] / 1.1 ** (k / 12) for k in range(36)
        )
        for revenue, t in some.select(COLUMNS.values()).rows()
    ]
    assert economics.lifetime_value(some) == pytest.approx(expected)


def test_under_constant_retention_a_long_sum_is_the_perpetuity(known):
    settings = COLUMNS | {"retention_rate": "arr", "discount_rate": 0.1}
    values = [
        Economics(**settings, lifetime_months=months).fit(*known).lifetime_value(known[0])
        for months in (None, 1200)
    ]
    assert values[0] == pytest.approx(values[1], rel=1e-5)


def test_the_report_shows_the_mean_value_under_each_choice(known):
    frame = known[0].with_columns(risk=pl.lit(0.3))
    study = evaluate(frame, score="risk")
    rows = study.to_dict()["mean_clv_by_retention"]
    other = Economics(**COLUMNS, retention="weibull", lifetime_months=36, discount_rate=0.1)
    (row,) = (r for r in rows if "Weibull" in r["retention"] and r["lifetime_months"] == 36)
    assert row["mean_clv"] == pytest.approx(other.fit(*known).lifetime_value(frame).mean())
    assert rows[0]["mean_clv"] == pytest.approx(study.predictions["clv"].mean())
    assert "mean lifetime value under other retention curves" in study.to_html()


def test_an_unknown_curve_is_refused(known):
    with refused("unknown-name", match="weibull"):
        Economics(**COLUMNS, retention="weibul").fit(*known)
