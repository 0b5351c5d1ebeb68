"""A few numbers for each customer, by which an offer may work better for some than for others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eprofits._arrays import Floats
from eprofits.data.billing._periods import STATE as STATE_TYPE
from eprofits.data.history._columns import NOTICE, PAST_DUE, STATE
from eprofits.data.history._standing import MARKED_STATES

_KNOTS = 21
_HALF_RANGE = 3**0.5 / 2  # of a uniform variable whose standard deviation is a half
_RARE = 0.03  # the share of customers below which a level gets no effect of its own
_MOST_LEVELS = 8
_MOST_TRAITS = 40


@dataclass(frozen=True)
class NumberTrait:
    """A number's rank, so that no outlier matters and nothing is extrapolated."""

    column: str
    knots: Floats
    scores: Floats  # at each knot

    def read(self, cells: pl.Series) -> Floats:
        numbers = cells.cast(pl.Float64, strict=False).to_numpy()
        return np.asarray(np.nan_to_num(np.interp(numbers, self.knots, self.scores)))

    def describe(self, is_high: bool) -> str:
        return f"{self.column!r} is {'high' if is_high else 'low'}"


@dataclass(frozen=True)
class LevelTrait:
    column: str
    level: str
    share: float

    def read(self, cells: pl.Series) -> Floats:
        is_level = (cells.cast(pl.String) == self.level).cast(pl.Float64)
        return (is_level - self.share).fill_null(0).to_numpy()

    def describe(self, is_high: bool) -> str:
        return f"{self.column!r} is {'' if is_high else 'not '}{self.level!r}"


@dataclass(frozen=True)
class Traits:
    """Each is 0 for the average listed customer who is paying, and where it is not known."""

    traits: Sequence[NumberTrait | LevelTrait]
    states: int = 0  # so many first traits each mark a state, such as past due, however rare

    @classmethod
    def of(cls, listed: pl.DataFrame, usable: Collection[str]) -> Self:
        levels: list[LevelTrait] = []
        numbers: list[NumberTrait] = []
        states = _state_traits(listed[STATE]) if STATE in listed and STATE in usable else []
        for cells in listed:
            filled = cells.drop_nulls()
            is_state = cells.dtype == STATE_TYPE or cells.name in (NOTICE, PAST_DUE)
            if cells.name not in usable or is_state or filled.n_unique() < 2:
                continue
            if cells.dtype.is_numeric() and filled.n_unique() > 2:
                numbers.append(_number_trait(filled.cast(pl.Float64).drop_nans()))
            elif not cells.dtype.is_temporal():
                levels += _level_traits(filled.cast(pl.String))
        # Where there are too many, each kind keeps its first.
        kept_levels = levels[: max(_MOST_TRAITS - len(numbers), _MOST_TRAITS // 2)]
        kept_numbers = numbers[: _MOST_TRAITS - len(kept_levels)]
        return cls([*states, *kept_levels, *kept_numbers], states=len(states))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(trait.column for trait in self.traits))

    def read(self, frame: pl.DataFrame) -> Floats:
        """Customer by trait."""
        table = np.empty((len(frame), len(self.traits)))
        for place, trait in enumerate(self.traits):
            table[:, place] = trait.read(frame[trait.column])
        return table


def _state_traits(cells: pl.Series) -> list[LevelTrait]:
    present = [state.value for state in MARKED_STATES if (cells == state.value).any()]
    return [LevelTrait(STATE, state, share=0.0) for state in present]


def _number_trait(numbers: pl.Series) -> NumberTrait:
    ordered = np.sort(numbers.to_numpy())
    knots = np.unique(np.quantile(ordered, np.linspace(0, 1, _KNOTS), method="nearest"))
    middle_ranks = (ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right")) / 2
    return NumberTrait(numbers.name, knots, (2 * middle_ranks / len(ordered) - 1) * _HALF_RANGE)


def _level_traits(cells: pl.Series) -> list[LevelTrait]:
    counts = cells.alias("level").value_counts(normalize=True, name="share")
    counts = counts.sort("share", "level", descending=[True, False])
    # Of two levels, one says it all.
    common = counts[1:] if len(counts) == 2 else counts[:_MOST_LEVELS]
    return [
        LevelTrait(cells.name, level, share)
        for level, share in common.iter_rows()
        if share >= _RARE
    ]
