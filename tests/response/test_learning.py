"""The posterior of the offers' effects, against brute force and against planted truths."""

from dataclasses import replace

import numpy as np
import pytest

from eprofits.response._posterior import Trials, fit_posterior

PRIOR = (0.1, 0.2)


def trials(size, kept, seed=0, traits=6, level=1.0, control=0.3):
    """One offer. ``kept`` gives its rate from the traits, and ``level`` is the forecast's error."""
    rng = np.random.default_rng(seed)
    z = rng.integers(0, 2, (size, traits)) - 0.5
    expected = rng.uniform(0.05, 0.35, size)
    contacted = rng.random(size) >= control
    left = rng.random(size) < level * expected * (1 - kept(z) * contacted)
    return Trials(
        offer=np.zeros(size, int),
        contacted=contacted,
        campaign=np.arange(size) % 4,
        expected=expected,
        left=left,
        traits=z,
    )


def average_rate(posterior, offer=0):
    return posterior.rates(offer, np.zeros((1, posterior.effects.shape[2] - 1)))[0]


@pytest.mark.parametrize("belief", [PRIOR, (0.4, 0.24), (0.0, 0.2)])
def test_an_offer_that_nobody_had_keeps_its_belief(belief):
    posterior = fit_posterior(trials(2000, lambda z: 0.3), [PRIOR, belief])
    rates = average_rate(posterior, offer=1)
    assert rates.mean() == pytest.approx(belief[0], abs=0.05)
    assert rates.std() == pytest.approx(belief[1], rel=0.3)


@pytest.mark.parametrize(("contacted_left", "control_left"), [(12, 20), (18, 14), (210, 300)])
def test_a_campaign_moves_the_belief_as_far_as_it_is_sure(contacted_left, control_left):
    """Against simulated offers, of which those are kept whose campaign came out like this one."""
    rng = np.random.default_rng(0)
    size = 200_000
    # A quarter, less a little, do nothing. The others make up the prior's mean and spread.
    ratios = np.where(rng.random(size) < 0.225, 1, rng.lognormal(-0.168, 0.245, size))
    assert (ratios.mean(), ratios.std()) == pytest.approx((0.9, 0.2), abs=0.01)
    level = rng.lognormal(0, np.hypot(0.3, 0.11), size) * control_left
    is_alike = np.abs(rng.poisson(level) - control_left) <= 0.01 * control_left
    is_alike &= np.abs(rng.poisson(level * ratios) - contacted_left) <= 0.01 * control_left

    group = 50 * control_left
    places = np.tile(np.arange(group), 2)
    contacted = np.repeat([True, False], group)
    campaign = Trials(
        offer=np.zeros(2 * group, int),
        contacted=contacted,
        campaign=np.zeros(2 * group, int),
        expected=np.full(2 * group, 1 / 50),
        left=places < np.where(contacted, contacted_left, control_left),
        traits=np.zeros((2 * group, 0)),
    )
    rates = average_rate(fit_posterior(campaign, [PRIOR]))
    assert rates.mean() == pytest.approx(1 - ratios[is_alike].mean(), abs=0.04)
    assert rates.std() == pytest.approx(ratios[is_alike].std(), rel=0.25)


@pytest.mark.parametrize("level", [0.1, 0.6, 1.5, 2.5])
def test_a_wrong_forecast_is_not_taken_for_an_effect(level):
    rates = average_rate(fit_posterior(trials(30_000, lambda z: 0.0, level=level), [PRIOR]))
    assert abs(rates.mean()) < 0.04 / min(level, 1) ** 0.5  # fewer leavers say less


def test_a_forecast_that_is_wrong_for_one_group_is_not_taken_for_its_response():
    campaigns = trials(10_000, lambda z: 0.0)
    too_high = np.where(campaigns.traits[:, 2] > 0, 2.5, 1)
    posterior = fit_posterior(replace(campaigns, expected=campaigns.expected * too_high), [PRIOR])
    groups = np.zeros((2, 6))
    groups[:, 2] = [0.5, -0.5]
    assert posterior.rates(0, groups).mean(axis=1) == pytest.approx([0, 0], abs=0.06)


