"""What is believed of an offer's acceptance rate: a mean, and the doubt around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from eprofits._arrays import Values
from eprofits._records import Record
from eprofits.economics._offer import Offer
from eprofits.economics._unit_economics import DefaultTerms
from eprofits.settings._economics import Unstated

# Randomised trials of offers that the customer did not ask for kept 11% of the would-be leavers
# (Godinho de Matos, Ferreira and Belo, 2018), about 8% (Orange Belgium, arXiv 2312.07206) and -56%
# (Ascarza, Iyengar and Schleicher, 2016).
PRIOR_RATE = 0.1
PRIOR_SPREAD = 0.2
# A high guess is doubted by this share of itself, so none rules out an offer that does nothing.
_DOUBT_OF_A_GUESS = 0.6
Z = float(ndtri(0.975))  # the standard deviations on each side of a 95% interval


class RateSource(StrEnum):
    PRIOR = auto()
    GUESS = auto()
    AUDITS = auto()


class AuditedRate(NamedTuple):
    """The share of would-be leavers whom an offer kept, with its interval."""

    estimate: float
    low: float
    high: float
    campaigns: int


class BelievedRate(Record):
    """A belief, as a plan's JSON has it. A column's interval differs between customers."""

    name: str
    """The offer's name."""
    source: str
    """"prior", "guess", or "audits" once campaigns have moved the rate."""
    rate: float | str
    """[share] The acceptance rate. After audits, it is that of the average listed customer."""
    low: float | None
    """[share] The lower end of its interval, or null for a column."""
    high: float | None
    """[share] The upper end."""
    works_better_where: Sequence[str] = ()
    """The groups for which the offer nearly surely works better."""
    trend: str | None = None
    """"better" or "worse" if it has nearly surely changed since it was first given."""


def stated_rate(offer: Offer, terms: DefaultTerms) -> float | str:
    """The offer's own, or else that of the economics, which may be the paper's."""
    return terms.accept_rate if offer.accept_rate is None else offer.accept_rate


@dataclass(frozen=True)
class RateBelief:
    """A normal distribution of the rate. Below zero, the offer drives customers away."""

    mean: float | str  # or the column that has each customer's
    source: RateSource = RateSource.GUESS
    spread: float = PRIOR_SPREAD  # the standard deviation, or for a guess the least one

    @classmethod
    def before_audits(cls, offer: Offer, terms: DefaultTerms) -> Self:
        rate = stated_rate(offer, terms)
        if isinstance(rate, Unstated):
            return cls(PRIOR_RATE, RateSource.PRIOR)
        return cls(rate)

    @property
    def standard_deviation(self) -> float:
        """Of a single rate."""
        return float(self._spread_at(float(self.mean)))

    def interval(self, means: Values) -> tuple[Values, Values]:
        """The 95% interval around the mean, or around each customer's from the column."""
        half_width = Z * self._spread_at(means)
        return means - half_width, np.minimum(means + half_width, 1)

    def record(self, name: str) -> BelievedRate:
        low = high = None
        if not isinstance(self.mean, str):
            low, high = map(float, self.interval(self.mean))
        return BelievedRate(name, source=self.source.value, rate=self.mean, low=low, high=high)

    def _spread_at(self, means: Values) -> Values:
        if self.source is RateSource.GUESS:
            return np.maximum(self.spread, _DOUBT_OF_A_GUESS * means)
        return self.spread
