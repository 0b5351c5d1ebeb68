"""Columns that a model must not learn from: ids, and those that give the label away."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._inputs import Bools, Floats, InputError, listing
from eprofits.io._dates import holds_dates
from eprofits.io._engines import totals
from eprofits.io._layout import is_saved_index
from eprofits.metrics._ranking import Ranking, auc
from eprofits.settings._groups import Columns
from eprofits.tables._customers import Customers
from eprofits.tables._hindsight import hindsight_beside_tenure
from eprofits.tables._roles import looks_like_id, looks_like_label, names_a_customer, resolve
from eprofits.value._units import words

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
    customers: Customers, rows: Any, settings: Columns, scores: Sequence[str] = ()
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
    features, excluded, warnings = [], dict(excluded), []
    for values in frame:
        if values.name in excluded:
            continue
        reason = None if values.name in keep else _no_feature(values) or _derived(values, y)
        if reason is None:
            leak, doubt = _leak(values, y)
            if values.name in keep:
                doubt = leak or doubt
            else:
                reason = leak and f"it gives the label away: {leak}"
            if doubt and not reason:
                warnings.append(
                    f"{values.name!r} may give the label away: {doubt}. The results would then "
                    "look better than a real campaign's. If the column is not known before a "
                    "customer leaves, leave it out with `drop=`."
                )
        if reason:
            excluded[values.name] = reason
        else:
            features.append(values.name)
    return Screening(features, excluded, warnings)


def _no_feature(values: pl.Series) -> str | None:
    if values.n_unique() == 1:
        return "it is the same in every row"
    if holds_dates(values):
        return "it holds dates"
    filled = values.drop_nulls()
    distinct = filled.n_unique()
    if distinct <= FEW_LEVELS:
        return None
    if looks_like_id(values.name):
        return "it is an id"
    if values.dtype == pl.String and distinct > 0.9 * len(filled):
        return "it is an id or free text: nearly every value differs"
    whole = filled.to_numpy() if values.dtype.is_integer() else None
    spread = distinct / len(values), distinct
    if whole is not None and is_serial(values.name, *spread, int(whole.min()), int(whole.max())):
        return "it is an id or a row number: every value differs"
    return None


def _derived(values: pl.Series, y: Bools) -> str | None:
    """Columns that someone worked out from churn itself."""
    if looks_like_label(values.name) and values.n_unique() <= 5:
        codes = values.rank("dense").fill_null(0).to_numpy().astype(np.intp)
        if (strength := separation(_churn_rate_of_level(codes, y), y)) >= 0.75:
            return (
                "it gives the label away: it is a second label, which predicts churn with AUC "
                f"{strength:.3f}, where 1 is perfect"
            )
    if named_as_score(values.name, looks_like_score(values)):
        return SCORE
    if looks_like_score(values) and not values.has_nulls():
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
    return (
        values.dtype.is_float() and values.n_unique() > FEW_LEVELS and values.is_between(0, 1).all()
    )


def _leak(values: pl.Series, y: Bools) -> tuple[str | None, str | None]:
    """Return what proves a leak, and what only suggests one."""
    empty = values.is_null().to_numpy()
    codes = values.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    # A default such as 0 or "none" does the job of an empty cell.
    groups = {
        "it is filled": ~empty,
        "it is empty": empty,
        "it differs from its usual value": codes != np.bincount(codes, ~y).argmax(),
    }
    doubt = None
    for state, rows in groups.items():
        if _nearly_all_churners(rows, y):
            doubt = f"{state} almost only for churners"
            if rows.sum() >= _PURE_SHARE_OF_CHURNERS * y.sum():
                return doubt, None
    commonest = np.argsort(-np.bincount(codes, y), kind="stable")[:5]
    if any(_nearly_all_churners(codes == code, y) for code in commonest):
        doubt = doubt or "one of its values occurs almost only for churners"

    strength = separation(empty.astype(np.float64), y)
    if strength >= LEAK_AUC:
        return (
            f"whether it is empty predicts churn with AUC {strength:.3f}, where 1 is perfect",
            None,
        )
    if values.dtype.is_numeric():
        # Empty cells may belong at either end.
        for end in (0, codes.max() + 1)[: 1 + bool(empty.any())]:
            strength = max(strength, separation(np.where(empty, float(end), codes), y))
    if not values.dtype.is_numeric() or values.n_unique() <= FEW_LEVELS:
        strength = max(strength, separation(_churn_rate_of_level(codes, y), y))
    found = f"alone it predicts churn with AUC {strength:.3f}, where 1 is perfect"
    if strength >= LEAK_AUC:
        return found, None
    return None, found if strength >= SUSPECT_AUC else doubt


def separation(scores: Floats, y: Bools) -> float:
    """Two-sided AUC: a column that is perfectly wrong leaks as much as one perfectly right."""
    area = auc(y, Ranking.of(scores))
    return max(area, 1 - area)


def _nearly_all_churners(rows: Bools, y: Bools) -> bool:
    return bool(rows.sum() >= _PURE_ROWS and y[rows].mean() >= 0.99 > y.mean())


def _churn_rate_of_level(codes: np.typing.NDArray[np.intp], y: Bools) -> Floats:
    """Score each half of the rows by the other half, or rare levels would seem to predict."""
    half = np.zeros(len(y), dtype=np.bool_)
    half[np.argsort(y, kind="stable")[::2]] = True
    rates = np.empty(len(y))
    for rows in (half, ~half):
        churners = np.bincount(codes[~rows], y[~rows], codes.max() + 1)
        customers = np.bincount(codes[~rows], minlength=codes.max() + 1)
        rates[rows] = ((churners + y.mean()) / (customers + 1))[codes[rows]]
    return rates
