"""Value as revenue times a margin times a lifetime, and the paper's perpetuity as that lifetime."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eprofits._arrays import Floats, Values
from eprofits._frames import column
from eprofits._text import months_text, percent, setting
from eprofits._validation import as_numbers
from eprofits.diagnostics import InputError
from eprofits.economics._retention_setting import KINDS
from eprofits.economics._time_units import TIMES, billing_months, months_in
from eprofits.economics._valuation import Valuation
from eprofits.economics._value_model import (
    LifetimeMethod,
    ValueModel,
    read_money,
)
from eprofits.metrics._payoffs import lifetime_value, monthly_retention
from eprofits.settings._economics import PERPETUITY, USUAL_MONTHS

# The terms and discount rates that a report sets beside those in use.
_USUAL_SUMS = ((None, 0.0), (None, 0.1), (60, 0.1), (36, 0.1), (12, 0.1))


@dataclass(frozen=True)
class RevenueValue(ValueModel):
    """Monthly revenue, times the margin, times a lifetime in months."""

    valuation: Valuation

    @abstractmethod
    def lifetime(self, X: Any) -> Floats: ...

    @property
    def columns(self) -> dict[str, str]:
        return {self.valuation.revenue: "revenue"} if self.valuation.revenue else {}

    def predict(self, X: Any, margin: Values) -> tuple[Floats, Floats]:
        money = read_money(X, self.money)
        lifetime = self.lifetime(X)
        return self.combine(money, self.billed_months(X), margin, lifetime)

    def monthly_revenue(self, X: Any) -> Floats:
        money = read_money(X, self.money)
        revenue, _ = self.combine(money, self.billed_months(X), margin=1, lifetime=1)
        return np.asarray(revenue)

    @property
    def billing_columns(self) -> list[str]:
        parts = self.valuation.revenue_unit.split(TIMES, 1)
        return [part for part in parts if not months_in(part)]

    def billed_months(self, X: Any) -> Values:
        *counts, unit = self.valuation.revenue_unit.split(TIMES, 1)
        months = months_in(unit) or billing_months(X, unit)
        for name in counts:
            count = as_numbers(f"The period {name!r}", column(X, name), lower=1, upper=9999)
            months = months * count
        return months

    def combine(
        self, money: Any, billed_months: Any, margin: Any, lifetime: Any
    ) -> tuple[Any, Any]:
        revenue = money.clip(0.0) / billed_months
        return revenue, revenue * margin * lifetime

    @property
    def has_revenue(self) -> bool:
        return True

    @property
    def proportional_to_revenue(self) -> bool:
        return True

    def why_no_payback(self) -> list[str]:
        return []

    @property
    def curve_note(self) -> str:
        return "Where the curve is steep, customers leave soon and are worth less."

    def alternatives(self) -> list[LifetimeMethod]:
        """Each curve with each way to sum it, the one in use first."""
        used = self.valuation
        curves = {used.fitted.description: used.with_shared_curve()}
        for kind in KINDS:
            with suppress(InputError):  # a curve that these tenures cannot carry
                other = used.with_curve(kind)
                curves.setdefault(other.fitted.description, other)
        sums = dict.fromkeys([(used.term, used.discount_rate), *_USUAL_SUMS])
        methods = []
        for words, valuation in curves.items():
            for term, rate in sums:
                summed = replace(valuation, lifetime_months=term or PERPETUITY, discount_rate=rate)
                methods.append(LifetimeMethod(words, summed))
        return methods

    def _formula(self, summed: str) -> str:
        rate = self.valuation.discount_rate
        discounted = f"discounted at {percent(rate)} a year" if rate else "not discounted"
        return (
            f"Lifetime value is monthly revenue times a margin of "
            f"{setting(self.valuation.margin)}, {summed}. It is {discounted}."
        )

    def _curve_in_words(self, subject: str) -> str:
        learnt = self.valuation.fitted
        whose = "at the customer's own tenure (TRR)"
        if self.valuation.retention_rate == "arr":
            whose = "averaged over customers (ARR)"
        step = "one more month" if learnt.step == 1 else f"another {months_text(learnt.step)}"
        return (
            f"{subject} comes from {learnt.description}, {whose}. On average, "
            f"{learnt.average:.2%} of customers stay for {step}."
        )

    def _flat_end_in_words(self) -> list[str]:
        if not self.valuation.fitted.is_flat_at_end:
            return []
        return [
            "Past the longest tenure in the data, the retention curve is flat, as if nobody left "
            "any more."
        ]


@dataclass(frozen=True)
class PerpetuityValue(RevenueValue):
    """The e-Profits paper's value: today's retention rate holds for ever."""

    def lifetime(self, X: Any) -> Floats:
        discount = self.valuation.monthly_discount
        retention = self._monthly_retention(X) * discount
        cap = self.valuation.retention_cap * discount
        return np.asarray(lifetime_value(revenue=1.0, retention=retention, margin=1.0, cap=cap))

    @property
    def adjustable(self) -> Sequence[str]:
        return ("margin", "retention_rate", "retention_cap")

    @property
    def other_term(self) -> int | None:
        """An undated table has the perpetuity, and its plan a sum, so both totals matter."""
        return USUAL_MONTHS if self.valuation.window is None else None

    def share_at_cap(self, X: Any, counts: Floats | None = None) -> float:
        capped = self._monthly_retention(X) >= self.valuation.retention_cap
        return float(np.average(capped, weights=counts))

    def share_earned(self, X: Any) -> Callable[[int], Floats]:
        retention = 1 - 1 / self.lifetime(X)
        return lambda months: 1 - retention**months

    @property
    def period(self) -> str:
        return "Customers' whole lifetimes"

    def summary(self) -> list[str]:
        return [
            "These figures count a kept customer's margin with no end date, allowing for their "
            "chance of leaving later. That is called the perpetuity, and it is too generous to "
            "budget on."
        ]

    def assumptions(self, share_at_cap: float | None) -> list[str]:
        sentences = [
            self._formula("divided by the monthly chance of leaving"),
            self._curve_in_words("That chance"),
        ]
        if share_at_cap is not None:
            cap = self.valuation.retention_cap
            sentences.append(
                f"No customer's monthly retention is taken to be above {percent(cap)}, which "
                f"means a lifetime of {1 / (1 - cap):,.0f} months. This cap applies to "
                f"{share_at_cap:.0%} of these customers."
            )
        return sentences + self._flat_end_in_words()

    def _monthly_retention(self, X: Any) -> Values:
        return monthly_retention(self.valuation.retention_rates(X), self.valuation.fitted.step)
