"""Training rows adjusted towards statistical parity (Rahman, Janssens and Bogaert, 2025)."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import indexable

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats, Indices
from eprofits._docstrings import documented
from eprofits._frames import column
from eprofits._validation import as_labels, as_numbers, one_of, same_rows
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.models._base import draw_seed
from eprofits.models._cost_parameters import two_classes
from eprofits.models._metadata_routing import Routed, routed_parameters
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models._wrapping import Wrapper, fill_seeds, fit_clone, risk_scores, take, weights_for
from eprofits.models.sampling._base import Sampler

_PARITY = ("statistical parity", "demographic parity")
_NO_FEATURE = Diagnostic(
    "no-sensitive-feature",
    "No `sensitive_feature=` was given, so nothing is adjusted and any bias between groups "
    "remains.",
    hint="Pass each customer's group, or the name of its column, when you fit.",
)

_TERMS = """
estimator
    The classifier or pipeline to train on the adjusted rows.
strategy
    ``"statistical parity"`` (also ``"demographic parity"``) aims at the same churn rate in both
    groups. For another aim, pass a function of two boolean arrays, the labels and the groups. It
    returns a weight for each row, or a 2 by 2 table of weights by label and then group.
transform_feature
    A function that turns ``sensitive_feature`` into two groups, such as ``lambda age: age > 65``.
    It is not needed if the feature has only two values.
random_state
    The seed of any sampling, and of an estimator that has no seed of its own.
sensitive_feature
    Which of two groups each customer is in: an array, or the name of a column of X. Without it
    nothing is adjusted, and there is a warning.
"""

_RELABELLING = """
estimator
    The classifier or pipeline whose cross-validated scores say which labels are least certain.
strategy
    ``"statistical parity"`` (also ``"demographic parity"``) aims at the same churn rate in both
    groups. For another aim, pass a function of two boolean arrays, the labels and the groups. It
    returns the number of labels to flip in each group.
