"""A cost matrix with values for its parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from eprofits._arrays import BLOCK, Bools, Floats, Values, blocks, part
from eprofits._cached import cached
from eprofits._validation import finite
from eprofits.costs._expression import evaluate, names, show
from eprofits.costs._laws import Law, at_means
from eprofits.costs._matrix import CELLS, CostMatrix
from eprofits.diagnostics import InputError


def by_label(y: Bools, positive: Values, negative: Values) -> Floats:
    return np.where(y, positive, negative)


def _gains(tp: Values, fp: Values, fn: Values, tn: Values) -> tuple[Values, Values]:
    return fn - tp, tn - fp


def break_even(positive: Any, negative: Any) -> Floats:
    """The probability at which acting starts to pay, from its gain on either class.

    It is ``inf`` where acting never pays, 0 where it always does, and NaN where it pays only
    below some probability (Elkan, 2001).
    """
    limit = np.where(
        positive > 0, 0.0, np.where(negative > 0, np.where(positive < 0, np.nan, 0), np.inf)
    )
    np.divide(-negative, positive - negative, out=limit, where=(positive > 0) & (negative < 0))
    return limit


@dataclass(frozen=True)
class Costs:
    """A cost matrix with values filled in, as a :class:`Strategy` receives it.

    You meet it only when you write a strategy. An uncertain parameter is replaced by its mean.

    Attributes
    ----------
    options
        The values of the extra keywords that the strategy lists in its own ``options``.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix, Metric, Strategy
    >>> class MeanCostOfMiss(Strategy):
    ...     def score(self, costs, sample):
    ...         return sample.mean(costs.fn)
    >>> metric = Metric(CostMatrix().add_fn_cost("clv / 2"), MeanCostOfMiss())
    >>> metric([1, 0], [0.9, 0.1], clv=[100, 300])
    100.0
    """

    _matrix: CostMatrix
    _values: Mapping[str, Any]  # by symbol: numbers, arrays and laws
    options: Mapping[str, Any]
    _in_mixture: bool = False  # where one regime may well cost nothing

    @property
    def tp(self) -> Values:
        """The cost of targeting a positive, such as a churner: one number, or one for each row."""
        return self._cells[0]

    @property
    def fp(self) -> Values:
        """The cost of targeting a negative: one number, or one for each row."""
        return self._cells[1]

    @property
    def fn(self) -> Values:
        """The cost of leaving a positive alone: one number, or one for each row."""
        return self._cells[2]

    @property
    def tn(self) -> Values:
        """The cost of leaving a negative alone: one number, or one for each row."""
        return self._cells[3]

    def gain(self, y: Bools) -> Floats:
        """Return what targeting each row gains: the cost of leaving it, minus that of targeting it.

        Parameters
        ----------
        y
            A boolean array that is True for the positive class, such as churners.
        """
        if len(y) <= BLOCK:
            return by_label(y, *self._gains)
        gain = np.empty(len(y))
        for rows in blocks(len(y)):
            gain[rows] = by_label(y[rows], *_gains(*(self._cell(at, rows) for at in range(4))))
        return gain

    def __repr__(self) -> str:
        return f"<Costs: {self._matrix._formulas()}>"

    @property
    def _gains(self) -> tuple[Values, Values]:
        return _gains(*self._cells)

    @cached
    def _cells(self) -> list[Values]:
        cells = self._evaluate(CELLS, None)
        if not (self._in_mixture or any(isinstance(each, np.ndarray) or each for each in cells)):
            raise InputError(
                "Every cost is zero, so every model would score the same. Give at least one "
                "outcome a cost or a benefit that is not zero."
            )
        return cells

    def _cell(self, index: int, rows: slice) -> Any:
        """One cell on a block of rows, without evaluating long arrays whole."""
        if "_cells" in vars(self) or not self._is_long:
            return part(self._cells[index], rows)
        if isinstance(name := self._matrix._cells[CELLS[index]], str) and not self._laws:
            return part(self._values[name], rows)
        return self._evaluate([CELLS[index]], rows)[0]

    @cached
    def _is_long(self) -> bool:
        return any(
            isinstance(each, np.ndarray) and len(each) > BLOCK for each in self._values.values()
        )

    @property
    def _in_use(self) -> list[int]:
        """The positions of the cells that are not simply zero."""
        cells = [self._cell(at, slice(1)) for at in range(4)] if self._is_long else self._cells
        return [at for at, cell in enumerate(cells) if isinstance(cell, np.ndarray) or cell]

    @cached
    def _at_means(self) -> dict[str, Any]:
        return {**self._values, **at_means(self._laws)}

    @np.errstate(all="ignore")
    def _evaluate(self, cells: Iterable[str], rows: slice | None) -> list[Any]:
        found, values = [], self._at_means
        if rows is not None:
            values = {name: part(each, rows) for name, each in values.items()}
        for cell in cells:
            found.append(evaluate(expression := self._matrix._cells[cell], values))
            # A bare parameter was checked as it came in.
            if isinstance(expression, tuple) and not finite(found[-1]):
                raise InputError(
                    f"The {cell.upper()} cost, {show(expression)[:200]}, is NaN or infinite for "
                    "these parameters. Look for a division by zero, a number that is too large, "
                    "or the root or logarithm of a negative number."
                )
        return found

    @cached
    def _laws(self) -> dict[str, Law]:
        laws = {name: value for name, value in self._values.items() if isinstance(value, Law)}
        given = set(laws)
        for name, variable in self._matrix._variables.items():
            if given and any(given & names(each) for each in variable.arguments):
                raise InputError(
                    f"The distribution of {name!r} takes numbers, not another distribution. Pass "
                    "a number for each of its parameters."
                )
            laws[name] = variable.law(self._values)
        return laws

    def _averaged(self, weights: Floats | None) -> Self:
        """Replace each parameter that varies by row with its mean."""
        means = {
            name: np.average(value, weights=weights)
            for name, value in self._values.items()
            if isinstance(value, np.ndarray)
        }
        return replace(self, _values={**self._values, **means}) if means else self

    def _take(self, rows: Any) -> Self:
        values, options = (
            {name: part(each, rows) for name, each in given.items()}
            for given in (self._values, self.options)
        )
        return replace(self, _values=values, options=options)
