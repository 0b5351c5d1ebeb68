"""How today's customers differ from those that the run learnt from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats
from eprofits._text import listing
from eprofits.data._active_customers import ActiveCustomers
from eprofits.data.history._columns import CUTOFF, MONTH
from eprofits.economics._lazy_payoffs import COUNT
from eprofits.models._encoding import UNSEEN, Features

LARGE_SHIFT = 0.2  # the population stability index from which credit scorers call a shift large
DRIFT = "drift"  # the code of its warning


@dataclass(frozen=True)
class Reference:
    """The training rows to set today's customers beside."""

    rows: pl.DataFrame
    groups: Sequence[Bools]  # of those rows, any of which they may resemble; the likeliest first

    @classmethod
    def of(cls, rows: pl.DataFrame, stayed: Bools) -> Self:
        """A history's cut-offs differ by the season and the day of the week, so each is a group.

        Active customers always differ somewhat from a table that also holds churners.
        """
        if CUTOFF in rows.columns and MONTH in rows.columns:
            cutoffs = rows[CUTOFF].unique().sort(descending=True)
            groups = [(rows[CUTOFF] == cutoff).to_numpy() for cutoff in cutoffs]
            # Nothing can be told from a few customers, so they would excuse any shift.
            return cls(rows, [group for group in groups if 2 * group.sum() >= groups[0].sum()])
        return cls(rows, [group for group in (stayed, np.ones_like(stayed)) if group.any()])

    def shift(self, then: Floats, now: Floats, coded: bool = False) -> float:
        """The smallest shift from any group. ``coded`` says that the numbers stand for levels."""
        now = np.sort(now)
        least = min(_stability_index(np.sort(then[group]), now, coded) for group in self.groups)
        return max(least, 0.0)

    def undo_shift(self, column: pl.Series) -> pl.Series:
        """Today's customers in their own order, with the values spread as they were in training."""
        values = self.rows[column.name].filter(self.groups[0]).sort()
        places = column.arg_sort().arg_sort().cast(pl.Int64)
        return values.gather(places * len(values) // len(column))


def measure_shifts(
    customers: ActiveCustomers, reference: Reference, names: Iterable[str], features: Features
) -> dict[str, float]:
    """The population stability index of each of these columns. It warns of unseen levels."""
    if COUNT in reference.rows.columns:  # an engine counted them, so no row is a customer
        return {}
    shifts = {}
    for name in dict.fromkeys(names):
        if name not in reference.rows.columns or name not in customers.rows.columns:
            continue
        coded = name in features.levels
        feature = Features([name], {name: features.levels[name]} if coded else {})
        now = feature.matrix(customers.sample)[:, 0]
        then = feature.matrix(reference.rows)[:, 0]
        if coded:
            _warn_of_unseen_levels(customers, feature, name)
        shifts[name] = reference.shift(then, now, coded)
    return shifts


def moved_columns(shifts: Mapping[str, float]) -> list[str]:
    return [name for name, index in shifts.items() if index > LARGE_SHIFT]


def warn_of_drift(shifts: Mapping[str, float]) -> None:
    moved = [f"{name!r} ({shifts[name]:.2f})" for name in moved_columns(shifts)]
    if moved:
        diagnostics.warn(
            DRIFT,
            "These columns have moved since training, so the forecast may be less accurate: "
            f"{', '.join(moved)}. Each number is a population stability index, where 0 is no "
            f"change and over {LARGE_SHIFT} is a large one.",
            hint="Check that the columns still have the same units and meaning. If they do, run "
            "compare again on newer data.",
        )


def warn_of_levels_new_to_the_curve(
    customers: ActiveCustomers, training: pl.DataFrame, names: Iterable[str]
) -> None:
    for name in dict.fromkeys(names):
        if training.schema.get(name) != pl.String:
            continue
        _, new = Features.from_frame(training[[name]]).codes(_count_levels(customers, name), name)
        if new:
            diagnostics.warn(
                "levels-new-to-the-curve",
                f"{name!r} has values that the retention curve never saw in training: "
                f"{listing(new, 5)}. The lifetime values of those customers may be far off.",
                hint="Check the spelling, or run compare again on data that includes them.",
            )


def _count_levels(customers: ActiveCustomers, name: str) -> pl.DataFrame:
    """Every customer's value, in the order of their first rows, with their number."""

    def add_up(counts: pl.DataFrame) -> pl.DataFrame:
        return counts.group_by(name, maintain_order=True).agg(pl.col(COUNT).sum())

    one = pl.lit(1).alias(COUNT)
    batches = customers.rows.map_batches(lambda frame, _: add_up(frame.with_columns(one)), [name])
    return add_up(pl.concat(batches))


def _warn_of_unseen_levels(customers: ActiveCustomers, feature: Features, name: str) -> None:
    levels = _count_levels(customers, name)
    codes, _ = feature.codes(levels, name)
    unseen = int(levels[COUNT].filter(codes == UNSEEN).sum())
    matrix = np.broadcast_to(float(UNSEEN), (unseen, 1))
    diagnostics.emit(*feature.unseen_level_warnings(levels, matrix))


def _stability_index(then: Floats, now: Floats, coded: bool) -> float:
    """The population stability index over deciles or common levels, less what chance could give.

    Both arrays are sorted.
    """
    if coded:
        levels, counts = np.unique(then, return_counts=True)
        edges = levels[np.argsort(-counts, kind="stable")[:9]]
    else:
        filled = then[~np.isnan(then)]
        deciles = np.arange(1, 10) / 10
        edges = np.quantile(filled if len(filled) else [0.0], deciles, method="lower")
    edges = np.unique(edges)

    def bin_shares(rising: Floats) -> Floats:
        # A value on an edge has a bin of its own, as levels and common numbers need.
        sides = np.column_stack([rising.searchsorted(edges, side) for side in ("left", "right")])
        ends = np.r_[sides.ravel(), rising.searchsorted(np.nan), len(rising)]
        counts = np.diff(ends, prepend=0)
        if coded:  # the other levels share a bin
            counts[0] = counts[:-1:2].sum()
            counts[2:-1:2] = 0
        return np.asarray(counts / len(rising))

    before = bin_shares(then)
    after = bin_shares(now)
    smoothing = 0.5 / min(len(then), len(now))
    index = (after - before) @ np.log((after + smoothing) / (before + smoothing))
    by_chance = 3 * np.count_nonzero(before) * (1 / len(then) + 1 / len(now))
    return float(index - by_chance)
