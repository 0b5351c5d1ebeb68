"""A value model and the default offer's terms, which together give each customer's payoffs."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Floats, Values
from eprofits._frames import column
from eprofits._text import counted
from eprofits._validation import as_amounts
from eprofits.diagnostics import Diagnostic
from eprofits.economics._lifetime_value import value_model
from eprofits.economics._valuation import Valuation
from eprofits.economics._value_model import ValueModel, read_money
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._economics import BOUNDS, Unstated


@dataclass(frozen=True)
class DefaultTerms:
    """The terms of any offer that does not state its own. Each is a number or a column's name."""

    offer_rate: float | str
    min_contact_cost: float | str
    contact_rate: float | str
    accept_rate: float | str


@dataclass(frozen=True)
class UnitEconomics:
    """What one customer is worth, and what contacting them costs. ``Economics`` is its face."""

    valuation: Valuation
    terms: DefaultTerms

    @property
    def value(self) -> ValueModel:
        return value_model(self.valuation)

    @property
    def rates(self) -> dict[str, float | str]:
        """Each is a number for all customers, or the name of a column."""
        return {"margin": self.valuation.margin} | vars(self.terms)

    @property
    def numbers(self) -> dict[str, str]:
        """The columns that are read as numbers, with their roles."""
        roles = {}
        if self.valuation.tenure:
            roles[self.valuation.tenure] = "tenure"
        roles |= self.value.columns
        roles |= {rate: role for role, rate in self.rates.items() if isinstance(rate, str)}
        return roles

    @property
    def columns(self) -> list[str]:
        return [*self.numbers, *self.valuation.covariates, *self.value.billing_columns]

    def at(self, **settings: Any) -> Self:
        """Under other settings, with the same fitted curve."""
        term_names = {field.name for field in fields(DefaultTerms)}
        terms = {name: settings.pop(name) for name in term_names & settings.keys()}
        return replace(
            self, valuation=replace(self.valuation, **settings), terms=replace(self.terms, **terms)
        )

    def payoffs(self, X: Any) -> Payoffs:
        rates = {name: _read_rate(X, name, rate) for name, rate in self.rates.items()}
        value = self.value
        revenue, clv = value.predict(X, margin=rates.pop("margin"))
        return Payoffs.of(revenue, clv, **rates)._replace(has_revenue=value.has_revenue)

    def parameters(self, X: Any) -> dict[str, Floats]:
        """The values of the cost matrix that differ between customers."""
        payoffs = self.payoffs(X)
        rates = {name: rate for name, rate in payoffs.rates.items() if isinstance(rate, np.ndarray)}
        return {"clv": payoffs.clv} | rates

    def precompute(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Add any columns that spare later calls of ``payoffs`` slow work."""
        return frame.with_columns(self.value.precompute([frame]))

    def warn_of_negative_values(self, X: Any) -> None:
        """For a caller of ``Economics``. The commands count them as they read the table."""
        for name in self.value.columns:
            show_negative_values(name, int((read_money(X, name) < 0).sum()))


def _read_rate(X: Any, name: str, rate: float | str) -> Values:
    if isinstance(rate, Unstated):  # which an offer must be able to tell
        return rate
    if not isinstance(rate, str):
        return float(rate)
    lower, upper = BOUNDS[name]
    return as_amounts(f"`{name}=` column {rate!r}", column(X, rate), lower=lower, upper=upper)


def negative_values(name: str, count: int) -> Diagnostic:
    return Diagnostic(
        "negative-values",
        f"{name!r} is negative for {counted(count, 'customer')}. Such customers are valued at "
        "zero, so contacting them never shows a profit.",
        hint="If these amounts are refunds or credits, replace them with what the customers "
        "usually pay.",
    )


def show_negative_values(name: str, count: int) -> None:
    if count:
        warning = negative_values(name, count)
        diagnostics.show(warning.code, warning.message, warning.hint)
