"""Expectations of a function of independent random parameters.

Integrals run over quantiles and not over values, so a narrow density cannot be missed. A depth is
the smallest tail probability that an integral reaches.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy

from eprofits import diagnostics
from eprofits._arrays import Floats
from eprofits.costs._distributions import MOST_POINTS, TAILS, DiscreteDistribution, Distribution
from eprofits.costs._expression import non_finite_cost
from eprofits.diagnostics import InputError

METHODS = ("auto", "quad", "monte-carlo", "quasi-monte-carlo")
Integrand = Callable[[Mapping[str, Floats]], Floats]
Distributions = Mapping[str, Distribution]
_Univariate = Callable[[Floats], Floats]

# Five-point Gauss-Lobatto on [0, 1]. It includes the ends, so no jump can hide beside one.
_NODES = (1 + np.array([-1, -math.sqrt(3 / 7), 0, math.sqrt(3 / 7), 1])) / 2
_WEIGHTS = np.array([9, 49, 64, 49, 9]) / 180
# For each continuous parameter of a grid.
_FEWEST_NODES = 40
_MOST_NODES = 4001
_BODY_PROBES = 33  # of a distribution, from its median to where its tail starts


def expectation(
    integrand: Integrand, distributions: Distributions, method: str, draws: int, seed: Any
) -> float:
    """Return the mean of the integrand over the random parameters."""
    continuous = []
    discrete_combinations = 1
    for name, distribution in distributions.items():
        if isinstance(distribution, DiscreteDistribution):
            discrete_combinations *= len(distribution.values)
        else:
            continuous.append(name)
    if len(distributions) == 1 and continuous and method in ("auto", "quad"):
        return _integrate_one(integrand, distributions, continuous[0], tolerance=1e-12)
    for name in continuous:
        # Neither a grid nor a sample would notice a pole, which this refuses.
        _integrate_one(integrand, distributions, name, tolerance=1e-8)

    room = MOST_POINTS / discrete_combinations
    node_count = min(int(room ** (1 / max(len(continuous), 1))), _MOST_NODES)
    grid_fits = node_count >= (_FEWEST_NODES if continuous else 1)
    with_rare_values = [
        name for name in distributions if _rare_share(integrand, distributions, name, draws) > 1e-3
    ]
    if method == "quad":
        if not grid_fits:
            raise InputError(
                "`integration_method=` is 'quad', but these are too many random parameters "
                f"({len(distributions)}) to integrate over every combination of their values.",
                code="too-many-random-parameters",
                hint="Use 'auto', which samples them.",
            )
        return _grid_mean(integrand, distributions, node_count)
    if method == "auto" and grid_fits and (with_rare_values or not continuous):
        return _grid_mean(integrand, distributions, node_count)
    if with_rare_values:
        diagnostics.show(
            "rare-values",
            f"Rare values of {with_rare_values[0]!r} carry much of the profit, and {draws:,} "
            "random draws can miss them, so the score may be inaccurate.",
            hint="Raise `n_mc_samples_exp=` to draw more, or set `integration_method=` to 'quad'.",
        )
    return _sample_mean(integrand, distributions, method, draws, seed)


def _sample_mean(
    integrand: Integrand, distributions: Distributions, method: str, draws: int, seed: Any
) -> float:
    rng = np.random.default_rng(seed)
    if method == "monte-carlo":
        uniform = rng.random((draws, len(distributions)))
    else:
        uniform = scipy.stats.qmc.Sobol(len(distributions), seed=rng).random(draws)
    uniform = uniform.clip(1e-10, 1 - 1e-10)
    points = {}
    for axis, (name, distribution) in enumerate(distributions.items()):
        points[name] = distribution.quantile(uniform[:, axis])
    return float(integrand(points).mean())


def _grid_mean(integrand: Integrand, distributions: Distributions, node_count: int) -> float:
    """Sum over every combination of the discrete values and of the others' quadrature nodes."""
    points = {}
    grid_weights = np.ones(())
    for axis, (name, distribution) in enumerate(distributions.items()):
        if isinstance(distribution, DiscreteDistribution):
            values = distribution.values
            weights = distribution.probabilities
        else:
            function = _vary_one(integrand, distributions, name)
            depth = max(_tail_depths(function, distribution, name))
            if node_count <= 500:
                depth = max(depth, 1e-30)
            p, weights = _tail_heavy_nodes(node_count, depth)
            values = _symmetric_quantiles(distribution, p)
        later_axes = len(distributions) - axis - 1
        points[name] = values.reshape((-1,) + (1,) * later_axes)
        grid_weights = np.multiply.outer(grid_weights, weights)
    return float((integrand(points) * grid_weights).sum())


def _vary_one(integrand: Integrand, distributions: Distributions, name: str) -> _Univariate:
    """The integrand as a function of one parameter, with the others at their means."""
    means = {
        other: np.array([distribution.mean], dtype=np.float64)
        for other, distribution in distributions.items()
    }
    return lambda values: integrand(means | {name: values})


