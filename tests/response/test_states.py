"""Each state has a response of its own, which campaigns teach."""

import datetime

import numpy as np
import polars as pl
import pytest

from eprofits.campaign._evidence import _share_over
from eprofits.data._calendar import day_of
from eprofits.data._ids import ID
from eprofits.data.billing._periods import STATE as STATE_TYPE
from eprofits.data.history._columns import DECISION, STATE
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.response._belief import RateBelief
from eprofits.response._learnt import LearntOffers, _predict_rates
from eprofits.response._offer_response import Followed, LastingShare

STATES = ["paying", "notice", "past_due"]
RISKS = np.array([0.15, 1.0, 0.3])


def learn(size, shares, kept, true_risks=RISKS, seed=0, months_ago=0.0):
    """One offer, which keeps these shares of the leavers in each state."""
    rng = np.random.default_rng(seed)
    state = rng.choice(3, size, p=shares)
    control = rng.random(size) < 0.3
    chance = true_risks[state] * (1 - np.array(kept)[state] * ~control)
    rows = pl.DataFrame(
        {"control": control, "churn_probability": RISKS[state], "left": rng.random(size) < chance}
    ).with_columns(arm=0, campaign=1, share=1.0, months_ago=months_ago, is_controlled=True)
    inputs = pl.Series(STATE, STATES, STATE_TYPE).gather(state).to_frame()
    return LearntOffers.fit(Followed(rows, inputs), [RateBelief(0.1)], usable=[STATE])


def rates(learnt):
    traits = learnt.read_traits(pl.Series(STATE, STATES, STATE_TYPE).to_frame(), RISKS)
    return learnt.posterior.rates(0, traits).mean(axis=1)


def test_a_discount_is_learnt_not_to_mend_a_card():
    learnt = learn(30_000, shares=[0.95, 0.025, 0.025], kept=[0.4, 0.15, 0.0])
    assert rates(learnt) == pytest.approx([0.4, 0.15, 0.0], abs=0.12)


def test_a_wrongly_assumed_risk_does_not_pass_for_an_effect():
    true_risks = np.array([0.15, 1.0, 0.18])
    learnt = learn(10_000, shares=[0.8, 0, 0.2], kept=[0, 0, 0], true_risks=true_risks)
    assert rates(learnt)[2] == pytest.approx(0, abs=0.12)


def test_an_offer_for_one_state_is_reported_at_that_states_rate():
    learnt = learn(2000, shares=[0, 0, 1], kept=[0, 0, 0.6])
    assert learnt.belief(0, lasting=1).mean == pytest.approx(0.6, abs=0.1)


def test_a_notice_that_has_yet_to_run_out_is_not_taken_for_a_success():
    start = datetime.date(2025, 1, 1)
    ends = [start + datetime.timedelta(days) for days in (10, 10, 80, 300)]
    inputs = pl.DataFrame({STATE: ["paying", "notice", "notice", "past_due"], DECISION: ends})
    listed = pl.DataFrame({"place": range(4)})
    day = day_of(start)
    shares = _share_over(inputs, listed, first_day=day, until=day + 45, last_day=day + 90)
    assert shares.to_list() == [0.5, 1, 0, 1]


@pytest.mark.parametrize("months_ago", [1, 4, 14, 40])
@pytest.mark.parametrize("kept", [-0.5, -3])
def test_an_offer_that_harmed_is_not_hoped_to_pay_however_long_it_has_lain_unused(kept, months_ago):
    for seed in range(5):
        learnt = learn(6000, [1, 0, 0], [kept, 0, 0], seed=seed, months_ago=months_ago)
        means, spreads = ({0: np.empty(1)} for _ in range(2))
        customer = PartitionedFrame.from_batches([pl.DataFrame({ID: ["a"]})])
        _predict_rates(learnt, customer, RISKS[:1], {0: LastingShare()}, means, spreads)
        assert 1.5 * kept < means[0] + spreads[0] < 0.1
