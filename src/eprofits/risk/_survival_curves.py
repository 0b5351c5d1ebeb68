"""Each customer's own survival curve: a hazard model, moved by the calendar."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._arrays import Floats, Indices, blocks
from eprofits._frames import column
from eprofits.data._calendar import month_after
from eprofits.data.history._columns import CUTOFF, DURATION, EVENT, MONTH, TENURE
from eprofits.diagnostics import InputError
from eprofits.models import HazardClassifier
from eprofits.models._calibration import shift_to_total
from eprofits.risk._seasonality import Seasons


@dataclass(frozen=True)
class SurvivalCurves:
    """Called with a frame and a number of months, it is a ``SurvivalFunction``."""

    model: HazardClassifier
    features: list[str]
    seasons: Seasons
    # By month after the cut-off, the calendar's effect that the model has taken up already.
    absorbed: list[float]

    @classmethod
    def fit(cls, rows: pl.DataFrame, features: list[str], before: int | None, seed: int) -> Self:
        """Learn from what was known when the month ``before`` began. The id comes first."""
        if before is not None:
            rows = _censor(rows, before)
        month = rows[MONTH].to_numpy()
        duration = rows[DURATION].to_numpy()
        left = rows[EVENT].to_numpy()
        if not left.any():
            raise InputError(
                "Nobody left in the months that the models learn from, so there is no churn to "
                "learn.",
                code="no-churners",
                hint="Export more of the past.",
            )
        X = rows[features]
        customers = rows.to_series().rank("dense").to_numpy()
        model = HazardClassifier(tenure=TENURE if TENURE in features else None, random_state=seed)
        model.fit(X, left, duration=duration, groups=customers)
        first_hazard = model.predict_hazard(X, 1)[:, 0]
        seasons = Seasons.fit(month, left=left & (duration == 1), expected=first_hazard)
        return cls(model, features, seasons, _absorbed_effects(seasons, month, duration))

    def __call__(self, frame: Any, months: int) -> Floats:
        """The chance of still being there after 0, 1, ... so many months."""
        start = _start_months(frame)
        ahead = np.arange(months)
        first = int(start.min())
        log_effect = self.seasons.mean(np.arange(first, start.max() + months))
        absorbed = np.array(self.absorbed)[ahead.clip(None, len(self.absorbed) - 1)]
        scale = np.exp(log_effect[np.add.outer(start - first, ahead)] - absorbed)
        log_retention = np.log1p(-self.model.predict_hazard(frame, months)) * scale
        return np.exp(np.column_stack([np.zeros(len(start)), log_retention.cumsum(axis=1)]))

    def risk(self, frame: pl.DataFrame, horizon: int) -> Floats:
        """The chance of leaving within so many months."""
        parts = [1 - self(frame[rows], horizon)[:, -1] for rows in blocks(len(frame))]
        return np.concatenate(parts)

    def recalibrate_in_the_large(
        self, probability: Floats, frame: pl.DataFrame, risk: Floats
    ) -> Floats:
        """Shift each month's probabilities, so that they add up to the curves' ``risk``.

        A model says who is likeliest to leave, and the curves how many will.
        """
        months = frame[MONTH].to_numpy()
        recalibrated = np.empty(len(frame))
        for month in np.unique(months):
            rows = months == month
            recalibrated[rows] = shift_to_total(probability[rows], float(risk[rows].sum()))
        return recalibrated

    def level_error(self, month: int, horizon: int) -> float:
        """The standard error of the number who leave in a horizon, as a share of it."""
        _, covariance = self.seasons.forecast(month + np.arange(horizon))
        return float(np.sqrt(covariance.mean()))

    @property
    def follow_up(self) -> int:
        return int(self.model.follow_up_)


def _censor(rows: pl.DataFrame, before: int) -> pl.DataFrame:
    """End every row's follow-up where the month ``before`` begins."""
    observable = before - pl.col(MONTH)
    return rows.filter(observable > 0).with_columns(
        pl.col(DURATION).clip(None, observable),
        pl.col(EVENT) & (pl.col(DURATION) <= observable),
    )


def _absorbed_effects(seasons: Seasons, month: Indices, duration: Indices) -> list[float]:
    """For each month of follow-up, the log of the calendar's mean effect on those at risk in it."""
    log_effect = seasons.mean(np.arange(month.min(), (month + duration).max()))
    effect = np.exp(log_effect)
    # The latest months of follow-up come from few calendar months, whose season is no trend.
    trusted_months = max(len(effect) - 12, len(effect) // 2, 1)
    absorbed = []
    for ahead in range(min(trusted_months, int(duration.max()))):
        calendar_months = month[duration > ahead] - month.min() + ahead
        absorbed.append(float(np.log(effect[calendar_months].mean())))
    return absorbed


def _start_months(frame: Any) -> np.ndarray:
    if MONTH in frame.columns:
        return np.asarray(column(frame, MONTH))
    # The table that prepare writes has only the date.
    cutoffs = pl.Series(np.asarray(column(frame, CUTOFF), "datetime64[D]"))
    return pl.select(month_after(pl.lit(cutoffs))).to_series().to_numpy()
