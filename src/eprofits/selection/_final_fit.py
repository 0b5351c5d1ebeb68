"""Fit a history's winner again on all its months, and note how far off its backtest was."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits import _progress
from eprofits._arrays import some_rows
from eprofits.data.history._panel import Panel
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics, unit_economics, with_context
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._predictions import HeldOutPredictions
from eprofits.evaluation._results import Results
from eprofits.models._calibration import Calibration
from eprofits.risk._classifier import ClassifierRisk
from eprofits.risk._ensemble import Ensemble
from eprofits.risk._history import BacktestErrors, HistoryRisk
from eprofits.risk._survival_curves import SurvivalCurves
from eprofits.selection._families import is_thread_safe
from eprofits.selection._fitting import Fit, TrainingData
from eprofits.selection._training import Trainer

_SLOPE_PRIOR = 50  # churners' worth of belief that the winner's log odds are spread rightly
_NEARLY_CERTAIN = 0.99

_LATEST_ROWS = 20_000  # that a run keeps, to measure drift from


@dataclass(frozen=True)
class FinalFit:
    """What a plan needs of a history."""

    economics: Economics  # fitted
    risk: HistoryRisk


def fit_whole_history(
    panel: Panel, results: Results, winner: Ensemble, trainer: Trainer
) -> FinalFit:
    """Fit the winner and the curves again, with the months that the backtest held out."""
    predictions = results.setup
    assert isinstance(predictions, HeldOutPredictions)
    _progress.say("Learning from the whole history.")
    curves = SurvivalCurves.fit(
        panel.followed.read(),
        winner.features.names,
        before=None,
        seed=trainer.options.seed,
        arrears=panel.arrears,
    )
    economics = with_context(clone(panel.economics), survival=curves).fit(panel.frame, panel.y)
    pricing = unit_economics(economics)
    # These rows keep the stakes of the backtest, which here only weigh a fit on costs.
    training = predictions.learnt
    ensemble = _refit(winner, training, panel, pricing, trainer)
    risk = HistoryRisk(
        ranker=ClassifierRisk(results.winner.name, ensemble, pricing, training),
        curves=curves,
        horizon=panel.schema.horizon,
        slope=_calibration_slope(results) if trainer.calibrate else None,
        errors=BacktestErrors(level=0, ranking=0, value=0),
        recent_churn=float(panel.y[panel.months == panel.months.max()].mean()),
        allows_for_contacts=panel.allows_for_contacts,
    )
    if len(panel.today):
        today = pricing.precompute(panel.today)
        payoffs = pricing.payoffs(today)
        inputs = today[ensemble.features.names]
        scores = ensemble.probability(inputs, inputs, [payoffs.churner, payoffs.stayer])
        probability = risk.recalibrate(scores, today)
        risk.warn_if_far_from_recent_churn(probability, recent=None)
        # Two fits of the curves show how sure the values are.
        at_risk_before = probability @ predictions.pricing.payoffs(panel.today).clv
        at_risk_now = max(float(probability @ payoffs.clv), 1e-300)
        value_error = min(float(abs(at_risk_before / at_risk_now - 1)), 1.0)
        risk = replace(
            risk,
            errors=_backtest_errors(results, value_error),
            latest=today[some_rows(len(today), _LATEST_ROWS)],
        )
    return FinalFit(economics=economics, risk=risk)


def _refit(
    winner: Ensemble,
    training: pl.DataFrame,
    panel: Panel,
    pricing: UnitEconomics,
    trainer: Trainer,
) -> Ensemble:
    inputs = training[winner.features.names]
    rows = np.arange(len(training))
    data = TrainingData.from_customers(
        winner.features, inputs, inputs, panel.y, pricing, training, panel.roles
    )
    thread_safe = all(is_thread_safe(family) for family in trainer.families.values())
    fits = {
        str(place): Fit(
            estimator=clone(member.estimator),
            encode=member.encode,
            train=rows,
            test=rows[:2],
            keep=True,
            thread_safe=thread_safe,
        )
        for place, member in enumerate(winner.members)
    }
    fitted = dict(trainer.runner.workers(fits.items(), data))
    for result in fitted.values():
        if result.error:
            raise InputError(
                f"The winner could not be fitted on the whole history: {result.error}",
                code="refit-failed",
            )
    members = [
        replace(member, model=fitted[str(place)].model)
        for place, member in enumerate(winner.members)
    ]
    return replace(winner, members=members)


def _calibration_slope(results: Results) -> float:
    """Find the factor on the log odds that best fits the backtest's outcomes.

    On later months, a model's probabilities may lie too far apart or too close together.
    """
    view = results.winner_view
    # A term or a notice makes some outcomes certain, whatever the winner says.
    is_open = (view.probability > 0) & (view.probability < _NEARLY_CERTAIN)
    churners = float(view.y[is_open].sum())
    if not 0 < churners < is_open.sum():
        return 1.0
    slope = Calibration.fit(view.probability[is_open], view.y[is_open]).slopes[0]
    return 1 + (slope - 1) * churners / (churners + _SLOPE_PRIOR)


def _backtest_errors(results: Results, value_error: float) -> BacktestErrors:
    assert results.backtest is not None
    periods = results.backtest.periods
    seen = np.array([period.churners for period in periods]) + 0.5
    forecast = np.array([period.forecast_churners for period in periods]) + 0.5
    level_variance = np.mean(np.log(seen / forecast) ** 2 - 1 / seen)

    # The fifth who are most worth contacting stand for any list.
    view = results.winner_view
    gain = view.payoffs.expected_gain(view.probability)
    listed = gain >= np.quantile(gain, 0.8)
    stake = (view.payoffs.churner - view.payoffs.stayer) * listed
    expected = max(float(view.probability @ stake) * seen.sum() / forecast.sum(), 1e-300)
    squared_miss = (view.y @ stake - expected) ** 2
    chance_variance = view.probability * (1 - view.probability) @ stake**2
    ranking = np.sqrt(max(squared_miss, chance_variance)) / expected
    return BacktestErrors(
        level=float(np.sqrt(max(level_variance, 0))),
        ranking=min(float(ranking), 1.0),
        value=value_error,
    )
