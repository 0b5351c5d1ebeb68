"""What campaigns with control groups show of each offer's effect, as draws from a posterior.

With p the forecast chance that a customer has left by now if left alone, and z their traits:

    chance of having left under offer a = p * exp(baseline + s_a * (alpha_a + z . beta_a))

The baseline takes up the forecast's own errors, which the control groups show. Each is probably
small, but may be gross, and must not then pass for an offer's effect.

Each alpha starts from what is believed of the offer, with some weight on no effect at all. Each
beta is probably zero, so groups get effects of their own only as the evidence comes (George and
McCulloch, 1993). That of a state, such as past due, is as likely as not to matter: a discount does
not mend a card. The strength s is that of the campaign's month, as an offer may wear out.

A Poisson regression estimates such ratios of risks (Zou, 2004). Its likelihood is taken to be
normal around its peak, and a Gibbs sampler draws from the posterior. The strengths are drawn after
that: their average is 1, so they hardly bear on the rest.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import expit

from eprofits._arrays import Bools, Floats, Indices
from eprofits.response._wear import MONTHS, draw_strengths, place_in_course

# Standard deviations, in the logarithm of a ratio of risks.
_LEVEL_ERROR = 0.15  # of the forecast, for all listed customers
_CAMPAIGN_ERROR = 0.05  # for those of one campaign
_DRIFT = 0.1  # from one campaign on, or a rise in churn would pass for an offer that wears out
_OFFER_ERROR = 0.05  # for those who are chosen for one offer
_TRAIT_ERROR = 0.05  # for those with one trait
_STATE_ERROR = 0.3  # for those in one state, whose risk may have been assumed
_GROSS_ERROR = 1.0  # in place of any of those, where the outcomes contradict it
_NO_EFFECT = 0.01
_GROUP_EFFECT = 0.4
_STATE_EFFECT = 0.6

_DOES_NOTHING = 0.25  # the prior chance of that, for an offer that is thought to keep few
_ODDS_OF_GROSS_ERROR = 0.25  # beforehand, for each part of the baseline
_TRAITS_THAT_MATTER = 2.0  # for each offer, as the prior expects
_DRAWS = 200
_WARM_UP = 40
_NEWTON_STEPS = 30
_MOST_HARM = 10  # times the risk, beyond which one draw would decide a mean
_HIGHEST_RISK = 0.7  # for which the variance of leaving is allowed for


@dataclass(frozen=True)
class Trials:
    """A row for each listed customer of the campaigns so far, whether contacted or held back."""

    offer: Indices  # its place among the offers, or -1 for a control of one that is no longer made
    contacted: Bools
    campaign: Indices
    expected: Floats  # p
    left: Bools
    traits: Floats  # row by trait, each centred and with a spread of about a half
    months_ago: Floats | float = 1.0  # counted from the coming campaign
    states: int = 0  # so many first traits are instead 1 for those in a state, and 0 for others


@dataclass(frozen=True)
class Posterior:
    effects: Floats  # offer by draw by coefficient: alpha, and then beta
    in_play: Floats  # offer by coefficient: the chance that it is not zero
    strengths: Floats  # offer by draw by place in its course

    def rates(self, offer: int, traits: Floats, months_ago: Floats | float = 0.0) -> Floats:
        """Customer by draw: the share of would-be leavers whom the offer keeps."""
        draws = self.effects[offer]
        log_ratios = draws[:, 0] + traits @ draws[:, 1:].T
        log_ratios *= self.strengths[offer].T[place_in_course(months_ago)]
        return np.asarray(-np.expm1(log_ratios.clip(None, math.log(_MOST_HARM))))


class _Likelihood(NamedTuple):
    """Its normal approximation."""

    precision: Floats
    pull: Floats  # the precision times its mean
    # By row, at the peak: the parts of the precision and of the slope.
    information: Floats
    surprise: Floats


class _Mixtures(NamedTuple):
    """Each coefficient's prior: about zero, or else a normal distribution."""

    log_odds: Floats  # of the second
    mean: Floats
    spread: Floats


class _Part(NamedTuple):
    """One part of one coefficient's prior, with the data's precision added."""

    constant: float  # of the log evidence
    prior_pull: float
    variance: float

    def log_evidence(self, pull: float) -> float:
        return self.constant + (pull + self.prior_pull) ** 2 * self.variance / 2

    def draw(self, pull: float, noise: float) -> float:
        return (pull + self.prior_pull) * self.variance + math.sqrt(self.variance) * noise


