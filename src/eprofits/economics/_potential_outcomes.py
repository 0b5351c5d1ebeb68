"""A response that was measured: what customers do if left alone, and under each offer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eprofits._arrays import Floats
from eprofits.economics._offer import Offer, offer_payoffs
from eprofits.metrics._payoffs import Payoffs


@dataclass(frozen=True)
class PotentialOutcomes:
    """Expected outcomes, with a row for each customer and a column for each arm.

    The first column is for no contact. Staying is an outcome of 1, and churn is one of 0.
    """

    amount: Floats
    kept: Floats  # the chance that it is above zero, when an offer's cost is due

    @property
    def effects(self) -> Floats:
        return self.amount[:, 1:] - self.amount[:, :1]

    @property
    def risk(self) -> Floats:
        return (1 - self.kept[:, 0]).clip(1e-9)

    @property
    def size(self) -> Floats:
        """Of the outcome without contact where there is one, such as that of a purchase."""
        kept_alone = self.kept[:, 0]
        ones = np.ones(len(kept_alone))
        return np.asarray(
            np.divide(self.amount[:, 0], kept_alone, out=ones, where=kept_alone > 0).clip(0)
        )

    def worth_of_effect(self, offer: Payoffs) -> Floats:
        """What one more unit of the outcome would gain under an offer's :meth:`payoffs`."""
        size = self.size
        return np.asarray(
            np.divide(offer.clv - offer.offer, size, out=np.zeros(len(size)), where=size > 0)
        )

    def take(self, rows: Any) -> Self:
        return type(self)(self.amount[rows], self.kept[rows])

    def with_effects(self, effects: Floats) -> Self:
        """Keep the outcomes without contact, and apply effects that were estimated elsewhere."""
        amount = np.column_stack([self.amount[:, 0], self.amount[:, :1] + effects])
        binary = np.array_equal(self.amount, self.kept)
        return type(self)(amount, amount if binary else self.kept)

    def payoffs(self, default: Payoffs, offers: Sequence[Offer], X: Any) -> list[Payoffs]:
        """Return each offer's payoffs, with its measured effect in place of an acceptance rate.

        ``default`` holds the payoffs for an outcome of 1.
        """
        kept_alone = self.kept[:, 0]
        size = self.size
        valued = Payoffs.of(default.revenue, default.clv * size, **default.rates)
        valued = valued._replace(has_revenue=default.has_revenue)
        by_offer = []
        for offer, effect, kept in zip(offers, self.effects.T, self.kept[:, 1:].T, strict=True):
            saved = kept - kept_alone
            # Fewer purchases are no harm if they are larger.
            shown = np.where(effect < 0, saved.clip(None, 0), saved.clip(0))
            payoffs = offer_payoffs(offer, valued, X).at(accept_rate=shown / self.risk)
            # What an acceptance rate cannot express is gained by churners and stayers alike.
            rest = default.clv * (effect - size * shown) - payoffs.offer * (saved - shown)
            by_offer.append(
                payoffs._replace(
                    churner=payoffs.churner + rest,
                    stayer=payoffs.stayer + rest,
                    lowers_outcome=effect < 0,
                )
            )
        return by_offer


def expected_gains(probability: Floats, payoffs: Sequence[Payoffs]) -> Floats:
    """Return the expected gains, with a row for each offer and a column for each customer.

    An offer that drives a customer away never counts as a gain, even if that saves its cost.
    """
    gains = []
    for offer in payoffs:
        gain = offer.expected_gain(probability)
        gains.append(np.where(offer.harms, gain.clip(None, 0), gain))
    return np.array(gains)
