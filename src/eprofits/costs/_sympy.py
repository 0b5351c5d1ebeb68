"""To and from sympy. Imported only when the user passes or asks for a sympy expression."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import sympy
from sympy.stats.rv import RandomSymbol

from eprofits.costs import _expression
from eprofits.costs._expression import Expression
from eprofits.costs._random import COUNTS, FAMILIES, RandomVariable
from eprofits.diagnostics import InputError, unknown

_ARITHMETIC = {sympy.Add: "add", sympy.Mul: "multiply", sympy.Pow: "power"}


def from_sympy(term: Any, found: list[RandomVariable], depth: int = 0) -> Expression:
    """Convert a term, adding its random variables to ``found``."""
    _expression.within_depth(depth)
    if isinstance(term, RandomSymbol):
        found.append(_variable(term))
        return found[-1].name
    if isinstance(term, sympy.Symbol):
        return str(term.name)
    if not term.args:
        return _expression.constant(term)
    if term.func not in _ARITHMETIC and term.func.__name__.lower() not in _expression.FUNCTIONS:
        raise unknown("function in a cost:", term.func.__name__, _expression.FUNCTIONS)
    operands = [from_sympy(each, found, depth + 1) for each in term.args]
    if term.func in _ARITHMETIC:
        return (_ARITHMETIC[term.func], *operands)
    return _expression.call(term.func.__name__, operands)


def _variable(symbol: Any) -> RandomVariable:
    name, law = str(symbol.symbol), getattr(symbol.pspace, "distribution", None)
    if law is None or any(each.has(RandomSymbol) for each in law.args):
        raise InputError(
            f"The distribution of {name!r} depends on another random variable, but the random "
            "variables in a cost matrix must be independent. Define it with numbers or ordinary "
            "symbols."
        )
    family = type(law).__name__.removesuffix("Distribution")
    if family in FAMILIES or family in COUNTS:
        return RandomVariable(
            name, family, tuple(from_sympy(each, []) for each in law.args), symbol
        )
    parameters = sorted({str(each) for each in law.free_symbols} - {name})
    return RandomVariable(name, family, tuple(parameters), symbol)


def to_sympy(expression: Expression, variables: Mapping[str, RandomVariable]) -> Any:
    def convert(node: Expression) -> Any:
        if isinstance(node, str):
            known = variables.get(node)
            return sympy.Symbol(node) if known is None or known.symbol is None else known.symbol
        if not isinstance(node, tuple):
            return sympy.Integer(int(node)) if node % 1 == 0 else sympy.Float(node)
        operation, operands = _OPERATIONS[node[0]], [convert(each) for each in node[1:]]
        return reduce(operation, operands) if len(operands) > 1 else operation(operands[0])

    return convert(expression)


_OPERATIONS = _expression.OPERATIONS | {
    operation: getattr(sympy, name, None) or getattr(sympy, name.title())
    for name, operation in _expression.FUNCTIONS.items()
}
