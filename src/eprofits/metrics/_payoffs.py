"""What contacting a customer earns: equations 2 to 5 of Manzoor et al., "e-Profits"."""

from typing import Any, NamedTuple, Self

import numpy as np

from eprofits._arrays import Bools, Floats, Values
from eprofits._validation import number, one_of
from eprofits.costs._costs import break_even, by_label
from eprofits.costs._expression import Traced
from eprofits.costs._matrix import CostMatrix
from eprofits.metrics._ranking import segment_size, top_places, weighted_places
from eprofits.settings._checks import Threshold
from eprofits.settings._economics import BOUNDS

SEGMENTS = ("revenue", "clv", "risk", "expected_profit")
# In the order of 2 * contacted + churned.
OUTCOMES = ("true negative", "false negative", "false positive", "true positive")


def monthly_retention(retention: Values, step: float) -> Values:
    return retention if step == 1 else np.power(retention, 1 / step)


def lifetime_value(revenue: Any, retention: Any, margin: Any, cap: Any) -> Any:
    """Equation 3: the monthly margin as a perpetuity, at a monthly retention."""
    return revenue * margin / (1 - np.minimum(retention, cap))


def contact_terms(
    clv: Any,
    offer_rate: Any,
    min_contact_cost: Any,
    contact_rate: Any,
    accept_rate: Any,
    cost: Any = None,
    maximum: Any = np.maximum,
) -> tuple[Any, Any, Any, Any]:
    """Equations 4, 5 and 2: the offer, the contact cost, and a churner's and a stayer's profit.

    A fixed ``cost`` takes the place of the offer's share of lifetime value.
    """
    # Adding 0 * clv gives a fixed cost one row for each customer, in any array library.
    offer = offer_rate * clv if cost is None else cost + 0 * clv
    contact = maximum(min_contact_cost, contact_rate * offer)
    churner = accept_rate * (clv - offer) - contact
    stayer = -(offer + contact)
    return offer, contact, churner, stayer


def cost_matrix() -> CostMatrix:
    """The same formulas as a matrix, in ``clv`` and the four rates."""
    rates = {name: Traced(name) for name in BOUNDS if name != "margin"}
    _, _, churner, stayer = contact_terms(Traced("clv"), **rates)
    matrix = CostMatrix().add_tp_benefit(churner).add_fp_benefit(stayer).constrain("clv", lower=0)
    for name in rates:
        lower, upper = BOUNDS[name]
        matrix.constrain(name, lower, upper)
    return matrix


class Payoffs(NamedTuple):
    """For each customer, what a contact costs and what it earns if they would churn or stay."""

    revenue: Floats  # lifetime value stands in where there is no revenue
    clv: Floats
    rates: dict[str, Values]
    offer: Floats
    contact: Floats
    churner: Floats
    stayer: Floats
    lowers_outcome: Any = False  # who would spend less, where an experiment measured that
    has_revenue: bool = False  # whether ``revenue`` really is the monthly revenue
    offered: Any = True  # who may get the offer: one mark, or one for each

    @classmethod
    def of(cls, revenue: Floats, clv: Floats, **rates: Values) -> Self:
        """Compute the payoffs at these rates, which are the arguments of :func:`contact_terms`."""
        offer, contact, churner, stayer = contact_terms(clv, **rates)
        return cls(
            revenue=revenue,
            clv=clv,
            rates=rates,
            offer=offer,
            contact=contact,
            churner=churner,
            stayer=stayer,
        )

    def at(self, **rates: Values) -> Self:
        """The same customers under other rates."""
        kept = dict(self.rates)
        if "offer_rate" in rates:
            kept.pop("cost", None)  # a fixed cost would take the place of the new rate
        changed = self.of(self.revenue, self.clv, **(kept | rates))
        return changed._replace(has_revenue=self.has_revenue).only_for(self.offered)

    def only_for(self, offered: Any) -> Self:
        """Contacting any customer who is not marked costs nothing and earns nothing."""
        if offered is True:
            return self
        return self._replace(
            offered=offered,
            offer=self.offer * offered,
            contact=self.contact * offered,
            churner=self.churner * offered,
            stayer=self.stayer * offered,
        )

    @property
    def harms(self) -> Any:
        """Whom the offer would drive away, or make spend less: one mark, or one for each."""
        return (self.rates["accept_rate"] < 0) | self.lowers_outcome

    def gain(self, y: Bools) -> Floats:
        """The profit of contacting each customer, given what they went on to do."""
        return by_label(y, self.churner, self.stayer)

    def expected_gain(self, probability: Floats) -> Floats:
        return probability * self.churner + (1 - probability) * self.stayer

    def spend(self, churn: Bools | Floats) -> Floats:
        """The cost of contact and offer. Every stayer takes the offer, but not every churner."""
        return self.contact + self.offer * (1 - churn * (1 - self.rates["accept_rate"]))

    def break_even(self) -> Floats:
        """The churn probability above which contact pays: inf where it never does."""
        return break_even(self.churner, self.stayer)

    def break_even_accept_rate(self, probability: Floats) -> Floats:
        """The acceptance rate above which contact pays: inf where it never does."""
        worst = self.at(accept_rate=0.0).expected_gain(probability)
        best = self.at(accept_rate=1.0).expected_gain(probability)
        never = np.full(len(worst), np.inf)
        return np.asarray(np.divide(worst, worst - best, out=never, where=best > worst))

    def contacted(self, probability: Floats, threshold: Threshold) -> Bools:
        # Strictly above, as a classifier's predict() decides and the paper's tables count.
        if threshold == "break-even":
            return probability > self.break_even()
        return probability > threshold

    def segment(
        self, probability: Floats, top: float, top_by: str, weights: Floats | None = None
    ) -> Floats:
        """Return 1 for customers in the top segment, 0 outside it, and a fraction for a tie."""
        one_of("top_by", top_by, SEGMENTS)
        size = segment_size(number("top", top, 0, 1), len(probability))
        if size == len(probability):
            return np.ones(size)
        if top_by == "expected_profit":
            key = self.expected_gain(probability)
        else:
            key = {"revenue": self.revenue, "clv": self.clv, "risk": probability}[top_by]
        if weights is None:
            return top_places(size, key, probability)
        return weighted_places(size / len(key), weights, key, probability)

    def profits(
        self,
        y: Bools,
        probability: Floats,
        threshold: Threshold,
        top: float = 1.0,
        top_by: str = "revenue",
    ) -> Floats:
        """Each customer's term of e-Profits."""
        earned = self.gain(y)
        earned *= self.contacted(probability, threshold)
        if top == 1 and top_by in SEGMENTS:  # segment() refuses any other name
            return earned
        return earned * self.segment(probability, top, top_by)

    def costs(self) -> dict[str, Any]:
        """The columns of a breakdown that need no labels or scores."""
        return {
            "clv": self.clv,
            "offer": self.offer,
            "contact": self.contact,
            "break_even": self.break_even(),
        }

    def breakdown(
        self, y: Bools, probability: Floats, threshold: Threshold, top: float, top_by: str
    ) -> dict[str, Any]:
        contacted = self.contacted(probability, threshold)
        return self.costs() | {
            "contacted": contacted,
            "outcome": np.array(OUTCOMES)[2 * contacted + y].tolist(),
            "in_segment": self.segment(probability, top, top_by),
            "profit": self.profits(y, probability, threshold, top, top_by) + 0.0,  # not -0.0
        }
