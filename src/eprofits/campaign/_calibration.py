"""Tests of whether as many customers left as were forecast to, in all and in groups."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits._text import rounded
from eprofits.campaign._forecast import Today

FEW = 20  # expected leavers, below which nothing can be told

# A gap is an alarm if it is too large for chance and for a sound model's own error, and large
# enough to change a list. benchmarks/routine.py counts the false alarms and the delays.
_FALSE_ALARMS = 0.002  # for each test of the total, and for each set of groups
_MODEL_ERROR = 0.06  # a standard error, as a share of the forecast
_GROUP_ERROR = 0.08  # the same for a group
TOTAL_GAP = 1.2  # the least ratio between leavers and their forecast that matters
_GROUP_GAP = 1.3
_GROSS_GAP = 1.5  # over all the months, which calls for retraining whatever its cause
_BANDS = 4
_LATEST_MONTHS = 3
_TRAINING_ROWS = 100_000

_Column = Callable[[], pl.Series]  # which is read when it is called, as the rows may be on disk


class CalibrationAlarm(Record):
    column: str | None
    """The input that defines the group, or null for a band of risk and for all customers."""
    group: str | None
    """The group, or null for all customers."""
    months: int | None
    """[months] The latest so many, which were tested."""
    forecast_churners: float
    """[customers] How many were forecast to leave."""
    churners: int
    """[customers] How many left."""


@dataclass(frozen=True)
class Observed:
    """Customers' inputs, their chance of leaving and whether they did."""

    inputs: Mapping[str, _Column]
    risk: Floats
    left: Bools
    doubt: Floats  # by how much an offer may have moved each risk, beyond what is allowed for

    @classmethod
    def concat(cls, parts: list[Self]) -> Self:
        def column(name: str) -> pl.Series:
            return pl.concat(part.inputs[name]() for part in parts)

        return cls(
            inputs={name: partial(column, name) for name in parts[0].inputs},
            risk=np.concatenate([part.risk for part in parts]),
            left=np.concatenate([part.left for part in parts]),
            doubt=np.concatenate([part.doubt for part in parts]),
        )

    def filter(self, rows: Bools) -> Self:
        def column(name: str) -> pl.Series:
            return self.inputs[name]().filter(pl.Series(rows))

        inputs = {name: partial(column, name) for name in self.inputs}
        return type(self)(inputs, self.risk[rows], self.left[rows], self.doubt[rows])

    def variance_of_offers(self, rows: Bools | slice) -> float:
        """What the doubt about offers adds to that of these leavers, relative to their number."""
        return float(self.doubt[rows].sum() / max(self.risk[rows].sum(), 1e-9)) ** 2


def find_alarms(today: Today, observed: list[Observed]) -> list[CalibrationAlarm]:
    """Try the latest few months together, and then fewer, in which a new change shows sooner."""
    if not observed:
        return []
    run = today.request.run
    in_training = _observed_in_training(today)
    departures = run.churned(run.training).sum() / today.request.horizon.overlap
    for months in range(min(_LATEST_MONTHS, len(observed)), 0, -1):
        alarms = _test_calibration(
            Observed.concat(observed[-months:]),
            in_training,
            departures_learnt=max(float(departures), 1),
            months=months if today.customers.as_of else None,
        )
        if alarms:
            return alarms
    return []


def gross_miss(today: Today, observed: list[Observed]) -> list[CalibrationAlarm]:
    """A model that learnt from few leavers may be far off although nothing has changed."""
    if not observed:
        return []
    seen = Observed.concat(observed)
    expected = float(seen.risk.sum())
    left = int(seen.left.sum())
    variance = _MODEL_ERROR**2 + seen.variance_of_offers(slice(None))
    z_score = _z_score(seen.risk, left, variance, _GROSS_GAP)
    if expected + left < FEW or z_score <= _critical_z(tests=1):
        return []
    months = len(observed) if today.customers.as_of else None
    return [
        CalibrationAlarm(
            column=None, group=None, months=months, forecast_churners=expected, churners=left
        )
    ]


