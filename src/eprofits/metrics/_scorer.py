"""Scores and decisions from a fitted classifier, and what scikit-learn asks of a scorer."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from eprofits._arrays import Bools, Floats
from eprofits.diagnostics import InputError, unknown


def _positive_column(estimator: Any, pos_label: object) -> int:
    classes = np.asarray(getattr(estimator, "classes_", [0, 1])).tolist()
    positive = 1 if pos_label is None else pos_label
    if positive not in classes:
        raise unknown("`pos_label=`", positive, classes)
    return int(classes.index(positive))


def positive_scores(estimator: Any, X: Any, pos_label: object, *, probabilities: bool) -> Floats:
    """Return the scores that a metric judges. With ``probabilities``, they are from 0 to 1.

    A model that trained on costs is judged on the score that it was trained to give and decides
    by. Any other is judged on its probability or, where a ranking will do, on its margin.
    """
    if hasattr(estimator, "decision_function"):
        if _decides(estimator, "decision_function"):
            margin = positive_margin(estimator, X, pos_label)
            return np.asarray(scipy.special.expit(margin)) if probabilities else margin
        if not probabilities and not hasattr(estimator, "predict_proba"):
            return positive_margin(estimator, X, pos_label)
    return positive_probability(estimator, X, pos_label)


def positive_probability(estimator: Any, X: Any, pos_label: object) -> Floats:
    index = _positive_column(estimator, pos_label)
    if not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"{type(estimator).__name__} has no predict_proba, and this score needs probabilities.",
            code="no-probabilities",
            hint="Wrap the classifier in CalibratedClassifierCV.",
        )
    return np.asarray(estimator.predict_proba(X), dtype=np.float64)[:, index]


def positive_margin(estimator: Any, X: Any, pos_label: object) -> Floats:
    sign = 1 if _positive_column(estimator, pos_label) else -1  # it speaks for the second class
    return np.asarray(estimator.decision_function(X), dtype=np.float64) * sign


def own_decisions(estimator: Any, X: Any, pos_label: object) -> Bools | None:
    """Return whom the estimator targets, or None if it only predicts the likelier class."""
    if not _decides(estimator, "predict"):
        return None
    predicted = estimator.predict(X)
    positive = estimator.classes_[_positive_column(estimator, pos_label)]
    return np.asarray(predicted == positive)


def _decides(estimator: Any, method: str) -> bool:
    """Whether that method's output has costs or a chosen threshold in it."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

    if isinstance(estimator, FrozenEstimator):
        return _decides(estimator.estimator, method)
    if hasattr(estimator, "steps"):
        steps = [step for _, step in estimator.steps]
        samplers = [step for step in steps if hasattr(step, "fit_resample")]
        return any(_decides(step, method) for step in [*samplers, steps[-1]])
    if hasattr(estimator, "_deciding_methods"):
        return method in estimator._deciding_methods
    if isinstance(estimator, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return method == "predict" or _decides(estimator.estimator, method)
    if hasattr(estimator, "final_estimator_"):  # a stack learns anew from its members' scores
        return _decides(estimator.final_estimator_, method)
    if hasattr(estimator, "estimators_"):
        votes_hard = getattr(estimator, "voting", None) == "hard"
        member_method = "predict" if votes_hard else "predict_proba"
        return any(_decides(member, member_method) for member in estimator.estimators_)
    inner = getattr(estimator, "best_estimator_", getattr(estimator, "estimator_", None))
    return inner is not None and _decides(inner, method)


class RoutedScorer:
    """An ``(estimator, X, y)`` scorer that takes part in scikit-learn's routing of metadata."""

    _requests: Mapping[str, bool | str | None] = {}

    @property
    def __name__(self) -> str:
        raise NotImplementedError

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Say which values scikit-learn's metadata routing should pass to this scorer.

        Parameters
        ----------
        **requests
            For each parameter, True to receive it, False to do without it, or the other name under
            which it will be passed.
        """
        known = ["sample_weight", *sorted(self._routable())]
        for name in requests:
            if name not in known:
                raise unknown("parameter", name, known)
        vars(self)["_requests"] = {**self._requests, **requests}  # subclasses are frozen
        return self

    def get_metadata_routing(self) -> Any:
        """Return the requests: by default, ``sample_weight`` and every parameter not yet given."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=self.__name__)
        usual = dict.fromkeys(["sample_weight", *self._unstated()], True)
        for name, alias in {**usual, **self._requests}.items():
            routing.score.add_request(param=name, alias=alias)
        return routing

    def _routable(self) -> Collection[str]:
        """The parameters that may be routed to it, besides ``sample_weight``."""
        raise NotImplementedError

    def _unstated(self) -> Collection[str]:
        """The parameters that it was not given, and so asks for by default."""
        return ()

    def _of_decisions(self, y: ArrayLike, acting: Any, **given: Any) -> float:
        """The score of a threshold's decisions, from the values that were routed: there is no X."""
        raise NotImplementedError

    def _pos_label(self) -> object:
        raise NotImplementedError

    # scikit-learn reads the rest of every scorer, and offers no public way to supply them: the
    # first in a weighted search, and the others in TunedThresholdClassifierCV.

    def _accept_sample_weight(self) -> bool:
        return True

    _sign = 1

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {"pos_label": self._pos_label()}

    @property
    def _score_func(self) -> Callable[..., float]:
        return self._of_labels

    def _of_labels(self, y: ArrayLike, labels: Any, pos_label: object, **given: Any) -> float:
        positive = 1 if pos_label is None else pos_label
        acting = np.asarray(labels) == positive
        return self._of_decisions(y, acting.astype(np.float64), **given)


def without_x(names: Collection[str], values: str) -> InputError:
    """Build the error for a scorer that needs the columns ``names``, and is shown no X."""
    requests = ", ".join(f"{name}=True" for name in sorted(names))
    return InputError(
        "TunedThresholdClassifierCV does not show X to its scorer, but this scorer needs to read "
        "columns of X.",
        code="scorer-needs-columns",
        hint=(
            "Use ProfitClassifier or CSThresholdClassifier instead, which can read them.",
            f"Or enable scikit-learn's metadata routing, call set_score_request({requests}) on "
            f"the scorer, and pass {values} to fit().",
        ),
    )
