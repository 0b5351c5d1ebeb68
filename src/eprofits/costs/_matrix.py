"""The cost matrix: what each of the four outcomes costs."""

import copy
import html
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from eprofits._inputs import InputError, unknown
from eprofits.costs import _expression
from eprofits.costs._expression import ZERO, Expression, Traced, negated, show
from eprofits.costs._laws import is_scipy_law
from eprofits.costs._parameters import Constraint, by_symbol
from eprofits.costs._random import RandomVariable

CELLS = ("tp", "fp", "fn", "tn")


def _total(cell: str, kind: str) -> property:
    def read(self: Any) -> Any:
        from eprofits.costs._sympy import to_sympy

        cost = to_sympy(self._matrix._cells[cell], self._matrix._variables)
        return cost if kind == "cost" else -cost

    return property(read, doc=f"The total {kind} of a {cell.upper()}, as a sympy expression.")


class Totals:
    """The eight readings of a matrix's cells. A benefit is a negative cost."""

    tp_cost, tp_benefit = _total("tp", "cost"), _total("tp", "benefit")
    fp_cost, fp_benefit = _total("fp", "cost"), _total("fp", "benefit")
    fn_cost, fn_benefit = _total("fn", "cost"), _total("fn", "benefit")
    tn_cost, tn_benefit = _total("tn", "cost"), _total("tn", "benefit")


@dataclass(frozen=True)
class Parameter:
    """A parameter's own ``name``, the ``outcomes`` whose terms name it (such as ``"tp"``), and
    whether it is ``required``, having no default, or marked ``outlier_sensitive``."""

    name: str
    outcomes: frozenset[str]
    required: bool
    outlier_sensitive: bool


