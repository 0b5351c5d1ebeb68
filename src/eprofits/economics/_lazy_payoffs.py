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
from eprofits.economics._retention_setting import curve_for
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.economics._valuation import Valuation
from eprofits.io._lazy_frames import OWN, as_read, floats, grouped, joined, numbers, only, text
from eprofits.metrics._payoffs import OUTCOMES, Payoffs, contact_terms
from eprofits.settings._economics import BOUNDS

COUNT, CHURNED = f"{OWN}customers", f"{OWN}churned"
_TENURE, _LEVEL, _PERIOD = f"{OWN}tenure", f"{OWN}level", f"{OWN}period"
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
        names = [nw.lit(each) for each in OUTCOMES]
        negative, positive = (nw.when(y).then(names[at + 1]).otherwise(names[at]) for at in (0, 2))
        return self.costs() | {
            "contacted": contacted,
            "outcome": nw.when(contacted).then(positive).otherwise(negative),
            "in_segment": nw.lit(1.0),
            "profit": self.profits(y, probability, threshold),
        }


def _keys(value: Valuation, frame: Any, levels: Sequence[str]) -> dict[str, nw.Expr]:
    """Return the columns to group by, so that each group of customers has one expected lifetime.

    Each group also has one billing period, if its column is among ``levels``.
    """
    if value.tenure is None:  # one group, but a lone constant is no column to every engine
        return {_TENURE: nw.col(value.money).is_null()}
    if isinstance(curve_for(value.retention), Cox):
        raise InputError(
            "`retention=` is a Cox model, which gives each customer their own curve and cannot "
            "be computed on a lazy frame. Either collect the frame first, or use another curve."
        )
    tenure = numbers(frame, value.tenure)
    if not frame.collect_schema()[value.tenure].is_integer():
        tenure = (value.in_months(tenure) * _STEPS_IN_A_MONTH + 0.5).floor()
    return {_TENURE: tenure} | {_LEVEL + name: text(frame, name) for name in levels}


def _ranges(pricing: UnitEconomics) -> dict[str, tuple[float, float]]:
    own = {rate: BOUNDS[name] for name, rate in pricing.rates.items() if isinstance(rate, str)}
    return {pricing.valuation.money: (-math.inf, math.inf)} | own


def label_of(frame: Any, y: Any) -> nw.Expr:
    if not isinstance(y, str):
        raise InputError(
            "With a lazy frame, labels and scores are the names of its columns. Pass each as a "
            "string, and not as an array."
        )
    return as_read(frame, y)


