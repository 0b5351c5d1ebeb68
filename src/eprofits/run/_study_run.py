"""The run that a comparison or an evaluation makes of its results."""

from collections.abc import Sequence

import polars as pl

from eprofits.diagnostics import Diagnostic
from eprofits.economics._economics import unit_economics
from eprofits.evaluation._result_warnings import score_faults
from eprofits.evaluation._results import Results
from eprofits.response._assumed import AssumedResponse
from eprofits.response._belief import stated_rate
from eprofits.risk._classifier import ClassifierRisk
from eprofits.risk._ensemble import Ensemble
from eprofits.risk._risk_model import RiskModel, ScoreColumn
from eprofits.run._run import Provenance, Run, run_key
from eprofits.selection._final_fit import FinalFit
from eprofits.settings._economics import Unstated

_NEARLY = 0.9  # of the highest profit
_FORECAST_LOW, _FORECAST_HIGH = 0.7, 1.4  # a forecast that held, as multiples of those who left


def study_run(
    results: Results, model: Ensemble | FinalFit | None, warnings: Sequence[Diagnostic]
) -> Run:
    """The run of compare or, without a model, of evaluate."""
    setup = results.setup
    winner = results.winner.name
    economics = setup.economics
    training = setup.learnt
    risk: RiskModel
    if model is None:
        risk = ScoreColumn(winner, setup.scales)
    elif isinstance(model, Ensemble):
        risk = ClassifierRisk(winner, model, unit_economics(economics), training)
    else:
        economics = model.economics
        risk = model.risk
    provenance = Provenance(
        key=_study_key(results, training),
        winner=winner,
        profits={row.name: row.e_profits for row in results.leaderboard},
        beat_baselines=_proven_models(results),
        warnings=warnings,
        score_faults=score_faults(results),
    )
    return Run(
        schema=setup.customers.schema,
        training=training,
        economics=economics,
        risk=risk,
        response=AssumedResponse(setup.limits),
        provenance=provenance,
        currency=setup.options.currency,
        export=setup.customers.export,
        joined=setup.customers.joined,
    )


def _study_key(results: Results, training: pl.DataFrame) -> str:
    """The profits alone would not do, as they are all zero wherever no contact pays."""
    models = [(row.name, row.e_profits, row.measures.auc) for row in results.leaderboard]
    return run_key(models, results.baselines, len(training))


def _proven_models(results: Results) -> list[str]:
    winner = results.winner.name
    if winner in results.beat_baselines:
        return results.beat_baselines
    if results.choice_holds or _is_tied_by_ceiling(results):
        return [winner, *results.beat_baselines]
    return results.beat_baselines


def _is_tied_by_ceiling(results: Results) -> bool:
    """Whether the winner's probabilities held, and it earned about what contacting everyone did.

    Without a rate, every offer counts as accepted. A cheap one then pays for nearly anyone, so that
    no model can earn more. A plan takes a realistic rate, at which the ranking matters.
    """
    setup = results.setup
    rates = [stated_rate(offer, setup.pricing.terms) for offer in setup.limits.offers]
    if not any(isinstance(rate, Unstated) for rate in rates):
        return False
    if results.over_baselines["nobody"].low <= 0 or not results.beats_chance:
        return False
    baselines = results.baselines
    profits = [results.winner_row.e_profits, baselines["everyone"], baselines["simple_rule"]]
    if min(profits) < _NEARLY * max(profits):
        return False
    view = results.winner_view
    forecast = view.total(view.probability)
    return bool(_FORECAST_LOW * results.churners <= forecast <= _FORECAST_HIGH * results.churners)
