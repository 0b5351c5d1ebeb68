"""Weighted sums of metrics."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from eprofits._docstrings import documented
from eprofits._text import counted
from eprofits._validation import number
from eprofits.costs._matrix import CONSTRAINT_TERMS
from eprofits.costs._parameters import Constraint, as_parameter, by_symbol, make_constraint
from eprofits.diagnostics import InputError
from eprofits.metrics._metric import BaseMetric, aliases_of, unstated_names, with_pandas_index
from eprofits.metrics._objective import MetricPart
from eprofits.metrics._strategy import Strategy


@documented()
@dataclass(frozen=True)
class MixtureComponent:
    """One scenario of a :class:`MixtureMetric`: a metric, its weight and its fixed values.

    Parameters
    ----------
    weight
        The probability of this scenario. It is a number, the name of a parameter, or a function
        that takes the dict of all parameters and returns a number.
    metric
        The metric that scores this scenario.
    parameters
        Values for the metric's parameters that are fixed in this scenario, by name.

    Examples
    --------
    >>> from eprofits.metrics import MixtureComponent, mpc_score
    >>> poor_response = MixtureComponent(0.25, mpc_score, {"accept_rate": 0.1})
    >>> poor_response.weight
    0.25
    """

    weight: float | str | Callable[[Mapping[str, Any]], float]
    metric: BaseMetric
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        weight = getattr(self.weight, "__name__", self.weight)
        fixed = f", with fixed {', '.join(self.parameters)}" if self.parameters else ""
        return f"<MixtureComponent: {self.metric.__name__} at weight {weight}{fixed}>"


class _RecordingMapping(Mapping[str, Any]):
    """Notes what a weight function reads, so that a name nothing reads can be refused."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.given = values
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return self.given.get(name, 0.5)  # a stand-in that is a valid probability

    def __iter__(self) -> Iterator[str]:
        return iter(self.given)

    def __len__(self) -> int:
        return len(self.given)


