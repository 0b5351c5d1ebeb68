"""A finished run: everything that a plan needs, whichever command made it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits._arrays import Bools
from eprofits._money import Money
from eprofits.data._export_pair import EarlierExport, exports_of_run
from eprofits.data._export_summary import ExportSummary
from eprofits.data._headers import same_header
from eprofits.data._schema import Schema
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._economics import (
    Economics,
    check_settings,
    fit_retention,
    unit_economics,
    with_context,
)
from eprofits.economics._horizon import Horizon
from eprofits.evaluation._result_warnings import MISCALIBRATED, score_faults
from eprofits.evaluation._results import Results
from eprofits.response._assumed import AssumedResponse
from eprofits.response._belief import stated_rate
from eprofits.response._offer_response import OfferResponse
from eprofits.response._uplift import UpliftModel
from eprofits.risk._classifier import ClassifierRisk
from eprofits.risk._ensemble import Ensemble
from eprofits.risk._risk_model import RiskModel, ScoreColumn, UnknownRisk
from eprofits.selection._final_fit import FinalFit
from eprofits.settings._economics import Unstated

_NEARLY = 0.9  # of the highest profit
_FORECAST_LOW, _FORECAST_HIGH = 0.7, 1.4  # a forecast that held, as multiples of those who left


@dataclass(frozen=True)
class Provenance:
    """What the run found when it was made, which a plan must not forget."""

    key: str  # names the run on its lists, wherever its folder is
    winner: str
    profits: dict[str, float]  # of each model or policy
    beat_baselines: Sequence[str]  # the models that surely did, and a winner that plans may trust
    warnings: Sequence[Diagnostic]
    score_faults: Mapping[str, str] = field(default_factory=dict)  # by column of scores

    def refuse_faulty_scores(self, model: str, horizon: Horizon) -> None:
        """Refuse to plan on scores that the run found to be no probabilities of leaving."""
        faulty = same_header(model, self.score_faults)
        if not faulty:
            return
        if self.score_faults[faulty[0]] != MISCALIBRATED:
            fault = "is higher for customers who stayed, so a plan would list the wrong ones"
        elif horizon.window is None:  # the retention curve says how many will leave
            return
        else:
            fault = (
                "adds up to far more or fewer leavers than there were, so a plan would list too "
                "many or too few customers, and forecast the wrong profit"
            )
        raise InputError(
            f"The run found that {model!r} {fault}.",
            code="scores-need-calibration",
            hint="Run evaluate again with its calibrate option, which turns scores into "
            "probabilities, and plan from that run. A sample of the customers is enough.",
        )

    def doubt(self, model: str, money: Money) -> Diagnostic | None:
        """What the run found against the probabilities that a forecast takes at face value."""
        judged = same_header(model, self.profits)
        if not judged:
            return Diagnostic(
                "model-not-judged",
                f"The run never judged {model!r}, so nothing shows that its probabilities are "
                "right, and this forecast depends on them.",
                hint="Run evaluate on them first.",
            )
        if judged[0] in self.beat_baselines:
            return None
        message = (
            f"When {model!r} was tested, it did not clearly earn more than you could without a "
            "model, by contacting everyone, nobody, or those whom a simple rule picks."
        )
        if not self.beat_baselines:
            message += " Nor did any other model."
        profit = self.profits[judged[0]]
        if profit < 0:
            message += f" Contacting the customers that it chose lost {money(-profit)}."
        return Diagnostic("model-not-proven", message, hint="Do not count on this forecast.")


@dataclass(frozen=True)
class CustomerModel:
    """How customers are read, what they are worth, and their risk if left alone."""

    schema: Schema
    training: pl.DataFrame  # the rows that retention was learnt from
    economics: Economics  # fitted; the public face of the value model
    risk: RiskModel
    export: ExportSummary | None = field(default=None, kw_only=True)  # if it kept a summary
    # The columns that each joined table gave to that export.
    joined: Mapping[str, Sequence[str]] = field(default_factory=dict, kw_only=True)

    def earlier_exports(self) -> list[EarlierExport]:
        """The export that it learnt from, as far as anything shows it."""
        return exports_of_run(self.export or self.schema.summarise_training(self.training))

    def churned(self, rows: pl.DataFrame) -> Bools:
        """Who left, of some training rows. A run on an outcome in money knows of nobody who did."""
        if "label" not in self.schema.table_roles:
            return np.zeros(len(rows), np.bool_)
        return rows[self.schema.table_roles["label"]].to_numpy()

    def refit_economics(self, overrides: Mapping[str, Any], horizon: Horizon) -> Economics:
        """Learn retention again from the training rows, under other settings."""
        economics = with_context(clone(self.economics).set_params(**overrides), horizon=horizon)
        check_settings(economics)
        return fit_retention(economics, self.training, self.churned(self.training))


@dataclass(frozen=True)
class Run(CustomerModel):
    response: OfferResponse
    provenance: Provenance
    currency: str | None

    @property
    def key(self) -> str:
        return self.provenance.key


def _key(*findings: Any) -> str:
    """A digest of what a run found, so that the same command on the same data gives it again."""
    # Another processor may give other last digits.
    rounded = json.loads(json.dumps(findings), parse_float=lambda text: f"{float(text):.6g}")
    digest = hashlib.sha256(json.dumps(rounded, sort_keys=True).encode())
    return f"run-{digest.hexdigest()[:12]}"


def _study_key(results: Results, training: pl.DataFrame) -> str:
    """The profits alone would not do, as they are all zero wherever no contact pays."""
    models = [(row.name, row.e_profits, row.measures.auc) for row in results.leaderboard]
    return _key(models, results.baselines, len(training))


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


def learnt_key(customers: CustomerModel, policies: Any) -> str:
    """The run that made the lists counts too, as later plans take their values from it."""
    return _key(policies, customers.key if isinstance(customers, Run) else None)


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
        training = model.training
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


def learnt_run(
    customers: CustomerModel, uplift: UpliftModel, provenance: Provenance, currency: str | None
) -> Run:
    """The run of learn. ``customers`` may be the run that made the lists which it learnt from."""
    return Run(
        schema=customers.schema,
        training=customers.training,
        economics=customers.economics,
        risk=_without_unread_scores(customers.risk, uplift),
        response=uplift,
        provenance=provenance,
        currency=currency,
        export=customers.export,
        joined=customers.joined,
    )


def _without_unread_scores(risk: RiskModel, uplift: UpliftModel) -> RiskModel:
    """A plan must not ask for a column of scores that the uplift model does not read."""
    if isinstance(risk, ScoreColumn) and not uplift.reads_risk:
        return UnknownRisk()
    return risk
