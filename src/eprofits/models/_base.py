"""What the models that train on profit share: a margin, and the cut at which acting starts."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from eprofits import _console
from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.metrics import Objective, SmoothObjective
from eprofits.models._glossary import MODEL_TERMS
from eprofits.models._loss import Binary, one_action

_LARGEST = 1e100


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def steps(total: int, what: str, verbose: bool, items: Any = None) -> Iterable[Any]:
    items = range(total) if items is None else items
    return _console.track(items, total, what) if verbose else items


def in_threads(work: Callable[[Any], Any], items: Iterable[Any], n_jobs: int | None) -> Any:
    """Yield the results in order, so that they do not depend on the number of threads."""
    if n_jobs in (None, 1):
        return map(work, items)
    return Parallel(n_jobs, require="sharedmem", return_as="generator")(map(delayed(work), items))


def needs_derivatives(objective: Objective, model: str) -> SmoothObjective:
    if not isinstance(objective, SmoothObjective):
        raise InputError(
            f"{model} follows a gradient, and {type(objective.strategies[0]).__name__} has none. "
            "Set `loss=` to a metric with the strategy Cost, LogCost, Savings or MaxProfit. To "
            "keep this metric, use ProfLogitClassifier or a tree model, which need no gradient."
        )
    return objective


def cut_between(scores: Floats, lowest: float) -> float:
    """Move a threshold halfway down to the next score, so that rounding changes no decision."""
    above, below = scores[scores >= lowest], scores[scores < lowest]
    if len(above) and len(below):
        return float(above.min() / 2 + below.max() / 2)
    reach = float(np.ptp(scores)) or 1.0
    return float(above.min() - reach if len(above) else below.max() + reach)


class Model(Binary):
    """A subclass learns in ``_fit`` and scores in ``_margin``."""

    _allows_nan: ClassVar[bool] = False
    _deciding_methods = ("predict", "predict_proba")  # for scorers: these have the costs in them
    _known_as: list[str] | None = None  # the features, to an ensemble that this is a member of

    @documented(MODEL_TERMS)
    def fit(self, X: Any, y: ArrayLike, **parameters: Any) -> Self:
        """Train the model on the costs, and learn the cut-off above which to target a customer.

        Parameters
        ----------
        X
            The customers' numeric features, as an array or a data frame with one row for each.
        """
        matrix = self._matrix(X, reset=True)
        objective, _ = self._bind(X, y, parameters)
        if len(objective.gain) != len(matrix):
            raise InputError(
                f"X has {counted(len(matrix), 'row')}, and y has {len(objective.gain):,}. Pass "
                "one label for each row of X."
            )
        self._train(matrix, objective)
        # Some rows are enough to show that both actions occur, as they nearly always do.
        acting = self._decision(matrix[:: len(matrix) // 500 + 1]) > 0
        if acting.all() or not acting.any():
            one_action(self._decision(matrix) > 0, type(self).__name__)
        return self

    @documented(MODEL_TERMS)
    def decision_function(self, X: Any) -> Floats:
        """Return a score for each customer, which is positive if they are predicted
        ``classes_[1]``.
        """
        return self._scores(X) * (1 if self._positive else -1)

    @documented(MODEL_TERMS)
    def predict_proba(self, X: Any) -> Floats:
        """Return scores from 0 to 1, with a column for each class.

        The score of the class to target is above 0.5 where targeting pays. The scores include the
        costs, so they are not churn probabilities. To get those, wrap the model in
        :class:`~eprofits.models.ProfitClassifier`.
        """
        return self._columns(expit(self._scores(X)))

    @documented(MODEL_TERMS)
    def predict(self, X: Any) -> Any:
        """Return the positive label for the customers to target, and the other for the rest."""
        return self._labels(self._scores(X) > 0)

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self, "threshold_")
        return self._decision(self._matrix(X, reset=False))

    def _decision(self, X: Any) -> Floats:
        return np.clip(self._margin(X) - self.threshold_, -_LARGEST, _LARGEST)

    def _train(self, X: Any, objective: Objective) -> Self:
        self.n_features_in_, gain = X.shape[1], objective.gain
        self._fit(X, objective)
        if gain.min() >= 0 or gain.max() <= 0:
            self._cut(-np.inf if gain.max() > 0 else np.inf)
        else:
            self._cut(self._best_cut(X, objective))
        return self

    def _best_cut(self, X: Any, objective: Objective) -> float:
        # A probability that was trained on costs has them in it already: it is that of acting.
        if objective.probabilities:
            return 0.0
        margin = self._margin(X)
        return cut_between(margin, float(objective.cutoff(margin)))

    def _cut(self, threshold: float) -> None:
        self.threshold_ = threshold

    def _matrix(self, X: Any, reset: bool) -> Any:
        check = "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True
        return validate_data(
            self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=check
        )

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(draw_seed(getattr(self, "random_state", 0)))

    def _own_names(self) -> list[str]:
        usual = self._known_as or [f"x{index}" for index in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", usual))

    def _names(self, given: Iterable[str] | None) -> list[str]:
        check_is_fitted(self, "threshold_")
        usual = self._own_names()
        names = usual if given is None else list(given)
        if len(names) != len(usual):
            raise InputError(
                f"`feature_names=` must have {counted(len(usual), 'name')}, one for each column "
                f"that the model was fitted on, but it has {len(names):,}."
            )
        return [_console.plain(str(name)).plain for name in names]

    def _stakes(self, X: Any) -> Floats:
        """Return the evidence against and for targeting each row, for an ensemble to average."""
        acting = expit(self._decision(X))
        return np.column_stack([1 - acting, acting])

    def _fit(self, X: Any, objective: Objective) -> None:
        raise NotImplementedError

    def _margin(self, X: Any) -> Floats:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._allows_nan
        return tags


def standardised(X: Any, weights: Floats | None) -> tuple[Any, Floats, Floats]:
    """Return X centred and scaled, in single precision, with the means and the spreads."""
    share = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    mean = share @ X
    scaled = np.subtract(X, mean, out=np.empty(X.shape, np.float32), casting="same_kind")
    squares = (
        np.einsum("ij,ij->j", scaled, scaled) / len(X) if weights is None else share @ scaled**2
    )
    spread = np.sqrt(squares, dtype=np.float64)
    if not np.isfinite(spread).all():
        raise InputError(
            "A feature in X has values that are too large to square, so it cannot be "
            "standardised. Rescale it, for example by dividing it by a constant or taking its "
            "logarithm."
        )
    # A rare indicator would get a tiny spread, and so escape the penalty. Only a column of two
    # values has this variance (Bhatia and Davis, 2000).
    low, high = scaled.min(axis=0), scaled.max(axis=0)
    spread = np.where(squares > -0.999 * low * high, (high - low) / 2, spread).astype(np.float64)
    # What is left of a constant column is the rounding of its mean.
    spread[spread <= 1e-12 * np.abs(mean)] = np.inf
    scaled *= (1 / spread).astype(np.float32)
    return scaled, mean, spread
