"""The kinds of risk model and of offer response, asked directly."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from eprofits import Economics, Offer, diagnostics
from eprofits.economics._economics import unit_economics
from eprofits.economics._limits import Limits
from eprofits.response._assumed import AssumedResponse
from eprofits.response._offer_response import OfferRequest
from eprofits.response._uplift import TriedValues, UpliftModel
from eprofits.risk._history import HistoryRisk
from eprofits.risk._risk_model import RISK, ScoreColumn
from messages import refused, warned

VOUCHER = Offer("voucher", cost=20, contact_cost=1, accept_rate=0.3)
CALL = Offer("call", cost=0, contact_cost=9, accept_rate=0.5)
TERMS = unit_economics(Economics(clv="clv")).terms
HISTORY = HistoryRisk(
    ranker=ScoreColumn("p"), curves=None, horizon=3, slope=1.2, errors=None, recent_churn=0.1
)
UPLIFT = UpliftModel(inputs=["age"], offers=[VOUCHER, CALL], outcome=None, months=3)


def asking(offers=(), budget=None, budget_on=None, **overrides):
    return OfferRequest(
        offers=list(offers), overrides=overrides, budget=budget, budget_on=budget_on
    )


def test_a_score_column_must_hold_probabilities():
    scores = ScoreColumn("p")
    assert scores.score_rows(pl.DataFrame({"p": [0.1, 1.0]})).tolist() == [0.1, 1.0]
    assert scores.score_rows(pl.DataFrame({"other": [0.1]})) is None
    with refused("out-of-range"):
        scores.score_rows(pl.DataFrame({"p": [10.0, 50.0]}))


@pytest.mark.parametrize(("months", "window", "named"), [(6, None, "horizon"), (None, 3, "window")])
def test_a_history_forecasts_only_its_own_horizon(months, window, named):
    HISTORY.check_horizon(None, None)
    HISTORY.check_horizon(3, None)
    with refused("fixed-horizon", match=f"`{named}=`"):
        HISTORY.check_horizon(months, window)


def test_a_history_does_not_recalibrate_scores_that_it_never_tested():
    scores = np.array([0.1, 0.7])
    assert HISTORY.with_score("other").recalibrate(scores, pl.DataFrame()) is scores


def test_a_history_doubts_a_forecast_far_from_recent_churn():
    with diagnostics.capture() as warnings:
        HISTORY.warn_if_far_from_recent_churn(np.full(1000, 0.12), recent=None)
    assert warnings == []
    with warned("forecast-far-from-recent-churn"):
        HISTORY.warn_if_far_from_recent_churn(np.full(1000, 0.03), recent=None)


def test_a_plan_takes_the_offers_of_its_run_unless_it_names_others():
    response = AssumedResponse(Limits([VOUCHER]))
    assert response.choose_offers(asking()).offers == [VOUCHER]
    assert response.choose_offers(asking([CALL])).offers == [CALL]
    with warned("unused-option"):
        response.choose_offers(asking(accept_rate=0.9))


def test_a_plan_keeps_to_the_budget_of_its_run_unless_it_has_its_own():
    response = AssumedResponse(Limits(budget=500, budget_on="expected"))
    inherited = response.choose_offers(asking())
    assert (inherited.budget, inherited.budget_on) == (500, "expected")
    given = response.choose_offers(asking(budget=0))
    assert (given.budget, given.budget_on) == (0, None)


def test_only_an_assumed_rate_is_called_a_guess():
    (guess,) = AssumedResponse().guesses([VOUCHER], TERMS)
    assert "30%" in guess
    assert UPLIFT.guesses([VOUCHER], TERMS) == []


def test_an_uplift_model_offers_only_what_was_tested():
    (offer,) = UPLIFT.choose_offers(asking([Offer("Voucher", cost=35)])).offers
    assert (offer.name, offer.cost, offer.contact_cost) == ("voucher", 35, 1)
    with refused("offer-not-in-experiment", match="'gift'"):
        UPLIFT.choose_offers(asking([Offer("gift")]))


def test_an_uplift_model_forecasts_only_the_period_that_was_measured():
    valuation = SimpleNamespace(window=None, tenure="tenure")
    assert UPLIFT.horizon(None, None, valuation) == UPLIFT.horizon(3, None, valuation) == 3
    with refused("fixed-horizon"):
        UPLIFT.horizon(6, None, valuation)


def test_an_uplift_model_takes_a_score_only_if_it_reads_the_risk():
    UpliftModel(inputs=[RISK], offers=[VOUCHER], outcome=None).check_score()
    with refused("score-not-used"):
        UPLIFT.check_score()


def test_values_outside_those_that_were_tried():
    ages = TriedValues.among(pl.Series(range(20, 61)))
    assert ages.outside(pl.Series([19, 20, 60, 61, None])).tolist() == [1, 0, 0, 1, 0]
    plans = TriedValues.among(pl.Series(["Basic", "Plus"]))
    assert plans.outside(pl.Series(["basic", "Gold", None])).tolist() == [0, 1, 0]
