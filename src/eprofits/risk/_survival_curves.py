"""Each customer's own survival curve: a hazard model, moved by the calendar and their standing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices, blocks
from eprofits._frames import column
from eprofits.data._calendar import month_after
from eprofits.data.billing._periods import Arrears, State
from eprofits.data.history._columns import (
    CUTOFF,
    DECISION,
    DUE,
    DURATION,
    EVENT,
    MONTH,
    NOTICE,
    PAST_DUE,
    RENEWAL,
    STATE,
    TENURE,
    TERM,
)
from eprofits.data.history._standing import MARKED_STATES, Standing
from eprofits.diagnostics import InputError
from eprofits.models import HazardClassifier
from eprofits.models._calibration import shift_to_total
from eprofits.risk._kept_customers import KeptCustomers
from eprofits.risk._seasonality import Seasons
from eprofits.risk._states import StateRisk
from eprofits.risk._terms import TermEffects

# All that is read of the customers in comparing them with their peers.
STANDING_COLUMNS = (MONTH, CUTOFF, TERM, RENEWAL, DUE, STATE, DECISION)

_LONGEST_NOTICE = 15  # months, for which the usual hazard of those in a marked state is worked out
_SILENCE_PRIOR = 5  # leavers' worth of belief that saying nothing tells nothing


@dataclass(frozen=True)
class SurvivalCurves:
    """Called with a frame and a number of months, it is a ``SurvivalFunction``."""

    model: HazardClassifier  # of those who have given no notice and are not past due
    features: list[str]
    seasons: Seasons
    # By month after the cut-off, the calendar's effect that the model has taken up already.
    absorbed: list[float]
    # A run from before these were learnt has neither, and takes no account of anyone's standing.
    terms: TermEffects | None = None
    states: Mapping[State, StateRisk] = field(default_factory=dict)
    kept: KeptCustomers = field(default_factory=KeptCustomers)

    @classmethod
    def fit(
        cls,
        rows: pl.DataFrame,
        features: list[str],
        before: int | None,
        seed: int,
        arrears: Arrears | None = None,
    ) -> Self:
        """Learn from what was known when the month ``before`` began. The id comes first."""
        if before is not None:
            rows = _censor(rows, before)
        if not rows[EVENT].any():
            raise InputError(
                "Nobody left in the months that the models learn from, so there is no churn to "
                "learn.",
                code="no-churners",
                hint="Export more of the past.",
            )
        standing = Standing.of(rows)
        usual = rows.filter(~standing.is_marked)
        curves = cls._fit_usual_risk(usual if usual[EVENT].any() else rows, features, seed)
        states = {}
        for state in MARKED_STATES:
            marked = rows.filter(standing.is_in[state])
            hazard = np.zeros((0, _LONGEST_NOTICE))
            if len(marked):
                hazard = curves.usual_hazard(marked, Standing.of(marked), _LONGEST_NOTICE)
            states[state] = StateRisk.fit(state, marked, hazard, arrears)
        return replace(curves, states=states)

    @classmethod
    def _fit_usual_risk(cls, rows: pl.DataFrame, features: list[str], seed: int) -> Self:
        standing = Standing.of(rows)
        features = [name for name in features if name not in (NOTICE, PAST_DUE)]
        features = features or [TENURE]
        model = HazardClassifier(tenure=TENURE if TENURE in features else None, random_state=seed)
        if standing.has_term.any():
            features = list(dict.fromkeys([*features, TERM, RENEWAL, DUE]))
            model.set_params(term=TERM, renewal=RENEWAL)
        month = rows[MONTH].to_numpy()
        duration = rows[DURATION].to_numpy()
        left = rows[EVENT].to_numpy()
        X = rows[features]
        customers = rows.to_series().rank("dense").to_numpy()
        model.fit(X, left, duration=duration, groups=customers)
        terms = TermEffects.fit(rows, model, features)
        first_hazard = terms.apply(model.predict_hazard(X, 1), rows, standing)[:, 0]
        seasons = Seasons.fit(month, left=left & (duration == 1), expected=first_hazard)
        # Rows are paired by customer, which takes far less memory by number than by text.
        numbered = rows.with_columns(pl.Series(rows.columns[0], customers))
        return cls(
            model=model,
            features=features,
            seasons=seasons,
            absorbed=_absorbed_effects(seasons, month, duration),
            terms=terms,
            kept=KeptCustomers.fit(numbered, model),
        )

    def __call__(self, frame: Any, months: int) -> Floats:
        """The chance of still being there after 0, 1, ... so many months."""
        start = _start_months(frame)
        ahead = np.arange(months)
        first = int(start.min())
        log_effect = self.seasons.mean(np.arange(first, start.max() + months))
        absorbed = np.array(self.absorbed)[ahead.clip(None, len(self.absorbed) - 1)]
        starts = np.arange(start.max() - first + 1)
        scale_by_start = np.exp(log_effect[np.add.outer(starts, ahead)] - absorbed)
        standing = Standing.of(frame)
        log_retention = np.log1p(-self.usual_hazard(frame, standing, months))
        log_retention *= scale_by_start[start - first]
        for state, risk in self.states.items():
            rows = standing.is_in[state]
            log_retention[rows] += risk.log_retention(standing.state_ends[rows], months)
        log_survival = np.zeros((len(start), months + 1))
        log_retention.cumsum(axis=1, out=log_survival[:, 1:])
        return np.exp(log_survival, out=log_survival)

    def kept_ratios(self, frame: Any, months: Floats) -> Floats:
        return self.kept.survival_ratios(np.asarray(column(frame, TENURE), np.float64), months)

    @property
    def kept_leave_sooner(self) -> bool:
        return self.kept.differ

    def usual_hazard(self, frame: Any, standing: Standing, months: int) -> Floats:
        """Customer by month, but for the calendar and for any marked state."""
        if self.terms is None:
            return self.model.predict_hazard(frame, months)
        if TERM in self.features and standing.is_undated.any():
            table = nw.from_native(frame, eager_only=True)
            known = {TERM: standing.term, RENEWAL: standing.renewal}
            frame = table.with_columns(
                nw.new_series(name, values, backend=table.implementation)
                for name, values in known.items()
            ).to_native()
        return self.terms.apply(self.model.predict_hazard(frame, months), frame, standing)

    def risk(self, frame: pl.DataFrame, horizon: int) -> Floats:
        """The chance of leaving within so many months."""
        parts = [1 - self(frame[rows], horizon)[:, -1] for rows in blocks(len(frame))]
        return np.concatenate(parts)

    def cannot_leave(self, frame: pl.DataFrame, horizon: int) -> Bools:
        """Whose term binds them for so many months. Whoever stops paying leaves all the same."""
        if self.terms is None:
            return np.zeros(len(frame), np.bool_)
        standing = Standing.of(frame)
        outlasts = standing.has_term & (standing.renewal >= horizon)
        return outlasts & self.terms.binds(frame) & ~standing.is_in[State.PAST_DUE]

    def is_settled(self, frame: pl.DataFrame) -> Bools:
        """Whose risk follows from a fact, which a model that ranks them may know nothing of."""
        if self.terms is None:
            return np.zeros(len(frame), np.bool_)
        standing = Standing.of(frame)
        return standing.is_marked | standing.is_undated

    def risk_and_news(self, frame: pl.DataFrame, horizon: int) -> Floats:
        """Two lines: each customer's risk, and the part of it that undated facts have added."""
        risk = self.risk(frame, horizon)
        standing = Standing.of(frame)
        is_news = self.is_settled(frame) & ~standing.is_marked
        for state, state_risk in self.states.items():
            is_news |= standing.is_in[state] & state_risk.is_in_usual_risk
        news = np.zeros(len(frame))
        if is_news.any():
            news[is_news] = risk[is_news] - self.risk(frame.filter(is_news).drop(DECISION), horizon)
        return np.stack([risk, news])

    def allow_for_silence(self, risk: Floats, news: Floats, frame: pl.DataFrame) -> Floats:
        """Take from the others the departures that undated facts have accounted for.

        Where the past does not show who had given notice, its rate of churn includes them, and
        those who have given none are safer than that. Signed renewals work the other way.
        """
        if not news.any():
            return risk
        is_settled = self.is_settled(frame)
        group = self._peer_groups(frame)
        silent = np.bincount(group, risk * ~is_settled)
        ratio = (1 - np.bincount(group, news) / (silent + _SILENCE_PRIOR)).clip(0.25, 2)
        return np.where(is_settled, risk, 1 - (1 - risk) ** ratio[group])

    def recalibrate_in_the_large(
        self, probability: Floats, frame: pl.DataFrame, risk: Floats
    ) -> Floats:
        """Shift the probabilities of peers, so that they add up to the curves' ``risk``.

        A model says who is likeliest to leave, and the curves how many will.
        """
        is_ranked = ~self.is_settled(frame) & (risk > 0)
        group = self._peer_groups(frame)
        recalibrated = risk.copy()
        for peers in np.unique(group[is_ranked]):
            rows = is_ranked & (group == peers)
            recalibrated[rows] = shift_to_total(probability[rows], float(risk[rows].sum()))
        return recalibrated

    def _peer_groups(self, frame: pl.DataFrame) -> Indices:
        """By cut-off, and by whether the features show no term, a term, or one that is due."""
        keys = [pl.col(MONTH)]
        if TERM in self.features and DUE in self.features:
            keys += [pl.col(TERM) > 1, pl.col(DUE)]
        return np.asarray(frame.select(pl.struct(keys).rank("dense")).to_series(), np.intp)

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
