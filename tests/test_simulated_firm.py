"""The simulated firm's truth must come true, and its exports must agree with it."""

import datetime

import polars as pl
import pytest

from eprofits.datasets._firm_exports import account_rows, contract_rows, invoice_rows, login_rows
from eprofits.datasets._simulated_firm import FirmWorld, simulate_firm

HORIZON_END = datetime.date(2026, 3, 31)
RISK = pl.col("churn_probability")
LEFT = (pl.col("leaves_on") <= HORIZON_END).fill_null(False)


@pytest.mark.parametrize("early_exit", [0, 0.02])
def test_the_true_risks_come_true(early_exit):
    world = FirmWorld(months=24, signal=1, early_exit=early_exit, failed=0.3, recovery=0.5)
    truth = simulate_firm(5000, world, seed=1).truth(horizon=3)
    groups = truth.group_by("state", is_monthly=pl.col("term_months") == 1, is_high=RISK > 0.2).agg(
        surprise=(LEFT - RISK).sum().abs(), spread=(RISK * (1 - RISK)).sum().sqrt()
    )
    assert set(groups["state"]) == {"paying", "notice", "past_due"}
    assert (groups["surprise"] <= 3.5 * groups["spread"] + 1e-6).all()
    assert not truth.filter(RISK == 0).select(LEFT.any()).item()


def test_only_those_whose_term_ends_can_leave():
    truth = simulate_firm(400, seed=2).truth(horizon=3)
    is_bound = (pl.col("contract_end") > HORIZON_END) & (pl.col("state") != "past_due")
    assert len(truth) == 400
    assert truth.select(((RISK == 0) == is_bound).all()).item()


@pytest.mark.parametrize("months", [0, 2])
def test_the_exports_agree_with_the_truth(months):
    firm = simulate_firm(400, seed=3).later(months)
    truth = firm.truth()
    active = set(truth["account_id"])

    def running(rows, start, end):
        has_ended = (pl.col(end) <= firm.as_of).fill_null(False)
        return set(rows.filter(pl.col(start) <= firm.as_of, ~has_ended)["account_id"])

    contracts = contract_rows(firm)
    assert running(contracts, "start_date", "end_date") == active
    assert running(account_rows(firm), "start_date", "churn_date") == active
    assert contracts["signed_date"].max() <= firm.as_of < contracts["start_date"].max()
    paid = invoice_rows(firm).filter(status="paid")
    past_due = set(truth.filter(state="past_due")["account_id"])
    assert running(paid, "period_start", "period_end") == active - past_due
    assert login_rows(firm)["date"].max() == firm.as_of
