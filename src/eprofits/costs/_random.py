"""Random variables whose laws depend on a matrix's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from eprofits.costs._expression import Expression, evaluate, show
from eprofits.costs._laws import Atoms, Law, Named, counted_out, from_density, from_scipy
from eprofits.diagnostics import InputError

# By sympy.stats' name: its arguments as scipy.stats' family, shapes, location and scale.
FAMILIES: dict[str, Callable[..., tuple[Any, ...]]] = {
    "Uniform": lambda low, high: ("uniform", (), low, high - low),
    "Beta": lambda a, b: ("beta", (a, b)),
    "Normal": lambda mean, sd: ("norm", (), mean, sd),
    "LogNormal": lambda mu, sigma: ("lognorm", (sigma,), 0.0, np.exp(mu)),
    "Gamma": lambda shape, scale: ("gamma", (shape,), 0.0, scale),
    "Pareto": lambda minimum, shape: ("pareto", (shape,), 0.0, minimum),
    "Triangular": lambda low, high, mode: (
        "triang",
        ((mode - low) / (high - low),),
        low,
        high - low,
    ),
    "Exponential": lambda rate: ("expon", (), 0.0, 1 / rate),
    "ChiSquared": lambda df: ("chi2", (df,)),
    "Weibull": lambda scale, shape: ("weibull_min", (shape,), 0.0, scale),
    "Logistic": lambda location, scale: ("logistic", (), location, scale),
    "Laplace": lambda location, scale: ("laplace", (), location, scale),
    "Cauchy": lambda location, scale: ("cauchy", (), location, scale),
    "StudentT": lambda df: ("t", (df,)),
    "GammaInverse": lambda shape, scale: ("invgamma", (shape,), 0.0, scale),
}
COUNTS = {"Poisson": "poisson", "Geometric": "geom"}


@dataclass(frozen=True)
class RandomVariable:
    name: str
    family: str
    arguments: tuple[Expression, ...]
    symbol: Any = field(default=None, compare=False)  # the sympy variable, if it came as one

    def law(self, values: Mapping[str, Any]) -> Law:
        arguments = [evaluate(each, values) for each in self.arguments]
        if self.family in FAMILIES:
            return Named(self.name, *FAMILIES[self.family](*arguments))
        if self.family in COUNTS:
            return from_scipy(self.name, getattr(scipy.stats, COUNTS[self.family])(*arguments))
        return _other_law(self.symbol, dict(zip(self.arguments, arguments, strict=True)))

    def __str__(self) -> str:
        return f"{self.name} ~ {self.family}({', '.join(map(show, self.arguments))})"


def _other_law(symbol: Any, values: Mapping[Any, Any]) -> Law:
    """Build any other law of sympy.stats from its density."""
    import sympy

    name, law = str(symbol.symbol), symbol.pspace.distribution
    if any(np.ndim(each) for each in values.values()):
        raise InputError(
            f"The distribution of {name!r} was given an array, but must have one number for each "
            "of its parameters. Use the same distribution for all customers."
        )
    exact = {key: int(value) if value % 1 == 0 else float(value) for key, value in values.items()}
    law = law.subs({each: exact[str(each)] for each in law.free_symbols if str(each) in exact})
    if symbol.pspace.is_Finite:
        return Atoms(name, *zip(*((float(x), float(p)) for x, p in law.dict.items()), strict=True))
    x = sympy.Dummy(real=True)
    formula = law.pdf(x)
    density = sympy.lambdify(x, formula, "scipy", dummify=True)
    support = float(law.set.inf), float(law.set.sup)
    if symbol.pspace.is_Discrete:
        return counted_out(name, density, float(np.clip(0, *support)), support)
    hints = [sign * float(each) for each in formula.atoms(sympy.Number) for sign in (1, -1)]
    return from_density(name, density, support, filter(np.isfinite, hints))
