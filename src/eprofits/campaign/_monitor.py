"""Whether a run still holds: its inputs, its scores, and its forecasts beside what happened."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits.campaign import _drift
from eprofits.campaign._contact_history import ContactHistory
from eprofits.campaign._forecast import Forecast
from eprofits.data._calendar import horizon_end
from eprofits.data._export import ActiveCustomers
from eprofits.data.history._schema import CUTOFF, DURATION, EVENT, HORIZON, LABEL
from eprofits.economics._potential_outcomes import expected_gains
from eprofits.risk._scoring import Scoring

KEEP, RETRAIN = "keep", "retrain"
# A gap is an alarm if it is too large for chance and for a sound model's own error, and large
# enough to change a list. benchmarks/routine.py counts the false alarms and the delays.
_FALSE_ALARMS = 0.002  # for each test of the total, and for each set of groups
_MODEL_ERROR, _GROUP_ERROR = 0.06, 0.08  # standard errors, as shares of the forecast
_GAP, _GROUP_GAP = 1.2, 1.3
FEW = 20  # expected leavers, below which nothing can be told
_BANDS, _MONTHS, _ROWS = 4, 3, 100_000


class Shift(Record):
    name: str
    index: float  # of population stability
    moved: bool


class MonthChecked(Record):
    as_of: str | None
    customers: int
    forecast_churners: float
    churners: int
    forecast_profit: float | None
    realised_profit: float | None


class CalibrationAlarm(Record):
    column: str | None  # None for all customers, or for those within a band of risk
    group: str | None
    months: int | None  # the latest so many
    forecast_churners: float
    churners: int


class MonitorReport(Record):
    decision: str
    as_of: str | None
    customers: int
    inputs: list[Shift]
    scores: Shift | None
    outcomes: list[MonthChecked]
    misses: list[CalibrationAlarm]
    contacted: int  # left out of the outcomes


@dataclass(frozen=True)
class _Outcomes:
    """Customers' inputs, their chance of leaving and whether they did."""

    inputs: pl.DataFrame
    risk: Floats
    left: Bools

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        risk, left = (np.concatenate([getattr(e, n) for e in parts]) for n in ("risk", "left"))
        return cls(pl.concat([each.inputs for each in parts]), risk, left)


def monitor_run(today: Forecast, past: ContactHistory) -> MonitorReport:
    inputs = [Shift(name, x, x > _drift.MOVED) for name, x in today.shifts.items()]
    scores, pairs = _score_shift(today), [_followed(today, e, past) for e in today.active.past]
    contacted = sum(len(e.rows) for e in today.active.past) - sum(e.customers for e, _ in pairs)
    if _omits_leavers(today.active, sum(row.forecast_churners for row, _ in pairs)):
        diagnostics.uncoded(
            "This export shows nobody who has left since the run, so it seems to omit those who "
            "left. The forecasts cannot be checked without them, and the run is judged by drift "
            "alone. Export the former customers too."
        )
        pairs, contacted = [], 0
    usual = _in_training(today)
    followed, parts = [row for row, _ in pairs], [outcomes for _, outcomes in pairs]
    misses: list[CalibrationAlarm] = []
    for months in range(min(_MONTHS, len(parts)), 0, -1):
        recent = _Outcomes.joined(parts[-months:])
        misses = misses or [*_misses(recent, usual, today, months)]
    moved = any(each.moved for each in [*inputs, *filter(None, [scores])])
    return MonitorReport(
        decision=RETRAIN if moved or misses else KEEP,
        as_of=today.active.as_of,
        customers=len(today.active.rows),
        inputs=sorted(inputs, key=lambda each: -each.index),
        scores=scores,
        outcomes=followed,
        misses=misses[:3],
        contacted=contacted,
    )


def _omits_leavers(active: ActiveCustomers, expected: float) -> bool:
    """A file that says who has left names nobody, or nobody lately where many were due."""
    if not active.left:
        return bool(active.label)
    dated = [each.frame[EVENT] for each in active.past if active.as_of]
    return bool(dated) and expected >= FEW and not pl.concat(dated).any()


def _scores(today: Forecast, learnt: pl.DataFrame) -> Floats | None:
    """Of rows that the run learnt from, before any season is applied."""
    run, score = today.run, today.offering.score
    if run.model and not run.model.library:
        return Scoring.of(run, run.model, learnt, None).probability()
    return today.offering.scores(learnt).to_numpy() if score in learnt.columns else None


def _score_shift(today: Forecast) -> Shift | None:
    learnt, stayed = _drift.trained_on(today.run)
    if (then := _scores(today, learnt)) is None:
        return None
    now = _scores(today, today.active.frame)
    assert now is not None
    index = _drift.shift(then, stayed, now)
    return Shift("churn_probability", index, index > _drift.MOVED)


