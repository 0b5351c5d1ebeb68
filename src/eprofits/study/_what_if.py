"""The same predictions under other economics, and within segments. Nothing is refitted."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import rankdata

from eprofits._inputs import Floats, InputError, unknown
from eprofits.metrics._payoffs import Payoffs
from eprofits.study._results import Results
from eprofits.tables._roles import resolve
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


def totals(results: Results, payoffs: Payoffs) -> list[float]:
    """Each model's profit with its list redrawn for these payoffs, then that of everyone."""
    gain, threshold = payoffs.gain(results.trial.y), results.trial.threshold
    lists = [payoffs.contacted(each.probability, threshold) for each in results.entries]
    return [*(float(gain[rows].sum()) for rows in lists), float(gain.sum())]


def sensitivity(results: Results, values: Mapping[str, Any]) -> list[dict[str, Any]]:
    economics, frame = results.trial.economics, results.trial.frame
    usable = [name for name in USUAL_VALUES if economics.clv is None or name.endswith("_rate")]
    usable = [name for name in usable if name != "retention_cap" or not economics.lifetime_months]
    table = []
    for setting, tried in (values or {name: USUAL_VALUES[name] for name in usable}).items():
        if setting not in usable:
            raise unknown("setting to vary,", setting, usable)
        if not np.size(tried):
            raise InputError(f"`{setting}=` is empty. Give at least one value.")
        for value in np.atleast_1d(tried).tolist():
            payoffs = economics._with(**{setting: value})._payoffs(frame, warn=False)
            *profits, everyone = totals(results, payoffs)
            ranks = rankdata(np.negative(profits), "min").tolist()
            table += [
                {"setting": setting, "value": float(value), "name": entry.name}
                | {"e_profits": profit, "rank": int(rank), "everyone": everyone}
                for entry, profit, rank in zip(results.entries, profits, ranks, strict=True)
            ]
    return table


def lifetimes(economics: Economics, frame: pl.DataFrame) -> list[dict[str, Any]]:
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
        table.append({"retention": curve} | settings | {"mean_clv": float(clv.mean())})
    return table


def _bands(values: Floats, limits: Any, unit: str = "") -> list[tuple[str, Any]]:
    band = np.where(np.isnan(values), -1, np.searchsorted(limits, values))
    found = []
    for rows in (band == each for each in np.unique(band[band >= 0])):
        ends = [
            f"{end:,.{0 if abs(end) >= 100 else 2}f}".removesuffix(".00")
            for end in (values[rows].min(), values[rows].max())
        ]
        found.append((" to ".join(dict.fromkeys(ends)) + unit, rows))
    return found + ([("(empty)", band < 0)] if (band < 0).any() else [])


def _quintiles(values: Floats) -> list[tuple[str, Any]]:
    filled = values[np.isfinite(values)]
    return _bands(values, np.quantile(filled, [0.2, 0.4, 0.6, 0.8]) if len(filled) else [])


def _segments(results: Results, by: str) -> list[tuple[str, Any]]:
    frame, economics = results.trial.frame, results.trial.economics
    if by == "value_quintile":
        return _quintiles(results.payoffs.clv)
    if by == "tenure_band":
        if economics.curve_ is None:
            raise InputError("Tenure bands need a `tenure=` column.")
        return _bands(economics._tenure(frame), _TENURE_BANDS, " months")
    values = frame[resolve(by, frame.columns)]
    if values.dtype.is_numeric() and values.n_unique() > FEW_LEVELS:
        return _quintiles(values.cast(pl.Float64).to_numpy())
    counts = values.alias("level").value_counts().sort("count", "level", descending=[True, False])
    levels = counts["level"].head(FEW_LEVELS).sort(nulls_last=True)
    found = [
        ("(empty)" if each is None else str(each), values.eq_missing(each).to_numpy())
        for each in levels
    ]
    rest = ~np.any([rows for _, rows in found], axis=0)
    return found + ([("(all others)", rest)] if rest.any() else [])


def segments(results: Results, by: str) -> list[dict[str, Any]]:
    y, payoffs = results.trial.y, results.payoffs
    gain = payoffs.gain(y)
    lists = [
        payoffs.contacted(each.probability, results.trial.threshold) for each in results.entries
    ]
    return [
        {
            "segment": segment,
            "name": entry.name,
            "customers": int(rows.sum()),
            "churners": int(y[rows].sum()),
            "contacted": int(contacted[rows].sum()),
            "e_profits": float(gain[rows & contacted].sum()),
            "e_profits_per_customer": float(gain[rows & contacted].sum() / rows.sum()),
            "everyone": float(gain[rows].sum()),
        }
        for segment, rows in _segments(results, by)
        for entry, contacted in zip(results.entries, lists, strict=True)
    ]
