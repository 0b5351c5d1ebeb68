"""Formulas of standardised features, in prefix order: how they are computed, written and bred."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# A function's name, a feature's position, or a constant.
Token: TypeAlias = str | int | float
Formula: TypeAlias = tuple[Token, ...]

_TINY, _HUGE = 1e-3, 1e6


class Function(NamedTuple):
    arity: int
    text: str
    compute: Callable[..., Any]


FUNCTIONS = {
    "add": Function(2, "({} + {})", np.add),
    "sub": Function(2, "({} - {})", np.subtract),
    "mul": Function(2, "{} * {}", lambda a, b: np.clip(a * b, -_HUGE, _HUGE)),
    "div": Function(
        2,
        "div({}, {})",
        lambda a, b: np.clip(a / np.copysign(np.maximum(np.abs(b), _TINY), b), -_HUGE, _HUGE),
    ),
    "exp": Function(1, "exp({})", lambda a: np.exp(np.minimum(a, np.log(_HUGE)))),
    "log": Function(1, "log({})", lambda a: np.log(np.maximum(np.abs(a), _TINY))),
    "sig": Function(1, "sig({})", lambda a: (1 + np.tanh(a / 2)) / 2),
}


def _fold(formula: Formula, leaf: Callable[[Any], Any], join: Callable[..., Any]) -> Any:
    stack: list[Any] = []
    for token in reversed(formula):
        if isinstance(token, str):
            function = FUNCTIONS[token]
            stack.append(join(function, [stack.pop() for _ in range(function.arity)]))
        else:
            stack.append(leaf(token))
    return stack[0]


def compute(formula: Formula, features: Any, rows: int) -> Any:
    """``features`` gives each feature's values by its position."""
    values = _fold(
        formula,
        lambda token: features[token] if isinstance(token, int) else token,
        lambda function, arguments: function.compute(*arguments),
    )
    return values if np.ndim(values) else np.full(rows, values)


def written(formula: Formula, names: list[str]) -> str:
    text: str = _fold(
        formula,
        lambda token: f"z({names[token]})" if isinstance(token, int) else f"{token:.6g}",
        lambda function, arguments: function.text.format(*arguments),
    )
    return text


def features_of(formula: Formula) -> list[int]:
    return sorted({token for token in formula if isinstance(token, int)})


def _end(formula: Formula, start: int) -> int:
    """Where the branch that begins at ``start`` ends."""
    wanted = 1
    while wanted:
        token = formula[start]
        wanted += FUNCTIONS[token].arity - 1 if isinstance(token, str) else -1
        start += 1
    return start


@dataclass(frozen=True)
class Breeder:
    functions: list[str]
    features: int
    rng: np.random.Generator

    def _pick(self, count: int) -> int:
        return int(self.rng.random() * count)

    def _leaf(self) -> Token:
        return self._pick(self.features) if self.rng.random() < 0.75 else self.rng.uniform(-1, 1)

    def random(self, depth: int) -> Iterator[Token]:
        if not depth or self.rng.random() < 0.2:
            yield self._leaf()
            return
        yield (name := self.functions[self._pick(len(self.functions))])
        for _ in range(FUNCTIONS[name].arity):
            yield from self.random(depth - 1)

    def _branch(self, formula: Formula) -> slice:
        start = self._pick(len(formula))
        return slice(start, _end(formula, start))

    def child(self, parent: Formula, other: Formula, crossing: float) -> Formula:
        """Replace a branch: by one of ``other``, or else by one of four mutations."""
        place, kind = self._branch(parent), self._pick(4)
        old = parent[place]
        if self.rng.random() < crossing:
            new = other[self._branch(other)]
        elif kind == 0:
            new = tuple(self.random(2))
        elif kind == 1:  # hoist
            new = old[self._branch(old)]
        elif kind == 2:  # wrap it in a function
            name = self.functions[self._pick(len(self.functions))]
            new = (name, *old, *(self.random(1) if FUNCTIONS[name].arity == 2 else ()))
        else:
            new = tuple(
                token * self.rng.normal(1, 0.3) if isinstance(token, float) else token
                for token in old
            )
            new = (self._leaf(),) if new == old and len(old) == 1 else new
        return (*parent[: place.start], *new, *parent[place.stop :])
