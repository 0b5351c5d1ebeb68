"""Training with outlying costs repaired (De Vos, Vanderschueren, Verdonck and Verbeke, 2023)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import clone
from sklearn.utils.validation import check_array

from eprofits._arrays import Bools, Floats
from eprofits._docstrings import documented
from eprofits._validation import as_numbers, number
from eprofits.diagnostics import InputError, unknown
from eprofits.metrics import Metric
from eprofits.models._base import standardised
from eprofits.models._encoding import Features
from eprofits.models._glossary import MODEL_TERMS
from eprofits.models._loss import TakesCosts
from eprofits.models._routing import Routed
from eprofits.models._settings import Settable
from eprofits.models._wrapping import Wrapper
from eprofits.models.rules._forecaster import Forecaster


def _huber(X: Any, values: Floats) -> Floats:
    """Fitted values of Huber's regression, by refitting to clipped residuals."""
    scaled, fit = standardised(X, None)[0], np.full(len(values), np.median(values))
    factor = cho_factor(scaled.T @ scaled + 1e-4 * len(X) * np.eye(X.shape[1]))
    for _ in range(50):
        residuals = values - fit
        if not (limit := 1.35 * _spread(residuals)):
            break
        clipped = residuals.clip(-limit, limit) / limit
        slopes = cho_solve(factor, clipped.astype(np.float32) @ scaled).astype(np.float32)
        step = scaled @ slopes + clipped.mean()
        fit += step * limit
        if np.abs(step).mean() < 1e-3:
            break
    return fit


def _numbers(X: Any) -> Any:
    if hasattr(X, "columns"):
        found = Features.of(X)
        X = Features([name for name in found.names if name not in found.levels], {}).matrix(X)
    return check_array(X, ensure_all_finite="allow-nan")


def _spread(residuals: Floats) -> float:
    """A scale that outliers cannot inflate, and that a majority of exact fits does not zero."""
    return float(np.quantile(np.abs(residuals), 0.9) / 1.645)


@documented()
class RobustCSClassifier(Wrapper, Settable, Routed):
    """Trains a cost-sensitive model after replacing costs that look like outliers.

    Each cost parameter that differs between customers is predicted from X, among the class whose
    costs it affects. A value that is far from its prediction is replaced by the prediction. If the
    cost matrix marks some parameters with ``mark_outlier_sensitive``, only those are examined.

    Parameters
    ----------
    estimator
        The model to train: one of this package's that takes costs.
    outlier_estimator
        The scikit-learn regressor that predicts a cost from X. By default it is Huber's linear
        regression, which outliers hardly affect.
    outlier_threshold
        How far from its prediction a value must be to count as an outlier, in standard deviations.
        Those are estimated in a way that outliers do not inflate.
    detect_outliers_for
        ``"all"``, or a list with the names of the parameters to examine.

    Attributes
    ----------
    estimator_
        The fitted model.
    costs_
        For each parameter that was examined, its values after the outliers were replaced.
    outliers_
        For each of those parameters, a boolean array that marks the rows that were replaced.

    Examples
    --------
    >>> from eprofits.models import CSLogitClassifier, RobustCSClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> clv = [90, 110] * 49 + [90, 99_999]  # the last is a typing error
    >>> model = RobustCSClassifier(CSLogitClassifier())
    >>> model = model.fit(complaints, churned, fn_cost=clv, fp_cost=20)
    >>> model.outliers_["fn_cost"].nonzero()[0].tolist()
    [99]
    """

    def __init__(
        self,
        estimator: Any,
        outlier_estimator: Any = None,
        *,
        outlier_threshold: float = 2.5,
        detect_outliers_for: str | list[str] = "all",
    ) -> None:
        self.estimator = estimator
        self.outlier_estimator = outlier_estimator
        self.outlier_threshold = outlier_threshold
        self.detect_outliers_for = detect_outliers_for

    @documented(MODEL_TERMS)
    def fit(self, X: Any, y: ArrayLike, **parameters: Any) -> Self:
        """Replace the outliers among the costs, and train the estimator on the result."""
        number("outlier_threshold", self.outlier_threshold, 0)
        model = clone(self._owner())
        objective, known = model._bind(X, y, parameters)
        self.costs_, self.outliers_ = {}, {}
        for name, rows in self._affected(objective.y, known).items():
            values = as_numbers(name, known[name], len(rows)).copy()
            outlying = np.zeros(len(rows), np.bool_)
            if np.ptp(values[rows]):
                features = _numbers(X)[rows]
                values[rows], outlying[rows] = self._repaired(features, values[rows])
            self.costs_[name], self.outliers_[name] = values, outlying
        model = clone(self.estimator).fit(X, y, **parameters | self.costs_)
        if isinstance(model, Forecaster):  # it goes on reading the columns that were named
            model._columns_named = model._named_columns(X, parameters)
        return self._keep(model)

    def _owner(self) -> Any:
        if not isinstance(self.estimator, TakesCosts):
            raise InputError(
                "`estimator=` must be a model that takes costs, such as CSLogitClassifier, not "
                f"{type(self.estimator).__name__}."
            )
        return self.estimator

    def _parameter_names(self) -> frozenset[str]:
        return frozenset(self._owner()._parameter_names())

    def _affected(self, y: Bools, known: dict[str, Any]) -> dict[str, Bools]:
        """The parameters to examine, each with the rows whose costs it enters."""
        if not isinstance(self._owner()._metric(), Metric):
            raise InputError(
                "The estimator's `loss=` is a mixture of metrics. Outliers are found by way of "
                "one cost matrix, and a mixture has several. Set `loss=` to a single Metric."
            )
        declared, chosen = self._owner()._declared(), self.detect_outliers_for
        if chosen == "all":
            chosen = [name for name in declared if declared[name].outlier_sensitive] or [*declared]
        examined = set()
        for name in [chosen] if isinstance(chosen, str) else chosen:
            if name not in declared:
                raise unknown("`detect_outliers_for=` parameter", name, sorted(declared))
            examined.add(declared[name])
        found = {}
        for name, value in known.items():
            if declared.get(name) in examined and np.size(value) > 1:
                cells = declared[name].outcomes
                found[name] = np.where(y, not cells <= {"fp", "tn"}, not cells <= {"tp", "fn"})
        return {name: rows for name, rows in found.items() if rows.any()}

    def _repaired(self, X: Any, values: Floats) -> tuple[Floats, Bools]:
        if self.outlier_estimator is not None:
            fit = clone(self.outlier_estimator).fit(X, values).predict(X)
        else:
            gaps = np.isnan(X)
            means = np.nansum(X, axis=0) / (~gaps).sum(axis=0).clip(1) if gaps.any() else None
            fit = _huber(X if means is None else np.where(gaps, means, X), values)
        residuals = values - fit
        outlying = np.abs(residuals) > self.outlier_threshold * _spread(residuals)
        # A prediction may leave the range that the matrix allows.
        return np.where(outlying, fit.clip(values.min(), values.max()), values), outlying