"""


def _parity_weights(y: Bools, group: Bools) -> Floats:
    """P(y) P(s) / P(y, s), by label and group: the weights under which they are independent."""
    counts = np.bincount(2 * y + group, minlength=4).reshape(2, 2)
    if not counts.all():
        raise InputError(
            "A group of `sensitive_feature=` has only one class: all of its customers churned, "
            "or none did. No weights can then give both groups the same churn rate.",
            code="group-with-one-class",
            hint="Pass more rows, or use BiasRelabelingClassifier.",
        )
    return np.asarray(np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(y) / counts)


def _round_to_copies(weights: Floats) -> Indices:
    """Round the weights of shuffled rows, keeping their sum, by Pareto sampling."""
    fractions, copies = np.modf(weights)
    draws = (np.arange(len(weights)) + 0.5) / len(weights)  # uniform, as the order is random
    odds = fractions / (1 - fractions) * (1 - draws) / draws
    shortfall = round(weights.sum()) - int(copies.sum())
    rounded_up = (-odds).argsort(kind="stable")[:shortfall]
    copies[rounded_up] += 1
    return copies.astype(np.intp)


class _Fair(Routed):
    """Reads the sensitive feature. A subclass changes the rows, their labels or their weights."""

    def __init__(
        self,
        estimator: Any,
        *,
        strategy: str | Callable[..., Any] = "statistical parity",
        transform_feature: Callable[..., Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.transform_feature = transform_feature
        self.random_state = random_state

    def _parameter_names(self) -> frozenset[str]:
        inner = getattr(self, "estimator", None)
        costs = routed_parameters(inner) if isinstance(inner, Routed) else ()
        return frozenset(["sensitive_feature", *costs])

    def _read_groups(
        self, X: Any, y: Any, sensitive: Any, pos_label: object = None
    ) -> tuple[Any, Bools, Bools | None]:
        """The classes with the positive last, the labels, and the groups if there are two."""
        if not callable(self.strategy):
            one_of("strategy", self.strategy, _PARITY)
        classes, positive = two_classes(y, pos_label)
        if pos_label == classes.tolist()[0]:
            classes = classes[::-1]
        if sensitive is None:
            diagnostics.show(_NO_FEATURE.code, _NO_FEATURE.message, _NO_FEATURE.hint)
            return classes, positive, None
        if isinstance(sensitive, str):
            sensitive = column(X, sensitive)
        same_rows({"X": X, "y": y, "sensitive_feature": sensitive})
        if self.transform_feature is not None:
            sensitive = self.transform_feature(sensitive)
        levels = list(dict.fromkeys(np.ravel(sensitive).tolist()))
        true_level = None if set(levels) <= {0, 1} else levels[0]
        group = as_labels(sensitive, true_level, len(positive), "sensitive_feature")
        if len(levels) < 2:
            diagnostics.show(
                "one-sensitive-group",
                "`sensitive_feature=` has one group only, so there is no other to compare with "
                "and nothing is adjusted.",
                hint="Pass rows of both groups, and check any `transform_feature=`.",
            )
            return classes, positive, None
        return classes, positive, group

    def _row_weights(self, y: Bools, group: Bools) -> Floats:
        weigh = self.strategy if callable(self.strategy) else _parity_weights
        returned = np.asarray(weigh(y, group))
        if returned.shape not in ((2, 2), y.shape):
            raise InputError(
                "The function in `strategy=` must return a weight for each row, or a 2 by 2 table "
                f"of weights by label and group, not an array of shape {returned.shape}.",
                code="wrong-shape",
            )
        if returned.ndim == 2:
            returned = returned[y.astype(int), group.astype(int)]
        weights = as_numbers("The weights of `strategy=`", returned, len(y), 0)
        if not weights.any():
            raise InputError(
                "The weights of `strategy=` are all zero.",
                code="zero-weights",
                hint="Give some row a weight.",
            )
        return weights

    def _draw_rows(self, y: Bools, group: Bools) -> Indices:
        rng = np.random.default_rng(draw_seed(self.random_state))
        weights = self._row_weights(y, group)
        cells = 2 * y + group
        drawn = []
        for cell in np.unique(cells):
            shuffled = rng.permutation(np.flatnonzero(cells == cell))
            drawn.append(np.repeat(shuffled, _round_to_copies(weights[shuffled])))
        return np.sort(np.concatenate(drawn))

    def _relabel(self, X: Any, y: Bools, group: Bools, given: dict[str, Any]) -> Bools:
        gap = y[group].mean() - y[~group].mean()
        favoured = group if gap > 0 else ~group  # with the higher share of positives
        if callable(self.strategy):
            wanted = self.strategy(y, group)
        else:
            wanted = abs(gap) * group.sum() * (~group).sum() / len(y)
        if np.ndim(wanted) or not 0 <= wanted < np.inf:
            raise InputError(
                "To relabel, the function in `strategy=` must return one number, at least 0: how "
                "many labels to flip in each group.",
                code="invalid-flip-count",
            )
        flips = round(wanted)
        lowest_first = self._cross_validated_scores(X, y, given).argsort(kind="stable")
        highest_first = lowest_first[::-1]
        demotable = lowest_first[(favoured & y)[lowest_first]]
        promotable = highest_first[(~favoured & ~y)[highest_first]]
        labels = y.copy()
        labels[demotable[:flips]] = False
        labels[promotable[:flips]] = True
        return labels

    def _cross_validated_scores(self, X: Any, y: Bools, given: dict[str, Any]) -> Floats:
        """A model's scores on its own training rows would only repeat their labels."""
        seed = draw_seed(self.random_state)
        estimator = fill_seeds(clone(self.estimator), seed)
        given = {name: value for name, value in given.items() if name != "pos_label"}
        scores = np.empty(len(y))
        for train, test in StratifiedKFold(3, shuffle=True, random_state=seed).split(y, y):
            model = fit_clone(estimator, X, y.astype(int), given, train)
            scores[test] = risk_scores(model, take(X, test))
        return scores


