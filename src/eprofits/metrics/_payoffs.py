"""What contacting a customer earns: equations 2 to 5 of Manzoor et al., "e-Profits"."""

from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from eprofits._inputs import Bools, Floats, InputError, Values, number, one_of
from eprofits.costs._costs import break_even, by_label
from eprofits.costs._expression import Traced
from eprofits.costs._matrix import CostMatrix
from eprofits.metrics._ranking import segment_size, top_places

Threshold: TypeAlias = float | Literal["break-even"]
SEGMENTS = ("revenue", "clv", "risk", "expected_profit")

OUTCOMES = ("true negative", "false negative", "false positive", "true positive")

# The inclusive range of each economic setting.
BOUNDS: dict[str, tuple[float, float]] = {
    "margin": (0, 1),
    "offer_rate": (0, 1),
    "min_contact_cost": (0, np.inf),
    "contact_rate": (0, np.inf),
    "accept_rate": (0, 1),
}


def check_cap(cap: Any) -> float:
    if number("retention_cap", cap, 0, 1) == 1:
        raise InputError("`retention_cap=` must be below 1, or lifetime value has no limit.")
    return float(cap)


def check_step(step: Any) -> float:
    if number("retention_step", step) <= 0:
        raise InputError(f"`retention_step=` must be a positive number of months, not {step:g}.")
    return float(step)


def check_threshold(threshold: Any) -> Threshold:
    if isinstance(threshold, str):
        if threshold != "break-even":
            raise InputError(
                f"`threshold=` is a probability such as 0.5, or 'break-even', not {threshold!r}."
            )
        return "break-even"
    return number("threshold", threshold, 0, 1)


def monthly_retention(retention: Values, step: float) -> Values:
    return retention if step == 1 else np.power(retention, 1 / step)


def lifetime_value(revenue: Any, retention: Any, margin: Any, cap: Any) -> Any:
    """Equation 3: the monthly margin as a perpetuity, at a monthly retention."""
    return revenue * margin / (1 - np.minimum(retention, cap))


def contact_terms(clv: Any, offer_rate: Any, **rates: Any) -> tuple[Any, Any, Any, Any]:
    """Equation 4: the offer is a share of lifetime value."""
    return offer_terms(clv, offer_rate * clv, **rates)


def offer_terms(
    clv: Any,
    offer: Any,
    min_contact_cost: Any,
    contact_rate: Any,
    accept_rate: Any,
    maximum: Any = np.maximum,
) -> tuple[Any, Any, Any, Any]:
    """Equations 5 and 2: the offer, the contact cost, and a churner's and a stayer's profit."""
    contact = maximum(min_contact_cost, contact_rate * offer)
    return offer, contact, accept_rate * (clv - offer) - contact, -(offer + contact)


def cost_matrix() -> CostMatrix:
    """The same formulas as a matrix, in ``clv`` and the four rates."""
    rates = [name for name in BOUNDS if name != "margin"]
    *_, churner, stayer = contact_terms(Traced("clv"), **{name: Traced(name) for name in rates})
    matrix = CostMatrix().add_tp_benefit(churner).add_fp_benefit(stayer).constrain("clv", 0)
    for name in rates:
        matrix.constrain(name, *BOUNDS[name])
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

    @classmethod
    def of(cls, revenue: Floats, clv: Floats, **rates: Values) -> Self:
        return cls(revenue, clv, rates, *contact_terms(clv, **rates))

    def at(self, **rates: Values) -> Self:
        """The same customers under other rates."""
        return self.of(self.revenue, self.clv, **self.rates | rates)

    def gain(self, y: Bools) -> Floats:
        """The profit of contacting each customer, given what they went on to do."""
        return by_label(y, self.churner, self.stayer)

    def expected_gain(self, probability: Floats) -> Floats:
        return probability * self.churner + (1 - probability) * self.stayer

    def spend(self, churn: Bools | Floats) -> Floats:
        """Contact and offer. Every stayer takes the offer; a churner only on accepting it."""
        return self.contact + self.offer * (1 - churn * (1 - self.rates["accept_rate"]))

    def break_even(self) -> Floats:
        """The churn probability above which contact pays: inf where it never does."""
        return break_even(self.churner, self.stayer)

    def contacted(self, probability: Floats, threshold: Threshold) -> Bools:
        # Strictly above, as a classifier's predict() decides and the paper's tables count.
        return probability > (self.break_even() if threshold == "break-even" else threshold)

    def segment(self, probability: Floats, top: float, top_by: str) -> Floats:
        """Each customer's part of a place in the top segment."""
        one_of("top_by", top_by, SEGMENTS)
        size = segment_size(number("top", top, 0, 1), len(probability))
        if size == len(probability):
            return np.ones(size)
        if top_by == "expected_profit":
            return top_places(size, self.expected_gain(probability), probability)
        key = {"revenue": self.revenue, "clv": self.clv, "risk": probability}[top_by]
        return top_places(size, key, probability)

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
        whole = top == 1 and top_by in SEGMENTS
        return earned if whole else earned * self.segment(probability, top, top_by)

    def breakdown(
        self, y: Bools, probability: Floats, threshold: Threshold, top: float, top_by: str
    ) -> dict[str, Any]:
        contacted = self.contacted(probability, threshold)
        return {
            "clv": self.clv,
            "offer": self.offer,
            "contact": self.contact,
            "break_even": self.break_even(),
            "contacted": contacted,
            "outcome": np.array(OUTCOMES)[2 * contacted + y].tolist(),
            "in_segment": self.segment(probability, top, top_by),
            "profit": self.profits(y, probability, threshold, top, top_by) + 0.0,  # not -0.0
        }
