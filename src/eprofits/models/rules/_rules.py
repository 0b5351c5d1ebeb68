"""Decision rules: any classifier's probabilities, and the costs to decide by."""

import math
import warnings
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from eprofits._inputs import Bools, DataWarning, Floats, number
from eprofits.costs._costs import break_even
from eprofits.metrics import Objective
from eprofits.models._base import cut_between
from eprofits.models._encoding import Features
from eprofits.models.boosting._boosters import STEADY_LIGHTGBM
from eprofits.models.rules._forecaster import Forecaster, expected, of_rows
from eprofits.value._economics import Economics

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


class CSThresholdClassifier(Forecaster):
    """Any classifier, calibrated, and cut where the loss is lowest.

    Under Cost, LogCost and Savings it targets the rows whose expected gain is positive. Under a
    ranking strategy it uses the best cut-off on out-of-fold scores, unless ``predict`` is given
    costs.

    Parameters
    ----------
    estimator
        A classifier or pipeline. If its last step trains on costs, it is handed them.
    loss
        Any metric, its scorer with column names, or an Economics. The default is Cost of the four
        costs.
    calibrator
        ``"sigmoid"``, ``"isotonic"``, or None to trust the estimator's probabilities.
    cv
        The number of folds, or a splitter. The folds' models are kept, and averaged.
    pos_label
        The class to target. By default it is the later one.
    n_jobs, random_state, verbose
        Folds to fit at once, the seed of the folds and of an estimator that has none, and whether
        to show progress.

    Attributes
    ----------
    threshold_
        The probability above which it targets, at the training rows' mean costs. It is NaN where
        targeting pays only for low probabilities.
    """

    def predict(self, X: Any, **parameters: Any) -> Any:
        """Return the positive class for the rows to target. Costs given here decide row by row."""
        check_is_fitted(self, "threshold_")
        if self._by_gain or parameters:
            return self._labels(self.expected_gain(X, **parameters) > 0)
        return self._labels(self._forecast(X, {}, gains=False)[0] > self.threshold_)

    @property
    def _deciding_methods(self) -> tuple[str, ...]:
        # While it waits for costs from predict(), a scorer's own are the ones to decide by.
        read = {*self._columns_named, *self._stored()}
        arrays = self._varied - read and not isinstance(self._owner().loss, Economics)
        return () if self._lacks_costs(self._usual) or (arrays and self._by_gain) else ("predict",)

    def _learn(self, objective: Objective, probability: Floats, gains: list[Floats]) -> Bools:
        self._by_gain = objective.probabilities or self._always_by_row
        if self._by_gain:
            self.threshold_ = float(break_even(*self._class_gains(1, self._usual))[0])
            return expected(probability, gains) > 0
        self.threshold_ = cut_between(probability, float(objective.cutoff(probability)))
        return probability > self.threshold_


class ProfitClassifier(CSThresholdClassifier):
    """A whole pipeline, calibrated, that targets each customer above their own break-even.

    Per-customer values travel as columns of X: those that an Economics or a metric's scorer names,
    those named in ``fit``, and any that has the name of a parameter which needs a value.

    It has the parameters of :class:`CSThresholdClassifier`. The default ``estimator`` is a small
    LightGBM, which also takes text columns and missing values. A dict as ``estimator`` changes
    its settings, as ``set_params(estimator__num_leaves=16)`` does.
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
        settings = {"calibrator": calibrator, "cv": cv, "pos_label": pos_label, "n_jobs": n_jobs}
        super().__init__(estimator, loss, **settings, random_state=random_state, verbose=verbose)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings, with those of the default estimator."""
        own: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.estimator, dict | None):
            settings = _SLOW_AND_SMALL | (self.estimator or {})
            own |= {f"estimator__{name}": value for name, value in settings.items()}
        return own

    def set_params(self, **params: Any) -> Self:
        """Change settings. One such as ``estimator__num_leaves`` also works on the default."""
        # The default stays a dict: a LightGBM in its place would be the user's, and get raw text.
        if isinstance(given := params.get("estimator", self.estimator), dict | None):
            for key in [key for key in params if key.startswith("estimator__")]:
                name, value = key.removeprefix("estimator__"), params.pop(key)
                if (_SLOW_AND_SMALL | (given or {})).get(name) is not value:
                    params["estimator"] = given = (given or {}) | {name: value}
        return super().set_params(**params)

    def _estimator(self, X: Any) -> Any:
        if not isinstance(self.estimator, dict | None):
            return self.estimator
        from lightgbm import LGBMClassifier

        booster = LGBMClassifier(**STEADY_LIGHTGBM | _SLOW_AND_SMALL | (self.estimator or {}))
        if not isinstance(nw.from_native(X, eager_only=True, pass_through=True), nw.DataFrame):
            return booster
        self._features = Features.of(X)
        return make_pipeline(self._features.encoder(fill=False), booster)

    def _named_columns(self, X: Any, given: dict[str, Any]) -> dict[str, str]:
        loss = self._owner().loss
        required = {each.name for each in self._declared().values() if each.required}
        wanted = self._parameter_names() if loss is None else required
        stated = given.keys() | self._stored().keys()
        found = () if isinstance(loss, Economics) else getattr(X, "columns", ())
        own = {name: name for name in found if name in wanted and name not in stated}
        return own | super()._named_columns(X, given)


