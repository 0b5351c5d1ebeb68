"""A response that was measured: what customers do if left alone, and under each offer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eprofits._arrays import Floats
from eprofits.economics._offer import Offer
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

    def with_effects(self, effects: Floats) -> Self:
        """Keep the outcomes without contact, and apply effects that were estimated elsewhere."""
        amount = np.column_stack([self.amount[:, 0], self.amount[:, :1] + effects])
        either = np.array_equal(self.amount, self.kept)
        return type(self)(amount, amount if either else self.kept)

    def payoffs(self, usual: Payoffs, offers: Sequence[Offer], X: Any) -> list[Payoffs]:
        """Return each offer's payoffs, with its measured effect in place of an acceptance rate.

        ``usual`` holds the payoffs for an outcome of 1.
        """
        start = self.kept[:, 0]
        size = np.divide(self.amount[:, 0], start, np.ones(len(start)), where=start > 0).clip(0)
        valued, found = Payoffs.of(usual.revenue, usual.clv * size, **usual.rates), []
        for offer, effect, kept in zip(offers, self.effects.T, self.kept[:, 1:].T, strict=True):
            # A negative rate marks harm, and fewer purchases are none if they are larger.
            saved = kept - start
            shown = np.where(effect < 0, saved.clip(None, -1e-18), saved.clip(0))
            own = offer._payoffs(valued, X).at(accept_rate=shown / self.risk)
            more = usual.clv * (effect - size * shown) - own.offer * (saved - shown)
            found.append(own._replace(churner=own.churner + more, stayer=own.stayer + more))
        return found


def expected_gains(probability: Floats, payoffs: Sequence[Payoffs]) -> Floats:
    """Return the expected gains, with a row for each offer and a column for each customer.

    An offer that drives a customer away never counts as a gain, even if that saves its cost.
    """
    found = np.array([each.expected_gain(probability) for each in payoffs])
    harmful = np.array(
        [np.broadcast_to(e.rates["accept_rate"], len(probability)) < 0 for e in payoffs]
    )
    return np.where(harmful, found.clip(None, 0), found)
