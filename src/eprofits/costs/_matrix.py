"""The cost matrix: what each of the four outcomes costs."""

import copy
import html
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from eprofits._docstrings import documented
from eprofits.costs import _expression
from eprofits.costs._distributions import is_scipy_distribution
from eprofits.costs._expression import ZERO, Expression, Traced, negate, show
from eprofits.costs._parameters import Constraint, by_symbol, make_constraint
from eprofits.costs._random_variables import RandomVariable
from eprofits.diagnostics import InputError, unknown

CELLS = ("tp", "fp", "fn", "tn")
_OUTCOMES = {
    "tp": "true positive",
    "fp": "false positive",
    "fn": "false negative",
    "tn": "true negative",
}


_TERM = """
term
    The amount per customer. It is a number, a formula such as ``"0.1 * clv + 5"``, a sympy
    expression or a frozen ``scipy.stats`` distribution. Each name in a formula becomes a parameter
    of the matrix.
"""


CONSTRAINT_TERMS = """
target
    The name of the parameter to keep within bounds. For any other rule, pass a function that takes
    the dict of all parameters and returns whether they are acceptable.
lower
    The smallest value that the parameter may have.
upper
    The largest value that the parameter may have.
message
    The text of the error that is raised when the rule is broken. A function needs one.
"""


def _total_property(cell: str, kind: str) -> property:
    def read(self: Any) -> Any:
        from eprofits.costs._sympy import to_sympy

        cost = to_sympy(self._matrix._cells[cell], self._matrix._variables)
        return cost if kind == "cost" else -cost

    outcome = _OUTCOMES[cell]
    return property(read, doc=f"The total {kind} of a {outcome}, as a sympy expression.")


class OutcomeTotals:
    """The total cost and total benefit of each outcome. A benefit is a negative cost."""

    tp_cost = _total_property("tp", "cost")
    tp_benefit = _total_property("tp", "benefit")
    fp_cost = _total_property("fp", "cost")
    fp_benefit = _total_property("fp", "benefit")
    fn_cost = _total_property("fn", "cost")
    fn_benefit = _total_property("fn", "benefit")
    tn_cost = _total_property("tn", "cost")
    tn_benefit = _total_property("tn", "benefit")


@documented()
@dataclass(frozen=True)
class Parameter:
    """What a cost matrix knows about one parameter, as listed by :attr:`CostMatrix.parameters`.

    Parameters
    ----------
    name
        The parameter's name in the formulas, as opposed to any alias.
    outcomes
        The outcomes whose formulas use it, out of ``"tp"``, ``"fp"``, ``"fn"`` and ``"tn"``.
    required
        Whether every call must give it a value, because it has no default.
    outlier_sensitive
        Whether it was marked with :meth:`CostMatrix.mark_outlier_sensitive`.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix
    >>> CostMatrix().add_fn_cost("clv").parameters["clv"]
    Parameter(name='clv', outcomes=frozenset({'fn'}), required=True, outlier_sensitive=False)
    """

    name: str
    outcomes: frozenset[str]
    required: bool
    outlier_sensitive: bool