class CSRateClassifier(Forecaster):
    """Any classifier, made to target the best share of each batch that it is given.

    Rows are ranked by expected gain, or under a ranking strategy by score. The share is rounded
    up. Rows tied with the last one are included, unless ``rate`` is given: then earlier rows win.

    Parameters
    ----------
    rate
        The share to target, such as a budget allows. By default it is the best on training rows.

    The other parameters are those of :class:`CSThresholdClassifier`. The default ``calibrator``
    trusts an unweighted logistic regression, and is otherwise ``"sigmoid"``.

    Attributes
    ----------
    rate_
        The share in use.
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
        settings = {"calibrator": calibrator, "cv": cv, "pos_label": pos_label, "n_jobs": n_jobs}
        super().__init__(estimator, loss, **settings, random_state=random_state, verbose=verbose)
        self.rate = rate

    def predict(self, X: Any, **parameters: Any) -> Any:
        """Return the positive class for the top rows.

        Costs that varied by row in ``fit`` rank these rows too. The learnt share does not hold for
        any other cost, so under a new one it targets the rows that are expected to gain.
        """
        check_is_fitted(self, "rate_")
        if not (self._by_gain or parameters):
            return self._labels(self._top(self._forecast(X, {}, gains=False)[0]))
        self._check_probabilities()
        probability, gains = self._forecast(X, parameters)
        gain, usual = (
            expected(probability, gains),
            of_rows(parameters, self._spellings(self._varied)),
        )
        if usual.keys() < parameters.keys() and not np.array_equal(
            gains, self._gains(X, len(gain), usual, warn=False)
        ):
            if self.rate is None:
                return self._labels(gain > 0)
            if not np.ptp(gains, axis=1).any():
                warnings.warn(
                    "`rate=` fixes the share to target, so new costs that are the same for all "
                    "rows do not change it. Leave `rate=` unset to let the costs decide the share.",
                    DataWarning,
                    stacklevel=2,
                )
        return self._labels(self._top(gain))

    def _top(self, scores: Floats) -> Bools:
        size = math.ceil(round(self.rate_ * len(scores), 6))
        edge = np.partition(scores, -size)[-size] if size else np.inf
        above, tied = scores > edge, scores == edge
        room = len(scores) if self.rate is None else size - above.sum()
        return np.asarray(above | (tied & (tied.cumsum() <= room)))

    def _learn(self, objective: Objective, probability: Floats, gains: list[Floats]) -> Bools:
        self._by_gain = objective.probabilities
        scores = expected(probability, gains) if self._by_gain else probability
        if self.rate is not None:
            self.rate_ = number("rate", self.rate, 0, 1)
        else:
            acting = scores > 0 if self._by_gain else scores >= objective.cutoff(scores)
            self.rate_ = float(np.average(acting, weights=objective.weights))
        return self._top(scores)
