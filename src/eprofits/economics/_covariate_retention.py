"""Retention curves that also depend on a customer's other columns."""

import re
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from eprofits._arrays import Floats
from eprofits._frames import column, distinct
from eprofits._text import fold, listing
from eprofits._validation import as_numbers
from eprofits.diagnostics import DataWarning, InputError
from eprofits.economics._retention import Curve, steps_reached
from eprofits.economics._survival_data import SurvivalData

MOST_LEVELS = 100
FEWEST_CUSTOMERS = 30
_INDICATOR = re.compile(r"(?:C\((.+)\)|(.+))\[(?:T\.)?(.*)\]")


def spellings(X: Any, name: str) -> tuple[list[str], Any]:
    """A column's distinct values, whatever their case and type, and each row's place among them."""
    values, places = distinct(X, name)
    spelt = [*map(fold, values), *[""] * int((places < 0).any())]
    levels, place = np.unique(spelt, return_inverse=True)
    return levels.tolist(), place[places]


class ByLevel(Curve):
    """One curve for each level of a column. Rare and new levels get the curve of all customers."""

    def __init__(self, column: str, curve: Curve) -> None:
        self.column = column
        self.curve = curve

    def _learn(self, followed: SurvivalData, X: Any) -> None:
        levels, places = spellings(X, self.column)
        if len(levels) > MOST_LEVELS:
            raise InputError(
                f"{self.column!r} has {len(levels):,} levels (distinct values), and `retention=` "
                f"fits a separate curve for at most {MOST_LEVELS}. Merge them into fewer groups, "
                "or name another column."
            )
        self.pooled_ = self._fitted_to(followed)
        self.curves_: dict[str, Curve] = {}
        for place, level in enumerate(levels):
            own = followed.among(places == place)
            # With no churner, a level's customers would be valued as if they never left.
            if own.weights.sum() >= FEWEST_CUSTOMERS and own.weights @ own.events:
                self.curves_[level] = self._fitted_to(own)
        if pooled := [level for level in levels if level not in self.curves_]:
            warnings.warn(
                f"In {self.column!r}, {listing(pooled)} had under {FEWEST_CUSTOMERS} customers or "
                "no churner, which is too little for a retention curve of their own. They got "
                "the curve of all customers, so their lifetime values may be less accurate. To "
                "avoid this, merge them with similar values of the column.",
                DataWarning,
                stacklevel=2,
            )

    def _fitted_to(self, followed: SurvivalData) -> Curve:
        curve: Curve = clone(self.curve)
        curve._learn(followed, None)
        return curve

    def _columns(self) -> list[str]:
        return [self.column]

    def _profile(self, X: Any) -> Any:
        levels, places = spellings(X, self.column)
        known = {level: place for place, level in enumerate(self.curves_, 1)}
        return np.array([float(known.get(level, 0)) for level in levels])[places]

    def _log_survival(self, times: Floats, profile: Floats) -> Floats:
        logs = np.empty(len(times))
        for place, curve in enumerate([self.pooled_, *self.curves_.values()]):
            rows = profile == place
            logs[rows] = curve._log_survival(times[rows], profile[rows])
        return logs

    def _words(self) -> str:
        return f"a {self.curve._title} curve for each level of {self.column!r}"

    def _drawn(self) -> list[tuple[str, Curve]]:
        return [(f"{self.column}: {level}", curve) for level, curve in self.curves_.items()]

    def _flat_at_the_end(self) -> bool:
        return self.curve._flat_at_the_end()


class Cox(Curve):
    """A fitted proportional-hazards model, as plain numbers that can be stored."""

    def __init__(
        self, slopes: dict[str, float], offset: float, tenures: Any, hazards: list[float]
    ) -> None:
        self.slopes = slopes
        self.offset = offset
        self.tenures = tenures
        self.hazards = hazards

    @classmethod
    def of(cls, model: Any) -> Self:
        """Read a lifelines ``CoxPHFitter``."""
        if not hasattr(model, "params_"):
            raise InputError(
                "The Cox model has not been fitted. Fit the Cox model before passing it as "
                "`retention=`."
            )
        if model.strata or model.baseline_estimation_method != "breslow":
            raise InputError(
                "`retention=` takes a Cox model with no strata and no spline baseline. Fit it "
                "again without strata, and with lifelines' default baseline, 'breslow'."
            )
        baseline = model.baseline_cumulative_hazard_.iloc[:, 0]
        # lifelines' baseline is that of the mean customer, and it has no public name for the mean.
        offset = -float(model.params_ @ model._norm_mean)
        return cls(model.params_.to_dict(), offset, baseline.index.tolist(), baseline.tolist())

    def _learn(self, followed: SurvivalData, X: Any) -> None:
        self._profile(X)  # a missing column should fail now
        self.tenures_ = np.asarray(self.tenures, np.float64)

    def _columns(self) -> list[str]:
        return list(dict.fromkeys(_term(name)[0] for name in self.slopes))

    def _profile(self, X: Any) -> Any:
        margin: Any = self.offset
        for term, slope in self.slopes.items():
            name, level = _term(term)
            try:
                if level is None:
                    values = as_numbers(f"Column {name!r}", column(X, name))
                else:
                    levels, places = spellings(X, name)
                    values = (np.array(levels) == fold(level))[places]
            except InputError as error:
                raise InputError(
                    f"The Cox model's term {term!r} must be a column of numbers, or a level of a "
                    f"column. {error}"
                ) from error
            margin = margin + slope * values
        return np.exp(margin)

    def _log_survival(self, times: Floats, profile: Floats) -> Floats:
        hazards = np.append(0.0, self.hazards)[steps_reached(self.tenures_, times)]
        return np.asarray(-hazards * profile)

    def _words(self) -> str:
        return "a Cox model that was fitted elsewhere, and should not have seen held-out customers"

    def _drawn(self) -> list[tuple[str, Curve]]:
        return []

    def _flat_at_the_end(self) -> bool:
        return True


def _term(name: str) -> tuple[str, str | None]:
    found = _INDICATOR.fullmatch(name)
    return (found[1] or found[2], found[3]) if found else (name, None)