class CostMatrix(Totals):
    """What each outcome costs, as expressions in named parameters.

    It starts at zero. Each method changes the matrix and returns it, so calls chain. A term is a
    number, a string, a sympy expression (which may hold ``sympy.stats`` variables) or a frozen
    ``scipy.stats`` law. A parameter's value may be such a law too.

    Examples
    --------
    >>> matrix = CostMatrix().add_tp_benefit("gamma * clv").add_tp_cost(2).add_fp_cost(11)
    >>> matrix.add_fn_cost(5).add_tn_benefit(1).set_default(gamma=0.3)
    Cost      Actual positive  Actual negative
    Targeted  -gamma*clv + 2   11
    Left      5                -1
    gamma = 0.3
    """

    def __init__(self) -> None:
        self._cells: dict[str, Expression] = dict.fromkeys(CELLS, ZERO)
        self._variables: dict[str, RandomVariable] = {}
        self._aliases: dict[str, str] = {}
        self._defaults: dict[str, Any] = {}
        self._constraints: list[Constraint] = []
        self._outlier_sensitive: list[str] = []

    def add_tp_cost(self, term: Any) -> Self:
        """Add to the cost of targeting a positive."""
        return self._add("tp", self._read(term))

    def add_fp_cost(self, term: Any) -> Self:
        """Add to the cost of targeting a negative."""
        return self._add("fp", self._read(term))

    def add_fn_cost(self, term: Any) -> Self:
        """Add to the cost of leaving a positive alone."""
        return self._add("fn", self._read(term))

    def add_tn_cost(self, term: Any) -> Self:
        """Add to the cost of leaving a negative alone."""
        return self._add("tn", self._read(term))

    def add_tp_benefit(self, term: Any) -> Self:
        """Add to the benefit of targeting a positive."""
        return self._add("tp", negated(self._read(term)))

    def add_fp_benefit(self, term: Any) -> Self:
        """Add to the benefit of targeting a negative."""
        return self._add("fp", negated(self._read(term)))

    def add_fn_benefit(self, term: Any) -> Self:
        """Add to the benefit of leaving a positive alone."""
        return self._add("fn", negated(self._read(term)))

    def add_tn_benefit(self, term: Any) -> Self:
        """Add to the benefit of leaving a negative alone."""
        return self._add("tn", negated(self._read(term)))

    def alias(self, alias: str | Mapping[str, Any], symbol: Any = None) -> Self:
        """Give a parameter another name: ``alias("accept_rate", "gamma")``, or a dict of such."""
        if isinstance(alias, Mapping) == (symbol is not None):
            raise InputError("Pass alias() a name and its symbol, or one dict of them.")
        for name, target in (alias if isinstance(alias, Mapping) else {alias: symbol}).items():
            self._aliases[str(name)] = self._aliases.get(str(target), str(target))
        return self

    def set_default(self, /, **values: Any) -> Self:
        """Set values for calls that give none, by symbol or alias."""
        self._defaults |= by_symbol(copy.deepcopy(values), self._aliases)
        return self

    def constrain(
        self,
        target: Any,
        lower: float | None = None,
        upper: float | None = None,
        *,
        message: str | None = None,
    ) -> Self:
        """Require inclusive bounds of a parameter, or that a predicate holds of the dict of all."""
        self._constraints.append(Constraint.of(target, lower, upper, message))
        return self

    def mark_outlier_sensitive(self, symbol: Any) -> Self:
        """Tag a parameter whose outliers robust training should repair. Scores do not change."""
        self._outlier_sensitive.append(str(symbol))
        return self

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Each :class:`Parameter`, under its own name and under every alias."""
        used = {cell: _expression.names(term) for cell, term in self._cells.items()}
        defaults = by_symbol(self._defaults, self._aliases)
        marked = {self._aliases.get(name, name) for name in self._outlier_sensitive}
        found = {}
        for name in sorted(self._symbols()):
            outcomes = frozenset(cell for cell in CELLS if name in used[cell])
            found[name] = Parameter(name, outcomes, name not in defaults, name in marked)
        return found | {alias: found[name] for alias, name in self._aliases.items()}

    @property
    def _matrix(self) -> Self:
        return self

    def _add(self, cell: str, term: Expression) -> Self:
        self._cells[cell] = _expression.added(self._cells[cell], term)
        return self

    def _random(self, variable: RandomVariable) -> Self:
        known = self._variables.setdefault(variable.name, variable)
        if known != variable or known.symbol != variable.symbol:
            raise InputError(f"Two random variables are named {variable.name!r}. Rename one.")
        return self

    def _read(self, term: Any) -> Expression:
        if isinstance(term, str):
            return _expression.parse(term)
        if isinstance(term, Traced):
            return term.expression
        if hasattr(term, "free_symbols"):
            from eprofits.costs._sympy import from_sympy

            found: list[RandomVariable] = []
            expression = from_sympy(term, found)
            plain = {each.name for each in term.free_symbols if type(each).__name__ == "Symbol"}
            for variable in found:
                if variable.name in plain:
                    raise InputError(
                        f"{variable.name!r} names both a symbol and a random variable."
                    )
                self._random(variable)
            return expression
        if isinstance(term, numbers.Number):
            return _expression.constant(term)
        if is_scipy_law(term):
            # One object is one random quantity, in however many cells it stands.
            name = next((key for key, each in self._defaults.items() if each is term), None)
            name = name or f"random_{len(self._defaults) + 1}"
            self._defaults[name] = term
            return name
        raise InputError(
            f"A cost is a number, string, sympy expression or law, not {type(term).__name__}. "
            "For a value in each row, add a name and pass the array under it in the call."
        )

    def _symbols(self) -> set[str]:
        """The parameters that need values. Every name given to another method must be one."""
        arguments = [each for variable in self._variables.values() for each in variable.arguments]
        symbols = set().union(*map(_expression.names, [*self._cells.values(), *arguments]))
        symbols -= self._variables.keys()
        if clash := [
            name for name in arguments if _expression.names(name) & self._variables.keys()
        ]:
            raise InputError(
                f"{show(clash[0])!r} names both a random variable and a law's parameter."
            )
        for name, symbol in self._aliases.items():
            if name != symbol and name in symbols:
                raise InputError(f"The alias {name!r} is already a parameter. Choose another.")
        bounded = [each.target for each in self._constraints if isinstance(each.target, str)]
        for name in (*self._aliases, *self._defaults, *bounded, *self._outlier_sensitive):
            if (symbol := self._aliases.get(name, name)) not in symbols:
                raise unknown("parameter", symbol, sorted(symbols))
        return symbols

    def _rows(self) -> tuple[list[list[str]], list[str]]:
        tp, fp, fn, tn = (show(self._cells[cell]) for cell in CELLS)
        rows = [
            ["Cost", "Actual positive", "Actual negative"],
            ["Targeted", tp, fp],
            ["Left", fn, tn],
        ]
        notes = [str(variable) for variable in self._variables.values()]
        notes += [f"{name} is {symbol}" for name, symbol in self._aliases.items()]
        return rows, notes + [
            f"{name} {_described(value)}" for name, value in self._defaults.items()
        ]

    def __repr__(self) -> str:
        rows, notes = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join(lines + notes)

    def _repr_html_(self) -> str:
        rows, notes = self._rows()
        tags = [["th"] * 3, ["th", "td", "td"], ["th", "td", "td"]]
        cells = (
            "".join(f"<{tag}>{html.escape(text)}</{tag}>" for tag, text in zip(*pair, strict=True))
            for pair in zip(tags, rows, strict=True)
        )
        table = "".join(f"<tr>{row}</tr>" for row in cells)
        return f"<table>{table}</table><p>{'<br>'.join(map(html.escape, notes))}</p>"


def _described(value: Any) -> str:
    if hasattr(value, "dist") and is_scipy_law(value):
        arguments = [*map(str, value.args), *(f"{key}={each}" for key, each in value.kwds.items())]
        return f"~ {value.dist.name}({', '.join(arguments)})"
    return f"= {value}" if isinstance(value, numbers.Number) else f"= ({type(value).__name__})"
