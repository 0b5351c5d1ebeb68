"""A cost matrix with values for its parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eprofits._arrays import BLOCK, Bools, Floats, Values, blocks, part
from eprofits._cached import cached
from eprofits._validation import finite
from eprofits.costs._distributions import Distribution, at_means
from eprofits.costs._expression import evaluate, names, non_finite_cost, show
from eprofits.costs._matrix import CELLS, CostMatrix
from eprofits.diagnostics import InputError

# The positions of the four outcomes, in the order of CELLS.
TP, FP, FN, TN = range(4)


def by_label(y: Bools, positive: Values, negative: Values) -> Floats:
    return np.where(y, positive, negative)


def _gains(tp: Values, fp: Values, fn: Values, tn: Values) -> tuple[Values, Values]:
    """What targeting gains over leaving alone: for a positive, and for a negative."""
    return fn - tp, tn - fp


def break_even(positive: Any, negative: Any) -> Floats:
    """The probability at which acting starts to pay, from its gain on either class.

    It is ``inf`` where acting never pays, 0 where it always does, and NaN where it pays only
    below some probability (Elkan, 2001).
    """
    if_only_negatives_gain = np.where(positive < 0, np.nan, 0)
    unless_positives_gain = np.where(negative > 0, if_only_negatives_gain, np.inf)
    threshold = np.where(positive > 0, 0.0, unless_positives_gain)
    is_trade_off = (positive > 0) & (negative < 0)
    np.divide(-negative, positive - negative, out=threshold, where=is_trade_off)
    return threshold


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
    _values: Mapping[str, Any]  # by symbol: numbers, arrays and distributions
    options: Mapping[str, Any]
    _in_mixture: bool = False  # where one regime may well cost nothing

    @property
    def tp(self) -> Values:
        """The cost of targeting a positive, such as a churner: one number, or one for each row."""
        return self._cells[TP]

    @property
    def fp(self) -> Values:
        """The cost of targeting a negative: one number, or one for each row."""
        return self._cells[FP]

    @property
    def fn(self) -> Values:
        """The cost of leaving a positive alone: one number, or one for each row."""
        return self._cells[FN]

    @property
    def tn(self) -> Values:
        """The cost of leaving a negative alone: one number, or one for each row."""
        return self._cells[TN]

    def gain(self, y: Bools) -> Floats:
        """Return what targeting each row gains: the cost of leaving it, minus that of targeting it.

        Parameters
        ----------
        y
            A boolean array that is True for the positive class, such as churners.
        """
        if len(y) <= BLOCK:
            positive, negative = class_gains(self)
            return by_label(y, positive, negative)
        gain = np.empty(len(y))
        for rows in blocks(len(y)):
            tp, fp, fn, tn = (cell_on_rows(self, cell, rows) for cell in (TP, FP, FN, TN))
            positive, negative = _gains(tp, fp, fn, tn)
            gain[rows] = by_label(y[rows], positive, negative)
        return gain

    def __repr__(self) -> str:
        return f"<Costs: {self._matrix._formulas()}>"

    @cached
    def _cells(self) -> list[Values]:
        cells = self._evaluate(CELLS, rows=None)
        if not self._in_mixture and all(map(_is_zero, cells)):
            raise InputError(
                "Every cost is zero, so every model would score the same.",
                code="zero-costs",
                hint="Give at least one outcome a cost or a benefit that is not zero.",
            )
        return cells

    @cached
    def _is_long(self) -> bool:
        return any(
            isinstance(value, np.ndarray) and len(value) > BLOCK for value in self._values.values()
        )

    @cached
    def _at_means(self) -> dict[str, Any]:
        return {**self._values, **at_means(self._distributions)}

    @np.errstate(all="ignore")
    def _evaluate(self, cells: Iterable[str], rows: slice | None) -> list[Any]:
        """Compute the cells of these names, on some rows or on all."""
        values = self._at_means
        if rows is not None:
            values = _take(values, rows)
        costs = []
        for cell in cells:
            expression = self._matrix._cells[cell]
            cost = evaluate(expression, values)
            # A bare parameter was checked as it came in.
            if isinstance(expression, tuple) and not finite(cost):
                raise non_finite_cost(
                    f"The {cell.upper()} cost, {show(expression)[:200]}, is NaN or infinite for "
                    "these parameters."
                )
            costs.append(cost)
        return costs

    @cached
    def _distributions(self) -> dict[str, Distribution]:
        """The distribution of each uncertain parameter and random variable."""
        distributions = {
            name: value for name, value in self._values.items() if isinstance(value, Distribution)
        }
        uncertain = set(distributions)
        for name, variable in self._matrix._variables.items():
            if uncertain and any(uncertain & names(argument) for argument in variable.arguments):
                raise InputError(
                    f"The distribution of {name!r} takes numbers, not another distribution.",
                    code="nested-distribution",
                    hint="Pass a number for each of its parameters.",
                )
            distributions[name] = variable.distribution(self._values)
        return distributions


def class_gains(costs: Costs) -> tuple[Values, Values]:
    """What targeting gains for a positive, and for a negative."""
    tp, fp, fn, tn = costs._cells
    return _gains(tp, fp, fn, tn)


def cell_on_rows(costs: Costs, cell: int, rows: slice) -> Any:
    """One cell on a block of rows, without evaluating long arrays whole."""
    already_evaluated = "_cells" in vars(costs)
    if already_evaluated or not costs._is_long:
        return part(costs._cells[cell], rows)
    expression = costs._matrix._cells[CELLS[cell]]
    if isinstance(expression, str) and not costs._distributions:
        return part(costs._values[expression], rows)
    return costs._evaluate([CELLS[cell]], rows)[0]


def cells_in_use(costs: Costs) -> list[int]:
    """The positions of the cells that are not simply zero."""
    if costs._is_long:
        cells = [cell_on_rows(costs, cell, slice(1)) for cell in (TP, FP, FN, TN)]
    else:
        cells = costs._cells
    return [position for position, cost in enumerate(cells) if not _is_zero(cost)]


def average_parameters(costs: Costs, weights: Floats | None) -> Costs:
    """Replace each parameter that varies by row with its mean."""
    means = {
        name: np.average(value, weights=weights)
        for name, value in costs._values.items()
        if isinstance(value, np.ndarray)
    }
    if not means:
        return costs
    return replace(costs, _values={**costs._values, **means})


def take_rows(costs: Costs, rows: Any) -> Costs:
    return replace(costs, _values=_take(costs._values, rows), options=_take(costs.options, rows))


def _take(values: Mapping[str, Any], rows: Any) -> dict[str, Any]:
    return {name: part(value, rows) for name, value in values.items()}


def _is_zero(cost: Values) -> bool:
    return not isinstance(cost, np.ndarray) and not cost
