"""What the models that train on profit share: a margin, and the cut at which acting starts."""

import copy
import warnings
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from eprofits import _console
from eprofits._arrays import Floats, Indices, some_rows
from eprofits._docstrings import documented
from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.metrics import Objective, SmoothObjective
from eprofits.models._cost_parameters import BinaryClassifier, warn_if_one_action
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models._probability import SCALING_ROWS, ProbabilityModel, Scaling

_LARGEST_SCORE = 1e100
_PROBABILITY_ROWS = 100_000  # enough to learn the probabilities from
_FEWEST_TO_HALVE = 10  # rows of the rarer class


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def track_steps(total: int, what: str, verbose: bool, items: Any = None) -> Iterable[Any]:
    """Yield the items, or else the steps' numbers. A model's own ``verbose`` shows progress."""
    if items is None:
        items = range(total)
    return _console.track(items, total, what) if verbose else items


def require_derivatives(objective: Objective, model: str) -> SmoothObjective:
    if not isinstance(objective, SmoothObjective):
        raise InputError(
            f"{model} follows a gradient, and {type(objective.strategies[0]).__name__} has none.",
            code="loss-without-gradient",
            hint=(
                "Set `loss=` to a metric with the strategy Cost, LogCost, Savings or MaxProfit.",
                "To keep this metric, use ProfLogitClassifier or a tree model, which need no "
                "gradient.",
            ),
        )
    return objective


def cut_between(scores: Floats, lowest: float) -> float:
    """Move a threshold halfway down to the next score, so that rounding changes no decision."""
    above = scores[scores >= lowest]
    below = scores[scores < lowest]
    if len(above) and len(below):
        return float(above.min() / 2 + below.max() / 2)
    reach = float(np.ptp(scores)) or 1.0
    return float(above.min() - reach if len(above) else below.max() + reach)


