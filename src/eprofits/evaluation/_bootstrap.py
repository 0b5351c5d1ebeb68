"""Paired bootstrap intervals for total profits and their differences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from eprofits._arrays import BLOCK, Floats, Indices
from eprofits._records import Record
from eprofits._text import counted
from eprofits.diagnostics import InputError

CONFIDENCE = 0.95
REPLICATES = 2000
_MOST_RESAMPLED = 50_000  # units; beyond them, the resampled totals are as good as normal
_FEWEST_GROUPS = 5


class Lead(Record):
    """A difference in total profit, with its interval."""

    difference: float
    """[money] How much more the one earns than the other."""
    low: float
    """[money] The lower end of its interval."""
    high: float
    """[money] The upper end."""

    @property
    def tied(self) -> bool:
        return self.low <= 0 <= self.high


@dataclass(frozen=True)
class Bootstrap:
    """Policies' totals over resamples of the customers. All policies share each resample."""

    totals: Floats  # one for each policy
    replicates: Floats  # replicate by policy
    units: int  # the customers, or the groups, that count as independent
    resampled: bool  # if not, the replicates are drawn from the normal limit

    @classmethod
    def from_profits(cls, profits: Floats, seed: int, groups: Indices | None = None) -> Self:
        """Resample a matrix with a row for each customer and a column for each policy."""
        totals = profits.sum(axis=0)
        if groups is not None:  # the rows of a group are drawn together
            _, unit_of_row = np.unique(groups, return_inverse=True)
            profits = np.column_stack([np.bincount(unit_of_row, policy) for policy in profits.T])
            check_groups(len(profits))
        units = len(profits)
        if units <= _MOST_RESAMPLED:
            replicates = [counts @ profits for counts in _resamples(units, seed)]
            return cls(totals, np.array(replicates), units, resampled=True)
        return cls.from_moments(totals, profits.T @ profits, units, seed)

    @classmethod
    def from_moments(cls, totals: Floats, products: Floats, units: int, seed: int) -> Self:
        """Draw totals with the bootstrap's exact covariance, from the units' sums of products."""
        covariance = products - np.outer(totals, totals) / units
        variances, axes = np.linalg.eigh(covariance)
        variances = np.where(variances > 1e-12 * variances.max(), variances, 0.0)  # not rounding
        root = axes * np.sqrt(variances) @ axes.T
        normal = np.random.default_rng(seed).standard_normal((10 * REPLICATES, len(totals)))
        return cls(totals, totals + normal @ root, units, resampled=False)

    def lead(self, first: int, second: int) -> Lead:
        """One policy's lead over another, with an interval that allows for no other pair."""
        return self.leads([(first, second)])[first, second]

    def leads(self, pairs: list[tuple[int, int]]) -> dict[tuple[int, int], Lead]:
        """The first policy's lead in each pair. All the intervals hold at once.

        The width is the bootstrap quantile of the largest standardised error among the pairs
        (the max-t method of Westfall and Young, 1993), so it grows with their number.
        """
        from scipy.special import ndtr, stdtrit  # slow to import, and an audit needs neither

        if not pairs:
            return {}
        first, second = np.transpose(pairs)
        differences = self.totals[first] - self.totals[second]
        errors = self.replicates[:, first] - self.replicates[:, second] - differences
        spread = errors.std(axis=0)
        # Policies that make the same decisions differ by rounding alone.
        rounding = 1e-12 * np.abs(self.replicates).max()
        varies = spread > rounding
        differences[np.abs(differences) <= rounding] = 0
        largest = np.abs(errors[:, varies] / spread[varies]).max(axis=1, initial=0)
        tail = ndtr(-np.quantile(largest, CONFIDENCE))
        # With few units the bootstrap's spread is too small and is itself unsure, as in a t test.
        freedom = self.units - 1
        half_widths = -stdtrit(freedom, tail) * np.sqrt(self.units / freedom) * spread * varies
        return {
            pair: Lead(difference, low=difference - half_width, high=difference + half_width)
            for pair, difference, half_width in zip(pairs, differences, half_widths, strict=True)
        }


def check_groups(count: int) -> None:
    if count < _FEWEST_GROUPS:
        raise InputError(
            f"The evaluated customers are in only {counted(count, 'group')}, too few for an "
            "interval.",
            code="too-few-groups",
            hint="`group=` should name the account, not a region or a plan.",
        )


def _resamples(units: int, seed: int) -> Iterator[Floats]:
    """Yield how often each unit is drawn."""
    rng = np.random.default_rng(seed)
    # With few units, a call of the generator costs more than its draws.
    at_once = max(BLOCK // units, 1)
    for done in range(0, REPLICATES, at_once):
        for drawn in rng.integers(units, size=(min(at_once, REPLICATES - done), units)):
            yield np.bincount(drawn, minlength=units).astype(float)
