"""The columns behind the winner's churn probabilities, and where the most value is at risk."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices, some_rows
from eprofits._records import Record
from eprofits.data._identifiers import FEW_LEVELS
from eprofits.evaluation._leaderboard import customers_per_campaign
from eprofits.evaluation._predictions import HeldOutPredictions
from eprofits.evaluation._results import Results
from eprofits.evaluation._segments import EMPTY_LABEL, CustomerGroup, group_by_value

_MOST_DRIVERS = 5
_MOST_SEGMENTS = 5
_SAMPLED_ROWS = 20_000
_LEAST_VARIANCE = 0.01  # the share of the probabilities' variance that a driver must add
_FEWEST_IN_A_GROUP = 10
_SMALLEST_GROUP_SHARE = 0.005


class RiskGroup(Record):
    group: str
    """The values of the column that these customers have."""
    share: float
    """[share] Their part of the evaluated customers."""
    churn_rate: float
    """[share] Those of them who left."""


class Driver(Record):
    column: str
    """An input of the model."""
    riskiest: RiskGroup
    """Its group with the highest risk."""
    safest: RiskGroup
    """Its group with the lowest risk."""


class SegmentAtRisk(Record):
    segment: str
    """What these customers have in common."""
    customers: int
    """[customers] How many they are."""
    churn_probability: float
    """[share] Their mean chance of leaving."""
    value_at_risk: float
    """[money] Their churn probability times their lifetime value, summed."""
    share_of_value_at_risk: float
    """[share] Their part of all the value at risk."""


class ChurnDrivers(Record):
    churn_rate: float
    """[share] The overall churn rate."""
    drivers: list[Driver]
    """The columns that say the most about who leaves."""
    at_risk: list[SegmentAtRisk]
    """The segments in which the most money is at risk."""


def find_churn_drivers(results: Results) -> ChurnDrivers | None:
    """The probabilities pick the columns and their groups, so the observed rates are unbiased.

    None if the customers are in an engine, or the probabilities follow no column.
    """
    predictions = results.setup
    if not isinstance(predictions, HeldOutPredictions) or not results.beats_chance:
        return None
    features = predictions.frame[predictions.features]
    y = results.evaluator.y
    risk = results.winner.probability

    drivers = []
    groups_by_column = {}
    for column in _explanatory_columns(features, risk):
        groups = _risk_groups(features[column], risk)
        driver = _driver(column, groups, y, risk)
        if driver is not None:
            drivers.append(driver)
            groups_by_column[column] = groups
    if not drivers:
        return None

    strongest_two = dict(list(groups_by_column.items())[:2])
    at_risk = _segments_at_risk(
        list(_cross(strongest_two)),
        risk,
        clv=results.evaluator.payoffs.clv,
        campaigns=len(predictions.campaign_rows),
    )
    return ChurnDrivers(churn_rate=float(y.mean()), drivers=drivers, at_risk=at_risk)


def _explanatory_columns(features: pl.DataFrame, risk: Floats) -> Iterator[str]:
    """Each column explains the most of what the earlier ones leave, so none repeats another."""
    rows = some_rows(len(risk), _SAMPLED_ROWS)
    codes_by_column = {column.name: _group_codes(column) for column in features[rows]}
    residual = risk[rows] - risk[rows].mean()
    least = _LEAST_VARIANCE * float(residual @ residual)
    for _ in range(min(_MOST_DRIVERS, len(codes_by_column))):
        explained = {
            name: _variance_explained(codes, residual) for name, codes in codes_by_column.items()
        }
        best = max(explained, key=explained.__getitem__)
        if explained[best] <= least:
            return
        residual -= _group_means(codes_by_column.pop(best), residual)
        yield best


def _group_codes(column: pl.Series) -> Indices:
    """Tenths of a column of many numbers, and otherwise its values. Empty cells are a group."""
    if column.dtype.is_numeric() and column.n_unique() > FEW_LEVELS:
        column = column.rank("min").cast(pl.Int64) * 10 // (len(column) + 1)
    return column.rank("dense").fill_null(0).to_numpy().astype(np.intp)


def _group_means(codes: Indices, values: Floats) -> Floats:
    """For each row, the mean of its group."""
    means = np.bincount(codes, values) / np.bincount(codes).clip(1)
    return np.asarray(means[codes])


def _variance_explained(codes: Indices, residual: Floats) -> float:
    by_chance = (codes.max() + 1) * residual.var()  # each group's mean explains some
    return float(_group_means(codes, residual) @ residual - by_chance)


def _risk_groups(column: pl.Series, risk: Floats) -> list[CustomerGroup]:
    """Of many names, such as cities, the risky ones are pooled, since each alone is too small."""
    if column.dtype.is_numeric() or column.n_unique() <= FEW_LEVELS:
        return group_by_value(column, column, np.ones(len(risk)))
    names = column.cast(pl.String).fill_null(EMPTY_LABEL).alias("name")
    # A rare name's mean is drawn towards the average.
    shrunk_mean = (pl.col("risk").sum() + 5 * risk.mean()) / (pl.len() + 5)
    means = names.to_frame().with_columns(risk=risk).group_by("name").agg(shrunk_mean)
    risky = means.filter(pl.col("risk") > (pl.col("risk").max() + risk.mean()) / 2)
    risky_names = risky.sort("risk", "name", descending=[True, False])["name"]
    label = ", ".join(risky_names[:2])
    if len(risky_names) > 2:
        label += f" or {len(risky_names) - 2:,} more"
    rows = names.is_in(risky_names.implode()).to_numpy()
    return [CustomerGroup(label, rows), CustomerGroup("any other", ~rows)]


def _driver(column: str, groups: list[CustomerGroup], y: Bools, risk: Floats) -> Driver | None:
    fewest = max(_FEWEST_IN_A_GROUP, _SMALLEST_GROUP_SHARE * len(y))
    large = [group for group in groups if group.rows.sum() >= fewest]
    if len(large) < 2:
        return None
    large.sort(key=lambda group: risk[group.rows].mean())

    def describe(group: CustomerGroup) -> RiskGroup:
        return RiskGroup(
            group.label, share=float(group.rows.mean()), churn_rate=float(y[group.rows].mean())
        )

    driver = Driver(column, riskiest=describe(large[-1]), safest=describe(large[0]))
    # A gap that the outcomes do not bear out is no reason for leaving.
    return driver if driver.riskiest.churn_rate > driver.safest.churn_rate else None


def _cross(groups_by_column: dict[str, list[CustomerGroup]]) -> Iterator[CustomerGroup]:
    """Segments that share no customer, so that their amounts add up."""
    for groups in product(*groups_by_column.values()):
        rows = np.logical_and.reduce([group.rows for group in groups])
        if rows.any():
            labels = [
                f"{column}: {group.label}"
                for column, group in zip(groups_by_column, groups, strict=True)
            ]
            yield CustomerGroup("; ".join(labels), rows)


def _segments_at_risk(
    segments: list[CustomerGroup], risk: Floats, clv: Floats, campaigns: int
) -> list[SegmentAtRisk]:
    at_risk = risk * clv / campaigns
    largest_first = sorted(segments, key=lambda segment: -at_risk[segment.rows].sum())
    return [
        SegmentAtRisk(
            segment=label,
            customers=customers_per_campaign(int(rows.sum()), campaigns),
            churn_probability=float(risk[rows].mean()),
            value_at_risk=float(at_risk[rows].sum()),
            share_of_value_at_risk=float(at_risk[rows].sum() / (at_risk.sum() or 1)),
        )
        for label, rows in largest_first[:_MOST_SEGMENTS]
    ]
