"""Cost expressions as plain trees. Text is parsed against a whitelist and never run."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np

from eprofits._text import counted
from eprofits.diagnostics import InputError, unknown

# A number, a parameter's name, or (operation, operand, ...).
Expression: TypeAlias = np.float64 | str | tuple[Any, ...]
ZERO = np.float64(0)
MOST_CHARACTERS, MOST_DEPTH, MOST_DEGREE = 5000, 100, 8

# Keyed by the name of NumPy's function. Operators are far quicker on single numbers.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "negative": operator.neg,
}
FUNCTIONS = {name: name for name in ("exp", "log", "sqrt", "tanh", "sin", "cos", "floor")}
FUNCTIONS |= {"ceiling": "ceil", "abs": "absolute", "min": "minimum", "max": "maximum"}
OPERATIONS |= {name: getattr(np, name) for name in FUNCTIONS.values()}
_BINARY = {
    ast.Add: ("add", " + ", 1),
    ast.Sub: ("subtract", " - ", 1),
    ast.Mult: ("multiply", "*", 2),
    ast.Div: ("divide", "/", 2),
    ast.Pow: ("power", "**", 4),
}


def constant(value: Any) -> np.float64:
    try:
        if math.isfinite(value):
            return np.float64(value)
    except (OverflowError, TypeError):
        pass
    raise InputError(
        "A number in a cost must be real and finite. Look for a NaN, an infinity, a complex "
        "number or a number that is too large."
    )


def within_depth(depth: int) -> None:
    if depth > MOST_DEPTH:
        raise InputError(
            f"The cost's formula is too deep: it nests over {MOST_DEPTH} operations inside each "
            "other. Add its terms one at a time, or compute part of it yourself and pass that as "
            "a parameter."
        )


def call(function: str, operands: list[Expression]) -> Expression:
    function = "log" if function == "ln" else function
    if function.lower() not in FUNCTIONS:
        raise unknown("function in a cost:", function, FUNCTIONS)
    operation = FUNCTIONS[function.lower()]
    if operation in ("minimum", "maximum") and len(operands) > 1:
        return (operation, *operands)
    if len(operands) != 1 or operation in ("minimum", "maximum"):
        raise InputError(
            f"In a cost, {function}() cannot take {counted(len(operands), 'argument')}. Give "
            "min() and max() two or more, and any other function exactly one."
        )
    return (operation, operands[0])


def parse(text: str) -> Expression:
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"The cost's formula is too long: it has {len(text):,} characters, and the limit is "
            f"{MOST_CHARACTERS:,}. Add its terms one at a time."
        )
    refusal = InputError(
        f"Cannot read the cost {text[:80]!r}. Use numbers, names, + - * / **, brackets and the "
        f"functions {', '.join(FUNCTIONS)}."
    )

    def convert(node: ast.expr, depth: int) -> Expression:
        within_depth(depth)
        match node:
            case ast.Constant(value=int() | float() as value):
                return constant(value)
            case ast.Name(id=name):
                return name[1:]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                inner = convert(operand, depth + 1)
                return negated(inner) if isinstance(sign, ast.USub) else inner
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _BINARY:
                return (_BINARY[type(sign)][0], convert(left, depth + 1), convert(right, depth + 1))
            case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]):
                return call(name[1:], [convert(each, depth + 1) for each in operands])
        raise refusal

    if not re.fullmatch(r"[\w\s.,()+\-*/^]+", text):
        raise refusal
    if re.search(r"\d,\d{3}\b", text):
        raise InputError(
            f"The cost {text[:80]!r} seems to have a comma inside a number. In a cost, write "
            "1,000 as 1000. If the comma separates two arguments, put a space after it."
        )
    # With a prefix on every name, lambda and None are names like any other.
    source = re.sub(r"(?<![\w.])(?=[^\W\d])", "_", " ".join(text.split())).replace("^", "**")
    try:
        tree = ast.parse(source, mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if not isinstance(error, SyntaxError | ValueError) or "nested" in str(error):
            within_depth(MOST_DEPTH + 1)
        raise refusal from None
    return convert(tree.body, 0)


def negated(expression: Expression) -> Expression:
    if isinstance(expression, tuple) and expression[0] == "negative":
        return expression[1]  # type: ignore[no-any-return]
    return ("negative", expression) if isinstance(expression, str | tuple) else ZERO - expression


def added(total: Expression, term: Expression) -> Expression:
    if isinstance(total, tuple) and total[0] == "add":
        return (*total, term)  # flat, so that any number of terms is no deeper than one
    return term if isinstance(total, float) and total == 0 else ("add", total, term)


def names(expression: Expression) -> set[str]:
    if isinstance(expression, tuple):
        return set().union(*map(names, expression[1:]))
    return {expression} if isinstance(expression, str) else set()


def evaluate(
    expression: Expression,
    values: Mapping[str, Any],
    operations: Mapping[str, Callable[..., Any]] = OPERATIONS,
) -> Any:
    if not isinstance(expression, tuple):
        return values[expression] if isinstance(expression, str) else expression
    operation, result = operations[expression[0]], None
    for operand in expression[1:]:
        kind = type(operand)  # leaves are read in place: a tuning loop comes here very often
        if kind is str:
            operand = values[operand]
        elif kind is tuple:
            operand = evaluate(operand, values, operations)
        result = operand if result is None else operation(result, operand)
    return operation(result) if len(expression) == 2 else result


class _NoPolynomial(Exception):
    pass


def _on_polynomials(name: str) -> Callable[..., Any]:
    """Extend an operation to lists of coefficients, lowest power first."""
    plain = OPERATIONS[name]

    def operation(first: Any, second: Any = None) -> Any:
        left, right = isinstance(first, list), isinstance(second, list)
        if not (left or right):
            return plain(first) if second is None else plain(first, second)
        if name == "negative":
            return [-each for each in first]
        if name in ("add", "subtract"):
            pairs = zip_longest(
                first if left else [first], second if right else [second], fillvalue=0
            )
            return [plain(*pair) for pair in pairs]
        if name in ("multiply", "divide") and not right:
            return [plain(each, second) for each in first]
        if name == "multiply" and not left:
            return [first * each for each in second]
        if name == "multiply" and len(first) + len(second) - 2 <= MOST_DEGREE:
            return list(np.convolve(first, second))
        if name == "power" and not right and second in range(1, MOST_DEGREE + 1):
            return reduce(_POLYNOMIAL["multiply"], [first] * int(second))
        raise _NoPolynomial

    return operation


_POLYNOMIAL = {name: _on_polynomials(name) for name in OPERATIONS}


def coefficients(expression: Expression, values: Mapping[str, Any]) -> list[Any] | None:
    """Evaluate where some values are polynomials. Return None if the result is not one."""
    try:
        result = evaluate(expression, values, _POLYNOMIAL)
    except _NoPolynomial:
        return None
    return result if isinstance(result, list) else [result]


def show(expression: Expression, context: int = 0) -> str:
    """Write the expression as text that parses to the same value."""
    if isinstance(expression, str):
        return expression
    if not isinstance(expression, tuple):
        text, binding = f"{expression:.15g}", 5 if expression >= 0 else 3
    elif expression[0] == "negative":
        text, binding = f"-{show(expression[1], 2)}", 2
    elif expression[0] in FUNCTIONS.values():
        function = next(name for name in FUNCTIONS if FUNCTIONS[name] == expression[0])
        text, binding = f"{function}({', '.join(map(show, expression[1:]))})", 5
    else:
        operation, first, *rest = expression
        sign, binding = next(each[1:] for each in _BINARY.values() if each[0] == operation)
        parts = [show(each, binding + (operation != "add")) for each in rest]
        text = sign.join([show(first, binding + (operation == "power")), *parts])
    text = text.replace("+ -", "- ")
    return f"({text})" if binding < context else text


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """Records arithmetic, so that a formula written for arrays also gives its expression."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **_: Any) -> "Traced":
        parts = [
            each.expression if isinstance(each, Traced) else constant(each) for each in operands
        ]
        return Traced((ufunc.__name__, *parts))
