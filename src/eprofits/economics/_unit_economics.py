"""A valuation, a response and an offer's terms, which together give each customer's payoffs."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from eprofits._arrays import Floats, Values
from eprofits._frames import column
from eprofits._text import counted
from eprofits._validation import as_amounts
from eprofits.diagnostics import DataWarning
from eprofits.economics._value import Valuation
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._economics import BOUNDS


@dataclass(frozen=True)
class Response:
    """How an offer changes the chance of churn: an assumed share of churners take it and stay."""

    accept_rate: float | str


@dataclass(frozen=True)
class Terms:
    """What an offer costs, and what it costs to make."""

    offer_rate: float | str
    min_contact_cost: float | str
    contact_rate: float | str


@dataclass(frozen=True)
class UnitEconomics:
    valuation: Valuation
    response: Response
    terms: Terms

    @property
    def rates(self) -> dict[str, float | str]:
        """Each is a number for all customers, or the name of a column."""
        return {"margin": self.valuation.margin} | vars(self.terms) | vars(self.response)

    @property
    def numbers(self) -> dict[str, str]:
        """The columns that are read as numbers, with their roles."""
        value = self.valuation
        named = {"tenure": value.tenure, "revenue": value.revenue, "clv": value.clv} | self.rates
        return {name: role for role, name in named.items() if isinstance(name, str)}

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *self.valuation.covariates, *self.valuation.billing_columns]

    def at(self, **settings: Any) -> Self:
        """Under other settings, with the same fitted curve."""
        parts = {
            name: replace(part, **{key: settings[key] for key in settings.keys() & vars(part)})
            for name, part in vars(self).items()
        }
        return type(self)(**parts)

    def payoffs(self, X: Any, warn: bool = False) -> Payoffs:
        value = self.valuation
        money = as_amounts(f"Column {value.money!r}", column(X, value.money))
        if warn and (negative := int((money < 0).sum())):
            warnings.warn(negative_values(value.money, negative), DataWarning, stacklevel=3)
        rates = {name: _rate(X, name, rate) for name, rate in self.rates.items()}
        lifetime = value.lifetime(X) if value.clv is None else None
        revenue, clv = value.values(money, value.billed_months(X), rates.pop("margin"), lifetime)
        return Payoffs.of(revenue, clv, **rates)

    def parameters(self, X: Any, warn: bool = False) -> dict[str, Floats]:
        """The values of the cost matrix that differ between customers."""
        payoffs = self.payoffs(X, warn)
        rates = {name: rate for name, rate in payoffs.rates.items() if isinstance(rate, np.ndarray)}
        return {"clv": payoffs.clv} | rates


def _rate(X: Any, name: str, rate: float | str) -> Values:
    if isinstance(rate, str):
        return as_amounts(f"`{name}=` column {rate!r}", column(X, rate), *BOUNDS[name])
    return float(rate)


def negative_values(name: str, count: int) -> str:
    return (
        f"{name!r} is negative for {counted(count, 'customer')}. Such customers are valued at "
        "zero, so contacting them never shows a profit. If these amounts are refunds or credits, "
        "replace them with what the customers usually pay."
    )
