"""How costs reach a model: ``Model(loss=metric).fit(X, y, **parameters)``."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats
from eprofits._docstrings import documented
from eprofits._text import listing
from eprofits._validation import as_labels, same_rows
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._economics import Economics
from eprofits.economics._scorers import positive as positive_label
from eprofits.metrics import Cost, CostMatrix, Metric, Objective, Parameter, Strategy
from eprofits.metrics._metric import KEYWORDS, BaseMetric, Scorer, read_columns
from eprofits.metrics._standard_matrices import FOUR_COSTS
from eprofits.models._metadata_routing import Routed
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models._settings import Settable


def two_classes(y: Any, pos_label: object = None) -> tuple[Any, Bools]:
    """Return the sorted classes, and which rows are of the positive one: by default the later."""
    if y is None:
        raise InputError(
            "This estimator requires y to be passed, but the target y is None.",
            code="missing-argument",
        )
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    classes = np.unique(labels)
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. y holds {listing(classes.tolist())}, so "
            "recode it to say only whether each customer churned.",
            code="too-many-classes",
        )
    if len(classes) < 2:
        raise InputError(
            "y has one class only.",
            code="one-class",
            hint="Pass rows of both classes: customers who churned, and customers who stayed.",
        )
    if pos_label is None:
        return classes, labels == classes[1]
    if pos_label not in classes.tolist():
        raise unknown("`pos_label=`", pos_label, classes.tolist())
    return classes, labels == pos_label


def warn_if_one_action(targeted: Bools, model: str) -> None:
    if targeted.all() or not targeted.any():
        diagnostics.show(
            "one-action-for-all",
            f"{model} targets {'everyone' if targeted[0] else 'nobody'} among its training rows, "
            "so it makes no useful distinction between customers. Either the costs make that the "
            "best policy, or the features say too little about who churns.",
            hint="Check the size and sign of the costs, and then the features.",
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
        """The estimator whose loss applies. One that wraps another may name the inner one."""
        return self

    def _parameter_names(self) -> frozenset[str]:
        return metric_of(self).parameter_names

    def _scorer_values(self) -> dict[str, Any]:
        """The values that are filled in already, if the loss is a metric's scorer."""
        loss = self._owner().loss
        return loss.parameters if isinstance(loss, Scorer) else {}

    def _read_labels(self, y: Any, given: dict[str, Any]) -> Bools:
        loss = self._owner().loss
        values = self._scorer_values() | given
        pos_label = values.get("pos_label", getattr(self, "pos_label", None))
        if pos_label is None and isinstance(loss, Economics):
            pos_label = positive_label(loss.pos_label, y)
            as_labels(y, pos_label, name="y")  # which class sorts later says nothing about churn
        self.classes_, positive = two_classes(y, pos_label)
        # The positive class's place among them.
        self._positive = int(pos_label is None or pos_label == self.classes_.tolist()[1])
        return positive

    def _labels(self, targeted: Bools) -> Any:
        return self.classes_[np.where(targeted, self._positive, 1 - self._positive)]

    def _read_parameters(self, X: Any, given: dict[str, Any]) -> dict[str, Any]:
        """Gather the values for these rows: from Economics, named columns and the call."""
        parameters = read_columns(X, self._scorer_values() | given)
        if isinstance(self._owner().loss, Economics):
            parameters = self.economics_.parameters(X) | parameters
        same_rows({"X": X, **parameters})
        return {name: value for name, value in parameters.items() if name != "pos_label"}

    def _bind(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[Objective, dict[str, Any]]:
        """Learn the classes, and return the objective with the values that it was bound to."""
        same_rows({"X": X, "y": y, **given})
        loss = self._owner().loss
        metric = metric_of(self)
        positive = self._read_labels(y, given)
        if isinstance(loss, Economics):
            self.economics_ = clone(loss).set_params(pos_label=None).fit(X, positive)
        parameters = self._read_parameters(X, given)
        if self._lacks_costs(parameters):
            diagnostics.show(
                "no-costs",
                "No costs were given, so both kinds of error cost 1, and the model aims at "
                "accuracy and not at profit.",
                hint="Pass `fp_cost=` (the cost of a needless offer) and `fn_cost=` (the cost of a "
                "missed churner) to fit(), or set `loss=`.",
            )
        objective = metric.bind(positive, **self._with_default_costs(parameters))
        if not objective.scale:
            raise InputError(
                "These costs make no action better than another: in every row, targeting costs "
                "the same as not targeting.",
                code="no-better-action",
                hint="Check fp_cost against tn_cost, and fn_cost against tp_cost.",
            )
        return objective, parameters

    def _lacks_costs(self, parameters: dict[str, Any]) -> bool:
        return not has_loss(self) and parameters.keys() <= set(KEYWORDS)

    def _with_default_costs(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Give both kinds of error a cost of 1, for this call only, if no costs were given."""
        if self._lacks_costs(parameters):
            return parameters | {"fp_cost": 1.0, "fn_cost": 1.0}
        return dict(parameters)

    def _class_gains(self, rows: int, parameters: dict[str, Any]) -> list[Floats]:
        """What targeting each row gains if it is positive, and if it is negative."""
        metric = metric_of(self)
        costs = self._with_default_costs(parameters)
        costs.pop("sample_weight", None)
        return [metric.bind(np.full(rows, label), **costs).gain for label in (True, False)]


# A public estimator's public members are promises. So what one estimator must know of another's
# loss is private, and is read through these functions.


def loss_owner(model: TakesCosts) -> TakesCosts:
    """The estimator whose loss applies: this one, or one that it wraps."""
    return model._owner()  # noqa: SLF001


def default_metric(model: TakesCosts, matrix: CostMatrix | None = None) -> Metric:
    """The model's default strategy, on this cost matrix or else on its default one."""
    if matrix is None:
        matrix = model._matrix_by_default  # noqa: SLF001
    return Metric(matrix, model._strategy)  # noqa: SLF001


def has_loss(model: TakesCosts) -> bool:
    """Whether a loss is set, or the model has a cost matrix of its own by default."""
    owner = loss_owner(model)
    return owner.loss is not None or owner._matrix_by_default is not FOUR_COSTS  # noqa: SLF001


def metric_of(model: TakesCosts) -> BaseMetric:
    """The metric that a model trains on."""
    owner = loss_owner(model)
    if owner.loss is None:
        return default_metric(owner)
    if isinstance(owner.loss, Economics):
        return default_metric(owner, owner.loss.cost_matrix())
    metric = owner.loss.metric if isinstance(owner.loss, Scorer) else owner.loss
    if not isinstance(metric, BaseMetric):
        raise InputError(
            "`loss=` must be a Metric, such as Metric(matrix, Cost()), or an Economics, not "
            f"{type(metric).__name__}.",
            code="wrong-type",
        )
    return metric


def cost_parameters(model: TakesCosts) -> dict[str, Parameter]:
    """The parameters of a model's cost matrix, by name or alias. A mixture has no one matrix."""
    metric = metric_of(model)
    return metric.cost_matrix.parameters if isinstance(metric, Metric) else {}


class BinaryClassifier(ClassifierMixin, TakesCosts):  # type: ignore[misc]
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
        if self._positive:
            return np.column_stack([1 - positive, positive])
        return np.column_stack([positive, 1 - positive])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