def test_a_month_in_which_only_those_under_notice_leave_teaches_nothing_of_the_others():
    """As where customers cancel a month ahead, and the campaign has run for just that month."""
    campaign = trials(8000, lambda z: 0.0)
    has_notice = np.arange(8000) < 800
    campaign = replace(
        campaign,
        campaign=np.zeros(8000, int),
        expected=np.where(has_notice, 1, 0.03),
        left=has_notice,
        traits=has_notice[:, None].astype(float),
        states=1,
    )
    paying, under_notice = fit_posterior(campaign, [PRIOR]).rates(0, np.array([[0.0], [1.0]]))
    assert paying.mean() == pytest.approx(0.1, abs=0.1)
    assert paying.std() > 0.1
    assert under_notice.mean() == pytest.approx(0, abs=0.05)


def year_of_campaigns(seed, kept, level=1.0, size=300):
    """The posterior after twelve monthly campaigns, each with its own rate and level of churn."""
    rng = np.random.default_rng(seed)
    campaign = np.arange(12).repeat(size)
    contacted = rng.random(len(campaign)) >= 0.2
    kept = np.broadcast_to(kept, 12)[campaign]
    risk = 0.2 * np.broadcast_to(level, 12)[campaign] * (1 - kept * contacted)
    year = Trials(
        offer=np.zeros(len(campaign), int),
        contacted=contacted,
        campaign=campaign,
        expected=np.full(len(campaign), 0.2),
        left=rng.random(len(campaign)) < risk,
        traits=np.zeros((len(campaign), 0)),
        months_ago=12.0 - campaign,
    )
    return fit_posterior(year, [PRIOR])


def test_a_rise_in_churn_is_not_taken_for_an_offer_that_wears_out():
    level = np.where(np.arange(12) >= 6, 1.6, 1)
    today = [average_rate(year_of_campaigns(seed, 0.35, level)).mean() for seed in range(8)]
    assert np.mean(today) == pytest.approx(0.35, abs=0.08)


@pytest.mark.parametrize(
    "kept",
    [np.full(13, 0.35), 0.5 * 0.5 ** (np.arange(13) / 6), np.where(np.arange(13) < 7, 0.4, 0.08)],
    ids=["steady", "wears out", "falls at once"],
)
def test_todays_rate_follows_the_offer_and_its_interval_holds_the_truth(kept):
    draws = [average_rate(year_of_campaigns(seed, kept[:12], size=2000)) for seed in range(10)]
    low, high = np.quantile(draws, [0.025, 0.975], axis=1)
    # A sudden fall is rare under the prior, so its intervals hold less often than the others'.
    assert ((low < kept[12]) & (kept[12] < high)).sum() >= 7
    assert np.mean(draws) == pytest.approx(kept[12], abs=0.05)


def test_each_campaign_is_credited_with_the_rate_of_its_own_month():
    posterior = year_of_campaigns(0, np.where(np.arange(12) < 6, 0.5, 0.1), size=4000)
    rates = posterior.rates(0, np.zeros((2, 0)), months_ago=np.array([10.0, 2.0]))
    assert rates.mean(axis=1) == pytest.approx([0.5, 0.1], abs=0.07)


def test_groups_get_effects_of_their_own_only_as_the_evidence_comes():
    def kept(z):
        return np.where(z[:, 2] > 0, 0.45, -0.2)

    groups = np.zeros((2, 6))
    groups[:, 2] = [0.5, -0.5]
    early = fit_posterior(trials(200, kept), [PRIOR])
    assert np.ptp(early.rates(0, groups).mean(axis=1)) < 0.3
    late = fit_posterior(trials(30_000, kept), [PRIOR])
    assert late.rates(0, groups).mean(axis=1) == pytest.approx([0.45, -0.2], abs=0.08)
    assert np.flatnonzero(late.in_play[0, 1:] > 0.9).tolist() == [2]


def test_the_interval_holds_the_truth_and_no_group_is_invented():
    held = 0
    invented = 0
    for seed in range(20):
        posterior = fit_posterior(trials(4000, lambda z: 0.25, seed), [PRIOR])
        low, high = np.quantile(average_rate(posterior), [0.025, 0.975])
        held += low < 0.25 < high
        invented += (posterior.in_play[0, 1:] > 0.9).any()
    assert held >= 17
    assert invented <= 1
