"""Histograms from an engine, and the simple rule that they show."""

import math
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits.data._customers import LazyCustomers
from eprofits.data._headers import looks_like_account, looks_like_id
from eprofits.data.infer import _feature_screening as screening
from eprofits.data.infer._feature_screening import FEW_LEVELS, GLANCE, SCORE, Screening
from eprofits.economics._lazy_payoffs import CHURNED
from eprofits.evaluation._simple_rule import Rule, Stakes, best_of
from eprofits.io._lazy_frames import grouped, numbers, text, totals
from eprofits.settings._groups import Columns

VALUE_BINS = 4096
_STAND_INS, _TINY = 200_000, 1e-9


def ranges(frame: Any, columns: dict[Any, nw.Expr]) -> dict[Any, tuple[float, float]]:
    finite = {key: nw.when(each.abs() < 1e300).then(each) for key, each in columns.items()}
    asked = {(k, end): getattr(v, end)() for k, v in finite.items() for end in ("min", "max")}
    found = totals(frame, asked) if asked else {}
    return {key: (found[key, "min"] or 0.0, found[key, "max"] or 0.0) for key in columns}


def value_bin(values: nw.Expr, low: float, high: float, bins: int = VALUE_BINS) -> nw.Expr:
    """Rising numbers for bins that widen with the value. A missing value gets -1."""
    inside = values.clip(low, high)
    stretched = (inside - low) * (9999 / (high - low or 1)) + 1
    # An outlier stretches those bins, so they are also cut at every step of equal ratio.
    size = inside.clip(_TINY).log() - ((-inside).clip(_TINY).log() if low < 0 else 0)
    by_range = (stretched.log() * (bins / math.log(10_000))).floor()
    by_ratio = ((size + 999) * (bins / 8)).floor()
    return nw.when(values.is_null()).then(-1.0).otherwise(by_range + by_ratio)


def score_bin(scores: nw.Expr, low: float, high: float, bins: int) -> nw.Expr:
    """Bins of equal width in log-odds, between the lowest and the highest score."""
    margin = 1e-9
    least, most = (math.log((end + margin) / (1 - end + margin)) for end in (low, high))
    odds = ((scores + margin) / (1 + margin - scores)).log()
    return ((odds - least) * (bins / (most - least or 1))).floor().clip(0.0, bins - 1.0)


def band(values: nw.Expr, limits: Sequence[float]) -> nw.Expr:
    """The number of limits that a value is above. It costs far less than a logarithm."""
    first, *others = ((values > float(each)).cast(nw.Int8) for each in [*limits] or [math.inf])
    return sum(others, first)


def quantiles(found: pl.DataFrame, shares: Sequence[float]) -> pl.DataFrame:
    """The bins of a histogram in which these shares of its rows are reached."""
    reached = found["rows"].to_numpy().cumsum()
    places: list[int] = np.searchsorted(reached, np.multiply(shares, reached[-1])).tolist()
    return found[places]


def histogram(
    frame: Any,
    values: nw.Expr,
    limits: tuple[float, float] | None,
    keys: dict[str, nw.Expr],
    **sums: nw.Expr,
) -> pl.DataFrame:
    """Sums by bin of a number between limits, or else by level, with its ``low`` and ``high``."""
    columns = {name: (each, "sum") for name, each in sums.items()}
    if limits is None:
        found = grouped(frame, {"low": values} | keys, **columns)
        level = found["low"].replace("", None) if found["low"].dtype == pl.String else found["low"]
        return found.with_columns(low=level, high=level)
    ends = {"low": (values, "min"), "high": (values, "max")}
    return grouped(frame, {"bin": value_bin(values, *limits)} | keys, **ends, **columns)


def binnable(frame: Any, name: str) -> tuple[nw.Expr, bool]:
    """A column as numbers or as text, and whether it is numbers."""
    numeric = frame.collect_schema()[name].is_numeric()
    return numbers(frame, name) if numeric else text(frame, name), numeric


def simple_rule(
    customers: LazyCustomers, frame: Any, gain: nw.Expr, scores: Sequence[str], settings: Columns
) -> tuple[Rule, Screening]:
    """Screen each column by its histogram, and search those that pass.

    ``frame`` is the customers' sample, with the columns that ``gain`` reads.
    """
    roles, schema = customers.roles, frame.collect_schema()
    excluded, kept = screening.set_aside(customers.columns, roles, settings)
    names = [name for name in customers.columns if name not in (roles["label"], *scores, *excluded)]
    plain = (nw.String, nw.Categorical, nw.Enum, nw.Boolean)
    excluded |= {name: "it holds dates" for name in names if schema[name].is_temporal()}
    names = [name for name in names if schema[name].is_numeric() or schema[name] in plain]
    levels = screening.levels_at_a_glance(customers.frame, names)
    glanced = min(customers.size, GLANCE)
    limits = ranges(frame, {n: numbers(frame, n) for n in names if schema[n].is_numeric()})
    # Row numbers are told by their exact ends, which a sample does not have.
    distinct = [n for n in limits if schema[n].is_integer() and levels[n] > 0.99 * glanced]
    limits |= ranges(customers.frame, {n: numbers(frame, n) for n in distinct})
    warnings = []
    for name in (name for name in names if levels[name] > FEW_LEVELS):
        low, high = limits.get(name, (0, 0))
        numbered = screening.is_serial(name, levels[name] / glanced, customers.size, low, high)
        if name not in kept and (looks_like_id(name) or (numbered and schema[name].is_integer())):
            excluded[name] = "it is an id"
        elif name not in limits:
            excluded[name] = f"it is text with over {FEW_LEVELS} values, too many for a simple rule"
        if "group" not in roles and looks_like_account(name):
            warnings += screening.shared_accounts(name, levels[name], glanced, f"first {glanced:,}")
    names = [name for name in names if name not in excluded]

    everyone = totals(frame, {"rows": nw.len(), "all": gain.sum(), "size": gain.abs().sum()})
    features, columns = list[str](), []
    for name in names:
        keys = {"y": nw.col(CHURNED)}
        found = histogram(frame, binnable(frame, name)[0], limits.get(name), keys, gain=gain)
        # Rows in proportion to the counts let the screening run as it does in memory.
        repeats = np.ceil(found["rows"].to_numpy() * min(_STAND_INS / everyone["rows"], 1))
        rows = np.repeat(np.arange(len(found)), repeats.astype(np.intp))
        ends = found.select(
            pl.col("low").min().over(found.columns[0]), pl.col("high").max().over(found.columns[0])
        )
        values = ends["low"].alias(name)[rows]
        if name not in (*kept, *roles.values()) and screening.looks_like_score(values):
            excluded[name] = SCORE
            continue
        y = found["y"].to_numpy()[rows]
        one = screening.screen(values.to_frame(), y, excluded={}, keep=kept)
        features, warnings = features + one.features, warnings + one.warnings
        excluded |= one.excluded
        # Half of a bin's gain at either end puts every best limit between two bins.
        both = pl.concat([ends["low"], ends["high"].alias("low")]).alias(name)
        halves = Stakes.unlimited(np.tile(found["gain"].to_numpy() / 2, 2))
        columns += [(both, halves)] * len(one.features)
    sides = np.array([everyone["all"] + everyone["size"], everyone["all"] - everyone["size"]]) / 2
    return best_of(columns, Stakes.unlimited(sides))[1], Screening(features, excluded, warnings)
