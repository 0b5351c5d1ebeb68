"""Bagging of cost-sensitive models (Correa Bahnsen, Aouada and Ottersten, 2015)."""

import numbers
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from eprofits._arrays import Floats, Indices
from eprofits._docstrings import documented
from eprofits._threads import map_in_threads
from eprofits._validation import one_of, whole_number
from eprofits.diagnostics import InputError
from eprofits.metrics import Objective
from eprofits.models._base import Model, track_steps
from eprofits.models._cost_parameters import TakesCosts, loss_owner
from eprofits.models._parameter_docs import MODEL_TERMS, TREE_TERMS
from eprofits.models.trees._nodes import log_ratio
from eprofits.models.trees._tree import CSTreeClassifier, TreeModel, resolve_count

COMBINATIONS = ("mean_gain", "majority_voting", "weighted_voting")

_TERMS = """
n_estimators
    The number of models in the ensemble.
combination
    How the models decide together. ``"mean_gain"`` averages the gains in the trees' leaves, or the
    scores of models that are not trees. ``"majority_voting"`` counts their decisions.
    ``"weighted_voting"`` weights each vote by how far that model beats the worst one, on the rows
    that it did not train on.
bootstrap
    Whether each model's training rows are drawn with replacement.
max_samples
    How many rows each model trains on: an integer for a number, a float for a share, or None for as
    many as there are.
"""


@dataclass(frozen=True)
class _TrainedCopy:
    model: Model
    features: Indices | None  # the columns that it reads, or None for all
    out_of_bag_loss: float  # NaN if it was not measured


class _BaggedModel(Model):
    """Copies of one model, each trained on a sample of the rows.

    The members are trained and asked through the private methods of :class:`Model`, as their rows
    and costs have been checked once for all.
    """

    n_estimators: int
    combination: str
    max_samples: int | float | None
    bootstrap: bool
    n_jobs: int | None
    verbose: bool

    @property
    def estimators_features_(self) -> list[Indices]:
        """For each model in the ensemble, the positions of the columns of X that it reads."""
        check_is_fitted(self, "threshold_")
        return [
            np.arange(self.n_features_in_) if features is None else features
            for features in self._features
        ]

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's importance, averaged over the ensemble. The models must be trees."""
        features_read = self.estimators_features_
        total = np.zeros(self.n_features_in_)
        for member, features, weight in zip(
            self.estimators_, features_read, self.estimator_weights_, strict=True
        ):
            np.add.at(total, features, weight * member.feature_importances_)
        return total / (total.sum() or 1)

    def _template(self) -> Model:
        """The unfitted model of which each member is a copy."""
        raise NotImplementedError

    def _draw_features(self, count: int, rng: np.random.Generator) -> Indices | None:
        return None

    def _fit(self, X: Any, objective: Objective) -> None:
        weighted = one_of("combination", self.combination, COMBINATIONS) == "weighted_voting"
        count = whole_number("n_estimators", self.n_estimators, 1)
        size = resolve_count("max_samples", self.max_samples, len(X))
        template = self._template()
        most_rows = len(X) - 1 if weighted else len(X)
        if not self.bootstrap and size > most_rows:
            raise InputError(
                f"`max_samples=` asks for {size:,} of the {len(X):,} rows.",
                code="sample-too-large",
                hint=(
                    "Without `bootstrap=`, no row can be drawn twice, and weighted voting also "
                    "needs some rows left over to test each model on.",
                    "Lower `max_samples=`, or set `bootstrap=` to True.",
                ),
            )

        X = np.ascontiguousarray(X)  # members take whole rows
        y = objective.y
        names = np.array(self._feature_names(), dtype=object)

        def train_copy(seed: int) -> _TrainedCopy:
            rng = np.random.default_rng(seed)
            rows = np.sort(rng.choice(len(X), size, replace=self.bootstrap))
            # A member that sees one class has nothing to learn, so it gets a row of the other.
            if np.count_nonzero(y[rows]) in (0, size):
                rows = np.append(rows, rng.choice(np.flatnonzero(y != y[rows[0]])))
            features = self._draw_features(X.shape[1], rng)
            member = clone(template)
            if "random_state" in member.get_params():
                member.set_params(random_state=seed)
            member.classes_ = self.classes_
            member._positive = self._positive  # noqa: SLF001
            sample = _take_columns(X.take(rows, axis=0), features)
            member._train(sample, objective.take(rows))  # noqa: SLF001
            member_names = names if features is None else names[features]
            member._known_as = member_names.tolist()  # noqa: SLF001
            loss = _out_of_bag_loss(member, X, objective, rows, features) if weighted else np.nan
            return _TrainedCopy(model=member, features=features, out_of_bag_loss=loss)

        seeds = self._rng().integers(2**31 - 1, size=count).tolist()
        training = map_in_threads(train_copy, seeds, self.n_jobs)
        copies = list(track_steps(count, "Members", self.verbose, training))
        self.estimators_ = [copy.model for copy in copies]
        self._features = [copy.features for copy in copies]
        self.estimator_weights_ = _vote_weights(np.array([copy.out_of_bag_loss for copy in copies]))

    def _copy_for_half(self, rows: int) -> Self:
        twin = super()._copy_for_half(rows)
        if isinstance(self.max_samples, numbers.Integral) and not self.bootstrap:
            # Half of the rows may be fewer than that number.
            twin.max_samples = min(int(self.max_samples), rows - 1) / rows
        return twin

    def _matrix(self, X: Any, reset: bool) -> Any:
        matrix = super()._matrix(X, reset)
        if isinstance(self._template(), TreeModel):
            return matrix.astype(np.float32, copy=False)
        return matrix

    def _margin(self, X: Any) -> Floats:
        def evidence_of(index: int) -> Floats:
            """One member's evidence against and for targeting each row."""
            member = self.estimators_[index]
            inputs = _take_columns(X, self._features[index])
            if self.combination == "mean_gain":
                return np.asarray(member._stakes(inputs))  # noqa: SLF001
            targeted = member._decision(inputs) > 0  # noqa: SLF001
            return np.asarray(np.eye(2)[targeted.astype(int)])

        by_member = map_in_threads(evidence_of, range(len(self.estimators_)), self.n_jobs)
        total = np.zeros((len(X), 2))
        for weight, evidence in zip(self.estimator_weights_, by_member, strict=True):
            total += weight * evidence
        return log_ratio(total)

    def _best_cut(self, X: Any, objective: Objective) -> float:
        # Each member has its own cut in it, and on their training rows members look too good.
        return 0.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self._template()).input_tags.allow_nan
        return tags


