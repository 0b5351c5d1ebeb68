"""The hazard model as a scikit-learn classifier."""

from dataclasses import asdict
from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
from threadpoolctl import threadpool_limits

from eprofits._inputs import (
    Bools,
    Floats,
    InputError,
    Rows,
    _vector,
    counted,
    listing,
    same_rows,
    unknown,
    whole_number,
)
from eprofits.models._encoding import Features
from eprofits.models.survival._logistic import fit_logistic
from eprofits.models.survival._months import LONGEST, FollowUp, Sample
from eprofits.models.survival._terms import Terms, anniversary
from eprofits.models.survival._trees import corrections, fit_trees

CELLS = 500_000  # rows times months in one block of predictions


class HazardClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Each customer's chance of leaving in every coming month, and so their survival curve."""

    def __init__(
        self,
        horizon: int = 1,
        *,
        tenure: str | int | None = None,
        max_rows: int = 250_000,
        random_state: Any = None,
    ) -> None:
        self.horizon = horizon
        self.tenure = tenure
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, duration: Any = None, entry: Any = None, groups: Any = None
    ) -> Self:
        """Learn from customers as they were known at a cut-off."""
        horizon = whole_number("horizon", self.horizon, 1, LONGEST)
        most = whole_number("max_rows", self.max_rows, 1000)
        same_rows({"X": X, "y": y, "duration": duration, "entry": entry, "groups": groups})
        self._features = Features.of(X) if _is_frame(X) else None
        matrix = self._matrix(X, reset=True)
        left = self._labels(y, len(matrix))
        if duration is None and entry is not None:
            raise InputError("`entry=` needs `duration=`. Pass the months that each row lasted.")
        # A bare label is one step, as long as the horizon.
        self._step = horizon if duration is None else 1
        self._tenure_at = self._tenure_column()
        followed = FollowUp.of(left, np.ones(len(left)) if duration is None else duration, entry)
        self.follow_up_ = followed.longest() * self._step
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        sample = followed.sample(_customers(groups, len(left), rng), horizon, most, rng)
        with threadpool_limits(1):
            self._learn(matrix, sample)
        return self

    def predict_hazard(self, X: Any, months: int) -> Floats:
        """Return the chance of leaving in each month, for those still there: (rows, months)."""
        check_is_fitted(self, "_weights")
        matrix = self._matrix(X, reset=False)
        month = np.arange(whole_number("months", months, 1, LONGEST))
        terms, tenure = Terms(**self._terms), self._tenures(matrix)
        found, size = np.empty((len(matrix), months)), CELLS // max(months, 25)
        for start in range(0, len(matrix), size):
            rows = slice(start, start + size)
            held, age, yearly = self._clock(tenure[rows, None], month)
            shaped = terms.of_rows(matrix[rows])
            margin = terms.margins(self._weights, shaped, held, age, yearly)
            if self._trees:
                margin += corrections(self._trees, matrix[rows], held, yearly)
            found[rows] = expit(np.clip(margin, -30, 30))
        return found if self._step == 1 else -np.expm1(np.log1p(-found) / self._step)

    def predict_survival(self, X: Any, months: int) -> Floats:
        """Return the chance of still being there after 0, 1, ... months: (rows, months + 1)."""
        hazard = self.predict_hazard(X, months)
        found = np.ones((len(hazard), months + 1))
        np.cumprod(np.subtract(1, hazard, out=hazard), axis=1, out=found[:, 1:])
        return found

    def predict_proba(self, X: Any) -> Floats:
        """Return the chances of outlasting the horizon and of leaving within it."""
        stays = self.predict_survival(X, self.horizon)[:, -1]
        return np.column_stack([stays, 1 - stays])

    def predict(self, X: Any) -> Any:
        """Return the likelier class. To decide whom to contact, use the probabilities."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _learn(self, matrix: Floats, sample: Sample) -> None:
        names = self._features.names if self._features else []
        text = [names.index(each) for each in self._features.levels] if self._features else []
        terms = Terms.of(matrix[:: 1 + len(matrix) // 50_000], text)
        month, age, yearly = self._clock(self._tenures(matrix)[sample.row], sample.month)
        rows = matrix[sample.row]
        parts = np.array_split(rows, 1 + len(rows) // 4096)
        shaped = np.concatenate([np.ascontiguousarray(terms.of_rows(each)) for each in parts])

        def design(pairs: slice) -> Any:
            return terms.design(shaped[pairs], month[pairs], age[pairs], yearly[pairs])

        weights = fit_logistic(design, sample, terms.penalty_groups())
        margin = np.concatenate(
            [design(slice(at, at + 4096)) @ weights for at in range(0, len(rows), 4096)]
        )
        self._trees = fit_trees(rows, text, sample, month, yearly, margin)
        weights[0] -= sample.offset
        self._terms, self._weights = asdict(terms), weights

    def _clock(self, tenure: Floats, month: Rows) -> tuple[Rows, Floats, Bools]:
        """The month, held at the follow-up's last; the tenure then; whether a year ends in it."""
        held = np.minimum(month, self.follow_up_ // self._step - 1)
        yearly = anniversary(tenure, month) & (self._step == 1)
        return held, np.where(np.isnan(tenure), 12, tenure) + held, yearly

    def _matrix(self, X: Any, reset: bool) -> Floats:
        if self._features is None:
            checks = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
            return np.asarray(validate_data(self, X, reset=reset, **checks))
        if reset:
            validate_data(self, X, skip_check_array=True)
        return self._features.matrix(X)

    def _labels(self, y: Any, length: int) -> Bools:
        labels = _vector("y", column_or_1d(y, warn=True), length)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported, but y holds "
                f"{listing(self.classes_.tolist())}. Say only whether each customer left."
            )
        if len(self.classes_) < 2:
            raise InputError("y has one class only. Pass customers who left and some who stayed.")
        return np.asarray(labels == self.classes_[1])

    def _tenure_column(self) -> int | None:
        if self.tenure is None:
            return None
        if not isinstance(self.tenure, str):
            return whole_number("tenure", self.tenure, 0, self.n_features_in_ - 1)
        names = self._features.names if self._features else []
        if self.tenure not in names:
            raise unknown("column", self.tenure, names)
        return names.index(self.tenure)

    def _tenures(self, matrix: Floats) -> Floats:
        if self._tenure_at is None:
            return np.zeros(len(matrix))
        tenure = np.floor(matrix[:, self._tenure_at])
        if count := np.count_nonzero(tenure < 0):
            raise InputError(
                f"The column of `tenure=` is negative in {counted(count, 'row')}. Give the months "
                "completed at the cut-off."
            )
        return np.asarray(tenure)

    def _state(self) -> dict[str, Any]:
        """The fitted model in plain JSON values."""
        seed = self.random_state
        return {name: getattr(self, name) for name in _PLAIN} | {
            "settings": self.get_params() | {"random_state": seed if type(seed) is int else None},
            "features": self._features and asdict(self._features),
            "classes": self.classes_.tolist(),
            "weights": self._weights.tolist(),
        }

    @classmethod
    def _restored(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["settings"])
        vars(model).update({name: state[name] for name in _PLAIN})
        model._features = state["features"] and Features(**state["features"])
        model.classes_, model._weights = np.array(state["classes"]), np.array(state["weights"])
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags


_PLAIN = ("follow_up_", "n_features_in_", "_step", "_tenure_at", "_terms", "_trees")


def _is_frame(X: Any) -> bool:
    table = nw.from_native(X, eager_only=True, pass_through=True)
    return isinstance(table, nw.DataFrame) and all(isinstance(each, str) for each in table.columns)


def _customers(groups: Any, length: int, rng: Any) -> Rows:
    """Number the customers in a random order, so that any run of them is a fair sample."""
    if groups is None:
        return np.asarray(rng.permutation(length))
    names, places = np.unique(_vector("`groups=`", groups, length), return_inverse=True)
    return np.asarray(rng.permutation(len(names))[places])
