"""The same predictions under other economics, and within segments. Nothing is refitted."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import rankdata

from eprofits._inputs import Floats, InputError, number, unknown
from eprofits.study.judging._results import Results, Tally
from eprofits.tables._screening import FEW_LEVELS
from eprofits.value._curves import KINDS
from eprofits.value._economics import Economics

USUAL_VALUES: dict[str, Sequence[float]] = {
    "margin": (0.1, 0.2, 0.3, 0.4, 0.5),
    "offer_rate": (0.02, 0.05, 0.1, 0.2, 0.3),
    "accept_rate": (0.1, 0.2, 0.3, 0.5, 0.75, 1.0),
    "retention_cap": (0.95, 0.98, 0.99, 0.995, 0.998),
}
BANDS = ("value_quintile", "tenure_band")
_TENURE_BANDS = (6, 12, 24, 48)
_SUMS = ((None, 0.0), (None, 0.1), (60, 0.1), (36, 0.1), (12, 0.1))


def sensitivity(results: Results, values: Mapping[str, Any]) -> list[dict[str, Any]]:
    economics = results.trial.economics
    usable = [name for name in USUAL_VALUES if economics.clv is None or name.endswith("_rate")]
    usable = [name for name in usable if name != "retention_cap" or not economics.lifetime_months]
    changes = []
    for setting, tried in (values or {name: USUAL_VALUES[name] for name in usable}).items():
        if setting not in usable:
            raise unknown("setting to vary,", setting, usable)
        if not np.size(tried):
            raise InputError(f"`{setting}=` is empty. Give at least one value.")
        changes += [(setting, number(setting, each)) for each in np.atleast_1d(tried).tolist()]
    variants = [economics._with(**{setting: value}) for setting, value in changes]
    for each in variants:
        each._check_settings()
    table, found = [], results.evaluated.totals(results.entries, variants)
    for (setting, value), (*profits, everyone) in zip(changes, found, strict=True):
        ranks = rankdata(np.negative(profits), "min").tolist()
        table += [
            {"setting": setting, "value": value, "name": entry.name}
            | {"e_profits": profit, "rank": int(rank), "everyone": everyone}
            for entry, profit, rank in zip(results.entries, profits, ranks, strict=True)
        ]
    return table


def lifetimes(
    economics: Economics, frame: pl.DataFrame, counts: Floats | None = None
) -> list[dict[str, Any]]:
    """The mean lifetime value under each curve and each way to sum it, the one in use first."""
    if economics.clv is not None or economics.curve_ is None:
        return []
    curves = {economics.curve_._words(): economics}
    for kind in KINDS:
        with suppress(InputError):  # a curve that these tenures cannot carry
            other = economics._under(kind)
            assert other.curve_ is not None
            curves.setdefault(other.curve_._words(), other)
    sums = dict.fromkeys([(economics.lifetime_months, economics.discount_rate), *_SUMS])
    table = []
    for (curve, under), (months, rate) in product(curves.items(), sums):
        settings = {"lifetime_months": months, "discount_rate": rate}
        clv = under._with(**settings)._payoffs(frame, warn=False).clv
        table.append(
            {"retention": curve} | settings | {"mean_clv": float(np.average(clv, weights=counts))}
        )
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


def segments(results: Results, by: str) -> list[dict[str, Any]]:
    if by == "tenure_band" and results.trial.economics.curve_ is None:
        raise InputError("Tenure bands need a `tenure=` column.")
    tally = results.evaluated.tally(results.entries, by)
    return [
        {
            "segment": segment,
            "name": entry.name,
            "customers": int(tally.customers[rows].sum()),
            "churners": int(tally.churners[rows].sum()),
            "contacted": int(contacted[rows].sum()),
            "e_profits": float(profit[rows].sum()) + 0.0,
            "e_profits_per_customer": float(profit[rows].sum() / tally.customers[rows].sum()) + 0.0,
            "everyone": float(tally.gain[rows].sum()),
        }
        for segment, rows in _segments(tally, by)
        for entry, contacted, profit in zip(
            results.entries, tally.contacted, tally.profit, strict=True
        )
    ]
