"""A cost matrix and a strategy make a metric, and a metric makes a scorer for scikit-learn."""

import copy
import math
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats, Values
from eprofits._docstrings import documented
from eprofits._frames import column, frame_like
from eprofits._text import listing
from eprofits._validation import as_labels, as_numbers, as_weights, same_rows
from eprofits.costs._costs import Costs
from eprofits.costs._matrix import CostMatrix, OutcomeTotals
from eprofits.costs._parameters import as_parameter, by_symbol
from eprofits.diagnostics import InputError, unknown
from eprofits.metrics._expected_cost import BASELINES
from eprofits.metrics._objective import (
    MetricPart,
    Objective,
    SmoothObjective,
    best_rate,
    best_threshold,
    read_sample,
)
from eprofits.metrics._parameter_docs import METRIC_TERMS
from eprofits.metrics._sample import Sample, cut_rates, ranking_of
from eprofits.metrics._scorer import RoutedScorer, positive_scores, without_x
from eprofits.metrics._strategy import Direction, Strategy

# What every call accepts besides the parameters of the cost matrix.
KEYWORDS = ("validate", "check_input", "pos_label", "sample_weight")


class BaseMetric:
    """The methods that metrics and mixtures of metrics share."""

    __name__: str
    direction: Direction
    # joblib.hash, which keys caches and stored fits, sorts a set but not a frozenset.
    _names: set[str]
    _required: Set[str] = frozenset()  # the parameters that have no default
    _indexed: Mapping[str, Any]  # the stored values that have a pandas index
    _options: tuple[str, ...]  # the strategies' own arguments

    @property
    def parameter_names(self) -> frozenset[str]:
        """The names of the parameters that a call may give values for, including aliases."""
        return frozenset(self._names)

    @property
    def _strategies(self) -> list[Strategy]:
        raise NotImplementedError

    def _parts(self, rows: int, parameters: dict[str, Any], validate: bool) -> list[MetricPart]:
        """Fill in the parameters. ``validate`` says whether to check the constraints."""
        raise NotImplementedError

    @documented(METRIC_TERMS)
    def score(self, y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> float:
        """Return the metric's value for these customers. Calling the metric does the same."""
        parts, sample = self._read(y_true, y_score, parameters)
        return self._score(parts, sample)

    __call__ = score

    @documented(METRIC_TERMS)
    def optimal_rate(self, y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> float:
        """Return the share of customers that it is best to target, from 0 to 1."""
        parts, sample = self._read(y_true, y_score, parameters)
        return best_rate(parts, sample)

    @documented(METRIC_TERMS)
    def optimal_threshold(self, y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> Values:
        """Return the lowest score at which a customer should be targeted.

        It is ``inf`` if nobody should be. A strategy that needs probabilities gives one threshold
        for each customer if their costs differ.
        """
        parts, sample = self._read(y_true, y_score, parameters)
        return best_threshold(parts, sample)

    @documented(METRIC_TERMS)
    def profit_curve(self, y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> Any:
        """Return a data frame with the profit at every possible cut-off.

        ``threshold`` is the lowest score that is targeted, ``rate`` is the share of customers
        targeted, and ``profit`` is the profit per customer, averaged over all of them. An uncertain
        parameter is replaced by its mean.
        """
        parts, sample = self._read(y_true, y_score, parameters)
        profit = sum(
            part.weight * part.strategy._profit_curve(part.costs, sample) for part in parts
        )
        curve = {
            "threshold": ranking_of(sample).thresholds,
            "rate": cut_rates(sample),
            "profit": profit,
        }
        return frame_like(curve, y_true, y_score)

    @documented(METRIC_TERMS)
    def bind(self, y_true: ArrayLike, **parameters: Any) -> Objective:
        """Fix the labels and costs, and return an :class:`Objective` for a model to train on.

        The costs are checked and computed once, so scoring many candidate models is quick.
        """
        # One copy of both, so that whatever they share stays shared.
        y_true, parameters = copy.deepcopy((y_true, parameters))
        parts, y, weights = self._bind(y_true, parameters)
        objective: Objective
        if all(hasattr(part.strategy, "derivatives") for part in parts):
            objective = SmoothObjective(parts, y, weights)
        else:
            objective = Objective(parts, y, weights)
        objective.gain  # noqa: B018 - bad costs should fail here, not in the middle of a fit
        return objective

    @documented()
    def scorer(self, **parameters: Any) -> "Scorer":
        """Return a scorer for scikit-learn's ``scoring=``, for which higher is always better.

        It is called as ``scorer(estimator, X, y)``, and can be pickled. A cost is negated.

        Parameters
        ----------
        **parameters
            Values for the cost matrix's parameters, and ``pos_label``. For a value that differs
            between customers, pass the name of a column of X, so that each fold of a
            cross-validation gets the values of its own rows. Arrays are refused.
        """
        self._check_names(parameters, (*KEYWORDS, *self._options))
        for name, value in parameters.items():
            if np.ndim(value) and np.size(value) > 1:
                raise InputError(
                    f"`{name}=` is an array, which would not follow its rows when "
                    "cross-validation splits them into folds.",
                    code="array-in-scorer",
                    hint="Make it a column of X, and pass the column's name.",
                )
        # A search turns errors in a scorer into NaN scores, so try the parameters here.
        given = {name: value for name, value in parameters.items() if name not in KEYWORDS}
        columns = [name for name, value in given.items() if _names_column(name, value)]
        stand_ins = dict.fromkeys(columns, 1.0)
        self._parts(rows=1, parameters=given | stand_ins, validate=not columns)
        return Scorer(self, parameters)

    def _check_names(self, parameters: Mapping[str, Any], others: tuple[str, ...]) -> None:
        for name in parameters:
            if name not in self.parameter_names and name not in others:
                raise unknown("parameter", name, [*sorted(self.parameter_names), *others])

    def _bind(
        self, y_true: Any, given: dict[str, Any]
    ) -> tuple[list[MetricPart], Bools, Floats | None]:
        same_rows({"y_true": y_true, **self._indexed, **given})
        parameters = {name: value for name, value in given.items() if name not in KEYWORDS}
        y = as_labels(y_true, given.get("pos_label"))
        weights = as_weights(given.get("sample_weight"), len(y))
        validate = bool(given.get("validate", True) and given.get("check_input", True))
        parts = self._parts(len(y), parameters, validate)
        if weights is not None and not all(part.strategy.weighted for part in parts):
            raise InputError(
                f"`sample_weight=` has no meaning for {self.__name__}, whose strategy counts "
                "every row once.",
                code="weights-not-supported",
                hint="Leave it out.",
            )
        return parts, y, weights

    def _read(
        self, y_true: Any, y_score: Any, given: dict[str, Any]
    ) -> tuple[list[MetricPart], Sample]:
        if hasattr(y_score, "iloc"):
            same_rows({"y_true": y_true, "y_score": y_score, **self._indexed, **given})
        parts, y, weights = self._bind(y_true, given)
        return parts, read_sample(parts, y, y_score, weights)

    def _score(self, parts: list[MetricPart], sample: Sample) -> float:
        total = sum(weight * strategy.score(costs, sample) for weight, strategy, costs in parts)
        if not math.isfinite(total):
            raise InputError(
                f"{self.__name__} came out as {total}, which is not a finite number.",
                code="non-finite-score",
                hint="Check whether some costs are too large to add up.",
            )
        return float(total)

    def _score_and_rate(
        self, y_true: Any, y_score: Any, given: dict[str, Any]
    ) -> tuple[float, float]:
        parts, sample = self._read(y_true, y_score, given)
        return self._score(parts, sample), best_rate(parts, sample)


@documented()
class Metric(BaseMetric, OutcomeTotals):
    """A measure of a model in money, made of a cost matrix and a strategy.

    Call it with the labels, the scores and values for the matrix's parameters, or pass it to a
    model as ``loss``. Printing it shows the matrix.

    Parameters
    ----------
    cost_matrix
        The :class:`CostMatrix` that says what each outcome costs. It is copied, so later changes to
        it do not affect the metric.
    strategy
        The :class:`Strategy` that turns costs and scores into one number, such as ``Cost()`` or
        ``MaxProfit()``. It is copied too.

    Examples
    --------
    One needless offer costs 10 and one missed churner costs 200, over four customers:

    >>> from eprofits.metrics import Cost, CostMatrix, Metric
    >>> cost = Metric(CostMatrix().add_fp_cost(10).add_fn_cost("clv"), Cost())
    >>> churned, targeted = [1, 0, 1, 0], [1, 1, 0, 0]
    >>> cost(churned, targeted, clv=200)
    52.5
    """

    def __init__(self, cost_matrix: CostMatrix, strategy: Strategy) -> None:
        if not isinstance(cost_matrix, CostMatrix) or not isinstance(strategy, Strategy):
            raise InputError(
                "Metric takes a CostMatrix and a strategy object, not "
                f"{type(cost_matrix).__name__} and {type(strategy).__name__}.",
                code="invalid-metric",
                hint="Call it as Metric(matrix, Cost()), with brackets after the strategy's name.",
            )
        self._matrix, self._strategy = copy.deepcopy((cost_matrix, strategy))
        self._symbols = self._matrix._symbols()
        self._options = strategy.options
        # Plain numbers need checking only once. Other defaults are checked at each call.
        self._checked_defaults: dict[str, Any] = {}
        self._defaults: dict[str, Any] = {}
        for name, default in by_symbol(self._matrix._defaults, self._matrix._aliases).items():
            if isinstance(default, float | int):
                self._checked_defaults[name] = as_parameter(name, default, rows=1)
            else:
                self._defaults[name] = default
        for constraint in self._matrix._constraints:
            if constraint.target in self._checked_defaults:
                constraint.check(self._checked_defaults)
        self._required = self._symbols - self._checked_defaults.keys() - self._defaults.keys()
        self._indexed = with_pandas_index(self._defaults)
        self._names = self._symbols.union(self._matrix._aliases)
        reserved = self._names & {*KEYWORDS, *strategy.options, "self", "y_true", "y_score"}
        if reserved:
            raise InputError(
                f"The cost matrix has a parameter named {listing(sorted(reserved))}, which is "
                "already an argument of every call to a metric.",
                code="name-clash",
                hint="Rename the parameter.",
            )
        self.__name__ = strategy.name
        self.direction = strategy.direction

    @property
    def cost_matrix(self) -> CostMatrix:
        """A copy of the metric's cost matrix. Changing the copy does not change the metric."""
        return copy.deepcopy(self._matrix)

    @property
    def strategy(self) -> Strategy:
        """The strategy that turns the costs and scores into one number."""
        return self._strategy

    @property
    def _strategies(self) -> list[Strategy]:
        return [self._strategy]

    def _parts(self, rows: int, parameters: dict[str, Any], validate: bool) -> list[MetricPart]:
        matrix = self._matrix
        self._check_names(parameters, self._options)
        options = {}
        for name in self._options:
            if name in parameters:
                option = parameters.pop(name)
                options[name] = as_numbers(name, option, rows) if np.ndim(option) else option
        unchecked = self._defaults | by_symbol(parameters, matrix._aliases)
        values = self._checked_defaults.copy()
        for name, value in unchecked.items():
            values[name] = as_parameter(name, value, rows)
        if len(values) < len(self._symbols):
            missing = listing(sorted(self._symbols - values.keys()))
            raise InputError(
                f"{self.__name__} needs a value for {missing}, for which the cost matrix has no "
                "default.",
                code="missing-parameter",
                hint="Pass it by keyword when you call the metric or fit the model.",
            )
        if validate and matrix._constraints:
            by_alias = {alias: values[symbol] for alias, symbol in matrix._aliases.items()}
            by_any_name = values | by_alias
            for constraint in matrix._constraints:
                target = constraint.target
                if target in unchecked or target not in self._checked_defaults:
                    constraint.check(by_any_name)
        return [MetricPart(1.0, self._strategy, Costs(matrix, values, options))]

    def __repr__(self) -> str:
        strategy = type(self._strategy).__name__
        names = ", ".join(sorted(self._symbols))
        return f"<Metric {self.__name__!r}: {strategy} with parameters ({names})>"

    def __str__(self) -> str:
        return f"Metric {self.__name__!r}: {self._strategy!r}\n{self._matrix}"


@dataclass(frozen=True)
class Scorer(RoutedScorer):
    """A metric for scikit-learn's ``scoring=``. A parameter may name a column of X."""

    metric: BaseMetric
    parameters: dict[str, Any]

    @property
    def __name__(self) -> str:
        if self.metric.direction.value > 0:
            return self.metric.__name__
        return f"neg_{self.metric.__name__}"

    def __call__(
        self, estimator: Any, X: Any, y: ArrayLike, sample_weight: Any = None, **more: Any
    ) -> float:
        same_rows({"X": X, "y": y})
        given = read_columns(X, self._fixed_parameters(more)) | more
        probabilities = any(strategy.probabilities for strategy in self.metric._strategies)
        scores = positive_scores(estimator, X, given.get("pos_label"), probabilities=probabilities)
        return self._signed_score(y, scores, sample_weight, given)

    def _signed_score(
        self, y: ArrayLike, scores: Floats, weights: Any, given: dict[str, Any]
    ) -> float:
        """The metric's value, negated if it is a cost."""
        if weights is not None:
            if all(strategy.weighted for strategy in self.metric._strategies):
                given = given | {"sample_weight": weights}
            else:
                # A search hands its weights to every scorer, and would turn an error into NaN.
                diagnostics.show(
                    "weights-ignored",
                    f"`sample_weight=` has no meaning for {self.__name__}, so it is left out and "
                    "every row counts once in this score.",
                    hint="To score with weights, use another strategy, such as EmpiricalMaxProfit.",
                )
        return self.metric.direction.value * self.metric(y, scores, **given)

    def _fixed_parameters(self, routed: Collection[str]) -> dict[str, Any]:
        """The scorer's own parameters, without those that scikit-learn routes to it."""
        replaced = _matching_names(self.metric, routed, self._routable())
        return {name: value for name, value in self.parameters.items() if name not in replaced}

    def _routable(self) -> Collection[str]:
        return {*self.metric.parameter_names, *self.metric._options}

    def _unstated(self) -> Collection[str]:
        return unstated_names(self.metric, self.parameters)

    def _pos_label(self) -> object:
        return self.parameters.get("pos_label")

    def _of_decisions(
        self, y: ArrayLike, acting: Any, sample_weight: Any = None, **given: Any
    ) -> float:
        fixed = self._fixed_parameters(given)
        columns = [name for name, value in fixed.items() if _names_column(name, value)]
        if columns:
            raise without_x(columns, "those columns by the same names")
        if not all(strategy.probabilities for strategy in self.metric._strategies):
            diagnostics.show(
                "threshold-tuned-on-ranking",
                f"{self.metric.__name__} scores a ranking, and not the decisions at a threshold, "
                "so a threshold that is tuned on it may not be the most profitable.",
                hint="Tune the threshold on the same cost matrix with the strategy Cost or Profit.",
            )
        return self._signed_score(y, acting, sample_weight, fixed | given)


def check_options(metric: Metric, options: Mapping[str, Any]) -> None:
    """Refuse a name that is neither a parameter of the metric nor an option of its strategy."""
    metric._check_names(options, metric.strategy.options)


def score_decisions(scorer: Scorer, y: ArrayLike, acting: Any, **given: Any) -> float:
    """Score decisions alone, for a scorer that wraps this one."""
    return scorer._of_decisions(y, acting, **given)


def aliases_of(metric: BaseMetric) -> dict[str, str]:
    return metric._matrix._aliases if isinstance(metric, Metric) else {}


def _matching_names(metric: BaseMetric, names: Collection[str], among: Collection[str]) -> set[str]:
    """Return the names in ``among`` that are in ``names``, or are aliases of one that is."""
    aliases = aliases_of(metric)
    meant = {aliases.get(name, name) for name in names}
    return {name for name in among if aliases.get(name, name) in meant}


def unstated_names(metric: BaseMetric, stated: Collection[str]) -> frozenset[str]:
    """The metric's parameters that are not among those stated, by any of their names."""
    return metric.parameter_names - _matching_names(metric, stated, metric.parameter_names)


def with_pandas_index(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if hasattr(value, "iloc")}


def _names_column(name: str, value: Any) -> bool:
    if not isinstance(value, str) or name == "pos_label":
        return False
    return not (name == "baseline" and str(value) in BASELINES)


def read_columns(X: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each parameter that names a column with that column."""
    return {
        name: column(X, value) if _names_column(name, value) else value
        for name, value in parameters.items()
    }
