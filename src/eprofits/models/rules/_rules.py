"""Decision rules: any classifier's probabilities, and the costs to decide by."""

import math
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats
from eprofits._docstrings import documented
from eprofits._validation import number
from eprofits.costs._costs import break_even
from eprofits.economics._economics import Economics
from eprofits.metrics import Objective
from eprofits.models._base import cut_between
from eprofits.models._cost_parameters import cost_parameters
from eprofits.models._encoding import Features
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models.boosting._boosters import STEADY_LIGHTGBM
from eprofits.models.rules._base import COSTS_AT_PREDICT, DecisionRule, given_by_row, mean_gain

_SLOW_AND_SMALL: dict[str, Any] = {
    "n_estimators": 300,
    "learning_rate": 0.03,
    "num_leaves": 8,
    "reg_lambda": 20,
    "colsample_bytree": 0.5,
    "subsample": 0.7,
    "subsample_freq": 1,
    "max_bin": 63,
}

_TERMS = """
estimator
    The classifier or pipeline that predicts churn. If its last step trains on costs, it is given
    the costs too.
calibrator
    How the estimator's scores are turned into probabilities: ``"sigmoid"`` fits a logistic curve,
    ``"isotonic"`` fits a rising step-like curve, and None uses the estimator's own probabilities.
    ``"auto"`` is None for a logistic regression without class weights, and ``"sigmoid"`` otherwise.
    An estimator that has no ``predict_proba`` gets ``"sigmoid"`` in place of None.
cv
    The number of cross-validation folds for the calibration, or a scikit-learn splitter. The model
    of each fold is kept, and their probabilities are averaged.
n_jobs
    The number of folds to train at once. None means one, and -1 means one for each processor.
random_state
    The seed of the folds, and of an estimator that has no seed of its own.
"""


def _default_settings(changes: dict[str, Any] | None) -> dict[str, Any]:
    """The settings of the default LightGBM model, with the user's changes."""
    return _SLOW_AND_SMALL | (changes or {})


@documented(MODEL_TERMS, _TERMS)
class CSThresholdClassifier(DecisionRule):
    """Wraps any classifier, and targets customers above the probability that costs the least.

    If the loss's strategy is Cost, LogCost or Savings, it targets each customer whose expected gain
    is positive. If the strategy judges a ranking, as MaxProfit does, it uses the cut-off that was
    best in cross-validation, unless ``predict`` is given costs.

    Attributes
    ----------
    threshold_
        The probability above which a customer with the training rows' average costs is targeted. It
        is NaN if targeting pays only at low probabilities.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from eprofits.models import CSThresholdClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = CSThresholdClassifier(LogisticRegression())
    >>> model = model.fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> round(model.threshold_, 2), model.predict([[0], [3]]).tolist()
    (0.17, [0, 1])
    """

    @documented(MODEL_TERMS, COSTS_AT_PREDICT)
    def predict(self, X: Any, **parameters: Any) -> Any:
        """Return the positive label for the customers to target, and the other label for the rest.

        If costs are given here, each customer is targeted if their own expected gain is positive.
        """
        check_is_fitted(self, "threshold_")
        if self._by_gain or parameters:
            return self._labels(self.expected_gain(X, **parameters) > 0)
        return self._labels(self._probability(X) > self.threshold_)

    @property
    def _deciding_methods(self) -> tuple[str, ...]:
        # While it waits for costs from predict(), a scorer's own are the ones to decide by.
        if self._lacks_costs(self._usual):
            return ()
        given_as_arrays = self._varied - {*self._columns_named, *self._scorer_values()}
        if given_as_arrays and self._by_gain and not isinstance(self._owner().loss, Economics):
            return ()
        return ("predict",)

    def _learn_rule(self, objective: Objective, probability: Floats, gains: list[Floats]) -> Bools:
        self._by_gain = objective.probabilities or self._always_by_row
        if self._by_gain:
            if_positive, if_negative = self._class_gains(1, self._usual)
            self.threshold_ = float(break_even(if_positive, if_negative)[0])
            return mean_gain(probability, gains) > 0
        self.threshold_ = cut_between(probability, float(objective.cutoff(probability)))
        return probability > self.threshold_


