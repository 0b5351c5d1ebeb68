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
from eprofits.costs._parameters import Constraint, as_parameter, by_symbol
from eprofits.diagnostics import InputError
from eprofits.metrics._metric import BaseMetric, aliases_of, indexed, unstated
from eprofits.metrics._objective import Part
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


class _Watched(Mapping[str, Any]):
    """Notes what a weight function reads, so that a name nothing reads can be refused."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.given, self.read = values, set[str]()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return self.given.get(name, 0.5)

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
        directions = {each.metric.direction for each in self._components}
        if len(directions) != 1:
            raise InputError(
                "A mixture needs at least one component, and all must have the same direction: "
                "either higher is better for every metric, or lower is. To mix a cost with "
                "profits, use its opposite, such as Profit for Cost."
            )
        self.__name__, self.direction = "mixture", directions.pop()
        self._options = tuple(name for each in self._components for name in each.metric._options)
        self._free = [unstated(each.metric, each.parameters) for each in self._components]
        weights = [each.weight for each in self._components]
        named = [weight for weight in weights if isinstance(weight, str)]
        self._names = set(self._read_by_weights({})).union(named, *self._free)
        self._check_names(self._defaults, self._options)
        self._aliases: dict[str, str] = {}
        for each in self._components:
            self._aliases |= aliases_of(each.metric)
        self._defaults = by_symbol(self._defaults, self._aliases)
        self._indexed = indexed(self._defaults)
        for each in self._components:
            self._indexed |= {**each.metric._indexed, **indexed(each.parameters)}
        if all(isinstance(weight, float | int) for weight in weights):
            self._weights({})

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
        constraint = Constraint.of(target, lower, upper, message)
        if isinstance(constraint.target, str):
            self._check_names({constraint.target: 0.5}, ())
            constraint = replace(
                constraint, target=self._aliases.get(constraint.target, constraint.target)
            )
        self._constraints.append(constraint)
        return self

    @property
    def _strategies(self) -> list[Strategy]:
        return [strategy for each in self._components for strategy in each.metric._strategies]

    def _read_by_weights(self, parameters: Mapping[str, Any]) -> set[str]:
        watched = _Watched(self._defaults | dict(parameters))
        for each in self._components:
            with suppress(Exception):  # a real fault shows once the weights are needed
                if callable(each.weight):
                    each.weight(watched)
        return watched.read

    def _check_names(self, parameters: Mapping[str, Any], others: tuple[str, ...]) -> None:
        if not self._names.issuperset(parameters):
            super()._check_names(parameters, (*others, *self._read_by_weights(parameters)))

    def _weights(self, values: Mapping[str, Any]) -> list[float]:
        weights = []
        for each in self._components:
            weight: Any = each.weight
            try:
                weight = values[weight] if isinstance(weight, str) else weight
                weights.append(number("weight", weight(values) if callable(weight) else weight))
            except KeyError as error:
                raise InputError(
                    f"A weight of the mixture needs a value for {error}. Pass it by keyword when "
                    "you call the metric."
                ) from None
        if min(weights) < -1e-12 or abs(sum(weights) - 1) > 1e-9:
            shown = ", ".join(f"{each:g}" for each in weights)
            raise InputError(
                f"Mixture weights must be non-negative and sum to 1, not {shown}. Give each "
                "component the probability of its scenario."
            )
        return weights

    def _parts(self, rows: int, parameters: dict[str, Any], validate: bool) -> list[Part]:
        options = self._options
        self._check_names(parameters, options)
        values = {
            name: value if name in options else as_parameter(name, value, rows)
            for name, value in (self._defaults | by_symbol(parameters, self._aliases)).items()
        }
        named = values | {
            alias: values[name] for alias, name in self._aliases.items() if name in values
        }
        for constraint in self._constraints if validate else ():
            if constraint.target in values or callable(constraint.target):
                constraint.check(named)
        parts = []
        for weight, each, free in zip(
            self._weights(named), self._components, self._free, strict=True
        ):
            taken = free.union(each.metric._options)
            given = {name: values[name] for name in values if name in taken}
            inner = each.metric._parts(rows, given | dict(each.parameters), validate)
            for share, strategy, costs in inner:
                parts.append(Part(weight * share, strategy, replace(costs, _in_mixture=True)))
        return parts

    def __repr__(self) -> str:
        return f"<MixtureMetric {self.__name__!r} of {counted(len(self._components), 'component')}>"
