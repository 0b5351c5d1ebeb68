"""Retention curves that also depend on a customer's other columns."""

import re
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from eprofits import diagnostics
from eprofits._arrays import Floats, Indices
from eprofits._frames import column, distinct
from eprofits._text import fold, listing
from eprofits._validation import as_numbers
from eprofits.diagnostics import InputError
from eprofits.economics._retention import (
    Curve,
    curve_title,
    fit_curve,
    is_flat_at_end,
    log_survival,
    steps_reached,
)
from eprofits.economics._survival_data import SurvivalData

MOST_LEVELS = 100
FEWEST_CUSTOMERS = 30
_MONTHS_AHEAD = 2400  # beyond any tenure with any term
# How a formula names one level of a column: plan[T.basic] or C(plan)[basic].
_INDICATOR = re.compile(r"(?:C\((?P<wrapped>.+)\)|(?P<bare>.+))\[(?:T\.)?(?P<level>.*)\]")


def _read_levels(X: Any, name: str) -> tuple[list[str], Indices]:
    """A column's distinct values, whatever their case and type, and each row's place among them."""
    values, places = distinct(X, name)
    spellings = [fold(value) for value in values]
    if (places < 0).any():  # a missing value has the place -1, and so the last spelling
        spellings.append("")
    levels, level_of_spelling = np.unique(spellings, return_inverse=True)
    return levels.tolist(), level_of_spelling[places]


class ByLevel(Curve):
    """One curve for each level of a column. Rare and new levels get the curve of all customers."""

    def __init__(self, column: str, curve: Curve) -> None:
        self.column = column
        self.curve = curve

    def _learn(self, followed: SurvivalData, X: Any) -> None:
        levels, places = _read_levels(X, self.column)
        if len(levels) > MOST_LEVELS:
            raise InputError(
                f"{self.column!r} has {len(levels):,} levels (distinct values), and `retention=` "
                f"fits a separate curve for at most {MOST_LEVELS}.",
                code="too-many-levels",
                hint="Merge them into fewer groups, or name another column.",
            )
        self.pooled_ = fit_curve(clone(self.curve), followed)
        self.curves_: dict[str, Curve] = {}
        for place, level in enumerate(levels):
            members = followed.among(places == place)
            # With no churner, a level's customers would be valued as if they never left.
            has_churners = members.weights @ members.events > 0
            if has_churners and members.weights.sum() >= FEWEST_CUSTOMERS:
                self.curves_[level] = fit_curve(clone(self.curve), members)
        rare_levels = [level for level in levels if level not in self.curves_]
        if rare_levels:
            diagnostics.show(
                "rare-retention-levels",
                f"In {self.column!r}, {listing(rare_levels)} had under {FEWEST_CUSTOMERS} "
                "customers or no churner, which is too little for a retention curve of their own. "
                "They got the curve of all customers, so their lifetime values may be less "
                "accurate.",
                hint="To avoid this, merge them with similar values of the column.",
            )

    def _columns(self) -> list[str]:
        return [self.column]

    def _profile(self, X: Any) -> Any:
        """The number of each customer's curve, where the pooled one is 0."""
        levels, places = _read_levels(X, self.column)
        numbers = {level: number for number, level in enumerate(self.curves_, start=1)}
        return np.array([float(numbers.get(level, 0)) for level in levels])[places]

    def _log_survival(self, times: Floats, profile: Floats) -> Floats:
        logs = np.empty(len(times))
        for number, curve in enumerate([self.pooled_, *self.curves_.values()]):
            rows = profile == number
            logs[rows] = log_survival(curve, times[rows], profile[rows])
        return logs

    def _describe(self) -> str:
        return f"a {curve_title(self.curve)} curve for each level of {self.column!r}"

    def _curves_to_draw(self) -> list[tuple[str, Curve]]:
        return [(f"{self.column}: {level}", curve) for level, curve in self.curves_.items()]

    def _is_flat_at_end(self) -> bool:
        return is_flat_at_end(self.curve)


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
    def from_lifelines(cls, model: Any) -> Self:
        """Read a ``CoxPHFitter``."""
        if not hasattr(model, "params_"):
            raise InputError(
                "The Cox model has not been fitted.",
                code="unfitted-cox-model",
                hint="Fit the Cox model before passing it as `retention=`.",
            )
        if model.strata or model.baseline_estimation_method != "breslow":
            raise InputError(
                "`retention=` takes a Cox model with no strata and no spline baseline.",
                code="unsupported-cox-model",
                hint="Fit it again without strata, and with lifelines' default baseline, "
                "'breslow'.",
            )
        baseline = model.baseline_cumulative_hazard_.iloc[:, 0]
        # lifelines' baseline is that of the mean customer, and it has no public name for the mean.
        offset = -float(model.params_ @ model._norm_mean)
        return cls(
            slopes=model.params_.to_dict(),
            offset=offset,
            tenures=baseline.index.tolist(),
            hazards=baseline.tolist(),
        )

    def smooth(self) -> None:
        """Spread the baseline between its steps, and go on at the rate of its later half."""
        hazards, firsts = np.unique(self.hazards, return_index=True)
        tenures = np.append(0.0, np.asarray(self.tenures)[firsts])
        hazards = np.append(0.0, hazards)
        longest = tenures[-1]
        rate = (hazards[-1] - np.interp(longest / 2, tenures, hazards)) / (longest / 2)
        months = np.arange(0, longest + _MONTHS_AHEAD, 0.25)
        past_end = (months - longest).clip(0)
        self.hazards = (np.interp(months, tenures, hazards) + rate * past_end).tolist()
        self.tenures = months

    def _learn(self, followed: SurvivalData, X: Any) -> None:
        self._profile(X)  # a missing column should fail now
        self.tenures_ = np.asarray(self.tenures, np.float64)

    def _columns(self) -> list[str]:
        return list(dict.fromkeys(_parse_term(term).column for term in self.slopes))

    def _profile(self, X: Any) -> Any:
        """Each customer's hazard ratio."""
        log_ratio: Any = self.offset
        for term, slope in self.slopes.items():
            log_ratio = log_ratio + slope * _read_term(X, term)
        return np.exp(log_ratio)

    def _log_survival(self, times: Floats, profile: Floats) -> Floats:
        hazards = np.append(0.0, self.hazards)[steps_reached(self.tenures_, times)]
        return np.asarray(-hazards * profile)

    def _describe(self) -> str:
        return "a Cox model that was fitted elsewhere, and should not have seen held-out customers"

    def _curves_to_draw(self) -> list[tuple[str, Curve]]:
        return []

    def _is_flat_at_end(self) -> bool:
        return True


class _CoxTerm(NamedTuple):
    column: str
    level: str | None  # None for a column of numbers


def _parse_term(term: str) -> _CoxTerm:
    match = _INDICATOR.fullmatch(term)
    if match is None:
        return _CoxTerm(term, level=None)
    return _CoxTerm(match["wrapped"] or match["bare"], match["level"])


def _read_term(X: Any, term: str) -> Any:
    name, level = _parse_term(term)
    context = f"The Cox model's term {term!r} must be a column of numbers, or a level of a column. "
    with diagnostics.revising_errors(lambda error: error.prefixed(context)):
        if level is None:
            return as_numbers(f"Column {name!r}", column(X, name))
        levels, places = _read_levels(X, name)
        return (np.array(levels) == fold(level))[places]
