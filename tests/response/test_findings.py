"""What a plan reports of the groups and the trend that campaigns have shown."""

from types import SimpleNamespace

import numpy as np
import polars as pl

from eprofits import Economics, Offer
from eprofits.data._ids import ID
from eprofits.economics._economics import unit_economics
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.response._assumed import AssumedResponse
from eprofits.response._learnt import learn_effects
from eprofits.response._offer_response import Followed, LastingShare

SIZE = 48_000
CAMPAIGN = np.arange(SIZE) * 12 // SIZE
IS_FROM_ADS = np.arange(SIZE) % 3 == 0


def belief_after_a_year(kept):
    rng = np.random.default_rng(0)
    control = rng.random(SIZE) < 0.4
    left = rng.random(SIZE) < 0.2 * (1 - kept * ~control)
    rows = pl.DataFrame({"control": control, "left": left, "campaign": CAMPAIGN}).with_columns(
        arm=0, share=1.0, churn_probability=0.2, months_ago=12.0 - CAMPAIGN, is_controlled=True
    )
    inputs = pl.DataFrame({"channel": np.where(IS_FROM_ADS, "Ads", "Organic")})
    evidence = SimpleNamespace(
        followed=lambda offers: Followed(rows, inputs), lasting_share=lambda offer: LastingShare()
    )
    today = PartitionedFrame.from_batches([inputs[:2].with_row_index(ID)])
    risk = SimpleNamespace(probability=np.full(2, 0.2))
    terms = unit_economics(Economics(clv="clv")).terms
    assumed = AssumedResponse().predict(today, risk, [Offer("gift", cost=5)], terms)
    (belief,) = learn_effects(assumed, today, evidence).believed_rates
    return belief


def test_an_offer_that_keeps_one_share_of_everyone_has_no_group_and_no_trend():
    belief = belief_after_a_year(kept=0.3)
    assert (belief.works_better_where, belief.trend) == ([], None)


def test_the_group_for_which_an_offer_works_is_named():
    belief = belief_after_a_year(kept=0.5 * IS_FROM_ADS)
    assert (belief.works_better_where, belief.trend) == (["'channel' is 'Ads'"], None)


def test_an_offer_that_wears_out_is_said_to():
    assert belief_after_a_year(kept=0.6 * 0.5 ** (CAMPAIGN / 4)).trend == "worse"