def _out_of_bag_loss(
    member: Model, X: Any, objective: Objective, rows: Indices, features: Indices | None
) -> float:
    """A member's loss on the rows that it did not train on, or NaN if there are none."""
    left_out = np.setdiff1d(np.arange(len(X)), rows)
    if not len(left_out):
        return np.nan
    scores = member._decision(_take_columns(X[left_out], features))  # noqa: SLF001
    if objective.probabilities:  # it is the member's vote that counts
        scores = 1 / (1 + np.exp(np.where(scores > 0, -5.0, 5.0)))
    return objective.take(left_out).loss(scores)


def _vote_weights(losses: Floats) -> Floats:
    """Weigh each member by its lead over the worst, or all alike if none has a lead."""
    measured = np.isfinite(losses)
    worst = np.max(losses, where=measured, initial=-np.inf)
    lead = np.where(measured, worst - losses, 0)
    if lead.any():
        return np.asarray(lead / lead.sum())
    return np.full(len(losses), 1 / len(losses))


def _unpruned_tree() -> CSTreeClassifier:
    return CSTreeClassifier(max_depth=8, min_samples_leaf=0.005, ccp_alpha=None)


def _take_columns(X: Any, features: Indices | None) -> Any:
    return X if features is None else np.ascontiguousarray(X[:, features])


@documented(MODEL_TERMS, TREE_TERMS, _TERMS)
class CSForestClassifier(_BaggedModel):
    """A random forest of cost-sensitive trees, each a :class:`CSTreeClassifier`.

    Examples
    --------
    >>> from eprofits.models import CSForestClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = CSForestClassifier(n_estimators=10, max_samples=1.0)
    >>> model = model.fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: Any = None,
        combination: str = "mean_gain",
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 0.005,
        max_features: int | float | str | None = 0.25,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str | None = None,
        bootstrap: bool = True,
        max_samples: int | float | None = 0.2,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.loss = loss
        self.combination = combination
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @documented(MODEL_TERMS)
    def apply(self, X: Any) -> Indices:
        """Return the number of each customer's leaf, with a column for each tree."""
        check_is_fitted(self, "threshold_")
        matrix = self._matrix(X, reset=False)
        return np.column_stack([tree.apply(matrix) for tree in self.estimators_])

    def _template(self) -> Model:
        tree = CSTreeClassifier()
        settings = self.get_params(deep=False)
        tree_settings = tree.get_params().keys() - {"loss", "random_state"}
        return tree.set_params(**{name: settings[name] for name in tree_settings & settings.keys()})


@documented(MODEL_TERMS, _TERMS)
class CSBaggingClassifier(_BaggedModel):
    """Copies of a cost-sensitive model, each trained on a sample of the rows and the features.

    Parameters
    ----------
    estimator
        The model to copy: a linear, boosted, tree or evolutionary model of this package. By default
        it is a :class:`CSTreeClassifier` that is not pruned.
    loss
        What the copies train on: a :class:`~eprofits.metrics.Metric`, a metric's scorer, or an
        :class:`~eprofits.Economics`. By default it is the estimator's own loss.
    bootstrap_features
        Whether each model's features are drawn with replacement.
    max_features
        How many features each model gets: an integer for a number, a float for a share, ``"sqrt"``,
        ``"log2"``, or None for all.

    Examples
    --------
    >>> from eprofits.models import CSBaggingClassifier, CSLogitClassifier
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> model = CSBaggingClassifier(CSLogitClassifier(), n_estimators=5, max_samples=1.0)
    >>> model = model.fit(complaints, churned, fn_cost=100, fp_cost=20)
    >>> model.predict([[0], [3]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 30,
        *,
        loss: Any = None,
        combination: str = "mean_gain",
        bootstrap: bool = True,
        max_samples: int | float | None = 0.5,
        bootstrap_features: bool = False,
        max_features: int | float | str | None = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.loss = loss
        self.combination = combination
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.bootstrap_features = bootstrap_features
        self.max_features = max_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _template(self) -> Model:
        if self.estimator is None:
            return _unpruned_tree()
        if not isinstance(self.estimator, Model):
            raise InputError(
                "`estimator=` must be a model that trains on costs, such as CSTreeClassifier, "
                f"not {type(self.estimator).__name__}.",
                code="wrong-type",
                hint="If you need a pipeline or another wrapper, put the CSBaggingClassifier "
                "inside it.",
            )
        return self.estimator

    def _default_part(self, name: str, given: Any) -> Any:
        return _unpruned_tree() if name == "estimator" else super()._default_part(name, given)

    def _owner(self) -> TakesCosts:
        return loss_owner(self._template()) if self.loss is None else self

    def _draw_features(self, count: int, rng: np.random.Generator) -> Indices | None:
        size = min(resolve_count("max_features", self.max_features, count), count)
        if size == count and not self.bootstrap_features:
            return None
        return np.sort(rng.choice(count, size, replace=self.bootstrap_features))
