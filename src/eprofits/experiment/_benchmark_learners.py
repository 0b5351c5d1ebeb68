"""Effects that were estimated elsewhere, to be judged in the same table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from eprofits._arrays import Floats
from eprofits._text import fold, listing
from eprofits._validation import as_amounts
from eprofits.data._headers import resolve, same_header
from eprofits.diagnostics import InputError
from eprofits.experiment._experiment import Experiment
from eprofits.models._encoding import Features
from eprofits.models._wrapping import seeded

# From the rows to learn from and those to judge, customer by offer: the fall in churn, or the rise
# in the outcome.
Rival: TypeAlias = Callable[[Experiment, Experiment], Floats]


def effect_columns(given: Sequence[str], experiment: Experiment) -> dict[int, str]:
    """By offer. Each is written OFFER:COLUMN, or as the column alone if there is one offer."""
    names, columns, found = [fold(e.name) for e in experiment.offers], experiment.frame.columns, {}
    for text in given:
        offer, _, name = (
            (names[0], "", text)
            if same_header(text, columns) and len(names) == 1
            else text.partition(":")
        )
        if fold(offer) not in names or not name:
            raise InputError(
                f"Write `effect=` as OFFER:COLUMN, not {text!r}. The offers are "
                f"{listing(each.name for each in experiment.offers)}."
            )
        found[names.index(fold(offer))] = resolve(name, columns)
    return found


def rivals(columns: Mapping[int, str], learners: Any, seed: int) -> dict[str, Rival]:
    if not isinstance(learners or {}, Mapping):
        raise InputError("Pass your own estimators to `learners=` as a dict: {name: estimator}.")

    def given(_: Experiment, rows: Experiment) -> Floats:
        effects = np.zeros((len(rows.y), len(rows.offers)))
        for offer, name in columns.items():
            effects[:, offer] = as_amounts(f"The effect {name!r}", rows.frame[name])
        return effects

    found: dict[str, Rival] = {", ".join(dict.fromkeys(columns.values())): given} if columns else {}
    return found | {str(name): _learner(str(name), e, seed) for name, e in (learners or {}).items()}


def _learner(name: str, estimator: Any, seed: int) -> Rival:
    def effects(past: Experiment, rows: Experiment) -> Floats:
        if not (names := past.uplift.inputs):
            raise InputError(
                f"No column is left for the learner {name!r} to learn from. Add columns that "
                "describe the customers before the offer."
            )
        features = Features.of(past.frame[names])
        encoder = features.encoder().fit(matrix := features.matrix(past.frame))
        X, new = encoder.transform(matrix), encoder.transform(features.matrix(rows.frame))
        try:
            changes = np.asarray(_changes(estimator, X, past, new, seed), np.float64)
            changes = changes.reshape(len(new), len(past.offers))
        except Exception as error:  # a user's estimator can fail in any way
            raise InputError(
                f"The learner {name!r} failed: {type(error).__name__}: {error}"
            ) from error
        if not np.isfinite(changes).all():
            raise InputError(f"The learner {name!r} gave effects that are NaN or infinite.")
        return -changes if past.uplift.outcome is None else changes

    return effects


def _changes(estimator: Any, X: Floats, past: Experiment, new: Floats, seed: int) -> Any:
    offers = range(1, len(past.offers) + 1)
    if hasattr(estimator, "effect"):  # EconML's
        model = clone(estimator, safe=False)
        model.fit(past.y, past.arm, X=X)
        return np.column_stack([model.effect(new, T0=0, T1=each) for each in offers])
    model = seeded(clone(estimator), seed)
    if has_fit_parameter(model, "arm"):
        known = {"propensity": past.chance} if has_fit_parameter(model, "propensity") else {}
        return model.fit(X, past.y, arm=past.arm, **known).predict(new)

    def outcome(arm: int) -> Any:
        own = clone(model).fit(X[past.arm == arm], past.y[past.arm == arm])
        return own.predict_proba(new)[:, 1] if is_classifier(own) else own.predict(new)

    return np.column_stack([*map(outcome, offers)]) - outcome(0)[:, None]
