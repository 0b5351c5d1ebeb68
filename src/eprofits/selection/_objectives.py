"""What tuning chooses by."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eprofits._arrays import Bools, Floats
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._offer_set import OfferSet
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._measures import accuracy, f1, list_profits
from eprofits.metrics._metric import BaseMetric, Scorer, read_columns
from eprofits.metrics._named import empc_score
from eprofits.metrics._ranking import Ranking, auc
from eprofits.settings._checks import Threshold

ALL = ("log-loss", "auc", "accuracy", "f1", "emp", "e-profits")


@dataclass(frozen=True)
class Fold:
    """A fold's validation rows."""

    y: Bools
    pricing: UnitEconomics
    threshold: Threshold
    menu: OfferSet

    @property
    def frame(self) -> Any:
        return self.menu.frame


@dataclass(frozen=True)
class Criterion:
    name: str
    title: str
    sign: int  # 1 if higher is better
    on: Callable[[Fold], Callable[[Floats], float]]  # does a fold's fixed work once


def _log_loss(fold: Fold) -> Callable[[Floats], float]:
    clv = fold.menu.usual.clv
    if not clv.any():
        raise InputError(
            "Every customer in one part of the cross-validation is worth zero, so the models "
            "cannot be compared on it. Check `margin=` and the revenue."
        )
    return lambda p: float(-np.log(np.where(fold.y, p, 1 - p).clip(1e-15)) @ clv / clv.sum())


def _profit(rate: str, top: bool) -> Criterion:
    def on(fold: Fold) -> Callable[[Floats], float]:
        pricing = fold.pricing.at(retention_rate=rate) if rate else fold.pricing
        if rate and "margin" not in pricing.value.adjustable:
            raise InputError(
                "TRR and ARR are retention rates from which lifetime values are worked out, but "
                "your table already holds lifetime values. Set `tune_on=` to e-profits instead."
            )
        menu, y = fold.menu.under(pricing.payoffs(fold.frame)), fold.y
        return lambda p: float(list_profits(menu.listed(p, fold.threshold), y, p, top).mean())

    name = "-".join(filter(None, ["e-profits", rate, "top" * top]))
    title = ", ".join(filter(None, ["e-Profits", rate.upper(), "top 20%" * top]))
    return Criterion(name, title, 1, on)


def _plain(name: str, title: str, score: Callable[[Bools, Floats], float]) -> Criterion:
    return Criterion(name, title, 1, lambda fold: lambda p: score(fold.y, p))


_BUILT_IN = {
    each.name: each
    for each in (
        Criterion("log-loss", "value-weighted log loss", -1, _log_loss),
        _plain("auc", "AUC", lambda y, p: auc(y, Ranking.of(p))),
        _plain("accuracy", "accuracy", accuracy),
        _plain("f1", "F1", f1),
        _plain("emp", "EMP", empc_score),
        *(_profit(rate, top) for top in (False, True) for rate in ("", "trr", "arr")),
    )
}


def _of_metric(scorer: Scorer) -> Criterion:
    metric = scorer.metric

    def on(fold: Fold) -> Callable[[Floats], float]:
        given = read_columns(fold.frame, scorer.parameters)
        known = fold.pricing.parameters(fold.frame)
        given = {name: known[name] for name in known if name in metric._required} | given
        metric.bind(fold.y, **given)  # a missing parameter should fail before the fits do
        return lambda p: metric(fold.y, p, **given)

    return Criterion(metric.__name__, metric.__name__, metric.direction.value, on)


def resolve_criteria(tune_on: Any) -> list[Criterion]:
    """The first is the one that picks the winner."""
    found: dict[str, Criterion] = {}
    if isinstance(tune_on, str):
        tune_on = tune_on.split(",")
    for each in tune_on if isinstance(tune_on, Iterable) else [tune_on]:
        if isinstance(each, BaseMetric | Scorer):
            own = _of_metric(each if isinstance(each, Scorer) else Scorer(each, {}))
            if own.name in found or own.name in _BUILT_IN:
                raise InputError(
                    f"Two objectives are named {own.name!r}. Give one of them another __name__."
                )
            found[own.name] = own
            continue
        name = str(each).strip().lower().replace("_", "-")
        if name != "all" and name not in _BUILT_IN:
            raise unknown("`tune_on=` objective", each, [*_BUILT_IN, "all"])
        found |= {key: _BUILT_IN[key] for key in (ALL if name == "all" else [name])}
    if not found:
        raise InputError("`tune_on=` is empty. Name at least one objective.")
    return list(found.values())