class _FairClassifier(Wrapper, _Fair):
    @documented(MODEL_TERMS, _TERMS)
    def fit(
        self, X: Any, y: ArrayLike, *, sensitive_feature: Any = None, **parameters: Any
    ) -> Self:
        """Adjust the training rows for the two groups, and train the estimator on them.

        Parameters
        ----------
        **parameters
            Keywords for the estimator's own ``fit``, such as costs or ``sample_weight``. An array
            with a value for each row follows its rows if they are resampled.
        """
        pos_label = parameters.get("pos_label")
        classes, positive, group = self._read_groups(X, y, sensitive_feature, pos_label)
        same_rows({"X": X, **parameters})
        weights = parameters.pop("sample_weight", None)
        if weights is not None:
            parameters |= weights_for(self.estimator, weights)
        X, _ = indexable(X, positive)
        rows = None
        if group is not None:
            rows, positive, parameters = self._adjust(X, positive, group, parameters)
        estimator = fill_seeds(clone(self.estimator), draw_seed(self.random_state))
        labels = classes[positive.astype(int)]
        return self._keep_fitted(fit_clone(estimator, X, labels, parameters, rows))

    def _adjust(self, X: Any, y: Bools, group: Bools, given: dict[str, Any]) -> Any:
        """Return the rows to train on, the labels of all rows, and the estimator's parameters."""
        raise NotImplementedError


@documented(_TERMS)
class BiasReweighingClassifier(_FairClassifier):
    """Trains a classifier with weights that give two groups of customers the same churn rate.

    The model then has less reason to favour one group over the other.

    Parameters
    ----------
    estimator
        The classifier or pipeline to train. Its ``fit`` must take ``sample_weight``.

    Examples
    --------
    One group churns at 60% and the other at 20%, but the model learns no difference:

    >>> from sklearn.linear_model import LogisticRegression
    >>> from eprofits.models import BiasReweighingClassifier
    >>> senior, churned = [1] * 50 + [0] * 50, [1, 1, 1, 0, 0] * 10 + [1, 0, 0, 0, 0] * 10
    >>> X = [[value] for value in senior]
    >>> model = BiasReweighingClassifier(LogisticRegression())
    >>> model = model.fit(X, churned, sensitive_feature=senior)
    >>> model.predict_proba([[1], [0]])[:, 1].round(1).tolist()
    [0.4, 0.4]
    """

    def _adjust(self, X: Any, y: Bools, group: Bools, given: dict[str, Any]) -> Any:
        weights = self._row_weights(y, group)
        weights = weights / weights.max()
        (keyword,) = weights_for(self.estimator, weights)
        given_weights = np.asarray(given.get(keyword, 1))
        return None, y, given | {keyword: weights * given_weights}


@documented(_TERMS)
class BiasResamplingClassifier(_FairClassifier):
    """Trains a classifier on rows resampled to give two groups of customers the same churn rate.

    It drops or repeats rows where :class:`BiasReweighingClassifier` weights them, so the estimator
    does not need to take ``sample_weight``.

    Examples
    --------
    One group churns at 60% and the other at 20%, but the model learns no difference:

    >>> from sklearn.linear_model import LogisticRegression
    >>> from eprofits.models import BiasResamplingClassifier
    >>> senior, churned = [1] * 50 + [0] * 50, [1, 1, 1, 0, 0] * 10 + [1, 0, 0, 0, 0] * 10
    >>> X = [[value] for value in senior]
    >>> model = BiasResamplingClassifier(LogisticRegression())
    >>> model = model.fit(X, churned, sensitive_feature=senior)
    >>> model.predict_proba([[1], [0]])[:, 1].round(1).tolist()
    [0.4, 0.4]
    """

    def _adjust(self, X: Any, y: Bools, group: Bools, given: dict[str, Any]) -> Any:
        return self._draw_rows(y, group), y, given