@documented(MODEL_TERMS, _TERMS)
class ProfitClassifier(CSThresholdClassifier):
    """Predicts churn, and targets each customer for whom a contact is expected to pay.

    Values that differ between customers, such as lifetime value, are read from columns of X, so
    they follow their rows through cross-validation. It reads the columns that an Economics or a
    metric's scorer names, those named in ``fit``, and any column that has the name of a parameter
    which still needs a value.

    Parameters
    ----------
    estimator
        The classifier or pipeline that predicts churn. By default it is a small LightGBM model,
        which also takes text columns and missing values. A dict such as ``{"num_leaves": 16}``
        changes that model's settings, as ``set_params(estimator__num_leaves=16)`` does.

    Examples
    --------
    Two customers have the same risk, but only one is worth enough to pay for a contact:

    >>> import polars as pl
    >>> from eprofits import Economics
    >>> from eprofits.models import ProfitClassifier
    >>> X = pl.DataFrame({"complaints": [0] * 300 + [3] * 200, "worth": 1000})
    >>> churned = [0] * 440 + [1] * 60
    >>> model = ProfitClassifier({"n_estimators": 20}, Economics(clv="worth"), cv=2).fit(X, churned)
    >>> model.predict(pl.DataFrame({"complaints": [3, 3], "worth": [5, 1000]})).tolist()
    [0, 1]
    """

    _always_by_row = True

    def __init__(
        self,
        estimator: Any = None,
        loss: Any = None,
        *,
        calibrator: str | None = "sigmoid",
        cv: Any = 5,
        pos_label: object = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            loss,
            calibrator=calibrator,
            cv=cv,
            pos_label=pos_label,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )

    @documented()
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings as a dict, by name.

        Parameters
        ----------
        deep
            Whether to include the settings of the estimator, even if it is the default one.
        """
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.estimator, dict | None):
            for name, value in _default_settings(self.estimator).items():
                params[f"estimator__{name}"] = value
        return params

    @documented(MODEL_TERMS)
    def set_params(self, **params: Any) -> Self:
        """Change settings, and return the model.

        A nested setting such as ``estimator__num_leaves`` also works on the default estimator.
        """
        changes = params.get("estimator", self.estimator)
        # The default stays a dict: a LightGBM in its place would be the user's, and get raw text.
        if isinstance(changes, dict | None):
            nested = [key for key in params if key.startswith("estimator__")]
            for key in nested:
                name = key.removeprefix("estimator__")
                value = params.pop(key)
                if _default_settings(changes).get(name) is not value:
                    changes = (changes or {}) | {name: value}
                    params["estimator"] = changes
        return super().set_params(**params)

    def _choose_estimator(self, X: Any) -> Any:
        if not isinstance(self.estimator, dict | None):
            return self.estimator
        from lightgbm import LGBMClassifier

        booster = LGBMClassifier(**STEADY_LIGHTGBM | _default_settings(self.estimator))
        if not isinstance(nw.from_native(X, eager_only=True, pass_through=True), nw.DataFrame):
            return booster
        self._features = Features.from_frame(X)
        return make_pipeline(self._features.encoder(fill=False), booster)

    def _named_columns(self, X: Any, given: dict[str, Any]) -> dict[str, str]:
        """Also read any column that has the name of a parameter which still needs a value."""
        loss = self._owner().loss
        if loss is None:
            wanted = set(self._parameter_names())
        else:
            declared = cost_parameters(self).values()
            wanted = {parameter.name for parameter in declared if parameter.required}
        wanted -= given.keys() | self._scorer_values().keys()
        columns = () if isinstance(loss, Economics) else getattr(X, "columns", ())
        namesakes = {name: name for name in columns if name in wanted}
        return namesakes | super()._named_columns(X, given)


@documented(MODEL_TERMS, _TERMS)
class CSRateClassifier(DecisionRule):
    """Wraps any classifier, and targets a fixed share of each batch of customers that it is given.

    Customers are ranked by their expected gain, or by their score if the loss's strategy judges a
    ranking, as MaxProfit does. The number to target is rounded up. Customers who are tied with the
    last one are all included, unless ``rate`` is given: then the earlier rows win.

    Parameters
    ----------
    rate
        The share of customers to target, from 0 to 1, such as a budget allows. By default it is the
        share that was best on the training rows.

    Attributes
    ----------
    rate_
        The share of customers that is targeted.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from eprofits.models import CSRateClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = CSRateClassifier(LogisticRegression(), rate=0.25)
    >>> model = model.fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3], [1], [2]]).tolist()
    [0, 1, 0, 0]
    """

    def __init__(
        self,
        estimator: Any,
        loss: Any = None,
        *,
        rate: float | None = None,
        calibrator: str | None = "auto",
        cv: Any = 3,
        pos_label: object = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            loss,
            calibrator=calibrator,
            cv=cv,
            pos_label=pos_label,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.rate = rate

    @documented(MODEL_TERMS, COSTS_AT_PREDICT)
    def predict(self, X: Any, **parameters: Any) -> Any:
        """Return the positive label for the top share of customers, and the other for the rest.

        Pass again any costs that differed by row in ``fit``, so that they rank these customers too.
        If any other cost is changed here, the learnt share no longer applies, and every customer
        with a positive expected gain is targeted. A share that was set with ``rate`` always
        applies.
        """
        check_is_fitted(self, "rate_")
        if not (self._by_gain or parameters):
            return self._labels(self._top_share(self._probability(X)))
        probability = self._probability(X)
        gains = self._gains(X, len(probability), parameters)
        gain = mean_gain(probability, gains)
        if self._costs_have_changed(X, parameters, gains):
            if self.rate is None:
                return self._labels(gain > 0)
            if not np.ptp(gains, axis=1).any():
                diagnostics.show(
                    "rate-overrides-costs",
                    f"`rate=` fixes the share to target at {self.rate}, so the costs passed to "
                    "predict(), which are the same for all rows, do not change how many are "
                    "targeted.",
                    hint="Leave `rate=` unset to let the costs decide the share.",
                )
        return self._labels(self._top_share(gain))

    def _costs_have_changed(self, X: Any, parameters: dict[str, Any], gains: list[Floats]) -> bool:
        """Whether the gains differ from training's, other than by costs that always vary by row."""
        always_varied = given_by_row(parameters, self._with_aliases(self._varied))
        if always_varied.keys() == parameters.keys():
            return False
        usual_gains = self._gains(X, len(gains[0]), always_varied, warn=False)
        return not np.array_equal(gains, usual_gains)

    def _top_share(self, scores: Floats) -> Bools:
        size = math.ceil(round(self.rate_ * len(scores), 6))
        lowest_targeted = np.partition(scores, -size)[-size] if size else np.inf
        above = scores > lowest_targeted
        tied = scores == lowest_targeted
        if self.rate is not None:  # the earlier rows take the places that are left
            tied &= tied.cumsum() <= size - above.sum()
        return np.asarray(above | tied)

    def _learn_rule(self, objective: Objective, probability: Floats, gains: list[Floats]) -> Bools:
        self._by_gain = objective.probabilities
        scores = mean_gain(probability, gains) if self._by_gain else probability
        if self.rate is not None:
            self.rate_ = number("rate", self.rate, 0, 1)
        else:
            targeted = scores > 0 if self._by_gain else scores >= objective.cutoff(scores)
            self.rate_ = float(np.average(targeted, weights=objective.weights))
        return self._top_share(scores)
