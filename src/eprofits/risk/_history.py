"""The risk model of a dated history: a model ranks the customers, and curves set the level."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, logit

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats
from eprofits._cluster import map_parts
from eprofits._text import months_text
from eprofits.data._active_customers import ActiveCustomers
from eprofits.data._calendar import horizon_end
from eprofits.data.history._columns import CLOCKS, CUTOFF, DURATION, EVENT, LABEL, MONTH
from eprofits.diagnostics import InputError
from eprofits.economics._valuation import Valuation
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.models._encoding import Features
from eprofits.risk._reasons import ListedCustomers
from eprofits.risk._risk_model import FollowUp, RiskForecast, RiskModel
from eprofits.risk._survival_curves import STANDING_COLUMNS, SurvivalCurves

_FAR = 1.5  # times the recent rate of churn
_Z = 1.96  # standard errors to either end of a 95% interval


@dataclass(frozen=True)
class BacktestErrors:
    """Standard errors of a list's forecast, each as a share of it."""

    level: float  # of the number who leave
    ranking: float  # of the listed customers' part of them
    value: float


@dataclass(frozen=True)
class HistoryRisk(RiskModel):
    ranker: RiskModel
    curves: SurvivalCurves
    horizon: int  # months
    slope: float | None  # on the ranker's log odds, by the backtest; None if uncalibrated
    errors: BacktestErrors | None  # None if the backtest did not judge this ranker
    recent_churn: float  # the share who left within the latest horizon that is over
    # A sample of the customers on the day of the run's export, whom no training row describes yet.
    latest: pl.DataFrame | None = None
    allows_for_contacts: bool = False  # whether it learnt with a ledger

    @property
    def name(self) -> str:
        return self.ranker.name

    @property
    def source(self) -> str:
        return self.ranker.source

    @property
    def features(self) -> Features:
        return self.ranker.features

    @property
    def numbers(self) -> dict[str, str]:
        return self.ranker.numbers

    @property
    def columns(self) -> list[str]:
        return [*self.ranker.columns, *self.curves.features]

    @property
    def cautions(self) -> list[str]:
        return self.ranker.cautions

    @property
    def clocks(self) -> Sequence[str]:
        return CLOCKS

    @property
    def ignores_contacts(self) -> bool:
        return not self.allows_for_contacts

    @property
    def assumed_states(self) -> Sequence[str]:
        return [state for state, risk in self.curves.states.items() if not risk.cases]

    def with_score(self, column: str) -> "HistoryRisk":
        return replace(self, ranker=self.ranker.with_score(column), slope=None, errors=None)

    def check_horizon(self, months: float | None, window: float | None) -> None:
        if window or months not in (None, self.horizon):
            raise InputError(
                f"This run learnt from a history who leaves within {months_text(self.horizon)}, so "
                f"leave out `{'window' if window else 'horizon'}=`.",
                code="fixed-horizon",
                hint="For another period, compare again with that horizon.",
            )

    def label_probability(self, customers: ActiveCustomers, source: Any) -> Floats:
        scores = self.ranker.label_probability(customers, source)
        return self._at_curves_level(scores, customers.rows)

    def cannot_leave(self, customers: ActiveCustomers) -> Bools:
        return self._cannot_leave(customers.rows)

    def _cannot_leave(self, rows: PartitionedFrame) -> Bools:
        batches = rows.batches()
        return np.concatenate([self.curves.cannot_leave(frame, self.horizon) for frame in batches])

    def predict(
        self, customers: ActiveCustomers, valuation: Valuation, source: Any
    ) -> RiskForecast:
        forecast = super().predict(customers, valuation, source)
        gap = self.warn_if_far_from_recent_churn(forecast.probability, customers.recent)
        # Either may be right, so the interval must reach the recent rate too.
        return replace(forecast, error=math.hypot(forecast.error or 0, gap / _Z))

    def recalibrate(self, scores: Floats, frame: pl.DataFrame) -> Floats:
        if self.slope is None:
            return scores
        return self._at_curves_level(scores, PartitionedFrame.from_batches([frame]))

    def _at_curves_level(self, scores: Floats, rows: PartitionedFrame) -> Floats:
        """Spread the scores as the backtest found right, and give them the curves' total."""
        forecast = partial(self.curves.risk_and_news, horizon=self.horizon)
        risk, news = np.hstack(list(map_parts(forecast, rows.batches())))
        frame = rows.frame(STANDING_COLUMNS)
        if self.slope is None:  # scores that are taken at face value still yield to the facts
            is_certain = self.curves.is_settled(frame) | self._cannot_leave(rows)
            return np.where(is_certain, risk, scores)
        spread = expit(self.slope * logit(scores.clip(1e-12, 1 - 1e-12)))
        risk = self.curves.allow_for_silence(risk, news, frame)
        return self.curves.recalibrate_in_the_large(spread, frame, risk)

    def warn_if_far_from_recent_churn(self, probability: Floats, recent: float | None) -> float:
        """Return the log of their ratio, or 0 if it is not far from 1.

        That can reveal a column which leaks the future. A backtest cannot, as its test rows leak
        too, while today's customers have no future yet.
        """
        recent = self.recent_churn if recent is None else recent
        forecast = float(probability.sum())
        fewer, more = sorted([forecast, recent * len(probability)])
        if more <= _FAR * fewer + 2 * np.sqrt(more):
            return 0.0
        horizon = months_text(self.horizon)
        diagnostics.warn(
            "forecast-far-from-recent-churn",
            f"The model expects {forecast / len(probability):.1%} of today's customers to leave "
            f"within {horizon}, but {recent:.1%} left in the latest {horizon}. Do not count on "
            "this forecast unless a season or a wave of renewals explains the gap. Churn may have "
            "changed, or the model may have learnt from a column that describes the day of the "
            "export and was not known in advance.",
            hint="Leave such a column out with `drop=`.",
        )
        return math.log((more + 1) / (fewer + 1))

    def error(self, customers: ActiveCustomers) -> float | None:
        if self.errors is None:
            return self.ranker.error(customers)
        month = int(customers.rows.frame([MONTH]).item(0, 0))
        by_calendar = self.curves.level_error(month, self.horizon)
        level = max(self.errors.level, by_calendar)
        return float(np.linalg.norm([level, self.errors.ranking, self.errors.value]))

    def score_rows(self, frame: pl.DataFrame) -> Floats | None:
        return self.ranker.score_rows(frame)

    def reasons(self, listed: ListedCustomers) -> list[pl.Series]:
        return self.ranker.reasons(listed)

    def reference_rows(self, training: pl.DataFrame) -> pl.DataFrame:
        # The business has changed over the years, and the model knows that.
        rows = training.filter(pl.col(MONTH) > pl.col(MONTH).max() - 12)
        if self.latest is None:
            return rows
        latest = self.latest.with_columns(pl.lit(False).alias(LABEL))
        return pl.concat([rows, latest], how="diagonal_relaxed")

    def follow_up(
        self, frame: pl.DataFrame, probability: Floats, today: datetime.date, months: float
    ) -> FollowUp:
        """Judge by the first month, whose departures come soonest and belong to one cut-off."""
        cutoff: datetime.date = frame[CUTOFF][0]
        as_of = cutoff - datetime.timedelta(1)
        first_month = self.curves.risk(frame, 1)
        whole_horizon = self.curves.risk(frame, self.horizon)
        return FollowUp(
            as_of=as_of,
            risk=probability * first_month / whole_horizon.clip(1e-12),
            left=(frame[EVENT] & (frame[DURATION] == 1)).to_numpy(),
            first_day=cutoff,
            last_day=horizon_end(as_of, 1),
            label=frame.get_column(LABEL, default=pl.Series([None])),
            start=as_of,
        )