def _integrate_one(
    integrand: Integrand, distributions: Distributions, name: str, tolerance: float
) -> float:
    """Integrate over one parameter, from each of its tails to its median."""
    function = _vary_one(integrand, distributions, name)
    quantile = distributions[name].quantile
    lower_depth, upper_depth = _tail_depths(function, distributions[name], name)
    lower_half = _adaptive_quadrature(lambda p: function(quantile(p)), lower_depth, tolerance, name)
    upper_half = _adaptive_quadrature(
        lambda p: function(quantile(p, upper=True)), upper_depth, tolerance, name
    )
    return lower_half + upper_half


def _rare_share(integrand: Integrand, distributions: Distributions, name: str, draws: int) -> float:
    """Return the share of the integral that comes from values too rare for a sample to draw."""
    distribution = distributions[name]
    if isinstance(distribution, DiscreteDistribution):
        values = distribution.values
        weights = distribution.probabilities
        rare = weights * draws < 30
    else:
        p, weights = _tail_heavy_nodes(201, depth=1e-9)
        values = _symmetric_quantiles(distribution, p)
        rare = np.minimum(p, p[::-1]) * draws < 1
    function = _vary_one(integrand, distributions, name)
    terms = np.abs(weights * function(values))
    return float(terms[rare].sum() / terms.sum()) if terms.any() else 0.0


def _tail_heavy_nodes(count: int, depth: float) -> tuple[Floats, Floats]:
    """Probabilities and weights of the trapezoid rule on a scale that crowds into both tails."""
    steps = np.linspace(-1, 1, count) * np.arcsinh(-np.log(depth))
    p = scipy.special.expit(np.sinh(steps))
    weights = np.cosh(steps) * p * p[::-1]
    return p, weights / weights.sum()


def _symmetric_quantiles(distribution: Distribution, p: Floats) -> Floats:
    """For probabilities symmetric about 1/2, taking each from its own tail to keep its digits."""
    return np.where(p < 0.5, distribution.quantile(p), distribution.quantile(p[::-1], upper=True))


def _diverges(name: str) -> InputError:
    return InputError(
        f"The profit has no finite mean under the distribution of {name!r}, or cannot be "
        "integrated accurately.",
        code="no-finite-mean",
        hint=(
            "Check whether that distribution often gives extreme values, or whether a cost "
            "divides by a value that can come near zero."
        ),
    )


def _tail_depths(function: _Univariate, distribution: Distribution, name: str) -> list[float]:
    """Find how far into each tail to go, and refuse an expectation that does not converge."""
    p = np.concatenate([np.geomspace(0.5, 1e-8, _BODY_PROBES), TAILS[distribution.depth <= TAILS]])
    sides = [p * np.abs(function(distribution.quantile(p, upper))) for upper in (False, True)]
    scale = max(np.nan_to_num(terms[:_BODY_PROBES], posinf=0).max() for terms in sides)
    depths = []
    for terms in sides:
        last_finite = np.argmin(np.append(np.isfinite(terms), False)) - 1
        if last_finite < _BODY_PROBES:
            raise non_finite_cost(
                f"A cost is NaN or infinite for some values that {name!r} can take."
            )
        if terms[last_finite] > 1e-4 * scale > 0:
            raise _diverges(name)
        depths.append(float(p[last_finite]))
    return depths


def _adaptive_quadrature(function: _Univariate, depth: float, tolerance: float, name: str) -> float:
    """Integrate from ``depth`` to 1/2 on a log scale, halving each panel until it settles."""

    def integrate_panels(start: Floats, width: Floats) -> Floats:
        p = np.exp(start[:, None] + width[:, None] * _NODES)
        heights = p * function(p.ravel()).reshape(p.shape)
        return np.asarray(heights @ _WEIGHTS * width)

    tail_edges = np.geomspace(depth, 1 / 256, 64)[:-1]
    body_edges = np.arange(1, 129) / 256
    edges = np.log(np.concatenate([tail_edges, body_edges]))
    start = edges[:-1]
    width = np.diff(edges)
    wholes = integrate_panels(start, width)
    scale = np.abs(wholes).sum() or 1
    total = 0.0
    while len(start):
        start = np.concatenate([start, start + width / 2])
        width = np.tile(width / 2, 2)
        halves = integrate_panels(start, width)
        change = np.abs(halves.reshape(2, -1).sum(axis=0) - wholes)
        error = np.tile(change, 2) / scale
        inaccurate = error > tolerance
        to_halve = inaccurate & (width > 1e-12)
        if error[inaccurate & ~to_halve].sum() > 1e-6 or to_halve.sum() > 2**18:
            raise _diverges(name)
        total += halves[~to_halve].sum()
        start = start[to_halve]
        width = width[to_halve]
        wholes = halves[to_halve]
    return float(total)
