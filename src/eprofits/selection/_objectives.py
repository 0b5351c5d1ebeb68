"""The objectives that tuning chooses by: the values of ``tune_on``."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from eprofits._arrays import Bools, Floats
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._offer_set import OfferSet
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._leaderboard import accuracy, f1, list_profits
from eprofits.metrics._metric import BaseMetric, Scorer, read_columns
from eprofits.metrics._named import empc_score
from eprofits.metrics._ranking import Ranking, auc
from eprofits.settings._checks import Threshold

# Scores a model's probabilities for the validation rows of one fold.
FoldScorer: TypeAlias = Callable[[Floats], float]
_ALL = ("log-loss", "auc", "accuracy", "f1", "emp", "e-profits")


@dataclass(frozen=True, kw_only=True)
class ValidationFold:
    """The rows on which one fold's models are scored, and what contacting them is worth."""

    y: Bools
    pricing: UnitEconomics
    threshold: Threshold
    offers: OfferSet


@dataclass(frozen=True)
class TuningObjective:
    name: str
    title: str
    scorer_for: Callable[[ValidationFold], FoldScorer]  # does a fold's fixed work once
    sign: int = 1  # -1 if lower is better


def _log_loss_scorer(fold: ValidationFold) -> FoldScorer:
    clv = fold.offers.default_payoffs.clv
    if not clv.any():
        raise InputError(
            "Every customer in one part of the cross-validation is worth zero, so the models "
            "cannot be compared on it.",
            code="worthless-customers",
            hint="Check `margin=` and the revenue.",
        )

    def score(probability: Floats) -> float:
        likelihood = np.where(fold.y, probability, 1 - probability).clip(1e-15)
        return float(-np.log(likelihood) @ clv / clv.sum())

    return score


def _profit_scorer(fold: ValidationFold, retention_rate: str | None, top: bool) -> FoldScorer:
    pricing = fold.pricing
    if retention_rate:
        pricing = pricing.at(retention_rate=retention_rate)
        if "margin" not in pricing.value.adjustable:
            raise InputError(
                "TRR and ARR are retention rates from which lifetime values are worked out, but "
                "your table already holds lifetime values.",
                code="objective-needs-retention",
                hint="Set `tune_on=` to e-profits instead.",
            )
    offers = fold.offers.with_default_payoffs(pricing.payoffs(fold.offers.frame))

    def score(probability: Floats) -> float:
        contact_list = offers.best_list(probability, fold.threshold)
        return float(list_profits(contact_list, fold.y, probability, top).mean())

    return score


def _metric_scorer(fold: ValidationFold, scorer: Scorer) -> FoldScorer:
    metric = scorer.metric
    given = read_columns(fold.offers.frame, scorer.parameters)
    known = fold.pricing.parameters(fold.offers.frame)
    parameters = {name: known[name] for name in known if name in metric._required} | given  # noqa: SLF001
    metric.bind(fold.y, **parameters)  # a missing parameter should fail before the fits do
    return lambda probability: metric(fold.y, probability, **parameters)


def _auc(y: Bools, probability: Floats) -> float:
    return auc(y, Ranking.from_scores(probability))


def _profit_objective(retention_rate: str | None = None, *, top: bool = False) -> TuningObjective:
    name = "e-profits"
    title = "e-Profits"
    if retention_rate:
        name += f"-{retention_rate}"
        title += f", {retention_rate.upper()}"
    if top:
        name += "-top"
        title += ", top 20%"
    scorer_for = partial(_profit_scorer, retention_rate=retention_rate, top=top)
    return TuningObjective(name, title, scorer_for)


def _metric_objective(metric: BaseMetric | Scorer) -> TuningObjective:
    scorer = metric if isinstance(metric, Scorer) else Scorer(metric, {})
    name = scorer.metric.__name__
    scorer_for = partial(_metric_scorer, scorer=scorer)
    return TuningObjective(name, name, scorer_for, sign=scorer.metric.direction.value)


_BUILT_IN = {
    objective.name: objective
    for objective in (
        TuningObjective("log-loss", "value-weighted log loss", _log_loss_scorer, sign=-1),
        TuningObjective("auc", "AUC", lambda fold: partial(_auc, fold.y)),
        TuningObjective("accuracy", "accuracy", lambda fold: partial(accuracy, fold.y)),
        TuningObjective("f1", "F1", lambda fold: partial(f1, fold.y)),
        TuningObjective("emp", "EMP", lambda fold: partial(empc_score, fold.y)),
        _profit_objective(),
        _profit_objective("trr"),
        _profit_objective("arr"),
        _profit_objective(top=True),
        _profit_objective("trr", top=True),
        _profit_objective("arr", top=True),
    )
}


def resolve_objectives(tune_on: Any) -> list[TuningObjective]:
    """Turn what a user may write for ``tune_on`` into objectives. The first picks the winner."""
    if isinstance(tune_on, str):
        tune_on = tune_on.split(",")
    elif not isinstance(tune_on, Iterable):
        tune_on = [tune_on]

    objectives: dict[str, TuningObjective] = {}
    for given in tune_on:
        if isinstance(given, BaseMetric | Scorer):
            objective = _metric_objective(given)
            if objective.name in objectives or objective.name in _BUILT_IN:
                raise InputError(
                    f"Two objectives are named {objective.name!r}.",
                    code="duplicate-name",
                    hint="Give one of them another __name__.",
                )
            objectives[objective.name] = objective
        else:
            objectives |= {name: _BUILT_IN[name] for name in _built_in_names(given)}
    if not objectives:
        raise InputError(
            "`tune_on=` is empty.", code="empty-option", hint="Name at least one objective."
        )
    return list(objectives.values())


def _built_in_names(given: object) -> tuple[str, ...]:
    name = str(given).strip().lower().replace("_", "-")
    if name == "all":
        return _ALL
    if name not in _BUILT_IN:
        raise unknown("`tune_on=` objective", given, [*_BUILT_IN, "all"])
    return (name,)
