"""What is at stake if a customer leaves? The protocol, and the values that are given ready-made.

The values that come from revenue are in ``_revenue_value`` and ``_lifetime_value``.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from eprofits._arrays import Floats, Values
from eprofits._frames import column
from eprofits._validation import as_amounts
from eprofits.economics._valuation import Valuation, ValueScale


class ValueModel(Protocol):
    """Each customer's lifetime value, and what a report says of how it was reached.

    The methods with a body give the answer for values that do not say when the money comes in.
    """

    @property
    @abstractmethod
    def columns(self) -> dict[str, str]:
        """The columns of money that it reads, with their roles."""

    @abstractmethod
    def predict(self, X: Any, margin: Values) -> tuple[Floats, Floats]:
        """Return each customer's monthly revenue and lifetime value."""

    @property
    def money(self) -> str:
        """The column that ``combine`` takes, for values that come from one."""
        (name,) = self.columns
        return name

    @property
    def billing_columns(self) -> list[str]:
        """The columns that give each customer's billing period."""
        return []

    def billed_months(self, X: Any) -> Values:
        """The months that each customer's money is for."""
        return 1.0

    def combine(
        self, money: Any, billed_months: Any, margin: Any, lifetime: Any
    ) -> tuple[Any, Any]:
        """The formula behind ``predict``, for arrays and for an engine's expressions."""
        worth = money.clip(0.0)
        return worth, worth

    def lifetime(self, X: Any) -> Floats | None:
        """The months of revenue that each customer is worth, if value comes from that."""
        return None

    def precompute(self, batches: Iterable[pl.DataFrame]) -> list[pl.Series]:
        """Return columns for these rows that spare later calls slow work, if there is any."""
        return []

    def risk_columns(self, probability: Floats) -> list[pl.Series]:
        """Return the columns that it needs of customers with these chances of leaving."""
        return []

    @property
    def adjustable(self) -> Sequence[str]:
        """The settings that change these values, of those that a study tries others for."""
        return ()

    @property
    def unused_settings(self) -> dict[str, str]:
        """The settings that have no effect on these values, each with the reason."""
        return {}

    @property
    def other_term(self) -> int | str | None:
        """Another ``lifetime_months`` whose total a reader should see too."""
        return None

    def alternatives(self) -> Sequence["LifetimeMethod"]:
        """Ways to value the same customers, to show how much the choice matters."""
        return ()

    def share_at_cap(self, X: Any, counts: Floats | None = None) -> float | None:
        """The share of customers whose retention is capped, if there is a cap."""
        return None

    def extrapolated_after(self) -> int | None:
        """The months ahead beyond which no customer has been followed, if that is known."""
        return None

    def share_if_risk_lasts(self, X: Any) -> Floats | None:
        """The share of each value that is left if the customer keeps today's risk for ever."""
        return None

    def error(self, X: Any, amounts: Floats) -> float:
        """The standard error of the log of a sum of ``amounts``, each a part of a customer's value.

        It covers only what this model itself assumes.
        """
        return 0.0

    def why_no_payback(self) -> list[str]:
        return ["There is no payback month, because the values do not say when they come in."]

    def share_earned(self, X: Any) -> Callable[[int], Floats] | None:
        """From a number of months to the share of each value that has come in by then."""
        return None

    def monthly_revenue(self, X: Any) -> Floats | None:
        """None where the values do not come from a revenue."""
        return None

    @property
    def has_revenue(self) -> bool:
        """Whether it knows the monthly revenue. If not, ``predict`` gives the value twice."""
        return False

    @property
    def proportional_to_revenue(self) -> bool:
        """Whether customers who differ only in revenue have values in proportion to it."""
        return False

    @property
    def period(self) -> str:
        """The time that the values cover, as the answer to a question."""
        return "That of your lifetime values"

    @property
    def curve_note(self) -> str:
        """What the overall retention curve has to do with the values."""
        return "You supplied the lifetime values, so they do not depend on this curve."

    def summary(self) -> list[str]:
        """Name the valuation, for a verdict."""
        return []

    def assumptions(self, share_at_cap: float | None) -> list[str]:
        """Say how the values were worked out."""
        return []


@dataclass(frozen=True)
class LifetimeMethod:
    """One way to work out lifetime values from revenue."""

    curve: str  # where the chance of staying comes from, in words
    valuation: Valuation


def read_money(X: Any, name: str) -> Floats:
    return as_amounts(f"Column {name!r}", column(X, name))


@dataclass(frozen=True)
class ColumnValue(ValueModel):
    """Lifetime values that the user already has."""

    valuation: Valuation

    @property
    def columns(self) -> dict[str, str]:
        return {str(self.valuation.clv): "clv"}

    def predict(self, X: Any, margin: Values) -> tuple[Floats, Floats]:
        money = read_money(X, self.money)
        return self.combine(money, billed_months=1.0, margin=margin, lifetime=None)

    @property
    def unused_settings(self) -> dict[str, str]:
        names = [
            "retention_cap",
            "margin",
            "revenue_unit",
            "retention_step",
            "retention_rate",
            "lifetime_months",
            "discount_rate",
        ]
        if not self.valuation.tenure:
            names.append("retention")
        return dict.fromkeys(names, f"{self.valuation.clv!r} already holds lifetime values")


@dataclass(frozen=True)
class ScaledValue(ValueModel):
    """The worth of an experiment's outcome, such as a purchase, or a multiple of a column."""

    scale: ValueScale

    @property
    def columns(self) -> dict[str, str]:
        return {self.scale.column: "revenue"} if self.scale.column else {}

    def predict(self, X: Any, margin: Values) -> tuple[Floats, Floats]:
        if self.scale.column:
            money = read_money(X, self.scale.column) * self.scale.factor
        else:
            money = np.full(len(X), self.scale.factor) * margin
        return self.combine(money, billed_months=1.0, margin=margin, lifetime=None)
