"""What the decision rules share: any classifier, trained and calibrated to forecast gains."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from eprofits._arrays import Bools, Floats
from eprofits._docstrings import documented
from eprofits._text import listing
from eprofits._validation import one_of
from eprofits.diagnostics import DataWarning, InputError
from eprofits.economics._economics import Economics
from eprofits.metrics import Objective, Strategy
from eprofits.models._base import Model, draw_seed, steps
from eprofits.models._calibration import Calibration
from eprofits.models._encoding import Features
from eprofits.models._glossary import MODEL_TERMS
from eprofits.models._loss import Binary, TakesCosts, one_action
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
from eprofits.models.rules._table import TableEncoder

COSTS_AT_PREDICT = """
**parameters
    Values of the loss's parameters for these customers, in place of those given to ``fit``. Each is
    one number, an array with a number for each row, or the name of a column of X.
"""


class Forecaster(Binary):
    _routed = ("fit", "predict", "predict_proba")
    _always_by_row: ClassVar[bool] = False

    def __init__(
        self,
        estimator: Any,
        loss: Any = None,
        *,
        calibrator: str | None = "sigmoid",
        cv: Any = 3,
        pos_label: object = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.loss = loss
        self.calibrator = calibrator
        self.cv = cv
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @documented(MODEL_TERMS)
    def fit(self, X: Any, y: ArrayLike, **parameters: Any) -> Self:
        """Train and calibrate the estimator, and learn how to decide from its probabilities."""
        self._columns_named = self._named_columns(X, parameters)
        objective, known = self._bind(X, y, parameters | self._columns_named)
        X, positive = indexable(X, objective.y)
        self._warn_of_no_cut(objective)
        self._remember(known, objective)
        gains = self._class_gains(len(positive), known)
        self._features: Features | None = None
        estimator = seeded(clone(self._estimator(X)), draw_seed(self.random_state))
        X = X if self._features is None else self._features.matrix(X)
        if isinstance(loss := self._owner().loss, Economics):
            share_economics(estimator, loss)
        given = costs_for(estimator, gains, known)
        if objective.weights is not None:
            given |= with_weights(estimator, objective.weights.copy())
        self._calibration: Any = None
        self._tilted = isinstance(cost_model(estimator), Model)
        self._method = _method(self.calibrator, estimator)
        if self._method is not None:
            one_of("calibrator", self._method, ("sigmoid", "isotonic"))
        elif objective.probabilities and (self._tilted or not hasattr(estimator, "predict_proba")):
            raise InputError(
                f"`calibrator=` is {self.calibrator!r}, but "
                f"{type(last_step(estimator)).__name__}'s scores are not churn probabilities, "
                "which this loss needs. Set `calibrator=` to 'sigmoid' to convert them."
            )
        if self._method is None and objective.probabilities:  # no label is needed to decide
            self._models = [fitted(estimator, X, positive.astype(int), given)]
            scores = raw_scores(self._models[0], X)
        else:
            rows, scores = self._out_of_fold(estimator, X, positive, given)
            objective, gains = objective.take(rows), [each[rows] for each in gains]
            self._calibrate(scores, objective, gains)
        copy_inputs(self._models[0], self)
        if self._features is not None:
            self.feature_names_in_ = np.array(self._features.names, dtype=object)
        probability = self._calibrated(scores, gains)
        one_action(self._learn(objective, probability, gains), type(self).__name__)
        return self

    @property
    def estimators_(self) -> list[Any]:
        """The fitted copies of the estimator, before calibration.

        Their classes are 0 and 1, and each takes X in the form that ``fit`` did.
        """
        check_is_fitted(self, "_models")
        if self._features is None:
            return self._models
        # The models share one matrix of codes, which no user has.
        return [
            make_pipeline(TableEncoder.of(self._features, model[0]), model[-1])
            for model in self._models
        ]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "estimators_" in state:  # as earlier runs stored them
            state["_models"] = state.pop("estimators_")
        super().__setstate__(state)

    @documented(MODEL_TERMS)
    def predict_proba(self, X: Any, **parameters: Any) -> Floats:
        """Return each customer's probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        **parameters
            For an estimator that itself trained on costs: these customers' values of the costs that
            differed by row in ``fit``. They are needed to turn its scores into probabilities.
        """
        return self._columns(self._forecast(X, parameters, gains=False)[0])

    @documented(MODEL_TERMS, COSTS_AT_PREDICT)
    def expected_gain(self, X: Any, **parameters: Any) -> Floats:
        """Return the money that targeting each customer is expected to gain over leaving them
        alone.
        """
        self._check_probabilities()
        return expected(*self._forecast(X, parameters))

    @property
    def _deciding_methods(self) -> tuple[str, ...]:
        """For scorers: the methods that have the costs in them."""
        return ("predict",)

    def _check_probabilities(self) -> None:
        check_is_fitted(self, "_models")
        if self._method is None and (self._tilted or not hasattr(self._models[0], "predict_proba")):
            raise InputError(
                "Expected gains need probabilities, and this estimator's scores were not "
                "calibrated to be probabilities. Set `calibrator=` to 'sigmoid' and fit again."
            )

    def _learn(self, objective: Objective, probability: Floats, gains: list[Floats]) -> Bools:
        """Learn the rule, and return its decisions on the training rows."""
        raise NotImplementedError

    def _owner(self) -> TakesCosts:
        inner = cost_model(self.estimator) if self.loss is None else None
        return self if inner is None or inner._owner()._is_bare() else inner._owner()

    def _estimator(self, X: Any) -> Any:
        return self.estimator

    def _named_columns(self, X: Any, given: dict[str, Any]) -> dict[str, str]:
        """The parameters that are read from X, now and whenever it predicts."""
        return {k: v for k, v in given.items() if isinstance(v, str) and k != "pos_label"}

    def _warn_of_no_cut(self, objective: Objective) -> None:
        for each in objective.strategies:
            if type(each).optimal_rate is Strategy.optimal_rate:
                warnings.warn(
                    f"{type(each).__name__} scores a whole ranking, which no cut-off changes, so "
                    f"{type(self).__name__} cannot improve it. It chooses whom to target by the "
                    "gains in the metric's cost matrix instead. To make that explicit, set "
                    "`loss=` to the same matrix with the strategy Cost or EmpiricalMaxProfit.",
                    DataWarning,
                    stacklevel=3,
                )

    def _remember(self, known: dict[str, Any], objective: Objective) -> None:
        weights = known.get("sample_weight")
        options = [name for each in objective.strategies for name in each.options]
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
                raise InputError(
                    "Cross-validation needs at least two rows of each class, but the rarer class "
                    f"in y has {fewest}. Pass more rows."
                )
            seed = draw_seed(self.random_state)
            splitter = StratifiedKFold(min(splitter, fewest), shuffle=True, random_state=seed)
        folds = list(check_cv(splitter, y, classifier=True).split(X, y))
        fits = Parallel(self.n_jobs, return_as="generator")(
            delayed(fitted)(estimator, X, y.astype(int), given, train) for train, _ in folds
        )
        self._models = list(steps(len(folds), "Folds", self.verbose, fits))
        pairs = zip(self._models, folds, strict=True)
        scores = [raw_scores(model, take(X, test)) for model, (_, test) in pairs]
        return np.concatenate([test for _, test in folds]), np.concatenate(scores)

    def _calibrate(self, scores: Floats, objective: Objective, gains: list[Floats]) -> None:
        y, weights = objective.y, objective.weights
        if self._method == "sigmoid":
            self._calibration = Calibration.fit(scores, y, weights, gains if self._tilted else None)
        elif self._method == "isotonic":
            curve = IsotonicRegression().fit(scores, y, weights)
            self._calibration = curve.X_thresholds_, curve.y_thresholds_

    def _calibrated(self, scores: Floats, gains: list[Floats]) -> Floats:
        if isinstance(self._calibration, Calibration):
            return self._calibration(scores, gains)
        return scores if self._calibration is None else np.interp(scores, *self._calibration)

    def _forecast(
        self, X: Any, given: dict[str, Any], gains: bool = True
    ) -> tuple[Floats, list[Floats]]:
        check_is_fitted(self, "_models")
        inputs = X
        if self._features is not None:
            inputs = self._features.matrix(X)
            for text in self._features.novelties(X, inputs):
                warnings.warn(text, DataWarning, stacklevel=3)
        scores = [raw_scores(model, inputs) for model in self._models]
        stakes = []
        if getattr(self._calibration, "needs_gains", False):
            # The scores hold the costs that were trained on, whatever costs decide now.
            varied = self._spellings(self._varied - self._columns_named.keys())
            stakes = self._gains(X, len(scores[0]), of_rows(given, varied))
        probability = np.mean([self._calibrated(each, stakes) for each in scores], axis=0)
        return probability, self._gains(X, len(probability), given) if gains else []

    def _spellings(self, names: Collection[str]) -> set[str]:
        """Return these parameter names together with all their aliases."""
        declared = self._declared()
        meant = {declared.get(name) for name in names}
        return {*names, *(name for name, each in declared.items() if each in meant)}

    def _gains(self, X: Any, rows: int, given: dict[str, Any], warn: bool = True) -> list[Floats]:
        known = self._read_parameters(X, self._columns_named | given)
        stated = self._spellings(known)
        usual = {k: v for k, v in self._usual.items() if k not in stated}
        if warn and (averaged := sorted(self._varied & usual.keys())):
            warnings.warn(
                f"{listing(averaged)} varied by row in fit() but is not given now, so every row "
                "gets its mean from training. Customers whose own value is far from that mean "
                "may get the wrong decision. Pass it here too, or name a column of X for it in "
                "fit().",
                DataWarning,
                stacklevel=4,
            )
        return self._class_gains(rows, usual | known)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, dict | None):
            tags.input_tags.allow_nan = True
        else:
            tags.input_tags = replace(get_tags(self.estimator).input_tags)
        return tags


def _method(calibrator: str | None, estimator: Any) -> str | None:
    if calibrator != "auto":
        return calibrator
    last = last_step(estimator)
    return None if type(last) is LogisticRegression and last.class_weight is None else "sigmoid"


def of_rows(given: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Those of the named parameters that are given for each row, as an array or a column."""
    return {k: v for k, v in given.items() if k in names and (np.ndim(v) or isinstance(v, str))}


def expected(probability: Floats, gains: list[Floats]) -> Floats:
    return probability * gains[0] + (1 - probability) * gains[1]
