"""How costs reach a model: ``Model(loss=metric).fit(X, y, **parameters)``."""

import warnings
from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from eprofits._arrays import Bools, Floats
from eprofits._docstrings import documented
from eprofits._text import listing
from eprofits._validation import as_labels, same_rows
from eprofits.diagnostics import DataWarning, InputError, unknown
from eprofits.economics._economics import Economics
from eprofits.economics._scorers import positive as positive_label
from eprofits.metrics import Cost, CostMatrix, Metric, Objective, Parameter, Strategy
from eprofits.metrics._metric import KEYWORDS, BaseMetric, Scorer, read_columns
from eprofits.metrics._standard_matrices import FOUR_COSTS
from eprofits.models._glossary import MODEL_TERMS
from eprofits.models._routing import Routed
from eprofits.models._settings import Settable


def two_classes(y: Any, pos_label: object = None) -> tuple[Any, Bools]:
    """Return the sorted classes, and which rows are of the positive one: by default the later."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    classes = np.unique(labels)
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. y holds {listing(classes.tolist())}, so "
            "recode it to say only whether each customer churned."
        )
    if len(classes) < 2:
        raise InputError(
            "y has one class only. Pass rows of both classes: customers who churned, and "
            "customers who stayed."
        )
    if pos_label is not None and pos_label not in classes.tolist():
        raise unknown("`pos_label=`", pos_label, classes.tolist())
    return classes, labels == (classes[1] if pos_label is None else pos_label)


def one_action(acting: Bools, what: str) -> None:
    if acting.all() or not acting.any():
        warnings.warn(
            f"{what} targets {'everyone' if acting[0] else 'nobody'} among its training rows, so "
            "it makes no useful distinction between customers. Either the costs make that the "
            "best policy, or the features say too little about who churns. Check the size and "
            "sign of the costs, and then the features.",
            DataWarning,
            stacklevel=3,
        )


class TakesCosts(Settable, Routed):
    """An estimator whose ``loss`` is a metric, a metric's scorer, an Economics, or None."""

    loss: Any
    _matrix_by_default: ClassVar[CostMatrix] = FOUR_COSTS
    _strategy: ClassVar[Strategy] = Cost()  # for that matrix, and for an Economics

    @classmethod
    def _fit_names(cls) -> Collection[str]:
        return {*super()._fit_names(), *cls._matrix_by_default.parameters}

    def _owner(self) -> "TakesCosts":
        """The estimator whose loss applies."""
        return self

    def _is_bare(self) -> bool:
        return self.loss is None and self._matrix_by_default is FOUR_COSTS

    def _metric(self) -> BaseMetric:
        owner = self._owner()
        if owner.loss is None:
            return Metric(owner._matrix_by_default, owner._strategy)
        if isinstance(owner.loss, Economics):
            return Metric(owner.loss.cost_matrix(), owner._strategy)
        metric = owner.loss.metric if isinstance(owner.loss, Scorer) else owner.loss
        if not isinstance(metric, BaseMetric):
            raise InputError(
                "`loss=` must be a Metric, such as Metric(matrix, Cost()), or an Economics, not "
                f"{type(metric).__name__}."
            )
        return metric

    def _parameter_names(self) -> frozenset[str]:
        return self._metric().parameter_names

    def _declared(self) -> dict[str, Parameter]:
        """The cost matrix's parameters. A mixture has no one matrix."""
        metric = self._metric()
        return metric.cost_matrix.parameters if isinstance(metric, Metric) else {}

    def _stored(self) -> dict[str, Any]:
        loss = self._owner().loss
        return loss.parameters if isinstance(loss, Scorer) else {}

    def _read_labels(self, y: Any, given: dict[str, Any]) -> Bools:
        loss = self._owner().loss
        stated = (self._stored() | given).get("pos_label", getattr(self, "pos_label", None))
        if stated is None and isinstance(loss, Economics):
            stated = positive_label(loss.pos_label, y)
            as_labels(y, stated, name="y")  # which class sorts later says nothing about churn
        self.classes_, positive = two_classes(y, stated)
        # The positive class's place among them.
        self._positive = int(stated is None or stated == self.classes_.tolist()[1])
        return positive

    def _labels(self, acting: Bools) -> Any:
        return self.classes_[np.where(acting, self._positive, 1 - self._positive)]

    def _read_parameters(self, X: Any, given: dict[str, Any]) -> dict[str, Any]:
        """Gather the values for these rows: from Economics, named columns and the call."""
        found = read_columns(X, self._stored() | given)
        if isinstance(self._owner().loss, Economics):
            found = self.economics_.parameters(X) | found
        same_rows({"X": X, **found})
        return {name: value for name, value in found.items() if name != "pos_label"}

    def _bind(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[Objective, dict[str, Any]]:
        """Learn the classes, and return the objective with the values that it was bound to."""
        same_rows({"X": X, "y": y, **given})
        owner, metric, positive = self._owner(), self._metric(), self._read_labels(y, given)
        if isinstance(owner.loss, Economics):
            self.economics_ = clone(owner.loss).set_params(pos_label=None).fit(X, positive)
        parameters = self._read_parameters(X, given)
        if self._lacks_costs(parameters):
            warnings.warn(
                "No costs were given, so both kinds of error cost 1, and the model aims at "
                "accuracy and not at profit. Pass `fp_cost=` (the cost of a needless offer) and "
                "`fn_cost=` (the cost of a missed churner) to fit(), or set `loss=`.",
                DataWarning,
                stacklevel=3,
            )
        objective = metric.bind(positive, **self._or_even(parameters))
        if not objective.scale:
            raise InputError(
                "These costs make no action better than another: in every row, targeting costs "
                "the same as not targeting. Check fp_cost against tn_cost, and fn_cost against "
                "tp_cost."
            )
        return objective, parameters

    def _lacks_costs(self, parameters: dict[str, Any]) -> bool:
        return self._owner()._is_bare() and parameters.keys() <= {*KEYWORDS}

    def _or_even(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Give both kinds of error a cost of 1, for this call only, if no costs were given."""
        even = {"fp_cost": 1.0, "fn_cost": 1.0} if self._lacks_costs(parameters) else {}
        return parameters | even

    def _class_gains(self, rows: int, parameters: dict[str, Any]) -> list[Floats]:
        """What targeting each row gains if it is positive, and if it is negative."""
        metric, costs = self._metric(), self._or_even(parameters)
        costs.pop("sample_weight", None)
        return [metric.bind(np.full(rows, label), **costs).gain for label in (True, False)]


class Binary(ClassifierMixin, TakesCosts):  # type: ignore[misc]
    """A classifier of two classes, whose columns of scores are in the order of ``classes_``."""

    @documented(MODEL_TERMS)
    def predict_log_proba(self, X: Any, **parameters: Any) -> Floats:
        """Return the natural logarithm of :meth:`predict_proba`.

        Parameters
        ----------
        **parameters
            Any keywords that this model's :meth:`predict_proba` takes.
        """
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X, **parameters)))

    def _columns(self, positive: Floats) -> Floats:
        return np.column_stack([1 - positive, positive][:: 1 if self._positive else -1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
