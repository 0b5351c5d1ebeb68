"""Columns that a model must not learn from: ids, and those that give the label away."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import listing
from eprofits._threads import map_in_threads, threads_for
from eprofits.data._customers import LabelledCustomers
from eprofits.data._headers import looks_like_id, looks_like_label, names_a_customer, resolve
from eprofits.data.infer._target_leakage import hindsight_beside_tenure
from eprofits.diagnostics import InputError
from eprofits.economics._time_units import words
from eprofits.io._dates import holds_dates
from eprofits.io._distinct_values import SHORT
from eprofits.io._header_row import is_saved_index
from eprofits.io._lazy_frames import totals
from eprofits.metrics._ranking import Ranking, auc, roc_area
from eprofits.settings._groups import Columns

LEAK_AUC = 0.98
SUSPECT_AUC = 0.9
FEW_LEVELS = 20
GLANCE = 10_000
SCORE = "it looks like an earlier model's score"
_SET_ASIDE = {
    "time": "it puts the rows in order of time",
    "group": "it says which rows belong together",
    "id": "it is the id",
}
# A group of rows that are all churners is suspect from this size, and a leak from this share.
_PURE_ROWS, _PURE_SHARE_OF_CHURNERS = 20, 0.2


@dataclass(frozen=True)
class Screening:
    features: list[str]
    excluded: dict[str, str]  # column -> reason
    warnings: list[str]


def set_aside(
    columns: list[str], roles: dict[str, str], settings: Columns
) -> tuple[dict[str, str], list[str]]:
    """Return the columns that are left out whatever they hold, and those that must be kept."""
    dropped, kept = (
        [resolve(name, columns) for name in names] for names in (settings.drop, settings.keep)
    )
    never = [roles.get(role) for role in ("label", "id", "start", "end")]
    if clash := [name for name in kept if name in (*dropped, *never)]:
        raise InputError(
            f"`keep=` names {listing(clash)}, which a model cannot learn from: it is also dropped, "
            "or is the label, the id or a date that tenure is counted from. Take it out of `keep=`."
        )
    indexes = (name for name in columns if is_saved_index(name) and name not in kept)
    excluded = {
        name: "it holds row numbers that were saved with the table"
        for name in indexes
        if name not in roles.values()
    }
    excluded |= {
        roles[role]: reason
        for role, reason in _SET_ASIDE.items()
        if role in roles and roles[role] not in kept
    }
    excluded |= {roles[r]: "tenure is derived from it" for r in ("start", "end") if r in roles}
    return excluded | dict.fromkeys(dropped, "it was dropped on request"), kept


def screen_columns(
    customers: LabelledCustomers, rows: Any, settings: Columns, scores: Sequence[str] = ()
) -> Screening:
    """Choose the feature columns by looking at the given rows only."""
    frame, roles = customers.frame, customers.roles
    excluded, kept = set_aside(frame.columns, roles, settings)
    inputs = [frame[name] for name in frame.columns if name not in (roles["label"], *scores)]
    for values in inputs if scores else ():
        # Another model, cut at the best place in hindsight, is no simple rule.
        if values.name not in (*kept, *excluded, *roles.values()) and looks_like_score(values):
            excluded[values.name] = SCORE
    seen, y = pl.DataFrame(inputs)[rows], customers.y[rows]
    found = screen(seen, y, excluded=excluded, keep=kept)
    # With a known window the columns are as of its first day, and not of the export.
    if {"start", "end"} <= roles.keys() and not getattr(settings, "window", None):
        return _without_hindsight(found, seen, y, roles, kept)
    return found


def _without_hindsight(
    found: Screening, frame: pl.DataFrame, y: Bools, roles: dict[str, str], keep: Collection[str]
) -> Screening:
    start = frame[roles["start"]].cast(pl.Date).to_physical().cast(pl.Float64).to_numpy()
    columns = frame[[name for name in found.features if name != roles["tenure"]]]
    leaks = hindsight_beside_tenure(columns, start, start + frame[roles["tenure"]].to_numpy(), y)
    warnings = [
        f"{name!r} is used because `keep=` names it, though {reason}. The results may be much "
        "better than a campaign would be."
        for name, reason in leaks.items()
        if name in keep
    ]
    excluded = found.excluded | {name: why for name, why in leaks.items() if name not in keep}
    features = [name for name in found.features if name not in excluded]
    return Screening(features, excluded, found.warnings + warnings)


def levels_at_a_glance(frame: Any, names: Sequence[str]) -> dict[str, int]:
    """Count distinct values in the first rows only, as an id's would take memory for every row."""
    counts = {name: nw.col(name).n_unique() for name in names}
    return totals(frame.select(*names).head(GLANCE), counts) if names else {}


