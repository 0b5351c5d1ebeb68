"""Paired bootstrap intervals for total profits and their differences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, stdtrit

from eprofits._arrays import Floats, Indices
from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.evaluation._leaderboard import Lead

CONFIDENCE = 0.95
REPLICATES = 2000
MOST_RESAMPLED = 50_000  # units; beyond them, the resampled totals are as good as normal


def resamples(rows: int, groups: Indices | None, seed: int, replicates: int) -> Iterator[Floats]:
    """Yield how often each row is drawn. The rows of a group are drawn together."""
    rng = np.random.default_rng(seed)
    unit = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    units = unit.max() + 1
    for _ in range(replicates):
        yield np.bincount(rng.integers(units, size=units), minlength=units)[unit].astype(float)


def check_groups(count: int) -> None:
    if count < 5:
        raise InputError(
            f"The evaluated customers are in only {counted(count, 'group')}, too few for an "
            "interval. `group=` should name the account, not a region or a plan."
        )


@dataclass(frozen=True)
class Bootstrap:
    """Policies' totals over resamples of the customers. All policies share each resample."""

    totals: Floats  # one for each policy
    replicates: Floats  # replicate by policy
    units: int  # the customers, or the groups, that were resampled
    drawn: bool = True  # from the customers, and not from the normal limit

    @classmethod
    def of(cls, profits: Floats, seed: int, groups: Indices | None = None) -> Self:
        """Resample a matrix with a row for each customer and a column for each policy."""
        units = len(profits) if groups is None else len(np.unique(groups))
        totals = profits.sum(axis=0)
        if groups is not None:
            check_groups(units)
        if units <= MOST_RESAMPLED:
            draws = resamples(len(profits), groups, seed, REPLICATES)
            return cls(totals, np.array([weights @ profits for weights in draws]), units)
        if groups is not None:
            profits = np.column_stack([np.bincount(groups, each) for each in profits.T])
        return cls.normal(totals, profits.T @ profits, units, seed)

    @classmethod
    def normal(cls, totals: Floats, products: Floats, units: int, seed: int) -> Self:
        """Draw totals with the bootstrap's exact covariance, from the units' sums of products."""
        values, vectors = np.linalg.eigh(products - np.outer(totals, totals) / units)
        root = vectors * np.sqrt(values * (values > 1e-12 * values.max())) @ vectors.T
        errors = np.random.default_rng(seed).standard_normal((10 * REPLICATES, len(totals))) @ root
        return cls(totals, totals + errors, units, drawn=False)

    def leads(self, pairs: list[tuple[int, int]]) -> dict[tuple[int, int], Lead]:
        """The first policy's lead in each pair. All the intervals hold at once.

        The width is the bootstrap quantile of the largest standardised error among the pairs
        (the max-t method of Westfall and Young, 1993), so it grows with their number.
        """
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
        # With few units the bootstrap's spread is too small and is itself unsure, as in a t test.
        freedom, tail = self.units - 1, ndtr(-np.quantile(largest, CONFIDENCE))
        half = -stdtrit(freedom, tail) * np.sqrt(self.units / freedom) * spread * varies
        limits = np.column_stack([differences, differences - half, differences + half])
        return {pair: Lead(*row) for pair, row in zip(pairs, limits.tolist(), strict=True)}
