"""The columns behind the winner's churn probabilities, and where the most value is at risk."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices, some_rows
from eprofits._records import Record
from eprofits.data.infer._feature_screening import FEW_LEVELS
from eprofits.evaluation._grouping import Groups, grouped
from eprofits.evaluation._predictions import HeldOutPredictions
from eprofits.evaluation._results import Results

_DRIVERS, _SEGMENTS, _SAMPLE = 5, 5, 20_000
_SLIGHT = 0.01  # the share of the probabilities' variance that a driver must add
_FEWEST, _SMALLEST = 10, 0.005  # a group's customers, and their share of all


class RiskGroup(Record):
    group: str
    share: float  # of the evaluated customers
    churn_rate: float  # as observed


class Driver(Record):
    column: str
    riskiest: RiskGroup
    safest: RiskGroup


class AtRisk(Record):
    segment: str
    customers: int
    churn_probability: float
    value_at_risk: float  # the sum of churn probability times lifetime value
    share_of_value_at_risk: float


class Reasons(Record):
    churn_rate: float
    drivers: list[Driver]
    at_risk: list[AtRisk]


def reasons(results: Results) -> Reasons | None:
    """The probabilities pick the columns and their groups, so the observed rates are unbiased.

    None if the customers are in an engine, or the probabilities follow no column.
    """
    if not isinstance(trial := results.trial, HeldOutPredictions) or not results.skilled:
        return None
    frame, y, risk = trial.frame[trial.features], results.evaluated.y, results.winner.probability
    fewest, drivers, splits = max(_FEWEST, _SMALLEST * len(y)), [], []
    for name in _explaining(frame, risk):
        groups = _groups(frame[name], risk)
        large = sorted((e for e in groups if e[1].sum() >= fewest), key=lambda e: risk[e[1]].mean())
        # A gap that the outcomes do not bear out is no reason for leaving.
        if len(large) > 1 and y[large[-1][1]].mean() > y[large[0][1]].mean():
            ends = (large[-1], large[0])
            found = [
                RiskGroup(text, float(rows.mean()), float(y[rows].mean())) for text, rows in ends
            ]
            drivers.append(Driver(name, *found))
            splits.append([(f"{name}: {text}", rows) for text, rows in groups])
    if not drivers:
        return None
    value = risk * results.evaluated.payoffs.clv / len(trial.parts)
    segments = sorted(_crossed(splits[:2]), key=lambda each: -value[each[1]].sum())
    at_risk = [
        AtRisk(
            segment=text,
            customers=-(-int(rows.sum()) // len(trial.parts)),
            churn_probability=float(risk[rows].mean()),
            value_at_risk=float(value[rows].sum()),
            share_of_value_at_risk=float(value[rows].sum() / (value.sum() or 1)),
        )
        for text, rows in segments[:_SEGMENTS]
    ]
    return Reasons(float(y.mean()), drivers, at_risk)


def _groups(values: pl.Series, risk: Floats) -> Groups:
    """Of many names, such as cities, the risky ones are pooled, since each alone is too small."""
    if values.dtype.is_numeric() or values.n_unique() <= FEW_LEVELS:
        return grouped(values, values, np.ones(len(risk)))
    names = values.cast(pl.String).fill_null("(empty)").alias("name")
    # A rare name's mean is drawn towards the average.
    mean = (pl.col("risk").sum() + 5 * risk.mean()) / (pl.len() + 5)
    means = names.to_frame().with_columns(risk=risk).group_by("name").agg(mean)
    risky = means.filter(pl.col("risk") > (pl.col("risk").max() + risk.mean()) / 2)
    top = risky.sort("risk", "name", descending=[True, False])["name"]
    text = ", ".join(top[:2]) + f" or {len(top) - 2:,} more" * (len(top) > 2)
    rows = names.is_in(top.implode()).to_numpy()
    return [(text, rows), ("any other", ~rows)]


def _crossed(splits: list[Groups]) -> Iterator[tuple[str, Bools]]:
    """Segments that share no customer, so that their amounts add up."""
    for parts in product(*splits):
        if (rows := np.logical_and.reduce([rows for _, rows in parts])).any():
            yield "; ".join(text for text, _ in parts), rows


def _explaining(frame: pl.DataFrame, risk: Floats) -> Iterator[str]:
    """Each column explains the most of what the earlier ones leave, so none repeats another."""
    rows = some_rows(len(risk), _SAMPLE)
    codes = {each.name: _codes(each) for each in frame[rows]}
    left = risk[rows] - risk[rows].mean()
    least = _SLIGHT * float(left @ left)

    def fitted(name: str) -> Floats:
        code = codes[name]
        return np.asarray((np.bincount(code, left) / np.bincount(code).clip(1))[code])

    def explained(name: str) -> float:
        # Each group's mean explains some variance by chance.
        return float(fitted(name) @ left - (codes[name].max() + 1) * left.var())

    for _ in range(min(_DRIVERS, len(codes))):
        if explained(name := max(codes, key=explained)) <= least:
            return
        left -= fitted(name)
        del codes[name]
        yield name


def _codes(values: pl.Series) -> Indices:
    """Tenths of a column of many numbers, and otherwise its values. Empty cells are a group."""
    if values.dtype.is_numeric() and values.n_unique() > FEW_LEVELS:
        values = values.rank("min").cast(pl.Int64) * 10 // (len(values) + 1)
    return values.rank("dense").fill_null(0).to_numpy().astype(np.intp)
