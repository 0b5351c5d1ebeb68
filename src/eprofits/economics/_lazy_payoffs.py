"""Pricing on a lazy frame. Only counts by tenure come back, and their lifetimes go out again."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Floats
from eprofits._text import counted
from eprofits._validation import LARGEST, span
from eprofits.diagnostics import InputError
from eprofits.economics._covariate_retention import Cox
from eprofits.economics._lifetime_value import value_model
from eprofits.economics._retention_setting import curve_for
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.economics._valuation import Valuation
from eprofits.io._lazy_frames import (
    WORKING_PREFIX,
    aggregate_by,
    as_read,
    floats,
    join_lookup,
    numbers,
    only,
    text,
)
from eprofits.metrics._payoffs import OUTCOMES, Payoffs, contact_terms
from eprofits.settings._economics import BOUNDS

COUNT = f"{WORKING_PREFIX}customers"  # how many customers a row stands for
CHURNED = f"{WORKING_PREFIX}churned"
_TENURE = f"{WORKING_PREFIX}tenure"
_LEVEL = f"{WORKING_PREFIX}level"
_PERIOD = f"{WORKING_PREFIX}period"
_STEPS_IN_A_MONTH = 1000


class LazyPayoffs(Payoffs):
    """The same payoffs, as expressions."""

    @classmethod
    def of(cls, revenue: Any, clv: Any, **rates: Any) -> Self:
        terms = contact_terms(clv, **rates, maximum=lambda least, values: values.clip(least))
        return cls(revenue, clv, rates, *terms)

    def gain(self, y: Any) -> Any:
        return nw.when(y).then(self.churner).otherwise(self.stayer)

    def break_even(self) -> Any:
        churner: Any = self.churner
        point = self.stayer / (self.stayer - churner)  # no contact with a stayer gains anything
        return nw.when(churner > 0).then(point).otherwise(math.inf)

    def profits(self, y: Any, probability: Any, threshold: Any, *_: Any) -> Any:
        return only(self.contacted(probability, threshold), self.gain(y))

    def breakdown(self, y: Any, probability: Any, threshold: Any, *_: Any) -> dict[str, Any]:
        contacted: Any = self.contacted(probability, threshold)
        stayer_left_alone, churner_left_alone, stayer_contacted, churner_contacted = OUTCOMES
        if_contacted = (
            nw.when(y).then(nw.lit(churner_contacted)).otherwise(nw.lit(stayer_contacted))
        )
        if_not = nw.when(y).then(nw.lit(churner_left_alone)).otherwise(nw.lit(stayer_left_alone))
        return self.costs() | {
            "contacted": contacted,
            "outcome": nw.when(contacted).then(if_contacted).otherwise(if_not),
            "in_segment": nw.lit(1.0),
            "profit": self.profits(y, probability, threshold),
        }


def label_of(frame: Any, y: Any) -> nw.Expr:
    if not isinstance(y, str):
        raise InputError(
            "With a lazy frame, labels and scores are the names of its columns.",
            code="wrong-type",
            hint="Pass each as a string, and not as an array.",
        )
    return as_read(frame, y)


@dataclass(frozen=True)
class CustomerGroups:
    """A lazy frame whose values are checked, with its customers counted in groups.

    The customers of a group have the same expected lifetime.
    """

    pricing: UnitEconomics
    frame: Any
    counts: pl.DataFrame  # a row for each group
    levels: Sequence[str]  # the columns besides tenure that they are counted by

    @classmethod
    def count(cls, pricing: UnitEconomics, frame: Any, by: Mapping[str, nw.Expr]) -> Self:
        """Count the customers, which is enough to learn or apply a retention curve."""
        levels = pricing.valuation.covariates
        counts = _count(pricing.valuation, frame, levels, by, ranges={}, aggregates={})
        return cls(pricing, frame, counts, levels)

    @classmethod
    def count_and_total(
        cls,
        pricing: UnitEconomics,
        frame: Any,
        by: Mapping[str, nw.Expr],
        scores: Sequence[str] = (),
    ) -> Self:
        """Count the customers, check their rates and scores, and total their money."""
        valuation = pricing.valuation
        money = numbers(frame, pricing.value.money)
        margin = numbers(frame, valuation.margin) if isinstance(valuation.margin, str) else 1.0
        aggregates = {
            "worth": (money.clip(0.0) * margin, "sum"),
            "negative": ((money < 0).fill_null(False).cast(nw.Int64), "sum"),
        }
        levels = [*valuation.covariates, *pricing.value.billing_columns]
        ranges = _ranges(pricing) | dict.fromkeys(scores, (0, 1))
        counts = _count(valuation, frame, levels, by, ranges, aggregates, scores)
        return cls(pricing, frame, counts, levels)

    @property
    def customers(self) -> pl.DataFrame:
        """A row for each group, with the columns that the curve reads, and ``COUNT``."""
        columns = {COUNT: self.counts["rows"]}
        for name in self.levels:
            columns[name] = self.counts[_LEVEL + name]
        if self.pricing.valuation.tenure:
            columns[self.pricing.valuation.tenure] = self.counts["tenure"]
        return pl.DataFrame(columns)

    def with_label(self, label: str) -> pl.DataFrame:
        """``customers``, with their outcome in a column of this name."""
        return self.customers.with_columns(self.counts[CHURNED].alias(label))

    @property
    def stand_ins(self) -> pl.DataFrame:
        """One stand-in customer for each group, with the group's mean lifetime value."""
        worth = (self.counts["worth"] / self.counts["rows"]).alias(self.pricing.value.money)
        rates = {name: pl.lit(1.0) for name in _ranges(self.pricing)}
        return self.customers.with_columns(**rates).with_columns(worth)

    def with_values(self, **values: Floats) -> Any:
        """The frame, with columns that hold one value for each group."""
        keys = _group_keys(self.pricing.valuation, self.frame, self.levels)
        lookup = self.counts.select(*keys).with_columns(**values).unique(list(keys), keep="first")
        return join_lookup(self.frame.with_columns(**keys), lookup, list(keys))

    def signature(self, variant: UnitEconomics) -> Hashable:
        """The same for variants that give these customers the same payoffs."""
        return self._lifetimes(variant).tobytes(), *variant.rates.values()

    def with_payoffs(self, variants: Sequence[UnitEconomics]) -> tuple[Any, list[LazyPayoffs]]:
        """The frame with each variant's payoffs as columns, so that each is computed once.

        Variants share the columns that they agree on. The first one's have the same names in every
        such frame, so its payoffs can be used with any of them.
        """
        names: dict[Hashable, str] = {}

        def column_for(*depends_on: Hashable) -> str:
            return names.setdefault(depends_on, f"{WORKING_PREFIX}{len(names)}")

        # The columns are added in three stages, each of which reads the one before.
        by_group: dict[str, Any] = {}
        values: dict[str, Any] = {}
        gains: dict[str, Any] = {}

        value = self.pricing.value
        billed_months: Any = value.billed_months(self.customers)
        if value.billing_columns:
            by_group[_PERIOD] = billed_months
            billed_months = nw.col(_PERIOD)

        by_variant = []
        for variant in variants:
            lifetimes = self._lifetimes(variant)
            lifetime = column_for(lifetimes.tobytes())
            by_group[lifetime] = lifetimes

            rates = {name: _rate_expression(rate) for name, rate in variant.rates.items()}
            clv = column_for(lifetime, variant.valuation.margin)
            values[WORKING_PREFIX], values[clv] = variant.value.combine(
                money=floats(value.money),
                billed_months=billed_months,
                margin=rates.pop("margin"),
                lifetime=nw.col(lifetime),
            )

            payoffs = LazyPayoffs.of(nw.col(WORKING_PREFIX), nw.col(clv), **rates)
            terms = variant.terms
            # A stayer's gain does not depend on who accepts.
            stayer = column_for(clv, terms.offer_rate, terms.min_contact_cost, terms.contact_rate)
            churner = column_for(stayer, terms.accept_rate)
            gains[churner] = payoffs.churner
            gains[stayer] = payoffs.stayer
            from_columns: Any = {"churner": nw.col(churner), "stayer": nw.col(stayer)}
            by_variant.append(payoffs._replace(**from_columns))

        frame = self.frame
        if any(np.size(column) for column in by_group.values()):
            frame = self.with_values(**by_group)
        return frame.with_columns(**values).with_columns(**gains), by_variant

    def _lifetimes(self, variant: UnitEconomics) -> Floats:
        lifetimes = variant.value.lifetime(self.customers)
        return np.empty(0) if lifetimes is None else lifetimes


