"""Will a customer leave within the horizon, if left alone? The protocol, and its two plain kinds.

A trained classifier is in ``_classifier``, and the model of a dated history in ``_history``.
"""

import datetime
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import polars as pl
from scipy.special import logit

from eprofits._arrays import Bools, Floats
from eprofits._validation import as_amounts, as_numbers, as_probabilities
from eprofits.data._active_customers import ActiveCustomers
from eprofits.data._headers import same_header
from eprofits.data.history._columns import LABEL
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._time_units import DAYS_PER_MONTH
from eprofits.economics._valuation import Valuation
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.models._encoding import Features
from eprofits.models._score_scale import ScoreScale
from eprofits.risk._reason_facts import compared
from eprofits.risk._reason_words import label
from eprofits.risk._reasons import ListedCustomers

RISK = "log odds of churn"  # the feature that a risk model gives to an uplift model
# The share of customers whose scores may move before a calibration is in doubt. Leaving out a
# table's churners moves fewer.
_SCORES_MOVED = 0.25
_YEAR = 12  # months, for the retention curve's figure where the forecast has no horizon
# Without a backtest, nothing shows how churn varies with the season or the year. This standard
# error covers the simulated businesses in benchmarks/worlds.py.
_UNTESTED_ERROR = 0.2


def log_odds(probability: Floats) -> pl.Series:
    return pl.Series(RISK, logit(probability.clip(1e-6, 1 - 1e-6)))


@dataclass(frozen=True)
class RiskForecast:
    """Each customer's chance of leaving within the horizon, and where it came from."""

    probability: Floats
    model: str  # its name
    source: str  # the same, in words
    model_churners: float  # the sum of the model's own probabilities, before any horizon
    curve_churners: float | None  # as the retention curve expects, if there is one
    error: float | None = None  # the standard error of a list's forecast, as a share of it
    doubt: Diagnostic | None = None  # what the model's own test found against it


@dataclass(frozen=True)
class FollowUp:
    """What a model expected of some past customers over a span of days, and what they did."""

    as_of: datetime.date | None  # if the rows say
    risk: Floats
    left: Bools
    first_day: datetime.date
    last_day: datetime.date
    label: pl.Series  # who left within the whole horizon, with nulls where that is not over
    start: datetime.date  # the day before the horizon's first


class RiskModel(Protocol):
    """The methods with a body give the answer for a model that knows no dates and no features."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The model or the column that the probabilities come from."""

    @property
    def source(self) -> str:
        return f"the run's winner, {self.name}"

    @property
    def features(self) -> Features:
        """The columns that a trained model reads."""
        return Features([], {})

    @property
    def numbers(self) -> dict[str, str]:
        """The columns that no customer may lack, with their roles."""
        return {}

    @property
    def columns(self) -> list[str]:
        """Any other columns that it reads."""
        return []

    @property
    def clocks(self) -> Sequence[str]:
        """The features that move by themselves as time passes, which is no drift."""
        return ()

    @property
    def reads_users_frame(self) -> bool:
        """Whether a pipeline must be given the rows of the user's own frame."""
        return False

    @property
    def ignores_contacts(self) -> bool:
        """Whether it learnt from dated departures without knowing whom offers had kept."""
        return False

    @property
    def assumed_states(self) -> Sequence[str]:
        """The states, such as past due, whose risk it had no cases to learn from."""
        return ()

    def half_life(self, asked: float) -> float:
        """The months in which its risks fade half-way to the retention curve's. 0 is at once."""
        return asked

    def uplift_inputs(self, probability: Floats) -> list[pl.Series]:
        """What an uplift model can learn from, of the probabilities that this one gave."""
        return [log_odds(probability)]

    @property
    def cautions(self) -> list[str]:
        """What stands beside the headline of a list that was chosen by this risk."""
        return []

    @property
    def notes(self) -> list[str]:
        """What a verdict should say of the probabilities."""
        return []

    def with_score(self, column: str) -> "RiskModel":
        """Take the probabilities from a column of the customers' table instead."""
        return ScoreColumn(column)

    def check_horizon(self, months: float | None, window: float | None) -> None:
        """Refuse a horizon or a window that the model cannot forecast."""
        return

    @abstractmethod
    def label_probability(self, customers: ActiveCustomers, source: Any) -> Floats:
        """Each customer's chance of what the label stood for. ``source`` is the user's table."""

    def cannot_leave(self, customers: ActiveCustomers) -> Bools:
        """Whom a contract binds for the whole horizon."""
        return np.zeros(len(customers.rows), np.bool_)

    def check_scores(self, customers: ActiveCustomers) -> None:
        """Refuse scores that no longer mean what they did when the run was made."""
        return

    def error(self, customers: ActiveCustomers) -> float | None:
        """The standard error of a list's forecast, as a share of it."""
        return _UNTESTED_ERROR

    def predict(
        self, customers: ActiveCustomers, valuation: Valuation, source: Any
    ) -> RiskForecast:
        """Forecast over the horizon. A label with no period then needs ``scale_to_curve``."""
        horizon = valuation.horizon
        by_curve = curve_churners(valuation, customers.rows, horizon.months or _YEAR)
        probability = self.label_probability(customers, source)
        return RiskForecast(
            probability=horizon.rescale(probability),
            model=self.name,
            source=self.source,
            model_churners=float(probability.sum()),
            curve_churners=by_curve,
            error=self.error(customers),
        )

    def score_rows(self, frame: pl.DataFrame) -> Floats | None:
        """The model's plain probabilities for any rows, if it can score them."""
        return None

    def reasons(self, listed: ListedCustomers) -> list[pl.Series]:
        """Each customer's first reason, their second, and so on. Null is no reason."""
        return []

    def warn_if_trained_on(self, customers: ActiveCustomers, training_ids: pl.Series) -> None:
        """Warn where the model has seen these very customers stay."""
        return

    def reference_rows(self, training: pl.DataFrame) -> pl.DataFrame:
        """The training rows that today's customers should resemble."""
        return training

    def follow_up(
        self, frame: pl.DataFrame, probability: Floats, today: datetime.date, months: float
    ) -> FollowUp:
        """Set the forecast for past customers beside their outcomes, which ``frame`` has."""
        start = today - datetime.timedelta(round(months * DAYS_PER_MONTH))
        return FollowUp(
            as_of=None,
            risk=probability,
            left=frame[LABEL].to_numpy(),
            first_day=start,
            last_day=today,
            label=frame[LABEL],
            start=start,
        )


