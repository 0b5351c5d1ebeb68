"""The user's own estimates of the effects, to be judged in the same table as ours."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from eprofits._arrays import Floats
from eprofits._text import fold, listing
from eprofits._validation import as_amounts
from eprofits.data._headers import resolve_column, same_header
from eprofits.diagnostics import InputError
from eprofits.experiment._uplift_sample import UpliftSample
from eprofits.models._encoding import Features
from eprofits.models._wrapping import fill_seeds

# From the rows to learn from and those to judge, customer by offer: the fall in churn, or the rise
# in the outcome.
BenchmarkLearner: TypeAlias = Callable[[UpliftSample, UpliftSample], Floats]


def parse_effect_columns(given: Sequence[str], sample: UpliftSample) -> dict[int, str]:
    """By offer. Each is written OFFER:COLUMN, or as the column alone if there is one offer."""
    offers = [fold(offer.name) for offer in sample.offers]
    by_offer = {}
    for text in given:
        if len(offers) == 1 and same_header(text, sample.frame.columns):
            offer = offers[0]
            column = text
        else:
            offer, _, column = text.partition(":")
        if fold(offer) not in offers or not column:
            raise InputError(
                f"Write `effect=` as OFFER:COLUMN, not {text!r}.",
                code="unreadable-effect",
                hint=f"The offers are {listing(tested.name for tested in sample.offers)}.",
            )
        by_offer[offers.index(fold(offer))] = resolve_column(column, sample.frame.columns)
    return by_offer


def benchmark_learners(
    effect_columns: Mapping[int, str], estimators: Any, features: list[str], seed: int
) -> dict[str, BenchmarkLearner]:
    """By the name of their policy."""
    estimators = estimators or {}
    if not isinstance(estimators, Mapping):
        raise InputError(
            "Pass your own estimators to `learners=` as a dict: {name: estimator}.",
            code="wrong-type",
        )
    learners: dict[str, BenchmarkLearner] = {}
    if effect_columns:
        learners[", ".join(dict.fromkeys(effect_columns.values()))] = _GivenEffects(effect_columns)
    for name, estimator in estimators.items():
        learners[str(name)] = _GivenEstimator(str(name), estimator, features, seed)
    return learners


@dataclass(frozen=True)
class _GivenEffects:
    columns: Mapping[int, str]  # by offer

    def __call__(self, training: UpliftSample, held_out: UpliftSample) -> Floats:
        effects = np.zeros((len(held_out), len(held_out.offers)))
        for offer, name in self.columns.items():
            effects[:, offer] = as_amounts(f"The effect {name!r}", held_out.frame[name])
        return effects


@dataclass(frozen=True)
class _GivenEstimator:
    name: str
    estimator: Any
    features: list[str]
    seed: int

    def __call__(self, training: UpliftSample, held_out: UpliftSample) -> Floats:
        if not self.features:
            raise InputError(
                f"No column is left for the learner {self.name!r} to learn from.",
                code="no-features",
                hint="Add columns that describe the customers before the offer.",
            )
        features = Features.from_frame(training.frame[self.features])
        matrix = features.matrix(training.frame)
        encoder = features.encoder().fit(matrix)
        X = encoder.transform(matrix)
        X_held_out = encoder.transform(features.matrix(held_out.frame))
        try:
            changes = np.asarray(self._predict_changes(X, training, X_held_out), np.float64)
            changes = changes.reshape(len(X_held_out), len(training.offers))
        except Exception as error:  # a user's estimator can fail in any way
            raise InputError(
                f"The learner {self.name!r} failed: {type(error).__name__}: {error}",
                code="learner-failed",
            ) from error
        if not np.isfinite(changes).all():
            raise InputError(
                f"The learner {self.name!r} gave effects that are NaN or infinite.",
                code="non-finite-effects",
            )
        return -changes if training.outcome is None else changes

    def _predict_changes(self, X: Floats, training: UpliftSample, X_held_out: Floats) -> Any:
        """Customer by offer: what the offer adds to ``y``."""
        offer_arms = range(1, len(training.offers) + 1)
        if hasattr(self.estimator, "effect"):  # EconML's
            model = clone(self.estimator, safe=False)
            model.fit(training.y, training.arm, X=X)
            return np.column_stack([model.effect(X_held_out, T0=0, T1=arm) for arm in offer_arms])
        model = fill_seeds(clone(self.estimator), self.seed)
        if has_fit_parameter(model, "arm"):
            design: dict[str, Any] = {"arm": training.arm}
            if has_fit_parameter(model, "propensity"):
                design["propensity"] = training.propensity
            return model.fit(X, training.y, **design).predict(X_held_out)

        def predict_under(arm: int) -> Any:
            rows = training.arm == arm
            outcomes = training.y[rows]
            if outcomes.min() == outcomes.max():  # as in a small arm; a classifier would refuse it
                return np.full(len(X_held_out), outcomes[0])
            fitted = clone(model).fit(X[rows], outcomes)
            if is_classifier(fitted):
                return fitted.predict_proba(X_held_out)[:, 1]
            return fitted.predict(X_held_out)

        under_offers = np.column_stack([predict_under(arm) for arm in offer_arms])
        return under_offers - predict_under(0)[:, None]
