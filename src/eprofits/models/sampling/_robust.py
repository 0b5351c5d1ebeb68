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
from eprofits.models._base import standardise
from eprofits.models._cost_parameters import TakesCosts, cost_parameters, metric_of
from eprofits.models._encoding import Features
from eprofits.models._metadata_routing import Routed, routed_parameters
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models._settings import Settable
from eprofits.models._wrapping import Wrapper
from eprofits.models.rules._base import DecisionRule


def _huber_fit(X: Any, values: Floats) -> Floats:
    """Fitted values of Huber's regression, by refitting to clipped residuals."""
    scaled, _, _ = standardise(X, None)
    predicted = np.full(len(values), np.median(values))
    factor = cho_factor(scaled.T @ scaled + 1e-4 * len(X) * np.eye(X.shape[1]))
    for _ in range(50):
        residuals = values - predicted
        limit = 1.35 * _robust_spread(residuals)
        if not limit:
            break
        clipped = residuals.clip(-limit, limit) / limit
        slopes = cho_solve(factor, clipped.astype(np.float32) @ scaled).astype(np.float32)
        step = scaled @ slopes + clipped.mean()
        predicted += step * limit
        if np.abs(step).mean() < 1e-3:
            break
    return predicted


def _numeric_columns(X: Any) -> Any:
    if hasattr(X, "columns"):
        features = Features.from_frame(X)
        numeric = [name for name in features.names if name not in features.levels]
        X = Features(names=numeric, levels={}).matrix(X)
    return check_array(X, ensure_all_finite="allow-nan")


def _fill_with_means(X: Any) -> Any:
    missing = np.isnan(X)
    if not missing.any():
        return X
    means = np.nansum(X, axis=0) / (~missing).sum(axis=0).clip(1)
    return np.where(missing, means, X)


def _robust_spread(residuals: Floats) -> float:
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
        objective, known = clone(self._cost_model())._bind(X, y, parameters)  # noqa: SLF001
        self.costs_ = {}
        self.outliers_ = {}
        for name, rows in self._rows_to_examine(objective.y, known).items():
            values = as_numbers(name, known[name], len(rows)).copy()
            outlying = np.zeros(len(rows), np.bool_)
            if np.ptp(values[rows]):
                features = _numeric_columns(X)[rows]
                values[rows], outlying[rows] = self._replace_outliers(features, values[rows])
            self.costs_[name] = values
            self.outliers_[name] = outlying
        model = clone(self.estimator).fit(X, y, **parameters | self.costs_)
        if isinstance(model, DecisionRule):  # it goes on reading the columns that were named
            model._columns_named = model._named_columns(X, parameters)  # noqa: SLF001
        return self._keep_fitted(model)

    def _cost_model(self) -> TakesCosts:
        if not isinstance(self.estimator, TakesCosts):
            raise InputError(
                "`estimator=` must be a model that takes costs, such as CSLogitClassifier, not "
                f"{type(self.estimator).__name__}.",
                code="wrong-type",
            )
        return self.estimator

    def _parameter_names(self) -> frozenset[str]:
        return routed_parameters(self._cost_model())

    def _rows_to_examine(self, y: Bools, known: dict[str, Any]) -> dict[str, Bools]:
        """The parameters to examine, each with the rows whose costs it enters."""
        if not isinstance(metric_of(self._cost_model()), Metric):
            raise InputError(
                "The estimator's `loss=` is a mixture of metrics. Outliers are found by way of "
                "one cost matrix, and a mixture has several.",
                code="unsupported-loss",
                hint="Set `loss=` to a single Metric.",
            )
        declared = cost_parameters(self._cost_model())
        chosen = self.detect_outliers_for
        if chosen == "all":
            marked = [name for name in declared if declared[name].outlier_sensitive]
            chosen = marked or list(declared)
        elif isinstance(chosen, str):
            chosen = [chosen]
        examined = set()
        for name in chosen:
            if name not in declared:
                raise unknown("`detect_outliers_for=` parameter", name, sorted(declared))
            examined.add(declared[name])
        rows_by_name = {}
        for name, values in known.items():
            if declared.get(name) in examined and np.size(values) > 1:
                outcomes = declared[name].outcomes
                affects_positives = "tp" in outcomes or "fn" in outcomes
                affects_negatives = "fp" in outcomes or "tn" in outcomes
                rows = np.where(y, affects_positives, affects_negatives)
                if rows.any():
                    rows_by_name[name] = rows
        return rows_by_name

    def _replace_outliers(self, X: Any, values: Floats) -> tuple[Floats, Bools]:
        if self.outlier_estimator is None:
            predicted = _huber_fit(_fill_with_means(X), values)
        else:
            predicted = clone(self.outlier_estimator).fit(X, values).predict(X)
        residuals = values - predicted
        outlying = np.abs(residuals) > self.outlier_threshold * _robust_spread(residuals)
        # A prediction may leave the range that the matrix allows.
        replacements = predicted.clip(values.min(), values.max())
        return np.where(outlying, replacements, values), outlying