@documented()
class MixtureMetric(BaseMetric):
    """A weighted average of metrics, for costs that depend on which scenario comes true.

    It is used like a :class:`Metric`. Its best share of customers to target is the weighted average
    of the scenarios' best shares, and its threshold is the score that targets that share.

    Parameters
    ----------
    components
        The scenarios, each a :class:`MixtureComponent`. Their weights must be at least 0 and add up
        to 1, and their metrics must agree on whether higher or lower is better.
    defaults
        Values for the parameters that a call leaves out, by name.

    Examples
    --------
    >>> from eprofits.metrics import MixtureComponent, MixtureMetric, mpc_score
    >>> poor = MixtureComponent(0.25, mpc_score, {"accept_rate": 0.1})
    >>> good = MixtureComponent(0.75, mpc_score, {"accept_rate": 0.5})
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(MixtureMetric([poor, good])(churned, scores), 2)
    34.75
    """

    def __init__(
        self, components: Iterable[MixtureComponent], defaults: Mapping[str, Any] | None = None
    ) -> None:
        self._components, self._defaults = copy.deepcopy((list(components), dict(defaults or {})))
        self._constraints: list[Constraint] = []
        directions = {component.metric.direction for component in self._components}
        if len(directions) != 1:
            raise InputError(
                "A mixture needs at least one component, and all must have the same direction: "
                "either higher is better for every metric, or lower is.",
                code="mixed-directions",
                hint="To mix a cost with profits, use its opposite, such as Profit for Cost.",
            )
        self.__name__ = "mixture"
        self.direction = directions.pop()

        self._options = ()
        self._free_names = []  # for each component, the parameters that it does not fix
        self._aliases: dict[str, str] = {}
        self._names = self._names_read_by_weights({})
        for component in self._components:
            free_names = unstated_names(component.metric, component.parameters)
            self._options += tuple(component.metric._options)
            self._free_names.append(free_names)
            self._aliases |= aliases_of(component.metric)
            self._names |= free_names
            if isinstance(component.weight, str):
                self._names.add(component.weight)

        self._check_names(self._defaults, self._options)
        self._defaults = by_symbol(self._defaults, self._aliases)
        self._indexed = with_pandas_index(self._defaults)
        for component in self._components:
            self._indexed |= component.metric._indexed
            self._indexed |= with_pandas_index(component.parameters)
        if all(isinstance(component.weight, float | int) for component in self._components):
            self._weights({})  # fixed weights can be checked at once

    @documented(CONSTRAINT_TERMS)
    def constrain(
        self,
        target: Any,
        lower: float | None = None,
        upper: float | None = None,
        *,
        message: str | None = None,
    ) -> Self:
        """Refuse parameter values that break a rule, and return this mixture.

        The rule is checked against the values of each call and the mixture's defaults.
        """
        constraint = make_constraint(target, lower, upper, message)
        if isinstance(constraint.target, str):
            self._check_names({constraint.target: 0.5}, ())
            symbol = self._aliases.get(constraint.target, constraint.target)
            constraint = replace(constraint, target=symbol)
        self._constraints.append(constraint)
        return self

    @property
    def _strategies(self) -> list[Strategy]:
        strategies = []
        for component in self._components:
            strategies += component.metric._strategies
        return strategies

    def _names_read_by_weights(self, parameters: Mapping[str, Any]) -> set[str]:
        recorder = _RecordingMapping(self._defaults | dict(parameters))
        for component in self._components:
            with suppress(Exception):  # a real fault shows once the weights are needed
                if callable(component.weight):
                    component.weight(recorder)
        return recorder.read

    def _check_names(self, parameters: Mapping[str, Any], others: tuple[str, ...]) -> None:
        if not self._names.issuperset(parameters):
            super()._check_names(parameters, (*others, *self._names_read_by_weights(parameters)))

    def _weights(self, values: Mapping[str, Any]) -> list[float]:
        weights = []
        for component in self._components:
            weight: Any = component.weight
            try:
                if isinstance(weight, str):
                    weight = values[weight]
                if callable(weight):
                    weight = weight(values)
            except KeyError as error:
                raise InputError(
                    f"A weight of the mixture needs a value for {error}.",
                    code="missing-parameter",
                    hint="Pass it by keyword when you call the metric.",
                ) from None
            weights.append(number("weight", weight))
        if min(weights) < -1e-12 or abs(sum(weights) - 1) > 1e-9:
            shown = ", ".join(f"{weight:g}" for weight in weights)
            raise InputError(
                f"Mixture weights must be non-negative and sum to 1, not {shown}.",
                code="invalid-mixture-weights",
                hint="Give each component the probability of its scenario.",
            )
        return weights

    def _parts(self, rows: int, parameters: dict[str, Any], validate: bool) -> list[MetricPart]:
        self._check_names(parameters, self._options)
        values = self._defaults | by_symbol(parameters, self._aliases)
        for name, value in values.items():
            if name not in self._options:
                values[name] = as_parameter(name, value, rows)
        by_alias = {alias: values[name] for alias, name in self._aliases.items() if name in values}
        by_any_name = values | by_alias
        if validate:
            for constraint in self._constraints:
                if constraint.target in values or callable(constraint.target):
                    constraint.check(by_any_name)
        weights = self._weights(by_any_name)

        parts = []
        for weight, component, free_names in zip(
            weights, self._components, self._free_names, strict=True
        ):
            accepted = free_names.union(component.metric._options)
            given = {name: value for name, value in values.items() if name in accepted}
            given.update(component.parameters)
            for part in component.metric._parts(rows, given, validate):
                costs = replace(part.costs, _in_mixture=True)
                parts.append(MetricPart(weight * part.weight, part.strategy, costs))
        return parts

    def __repr__(self) -> str:
        return f"<MixtureMetric {self.__name__!r} of {counted(len(self._components), 'component')}>"
