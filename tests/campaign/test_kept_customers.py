"""What a customer who had to be kept is worth, in histories whose truth can be worked out."""

import numpy as np
import polars as pl
import pytest

from eprofits.data.history._columns import DURATION, EVENT, MONTH, TENURE
from eprofits.models import HazardClassifier
from eprofits.risk._kept_customers import KeptCustomers

MONTHS = 30


def learn(hazards, shown_from=np.inf):
    """Each customer keeps one of these hazards, which their records show from a tenure on.

    Return what is learnt, as a function of the tenure and the months that follow.
    """
    rng = np.random.default_rng(0)
    hazard = rng.choice(hazards, 6000)
    joined = rng.integers(0, MONTHS, len(hazard))
    customers = pl.DataFrame(
        {"id": range(len(hazard)), "hazard": hazard, "joined": joined},
    ).with_columns(gone=pl.Series(joined + rng.geometric(hazard)))
    followed_until = pl.col("gone").clip(None, MONTHS)
    rows = customers.with_columns(pl.int_ranges("joined", followed_until).alias(MONTH))
    tenure = pl.col(MONTH) - pl.col("joined")
    rows = rows.explode(MONTH, empty_as_null=False).with_columns(
        tenure.alias(TENURE),
        (followed_until - pl.col(MONTH)).alias(DURATION),
        (pl.col("gone") <= MONTHS).alias(EVENT),
        shown=pl.when(tenure >= shown_from).then("hazard").otherwise(np.mean(hazards)),
    )
    model = HazardClassifier(tenure=TENURE, max_rows=40_000, random_state=0)
    model.fit(rows[TENURE, "shown"], rows[EVENT], duration=rows[DURATION], groups=rows["id"])
    kept = KeptCustomers.fit(rows, model)
    return lambda tenure, months: kept.survival_ratios(np.array([tenure]), np.array([months]))[0, 0]


def true_ratio(hazards, tenure, months):
    """The survival of those who would leave within 3 months, over that of those who stay."""
    staying = 1 - np.array(hazards)
    still_there = staying**tenure
    of_kept = np.average(staying**months, weights=still_there * (1 - staying**3))
    return of_kept / np.average(staying**months, weights=still_there * staying**3)


@pytest.mark.parametrize(("hazards", "shown_from"), [([0.04], np.inf), ([0.02, 0.1], 0)])
def test_where_the_records_show_all_there_is_a_kept_customer_is_like_one_who_stayed(
    hazards, shown_from
):
    ratio = learn(hazards, shown_from)
    assert [ratio(0, 12), ratio(6, 24), ratio(20, 12)] == pytest.approx([1, 1, 1], abs=0.06)


def test_a_difference_that_never_shows_is_found_from_the_fall_with_tenure():
    ratio = learn([0.02, 0.1])
    for tenure, months in [(0, 12), (0, 24), (12, 12)]:
        truth = true_ratio([0.02, 0.1], tenure, months)
        assert ratio(tenure, months) == pytest.approx(truth, abs=0.12)


def test_those_who_leave_at_once_say_nothing_of_long_standing_customers():
    ratio = learn([0.03, 0.5])
    assert ratio(0, 12) < 0.5
    assert ratio(15, 12) > 0.85


def test_a_difference_that_shows_later_is_found_from_the_revised_forecasts():
    ratio = learn([0.02, 0.1], shown_from=3)
    # Only the rows of a customer's first months hide anything, so the average lies between.
    assert true_ratio([0.02, 0.1], 0, 12) < ratio(20, 12) < 0.95
