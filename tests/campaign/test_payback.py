"""When a list pays for itself, against sums worked out month by month."""

import numpy as np
import polars as pl
import pytest

from eprofits import Economics, Offer, evaluate, plan

VOUCHER = Offer("voucher", cost=40, contact_cost=10, accept_rate=0.4)


@pytest.fixture(scope="module")
def run(scored):
    return evaluate(scored, score="good", economics=Economics(retention="weibull"), currency="$")


@pytest.mark.parametrize("months", [36, "perpetuity"])
def test_the_payback_month(run, scored, months):
    chosen = plan(run, scored, offers=VOUCHER, control=0.2, lifetime_months=months)
    found, sent = (
        chosen.to_dict(),
        chosen.contacts.filter(control=False).join(scored, "customer_id"),
    )
    curve, tenure = run.economics.curve_, sent["tenure_months"].to_numpy()
    saved = 0.4 * sent["churn_probability"].to_numpy() * 0.3 * sent["monthly_revenue"].to_numpy()
    kept = (curve.survival(tenure + 1) / curve.survival(tenure)).clip(None, 0.995)
    alive = [
        kept**month
        if months == "perpetuity"
        else curve.survival(tenure + month) / curve.survival(tenure)
        for month in range(36)
    ]
    income = np.cumsum(np.array(alive) @ saved)
    assert found["payback_month"] == 1 + np.argmax(income >= found["expected_spend"]) > 3
    assert found["return_on_spend"] == found["expected_profit"] / found["expected_spend"]
    assert found["currency"] == "$"


def test_the_list_earns_nothing_at_its_break_even_rate(run, scored):
    chosen = plan(run, scored, offers=VOUCHER, control=0.2)
    rate, risk = chosen.to_dict()["break_even_accept_rate"], pl.col("churn_probability")
    profit = risk * rate * (pl.col("clv") - 40) - (1 - risk) * 40 - 10
    sent = chosen.contacts.filter(control=False)
    assert sent.select(profit.sum()).item() == pytest.approx(0, abs=1e-6)
    assert f"must keep {rate:.0%} of those who would have left" in chosen.verdict


def test_a_saved_run_keeps_its_currency_and_another_converts_nothing(run, scored, tmp_path):
    run.save(tmp_path / "run")
    assert "profit of $" in plan(tmp_path / "run", scored).verdict
    other = plan(run, scored, currency="EUR")
    assert "profit of EUR\xa0" in other.verdict
    assert any("Nothing is converted" in each for each in other.warnings)