def shared_accounts(name: str, accounts: int, filled: int, rows: str) -> list[str]:
    said = (
        f"The {rows} rows belong to only {accounts:,} values of {name!r}. Each row counts as a "
        "separate customer, so the results may look better and more certain than they are. Name "
        "that column with `group=` to keep each account's rows together."
    )
    return [said] * (FEW_LEVELS < accounts < 0.9 * filled)


def is_serial(header: str, distinct: float, rows: int, low: float, high: float) -> bool:
    """Whether whole numbers, of which this share is distinct, only name the rows."""
    # Training rows are a sample, so their row numbers have gaps.
    close = distinct == 1 and 0.3 * (high - low) < rows <= high - low + 1
    codes = distinct > 0.999 and low >= 1e6 and len(f"{low:.0f}") == len(f"{high:.0f}")
    return close or codes or (distinct > 0.9 and names_a_customer(header))


def screen(
    frame: pl.DataFrame, y: Bools, *, excluded: dict[str, str], keep: Collection[str]
) -> Screening:
    """Judge each column that is not already ``excluded``. Pass training rows only."""

    def judged(values: pl.Series) -> tuple[str | None, str | None]:
        """The reason to leave it out, and any doubt about it."""
        codes = _codes(values)
        if values.name in keep:
            return None, next(filter(None, _leak(values, codes, y)), None)
        if reason := _no_feature(values, int(codes.max(initial=0))) or _derived(values, codes, y):
            return reason, None
        leak, doubt = _leak(values, codes, y)
        return leak and f"it gives the label away: {leak}", doubt

    columns = [each for each in frame if each.name not in excluded]
    features, excluded, warnings = [], dict(excluded), []
    verdicts = map_in_threads(judged, columns, threads_for(len(y)))
    for values, (reason, doubt) in zip(columns, verdicts, strict=True):
        if reason:
            excluded[values.name] = reason
            continue
        features.append(values.name)
        if doubt:
            warnings.append(
                f"{values.name!r} may give the label away: {doubt}. The results would then look "
                "better than a real campaign's. If the column is not known before a customer "
                "leaves, leave it out with `drop=`."
            )
    return Screening(features, excluded, warnings)


def _codes(values: pl.Series) -> Indices:
    """Each cell's rank among the column's distinct values, and 0 for an empty cell."""
    if len(values) <= SHORT and (values.dtype == pl.String or values.dtype.is_integer()):
        cells = values.to_list()
        ranks = {each: at for at, each in enumerate([None, *sorted({*cells} - {None})])}
        return np.fromiter(map(ranks.__getitem__, cells), np.intp, len(cells))
    if values.dtype.is_float():
        numbers = values.to_numpy()
        order = numbers.argsort()[: len(values) - values.null_count()]  # NaN comes last
        rising, codes = numbers[order], np.zeros(len(values), np.intp)
        codes[order[:1]], codes[order[1:]] = 1, 1 + (rising[1:] != rising[:-1]).cumsum()
        return codes
    return values.rank("dense").fill_null(0).to_numpy().astype(np.intp)


def _no_feature(values: pl.Series, distinct: int | None = None) -> str | None:
    """``distinct`` counts the values, but for the empty one."""
    distinct = values.drop_nulls().n_unique() if distinct is None else distinct
    if distinct + values.has_nulls() == 1:
        return "it is the same in every row"
    if holds_dates(values):
        return "it holds dates"
    if distinct <= FEW_LEVELS:
        return None
    if looks_like_id(values.name):
        return "it is an id"
    if values.dtype == pl.String and distinct > 0.9 * values.count():
        return "it is an id or free text: nearly every value differs"
    ends: Any = (values.min(), values.max()) if values.dtype.is_integer() else ()
    if ends and is_serial(values.name, distinct / len(values), distinct, *ends):
        return "it is an id or a row number: every value differs"
    return None