def _in_training(today: Forecast) -> _Outcomes | None:
    learnt = today.run.learnt.gather_every(1 + len(today.run.learnt) // _ROWS)
    if not today.active.past or (risk := _scores(today, learnt)) is None:
        return None
    left = learnt[today.run.roles["label"]].to_numpy()
    return _Outcomes(learnt[[*today.shifts]], risk, left)


def _followed(
    today: Forecast, some: ActiveCustomers, past: ContactHistory
) -> tuple[MonthChecked, _Outcomes]:
    with diagnostics.capture():  # these rows are not today's
        then = Forecast.of(today.run, today.settings, today.offering, some, today.shifts)
    frame, risk, forecaster = then.active.frame, then.probability, today.run.forecaster
    ids, months = some.ids.within(frame), today.horizon or HORIZON
    if forecaster:
        day: datetime.date = frame[CUTOFF][0] - datetime.timedelta(1)
        # The first month's departures come in soonest, and no two cut-offs share them.
        left = (frame[EVENT] & (frame[DURATION] == 1)).to_numpy()
        first, whole = (forecaster.curves.risk(frame, m) for m in (1, forecaster.recipe.horizon))
        soon, day_shown = risk * first / whole.clip(1e-12), str(day)
        alone = ~past.contacted(ids, day + datetime.timedelta(1), horizon_end(day, 1))
        label = frame.get_column(LABEL, default=pl.Series([None]))
    else:
        day = today.day - datetime.timedelta(round(months * 365.25 / 12))
        left, soon, day_shown, label = frame[LABEL].to_numpy(), risk, None, frame[LABEL]
        alone = ~past.contacted(ids, day, today.day)
    profits: list[float | None] = [None, None]
    if not label.has_nulls() and not then.outcomes:
        untouched = ~past.contacted(ids, day + datetime.timedelta(1), horizon_end(day, months))
        profits = [*_profits(then, label.to_numpy(), untouched)]
    counts = int(alone.sum()), float(soon[alone].sum()), int(left[alone].sum())
    inputs = frame[[*today.shifts]].filter(alone) if today.shifts else pl.DataFrame()
    return MonthChecked(day_shown, *counts, *profits), _Outcomes(inputs, soon[alone], left[alone])


def _profits(then: Forecast, left: Bools, among: Bools) -> tuple[float, float]:
    """Of contacting whoever is worth it: by the forecast, and by who really left."""
    payoffs = then.offering.payoffs(then.active.frame)
    expected, rows = expected_gains(then.probability, payoffs), np.arange(len(left))
    best = expected.argmax(axis=0), rows
    listed, realised = (expected[best] > 0) & among, np.array([e.gain(left) for e in payoffs])
    return float(expected[best][listed].sum()), float(realised[best][listed].sum())


def _misses(
    seen: _Outcomes, usual: _Outcomes | None, today: Forecast, span: int
) -> Iterator[CalibrationAlarm]:
    """The total, and then the groups whose share of it is furthest off."""
    months = span if today.run.forecaster else None
    if (expected := float(seen.risk.sum())) + (left := int(seen.left.sum())) < FEW:
        return
    learnt = today.run.learnt[today.run.roles["label"]]
    overlap = today.run.forecaster.recipe.horizon if today.run.forecaster else 1
    basis = max(float(learnt.sum()) / overlap, 1)  # the departures that the run learnt from
    if _surprise(seen.risk, left, _MODEL_ERROR**2 + 1 / basis, _GAP) > _limit(1):
        yield CalibrationAlarm(None, None, months, expected, left)
    groups, found = [*_groups(seen, usual)], []
    for column, group, rows, lean in groups:
        risk, own = seen.risk[rows], int(seen.left[rows].sum())
        error = _GROUP_ERROR**2 + expected / basis / max(risk.sum(), 1e-9)
        # A group that the model had wrong from the start is no sign of change.
        scales = (each * left / max(expected, 1e-9) for each in (1, lean))
        z = min(_surprise((risk * each).clip(0, 1), own, error, _GROUP_GAP) for each in scales)
        if risk.sum() + own >= FEW and z > _limit(len(groups)):
            found.append((z, CalibrationAlarm(column, group, months, float(risk.sum()), own)))
    yield from (miss for _, miss in sorted(found, key=lambda pair: -pair[0]))


def _limit(tests: int) -> float:
    return float(ndtri(1 - _FALSE_ALARMS / 2 / tests))


def _surprise(risk: Floats, left: int, error: float, gap: float) -> float:
    """In standard errors, or 0 if the gap is small. ``error`` is a squared share of the count."""
    expected = max(float(risk.sum()), 1e-9)
    if 1 / gap < left / expected < gap:
        return 0.0
    # Square roots make a small count's errors nearly normal.
    spread = np.sqrt(risk @ (1 - risk) / expected + error * expected) / 2
    return float(abs(np.sqrt(left + 0.375) - np.sqrt(expected + 0.375)) / max(spread, 1e-9))


def _groups(
    seen: _Outcomes, usual: _Outcomes | None
) -> Iterator[tuple[str | None, str, Bools, float]]:
    """Each comes with its share of the departures in training, over that of the forecast."""
    for column in [pl.Series("", seen.risk), *seen.inputs]:
        for group, within in _bands(column, seen.risk):
            lean = 1.0
            if usual and column.name:
                rows = _rows(usual.inputs[column.name], within)
                expected = usual.risk[rows].sum() * usual.left.sum() / max(usual.risk.sum(), 1e-9)
                lean = (usual.left[rows].sum() + 1) / (expected + 1)
            yield column.name or None, group, _rows(column, within), lean


def _rows(column: pl.Series, within: pl.Expr) -> Bools:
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
    if not (weights := risk[known := ~np.isnan(values)]).any():
        return
    shares = np.arange(1, _BANDS) / _BANDS
    edges = np.quantile(values[known], shares, weights=weights, method="inverted_cdf")
    for low, high in pairwise([-np.inf, *np.unique(edges), np.inf]):
        if len(own := values[(low < values) & (values <= high)]):
            form = "{:,.6g}" if column.name else "{:.1%}"
            ends = dict.fromkeys(map(form.format, (own.min(), own.max())))
            yield " to ".join(ends), pl.col("value").cast(pl.Float64).is_between(low, high, "right")
