"""What a plan needs of a history: models that have seen all of it, and how far off they were."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import expit, logit
from sklearn.base import clone

from eprofits import _progress, diagnostics
from eprofits._arrays import Floats
from eprofits._text import months_text
from eprofits.data.history._panel import Panel
from eprofits.data.history._schema import MONTH, HistorySchema
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics, with_context
from eprofits.evaluation._predictions import HeldOutPredictions
from eprofits.evaluation._results import Results
from eprofits.models._calibration import Calibration
from eprofits.risk._ensemble import Ensemble
from eprofits.risk._survival_curves import SurvivalCurves
from eprofits.selection._fit_runner import FitRunner
from eprofits.selection._fitting import Fit, TrainingData

_FAR = 1.5  # times the recent rate of churn


@dataclass(frozen=True)
class Errors:
    """Standard errors of a list's forecast, each as a share of it."""

    level: float  # of the number who leave, by the backtest
    ranking: float  # of the listed customers' part of them
    value: float


@dataclass(frozen=True)
class Forecaster:
    recipe: HistorySchema
    curves: SurvivalCurves
    slope: float | None  # on the winner's log odds, by the backtest; none if uncalibrated
    errors: Errors
    recent: float  # the share who left within the latest horizon that is over

    def probability(self, scores: Floats, frame: pl.DataFrame) -> Floats:
        if self.slope is None:
            return scores
        sharpened = expit(self.slope * logit(scores.clip(1e-12, 1 - 1e-12)))
        return self.curves.levelled(sharpened, frame, self.curves.risk(frame, self.recipe.horizon))

    def error(self, frame: pl.DataFrame) -> float:
        expected = self.curves.level_error(int(frame[MONTH][0]), self.recipe.horizon)
        errors = replace(self.errors, level=max(self.errors.level, expected))
        return float(np.linalg.norm([*vars(errors).values()]))

    def doubts(self, probability: Floats, recent: float | None = None) -> list[str]:
        """Warn where today's forecast is far from the recent rate of churn.

        That can reveal a column that leaks the future, which a backtest cannot: its test rows leak
        too, while today's customers have no future to leak.
        """
        size, recent = len(probability), self.recent if recent is None else recent
        forecast, seen = float(probability.sum()), recent * size
        if max(forecast, seen) <= _FAR * min(forecast, seen) + 2 * np.sqrt(max(forecast, seen)):
            return []
        horizon = months_text(self.recipe.horizon)
        return [
            f"The model expects {forecast / size:.1%} of today's customers to leave within "
            f"{horizon}, but {recent:.1%} left in the latest {horizon}. Do not count on this "
            "forecast unless a season or a wave of renewals explains the gap. Churn may have "
            "changed, or the model may have learnt from a column that describes the day of the "
            "export and was not known in advance. Leave such a column out with `drop=`."
        ]

    def to_json(self) -> dict[str, Any]:
        parts = {"recipe": asdict(self.recipe), "errors": asdict(self.errors)}
        return vars(self) | parts | {"curves": self.curves.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        recipe, curves = (
            HistorySchema.from_json(stored["recipe"]),
            SurvivalCurves.from_json(stored["curves"]),
        )
        return cls(recipe, curves, stored["slope"], Errors(**stored["errors"]), stored["recent"])


@dataclass(frozen=True)
class Deployed:
    economics: Economics  # fitted
    learnt: pl.DataFrame
    model: Ensemble
    forecaster: Forecaster


def deployed(
    panel: Panel, results: Results, winner: Ensemble, calibrate: bool, seed: int, engine: FitRunner
) -> Deployed:
    """Fit the winner and the curves again, with the months that the backtest held out."""
    trial = results.trial
    assert isinstance(trial, HeldOutPredictions)
    _progress.say("Learning from the whole history.")
    curves = SurvivalCurves.fit(panel.followed, winner.features.names, None, seed)
    economics = with_context(clone(panel.economics), survival=curves).fit(panel.frame, panel.y)
    # These rows keep the stakes of the backtest, which here only weigh a fit on costs.
    learnt, pricing = trial.customers.frame, economics._pricing
    inputs, rows = learnt[winner.features.names], np.arange(len(learnt))
    data = TrainingData.of(winner.features, inputs, inputs, panel.y, pricing, learnt, panel.roles)

    fits = {
        str(place): Fit(clone(each.estimator), each.encode, rows, rows[:2], keep=True)
        for place, each in enumerate(winner.members)
    }
    outcomes = dict(engine.workers(fits.items(), data))
    if errors := [each.error for each in outcomes.values() if each.error]:
        raise InputError(f"The winner could not be fitted on the whole history: {errors[0]}")
    members = [replace(m, model=outcomes[str(at)].model) for at, m in enumerate(winner.members)]
    model, slope = replace(winner, members=members), _slope(results) if calibrate else None

    today = pricing.precompute(panel.today)
    latest = panel.y[panel.months == panel.months.max()].mean()
    forecaster = Forecaster(panel.recipe, curves, slope, Errors(0, 0, 0), float(latest))
    if len(today):
        payoffs, inputs = pricing.payoffs(today), today[winner.features.names]
        scores = model.probability(inputs, inputs, [payoffs.churner, payoffs.stayer])
        probability = forecaster.probability(scores, today)
        for doubt in forecaster.doubts(probability):
            diagnostics.uncoded(doubt)
        # Two fits of the curves show how sure the values are.
        before = trial.pricing.payoffs(panel.today).clv
        value = abs(probability @ before / max(float(probability @ payoffs.clv), 1e-300) - 1)
        forecaster = replace(forecaster, errors=_errors(results, min(float(value), 1.0)))
    return Deployed(economics, learnt, model, forecaster)


def _slope(results: Results) -> float:
    """Find the factor on the log odds that best fits the backtest's outcomes.

    On later months, a model's probabilities may lie too far apart or too close together.
    """
    view = results.evaluated.view(results.winner)
    fitted, churners = Calibration.fit(view.probability, view.y).slopes[0], float(view.y.sum())
    return 1 + (fitted - 1) * churners / (churners + 50)


def _errors(results: Results, value: float) -> Errors:
    assert results.backtest is not None
    periods, view = results.backtest.periods, results.evaluated.view(results.winner)
    seen, forecast = (
        np.array([getattr(each, name) for each in periods]) + 0.5
        for name in ("churners", "forecast_churners")
    )
    level = np.mean(np.log(seen / forecast) ** 2 - 1 / seen)
    # The fifth who are most worth contacting stand for any list.
    gain = view.payoffs.expected_gain(view.probability)
    stake = (view.payoffs.churner - view.payoffs.stayer) * (gain >= np.quantile(gain, 0.8))
    expected = max(float(view.probability @ stake) * seen.sum() / forecast.sum(), 1e-300)
    chance = view.probability * (1 - view.probability) @ stake**2
    ranking = np.sqrt(max((view.y @ stake - expected) ** 2, chance)) / expected
    return Errors(float(np.sqrt(max(level, 0))), min(float(ranking), 1.0), value)
