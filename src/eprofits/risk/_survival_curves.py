"""Each customer's own survival curve: a hazard model, moved by the calendar."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._arrays import Floats, blocks
from eprofits._frames import column
from eprofits.data._calendar import month_after
from eprofits.data.history._columns import CUTOFF, DURATION, EVENT, MONTH, TENURE
from eprofits.diagnostics import InputError
from eprofits.models import HazardClassifier
from eprofits.models._calibration import shifted
from eprofits.risk._seasonality import Seasons


@dataclass(frozen=True)
class SurvivalCurves:
    model: HazardClassifier
    features: list[str]
    seasons: Seasons
    # By month after the cut-off, the calendar's effect that the model has taken up already.
    absorbed: list[float]

    @classmethod
    def fit(cls, rows: pl.DataFrame, features: list[str], before: int | None, seed: int) -> Self:
        """Learn from what was known when the month ``before`` began. The id comes first."""
        if before is not None:
            whole, seen = pl.col(DURATION), before - pl.col(MONTH)
            rows = rows.filter(seen > 0)
            rows = rows.with_columns(whole.clip(None, seen), pl.col(EVENT) & (whole <= seen))
        month, lasted, left = (rows[name].to_numpy() for name in (MONTH, DURATION, EVENT))
        if not left.any():
            raise InputError(
                "Nobody left in the months that the models learn from, so there is no churn to "
                "learn. Export more of the past."
            )
        X, customers = rows[features], rows.to_series().rank("dense").to_numpy()
        model = HazardClassifier(tenure=TENURE if TENURE in features else None, random_state=seed)
        model.fit(X, left, duration=lasted, groups=customers)
        seasons = Seasons.of(month, left & (lasted == 1), model.predict_hazard(X, 1)[:, 0])
        effect = np.exp(seasons.forecast(np.arange(month.min(), (month + lasted).max()))[0])
        # The latest months of follow-up come from few calendar months, whose season is no trend.
        ahead = range(max(len(effect) - 12, len(effect) // 2, 1))
        absorbed = [effect[month[lasted > k] - month.min() + k] for k in ahead if lasted.max() > k]
        return cls(model, features, seasons, [float(np.log(each.mean())) for each in absorbed])

    def __call__(self, frame: Any, months: int) -> Floats:
        """The chance of still being there after 0, 1, ... so many months."""
        start, ahead = _months(frame), np.arange(months)
        first = int(start.min())
        effect = self.seasons.forecast(np.arange(first, start.max() + months))[0]
        absorbed = np.array(self.absorbed)[ahead.clip(None, len(self.absorbed) - 1)]
        scale = np.exp(effect[np.add.outer(start - first, ahead)] - absorbed)
        steps = np.log1p(-self.model.predict_hazard(frame, months)) * scale
        return np.exp(np.column_stack([np.zeros(len(start)), steps.cumsum(axis=1)]))

    def risk(self, frame: pl.DataFrame, horizon: int) -> Floats:
        return np.concatenate(
            [1 - self(frame[rows], horizon)[:, -1] for rows in blocks(len(frame))]
        )

    def levelled(self, probability: Floats, frame: pl.DataFrame, risk: Floats) -> Floats:
        """A model says who is likeliest to leave, and the curves' ``risk`` how many will."""
        month, found = frame[MONTH].to_numpy(), np.empty(len(frame))
        for rows in (month == each for each in np.unique(month)):
            found[rows] = shifted(probability[rows], float(risk[rows].sum()))
        return found

    def level_error(self, month: int, horizon: int) -> float:
        """The standard error of the number who leave in a horizon, as a share of it."""
        return float(np.sqrt(self.seasons.forecast(month + np.arange(horizon))[1].mean()))

    @property
    def follow_up(self) -> int:
        return int(self.model.follow_up_)


def _months(frame: Any) -> np.ndarray:
    if MONTH in frame.columns:
        return np.asarray(column(frame, MONTH))
    # The table that prepare writes has only the date.
    cutoffs = pl.Series(np.asarray(column(frame, CUTOFF), "datetime64[D]"))
    return pl.select(month_after(pl.lit(cutoffs))).to_series().to_numpy()
