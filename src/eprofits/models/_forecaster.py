"""What the decision rules share: any classifier, trained and calibrated to forecast gains."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from eprofits._inputs import Bools, DataWarning, Floats, InputError, listing, one_of
from eprofits.metrics._metric import Metric
from eprofits.metrics._objective import Objective
from eprofits.models._base import Model, draw_seed, steps
from eprofits.models._calibration import Calibration
from eprofits.models._loss import Binary, TakesCosts, class_gains, one_action
from eprofits.models._wrapping import (
    by_row,
    copy_inputs,
    cost_model,
    costs_for,
    fitted,
    last_step,
    raw_scores,
    seeded,
    share_economics,
    take,
    with_weights,
)
from eprofits.value._economics import Economics


class Forecaster(Binary, TakesCosts):
    estimator: Any
    calibrator: str | None
    cv: Any
    n_jobs: int | None
    random_state: Any
    verbose: bool

    _routed = ("fit", "predict")
    _always_by_row: ClassVar[bool] = False

    def fit(self, X: Any, y: ArrayLike, **parameters: Any) -> Self:
        """Train the estimator, and learn how to decide from its scores.

        ``parameters`` are the loss's, each a number, an array or the name of a column of X; and
        ``sample_weight``.
        """
        self._columns_named = self._named_columns(X, parameters)
        objective, known = self._bind(X, y, parameters | self._columns_named)
        X, positive = indexable(X, objective._y)
        self._remember(known)
        gains = class_gains(self._metric(), len(positive), known)
        estimator = seeded(clone(self._estimator(X)), draw_seed(self.random_state))
        if isinstance(self.loss, Economics):
            share_economics(estimator, self.loss)
        given = costs_for(estimator, gains, known)
        if objective._weights is not None:
            given |= with_weights(estimator, objective._weights)
        self._calibration: Any = None
        self._tilted = isinstance(cost_model(estimator), Model)
        if self.calibrator is not None:
            one_of("calibrator", self.calibrator, ("sigmoid", "isotonic"))
        elif objective._probabilities and (self._tilted or not hasattr(estimator, "predict_proba")):
            raise InputError(
                f"{type(last_step(estimator)).__name__}'s scores are not the class's "
                "probabilities. Set `calibrator=` to 'sigmoid'."
            )
        rows: Any = slice(None)
        if self.calibrator is None and objective._probabilities:  # no label is needed to decide
            self.estimators_ = [fitted(estimator, X, positive.astype(int), given)]
            scores = raw_scores(self.estimators_[0], X)
        else:
            rows, scores = self._out_of_fold(estimator, X, positive, given)
            objective, gains = objective.take(rows), [each[rows] for each in gains]
            self._calibrate(scores, objective, gains)
        copy_inputs(self.estimators_[0], self)
        probability = self._calibrated(scores, gains)
        one_action(self._learn(objective, probability, gains), type(self).__name__)
        return self

    def predict_proba(self, X: Any, **parameters: Any) -> Floats:
        """Return the classes' probabilities."""
        return self._columns(self._forecast(X, parameters, gains=False)[0])

    def expected_gain(self, X: Any, **parameters: Any) -> Floats:
        """Return what targeting each row is expected to gain, over leaving it."""
        if self.calibrator is None and (
            self._tilted or not hasattr(self.estimators_[0], "predict_proba")
        ):
            raise InputError("Expected gains need probabilities. Set `calibrator=` to 'sigmoid'.")
        return expected(*self._forecast(X, parameters))

    def _learn(self, objective: Objective, probability: Floats, gains: list[Floats]) -> Bools:
        """Learn the rule, and return its decisions on the training rows."""
        raise NotImplementedError

    def _estimator(self, X: Any) -> Any:
        return self.estimator

    def _named_columns(self, X: Any, given: dict[str, Any]) -> dict[str, str]:
        """The parameters that are read from X, now and whenever it predicts."""
        return {
            name: each
            for name, each in given.items()
            if isinstance(each, str) and name != "pos_label"
        }

    def _remember(self, known: dict[str, Any]) -> None:
        weights, options = known.get("sample_weight"), self._metric()._options
        kept = {name: known[name] for name in known if name not in ("sample_weight", *options)}
        self._varied = {name for name, each in kept.items() if by_row(each)}
        self._usual = kept | {
            name: float(np.average(np.ravel(kept[name]), weights=weights)) for name in self._varied
        }

    def _out_of_fold(self, estimator: Any, X: Any, y: Bools, given: dict[str, Any]) -> Any:
        """Keep each fold's model, so that the scores come from the models that were calibrated."""
        splitter = self.cv
        if isinstance(splitter, int | np.integer):
            if (fewest := min(y.sum(), (~y).sum())) < 2:
                raise InputError("Cross-validation needs two rows of each class. Pass more rows.")
            seed = draw_seed(self.random_state)
            splitter = StratifiedKFold(min(splitter, fewest), shuffle=True, random_state=seed)
        folds = list(check_cv(splitter, y, classifier=True).split(X, y))
        fits = Parallel(self.n_jobs, return_as="generator")(
            delayed(fitted)(estimator, X, y.astype(int), given, train) for train, _ in folds
        )
        self.estimators_ = list(steps(fits, len(folds), "Folds", self.verbose))
        pairs = zip(self.estimators_, folds, strict=True)
        scores = [raw_scores(model, take(X, test)) for model, (_, test) in pairs]
        return np.concatenate([test for _, test in folds]), np.concatenate(scores)

    def _calibrate(self, scores: Floats, objective: Objective, gains: list[Floats]) -> None:
        y, weights = objective._y, objective._weights
        if self.calibrator == "sigmoid":
            self._calibration = Calibration.fit(scores, y, weights, gains if self._tilted else None)
        elif self.calibrator == "isotonic":
            curve = IsotonicRegression().fit(scores, y, weights)
            self._calibration = curve.X_thresholds_, curve.y_thresholds_

    def _calibrated(self, scores: Floats, gains: list[Floats]) -> Floats:
        if isinstance(self._calibration, Calibration):
            return self._calibration(scores, gains)
        return scores if self._calibration is None else np.interp(scores, *self._calibration)

    def _forecast(
        self, X: Any, given: dict[str, Any], gains: bool = True
    ) -> tuple[Floats, list[Floats]]:
        check_is_fitted(self, "estimators_")
        scores = [raw_scores(model, X) for model in self.estimators_]
        found = []
        if gains or getattr(self._calibration, "needs_gains", False):
            metric = self._metric()
            known = self._read_parameters(X, self._columns_named | given)
            aliases = metric._matrix._aliases if isinstance(metric, Metric) else {}
            stated = {aliases.get(name, name) for name in known}
            usual = {k: v for k, v in self._usual.items() if aliases.get(k, k) not in stated}
            if averaged := sorted(self._varied & usual.keys()):
                warnings.warn(
                    f"{listing(averaged)} varied by row in fit() but is not given now, so every "
                    "row gets its mean. Pass it here too, or name a column of X for it in fit().",
                    DataWarning,
                    stacklevel=3,
                )
            found = class_gains(metric, len(scores[0]), usual | known)
        return np.mean([self._calibrated(each, found) for each in scores], axis=0), found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags.allow_nan = True
        else:
            tags.input_tags = replace(get_tags(self.estimator).input_tags)
        return tags


def expected(probability: Floats, gains: list[Floats]) -> Floats:
    return probability * gains[0] + (1 - probability) * gains[1]
