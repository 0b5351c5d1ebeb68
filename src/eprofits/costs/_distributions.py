"""The probability distributions of uncertain parameters, in the forms that integration needs."""

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from eprofits._arrays import Floats
from eprofits._text import listing
from eprofits._validation import finite
from eprofits.costs._partial_moments import STANDARD_FORMS
from eprofits.diagnostics import InputError

MOST_POINTS = 2**22  # in a discrete distribution, or in a grid over several distributions
# Tail probabilities at which a distribution is probed. Far ones are used while they stay finite.
TAILS = np.array([1e-9, 1e-12, 1e-15, 1e-30, 1e-60, 1e-100])


class Distribution:
    """A probability distribution with a finite ``mean``.

    ``quantile(p)`` is the value with probability p below it, or with ``upper`` above it.
    """

    mean: Any
    depth = TAILS[-1]  # the smallest tail probability that ``quantile`` resolves

    def quantile(self, p: Floats, upper: bool = False) -> Floats:
        raise NotImplementedError


def at_means(values: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each distribution among the values with its mean."""
    return {
        name: value.mean if isinstance(value, Distribution) else value
        for name, value in values.items()
    }


def _no_mean(name: str) -> InputError:
    return InputError(
        f"The distribution of {name!r} has no finite mean, so an expected cost cannot be computed.",
        code="no-finite-mean",
        hint="Use a distribution in which extreme values are rarer.",
    )


def refuse_arrays(name: str, parameters: Iterable[Any]) -> None:
    """Refuse a distribution whose parameters differ between customers."""
    if any(np.ndim(parameter) for parameter in parameters):
        raise InputError(
            f"The distribution of {name!r} was given an array, but must have one number for each "
            "of its parameters.",
            code="array-in-distribution",
            hint="Use the same distribution for all customers.",
        )


class ScipyDistribution(Distribution):
    """A continuous family of scipy.stats, which is imported only if a closed form will not do."""

    def __init__(
        self, name: str, family: str, shapes: tuple[Any, ...] = (), loc: Any = 0.0, scale: Any = 1.0
    ) -> None:
        self.family = family
        self.shapes = shapes
        self.loc = loc
        self.scale = scale
        self.standard = STANDARD_FORMS.get(family)
        if not self._in_range():
            raise InputError(
                f"The {family} distribution of {name!r} has a parameter out of range.",
                code="invalid-distribution",
                hint="Check that its shapes, rates and spreads are all positive.",
            )
        if self.standard:
            self.mean = loc + scale * self.standard.mean(*shapes)
        else:
            self.mean = self._frozen.mean()
        if not finite(self.mean):
            raise _no_mean(name)
        # For some families scipy's formula for the mean goes negative where it does not exist.
        if not self.standard and not np.all(self._frozen.cdf(self.mean) > 0):
            raise _no_mean(name)

    def _in_range(self) -> bool:
        valid = self.scale > 0
        if self.standard:
            for shape in self.shapes:
                if self.family == "triang":
                    valid &= (shape >= 0) & (shape <= 1)
                else:
                    valid &= shape > 0
        # np.all is slow on one number, and a tuning loop comes here very often.
        return valid is True or valid is np.True_ or bool(np.all(valid))

    @cached_property
    def _frozen(self) -> Any:
        return getattr(scipy.stats, self.family)(*self.shapes, loc=self.loc, scale=self.scale)

    def quantile(self, p: Floats, upper: bool = False) -> Floats:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the far tails, which the caller checks
            return np.asarray(self._frozen.isf(p) if upper else self._frozen.ppf(p))


@dataclass(frozen=True)
class QuantileDistribution(Distribution):
    """Any continuous distribution with a quantile function."""

    ppf: Callable[[Floats], Any]
    mean: float
    depth = TAILS[1]

    def quantile(self, p: Floats, upper: bool = False) -> Floats:
        return np.asarray(self.ppf(1 - p if upper else p))


class DiscreteDistribution(Distribution):
    """A list of values in ascending order, each with its probability."""

    def __init__(self, name: str, values: Any, probabilities: Any) -> None:
        values = np.asarray(values, float)
        probabilities = np.asarray(probabilities, float)
        if not abs(probabilities.sum() - 1) < 1e-8 or probabilities.min() < 0:
            raise InputError(
                f"The probabilities of {name!r} do not sum to 1 over the values that were listed, "
                f"which are at most {MOST_POINTS:,}.",
                code="unnormalised-distribution",
                hint="Check the distribution's parameters, or use a continuous distribution.",
            )
        order = np.argsort(values)
        order = order[probabilities[order] > 0]
        self.values = values[order]
        self.probabilities = probabilities[order]
        self.mean = self.values @ self.probabilities

    def quantile(self, p: Floats, upper: bool = False) -> Floats:
        steps = np.cumsum(self.probabilities)[:-1]
        return np.asarray(self.values[np.searchsorted(steps, 1 - p if upper else p)])


def from_density(
    name: str,
    density: Callable[[Any], Any],
    support: tuple[float, float],
    landmarks: Iterable[float],
) -> Distribution:
    """Tabulate the quantiles of a density, and prove that no mass was missed.

    ``landmarks`` are values near which the mass may lie, such as the density's parameters.
    """
    offsets = np.geomspace(1e-15, 1e20, 30_000)
    nodes, weights = np.polynomial.legendre.leggauss(3)

    def panels(centres: Iterable[float]) -> tuple[Floats, Floats, Floats]:
        """Edges that crowd in on each centre, with the mass and first moment between them."""
        edges = np.add.outer(list(centres), np.concatenate([-offsets, [0], offsets]))
        edges = np.unique(edges.clip(support[0], support[1]))
        half_width = np.diff(edges)[:, None] / 2
        x = edges[:-1, None] + half_width * (1 + nodes)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            mass = np.nan_to_num(density(x) * half_width * weights, posinf=0)
        return edges, mass.sum(axis=1), (mass * x).sum(axis=1)

    centres = {0.0, *landmarks, *filter(np.isfinite, support)}
    edges, mass, _ = panels(centres)
    median = edges[np.argmax(mass.cumsum() >= mass.sum() / 2)]
    edges, mass, moment = panels({*centres, median})
    if not abs(mass.sum() - 1) < 1e-6 or mass.min() < -1e-12:
        raise InputError(
            f"The density of {name!r} could not be integrated to 1, as a probability density must.",
            code="unnormalised-distribution",
            hint=(
                "Check its parameters, or pass a scipy.stats distribution that has a quantile "
                "function (ppf)."
            ),
        )
    far_out = np.abs(edges[1:]) > 1e18
    if np.abs(moment[far_out]).sum() > 1e-5 * np.abs(moment).sum():
        raise _no_mean(name)
    return QuantileDistribution(ppf=_interpolate_quantiles(edges, mass), mean=float(moment.sum()))


def _interpolate_quantiles(edges: Floats, mass: Floats) -> Any:
    """The quantile function, from the mass between each two edges."""
    cdf = np.append(0, mass.cumsum()) / mass.sum()
    # Keep the edges of panels that hold mass, once for each probability.
    rising = np.diff(cdf.round(15)) > 0
    kept = np.append(rising, False) | np.append(False, rising)
    levels = cdf[kept].round(15)
    levels[1:] += 3e-16 * (np.diff(levels) <= 0)  # either side of a gap in the support
    return scipy.interpolate.PchipInterpolator(levels, edges[kept])


def is_scipy_distribution(value: object) -> bool:
    stats = sys.modules.get("scipy.stats")  # slow to import, and a user who has one has done so
    family = getattr(value, "dist", value)
    return stats is not None and isinstance(family, stats.rv_continuous | stats.rv_discrete)


def from_scipy(name: str, frozen: Any) -> Distribution:
    """Convert a distribution of scipy.stats to the most exact form that fits it."""
    if not hasattr(frozen, "dist"):
        if frozen.shapes:
            raise InputError(
                f"The distribution of {name!r} was passed without its parameters.",
                code="unfrozen-distribution",
                hint="Freeze it by calling it with them, as in stats.beta(6, 14).",
            )
        frozen = frozen()
    family: Any = frozen.dist
    shape_names = (family.shapes or "").replace(",", " ").split()
    parameters = dict(zip([*shape_names, "loc", "scale"], frozen.args, strict=False))
    parameters |= frozen.kwds
    refuse_arrays(name, parameters.values())
    if np.isnan(frozen.support()).any():
        raise InputError(
            f"The {family.name} distribution of {name!r} has a parameter out of range: it was "
            f"given {listing(map(float, parameters.values()))}.",
            code="invalid-distribution",
            hint=f"See scipy.stats.{family.name} for the values that it allows.",
        )
    loc = np.float64(parameters.get("loc", 0))
    scale = np.float64(parameters.get("scale", 1))
    if hasattr(family, "xk"):  # made from a list of values
        return DiscreteDistribution(name, family.xk + loc, family.pk)
    if isinstance(family, scipy.stats.rv_discrete):
        if not np.isfinite(frozen.mean()):
            raise _no_mean(name)
        return from_pmf(name, frozen.pmf, frozen.median(), frozen.support())
    # Without the _ppf hook, scipy finds each quantile by a slow search that can miss the mass.
    lacks_quantiles = type(family)._ppf is scipy.stats.rv_continuous._ppf
    if lacks_quantiles and family.name not in STANDARD_FORMS:
        return from_density(name, frozen.pdf, frozen.support(), parameters.values())
    is_built_in = type(family) is type(getattr(scipy.stats, family.name or "", None))
    if is_built_in:
        shapes = tuple(np.float64(parameters[shape]) for shape in shape_names)
        return ScipyDistribution(name, frozen.dist.name, shapes, loc=loc, scale=scale)
    mean = frozen.mean()
    if not np.isfinite(mean):
        raise _no_mean(name)
    return QuantileDistribution(ppf=frozen.ppf, mean=mean)


def from_pmf(
    name: str, pmf: Callable[[Any], Any], centre: float, support: tuple[float, float]
) -> Distribution:
    """List a distribution on the integers, widening the range until it holds all the mass."""
    lowest, highest = support
    reach = 32
    while True:
        values = np.arange(max(centre - reach, lowest), min(centre + reach, highest) + 1)
        probabilities = np.nan_to_num(pmf(values), posinf=0)
        outer_half = np.abs(values - centre) > reach / 2
        tail_moment = probabilities[outer_half].sum() * reach
        holds_all_mass = probabilities.sum() > 0.5 and tail_moment < 1e-12
        if holds_all_mass or 2 * reach >= MOST_POINTS:
            break
        reach *= 4
    if tail_moment > 1e-6 * (probabilities @ np.abs(values)):
        raise InputError(
            f"The tail of {name!r} is too heavy to sum: its distribution has too many large "
            "values that matter.",
            code="heavy-tail",
            hint="Use a continuous distribution instead.",
        )
    return DiscreteDistribution(name, values, probabilities)