def fit_posterior(trials: Trials, beliefs: Sequence[tuple[float, float]]) -> Posterior:
    """``beliefs`` has the mean and the standard deviation of each offer's rate beforehand."""
    traits = trials.traits.shape[1]
    priors = _effect_priors(beliefs, traits - trials.states, trials.states)
    baseline, baseline_spread = _baseline_design(trials, len(beliefs))
    design = np.hstack([baseline, _effect_design(trials, len(beliefs))])
    size = len(baseline_spread)
    # The peak is found under one normal prior that is about as wide as each mixture.
    chance = expit(priors.log_odds)
    prior_mean = np.concatenate([np.zeros(size), chance * priors.mean])
    prior_spread = np.concatenate([baseline_spread, priors.spread * chance**0.25])
    while True:
        likelihood = _normal_likelihood(design, trials, prior_mean, prior_spread)
        precision = likelihood.precision
        pull = likelihood.pull
        log_odds = _log_odds_of_gross_error(precision, pull, prior_mean, prior_spread)[:size]
        if not (log_odds > 0).any():
            break
        prior_spread[log_odds.argmax()] = _GROSS_ERROR

    # The baseline is of no interest in itself, and is integrated out.
    of_baseline = cho_factor(precision[:size, :size] + np.diag(prior_spread[:size] ** -2))
    coupling = cho_solve(of_baseline, precision[:size, size:])
    rng = np.random.default_rng(0)  # so that the same evidence gives the same plan
    draws, in_play = _sample_effects(
        precision=precision[size:, size:] - precision[size:, :size] @ coupling,
        pull=pull[size:] - coupling.T @ pull[:size],
        priors=priors,
        rng=rng,
    )
    effect = design[:, size:] @ draws.mean(axis=0)
    strengths = []
    for offer in range(len(beliefs)):
        of_offer = effect * (trials.offer == offer)
        precision, pull = _evidence_of_wear(design, trials, likelihood, prior_spread, of_offer)
        strengths.append(draw_strengths(precision, pull, _DRAWS, rng))
    return Posterior(
        effects=draws.reshape(_DRAWS, len(beliefs), traits + 1).swapaxes(0, 1),
        in_play=in_play.reshape(len(beliefs), traits + 1),
        strengths=np.array(strengths),
    )


def _evidence_of_wear(
    design: Floats, trials: Trials, likelihood: _Likelihood, prior_spread: Floats, effect: Floats
) -> tuple[Floats, Floats]:
    """The precision and the pull of an offer's strengths, with all else integrated out.

    ``effect`` is the offer's for each row, and 0 for those who did not get it.
    """
    place = np.broadcast_to(place_in_course(trials.months_ago), len(effect))
    weighted = likelihood.information * effect
    coupling = np.zeros((MONTHS, design.shape[1]))
    for month in np.unique(place):
        rows = (place == month) & (effect != 0)
        coupling[month] = weighted[rows] @ design[rows]
    of_others = likelihood.precision + np.diag(prior_spread**-2)
    explained = coupling @ np.linalg.solve(of_others, coupling.T)
    precision = np.diag(np.bincount(place, weighted * effect, MONTHS)) - explained
    pull = np.bincount(place, likelihood.surprise * effect, MONTHS)
    return np.asarray(precision, np.float64), np.asarray(pull, np.float64)


def _effect_priors(beliefs: Sequence[tuple[float, float]], traits: int, states: int) -> _Mixtures:
    rows = []
    matters = min(_TRAITS_THAT_MATTER / max(traits, 1), 0.2)
    for rate, spread in beliefs:
        # The other part is the log-normal with which the whole has the belief's mean and spread.
        ratio = min(max(1 - rate, 0.05), 2)
        nothing = _DOES_NOTHING * min(ratio, 1)
        mean = (ratio - nothing) / (1 - nothing)
        second_moment = (ratio**2 + spread**2 - nothing) / (1 - nothing)
        log_variance = max(math.log(max(second_moment / mean**2, 1)), spread**2)
        log_odds = math.log((1 - nothing) / nothing)
        rows.append((log_odds, math.log(mean) - log_variance / 2, math.sqrt(log_variance)))
        rows += [(0.0, 0.0, _STATE_EFFECT)] * states
        rows += [(math.log(matters / (1 - matters)), 0.0, _GROUP_EFFECT)] * traits
    return _Mixtures(*np.array(rows).T)


def _baseline_design(trials: Trials, offers: int) -> tuple[Floats, Floats]:
    """The columns of the forecast's errors, and the prior spread of each."""
    parts = [
        (np.ones((len(trials.left), 1)), _LEVEL_ERROR),
        (trials.campaign[:, None] == np.unique(trials.campaign), _CAMPAIGN_ERROR),
        (trials.campaign[:, None] > np.unique(trials.campaign)[:-1], _DRIFT),
        (trials.offer[:, None] == np.arange(offers), _OFFER_ERROR),
        (trials.traits[:, : trials.states], _STATE_ERROR),
        (trials.traits[:, trials.states :], _TRAIT_ERROR),
    ]
    spreads = [np.full(columns.shape[1], spread) for columns, spread in parts]
    return np.hstack([columns for columns, _ in parts]), np.concatenate(spreads)