class Model(BinaryClassifier):
    """A classifier that trains on costs. A subclass learns in ``_fit`` and scores in ``_margin``.

    A customer is targeted if their margin is above ``threshold_``.
    """

    _allows_nan: ClassVar[bool] = False
    _deciding_methods = ("predict", "decision_function")  # for scorers: they have the costs in them
    _learns_probability = True  # False on a copy of which only the scores are wanted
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
                f"X has {counted(len(matrix), 'row')}, and y has {len(objective.gain):,}.",
                code="wrong-length",
                hint="Pass one label for each row of X.",
            )
        self._train(matrix, objective)
        if self._learns_probability:
            self._fit_probability(matrix, objective)
        # Some rows are enough to show that both actions occur, as they nearly always do.
        stride = len(matrix) // 500 + 1
        targeted = self._decision(matrix[::stride]) > 0
        if targeted.all() or not targeted.any():
            warn_if_one_action(self._decision(matrix) > 0, type(self).__name__)
        return self

    @documented(MODEL_TERMS)
    def decision_function(self, X: Any) -> Floats:
        """Return a score for each customer, which is positive if they are predicted
        ``classes_[1]``.

        The score has the costs in it: it is higher for a customer with more to gain.
        """
        return self._scores(X) * self._sign()

    @documented(MODEL_TERMS)
    def predict_proba(self, X: Any) -> Floats:
        """Return each customer's probability of each class, in the order of ``classes_``.

        The probabilities have no costs in them, so :meth:`predict` may target a customer who will
        probably stay. They come from a logistic regression on the model's score and the features.
        """
        check_is_fitted(self, "threshold_")
        if not hasattr(self, "_probability_model"):
            # A run stored by 0.2.0 calibrates this score itself.
            return self._columns(expit(self._scores(X)))
        if self._probability_model is None:
            raise InputError(
                f"This {type(self).__name__} was trained as one member of an ensemble, and has no "
                "probabilities of its own.",
                code="no-probabilities",
                hint="Call the ensemble's predict_proba(), or this member's decision_function().",
            )
        matrix = self._matrix(X, reset=False)
        margin = self._standard_margin(matrix, self._margin_scaling)
        return self._columns(self._probability_model(matrix, margin))

    @documented(MODEL_TERMS)
    def predict(self, X: Any) -> Any:
        """Return the positive label for the customers to target, and the other for the rest."""
        return self._labels(self._scores(X) > 0)

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self, "threshold_")
        return self._decision(self._matrix(X, reset=False))

    def _sign(self) -> int:
        """1 if the class to target is ``classes_[1]``, for which scikit-learn's scores speak."""
        return 1 if self._positive else -1

    def _decision(self, X: Any) -> Floats:
        return np.clip(self._margin(X) - self.threshold_, -_LARGEST_SCORE, _LARGEST_SCORE)

    def _train(self, X: Any, objective: Objective) -> Self:
        self.n_features_in_ = X.shape[1]
        self._probability_model: ProbabilityModel | None = None
        gain = objective.gain
        self._fit(X, objective)
        if gain.max() <= 0:  # targeting never pays
            self._set_threshold(np.inf)
        elif gain.min() >= 0:  # it never loses
            self._set_threshold(-np.inf)
        else:
            self._set_threshold(self._best_cut(X, objective))
        return self

    def _fit_probability(self, X: Any, objective: Objective) -> None:
        rows = np.arange(len(X)) if objective.weights is None else np.flatnonzero(objective.weights)
        rows = rows[some_rows(len(rows), _PROBABILITY_ROWS)]
        X = X[rows]
        objective = objective.take(rows)
        self._margin_scaling = self._fit_margin_scaling(X)
        margin = self._held_out_margin(X, objective)
        self._probability_model = ProbabilityModel.fit(X, margin, objective.y, objective.weights)

    def _held_out_margin(self, X: Any, objective: Objective) -> Floats:
        """Each row's standardised margin, by a copy that trained on the other half of the rows.

        It is zero if the rows are too few to halve, which leaves the features to speak alone.
        """
        margin = np.zeros(len(X))
        y = objective.y
        by_class = np.lexsort([self._rng().random(len(y)), y])
        halves = [np.sort(by_class[::2]), np.sort(by_class[1::2])]
        has_stakes = all(objective.gain[half].any() for half in halves)
        if min(y.sum(), (~y).sum()) < _FEWEST_TO_HALVE or not has_stakes:
            return margin
        for train, test in (halves, halves[::-1]):
            twin = self._copy_for_half(len(X))
            margin[test] = twin._margin_of_others(X, objective, train, test)  # noqa: SLF001
        return margin

    def _copy_for_half(self, rows: int) -> Self:
        """A quiet copy to train on half of so many rows. Training replaces what it has learnt."""
        twin = copy.copy(self)
        if "verbose" in twin.get_params(deep=False):
            twin.set_params(verbose=False)
        return twin

    def _margin_of_others(
        self, X: Any, objective: Objective, train: Indices, test: Indices
    ) -> Floats:
        """Train on some rows, and return the standardised margin of others."""
        # The model itself has warned, if its own search was cut short.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self._train(X[train], objective.take(train))
        return self._standard_margin(X[test], self._fit_margin_scaling(X[train]))

    def _fit_margin_scaling(self, X: Any) -> Scaling:
        """A loss that only ranks leaves each copy's margin on a scale of its own."""
        return Scaling.fit(self._margin(X[some_rows(len(X), SCALING_ROWS)])[:, None])

    def _standard_margin(self, X: Any, scaling: Scaling) -> Floats:
        return scaling(self._margin(X)[:, None])[:, 0]

    def _best_cut(self, X: Any, objective: Objective) -> float:
        # A probability that was trained on costs has them in it already: it is that of acting.
        if objective.probabilities:
            return 0.0
        margin = self._margin(X)
        return cut_between(margin, float(objective.cutoff(margin)))

    def _set_threshold(self, threshold: float) -> None:
        self.threshold_ = threshold

    def _matrix(self, X: Any, reset: bool) -> Any:
        check = "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True
        return validate_data(
            self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=check
        )

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(draw_seed(getattr(self, "random_state", 0)))

    def _feature_names(self) -> list[str]:
        fallback = self._known_as or [f"x{index}" for index in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", fallback))

    def _printable_names(self, given: Iterable[str] | None) -> list[str]:
        check_is_fitted(self, "threshold_")
        fitted_names = self._feature_names()
        names = fitted_names if given is None else list(given)
        if len(names) != len(fitted_names):
            raise InputError(
                f"`feature_names=` must have {counted(len(fitted_names), 'name')}, one for each "
                f"column that the model was fitted on, but it has {len(names):,}.",
                code="wrong-length",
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


def standardise(X: Any, weights: Floats | None) -> tuple[Any, Floats, Floats]:
    """Return X centred and scaled, in single precision, with the means and the spreads."""
    share = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    mean = share @ X
    scaled = np.subtract(X, mean, out=np.empty(X.shape, np.float32), casting="same_kind")
    if weights is None:
        variance = np.einsum("ij,ij->j", scaled, scaled) / len(X)
    else:
        variance = share @ scaled**2
    spread = np.sqrt(variance, dtype=np.float64)
    if not np.isfinite(spread).all():
        raise InputError(
            "A feature in X has values that are too large to square, so it cannot be standardised.",
            code="number-too-large",
            hint="Rescale it, for example by dividing it by a constant or taking its logarithm.",
        )
    # A rare indicator would get a tiny spread, and so escape the penalty. Only a column of two
    # values has this variance (Bhatia and Davis, 2000).
    low = scaled.min(axis=0)
    high = scaled.max(axis=0)
    two_valued = variance > -0.999 * low * high
    spread = np.where(two_valued, (high - low) / 2, spread).astype(np.float64)
    # What is left of a constant column is the rounding of its mean.
    spread[spread <= 1e-12 * np.abs(mean)] = np.inf
    scaled *= (1 / spread).astype(np.float32)
    return scaled, mean, spread
