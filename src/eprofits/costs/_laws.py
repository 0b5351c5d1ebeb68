"""The laws of random parameters, in the few forms that integration needs."""

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy

from eprofits._arrays import Floats
from eprofits._text import listing
from eprofits._validation import finite
from eprofits.costs._moments import STANDARD
from eprofits.diagnostics import InputError

MOST_ATOMS = 2**22
# Tail probabilities at which a law is probed. Far ones are used as far as they stay finite.
TAILS = np.array([1e-9, 1e-12, 1e-15, 1e-30, 1e-60, 1e-100])


class Law:
    """A probability distribution with a finite ``mean``.

    ``quantile(p)`` is the value with probability p below it, or with ``upper`` above it.
    """

    mean: Any
    depth = TAILS[-1]  # the smallest tail probability that ``quantile`` resolves

    def quantile(self, p: Floats, upper: bool = False) -> Floats:
        raise NotImplementedError


def at_means(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: each.mean if isinstance(each, Law) else each for name, each in values.items()}


def _no_mean(name: str) -> InputError:
    return InputError(
        f"The distribution of {name!r} has no finite mean, so an expected cost cannot be "
        "computed. Use a distribution in which extreme values are rarer."
    )


class Named(Law):
    """A continuous family of scipy.stats, which is imported only if a closed form will not do."""

    def __init__(
        self, name: str, family: str, shapes: tuple[Any, ...], loc: Any = 0.0, scale: Any = 1.0
    ) -> None:
        self.family, self.shapes, self.loc, self.scale = family, shapes, loc, scale
        self.standard = STANDARD.get(family)
        valid = scale > 0
        for shape in shapes if self.standard else ():
            valid &= (shape >= 0) & (shape <= 1) if family == "triang" else shape > 0
        if not (valid is True or valid is np.True_ or np.all(valid)):
            raise InputError(
                f"The {family} distribution of {name!r} has a parameter out of range. Check that "
                "its shapes, rates and spreads are all positive."
            )
        self.mean = (
            loc + scale * self.standard.mean(*shapes) if self.standard else self._frozen.mean()
        )
        # For some families scipy's formula for the mean goes negative where it does not exist.
        if not finite(self.mean) or not (self.standard or np.all(self._frozen.cdf(self.mean) > 0)):
            raise _no_mean(name)

    @cached_property
    def _frozen(self) -> Any:
        return getattr(scipy.stats, self.family)(*self.shapes, loc=self.loc, scale=self.scale)

    def quantile(self, p: Floats, upper: bool = False) -> Floats:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the far tails, which the caller checks
            return np.asarray((self._frozen.isf if upper else self._frozen.ppf)(p))


@dataclass(frozen=True)
class Inverted(Law):
    """Any continuous law with a quantile function, ``source.ppf``."""

    source: Any
    mean: float
    depth = TAILS[1]

    def quantile(self, p: Floats, upper: bool = False) -> Floats:
        return np.asarray(self.source.ppf(1 - p if upper else p))


class Atoms(Law):
    """A discrete law."""

    def __init__(self, name: str, values: Any, probabilities: Any) -> None:
        values, probabilities = np.asarray(values, float), np.asarray(probabilities, float)
        if not abs(probabilities.sum() - 1) < 1e-8 or probabilities.min() < 0:
            raise InputError(
                f"The probabilities of {name!r} do not sum to 1 over the values that were listed, "
                f"which are at most {MOST_ATOMS:,}. Check the distribution's parameters, or use a "
                "continuous distribution."
            )
        order = np.argsort(values)
        order = order[probabilities[order] > 0]
        self.values, self.probabilities = values[order], probabilities[order]
        self.mean = self.values @ self.probabilities

    def quantile(self, p: Floats, upper: bool = False) -> Floats:
        steps = np.cumsum(self.probabilities)[:-1]
        return np.asarray(self.values[np.searchsorted(steps, 1 - p if upper else p)])


