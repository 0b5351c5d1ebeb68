"""Formulas of standardised features, in prefix order: how they are computed, written and bred."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# A function's name, a feature's position, or a constant.
Token: TypeAlias = str | int | float
Formula: TypeAlias = tuple[Token, ...]

# These keep every result finite.
_TINY = 1e-3
_HUGE = 1e6


class Operation(NamedTuple):
    arity: int
    template: str
    compute: Callable[..., Any]


def _multiply(left: Any, right: Any) -> Any:
    return np.clip(left * right, -_HUGE, _HUGE)


def _divide(numerator: Any, denominator: Any) -> Any:
    away_from_zero = np.copysign(np.maximum(np.abs(denominator), _TINY), denominator)
    return np.clip(numerator / away_from_zero, -_HUGE, _HUGE)


FUNCTIONS = {
    "add": Operation(2, "({} + {})", np.add),
    "sub": Operation(2, "({} - {})", np.subtract),
    "mul": Operation(2, "{} * {}", _multiply),
    "div": Operation(2, "div({}, {})", _divide),
    "exp": Operation(1, "exp({})", lambda x: np.exp(np.minimum(x, np.log(_HUGE)))),
    "log": Operation(1, "log({})", lambda x: np.log(np.maximum(np.abs(x), _TINY))),
    "sig": Operation(1, "sig({})", lambda x: (1 + np.tanh(x / 2)) / 2),
}


def _reduce(formula: Formula, leaf: Callable[[Any], Any], join: Callable[..., Any]) -> Any:
    """Work from the leaves up: ``leaf`` reads each, and ``join`` applies an operation."""
    stack: list[Any] = []
    for token in reversed(formula):
        if isinstance(token, str):
            operation = FUNCTIONS[token]
            arguments = [stack.pop() for _ in range(operation.arity)]
            stack.append(join(operation, arguments))
        else:
            stack.append(leaf(token))
    return stack[0]


def compute_formula(formula: Formula, features: Any, rows: int) -> Any:
    """``features`` gives each feature's values by its position."""
    values = _reduce(
        formula,
        leaf=lambda token: features[token] if isinstance(token, int) else token,
        join=lambda operation, arguments: operation.compute(*arguments),
    )
    return values if np.ndim(values) else np.full(rows, values)


def format_formula(formula: Formula, names: list[str]) -> str:
    text: str = _reduce(
        formula,
        leaf=lambda token: f"z({names[token]})" if isinstance(token, int) else f"{token:.6g}",
        join=lambda operation, arguments: operation.template.format(*arguments),
    )
    return text


def features_of(formula: Formula) -> list[int]:
    return sorted({token for token in formula if isinstance(token, int)})


def _branch_end(formula: Formula, start: int) -> int:
    """Where the branch that begins at ``start`` ends."""
    end = start
    open_arguments = 1
    while open_arguments:
        token = formula[end]
        open_arguments -= 1
        if isinstance(token, str):
            open_arguments += FUNCTIONS[token].arity
        end += 1
    return end


@dataclass(frozen=True)
class Breeder:
    """Makes random formulas, and the children of formulas."""

    functions: list[str]
    feature_count: int
    rng: np.random.Generator

    def random_formula(self, depth: int) -> Formula:
        if not depth or self.rng.random() < 0.2:
            return (self._random_leaf(),)
        name = self._random_function()
        formula: Formula = (name,)
        for _ in range(FUNCTIONS[name].arity):
            formula += self.random_formula(depth - 1)
        return formula

    def child(self, parent: Formula, partner: Formula, crossover_rate: float) -> Formula:
        """Replace a branch: by one of the partner's, or else by one of four mutations."""
        place = self._random_branch(parent)
        mutation = ("regrow", "hoist", "wrap", "nudge")[self._pick(4)]
        old = parent[place]
        if self.rng.random() < crossover_rate:
            new = partner[self._random_branch(partner)]
        elif mutation == "regrow":
            new = self.random_formula(2)
        elif mutation == "hoist":
            new = old[self._random_branch(old)]
        elif mutation == "wrap":
            name = self._random_function()
            new = (name, *old)
            if FUNCTIONS[name].arity == 2:
                new += self.random_formula(1)
        else:
            new = self._nudge_constants(old)
            if new == old and len(old) == 1:  # a lone feature has no constant to change
                new = (self._random_leaf(),)
        return parent[: place.start] + new + parent[place.stop :]

    def _pick(self, count: int) -> int:
        return int(self.rng.random() * count)

    def _random_function(self) -> str:
        return self.functions[self._pick(len(self.functions))]

    def _random_leaf(self) -> Token:
        if self.rng.random() < 0.75:
            return self._pick(self.feature_count)
        return self.rng.uniform(-1, 1)

    def _random_branch(self, formula: Formula) -> slice:
        start = self._pick(len(formula))
        return slice(start, _branch_end(formula, start))

    def _nudge_constants(self, formula: Formula) -> Formula:
        return tuple(
            token * self.rng.normal(1, 0.3) if isinstance(token, float) else token
            for token in formula
        )