@documented(_TERMS, _RELABELLING)
class BiasRelabelingClassifier(_FairClassifier):
    """Trains a classifier after flipping labels to give two groups the same churn rate.

    The labels that the estimator is least certain about are the ones that are flipped.

    Examples
    --------
    One group churns at 60% and the other at 20%, but the model learns no difference:

    >>> from sklearn.linear_model import LogisticRegression
    >>> from eprofits.models import BiasRelabelingClassifier
    >>> senior, churned = [1] * 50 + [0] * 50, [1, 1, 1, 0, 0] * 10 + [1, 0, 0, 0, 0] * 10
    >>> X = [[value] for value in senior]
    >>> model = BiasRelabelingClassifier(LogisticRegression())
    >>> model = model.fit(X, churned, sensitive_feature=senior)
    >>> model.predict_proba([[1], [0]])[:, 1].round(1).tolist()
    [0.4, 0.4]
    """

    def _adjust(self, X: Any, y: Bools, group: Bools, given: dict[str, Any]) -> Any:
        return None, self._relabel(X, y, group, given), given


class _FairSampler(Sampler, _Fair):
    @documented(MODEL_TERMS, _TERMS)
    def fit_resample(
        self, X: Any, y: ArrayLike, *, sensitive_feature: Any = None
    ) -> tuple[Any, Any]:
        """Return the adjusted X and y, each of the type that it was passed as.

        Parameters
        ----------
        y
            Each customer's label, out of two classes.
        """
        return self._resample(X, y, {"sensitive_feature": sensitive_feature})

    def _parameter_names(self) -> frozenset[str]:
        return frozenset(["sensitive_feature"])

    def _reason_not_to_sample(self, given: dict[str, Any]) -> Diagnostic | None:
        return _NO_FEATURE if given.get("sensitive_feature") is None else None


@documented(MODEL_TERMS, _TERMS)
class BiasResampler(_FairSampler):
    """Drops and repeats rows so that two groups of customers have the same churn rate.

    These are the rows that :class:`BiasResamplingClassifier` trains on. The sampler can be a step
    of an imbalanced-learn pipeline.

    Attributes
    ----------
    sample_indices_
        The positions in X of the sampled rows.

    Examples
    --------
    >>> from eprofits.models import BiasResampler
    >>> senior, churned = [1] * 50 + [0] * 50, [1, 1, 1, 0, 0] * 10 + [1, 0, 0, 0, 0] * 10
    >>> X = [[value] for value in senior]
    >>> X, y = BiasResampler().fit_resample(X, churned, sensitive_feature=senior)
    >>> sum(y[:50]), sum(y[50:])  # the churners in each group, who were 30 and 10
    (20, 20)
    """

    def __init__(
        self,
        *,
        strategy: str | Callable[..., Any] = "statistical parity",
        transform_feature: Callable[..., Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.strategy = strategy
        self.transform_feature = transform_feature
        self.random_state = random_state

    def _sample(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[Indices, Any]:
        _, positive, group = self._read_groups(X, y, given["sensitive_feature"])
        rows = np.arange(len(y)) if group is None else self._draw_rows(positive, group)
        return rows, y[rows]


@documented(_TERMS, _RELABELLING)
class BiasRelabler(_FairSampler):
    """Flips the least certain labels so that two groups of customers have the same churn rate.

    These are the labels that :class:`BiasRelabelingClassifier` trains on. X is returned unchanged.
    The sampler can be a step of an imbalanced-learn pipeline.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from eprofits.models import BiasRelabler
    >>> senior, churned = [1] * 50 + [0] * 50, [1, 1, 1, 0, 0] * 10 + [1, 0, 0, 0, 0] * 10
    >>> X = [[value] for value in senior]
    >>> X, y = BiasRelabler(LogisticRegression()).fit_resample(X, churned, sensitive_feature=senior)
    >>> sum(y[:50]), sum(y[50:])  # the churners in each group, who were 30 and 10
    (20, 20)
    """

    _draws_rows = False

    def _sample(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[Indices, Any]:
        classes, positive, group = self._read_groups(X, y, given["sensitive_feature"])
        if group is not None:
            positive = self._relabel(X, positive, group, {})
        return np.arange(len(y)), classes[positive.astype(int)]
