"""What a list is expected to earn, how sure that is, and when it pays for itself."""

import numpy as np
import polars as pl
import pytest

from choosing import choose, random_customers
from eprofits import Economics, Offer, Weibull, diagnostics, evaluate, plan
from eprofits.campaign._list_summary import is_holdout_too_small, warn_of_few_explorers
from eprofits.campaign._profit_interval import profit_interval
from eprofits.economics._limits import Limits
from messages import refused

VOUCHER = Offer("voucher", cost=40, contact_cost=10, accept_rate=0.4)


@pytest.fixture(scope="module")
def run(scored):
    return evaluate(scored, score="good", economics=Economics(retention="weibull"), currency="$")


def best_list(size, limits):
    risk, payoffs, _ = random_customers(seed=2, size=size, offers=limits.offers)
    return choose(risk, payoffs, np.ones(size, bool), limits, seed=0, with_curve=False)


def test_the_offers_add_up_to_the_list_and_the_holdout_counts_for_nothing():
    call = Offer("call", cost=0, contact_cost=20, accept_rate=0.3, capacity=40)
    chosen = best_list(500, Limits([VOUCHER, call], control=0.2))
    summary = chosen.summary
    for key in ("contacted", "control", "expected_profit", "expected_spend", "worst_case_spend"):
        by_offer = [getattr(offer.values, key) for offer in summary.offers]
        assert min(by_offer) > 0
        assert sum(by_offer) == pytest.approx(getattr(summary, key))
    assert summary.expected_profit + summary.forgone_by_control == pytest.approx(chosen.gain.sum())


def test_the_profit_interval_covers_who_leaves_who_is_kept_and_the_rate():
    chosen = best_list(2000, Limits([VOUCHER]))
    amounts = chosen.amounts
    profit = chosen.summary.expected_profit
    rng = np.random.default_rng(0)
    shape = (2000, len(amounts.risk))
    would_leave = rng.random(shape) < amounts.risk
    stake = amounts.risk @ (amounts.clv - 40)  # what a rate of 100% would keep

    def coverage(rate_spread, model_error):
        rates = 0.4 + rate_spread * rng.standard_normal((2000, 1))
        kept = would_leave & (rng.random(shape) < rates)
        realised = kept @ (amounts.clv - 40) - 40 * (~would_leave).sum(axis=1) - 10 * shape[1]
        shift = 1.96 * rate_spread * stake
        low, high = profit_interval(profit, amounts, ~chosen.holdout, model_error, (-shift, shift))
        return ((low < realised) & (realised < high)).mean()

    assert coverage(rate_spread=0, model_error=0) == pytest.approx(0.95, abs=0.02)
    assert coverage(rate_spread=0.1, model_error=0) == pytest.approx(0.95, abs=0.02)
    assert coverage(rate_spread=0, model_error=0.2) > 0.99


@pytest.mark.parametrize(
    ("size", "options", "expected", "too_small"),
    [
        (2000, {"control": 0.3, "explore": 0.1}, [], False),
        (50, {"control": 0.1}, [], True),
        (50, {"explore": 0.9}, ["few-explorers"], False),
    ],
)
def test_a_test_that_is_too_small_is_warned_of(size, options, expected, too_small):
    limits = Limits([VOUCHER], **options)
    summary = best_list(size, limits).summary
    with diagnostics.capture() as warnings:
        warn_of_few_explorers(summary, limits)
    assert is_holdout_too_small(summary, limits) == too_small
    assert [warning.code for warning in warnings] == expected


@pytest.mark.parametrize("months", [36, "perpetuity"])
def test_the_payback_month(run, scored, months):
    valuation = {"lifetime_months": months, "retention": "weibull"}
    chosen = plan(run, scored, offers=VOUCHER, control=0.2, horizon=6, **valuation)
    figures = chosen.to_dict()
    sent = chosen.contacts.filter(control=False).join(scored, "customer_id")
    curve = Weibull().fit(scored["tenure_months"], scored["churned"] == "Yes")
    risk = sent["churn_probability"].to_numpy()
    tenure = sent["tenure_months"].to_numpy()
    saved = 0.4 * risk * 0.3 * sent["monthly_revenue"].to_numpy()
    kept = np.array([curve.retention(tenure + month) for month in range(35)])
    if months == "perpetuity":
        alive = [kept[0].clip(None, 0.995) ** month for month in range(240)]
    else:  # the customer's own risk for the horizon, which then fades towards the curve's
        ratio = np.log(1 - risk) / np.log(kept[:6]).sum(axis=0)
        fading = 0.5 ** (np.arange(1, 30) / 12)[:, None]
        own = np.vstack([[1 + 0 * risk], [(1 - risk) ** (1 / 6)] * 6, kept[6:] ** ratio**fading])
        survival = own.cumprod(axis=0)
        alive = (survival / (1 - risk)).clip(None, 1) - (survival - 1 + risk).clip(0) / risk
    income = np.cumsum(np.array(alive) @ saved)
    assert figures["payback_month"] == 1 + np.argmax(income >= figures["expected_spend"]) > 3
    assert figures["return_on_spend"] == figures["expected_profit"] / figures["expected_spend"]
    assert figures["currency"] == "$"


def test_the_list_earns_nothing_at_its_break_even_rate(run, scored):
    chosen = plan(run, scored, offers=VOUCHER, control=0.2)
    rate = chosen.to_dict()["break_even_accept_rate"]
    risk = pl.col("churn_probability")
    profit = risk * rate * (pl.col("clv") - 40) - (1 - risk) * 40 - 10
    sent = chosen.contacts.filter(control=False)
    assert sent.select(profit.sum()).item() == pytest.approx(0, abs=1e-6)
    assert f"must keep {rate:.0%} of those who would have left" in chosen.verdict


def test_a_saved_run_keeps_its_currency_and_refuses_another(run, scored, tmp_path):
    run.save(tmp_path / "run")
    assert "profit of $" in plan(tmp_path / "run", scored, offers=VOUCHER).verdict
    assert "profit of USD\xa0" in plan(run, scored, offers=VOUCHER, currency="USD").verdict
    with refused("currency-differs-from-run"):
        plan(run, scored, currency="EUR")


def test_the_revenue_at_risk_and_each_offers_forecast(run, scored):
    call = Offer("call", cost=0, contact_cost=20, accept_rate=0.3, capacity=40)
    voucher = Offer("voucher", cost=4, contact_cost=1, accept_rate=0.2)
    chosen = plan(run, scored, offers=[voucher, call])
    figures = chosen.to_dict()
    active = scored.filter(churned="No")
    everyone = plan(run, scored, offers=Offer("free", cost=0, contact_cost=0, accept_rate=1))
    risks = active.join(everyone.contacts, on="customer_id")
    assert len(risks) == len(active)
    at_risk = (risks["churn_probability"] * risks["monthly_revenue"]).sum()
    assert figures["mrr_at_risk"] == pytest.approx(at_risk)

    forecasts = {forecast["name"]: forecast for forecast in figures["offer_forecasts"]}
    for offer in (voucher, call):
        forecast = forecasts[offer.name]
        rows = chosen.contacts.filter(offer=offer.name)
        kept_by_rate_of_one = (rows["churn_probability"] * (rows["clv"] - offer.cost)).sum()
        (belief,) = [rate for rate in figures["accept_rates"] if rate["name"] == offer.name]
        assert forecast["accept_rate"] == pytest.approx(offer.accept_rate)
        for end in ("low", "high"):
            change = (belief[end] - offer.accept_rate) * kept_by_rate_of_one
            assert forecast[end] == pytest.approx(rows["expected_gain"].sum() + change)
