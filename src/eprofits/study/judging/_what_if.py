"""The same predictions under other economics, and within segments. Nothing is refitted."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import rankdata

from eprofits._inputs import Floats, InputError, number, unknown
from eprofits._records import Record
from eprofits.settings._economics import PERPETUITY, Assumptions
from eprofits.settings._option import checked
from eprofits.study.judging._evaluated import Tally
from eprofits.study.judging._results import Results
from eprofits.tables._screening import FEW_LEVELS
from eprofits.value._curves import KINDS
from eprofits.value._pricing import Pricing

USUAL_VALUES: dict[str, Sequence[float]] = {
    "margin": (0.1, 0.2, 0.3, 0.4, 0.5),
    "offer_rate": (0.02, 0.05, 0.1, 0.2, 0.3),
    "accept_rate": (0.1, 0.2, 0.3, 0.5, 0.75, 1.0),
    "retention_cap": (0.95, 0.98, 0.99, 0.995, 0.998),
}
BANDS = ("value_quintile", "tenure_band")
_TENURE_BANDS = (6, 12, 24, 48)
_SUMS = ((None, 0.0), (None, 0.1), (60, 0.1), (36, 0.1), (12, 0.1))


class Variant(Record):
    setting: str
    value: float
    name: str
    e_profits: float
    rank: int
    everyone: float


class Segment(Record):
    segment: str
    name: str
    customers: int
    churners: int
    contacted: int
    e_profits: float
    e_profits_per_customer: float
    everyone: float


class Lifetime(Record):
    retention: str
    lifetime_months: int | None
    discount_rate: float
    mean_clv: float


def sensitivity(results: Results, values: Mapping[str, Any]) -> list[Variant]:
    pricing = results.trial.pricing
    usable = [n for n in USUAL_VALUES if pricing.valuation.clv is None or n.endswith("_rate")]
    usable = [n for n in usable if n != "retention_cap" or not pricing.valuation.term]
    fixed = [name for name in usable if not results.trial.limits.reads(name)]
    if asked := [name for name in fixed if name in values]:
        raise InputError(f"Every offer has its own terms, so `{asked[0]}=` would change nothing.")
    usable, changes = [name for name in usable if name not in fixed], []
    for setting, tried in (values or {name: USUAL_VALUES[name] for name in usable}).items():
        if setting not in usable:
            raise unknown("setting to vary,", setting, usable)
        if not np.size(tried):
            raise InputError(f"`{setting}=` is empty. Give at least one value.")
        changes += [(setting, number(setting, each)) for each in np.atleast_1d(tried).tolist()]
    for setting, value in changes:
        checked(Assumptions(**dict[str, Any]({setting: value})))
    variants = [pricing.at(**{setting: value}) for setting, value in changes]
    table, found = [], results.evaluated.totals(results.entries, variants)
    for change, (*profits, everyone) in zip(changes, found, strict=True):
        rows = zip(results.entries, profits, rankdata(np.negative(profits), "min"), strict=True)
        table += [Variant(*change, e.name, profit, int(rank), everyone) for e, profit, rank in rows]
    return table


def on_a_grid(results: Results) -> tuple[dict[str, tuple[list[float], float]], list[Any]]:
    """Two rates' values, each with the run's own, and the policies' profits at every pair."""
    views, threshold, rates = results.views, results.evaluated.threshold, {}
    first = views[0]
    for name, usual in (("accept_rate", np.arange(21) / 20), ("offer_rate", np.arange(21) / 50)):
        rate = first.payoffs.rates[name]
        own = float(np.average(rate, weights=first.counts) if np.ndim(rate) else rate)
        rates[name] = sorted({*usual.tolist(), own}), own

    def totals(**rates: float) -> list[float]:
        menus = [view.menu.under(view.menu.usual.at(**rates)) for view in views]
        everyone = first.total(results.evaluated.everyone(menus[0]).profits(first.y))
        return [*(v.profit(m, threshold) for v, m in zip(views, menus, strict=True)), everyone]

    accepts, offers = (values for values, _ in rates.values())
    return rates, [[totals(accept_rate=a, offer_rate=o) for o in offers] for a in accepts]


