"""The same predictions under other economics. Nothing is refitted.

:func:`sensitivity` is exact for any setting, offers and limits, and chooses every list again for
each value. :class:`RateGrid` needs hundreds of pairs of two rates for the report's sliders, so it
relies on profit being linear in the acceptance rate, and on an engine's cells.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import ndtri
from scipy.stats import rankdata

from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits._validation import number
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._limits import Limits
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._bootstrap import CONFIDENCE
from eprofits.evaluation._leaderboard import ModelView
from eprofits.evaluation._results import Results
from eprofits.settings._checks import Threshold
from eprofits.settings._economics import Assumptions, Unstated
from eprofits.settings._option import checked_values

_USUAL_VALUES: dict[str, Sequence[float]] = {
    "margin": (0.1, 0.2, 0.3, 0.4, 0.5),
    "offer_rate": (0.02, 0.05, 0.1, 0.2, 0.3),
    "accept_rate": (0.1, 0.2, 0.3, 0.5, 0.75, 1.0),
    "retention_cap": (0.95, 0.98, 0.99, 0.995, 0.998),
}
_GRID_RATES = {"accept_rate": np.arange(21) / 20, "offer_rate": np.arange(21) / 50}


class Variant(NamedTuple):
    """The economics with one setting changed."""

    setting: str
    value: float
    pricing: UnitEconomics


class SensitivityRow(Record):
    """One model's result under one variant."""

    setting: str
    """The setting that is changed."""
    value: float
    """[that of the setting] What it is changed to."""
    name: str
    """The model."""
    e_profits: float
    """[money] The model's profit."""
    rank: int
    """[place] The model's rank by that profit."""
    everyone: float
    """[money] The profit of contacting everyone."""


class Lifetime(Record):
    """The mean lifetime value under one curve and one way to sum it."""

    retention: str
    """The retention curve."""
    lifetime_months: int | None
    """[months] The time that the value covers, or null for the perpetuity."""
    discount_rate: float
    """[share] The yearly rate at which later margin is discounted."""
    mean_clv: float
    """[money] The mean lifetime value."""


def variants_of(pricing: UnitEconomics, limits: Limits, values: Mapping[str, Any]) -> list[Variant]:
    """``values`` has those to try for each setting. Without any, the usual ones are tried."""
    adjustable = {"offer_rate", "accept_rate", *pricing.value.adjustable}
    has_papers_price = isinstance(pricing.terms.offer_rate, Unstated)
    usable = []
    for setting in _USUAL_VALUES:
        if setting not in adjustable:
            continue
        if limits.uses_default(setting, is_stated=not has_papers_price):
            usable.append(setting)
        elif setting in values:
            raise InputError(
                f"Every offer has its own terms, so `{setting}=` would change nothing.",
                code="offers-fix-setting",
            )
    if not values:
        values = {setting: _USUAL_VALUES[setting] for setting in usable}

    changes = []
    for setting, tried in values.items():
        if setting not in usable:
            raise unknown("setting to vary,", setting, usable)
        if not np.size(tried):
            raise InputError(
                f"`{setting}=` is empty.", code="empty-option", hint="Give at least one value."
            )
        changes += [(setting, number(setting, given)) for given in np.atleast_1d(tried).tolist()]

    variants = []
    for setting, value in changes:
        change: dict[str, Any] = {setting: value}
        checked_values(Assumptions(**change))  # refuses a value outside the setting's range
        if setting == "offer_rate" and has_papers_price:
            change[setting] = Unstated(value)  # so that it goes to the same offers
        variants.append(Variant(setting, value, pricing.at(**change)))
    return variants


def sensitivity(results: Results, values: Mapping[str, Any]) -> list[SensitivityRow]:
    variants = variants_of(results.setup.pricing, results.setup.limits, values)
    pricings = [variant.pricing for variant in variants]
    all_totals = results.evaluator.totals(results.candidates, pricings)
    names = [candidate.name for candidate in results.candidates]
    table = []
    for variant, totals in zip(variants, all_totals, strict=True):
        ranks = rankdata([-totals.by_model[name] for name in names], "min")
        for name, rank in zip(names, ranks, strict=True):
            table.append(
                SensitivityRow(
                    setting=variant.setting,
                    value=variant.value,
                    name=name,
                    e_profits=totals.by_model[name],
                    rank=int(rank),
                    everyone=totals.everyone,
                )
            )
    return table


def lifetimes(
    pricing: UnitEconomics, frame: pl.DataFrame, counts: Floats | None = None
) -> list[Lifetime]:
    """The mean lifetime value under each curve and each way to sum it, the one in use first."""
    table = []
    for method in pricing.value.alternatives():
        valuation = method.valuation
        clv = replace(pricing, valuation=valuation).payoffs(frame).clv
        table.append(
            Lifetime(
                retention=method.curve,
                lifetime_months=valuation.term,
                discount_rate=valuation.discount_rate,
                mean_clv=float(np.average(clv, weights=counts)),
            )
        )
    return table