def _count(
    valuation: Valuation,
    frame: Any,
    levels: Sequence[str],
    by: Mapping[str, nw.Expr],
    ranges: Mapping[str, tuple[float, float]],
    aggregates: Mapping[str, tuple[nw.Expr, str]],
    scores: Sequence[str] = (),
) -> pl.DataFrame:
    """Group the rows, and in the same pass refuse values that are missing or out of range."""
    ranges = dict(ranges)
    aggregates = dict(aggregates)
    if valuation.tenure:
        ranges[valuation.tenure] = (0, math.inf)
        aggregates["tenure"] = (numbers(frame, valuation.tenure), "min")
    bounds = [
        (name, max(low, -LARGEST), min(high, LARGEST)) for name, (low, high) in ranges.items()
    ]
    for place, (name, lower, upper) in enumerate(bounds):
        fits = numbers(frame, name).is_between(lower, upper)
        aggregates[f"fits{place}"] = (fits.fill_null(False).cast(nw.Int64), "sum")

    counts = aggregate_by(frame, {**_group_keys(valuation, frame, levels), **by}, **aggregates)
    if counts.is_empty():
        raise InputError(
            "The table has no rows.",
            code="no-rows",
            hint="Check the source, and any filter that was applied to it.",
        )
    for place, (name, lower, upper) in enumerate(bounds):
        bad_rows = int((counts["rows"] - counts[f"fits{place}"]).sum())
        if bad_rows:
            raise InputError(
                f"{name!r} is missing or is not {span(lower, upper)} in "
                f"{counted(bad_rows, 'row')}.",
                code="score-not-probability" if name in scores else "out-of-range",
                hint="Correct or remove those rows.",
            )
    return counts


