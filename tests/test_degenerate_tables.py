"""Tables on which a share has nothing to be a share of. NumPy's warnings are errors in tests."""

import numpy as np
import polars as pl
import pytest

from eprofits import Offer
from eprofits.data.infer._feature_screening import screen
from eprofits.experiment._campaign_effect import estimate_effect
from eprofits.experiment._experiment import RANDOMISED_WITHIN, Experiment
from eprofits.ledger._list_guessing import guess_offer
from eprofits.metrics._payoffs import Payoffs


@pytest.mark.parametrize("everyone_left", [False, True])
def test_no_column_gives_away_an_outcome_that_never_varies(everyone_left):
    frame = pl.DataFrame({"plan": ["a", "b", None, "c"] * 25, "logins": [1, 5, 2, None, 9] * 20})
    screening = screen(frame, np.full(100, everyone_left), excluded={}, keep=())
    assert (screening.features, screening.warnings) == (["plan", "logins"], [])


def campaign(contacted_value, control_value):
    """Of 20 contacted customers 5 left, and of 20 controls 10. A contact costs 1."""
    rows = pl.DataFrame(
        {
            "customer": range(40),
            "control": [False] * 20 + [True] * 20,
            "churned": [True] * 5 + [False] * 15 + [True, False] * 10,
            "clv": [contacted_value] * 20 + [control_value] * 20,
        }
    )
    unknown = pl.lit(None, pl.Boolean)
    return rows.with_columns(**dict.fromkeys(RANDOMISED_WITHIN, 1)).with_columns(
        offer=pl.lit("call"),
        churn_probability=0.5,
        cost=1.0,
        contact_cost=1.0,
        accept_rate=0.3,
        expected_gain=0.0,
        reached=unknown,
        accepted=unknown,
        actual_cost=pl.lit(None, pl.Float64),
    )


@pytest.mark.parametrize(
    ("contacted_value", "control_value", "profit"),
    [(100.0, 0.0, 5 * 100 - 20), (0.0, 100.0, -20), (0.0, 0.0, -20)],
)
def test_an_audit_of_customers_who_pay_nothing(contacted_value, control_value, profit):
    experiment = Experiment.from_rows(campaign(contacted_value, control_value), {})
    measured = estimate_effect(experiment).incremental_profit
    assert measured.estimate == pytest.approx(profit)
    assert measured.low <= profit <= measured.high


def test_an_offers_terms_are_read_from_customers_who_pay_nothing():
    nothing = np.zeros(20)
    rates = {"offer_rate": 0.1, "contact_rate": 0, "min_contact_cost": 1, "accept_rate": 1}
    default = Payoffs.of(nothing, nothing, **rates)
    offer = guess_offer("call", campaign(0.0, 0.0)[:20], default, given=Offer("call"))
    assert (offer.cost, offer.contact_cost) == (0, 1)