class GridTotals(NamedTuple):
    """A list's totals, each by offer rate and then by acceptance rate."""

    contacted: Floats
    profit: Floats
    spend: Floats
    error: Floats  # the profit's standard error, with the rows taken to be independent

    def margin_of_error(self, at: tuple[int, int], lists: int) -> float:
        """Half the width of a profit's interval, which holds for so many ``lists`` at once."""
        return float(self.error[at] * ndtri(1 - (1 - CONFIDENCE) / 2 / lists))


@dataclass(frozen=True, kw_only=True)
class RateGrid:
    """The lists at every pair of an acceptance rate and an offer rate."""

    rates: dict[str, list[float]]  # by setting; they include the run's own
    run_positions: dict[str, int]  # where the run's own are among them
    redrawn: list[GridTotals]  # for each model, as a run at those rates would choose its list
    kept: GridTotals  # of the winner's list as it is
    everyone: GridTotals

    @classmethod
    def from_results(cls, results: Results) -> Self | None:
        """None where a rate is no single number, or limits would need a solver in every cell."""
        run_rates = {name: results.setup.pricing.rates[name] for name in _GRID_RATES}
        from_columns = any(isinstance(rate, str) for rate in run_rates.values())
        if from_columns or not results.setup.limits.is_default:
            return None
        rates = {}
        run_positions = {}
        for name, usual_rates in _GRID_RATES.items():
            run_rate = float(run_rates[name])
            rates[name] = sorted({*usual_rates.tolist(), run_rate})
            run_positions[name] = rates[name].index(run_rate)

        threshold = results.evaluator.threshold
        views = results.views
        winner = views[0]
        return cls(
            rates=rates,
            run_positions=run_positions,
            redrawn=[_grid_totals(view, rates, _fixed_list(view, threshold)) for view in views],
            kept=_grid_totals(winner, rates, winner.contact_list.contacted),
            everyone=_grid_totals(winner, rates, np.ones(len(winner.y), np.bool_)),
        )


def _fixed_list(view: ModelView, threshold: Threshold) -> Bools | None:
    """The list that a numeric threshold gives, whatever the rates."""
    if threshold == "break-even":
        return None
    return np.asarray(view.contact_list.contacted)


def _grid_totals(
    view: ModelView, rates: dict[str, list[float]], fixed_list: Bools | None
) -> GridTotals:
    """Without a fixed list, it is chosen again in each cell, at break-even."""
    accept_rates = np.array(rates["accept_rate"])
    rows = [
        _totals_by_accept_rate(view, offer_rate, accept_rates, fixed_list)
        for offer_rate in rates["offer_rate"]
    ]
    return GridTotals(
        contacted=np.array([row.contacted for row in rows]),
        profit=np.array([row.profit for row in rows]),
        spend=np.array([row.spend for row in rows]),
        error=np.array([row.error for row in rows]),
    )


def _totals_by_accept_rate(
    view: ModelView, offer_rate: float, accept_rates: Floats, fixed_list: Bools | None
) -> GridTotals:
    """Profit and spend are linear in the acceptance rate, so one pass gives them at every rate."""
    none_accept = view.offers.default_payoffs.at(offer_rate=offer_rate, accept_rate=0.0)
    all_accept = view.offers.default_payoffs.at(offer_rate=offer_rate, accept_rate=1.0)
    if fixed_list is None:
        needed_rate = none_accept.break_even_accept_rate(view.probability)
    else:
        needed_rate = np.where(fixed_list, -np.inf, np.inf)
    joins_at = np.searchsorted(accept_rates, needed_rate, "right")
    weights = np.ones(len(joins_at)) if view.counts is None else view.counts

    def list_totals(amounts: Floats | float) -> Floats:
        return np.bincount(joins_at, amounts * weights, len(accept_rates) + 1).cumsum()[:-1]

    def interpolate(if_none_accept: Floats, if_all_accept: Floats) -> Floats:
        intercept = list_totals(if_none_accept)
        return intercept + accept_rates * (list_totals(if_all_accept) - intercept)

    base = none_accept.gain(view.y)
    slope = all_accept.gain(view.y) - base
    profit = interpolate(base, base + slope)
    # A row is several customers of an engine, or one whose campaign is a part of an average.
    part = weights.clip(max=1)
    squares = list_totals(part * base**2)
    squares += accept_rates * list_totals(2 * part * base * slope)
    squares += accept_rates**2 * list_totals(part * slope**2)
    variance = squares - profit**2 / weights.clip(min=1).sum()
    return GridTotals(
        contacted=list_totals(1.0),
        profit=profit,
        error=np.sqrt(variance.clip(0)),
        spend=interpolate(none_accept.spend(view.y), all_accept.spend(view.y)),
    )