@dataclass(frozen=True)
class Tallied:
    """A lazy frame whose values are checked, with its customers counted by lifetime."""

    pricing: UnitEconomics
    frame: Any
    counts: pl.DataFrame
    levels: Sequence[str]  # the columns besides tenure that they are counted by

    @classmethod
    def of(
        cls,
        pricing: UnitEconomics,
        frame: Any,
        by: Mapping[str, nw.Expr],
        ranges: Mapping[str, tuple[float, float]] = {},
        periods: Sequence[str] = (),
        scores: Sequence[str] = (),
        **more: tuple[nw.Expr, str],
    ) -> Self:
        """Refuse values that are missing or out of range."""
        if tenure := pricing.valuation.tenure:
            ranges = {**ranges, tenure: (0, math.inf)}
            more["tenure"] = numbers(frame, tenure), "min"
        ranges = {k: (max(low, -LARGEST), min(high, LARGEST)) for k, (low, high) in ranges.items()}
        for place, (name, bounds) in enumerate(ranges.items()):
            fits = numbers(frame, name).is_between(*bounds)
            more[f"fits{place}"] = fits.fill_null(False).cast(nw.Int64), "sum"
        levels = [*pricing.valuation.covariates, *periods]
        found = grouped(frame, {**_keys(pricing.valuation, frame, levels), **by}, **more)
        if found.is_empty():
            raise InputError(
                "The table has no rows. Check the source, and any filter that was applied to it."
            )
        for place, (name, bounds) in enumerate(ranges.items()):
            if bad := int((found["rows"] - found[f"fits{place}"]).sum()):
                within = span(*bounds)
                raise InputError(
                    f"{name!r} is missing or is not {within} in {counted(bad, 'row')}.",
                    code="score-not-probability" if name in scores else "out-of-range",
                    hint="Correct or remove those rows.",
                )
        return cls(pricing, frame, found, levels)

    @classmethod
    def valued(
        cls,
        pricing: UnitEconomics,
        frame: Any,
        by: Mapping[str, nw.Expr],
        scores: Sequence[str] = (),
    ) -> Self:
        """Count the customers as ``of`` does, and also check and total their money."""
        money, margin = numbers(frame, pricing.valuation.money), pricing.valuation.margin
        worth = money.clip(0.0) * (numbers(frame, margin) if isinstance(margin, str) else 1.0)
        negative = (money < 0).fill_null(False).cast(nw.Int64)
        ranges = _ranges(pricing) | dict.fromkeys(scores, (0, 1))
        sums = {"worth": (worth, "sum"), "negative": (negative, "sum")}
        return cls.of(pricing, frame, by, ranges, pricing.valuation.billing_columns, scores, **sums)

    @property
    def customers(self) -> pl.DataFrame:
        """A row for each count, with the columns that the curve reads, and ``COUNT``."""
        value, counts = self.pricing.valuation, self.counts
        columns = {COUNT: counts["rows"]} | {n: counts[_LEVEL + n] for n in self.levels}
        return pl.DataFrame(columns | ({value.tenure: counts["tenure"]} if value.tenure else {}))

    def labelled(self, label: str) -> pl.DataFrame:
        return self.customers.with_columns(self.counts[CHURNED].alias(label))

    @property
    def stand_ins(self) -> pl.DataFrame:
        """One stand-in customer for each group, with the group's mean lifetime value."""
        worth = (self.counts["worth"] / self.counts["rows"]).alias(self.pricing.valuation.money)
        rates = {name: pl.lit(1.0) for name in _ranges(self.pricing)}
        return self.customers.with_columns(**rates).with_columns(worth)

    def with_values(self, **values: Floats) -> Any:
        """Add columns that hold one value for each count."""
        keys = _keys(self.pricing.valuation, self.frame, self.levels)
        small = self.counts.select(*keys).with_columns(**values).unique(list(keys), keep="first")
        return joined(self.frame.with_columns(**keys), small, list(keys))

    def signature(self, variant: UnitEconomics) -> Hashable:
        """The same for variants that give these customers the same payoffs."""
        return self._lifetimes(variant).tobytes(), *variant.rates.values()

    def _lifetimes(self, variant: UnitEconomics) -> Floats:
        lifetimes = variant.value.lifetime(self.customers)
        return np.empty(0) if lifetimes is None else lifetimes

    def under(self, variants: Sequence[UnitEconomics]) -> tuple[Any, list[LazyPayoffs]]:
        """The frame with each variant's payoffs as columns, so that each is computed once.

        Variants share the columns that they agree on. The first one's have the same names in every
        such frame, so its payoffs can be used with any of them.
        """
        names = dict[Hashable, str]()

        def named(*key: Hashable) -> str:
            return names.setdefault(key, f"{OWN}{len(names)}")

        frame, value = self.frame, self.pricing.valuation
        money, lifetimes = floats(value.money), dict[str, Any]()
        period: Any = value.billed_months(self.customers)
        if value.billing_columns:
            lifetimes[_PERIOD], period = period, nw.col(_PERIOD)
        values, terms, found = dict[str, nw.Expr](), dict[str, nw.Expr](), []
        for each in variants:
            rates = {
                key: floats(rate) if isinstance(rate, str) else float(rate)
                for key, rate in each.rates.items()
            }
            months = self._lifetimes(each)
            lifetimes[lifetime := named(months.tobytes())] = months
            clv = named(lifetime, each.valuation.margin)
            values[OWN], values[clv] = each.value.combine(
                money, period, rates.pop("margin"), nw.col(lifetime)
            )
            payoffs = LazyPayoffs.of(nw.col(OWN), nw.col(clv), **rates)
            # A stayer's gain does not depend on who accepts.
            stayer = named(
                clv, each.terms.offer_rate, each.terms.min_contact_cost, each.terms.contact_rate
            )
            churner = named(stayer, each.terms.accept_rate)
            terms |= {churner: payoffs.churner, stayer: payoffs.stayer}  # type: ignore[dict-item]
            columns: Any = {"churner": nw.col(churner), "stayer": nw.col(stayer)}
            found.append(payoffs._replace(**columns))
        if any(np.size(months) for months in lifetimes.values()):
            frame = self.with_values(**lifetimes)
        return frame.with_columns(**values).with_columns(**terms), found