def _derived(values: pl.Series, codes: Indices, y: Bools) -> str | None:
    """Columns that someone worked out from churn itself."""
    levels = int(codes.max(initial=0)) + values.has_nulls()
    second_label = levels <= 5 and looks_like_label(values.name)
    if second_label and (strength := _separation_by_level(codes, y)) >= 0.75:
        return (
            "it gives the label away: it is a second label, which predicts churn with AUC "
            f"{strength:.3f}, where 1 is perfect"
        )
    if named_as_score(values.name, scored := levels > FEW_LEVELS and looks_like_score(values)):
        return SCORE
    if scored and not values.has_nulls():
        scores = values.to_numpy()
        if abs(scores.mean() - y.mean()) < 0.1 * y.mean() and auc(y, Ranking.of(scores)) > 0.7:
            return f"{SCORE}: it predicts churn, and its average is close to the churn rate"
    return None


def named_as_score(header: str, between_0_and_1: bool) -> bool:
    guess = r"score|prob\w*|risk|propensity|pred\w*|likelihood"
    if re.search(rf"\b({guess})\b", header := words(header)) is None:
        return False
    alone = re.fullmatch(rf"(({guess}|old|prior|previous|v?\d+) ?)+", header)
    return bool(
        re.search("churn|attrition|cancel|model|retention", header) or (alone and between_0_and_1)
    )


def looks_like_score(values: pl.Series) -> bool:
    if not values.dtype.is_float():
        return False
    numbers = values.to_numpy()
    within = np.count_nonzero((numbers >= 0) & (numbers <= 1))
    return bool(
        within == len(values) - values.null_count() and len(np.unique(numbers)) > FEW_LEVELS
    )


def _leak(values: pl.Series, codes: Indices, y: Bools) -> tuple[str | None, str | None]:
    """Return what proves a leak, and what only suggests one."""
    sizes, churners = np.bincount(codes), np.bincount(codes, y)
    stayers, left = sizes - churners, np.count_nonzero(y)
    usual = stayers.argmax()

    def nearly_all_churners(rows: Any, churned: Any) -> bool:
        return bool(rows >= _PURE_ROWS and churned / rows >= 0.99 > left / len(y))

    # A default such as 0 or "none" does the job of an empty cell.
    groups = {
        "it is filled": (len(y) - sizes[0], left - churners[0]),
        "it is empty": (sizes[0], churners[0]),
        "it differs from its usual value": (len(y) - sizes[usual], left - churners[usual]),
    }
    doubt = None
    for state, (rows, churned) in groups.items():
        if nearly_all_churners(rows, churned):
            doubt = f"{state} almost only for churners"
            if rows >= _PURE_SHARE_OF_CHURNERS * left:
                return doubt, None
    commonest = (-churners).argsort(kind="stable")[:5].tolist() if sizes.max() >= _PURE_ROWS else []
    if any(nearly_all_churners(sizes[code], churners[code]) for code in commonest):
        doubt = doubt or "one of its values occurs almost only for churners"

    strength = separation((codes == 0).astype(np.float64), y) if sizes[0] else 0.5
    if strength >= LEAK_AUC:
        return (
            f"whether it is empty predicts churn with AUC {strength:.3f}, where 1 is perfect",
            None,
        )
    if values.dtype.is_numeric():
        # Empty cells may belong at either end.
        counts = np.zeros((2, len(sizes) + 1))  # nobody, the falling values, and the empty cells
        counts[0, 1:], counts[1, 1:] = churners[::-1], stayers[::-1]
        orders = [counts]
        if sizes[0]:
            orders.append(np.concatenate([counts[:, :1], counts[:, -1:], counts[:, 1:-1]], axis=1))
        for order in orders:
            area = roc_area(*order.cumsum(axis=1))
            strength = max(strength, area, 1 - area)
    if not values.dtype.is_numeric() or np.count_nonzero(sizes) <= FEW_LEVELS:
        strength = max(strength, _separation_by_level(codes, y))
    found = f"alone it predicts churn with AUC {strength:.3f}, where 1 is perfect"
    if strength >= LEAK_AUC:
        return found, None
    return None, found if strength >= SUSPECT_AUC else doubt


def separation(scores: Floats, y: Bools) -> float:
    """Two-sided AUC: a column that is perfectly wrong leaks as much as one perfectly right."""
    area = auc(y, Ranking.of(scores))
    return max(area, 1 - area)


def _separation_by_level(codes: Indices, y: Bools) -> float:
    """Score each half of the rows by the other half, or rare levels would seem to predict."""
    groups, size = 2 * codes, 2 * int(codes.max()) + 2  # each level's two halves, side by side
    groups[y.argsort(kind="stable")[::2]] += 1
    churners, customers = np.bincount(groups, y, size), np.bincount(groups, minlength=size)
    rates = (churners + np.count_nonzero(y) / len(y)) / (customers + 1)
    return separation(rates[groups ^ 1], y)
