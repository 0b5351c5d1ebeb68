"""The same predictions under other economics, and within segments. Nothing is refitted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import rankdata

from eprofits._arrays import Floats
from eprofits._records import Record
from eprofits._validation import number
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._limits import Limits
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._evaluator import TENURE_BANDS, Tally
from eprofits.evaluation._grouping import Groups, bands, grouped
from eprofits.evaluation._results import Results
from eprofits.settings._economics import Assumptions
from eprofits.settings._option import checked

USUAL_VALUES: dict[str, Sequence[float]] = {
    "margin": (0.1, 0.2, 0.3, 0.4, 0.5),
    "offer_rate": (0.02, 0.05, 0.1, 0.2, 0.3),
    "accept_rate": (0.1, 0.2, 0.3, 0.5, 0.75, 1.0),
    "retention_cap": (0.95, 0.98, 0.99, 0.995, 0.998),
}
BANDS = ("value_quintile", "tenure_band")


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


def varied(
    pricing: UnitEconomics, limits: Limits, values: Mapping[str, Any]
) -> tuple[list[tuple[str, float]], list[UnitEconomics]]:
    """Each setting and value to try, and the pricing under each. No values mean the usual ones."""
    adjustable = {"offer_rate", "accept_rate", *pricing.value.adjustable}
    usable = [name for name in USUAL_VALUES if name in adjustable]
    fixed = [name for name in usable if not limits.reads(name)]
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
    return changes, [pricing.at(**{setting: value}) for setting, value in changes]


def sensitivity(results: Results, values: Mapping[str, Any]) -> list[Variant]:
    changes, variants = varied(results.trial.pricing, results.trial.limits, values)
    table, found = [], results.evaluated.totals(results.entries, variants)
    for change, (*profits, everyone) in zip(changes, found, strict=True):
        rows = zip(results.entries, profits, rankdata(np.negative(profits), "min"), strict=True)
        table += [Variant(*change, e.name, profit, int(rank), everyone) for e, profit, rank in rows]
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


def _segments(tally: Tally, by: str) -> Groups:
    values = tally.low, tally.high, tally.customers
    if by == "tenure_band":
        return bands(*values, TENURE_BANDS, " months")
    return bands(*values, tally.limits) if by == "value_quintile" else grouped(*values)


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
