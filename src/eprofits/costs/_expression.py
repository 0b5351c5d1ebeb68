"""Cost expressions as plain trees. Text is parsed against a whitelist and never run."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from eprofits._text import counted
from eprofits.diagnostics import InputError, unknown

# A number, a parameter's name, or (operation, operand, ...).
Expression: TypeAlias = np.float64 | str | tuple[Any, ...]
ZERO = np.float64(0)
MOST_CHARACTERS = 5000
MOST_DEPTH = 100
MOST_DEGREE = 8  # of a polynomial

# Keyed by the name of NumPy's function. Operators are far quicker on single numbers.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "negative": operator.neg,
}
# From the name in a formula to NumPy's.
FUNCTIONS = {
    "exp": "exp",
    "log": "log",
    "sqrt": "sqrt",
    "tanh": "tanh",
    "sin": "sin",
    "cos": "cos",
    "floor": "floor",
    "ceiling": "ceil",
    "abs": "absolute",
    "min": "minimum",
    "max": "maximum",
}
OPERATIONS |= {name: getattr(np, name) for name in FUNCTIONS.values()}
_FUNCTION_NAMES = {operation: name for name, operation in FUNCTIONS.items()}
_PARSED_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
}


class _Infix(NamedTuple):
    sign: str
    precedence: int


# From the loosest binding to the tightest.
_SUM, _PRODUCT, _NEGATIVE_NUMBER, _POWER, _ATOM = range(1, 6)
_INFIXES = {
    "add": _Infix(" + ", _SUM),
    "subtract": _Infix(" - ", _SUM),
    "multiply": _Infix("*", _PRODUCT),
    "divide": _Infix("/", _PRODUCT),
    "power": _Infix("**", _POWER),
}


def constant(value: Any) -> np.float64:
    try:
        if math.isfinite(value):
            return np.float64(value)
    except (OverflowError, TypeError):
        pass
    raise InputError(
        "A number in a cost must be real and finite.",
        code="not-finite",
        hint="Look for a NaN, an infinity, a complex number or a number that is too large.",
    )


def check_depth(depth: int) -> None:
    if depth > MOST_DEPTH:
        raise _too_deep()


def _too_deep() -> InputError:
    return InputError(
        f"The cost's formula is too deep: it nests over {MOST_DEPTH} operations inside each other.",
        code="formula-too-deep",
        hint=(
            "Add its terms one at a time, or compute part of it yourself and pass that as a "
            "parameter."
        ),
    )


def _unreadable(text: str) -> InputError:
    return InputError(
        f"Cannot read the cost {text[:80]!r}.",
        code="unreadable-formula",
        hint=f"Use numbers, names, + - * / **, brackets and the functions {', '.join(FUNCTIONS)}.",
    )


def non_finite_cost(message: str) -> InputError:
    """Build the error for a formula that came out as NaN or infinite."""
    return InputError(
        message,
        code="non-finite-cost",
        hint=(
            "Look for a division by zero, a number that is too large, or the root or logarithm of "
            "a negative number."
        ),
    )


def call(function: str, operands: list[Expression]) -> Expression:
    """The expression that applies a function, named as in a formula, to its operands."""
    if function == "ln":
        function = "log"
    if function.lower() not in FUNCTIONS:
        raise unknown("function in a cost:", function, FUNCTIONS)
    operation = FUNCTIONS[function.lower()]
    takes_several = operation in ("minimum", "maximum")
    count_fits = len(operands) > 1 if takes_several else len(operands) == 1
    if not count_fits:
        raise InputError(
            f"In a cost, {function}() cannot take {counted(len(operands), 'argument')}.",
            code="wrong-argument-count",
            hint="Give min() and max() two or more, and any other function exactly one.",
        )
    return (operation, *operands)


def parse(text: str) -> Expression:
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"The cost's formula is too long: it has {len(text):,} characters, and the limit is "
            f"{MOST_CHARACTERS:,}.",
            code="formula-too-long",
            hint="Add its terms one at a time.",
        )
    if not re.fullmatch(r"[\w\s.,()+\-*/^]+", text):
        raise _unreadable(text)
    if re.search(r"\d,\d{3}\b", text):
        raise InputError(
            f"The cost {text[:80]!r} seems to have a comma inside a number.",
            code="comma-in-number",
            hint=(
                "In a cost, write 1,000 as 1000.",
                "If the comma separates two arguments, put a space after it.",
            ),
        )
    source = " ".join(text.split()).replace("^", "**")
    # With a prefix on every name, lambda and None are names like any other.
    source = re.sub(r"(?<![\w.])(?=[^\W\d])", "_", source)
    try:
        tree = ast.parse(source, mode="eval")
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    except (SyntaxError, ValueError) as error:
        if "nested" in str(error):  # Python's own limit on brackets, which has no class
            raise _too_deep() from None
        raise _unreadable(text) from None
    return _from_syntax_tree(tree.body, text, depth=0)


def _from_syntax_tree(node: ast.expr, text: str, depth: int) -> Expression:
    """Convert what the whitelist allows, and take the prefix off each name."""
    check_depth(depth)
    match node:
        case ast.Constant(value=int() | float() as value):
            return constant(value)
        case ast.Name(id=name):
            return name[1:]
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _from_syntax_tree(operand, text, depth + 1)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return negate(_from_syntax_tree(operand, text, depth + 1))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _PARSED_OPERATORS:
            return (
                _PARSED_OPERATORS[type(sign)],
                _from_syntax_tree(left, text, depth + 1),
                _from_syntax_tree(right, text, depth + 1),
            )
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            operands = [_from_syntax_tree(argument, text, depth + 1) for argument in arguments]
            return call(name[1:], operands)
    raise _unreadable(text)


def negate(expression: Expression) -> Expression:
    if isinstance(expression, tuple) and expression[0] == "negative":
        return expression[1]  # type: ignore[no-any-return]
    if isinstance(expression, str | tuple):
        return ("negative", expression)
    return ZERO - expression  # not -0.0


def add_term(total: Expression, term: Expression) -> Expression:
    if isinstance(total, tuple) and total[0] == "add":
        return (*total, term)  # flat, so that any number of terms is no deeper than one
    if isinstance(total, float) and total == 0:
        return term
    return ("add", total, term)


def names(expression: Expression) -> set[str]:
    """The parameters and random variables that an expression uses."""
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
    operation = operations[expression[0]]
    result = None
    for operand in expression[1:]:
        kind = type(operand)  # leaves are read in place: a tuning loop comes here very often
        if kind is str:
            operand = values[operand]
        elif kind is tuple:
            operand = evaluate(operand, values, operations)
        result = operand if result is None else operation(result, operand)
    has_one_operand = len(expression) == 2
    return operation(result) if has_one_operand else result


class _NotPolynomialError(Exception):
    """An operation has no polynomial result, or its degree would be too high."""


def _on_polynomials(name: str) -> Callable[..., Any]:
    """Extend an operation to lists of coefficients, lowest power first."""
    on_numbers = OPERATIONS[name]

    def operation(first: Any, second: Any = None) -> Any:
        first_is_number = not isinstance(first, list)
        second_is_number = not isinstance(second, list)
        if first_is_number and second_is_number:
            return on_numbers(first) if second is None else on_numbers(first, second)
        if name == "negative":
            return [-coefficient for coefficient in first]
        if name in ("add", "subtract"):
            left = [first] if first_is_number else first
            right = [second] if second_is_number else second
            return [on_numbers(a, b) for a, b in zip_longest(left, right, fillvalue=0)]
        if name in ("multiply", "divide") and second_is_number:
            return [on_numbers(coefficient, second) for coefficient in first]
        if name == "multiply" and first_is_number:
            return [first * coefficient for coefficient in second]
        if name == "multiply" and len(first) + len(second) - 2 <= MOST_DEGREE:
            return list(np.convolve(first, second))
        if name == "power" and second_is_number and second in range(1, MOST_DEGREE + 1):
            return reduce(_POLYNOMIAL["multiply"], [first] * int(second))
        raise _NotPolynomialError

    return operation


_POLYNOMIAL = {name: _on_polynomials(name) for name in OPERATIONS}


def coefficients(expression: Expression, values: Mapping[str, Any]) -> list[Any] | None:
    """Evaluate where some values are polynomials. Return None if the result is not one."""
    try:
        result = evaluate(expression, values, _POLYNOMIAL)
    except _NotPolynomialError:
        return None
    return result if isinstance(result, list) else [result]


def show(expression: Expression, context: int = 0) -> str:
    """Write the expression as text that parses to the same value.

    It gets brackets if it binds more loosely than ``context``, the precedence around it.
    """
    if isinstance(expression, str):
        return expression
    if not isinstance(expression, tuple):
        text = f"{expression:.15g}"
        precedence = _ATOM if expression >= 0 else _NEGATIVE_NUMBER
    elif expression[0] == "negative":
        text = f"-{show(expression[1], _PRODUCT)}"
        precedence = _PRODUCT
    elif expression[0] in _FUNCTION_NAMES:
        arguments = ", ".join(map(show, expression[1:]))
        text = f"{_FUNCTION_NAMES[expression[0]]}({arguments})"
        precedence = _ATOM
    else:
        operation, first, *rest = expression
        sign, precedence = _INFIXES[operation]
        # (a**b)**c and a - (b - c) need their brackets, and a + (b + c) does not.
        left_context = precedence + 1 if operation == "power" else precedence
        right_context = precedence if operation == "add" else precedence + 1
        text = show(first, left_context)
        for operand in rest:
            text += sign + show(operand, right_context)
    text = text.replace("+ -", "- ")
    return f"({text})" if precedence < context else text


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """Records arithmetic, so that a formula written for arrays also gives its expression."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **_: Any) -> "Traced":
        parts = [
            operand.expression if isinstance(operand, Traced) else constant(operand)
            for operand in operands
        ]
        return Traced((ufunc.__name__, *parts))