def _observed_in_training(today: Today) -> Observed | None:
    run = today.request.run
    rows = run.training.gather_every(1 + len(run.training) // _TRAINING_ROWS)
    risk = today.request.risk.score_rows(rows)
    if risk is None:
        return None
    inputs = {name: partial(rows.get_column, name) for name in today.shifts}
    return Observed(inputs, risk, run.churned(rows), doubt=np.zeros(len(rows)))


def _test_calibration(
    seen: Observed, in_training: Observed | None, departures_learnt: float, months: int | None
) -> list[CalibrationAlarm]:
    """Test the total, and then the groups, of which the furthest off come first."""
    expected = float(seen.risk.sum())
    left = int(seen.left.sum())
    if expected + left < FEW:
        return []
    alarms = []
    variance = _MODEL_ERROR**2 + 1 / departures_learnt + seen.variance_of_offers(slice(None))
    if _z_score(seen.risk, left, variance, TOTAL_GAP) > _critical_z(tests=1):
        alarms.append(
            CalibrationAlarm(
                column=None, group=None, months=months, forecast_churners=expected, churners=left
            )
        )
    level = left / max(expected, 1e-9)
    tests = 0
    gaps = []
    for group in _groups(seen, in_training):
        tests += 1
        risk = seen.risk[group.rows]
        group_left = int(seen.left[group.rows].sum())
        variance = _GROUP_ERROR**2 + expected / departures_learnt / max(risk.sum(), 1e-9)
        variance += seen.variance_of_offers(group.rows)
        # A group that the model had wrong from the start is no sign of change.
        z = min(
            _z_score((risk * (bias * level)).clip(0, 1), group_left, variance, _GROUP_GAP)
            for bias in (1, group.bias_in_training)
        )
        if risk.sum() + group_left >= FEW:
            alarm = CalibrationAlarm(
                column=group.column,
                group=group.name,
                months=months,
                forecast_churners=float(risk.sum()),
                churners=group_left,
            )
            gaps.append((z, alarm))
    off = [(z, alarm) for z, alarm in gaps if z > _critical_z(tests)]
    return alarms + [alarm for _, alarm in sorted(off, key=lambda pair: -pair[0])]


def _critical_z(tests: int) -> float:
    return float(ndtri(1 - _FALSE_ALARMS / 2 / tests))


def is_near(left: int, expected: float, gap: float) -> bool:
    return expected / gap < left < expected * gap


def _z_score(risk: Floats, left: int, variance: float, gap: float) -> float:
    """In standard errors, or 0 if the gap is small. ``variance`` is relative to the count."""
    expected = max(float(risk.sum()), 1e-9)
    if is_near(left, expected, gap):
        return 0.0
    # Square roots make a small count's errors nearly normal.
    spread = np.sqrt(risk @ (1 - risk) / expected + variance * expected) / 2
    return float(abs(np.sqrt(left + 0.375) - np.sqrt(expected + 0.375)) / max(spread, 1e-9))


class _Group(NamedTuple):
    column: str | None  # None for a band of risk
    name: str
    rows: Bools
    bias_in_training: float  # its share of the departures there, over its share of the forecast


def _groups(seen: Observed, in_training: Observed | None) -> Iterator[_Group]:
    inputs = (read() for read in seen.inputs.values())
    for column in chain([pl.Series("", seen.risk)], inputs):
        for name, within in _bands(column, seen.risk):
            bias = 1.0
            if in_training and column.name:
                rows = _select(in_training.inputs[column.name](), within)
                level = in_training.left.sum() / max(in_training.risk.sum(), 1e-9)
                expected = in_training.risk[rows].sum() * level
                bias = (in_training.left[rows].sum() + 1) / (expected + 1)
            yield _Group(column.name or None, name, _select(column, within), bias)


def _select(column: pl.Series, within: pl.Expr) -> Bools:
    return column.to_frame("value").select(within.fill_null(False)).to_series().to_numpy()


def _bands(column: pl.Series, risk: Floats) -> Iterator[tuple[str, pl.Expr]]:
    """Common levels, or bands that are each expected to lose about as many customers."""
    if not column.dtype.is_numeric():
        text = pl.col("value").cast(pl.String).fill_null("(empty)")
        counts = column.to_frame("value").group_by(text).len()
        for level in counts.sort("len", "value", descending=True)["value"][: 2 * _BANDS]:
            yield level, text == level
        return
    values = column.cast(pl.Float64).to_numpy()
    known = ~np.isnan(values)
    if not risk[known].any():
        return
    shares = np.arange(1, _BANDS) / _BANDS
    edges = np.quantile(values[known], shares, weights=risk[known], method="inverted_cdf")
    form = rounded if column.name else "{:.1%}".format
    for low, high in pairwise([-np.inf, *np.unique(edges), np.inf]):
        inside = values[(low < values) & (values <= high)]
        if len(inside):
            ends = dict.fromkeys([form(inside.min()), form(inside.max())])
            yield " to ".join(ends), pl.col("value").cast(pl.Float64).is_between(low, high, "right")
