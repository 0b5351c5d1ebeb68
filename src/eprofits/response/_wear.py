"""How an offer's strength changes over the months, and so how strong it is today.

An offer's effects on all customers are multiplied by one strength for each month. Many courses of
that strength are drawn from a prior, and each is weighted by how well it fits the campaigns. So the
longer ago an offer was measured, the less sure is its effect today, even if no change shows yet.
"""

import numpy as np
from scipy.special import softmax

from eprofits._arrays import Floats, Indices

MONTHS = 36  # of a course. Earlier campaigns count as its first month.

_WEARS_OUT = 0.25  # the prior chance of that
_HALF_LIFE = 9  # months, as the median of those that do
_HALF_LIFE_SPREAD = 0.7  # of its logarithm
_STEP = 0.04  # the standard deviation of a month's change in the logarithm of the strength
_JUMPS = 0.015  # the chance of a sudden change in a month, as when a rival matches the offer
_FALL = 1.0  # the mean fall in that logarithm, in a jump
_FALL_SPREAD = 1.5
_MOST_RISE = 2  # times, in a jump
_STRONGEST = 5  # times the average
_COURSES = 4000


def place_in_course(months_ago: Floats | float) -> Indices:
    """A course runs backwards from the coming campaign, which has place 0."""
    return np.asarray(np.round(months_ago).clip(0, MONTHS - 1), np.intp)


def draw_strengths(precision: Floats, pull: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """Draw by month: the strength, which is 1 on average over the campaigns so far.

    The likelihood is normal in each month's strength less 1, with this precision and pull.
    """
    evidence = precision.diagonal().clip(0)
    if not evidence.any():
        return np.ones((draws, MONTHS))
    courses = _prior_courses(rng)
    courses /= np.average(courses, axis=1, weights=evidence)[:, None]
    changes = courses - 1
    log_likelihood = changes @ pull - ((changes @ precision) * changes).sum(axis=1) / 2
    return np.asarray(rng.choice(courses, draws, p=softmax(log_likelihood)).clip(None, _STRONGEST))


def _prior_courses(rng: np.random.Generator) -> Floats:
    half_life = rng.lognormal(np.log(_HALF_LIFE), _HALF_LIFE_SPREAD, (_COURSES, 1))
    wears_out = rng.random((_COURSES, 1)) < _WEARS_OUT
    falls = rng.normal(wears_out * np.log(2) / half_life, _STEP, (_COURSES, MONTHS))
    jumps = rng.random(falls.shape) < _JUMPS
    falls[jumps] += rng.normal(_FALL, _FALL_SPREAD, jumps.sum()).clip(-np.log(_MOST_RISE))
    return np.asarray(np.exp(falls.cumsum(axis=1)))
