"""Expectations of a function of independent random parameters."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy

from eprofits._inputs import Floats, InputError
from eprofits.costs._laws import MOST_ATOMS, TAILS, Atoms, Law

METHODS = ("auto", "quad", "monte-carlo", "quasi-monte-carlo")
Integrand = Callable[[Mapping[str, Floats]], Floats]

# Five-point Gauss-Lobatto on [0, 1]. It includes the ends, so no jump can hide beside one.
_NODES = (1 + np.array([-1, -math.sqrt(3 / 7), 0, math.sqrt(3 / 7), 1])) / 2
_WEIGHTS = np.array([9, 49, 64, 49, 9]) / 180


def expectation(
    integrand: Integrand, laws: Mapping[str, Law], method: str, draws: int, seed: Any
) -> float:
    """Integrate over probabilities, not values: there, no density is too narrow to be seen."""
    depths = {name: _depths(integrand, laws, name) for name in laws}
    atoms = [len(law.values) for law in laws.values() if isinstance(law, Atoms)]
    summable = len(atoms) == len(laws) and math.prod(atoms) <= MOST_ATOMS
    if method == "quad" or (method == "auto" and (len(laws) == 1 or summable)):
        if len(laws) == 1 and not atoms:
            ((name, law),) = laws.items()
            return sum(
                _adaptive(lambda p, up=upper: integrand({name: law.quantile(p, up)}), depth)  # type: ignore[misc]
                for upper, depth in zip((False, True), depths[name], strict=True)
            )
        return _on_grid(integrand, laws, depths, math.prod(atoms), len(laws) - len(atoms))
    rng = np.random.default_rng(seed)
    if method == "monte-carlo":
        uniform = rng.random((draws, len(laws)))
    else:
        uniform = scipy.stats.qmc.Sobol(len(laws), seed=rng).random(draws)
    uniform = uniform.clip(1e-10, 1 - 1e-10)
    points = {name: laws[name].quantile(p) for name, p in zip(laws, uniform.T, strict=True)}
    return float(integrand(points).mean())


def _depths(integrand: Integrand, laws: Mapping[str, Law], name: str) -> list[float]:
    """Find how far into each tail to go, and refuse an expectation that does not converge."""
    law, found = laws[name], []
    if isinstance(law, Atoms):
        return [law.depth] * 2
    middle = {other: laws[other].quantile(np.array([0.5])) for other in laws}
    p = np.concatenate([np.geomspace(0.5, 1e-8, 33), TAILS[law.depth <= TAILS]])
    sides = [p * np.abs(integrand(middle | {name: law.quantile(p, up)})) for up in (False, True)]
    scale = max(np.nan_to_num(terms[:33], posinf=0).max() for terms in sides)
    for terms in sides:
        last = np.argmin(np.append(np.isfinite(terms), False)) - 1
        if last < 33:
            raise InputError(
                f"A cost is NaN or infinite for some values that {name!r} can take. Look for a "
                "division by zero, an overflow, or a root or log of a negative."
            )
        if terms[last] > 1e-4 * scale > 0:
            raise InputError(
                f"The profit has no finite mean under the law of {name!r}, or too heavy a tail "
                "to integrate. Bound the cost, or use a law with lighter tails."
            )
        found.append(float(p[last]))
    return found


def _adaptive(integrand: Callable[[Floats], Floats], depth: float) -> float:
    """Integrate from ``depth`` to 1/2 on a log scale, halving each panel until it settles."""

    def panels(start: Floats, width: Floats) -> Floats:
        p = np.exp(start[:, None] + width[:, None] * _NODES)
        return np.asarray((p * integrand(p.ravel()).reshape(p.shape)) @ _WEIGHTS * width)

    edges = np.log(np.concatenate([np.geomspace(depth, 1 / 256, 64)[:-1], np.arange(1, 129) / 256]))
    start, width = edges[:-1], np.diff(edges)
    whole, total = panels(start, width), 0.0
    tolerance = 1e-12 * np.abs(whole).sum()
    while len(start):
        if len(start) > 2**18:
            raise InputError("The costs vary too fast to integrate. Use 'quasi-monte-carlo'.")
        start, width = np.concatenate([start, start + width / 2]), np.tile(width / 2, 2)
        halves = panels(start, width)
        error = np.abs(halves.reshape(2, -1).sum(axis=0) - whole)
        rough = np.tile(error > tolerance, 2) & (width > 1e-12)
        total += halves[~rough].sum()
        start, width, whole = start[rough], width[rough], halves[rough]
    return float(total)


def _nodes(count: int, depth: float) -> tuple[Floats, Floats]:
    """Probabilities and weights of the trapezoid rule on a scale that crowds into both tails."""
    steps = np.linspace(-1, 1, count) * np.arcsinh(-np.log(depth))
    p = scipy.special.expit(np.sinh(steps))
    weights = np.cosh(steps) * p * p[::-1]
    return p, weights / weights.sum()


def _on_grid(
    integrand: Integrand,
    laws: Mapping[str, Law],
    depths: Mapping[str, list[float]],
    atoms: int,
    continuous: int,
) -> float:
    """Sum over every combination of the discrete values and of the others' quadrature nodes."""
    count = min(int((MOST_ATOMS / atoms) ** (1 / max(continuous, 1))), 4001)
    if atoms > MOST_ATOMS or (continuous and count < 40):
        raise InputError("These are too many random parameters for 'quad'. Use 'auto'.")
    points, weights = {}, np.ones(())
    for axis, (name, law) in enumerate(laws.items()):
        if isinstance(law, Atoms):
            values, shares = law.values, law.probabilities
        else:
            p, shares = _nodes(count, max(*depths[name], 1e-30))
            values = np.where(p < 0.5, law.quantile(p), law.quantile(p[::-1], True))
        points[name] = values.reshape(-1, *[1] * (len(laws) - axis - 1))
        weights = np.multiply.outer(weights, shares)
    return float((integrand(points) * weights).sum())