class CostMatrix(OutcomeTotals):
    """What each of the four outcomes of a decision costs, as formulas with named parameters.

    A positive is a customer of the class to act on, such as a churner. Targeting one is a true
    positive (tp), and leaving one alone is a false negative (fn). Targeting any other customer is a
    false positive (fp), and leaving them alone is a true negative (tn).

    Every cost starts at zero, and a benefit is a negative cost. Each method changes the matrix and
    returns it, so calls can be chained. For an uncertain amount, use a frozen ``scipy.stats``
    distribution as a term or as a parameter's value, or use ``sympy.stats`` variables in a sympy
    expression. Printing the matrix shows it as a table.

    Examples
    --------
    >>> from eprofits.metrics import CostMatrix
    >>> matrix = CostMatrix().add_tp_benefit("accept_rate * clv").add_tp_cost(2).add_fp_cost(11)
    >>> print(matrix.set_default(accept_rate=0.3))
    Cost      Actual positive       Actual negative
    Targeted  -accept_rate*clv + 2  11
    Left      0                     0
    accept_rate = 0.3
    """

    def __init__(self) -> None:
        self._cells: dict[str, Expression] = dict.fromkeys(CELLS, ZERO)
        self._variables: dict[str, RandomVariable] = {}
        self._aliases: dict[str, str] = {}
        self._defaults: dict[str, Any] = {}
        self._constraints: list[Constraint] = []
        self._outlier_sensitive: list[str] = []

    @documented(_TERM)
    def add_tp_cost(self, term: Any) -> Self:
        """Add to the cost of a true positive: targeting a customer who would have churned."""
        return self._add("tp", self._read_term(term))

    @documented(_TERM)
    def add_fp_cost(self, term: Any) -> Self:
        """Add to the cost of a false positive: targeting a customer who would have stayed."""
        return self._add("fp", self._read_term(term))

    @documented(_TERM)
    def add_fn_cost(self, term: Any) -> Self:
        """Add to the cost of a false negative: leaving alone a customer who then churns."""
        return self._add("fn", self._read_term(term))

    @documented(_TERM)
    def add_tn_cost(self, term: Any) -> Self:
        """Add to the cost of a true negative: leaving alone a customer who stays."""
        return self._add("tn", self._read_term(term))

    @documented(_TERM)
    def add_tp_benefit(self, term: Any) -> Self:
        """Add to the benefit of a true positive: targeting a customer who would have churned."""
        return self._add("tp", negate(self._read_term(term)))

    @documented(_TERM)
    def add_fp_benefit(self, term: Any) -> Self:
        """Add to the benefit of a false positive: targeting a customer who would have stayed."""
        return self._add("fp", negate(self._read_term(term)))

    @documented(_TERM)
    def add_fn_benefit(self, term: Any) -> Self:
        """Add to the benefit of a false negative: leaving alone a customer who then churns."""
        return self._add("fn", negate(self._read_term(term)))

    @documented(_TERM)
    def add_tn_benefit(self, term: Any) -> Self:
        """Add to the benefit of a true negative: leaving alone a customer who stays."""
        return self._add("tn", negate(self._read_term(term)))

    def alias(self, alias: str | Mapping[str, Any], symbol: Any = None) -> Self:
        """Let calls use another name for a parameter, as in ``alias("accept_rate", "gamma")``.

        Parameters
        ----------
        alias
            The new name, or a dict from several new names to the parameters that they stand for.
        symbol
            The parameter's name in the formulas, or its sympy symbol. Leave it out with a dict.
        """
        if isinstance(alias, Mapping) and symbol is None:
            targets = alias
        elif not isinstance(alias, Mapping) and symbol is not None:
            targets = {alias: symbol}
        else:
            raise InputError(
                "alias() needs either a new name and the symbol that it stands for, as in "
                "alias('accept_rate', 'gamma'), or one dict of such pairs and nothing else.",
                code="invalid-alias",
            )
        for name, target in targets.items():
            self._aliases[str(name)] = self._aliases.get(str(target), str(target))
        return self

    def set_default(self, /, **values: Any) -> Self:
        """Set the values that parameters have when a call does not give them.

        Parameters
        ----------
        **values
            The defaults, by the parameter's name or alias. Each is a number, an array with a number
            for each customer, or a frozen ``scipy.stats`` distribution.
        """
        self._defaults |= by_symbol(copy.deepcopy(values), self._aliases)
        return self

    @documented(CONSTRAINT_TERMS)
    def constrain(
        self,
        target: Any,
        lower: float | None = None,
        upper: float | None = None,
        *,
        message: str | None = None,
    ) -> Self:
        """Refuse parameter values that break a rule, such as a share that is above 1."""
        self._constraints.append(make_constraint(target, lower, upper, message))
        return self

    def mark_outlier_sensitive(self, symbol: Any) -> Self:
        """Mark a parameter whose outliers :class:`~eprofits.models.RobustCSClassifier` repairs.

        The mark does not change any metric's value.

        Parameters
        ----------
        symbol
            The parameter's name, alias or sympy symbol.
        """
        self._outlier_sensitive.append(str(symbol))
        return self

    @property
    def parameters(self) -> dict[str, Parameter]:
        """A dict of each :class:`Parameter`, listed under its own name and under every alias."""
        used = {cell: _expression.names(term) for cell, term in self._cells.items()}
        defaults = by_symbol(self._defaults, self._aliases)
        marked = {self._aliases.get(name, name) for name in self._outlier_sensitive}
        parameters = {}
        for name in sorted(self._symbols()):
            parameters[name] = Parameter(
                name=name,
                outcomes=frozenset(cell for cell in CELLS if name in used[cell]),
                required=name not in defaults,
                outlier_sensitive=name in marked,
            )
        return parameters | {alias: parameters[name] for alias, name in self._aliases.items()}

    @property
    def _matrix(self) -> Self:
        """Where :class:`OutcomeTotals` reads the cells. A metric has one too."""
        return self

    def _add(self, cell: str, term: Expression) -> Self:
        self._cells[cell] = _expression.add_term(self._cells[cell], term)
        return self

    def _add_random_variable(self, variable: RandomVariable) -> Self:
        known = self._variables.setdefault(variable.name, variable)
        if known != variable or known.symbol != variable.symbol:
            raise InputError(
                f"Two random variables are named {variable.name!r}, but they are not the same.",
                code="name-clash",
                hint="Rename one of them.",
            )
        return self

    def _read_term(self, term: Any) -> Expression:
        if isinstance(term, str):
            return _expression.parse(term)
        if isinstance(term, Traced):
            return term.expression
        if hasattr(term, "free_symbols"):
            return self._read_sympy(term)
        if isinstance(term, numbers.Number):
            return _expression.constant(term)
        if is_scipy_distribution(term):
            return self._name_distribution(term)
        raise InputError(
            "A cost must be a number, a formula in a string, a sympy expression or a scipy.stats "
            f"distribution, not {type(term).__name__}.",
            code="invalid-cost-term",
            hint=(
                "For a cost that differs between customers, add a name such as 'clv' here, and "
                "pass the array as clv=... when you call the metric."
            ),
        )

    def _read_sympy(self, term: Any) -> Expression:
        from eprofits.costs._sympy import from_sympy

        variables: list[RandomVariable] = []
        expression = from_sympy(term, variables)
        ordinary = {
            symbol.name for symbol in term.free_symbols if type(symbol).__name__ == "Symbol"
        }
        for variable in variables:
            if variable.name in ordinary:
                raise InputError(
                    f"{variable.name!r} names both a symbol and a random variable.",
                    code="name-clash",
                    hint="Rename one of them.",
                )
            self._add_random_variable(variable)
        return expression

    def _name_distribution(self, distribution: Any) -> str:
        """Make a distribution the default of a parameter, and return that parameter's name."""
        # One object is one random quantity, in however many cells it stands.
        for name, default in self._defaults.items():
            if default is distribution:
                return name
        name = f"random_{len(self._defaults) + 1}"
        self._defaults[name] = distribution
        return name

    def _symbols(self) -> set[str]:
        """The parameters that need values. Every name given to another method must be one."""
        symbols: set[str] = set()
        for expression in self._cells.values():
            symbols |= _expression.names(expression)
        symbols -= self._variables.keys()
        for variable in self._variables.values():
            for argument in variable.arguments:
                names = _expression.names(argument)
                if names & self._variables.keys():
                    raise InputError(
                        f"{show(argument)!r} names both a random variable and a parameter of a "
                        "distribution.",
                        code="name-clash",
                        hint="Rename one of them.",
                    )
                symbols |= names
        for name, symbol in self._aliases.items():
            if name != symbol and name in symbols:
                raise InputError(
                    f"The alias {name!r} is already a parameter of this cost matrix.",
                    code="name-clash",
                    hint="Choose another name for the alias.",
                )
        bounded = [rule.target for rule in self._constraints if isinstance(rule.target, str)]
        for name in (*self._aliases, *self._defaults, *bounded, *self._outlier_sensitive):
            symbol = self._aliases.get(name, name)
            if symbol not in symbols:
                raise unknown("parameter", symbol, sorted(symbols))
        return symbols

    def _table(self) -> tuple[list[list[str]], list[str]]:
        """The rows of the printed table, and the notes below it."""
        tp, fp, fn, tn = (show(self._cells[cell]) for cell in CELLS)
        rows = [
            ["Cost", "Actual positive", "Actual negative"],
            ["Targeted", tp, fp],
            ["Left", fn, tn],
        ]
        notes = [str(variable) for variable in self._variables.values()]
        notes += [f"{name} is {symbol}" for name, symbol in self._aliases.items()]
        notes += [f"{name} {_describe_default(value)}" for name, value in self._defaults.items()]
        return rows, notes

    def _formulas(self) -> str:
        return "; ".join(f"{cell}_cost = {show(self._cells[cell])}" for cell in CELLS)

    def __repr__(self) -> str:
        return f"<CostMatrix: {self._formulas()}>"

    def __str__(self) -> str:
        rows, notes = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join(lines + notes)

    def _repr_html_(self) -> str:
        rows, notes = self._table()
        table = ""
        for row_number, row in enumerate(rows):
            table += "<tr>"
            for column_number, text in enumerate(row):
                tag = "th" if row_number == 0 or column_number == 0 else "td"
                table += f"<{tag}>{html.escape(text)}</{tag}>"
            table += "</tr>"
        return f"<table>{table}</table><p>{'<br>'.join(map(html.escape, notes))}</p>"


def _describe_default(value: Any) -> str:
    if hasattr(value, "dist") and is_scipy_distribution(value):
        arguments = [str(argument) for argument in value.args]
        arguments += [f"{key}={argument}" for key, argument in value.kwds.items()]
        return f"~ {value.dist.name}({', '.join(arguments)})"
    if isinstance(value, numbers.Number):
        return f"= {value}"
    return f"= ({type(value).__name__})"
