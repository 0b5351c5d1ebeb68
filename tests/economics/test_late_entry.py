"""Curves of customers who were watched only from some tenure on."""

import numpy as np
import polars as pl
import pytest
from lifelines import KaplanMeierFitter, WeibullFitter

from eprofits import BetaGeometric, KaplanMeier, Weibull
from eprofits.economics._covariate_retention import ByLevel
from messages import refused


def watched(lifetimes, rng, whole=False):
    entry = rng.uniform(-5, 20, len(lifetimes)).clip(0)
    end = entry + rng.uniform(1, 15, len(lifetimes))
    if whole:
        lifetimes = np.ceil(lifetimes)
        entry = np.floor(entry)
        end = np.ceil(end)
    seen = lifetimes > entry
    return np.minimum(lifetimes, end)[seen], (lifetimes <= end)[seen], entry[seen]


@pytest.fixture(params=[False, True], ids=["distinct", "tied"])
def rows(request):
    rng = np.random.default_rng(0)
    return watched(25 * rng.weibull(0.8, 1500), rng, request.param)


def test_kaplan_meier_and_its_band_agree_with_lifelines(rows):
    tenure, churned, entry = rows
    theirs = KaplanMeierFitter().fit(tenure, churned, entry=entry)
    ours = KaplanMeier().fit(tenure, churned, entry=entry)
    times = theirs.timeline
    assert ours.survival(times) == pytest.approx(theirs.survival_function_.to_numpy().ravel())
    assert np.transpose(ours.band(times)) == pytest.approx(theirs.confidence_interval_.to_numpy())


def test_weibull_agrees_with_lifelines(rows):
    tenure, churned, entry = rows
    theirs = WeibullFitter().fit(tenure, churned, entry=entry)
    ours = Weibull().fit(tenure, churned, entry=entry)
    assert (ours.shape_, ours.scale_) == pytest.approx((theirs.rho_, theirs.lambda_), rel=1e-3)


def test_beta_geometric_finds_the_law():
    rng = np.random.default_rng(1)
    tenure, churned, entry = watched(rng.geometric(rng.beta(1.5, 12, 100_000)), rng, whole=True)
    curve = BetaGeometric().fit(tenure, churned, entry=entry)
    assert (curve.alpha_, curve.beta_) == pytest.approx((1.5, 12), rel=0.07)


def test_each_level_has_its_own_entries(rows):
    tenure, churned, entry = rows
    odd = np.arange(len(tenure)) % 2 == 1
    X = pl.DataFrame({"odd": odd})
    both = ByLevel("odd", KaplanMeier()).fit(tenure, churned, X, entry=entry)
    alone = KaplanMeier().fit(tenure[odd], churned[odd], entry=entry[odd])
    assert both.survival(tenure, X)[odd] == pytest.approx(alone.survival(tenure[odd]))


def test_the_curve_is_flat_where_nobody_is_at_risk():
    curve = KaplanMeier().fit([1, 2, 11, 12], [1, 0, 1, 0], entry=[0, 0, 10, 10])
    assert curve.survival([1, 5, 10, 11]).tolist() == [0.5, 0.5, 0.5, 0.25]
    assert np.isfinite(curve.band([1, 5, 10, 11])).all()


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ([0, 3], "entry-after-duration"),
        ([1, 0], "entry-after-duration"),
        ([-1, 0], "out-of-range"),
        ([0], "wrong-length"),
    ],
)
def test_an_impossible_entry_is_refused(entry, code):
    with refused(code, match="entry"):
        KaplanMeier().fit([1, 2], [1, 0], entry=entry)
