"""What the decision rules share: any classifier, trained and calibrated to forecast gains."""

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

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats, Indices
from eprofits._docstrings import documented
from eprofits._text import listing
from eprofits._validation import one_of
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics
from eprofits.metrics import Objective, Strategy
from eprofits.models._base import draw_seed, track_steps
from eprofits.models._calibration import Calibration
from eprofits.models._cost_parameters import (
    BinaryClassifier,
    TakesCosts,
    cost_parameters,
    has_loss,
    loss_owner,
    warn_if_one_action,
)
from eprofits.models._encoding import Features, TableEncoder
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models._wrapping import (
    copy_input_attributes,
    cost_model,
    costs_for,
    fill_seeds,
    fit_clone,
    last_step,
    risk_scores,
    share_economics,
    take,
    varies_by_row,
    weights_for,
)

COSTS_AT_PREDICT = """
**parameters
    Values of the loss's parameters for these customers, in place of those given to ``fit``. Each is
    one number, an array with a number for each row, or the name of a column of X.
"""


class DecisionRule(BinaryClassifier):
    """Trains and calibrates any classifier. A subclass learns how to decide in ``_learn_rule``.

    Throughout, ``gains`` is what targeting each row gains if it is positive, and if it is negative.
    """

    _routed = ("fit", "predict", "predict_proba")
    _always_by_row: ClassVar[bool] = False

    # Stored runs hold these attributes by name.
    _models: list[Any]  # one for each fold
    _features: Features | None  # if the default estimator was given a frame
    _method: str | None  # of calibration
    _calibration: Any  # a Calibration, the points of an isotonic curve, or None
    _columns_named: dict[str, str]  # the parameters that are read from X
    _varied: set[str]  # the parameters that differed by row in training
    _usual: dict[str, Any]  # each parameter's value in training, or its mean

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
        self._remember_costs(known, objective)
        gains = self._class_gains(len(positive), known)

        self._features = None
        estimator = fill_seeds(clone(self._choose_estimator(X)), draw_seed(self.random_state))
        if self._features is not None:
            X = self._features.matrix(X)
        loss = self._owner().loss
        if isinstance(loss, Economics):
            share_economics(estimator, loss)
        given = costs_for(estimator, gains, known)
        if objective.weights is not None:
            given |= weights_for(estimator, objective.weights.copy())

        self._choose_calibration(estimator)
        if self._method is None and objective.probabilities:  # no label is needed to decide
            self._models = [fit_clone(estimator, X, positive.astype(int), given)]
            scores = risk_scores(self._models[0], X)
        else:
            rows, scores = self._fit_folds(estimator, X, positive, given)
            objective = objective.take(rows)
            gains = [class_gain[rows] for class_gain in gains]
            self._fit_calibration(scores, objective)
        copy_input_attributes(self._models[0], self)
        if self._features is not None:
            self.feature_names_in_ = np.array(self._features.names, dtype=object)

        probability = self._to_probability(scores)
        targeted = self._learn_rule(objective, probability, gains)
        warn_if_one_action(targeted, type(self).__name__)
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
            make_pipeline(TableEncoder.from_fitted(self._features, model[0]), model[-1])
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
            The costs that :meth:`predict` takes. They do not change the probabilities.
        """
        return self._columns(self._probability(X))

    @documented(MODEL_TERMS, COSTS_AT_PREDICT)
    def expected_gain(self, X: Any, **parameters: Any) -> Floats:
        """Return the money that targeting each customer is expected to gain over leaving them
        alone.
        """
        probability = self._probability(X)
        return mean_gain(probability, self._gains(X, len(probability), parameters))

    @property
    def _deciding_methods(self) -> tuple[str, ...]:
        """For scorers: the methods that have the costs in them."""
        return ("predict",)

    def _learn_rule(self, objective: Objective, probability: Floats, gains: list[Floats]) -> Bools:
        """Learn the rule, and return its decisions on the training rows."""
        raise NotImplementedError

    def _owner(self) -> TakesCosts:
        if self.loss is None:
            inner = cost_model(self.estimator)
            if inner is not None and has_loss(inner):
                return loss_owner(inner)
        return self

    def _choose_estimator(self, X: Any) -> Any:
        return self.estimator

    def _named_columns(self, X: Any, given: dict[str, Any]) -> dict[str, str]:
        """The parameters that are read from X, now and whenever it predicts."""
        return {
            name: value
            for name, value in given.items()
            if isinstance(value, str) and name != "pos_label"
        }

    def _warn_of_no_cut(self, objective: Objective) -> None:
        for strategy in objective.strategies:
            if type(strategy).optimal_rate is Strategy.optimal_rate:
                diagnostics.show(
                    "loss-without-cut-off",
                    f"{type(strategy).__name__} scores a whole ranking, which no cut-off changes, "
                    f"so {type(self).__name__} cannot improve it. It chooses whom to target by the "
                    "gains in the metric's cost matrix instead.",
                    hint="To make that explicit, set `loss=` to the same matrix with the strategy "
                    "Cost or EmpiricalMaxProfit.",
                )

    def _remember_costs(self, known: dict[str, Any], objective: Objective) -> None:
        not_costs = {"sample_weight"}
        for strategy in objective.strategies:
            not_costs.update(strategy.options)
        costs = {name: value for name, value in known.items() if name not in not_costs}
        weights = known.get("sample_weight")
        self._varied = {name for name, value in costs.items() if varies_by_row(value)}
        means = {
            name: float(np.average(np.ravel(costs[name]), weights=weights)) for name in self._varied
        }
        self._usual = costs | means

    def _choose_calibration(self, estimator: Any) -> None:
        self._calibration = None
        self._method = _calibration_method(self.calibrator, estimator)
        if self._method is not None:
            one_of("calibrator", self._method, ("sigmoid", "isotonic"))

    def _fit_folds(
        self, estimator: Any, X: Any, y: Bools, given: dict[str, Any]
    ) -> tuple[Indices, Floats]:
        """Return the held-out rows and their scores.

        Each fold's model is kept, so that later scores come from the models that were calibrated.
        """
        splitter = self.cv
        if isinstance(splitter, int | np.integer):
            fewest = min(y.sum(), (~y).sum())
            if fewest < 2:
                raise InputError(
                    "Cross-validation needs at least two rows of each class, but the rarer class "
                    f"in y has {fewest}.",
                    code="too-few-rows",
                    hint="Pass more rows.",
                )
            seed = draw_seed(self.random_state)
            splitter = StratifiedKFold(min(splitter, fewest), shuffle=True, random_state=seed)
        folds = list(check_cv(splitter, y, classifier=True).split(X, y))
        # In processes, as scikit-learn does it: the user's estimator may not bear threads.
        fits = Parallel(self.n_jobs, return_as="generator")(
            delayed(fit_clone)(estimator, X, y.astype(int), given, train) for train, _ in folds
        )
        self._models = list(track_steps(len(folds), "Folds", self.verbose, fits))
        held_out = [test for _, test in folds]
        scores = [
            risk_scores(model, take(X, rows))
            for model, rows in zip(self._models, held_out, strict=True)
        ]
        return np.concatenate(held_out), np.concatenate(scores)

    def _fit_calibration(self, scores: Floats, objective: Objective) -> None:
        if self._method == "sigmoid":
            self._calibration = Calibration.fit(scores, objective.y, objective.weights)
        elif self._method == "isotonic":
            curve = IsotonicRegression().fit(scores, objective.y, objective.weights)
            self._calibration = curve.X_thresholds_, curve.y_thresholds_

    def _to_probability(self, scores: Floats) -> Floats:
        if self._calibration is None:
            return scores
        if isinstance(self._calibration, Calibration):
            # Only a curve in a run stored by 0.2.0 needs gains, and it was given the usual ones.
            gains = self._class_gains(1, self._usual) if self._calibration.needs_gains else None
            return self._calibration(scores, gains)
        curve_scores, curve_probabilities = self._calibration
        return np.asarray(np.interp(scores, curve_scores, curve_probabilities))

    def _probability(self, X: Any) -> Floats:
        """Each row's probability of the positive class: the mean over the folds' models."""
        check_is_fitted(self, "_models")
        inputs = X
        if self._features is not None:
            inputs = self._features.matrix(X)
            for warning in self._features.unseen_level_warnings(X, inputs):
                diagnostics.show(warning.code, warning.message, warning.hint)
        by_fold = [self._to_probability(risk_scores(model, inputs)) for model in self._models]
        return np.asarray(np.mean(by_fold, axis=0))

    def _with_aliases(self, names: Collection[str]) -> set[str]:
        """Return these parameter names together with all their aliases."""
        declared = cost_parameters(self)
        meant = {declared.get(name) for name in names}
        aliases = {name for name, parameter in declared.items() if parameter in meant}
        return aliases.union(names)

    def _gains(self, X: Any, rows: int, given: dict[str, Any], warn: bool = True) -> list[Floats]:
        """The gains of these rows. What is not given now has its value from training."""
        known = self._read_parameters(X, self._columns_named | given)
        stated = self._with_aliases(known)
        from_training = {name: value for name, value in self._usual.items() if name not in stated}
        averaged = sorted(self._varied & from_training.keys())
        # Gains are linear in costs, so the mean gives the best decision where they are unknown.
        if warn and averaged:
            diagnostics.show(
                "costs-averaged",
                f"{listing(averaged)} varied by row in fit() but is not given now, so every row "
                "gets its mean from training. Each row's own value would decide better.",
                hint="Pass it here too, or name a column of X for it in fit().",
            )
        return self._class_gains(rows, from_training | known)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, dict | None):
            tags.input_tags.allow_nan = True
        else:
            tags.input_tags = replace(get_tags(self.estimator).input_tags)
        return tags


def _calibration_method(calibrator: str | None, estimator: Any) -> str | None:
    if calibrator is None and not hasattr(estimator, "predict_proba"):
        return "sigmoid"
    if calibrator != "auto":
        return calibrator
    model = last_step(estimator)
    already_calibrated = type(model) is LogisticRegression and model.class_weight is None
    return None if already_calibrated else "sigmoid"


def given_by_row(given: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Those of the named parameters that are given for each row, as an array or a column."""
    return {
        name: value
        for name, value in given.items()
        if name in names and (np.ndim(value) or isinstance(value, str))
    }


def mean_gain(probability: Floats, gains: list[Floats]) -> Floats:
    """What targeting each row is expected to gain."""
    if_positive, if_negative = gains
    return probability * if_positive + (1 - probability) * if_negative