def _effect_design(trials: Trials, offers: int) -> Floats:
    columns = np.column_stack([np.ones(len(trials.left)), trials.traits])
    given = [trials.contacted & (trials.offer == offer) for offer in range(offers)]
    return np.hstack([columns * marks[:, None] for marks in given])


def _normal_likelihood(
    design: Floats, trials: Trials, prior_mean: Floats, prior_spread: Floats
) -> _Likelihood:
    offset = np.log(trials.expected.clip(1e-9))
    prior_precision = prior_spread**-2
    peak = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        expected = np.exp(offset + design @ peak)
        # Leaving is no count, and varies less than a Poisson count with its mean.
        weights = 1 / (1 - np.minimum(expected, _HIGHEST_RISK))
        information = weights * expected
        surprise = weights * (trials.left - expected)
        scaled = design * np.sqrt(information)[:, None]
        precision = scaled.T @ scaled
        pull = design.T @ surprise + precision @ peak
        target = np.linalg.solve(
            precision + np.diag(prior_precision), pull + prior_precision * prior_mean
        )
        longest = float(np.abs(design @ (target - peak)).max(initial=0))
        peak = peak + (target - peak) / max(longest, 1)
        if longest < 1e-3:
            break
    return _Likelihood(precision, pull, information, surprise)


def _log_odds_of_gross_error(
    precision: Floats, pull: Floats, prior_mean: Floats, prior_spread: Floats
) -> Floats:
    """For each coefficient whose prior is around zero, if all the others keep theirs."""
    prior_precision = prior_spread**-2
    covariance = np.linalg.inv(precision + np.diag(prior_precision))
    mean = covariance @ (pull + prior_precision * prior_mean)
    # What the outcomes say of each one, without its own prior.
    own_precision = (1 / covariance.diagonal() - prior_precision).clip(0)
    own_pull = mean / covariance.diagonal()

    def log_evidence(spread: Floats | float) -> Floats:
        widening = 1 + own_precision * spread**2
        return np.asarray(((own_pull * spread) ** 2 / widening - np.log(widening)) / 2)

    gain = log_evidence(_GROSS_ERROR) - log_evidence(prior_spread)
    return gain + math.log(_ODDS_OF_GROSS_ERROR)


def _sample_effects(
    precision: Floats, pull: Floats, priors: _Mixtures, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the draws, and for each coefficient the chance that it is not zero."""
    size = len(pull)
    own = precision.diagonal()
    means = np.array([np.zeros(size), priors.mean])
    prior_precisions = np.array([np.full(size, _NO_EFFECT**-2), priors.spread**-2])
    precisions = own + prior_precisions
    constants = (np.log(prior_precisions / precisions) - prior_precisions * means**2) / 2
    constants[1] += priors.log_odds

    # Plain numbers, as the loop below is several times slower with NumPy's.
    terms = np.stack([constants, prior_precisions * means, 1 / precisions], axis=-1)
    coefficients = [
        (own.item(place), [_Part(*part) for part in terms[:, place].tolist()])
        for place in range(size)
    ]

    is_on = priors.log_odds > 0
    places = np.arange(size)
    draws = []
    chances = []
    for _ in range(_WARM_UP + _DRAWS):
        # All together, since traits go with each other.
        chosen = is_on.astype(np.intp), places
        factor = np.linalg.cholesky(precision + np.diag(prior_precisions[chosen]))
        total_pull = pull + prior_precisions[chosen] * means[chosen]
        whitened = solve_triangular(factor, total_pull, lower=True) + rng.standard_normal(size)
        effects = solve_triangular(factor.T, whitened)
        draws.append(effects.copy())

        # Then one at a time, each with its choice between zero and the rest.
        thresholds = rng.logistic(size=size).tolist()
        noise = rng.standard_normal(size).tolist()
        log_odds = []
        for place, (own_precision, parts) in enumerate(coefficients):
            from_data = float(pull[place] - precision[place] @ effects)
            from_data += own_precision * effects.item(place)
            off, on = (part.log_evidence(from_data) for part in parts)
            log_odds.append(on - off)
            is_on[place] = on - off > thresholds[place]
            effects[place] = parts[int(is_on[place])].draw(from_data, noise[place])
        chances.append(expit(log_odds))
    return np.array(draws[_WARM_UP:]), np.mean(chances[_WARM_UP:], axis=0)
