"""Expectations of a function of independent random parameters."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy

from eprofits._arrays import Floats
from eprofits.costs._laws import MOST_ATOMS, TAILS, Atoms, Law
from eprofits.diagnostics import DataWarning, InputError

METHODS = ("auto", "quad", "monte-carlo", "quasi-monte-carlo")
Integrand = Callable[[Mapping[str, Floats]], Floats]

# Five-point Gauss-Lobatto on [0, 1]. It includes the ends, so no jump can hide beside one.
_NODES = (1 + np.array([-1, -math.sqrt(3 / 7), 0, math.sqrt(3 / 7), 1])) / 2
_WEIGHTS = np.array([9, 49, 64, 49, 9]) / 180


def expectation(
    integrand: Integrand, laws: Mapping[str, Law], method: str, draws: int, seed: Any
) -> float:
    """Return the mean of the integrand over the random parameters.

    It integrates over quantiles and not over values, so a narrow density cannot be missed.
    """
    atoms = [len(law.values) for law in laws.values() if isinstance(law, Atoms)]
    continuous = [name for name in laws if not isinstance(laws[name], Atoms)]
    if len(laws) == 1 and continuous and method in ("auto", "quad"):
        return _alone(integrand, laws, continuous[0], 1e-12)
    for name in continuous:
        _alone(integrand, laws, name, 1e-8)  # neither a grid nor a sample would notice a pole
    count = min(int((MOST_ATOMS / math.prod(atoms)) ** (1 / max(len(continuous), 1))), 4001)
    on_grid = count >= (40 if continuous else 1)
    rare = [name for name in laws if _rare_share(integrand, laws, name, draws) > 1e-3]
    if method == "quad" or (method == "auto" and on_grid and (rare or not continuous)):
        if not on_grid:
            raise InputError(
                "`integration_method=` is 'quad', but these are too many random parameters "
                f"({len(laws)}) to integrate over every combination of their values. Use 'auto', "
                "which samples them."
            )
        return _on_grid(integrand, laws, count)
    if rare:
        warnings.warn(
            f"Rare values of {rare[0]!r} carry much of the profit, and {draws:,} random draws can "
            "miss them, so the score may be inaccurate. Raise `n_mc_samples_exp=` to draw more, "
            "or set `integration_method=` to 'quad'.",
            DataWarning,
            stacklevel=2,
        )
    rng = np.random.default_rng(seed)
    if method == "monte-carlo":
        uniform = rng.random((draws, len(laws)))
    else:
        uniform = scipy.stats.qmc.Sobol(len(laws), seed=rng).random(draws)
    uniform = uniform.clip(1e-10, 1 - 1e-10)
    points = {name: laws[name].quantile(p) for name, p in zip(laws, uniform.T, strict=True)}
    return float(integrand(points).mean())


def _along(integrand: Integrand, laws: Mapping[str, Law], name: str) -> Callable[[Floats], Floats]:
    """The integrand as a function of one parameter, with the others at typical values."""
    typical = {other: np.array([laws[other].mean], dtype=np.float64) for other in laws}
    return lambda values: integrand(typical | {name: values})


def _alone(integrand: Integrand, laws: Mapping[str, Law], name: str, tolerance: float) -> float:
    along, quantile = _along(integrand, laws, name), laws[name].quantile
    lower, upper = _depths(along, laws[name], name)
    return _adaptive(lambda p: along(quantile(p)), lower, tolerance, name) + _adaptive(
        lambda p: along(quantile(p, True)), upper, tolerance, name
    )


def _rare_share(integrand: Integrand, laws: Mapping[str, Law], name: str, draws: int) -> float:
    """Return the share of the integral that comes from values too rare for a sample to draw."""
    law = laws[name]
    if isinstance(law, Atoms):
        values, weights, rare = law.values, law.probabilities, law.probabilities * draws < 30
    else:
        p, weights = _nodes(201, 1e-9)
        values, rare = _quantiles(law, p), np.minimum(p, p[::-1]) * draws < 1
    terms = np.abs(weights * _along(integrand, laws, name)(values))
    return float(terms[rare].sum() / terms.sum()) if terms.any() else 0.0


def _quantiles(law: Law, p: Floats) -> Floats:
    """For probabilities symmetric about 1/2, taking each from its own tail to keep its digits."""
    return np.where(p < 0.5, law.quantile(p), law.quantile(p[::-1], True))


def _diverges(name: str) -> InputError:
    return InputError(
        f"The profit has no finite mean under the distribution of {name!r}, or cannot be "
        "integrated accurately. Check whether that distribution often gives extreme values, or "
        "whether a cost divides by a value that can come near zero."
    )


def _depths(along: Callable[[Floats], Floats], law: Law, name: str) -> list[float]:
    """Find how far into each tail to go, and refuse an expectation that does not converge."""
    found = []
    p = np.concatenate([np.geomspace(0.5, 1e-8, 33), TAILS[law.depth <= TAILS]])
    sides = [p * np.abs(along(law.quantile(p, upper))) for upper in (False, True)]
    scale = max(np.nan_to_num(terms[:33], posinf=0).max() for terms in sides)
    for terms in sides:
        last = np.argmin(np.append(np.isfinite(terms), False)) - 1
        if last < 33:
            raise InputError(
                f"A cost is NaN or infinite for some values that {name!r} can take. Look for a "
                "division by zero, a number that is too large, or the root or logarithm of a "
                "negative number."
            )
        if terms[last] > 1e-4 * scale > 0:
            raise _diverges(name)
        found.append(float(p[last]))
    return found


def _adaptive(
    integrand: Callable[[Floats], Floats], depth: float, tolerance: float, name: str
) -> float:
    """Integrate from ``depth`` to 1/2 on a log scale, halving each panel until it settles."""

    def panels(start: Floats, width: Floats) -> Floats:
        p = np.exp(start[:, None] + width[:, None] * _NODES)
        return np.asarray((p * integrand(p.ravel()).reshape(p.shape)) @ _WEIGHTS * width)

    edges = np.log(np.concatenate([np.geomspace(depth, 1 / 256, 64)[:-1], np.arange(1, 129) / 256]))
    start, width = edges[:-1], np.diff(edges)
    whole, total = panels(start, width), 0.0
    scale = np.abs(whole).sum()
    while len(start):
        start, width = np.concatenate([start, start + width / 2]), np.tile(width / 2, 2)
        halves = panels(start, width)
        error = np.abs(halves.reshape(2, -1).sum(axis=0) - whole)
        unsettled = np.tile(error, 2) / (scale or 1)
        rough = (unsettled > tolerance) & (width > 1e-12)
        if unsettled[~rough & (unsettled > tolerance)].sum() > 1e-6 or rough.sum() > 2**18:
            raise _diverges(name)
        total += halves[~rough].sum()
        start, width, whole = start[rough], width[rough], halves[rough]
    return float(total)


def _nodes(count: int, depth: float) -> tuple[Floats, Floats]:
    """Probabilities and weights of the trapezoid rule on a scale that crowds into both tails."""
    steps = np.linspace(-1, 1, count) * np.arcsinh(-np.log(depth))
    p = scipy.special.expit(np.sinh(steps))
    weights = np.cosh(steps) * p * p[::-1]
    return p, weights / weights.sum()


def _on_grid(integrand: Integrand, laws: Mapping[str, Law], count: int) -> float:
    """Sum over every combination of the discrete values and of the others' quadrature nodes."""
    points, weights = {}, np.ones(())
    for axis, (name, law) in enumerate(laws.items()):
        if isinstance(law, Atoms):
            values, shares = law.values, law.probabilities
        else:
            depth = max(_depths(_along(integrand, laws, name), law, name))
            p, shares = _nodes(count, depth if count > 500 else max(depth, 1e-30))
            values = _quantiles(law, p)
        points[name] = values.reshape(-1, *[1] * (len(laws) - axis - 1))
        weights = np.multiply.outer(weights, shares)
    return float((integrand(points) * weights).sum())
