"""To and from sympy. Imported only when the user passes or asks for a sympy expression."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import sympy
from sympy.stats.rv import RandomSymbol

from eprofits.costs import _expression
from eprofits.costs._expression import Expression
from eprofits.costs._random_variables import CONTINUOUS_FAMILIES, DISCRETE_FAMILIES, RandomVariable
from eprofits.diagnostics import InputError, unknown

_ARITHMETIC = {sympy.Add: "add", sympy.Mul: "multiply", sympy.Pow: "power"}


def from_sympy(term: Any, variables: list[RandomVariable], depth: int = 0) -> Expression:
    """Convert a term, adding its random variables to ``variables``."""
    _expression.check_depth(depth)
    if isinstance(term, RandomSymbol):
        variable = _random_variable(term)
        variables.append(variable)
        return variable.name
    if isinstance(term, sympy.Symbol):
        return str(term.name)
    if not term.args:
        return _expression.constant(term)
    function = term.func.__name__
    if term.func not in _ARITHMETIC and function.lower() not in _expression.FUNCTIONS:
        raise unknown("function in a cost:", function, _expression.FUNCTIONS)
    operands = [from_sympy(operand, variables, depth + 1) for operand in term.args]
    if term.func in _ARITHMETIC:
        return (_ARITHMETIC[term.func], *operands)
    return _expression.call(function, operands)


def _random_variable(symbol: Any) -> RandomVariable:
    name = str(symbol.symbol)
    distribution = getattr(symbol.pspace, "distribution", None)
    if distribution is None or any(argument.has(RandomSymbol) for argument in distribution.args):
        raise InputError(
            f"The distribution of {name!r} depends on another random variable, but the random "
            "variables in a cost matrix must be independent.",
            code="nested-distribution",
            hint="Define it with numbers or ordinary symbols.",
        )
    family = type(distribution).__name__.removesuffix("Distribution")
    if family in CONTINUOUS_FAMILIES or family in DISCRETE_FAMILIES:
        arguments = tuple(from_sympy(argument, []) for argument in distribution.args)
        return RandomVariable(name, family, arguments, symbol)
    parameters = {str(parameter) for parameter in distribution.free_symbols} - {name}
    return RandomVariable(name, family, tuple(sorted(parameters)), symbol)


def to_sympy(expression: Expression, variables: Mapping[str, RandomVariable]) -> Any:
    if isinstance(expression, str):
        variable = variables.get(expression)
        if variable is None or variable.symbol is None:
            return sympy.Symbol(expression)
        return variable.symbol
    if not isinstance(expression, tuple):
        return sympy.Integer(int(expression)) if expression % 1 == 0 else sympy.Float(expression)
    operation = _OPERATIONS[expression[0]]
    operands = [to_sympy(operand, variables) for operand in expression[1:]]
    return reduce(operation, operands) if len(operands) > 1 else operation(operands[0])


# sympy spells a few functions with a capital: Abs, Min and Max.
_OPERATIONS = _expression.OPERATIONS | {
    operation: getattr(sympy, name, None) or getattr(sympy, name.title())
    for name, operation in _expression.FUNCTIONS.items()
}