def lifetimes(
    pricing: Pricing, frame: pl.DataFrame, counts: Floats | None = None
) -> list[Lifetime]:
    """The mean lifetime value under each curve and each way to sum it, the one in use first."""
    if (used := pricing.valuation).clv is not None:
        return []
    curves = {used.fitted.curve._words(): used.shared()}
    for kind in KINDS:
        with suppress(InputError):  # a curve that these tenures cannot carry
            other = used.under(kind)
            curves.setdefault(other.source, other)
    sums = dict.fromkeys([(used.term, used.discount_rate), *_SUMS])
    values = [used] * (used.own is not None) + [
        replace(under, lifetime_months=months or PERPETUITY, discount_rate=rate)
        for under, (months, rate) in product(curves.values(), sums)
    ]
    table = []
    for value in values:
        mean = np.average(replace(pricing, valuation=value).payoffs(frame).clv, weights=counts)
        table.append(Lifetime(value.source, value.term, value.discount_rate, float(mean)))
    return table


def _bands(tally: Tally, limits: Any, unit: str = "") -> list[tuple[str, Any]]:
    low, high = (each.cast(pl.Float64).to_numpy() for each in (tally.low, tally.high))
    if limits is None:
        filled = np.isfinite(high)
        weights = {"weights": tally.customers[filled], "method": "inverted_cdf"}
        limits = np.quantile(high[filled], np.arange(1, 5) / 5, **weights) if filled.any() else []
    band = np.where(np.isnan(high), -1, np.searchsorted(limits, high))
    found = []
    for rows in (band == each for each in np.unique(band[band >= 0])):
        ends = [
            f"{end:,.{0 if abs(end) >= 100 else 2}f}".removesuffix(".00")
            for end in (low[rows].min(), high[rows].max())
        ]
        found.append((" to ".join(dict.fromkeys(ends)) + unit, rows))
    return found + ([("(empty)", band < 0)] if (band < 0).any() else [])


def _segments(tally: Tally, by: str) -> list[tuple[str, Any]]:
    values = tally.high
    if by == "tenure_band":
        return _bands(tally, _TENURE_BANDS, " months")
    if by == "value_quintile" or (values.dtype.is_numeric() and values.n_unique() > FEW_LEVELS):
        return _bands(tally, None)
    counts = pl.DataFrame({"level": values, "count": tally.customers}).group_by("level").sum()
    levels = counts.sort("count", "level", descending=[True, False])["level"].head(FEW_LEVELS)
    found = [
        ("(empty)" if each is None else str(each), values.eq_missing(each).to_numpy())
        for each in levels.sort(nulls_last=True)
    ]
    rest = ~np.any([rows for _, rows in found], axis=0)
    return found + ([("(all others)", rest)] if rest.any() else [])


def _whole(counts: Any) -> int:
    """An average campaign may have part of a customer."""
    return math.ceil(round(float(counts.sum()), 6))


def segments(results: Results, by: str) -> list[Segment]:
    if by == "tenure_band" and results.trial.economics.curve_ is None:
        raise InputError("Tenure bands need a `tenure=` column.")
    tally, table = results.evaluated.tally(results.entries, by), []
    models = list(zip(results.entries, tally.contacted, tally.profit, strict=True))
    for (segment, rows), (entry, contacted, profit) in product(_segments(tally, by), models):
        size, left = _whole(tally.customers[rows]), _whole(tally.churners[rows])
        total, everyone = float(profit[rows].sum()) + 0.0, float(tally.gain[rows].sum())
        counts = size, left, _whole(contacted[rows])
        table.append(Segment(segment, entry.name, *counts, total, total / size, everyone))
    return table