def _group_keys(valuation: Valuation, frame: Any, levels: Sequence[str]) -> dict[str, nw.Expr]:
    """Return the columns to group by, so that each group of customers has one expected lifetime.

    Each group also has one billing period, if its column is among ``levels``.
    """
    if valuation.tenure is None:  # one group, but a lone constant is no column to every engine
        return {_TENURE: nw.col(value_model(valuation).money).is_null()}
    if isinstance(curve_for(valuation.retention), Cox):
        raise InputError(
            "`retention=` is a Cox model, which gives each customer their own curve and cannot "
            "be computed on a lazy frame.",
            code="needs-memory",
            hint="Either collect the frame first, or use another curve.",
        )
    tenure = numbers(frame, valuation.tenure)
    if not frame.collect_schema()[valuation.tenure].is_integer():
        tenure = (valuation.in_months(tenure) * _STEPS_IN_A_MONTH + 0.5).floor()
    return {_TENURE: tenure} | {_LEVEL + name: text(frame, name) for name in levels}


def _ranges(pricing: UnitEconomics) -> dict[str, tuple[float, float]]:
    """The columns of money and of rates, each with its bounds."""
    ranges = {pricing.value.money: (-math.inf, math.inf)}
    for setting, rate in pricing.rates.items():
        if isinstance(rate, str):
            ranges[rate] = BOUNDS[setting]
    return ranges


def _rate_expression(rate: float | str) -> Any:
    return floats(rate) if isinstance(rate, str) else float(rate)
