"""What a customer who had to be kept is worth, in histories whose truth can be worked out."""

import numpy as np
import polars as pl
import pytest

from eprofits.data.history._columns import DURATION, EVENT, MONTH, TENURE
from eprofits.models import HazardClassifier
from eprofits.risk._kept_customers import kept_survival_ratios

MONTHS = 30


def learn(hazards, shown_from=np.inf):
    """Each customer keeps one of these hazards, which their records show from a tenure on.

    Return the ratios that are learnt, and the true hazard of each row.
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
    return np.array(kept_survival_ratios(rows, model)), rows["hazard"].to_numpy()


def true_ratio(hazards, months):
    """The survival of those who would leave within 3 months, over that of those who stay."""
    staying = 1 - hazards
    of_kept = np.average(staying**months, weights=1 - staying**3)
    return of_kept / np.average(staying**months, weights=staying**3)


@pytest.mark.parametrize(("hazards", "shown_from"), [([0.04], np.inf), ([0.02, 0.1], 0)])
def test_where_the_records_show_all_there_is_a_kept_customer_is_like_one_who_stayed(
    hazards, shown_from
):
    ratios, _ = learn(hazards, shown_from)
    assert ratios[:25] == pytest.approx(1, abs=0.06)


def test_a_difference_that_never_shows_is_found_from_the_fall_with_tenure():
    ratios, hazards = learn([0.02, 0.1])
    for months in (12, 24):
        # Half of the fall counts, and the whole is the end of the interval.
        assert ratios[months] ** 2 == pytest.approx(true_ratio(hazards, months), abs=0.1)


def test_a_difference_that_shows_later_is_found_from_the_revised_forecasts():
    ratios, hazards = learn([0.02, 0.1], shown_from=3)
    # Only the rows of a customer's first months hide anything, so the average lies between.
    assert true_ratio(hazards, 12) < ratios[12] < 0.95