def curve_churners(valuation: Valuation, rows: PartitionedFrame, months: float) -> float | None:
    """How many of these customers the retention curve expects to leave within so many months."""
    if valuation.learnt is None:
        return None

    def count_leavers(frame: pl.DataFrame, _: slice) -> float:
        return float(valuation.chance_of_leaving(frame, months).sum())

    return sum(rows.map_batches(count_leavers, [str(valuation.tenure), *valuation.covariates]))


@dataclass(frozen=True)
class ScoreColumn(RiskModel):
    """Scores that were made elsewhere, and are a column of the customers' table."""

    column: str
    scales: Mapping[str, ScoreScale] = field(default_factory=dict)  # of the calibrated columns

    @property
    def name(self) -> str:
        return self.column

    @property
    def source(self) -> str:
        return f"the column {self.column!r}"

    @property
    def numbers(self) -> dict[str, str]:
        return {self.column: "score"}

    @property
    def notes(self) -> list[str]:
        if self._calibrated_column is None:
            return []
        return [
            f"The run's calibration turns {self._calibrated_column!r} into churn probabilities."
        ]

    def with_score(self, column: str) -> "ScoreColumn":
        return replace(self, column=column)

    def label_probability(self, customers: ActiveCustomers, source: Any) -> Floats:
        scores = self._probability(customers.rows.frame([self.column]))
        return as_probabilities(f"Score {self.column!r}", scores)

    def check_scores(self, customers: ActiveCustomers) -> None:
        calibrated = self._calibrated_column
        if calibrated is None:
            return
        scores = as_amounts(f"Score {self.column!r}", customers.sample[self.column])
        scale = self.scales[calibrated]
        # A few customers differ from any distribution by chance.
        if scale.shift(scores) > _SCORES_MOVED + len(scores) ** -0.5:
            raise InputError(
                f"{calibrated!r} is spread very differently from when it was calibrated. Its "
                f"median is {np.median(scores):.4g}, and was {np.median(scale.quantiles):.4g}.",
                code="scores-moved",
                hint=(
                    "If its scale or its model has changed, run evaluate again.",
                    "If the scores mean what they did, and only the customers differ, pass "
                    "`accept_changes=`.",
                ),
            )

    def score_rows(self, frame: pl.DataFrame) -> Floats | None:
        return self._probability(frame) if self.column in frame.columns else None

    def reasons(self, listed: ListedCustomers) -> list[pl.Series]:
        """Nothing shows what lies behind a score, so the reason is the score itself."""
        peers = listed.peers
        name = label(self.column)
        score = compared(pl.col(self.column), peers, lambda text: f"{name} is {text}")
        is_high = self._probability(listed.rows) > np.median(self._probability(peers))
        return [score.say(listed.rows).set(pl.Series(~is_high), None)]

    @property
    def _calibrated_column(self) -> str | None:
        return next(iter(same_header(self.column, self.scales)), None)

    def _probability(self, frame: pl.DataFrame) -> Floats:
        what = f"Score {self.column!r}"
        calibrated = self._calibrated_column
        if calibrated is None:
            remedy = (
                "Probabilities are needed, so divide percentages by 100. For scores on another "
                "scale, plan from a run of evaluate that calibrated this column."
            )
            return as_numbers(what, frame[self.column], lower=0, upper=1, remedy=remedy)
        return self.scales[calibrated](as_amounts(what, frame[self.column]))


@dataclass(frozen=True)
class UnknownRisk(RiskModel):
    """The risk model of a run that has none, because its experiment says who leaves."""

    @property
    def name(self) -> str:
        return ""

    def half_life(self, asked: float) -> float:
        return 0.0

    def uplift_inputs(self, probability: Floats) -> list[pl.Series]:
        return []

    def label_probability(self, customers: ActiveCustomers, source: Any) -> Floats:
        return np.full(len(customers.rows), np.nan)

    def reasons(self, listed: ListedCustomers) -> list[pl.Series]:
        words = "listed for how similar customers responded in the experiment"
        return [pl.repeat(words, len(listed.rows), eager=True)]
