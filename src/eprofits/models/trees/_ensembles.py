"""Bagging of cost-sensitive models (Correa Bahnsen, Aouada and Ottersten, 2015)."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from eprofits._inputs import Floats, InputError, Rows, one_of, whole_number
from eprofits.metrics import Objective
from eprofits.models._base import Model, in_threads, steps
from eprofits.models.trees._nodes import log_ratio
from eprofits.models.trees._tree import CSTreeClassifier, Tree, how_many

COMBINATIONS = ("mean_gain", "majority_voting", "weighted_voting")


class _Ensemble(Model):
    n_estimators: int
    combination: str
    max_samples: int | float | None
    bootstrap: bool
    n_jobs: int | None
    verbose: bool

    @property
    def estimators_features_(self) -> list[Rows]:
        """For each member, the positions of the columns that it reads."""
        check_is_fitted(self, "threshold_")
        return [np.arange(self.n_features_in_) if own is None else own for own in self._features]

    @property
    def feature_importances_(self) -> Floats:
        """The members' importances, averaged by their weights. Only trees have them."""
        read, total = self.estimators_features_, np.zeros(self.n_features_in_)
        for member, own, weight in zip(
            self.estimators_, read, self.estimator_weights_, strict=True
        ):
            np.add.at(total, own, weight * member.feature_importances_)
        return total / (total.sum() or 1)

    def _member(self) -> Model:
        raise NotImplementedError

    def _draw_features(self, count: int, rng: np.random.Generator) -> Rows | None:
        return None

    def _fit(self, X: Any, objective: Objective) -> None:
        weighted = one_of("combination", self.combination, COMBINATIONS) == "weighted_voting"
        count = whole_number("n_estimators", self.n_estimators, 1)
        size, template = how_many("max_samples", self.max_samples, len(X)), self._member()
        if not self.bootstrap and size + weighted > len(X):
            raise InputError(
                "Without `bootstrap=`, `max_samples=` can be at most all the rows, and weighted "
                "voting needs some left over."
            )

        y, names = objective.y, np.array(self._own_names(), dtype=object)

        def grow(seed: int) -> tuple[Model, Rows | None, float]:
            rng, member = np.random.default_rng(seed), clone(template)
            rows = np.sort(rng.choice(len(X), size, replace=self.bootstrap))
            # A member that sees one class has nothing to learn, so it gets a row of the other.
            if len(np.unique(y[rows])) == 1:
                rows = np.append(rows, rng.choice(np.flatnonzero(y != y[rows[0]])))
            features = self._draw_features(X.shape[1], rng)
            if "random_state" in member.get_params():
                member.set_params(random_state=seed)
            member.classes_, member._positive = self.classes_, self._positive
            member._train(_columns(X[rows], features), objective.take(rows))
            member._known_as = names[slice(None) if features is None else features].tolist()
            left_out = np.setdiff1d(np.arange(len(X)), rows) if weighted else ()
            if not len(left_out):
                return member, features, np.nan
            scores = member._decision(_columns(X[left_out], features))
            if objective.probabilities:  # it is the member's vote that counts
                scores = 1 / (1 + np.exp(np.where(scores > 0, -5.0, 5.0)))
            return member, features, objective.take(left_out).loss(scores)

        seeds = self._rng().integers(2**31 - 1, size=count).tolist()
        grown = steps(count, "Members", self.verbose, in_threads(grow, seeds, self.n_jobs))
        self.estimators_, self._features, losses = map(list, zip(*grown, strict=True))
        known = np.isfinite(losses)
        lead = np.where(known, np.max(losses, where=known, initial=-np.inf) - np.array(losses), 0)
        self.estimator_weights_ = lead / lead.sum() if lead.any() else np.full(count, 1 / count)

    def _matrix(self, X: Any, reset: bool) -> Any:
        matrix = super()._matrix(X, reset)
        return matrix.astype(np.float32, copy=False) if isinstance(self._member(), Tree) else matrix

    def _margin(self, X: Any) -> Floats:
        def say(index: int) -> Floats:
            member, own = self.estimators_[index], _columns(X, self._features[index])
            if self.combination == "mean_gain":
                return np.asarray(member._stakes(own))
            return np.asarray(np.eye(2)[(member._decision(own) > 0).astype(int)])

        said = in_threads(say, range(len(self.estimators_)), self.n_jobs)
        total = np.zeros((len(X), 2))
        for weight, stakes in zip(self.estimator_weights_, said, strict=True):
            total += weight * stakes
        return log_ratio(total)

    def _best_cut(self, X: Any, objective: Objective) -> float:
        # Each member has its own cut in it, and on their training rows members look too good.
        return 0.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self._member()).input_tags.allow_nan
        return tags


def _unpruned() -> CSTreeClassifier:
    return CSTreeClassifier(max_depth=8, min_samples_leaf=0.005, ccp_alpha=None)


def _columns(X: Any, features: Rows | None) -> Any:
    return X if features is None else np.ascontiguousarray(X[:, features])


class CSForestClassifier(_Ensemble):
    """A random forest of :class:`CSTreeClassifier`.

    Parameters
    ----------
    n_estimators
        The number of trees.
    loss
        Any metric, or an Economics. The default has the four costs.
    combination
        ``"mean_gain"`` averages the leaves' gains. ``"majority_voting"`` counts their decisions,
        and ``"weighted_voting"`` weighs each tree by its lead over the worst on the rows that it
        did not see.
    bootstrap, max_samples
        Whether each tree's rows are drawn with replacement, and their number or share.
    n_jobs, random_state, verbose
        Threads, the seed, and whether to show progress.

    The other parameters are the trees'.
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

    def apply(self, X: Any) -> Rows:
        """Return the number of each row's leaf, with a column for each tree."""
        check_is_fitted(self, "threshold_")
        matrix = self._matrix(X, reset=False)
        return np.column_stack([tree.apply(matrix) for tree in self.estimators_])

    def _member(self) -> Model:
        tree, own = CSTreeClassifier(), self.get_params(deep=False)
        shared = own.keys() & tree.get_params().keys() - {"loss", "random_state"}
        return tree.set_params(**{name: own[name] for name in shared})


class CSBaggingClassifier(_Ensemble):
    """Copies of a cost-sensitive model, each on a sample of the rows and of the features.

    Parameters
    ----------
    estimator
        A linear, boosted, tree or evolutionary model of this package; by default an unpruned
        :class:`CSTreeClassifier`. Under ``"mean_gain"``, those that are not trees average scores.
    loss
        What the members train on. By default it is the estimator's metric.
    max_features, bootstrap_features
        The number or share of features for each member, and whether they may repeat.

    The other parameters are those of :class:`CSForestClassifier`.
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

    def _member(self) -> Model:
        if self.estimator is None:
            return _unpruned()
        if not isinstance(self.estimator, Model):
            raise InputError(
                "`estimator=` must be a model that trains on costs, such as CSTreeClassifier, not "
                f"{type(self.estimator).__name__}. Put any wrapper or pipeline around the bagging."
            )
        return self.estimator

    def _default_part(self, name: str, given: Any) -> Any:
        return _unpruned() if name == "estimator" else super()._default_part(name, given)

    def _owner(self) -> Any:
        return self._member()._owner() if self.loss is None else self

    def _draw_features(self, count: int, rng: np.random.Generator) -> Rows | None:
        size = min(how_many("max_features", self.max_features, count), count)
        if size == count and not self.bootstrap_features:
            return None
        return np.sort(rng.choice(count, size, replace=self.bootstrap_features))