def from_density(
    name: str, density: Callable[[Any], Any], support: tuple[float, float], hints: Iterable[float]
) -> Law:
    """Tabulate the quantiles of a law that has none, and prove that no mass was missed."""
    offsets = np.geomspace(1e-15, 1e20, 30_000)
    points, weights = np.polynomial.legendre.leggauss(3)

    def panels(centres: Iterable[float]) -> tuple[Floats, Floats, Floats]:
        """Edges that crowd in on each centre, with the mass and first moment between them."""
        edges = np.add.outer(list(centres), np.concatenate([-offsets, [0], offsets]))
        edges = np.unique(edges.clip(*support))
        half = np.diff(edges)[:, None] / 2
        x = edges[:-1, None] + half * (1 + points)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            mass = np.nan_to_num(density(x) * half * weights, posinf=0)
        return edges, mass.sum(axis=1), (mass * x).sum(axis=1)

    centres = {0.0, *hints, *filter(np.isfinite, support)}
    edges, mass, _ = panels(centres)
    edges, mass, moment = panels({*centres, edges[np.argmax(mass.cumsum() >= mass.sum() / 2)]})
    if not abs(mass.sum() - 1) < 1e-6 or mass.min() < -1e-12:
        raise InputError(
            f"The density of {name!r} could not be integrated to 1, as a probability density "
            "must. Check its parameters, or pass a scipy.stats distribution that has a quantile "
            "function (ppf)."
        )
    if np.abs(moment[np.abs(edges[1:]) > 1e18]).sum() > 1e-5 * np.abs(moment).sum():
        raise _no_mean(name)
    below = np.append(0, mass.cumsum()) / mass.sum()
    # Keep the edges of panels that hold mass, once for each probability.
    rising = np.diff(below.round(15)) > 0
    kept = np.append(rising, False) | np.append(False, rising)
    levels = below[kept].round(15)
    levels[1:] += 3e-16 * (np.diff(levels) <= 0)  # either side of a gap in the support
    quantiles = scipy.interpolate.PchipInterpolator(levels, edges[kept])
    return Inverted(SimpleNamespace(ppf=quantiles), float(moment.sum()))


def is_scipy_law(value: object) -> bool:
    stats = sys.modules.get("scipy.stats")
    dist = getattr(value, "dist", value)
    return stats is not None and isinstance(dist, stats.rv_continuous | stats.rv_discrete)


def from_scipy(name: str, frozen: Any) -> Law:
    if not hasattr(frozen, "dist"):
        if frozen.shapes:
            raise InputError(
                f"The distribution of {name!r} was passed without its parameters. Freeze it by "
                "calling it with them, as in stats.beta(6, 14)."
            )
        frozen = frozen()
    dist: Any = frozen.dist
    shapes = (dist.shapes or "").replace(",", " ").split()
    given = dict(zip([*shapes, "loc", "scale"], frozen.args, strict=False)) | frozen.kwds
    if any(np.ndim(each) for each in given.values()):
        raise InputError(
            f"The distribution of {name!r} was given an array, but must have one number for each "
            "of its parameters. Use the same distribution for all customers."
        )
    if np.isnan(frozen.support()).any():
        raise InputError(
            f"The {dist.name} distribution of {name!r} has a parameter out of range: it was given "
            f"{listing(map(float, given.values()))}. See scipy.stats.{dist.name} for the values "
            "that it allows."
        )
    loc, scale = np.float64(given.get("loc", 0)), np.float64(given.get("scale", 1))
    if hasattr(dist, "xk"):
        return Atoms(name, dist.xk + loc, dist.pk)
    if isinstance(dist, scipy.stats.rv_discrete):
        if not np.isfinite(frozen.mean()):
            raise _no_mean(name)
        return counted_out(name, frozen.pmf, frozen.median(), frozen.support())
    # Without the _ppf hook, scipy finds each quantile by a slow search that can miss the mass.
    if type(dist)._ppf is scipy.stats.rv_continuous._ppf and dist.name not in STANDARD:
        return from_density(name, frozen.pdf, frozen.support(), given.values())
    if type(dist) is type(getattr(scipy.stats, dist.name or "", None)):
        return Named(
            name, frozen.dist.name, tuple(np.float64(given[each]) for each in shapes), loc, scale
        )
    if not np.isfinite(mean := frozen.mean()):
        raise _no_mean(name)
    return Inverted(frozen, mean)


def counted_out(
    name: str, pmf: Callable[[Any], Any], centre: float, support: tuple[float, float]
) -> Law:
    """List a law on the integers, widening the range until it holds all the mass."""
    reach = 32
    while True:
        values = np.arange(max(centre - reach, support[0]), min(centre + reach, support[1]) + 1)
        probabilities = np.nan_to_num(pmf(values), posinf=0)
        rim = np.abs(values - centre) > reach / 2
        settled = probabilities.sum() > 0.5 and probabilities[rim].sum() * reach < 1e-12
        if settled or 2 * reach >= MOST_ATOMS:
            if probabilities[rim].sum() * reach > 1e-6 * (probabilities @ np.abs(values)):
                raise InputError(
                    f"The tail of {name!r} is too heavy to sum: its distribution has too many "
                    "large values that matter. Use a continuous distribution instead."
                )
            return Atoms(name, values, probabilities)
        reach *= 4
