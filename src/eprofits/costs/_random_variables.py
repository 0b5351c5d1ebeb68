"""Random variables whose distributions depend on a matrix's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from eprofits.costs._distributions import (
    DiscreteDistribution,
    Distribution,
    ScipyDistribution,
    from_density,
    from_pmf,
    from_scipy,
    refuse_arrays,
)
from eprofits.costs._expression import Expression, evaluate, show

# By sympy.stats' name for the family, each takes the variable's name and sympy's arguments.
CONTINUOUS_FAMILIES: dict[str, Callable[..., Distribution]] = {
    "Uniform": lambda name, low, high: ScipyDistribution(
        name, "uniform", loc=low, scale=high - low
    ),
    "Beta": lambda name, a, b: ScipyDistribution(name, "beta", (a, b)),
    "Normal": lambda name, mean, sd: ScipyDistribution(name, "norm", loc=mean, scale=sd),
    "LogNormal": lambda name, mu, sigma: ScipyDistribution(
        name, "lognorm", (sigma,), scale=np.exp(mu)
    ),
    "Gamma": lambda name, shape, scale: ScipyDistribution(name, "gamma", (shape,), scale=scale),
    "Pareto": lambda name, minimum, shape: ScipyDistribution(
        name, "pareto", (shape,), scale=minimum
    ),
    "Triangular": lambda name, low, high, mode: ScipyDistribution(
        name, "triang", ((mode - low) / (high - low),), loc=low, scale=high - low
    ),
    "Exponential": lambda name, rate: ScipyDistribution(name, "expon", scale=1 / rate),
    "ChiSquared": lambda name, df: ScipyDistribution(name, "chi2", (df,)),
    "Weibull": lambda name, scale, shape: ScipyDistribution(
        name, "weibull_min", (shape,), scale=scale
    ),
    "Logistic": lambda name, loc, scale: ScipyDistribution(name, "logistic", loc=loc, scale=scale),
    "Laplace": lambda name, loc, scale: ScipyDistribution(name, "laplace", loc=loc, scale=scale),
    "Cauchy": lambda name, loc, scale: ScipyDistribution(name, "cauchy", loc=loc, scale=scale),
    "StudentT": lambda name, df: ScipyDistribution(name, "t", (df,)),
    "GammaInverse": lambda name, shape, scale: ScipyDistribution(
        name, "invgamma", (shape,), scale=scale
    ),
}
# From sympy.stats' name to scipy.stats'. Both take the same arguments.
DISCRETE_FAMILIES = {"Poisson": "poisson", "Geometric": "geom"}


@dataclass(frozen=True)
class RandomVariable:
    """A name in a cost's formula that follows a family of sympy.stats, such as Beta(a, b)."""

    name: str
    family: str
    arguments: tuple[Expression, ...]
    symbol: Any = field(default=None, compare=False)  # the sympy variable, if it came as one

    def distribution(self, values: Mapping[str, Any]) -> Distribution:
        """Its distribution, at these values of the matrix's parameters."""
        arguments = [evaluate(argument, values) for argument in self.arguments]
        if self.family in CONTINUOUS_FAMILIES:
            return CONTINUOUS_FAMILIES[self.family](self.name, *arguments)
        if self.family in DISCRETE_FAMILIES:
            scipy_family = getattr(scipy.stats, DISCRETE_FAMILIES[self.family])
            return from_scipy(self.name, scipy_family(*arguments))
        return _from_sympy_density(self.symbol, dict(zip(self.arguments, arguments, strict=True)))

    def __str__(self) -> str:
        return f"{self.name} ~ {self.family}({', '.join(map(show, self.arguments))})"


def _from_sympy_density(symbol: Any, values: Mapping[Any, Any]) -> Distribution:
    """Build any other distribution of sympy.stats from its density."""
    import sympy

    name = str(symbol.symbol)
    refuse_arrays(name, values.values())
    family = symbol.pspace.distribution
    substitutions = {}
    for parameter in family.free_symbols:
        if str(parameter) in values:
            value = values[str(parameter)]
            substitutions[parameter] = int(value) if value % 1 == 0 else float(value)
    distribution = family.subs(substitutions)

    if symbol.pspace.is_Finite:
        table = distribution.dict
        return DiscreteDistribution(
            name,
            values=[float(outcome) for outcome in table],
            probabilities=[float(probability) for probability in table.values()],
        )
    x = sympy.Dummy(real=True)
    formula = distribution.pdf(x)
    density = sympy.lambdify(x, formula, "scipy", dummify=True)
    lowest = float(distribution.set.inf)
    highest = float(distribution.set.sup)
    if symbol.pspace.is_Discrete:
        centre = float(np.clip(0, lowest, highest))
        return from_pmf(name, density, centre, support=(lowest, highest))
    landmarks = []
    for constant in map(float, formula.atoms(sympy.Number)):
        if np.isfinite(constant):
            landmarks += [constant, -constant]
    return from_density(name, density, support=(lowest, highest), landmarks=landmarks)
