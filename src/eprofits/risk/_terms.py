"""How a contract's term moves the hazard: who can leave within one, and how many leave at its end.

A penalised model never learns that something does not happen at all. So its hazard is set against
the departures in each phase of a term, and is zero where the history shows that a term binds.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices, some_rows
from eprofits._frames import distinct
from eprofits.data.history._columns import DURATION, EVENT, TERM
from eprofits.data.history._standing import Standing
from eprofits.models import HazardClassifier

# The phases. A renewal whose invoice is never paid, or that is undone, ends in the first month.
_NO_TERM, _RENEWAL, _FIRST_MONTH, _MID_TERM = range(4)
_PHASES = 4
_YEAR = (
    12  # months. Shorter terms have factors of their own, as the model does not know their ends.
)
_MONTHS_CHECKED = 6
_PRIOR_DEPARTURES = 2.0  # of belief that the model is right in a phase
# Terms bind if no more than these shares of the departures under a term fall in these phases.
_RARE_IN_MID_TERM = 0.03
_RARE_IN_FIRST_MONTH = 0.15
_MISSING_DEPARTURES = 8  # that a group must lack, to be bound where the others are not
_MOST_LEVELS = 12


@dataclass(frozen=True)
class TermEffects:
    factors: list[float]  # on the hazard in each phase: of long terms, and then of short ones
    all_bind: bool
    # Otherwise, the column and those of its values whose terms bind, such as the prepaid.
    binding_column: str | None = None
    binding_levels: tuple[str, ...] = ()

    @classmethod
    def fit(cls, rows: pl.DataFrame, model: HazardClassifier, features: list[str]) -> Self:
        standing = Standing.of(rows)
        neutral = [1.0] * (2 * _PHASES)
        if not standing.has_term.any():
            return cls(factors=neutral, all_bind=True)

        # Each departure is in the first month of just one row.
        phase = _phases(standing, months=1)[:, 0]
        left = (rows[EVENT] & (rows[DURATION] == 1)).to_numpy()
        departures = np.bincount(phase[left], minlength=_PHASES)
        under_term = departures.sum() - departures[_NO_TERM]
        all_bind = bool(
            departures[_MID_TERM] <= _RARE_IN_MID_TERM * under_term
            and departures[_FIRST_MONTH] <= max(_RARE_IN_FIRST_MONTH * under_term, 1)
        )
        effects = cls(factors=neutral, all_bind=all_bind)
        if not all_bind:
            in_mid_term = phase == _MID_TERM
            candidates = rows.filter(in_mid_term)[features]
            effects = cls(neutral, False, *_find_bound_group(candidates, left[in_mid_term]))
        factors = effects._fit_factors(rows[some_rows(len(rows))], model)
        return cls(factors, all_bind, effects.binding_column, effects.binding_levels)

    def binds(self, frame: Any) -> Bools:
        """Whose term, if they have one, keeps them from leaving."""
        if self.binding_column is None:
            return np.full(len(frame), self.all_bind)
        levels, places = distinct(frame, self.binding_column)
        # The last entry is for an empty cell, whose place is -1.
        return np.array([*(str(level) in self.binding_levels for level in levels), False])[places]

    def apply(self, hazard: Floats, frame: Any, standing: Standing) -> Floats:
        """``hazard`` has a row for each customer, and a column for each month."""
        if not standing.has_term.any() and set(self.factors) == {1.0}:
            return hazard
        phase = _phases(standing, hazard.shape[1])
        factor = np.array(self.factors)[_factor_places(standing, phase)]
        factor[(phase == _MID_TERM) & self.binds(frame)[:, None]] = 0
        return np.asarray(np.minimum(hazard * factor, np.maximum(hazard, 0.99)))

    def _fit_factors(self, rows: pl.DataFrame, model: HazardClassifier) -> list[float]:
        standing = Standing.of(rows)
        phase = _phases(standing, _MONTHS_CHECKED)
        at_risk, left = outcomes_by_month(rows, np.arange(_MONTHS_CHECKED))
        at_risk &= ~((phase == _MID_TERM) & self.binds(rows)[:, None])
        places = _factor_places(standing, phase)[at_risk]
        hazard = model.predict_hazard(rows, _MONTHS_CHECKED)
        observed = np.bincount(places, left[at_risk], len(self.factors))
        expected = np.bincount(places, hazard[at_risk], len(self.factors))
        factors: list[float] = (
            (observed + _PRIOR_DEPARTURES) / (expected + _PRIOR_DEPARTURES)
        ).tolist()
        return factors


def outcomes_by_month(rows: pl.DataFrame, months: Indices) -> tuple[Bools, Bools]:
    """Row by month after its cut-off: who was seen at risk in it, and who left in it."""
    duration = rows[DURATION].to_numpy()[:, None]
    has_left = rows[EVENT].to_numpy()[:, None]
    return months < duration, has_left & (months == duration - 1)


def _phases(standing: Standing, months: int) -> Indices:
    """Customer by month."""
    term = standing.term[:, None]
    renewal = standing.renewal[:, None]
    ahead = np.arange(months)
    into_term = (ahead - renewal) % term
    # A renewal that is signed ahead leaves no decision at the end of the present term.
    is_open = (ahead >= renewal) | (renewal < term)
    return np.select(
        [term == 1, is_open & (into_term == 0), is_open & (into_term == 1)],
        [_NO_TERM, _RENEWAL, _FIRST_MONTH],
        _MID_TERM,
    )


def _factor_places(standing: Standing, phase: Indices) -> Indices:
    return np.asarray(phase + _PHASES * (standing.term < _YEAR)[:, None])


def _find_bound_group(rows: pl.DataFrame, left: Bools) -> tuple[str | None, tuple[str, ...]]:
    """The column, and its values, with which nobody leaves in mid-term although others do."""
    best: tuple[str | None, tuple[str, ...]] = (None, ())
    most_missing = 0.0
    for cells in rows:
        is_group = cells.name == TERM or not cells.dtype.is_numeric()
        if not is_group or cells.n_unique() > _MOST_LEVELS:
            continue
        levels, places = distinct(rows, cells.name)
        is_known = places >= 0
        sizes = np.bincount(places[is_known], minlength=len(levels))
        departures = np.bincount(places[is_known], left[is_known], len(levels))
        rate_of_others = (left.sum() - departures) / np.maximum(len(left) - sizes, 1)
        missing = sizes * rate_of_others
        is_bound = (missing >= _MISSING_DEPARTURES) & (departures <= 0.01 * missing)
        if missing[is_bound].sum() > most_missing:
            most_missing = missing[is_bound].sum()
            best = (cells.name, tuple(str(levels[place]) for place in np.flatnonzero(is_bound)))
    return best
