"""Columns that a model must not learn from: ids, scores, and those that give the label away."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import listing, words
from eprofits._threads import map_in_threads, threads_for
from eprofits.data._customers import LabelledCustomers
from eprofits.data._headers import (
    do_not_contact_columns,
    looks_like_id,
    looks_like_label,
    resolve_column,
    same_header,
)
from eprofits.data._identifiers import FEW_LEVELS, NEARLY_ALL, is_serial
from eprofits.data.history._columns import CLOCKS, DURATION, EVENT, NOTICE, PAST_DUE, TERM
from eprofits.data.history._panel import Panel
from eprofits.data.history._standing import FACT_TYPES
from eprofits.data.infer._target_leakage import leaks_in_labelled_table
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io._dates import holds_dates
from eprofits.io._distinct_values import SHORT
from eprofits.io._header_row import is_saved_index
from eprofits.io._lazy_frames import totals
from eprofits.metrics._ranking import Ranking, auc, roc_area
from eprofits.settings._groups import Columns

LEAK_AUC = 0.98
SUSPECT_AUC = 0.9
GLANCE = 10_000  # rows
SCORE = "it looks like an earlier model's score"
_NEVER_FEATURES = {
    "time": "it puts the rows in order of time",
    "group": "it says which rows belong together",
    "id": "it is the id",
}
_COUNTED_FROM_DATES = (*CLOCKS, TERM, NOTICE, PAST_DUE)  # as they were known at each cut-off
_FEWEST_TO_SHOW_A_LEAK = 10  # rows of a history that a departure follows
# A group of rows that are all churners is suspect from this size, and a leak from this share.
_PURE_ROWS = 20
_PURE_SHARE_OF_CHURNERS = 0.2


@dataclass(frozen=True)
class Screening:
    features: list[str]
    excluded: dict[str, str]  # column -> reason
    warnings: list[Diagnostic]
    # The warnings of the features that may be leaks, and would each carry a model by itself
    decisive: dict[str, Diagnostic] = field(default_factory=dict)


@dataclass(frozen=True)
class TargetWords:
    """How reasons and warnings speak of what is predicted."""

    column: str = "the label"
    event: str = "churn"
    positives: str = "churners"
    moment: str = "a customer leaves"  # before which a feature must be known


CHURN_WORDS = TargetWords()
OUTCOME_WORDS = TargetWords("the outcome", "the outcome", "those with an outcome", "the offer")


@dataclass(frozen=True)
class _Verdict:
    reason: str | None = None  # to leave the column out
    doubt: str | None = None  # about one that stays
    is_decisive: bool = False  # whether it would carry a model by itself


def excluded_by_role(
    columns: list[str],
    roles: dict[str, str],
    settings: Columns,
    joined: Mapping[str, Sequence[str]] = {},
) -> tuple[dict[str, str], list[str]]:
    """Return the columns that are left out whatever they hold, and those that must be kept.

    ``joined`` has the columns that each joined table gave.
    """
    dropped = [resolve_column(name, columns) for name in settings.drop]
    kept = [resolve_column(name, columns) for name in settings.keep]
    unusable = [roles.get(role) for role in ("label", "id", "start", "end")]
    clashes = [name for name in kept if name in dropped or name in unusable]
    if clashes:
        raise InputError(
            f"`keep=` names {listing(clashes)}, which a model cannot learn from: it is also "
            "dropped, or is the label, the id or a date that tenure is counted from.",
            code="cannot-keep",
            hint="Take it out of `keep=`.",
        )
    excluded = {}
    for name in columns:
        if is_saved_index(name) and name not in kept and name not in roles.values():
            excluded[name] = "it holds row numbers that were saved with the table"
    for name in do_not_contact_columns(joined):
        if name in columns and name not in kept:
            excluded[name] = "it is the do-not-contact list"
    for role, reason in _NEVER_FEATURES.items():
        if role in roles and roles[role] not in kept:
            excluded[roles[role]] = reason
    for role in ("start", "end"):
        if role in roles:
            excluded[roles[role]] = "tenure is derived from it"
    return excluded | dict.fromkeys(dropped, "it was dropped on request"), kept


def screen_columns(
    customers: LabelledCustomers, rows: Any, settings: Columns, scores: Sequence[str] = ()
) -> Screening:
    """Choose the feature columns by looking at the given rows only."""
    if isinstance(customers, Panel):
        return _screen_panel(customers, rows, settings.keep)
    frame = customers.frame
    roles = customers.roles
    excluded, kept = excluded_by_role(frame.columns, roles, settings, customers.source.joined)
    if DURATION in frame.columns and EVENT in frame.columns:  # the table that prepare wrote
        for name in (DURATION, EVENT):
            if name not in kept and name != roles["label"]:
                excluded.setdefault(name, "it says what happened after the cut-off")
        for name in FACT_TYPES:
            if name in frame.columns and name not in kept:
                excluded.setdefault(name, "it is known in full only of the day of the export")
    inputs = [frame[name] for name in frame.columns if name not in (roles["label"], *scores)]
    if scores:  # another model, cut at the best place in hindsight, is no simple rule
        for values in inputs:
            if values.name not in (*kept, *excluded, *roles.values()) and looks_like_score(values):
                excluded[values.name] = SCORE
    training_rows = pl.DataFrame(inputs)[rows]
    y = customers.y[rows]
    screening = screen(training_rows, y, excluded=excluded, keep=kept)
    # With a known window the columns are as of its first day, and not of the export.
    if "start" in roles and "end" in roles and not settings.window:
        screening = _without_dated_leaks(screening, training_rows, y, roles, kept)
    if scores:  # no model learns from the columns
        return screening
    return _ask_of_decisive_columns(screening, roles)


def _ask_of_decisive_columns(screening: Screening, roles: dict[str, str]) -> Screening:
    """Only the user knows whether such a column is a leak or a good predictor."""
    warnings = list(screening.warnings)
    for name, warning in screening.decisive.items():
        if name in screening.features and name not in roles.values():
            warnings.remove(warning)
            question = warning.with_hint("If it is, say so with `keep=`.")
            diagnostics.ask(question.code, question.message, question.hints)
    return replace(screening, warnings=warnings)


def _screen_panel(panel: Panel, rows: Any, keep: Sequence[str]) -> Screening:
    inputs = panel.frame[panel.candidate_features][rows]
    kept = [column for name in keep for column in same_header(name, inputs.columns)]
    y = panel.y[rows]
    # A renewal date may foretell nearly every departure, and a few leavers stand out by chance.
    trusted = _COUNTED_FROM_DATES if y.sum() >= _FEWEST_TO_SHOW_A_LEAK else inputs.columns
    screening = screen(inputs, y, excluded={}, keep=kept, trusted=trusted)
    excluded = dict(panel.excluded)
    for name, reason in screening.excluded.items():
        # A count that this business never varies is no column of the user's to report.
        if name not in panel.schema.derived or inputs[name].n_unique() != 1:
            excluded[name] = reason
    return Screening(screening.features, excluded, screening.warnings)


def _without_dated_leaks(
    screening: Screening,
    frame: pl.DataFrame,
    y: Bools,
    roles: dict[str, str],
    keep: Collection[str],
) -> Screening:
    start = frame[roles["start"]].cast(pl.Date).to_physical().cast(pl.Float64).to_numpy()
    end = start + frame[roles["tenure"]].to_numpy()
    columns = frame[[name for name in screening.features if name != roles["tenure"]]]
    excluded = dict(screening.excluded)
    warnings = list(screening.warnings)
    for name, reason in leaks_in_labelled_table(columns, start, end, y).items():
        if name in keep:
            message = (
                f"{name!r} is used because `keep=` names it, though {reason}. The results may be "
                "much better than a campaign would be."
            )
            warnings.append(Diagnostic("kept-leak", message))
        else:
            excluded[name] = reason
    features = [name for name in screening.features if name not in excluded]
    return replace(screening, features=features, excluded=excluded, warnings=warnings)


def screen(
    frame: pl.DataFrame,
    y: Bools,
    *,
    excluded: dict[str, str],
    keep: Collection[str],
    target: TargetWords = CHURN_WORDS,
    allow_scores: bool = False,
    trusted: Collection[str] = (),
) -> Screening:
    """Judge each column that is not already ``excluded``. Pass training rows only.

    The ``trusted`` columns are not searched for leaks.
    """

    def judge(values: pl.Series) -> _Verdict:
        codes = _codes(values)

        def find_leak() -> _Verdict:
            return _Verdict() if values.name in trusted else _find_leak(values, codes, y, target)

        if values.name in keep:
            leak = find_leak()
            return _Verdict(doubt=leak.reason or leak.doubt)
        reason = why_no_feature(values, distinct=int(codes.max(initial=0)))
        reason = reason or _why_second_label(values, codes, y, target)
        if reason:
            return _Verdict(reason)
        reason = _why_score(values, codes, y)
        if reason:
            return _Verdict() if allow_scores else _Verdict(reason)
        leak = find_leak()
        if leak.reason:
            return _Verdict(f"it gives {target.column} away: {leak.reason}")
        return leak

    columns = [values for values in frame if values.name not in excluded]
    screening = Screening(features=[], excluded=dict(excluded), warnings=[])
    verdicts = map_in_threads(judge, columns, threads_for(len(y)))
    for values, verdict in zip(columns, verdicts, strict=True):
        if verdict.reason:
            screening.excluded[values.name] = verdict.reason
            continue
        screening.features.append(values.name)
        if verdict.doubt:
            screening.warnings.append(_possible_leak(values.name, verdict.doubt, target))
        if verdict.is_decisive:
            screening.decisive[values.name] = screening.warnings[-1]
    return screening


def _possible_leak(name: str, doubt: str, target: TargetWords) -> Diagnostic:
    return Diagnostic(
        "possible-leak",
        f"{name!r} may give {target.column} away: {doubt}. The results would then look better "
        "than a real campaign's.",
        f"If the column is not known before {target.moment}, leave it out with `drop=`.",
    )


def levels_at_a_glance(frame: Any, names: Sequence[str]) -> dict[str, int]:
    """Count distinct values in the first rows only, as an id's would take memory for every row."""
    counts = {name: nw.col(name).n_unique() for name in names}
    return totals(frame.select(*names).head(GLANCE), counts) if names else {}


def groups_rows(accounts: int, filled: int) -> bool:
    """Whether so many accounts, in so many filled cells, share their rows."""
    return FEW_LEVELS < accounts < NEARLY_ALL * filled


def shared_accounts(name: str, accounts: int, filled: int, rows: str) -> list[Diagnostic]:
    """The warning, if any is due, that a column of so many accounts groups the rows."""
    if not groups_rows(accounts, filled):
        return []
    warning = Diagnostic(
        "shared-accounts",
        f"The {rows} rows belong to only {accounts:,} values of {name!r}. Each row counts as a "
        "separate customer, so the results may look better and more certain than they are.",
        "Name that column with `group=` to keep each account's rows together.",
    )
    return [warning]


def _codes(values: pl.Series) -> Indices:
    """Each cell's rank among the column's distinct values, and 0 for an empty cell."""
    if len(values) <= SHORT and (values.dtype == pl.String or values.dtype.is_integer()):
        cells = values.to_list()
        ranks = {cell: rank for rank, cell in enumerate([None, *sorted(set(cells) - {None})])}
        return np.fromiter(map(ranks.__getitem__, cells), np.intp, len(cells))
    if values.dtype.is_float():
        numbers = values.to_numpy()
        order = numbers.argsort()[: len(values) - values.null_count()]  # NaN comes last
        rising = numbers[order]
        codes = np.zeros(len(values), np.intp)
        codes[order[:1]] = 1
        codes[order[1:]] = 1 + (rising[1:] != rising[:-1]).cumsum()
        return codes
    return values.rank("dense").fill_null(0).to_numpy().astype(np.intp)


def why_no_feature(values: pl.Series, distinct: int | None = None) -> str | None:
    """Why a column is of no use, whatever the label. ``distinct`` does not count an empty cell."""
    if distinct is None:
        distinct = values.drop_nulls().n_unique()
    if distinct + values.has_nulls() == 1:
        return "it is the same in every row"
    if holds_dates(values):
        return "it holds dates"
    if distinct <= FEW_LEVELS:
        return None
    if looks_like_id(values.name):
        return "it is an id"
    if values.dtype == pl.String and distinct > NEARLY_ALL * values.count():
        return "it is an id or free text: nearly every value differs"
    if values.dtype.is_integer():
        low: Any = values.min()
        high: Any = values.max()
        if is_serial(values.name, distinct / values.count(), distinct, low, high):
            return "it is an id or a row number: every value differs"
    return None


def _level_count(values: pl.Series, codes: Indices) -> int:
    return int(codes.max(initial=0)) + values.has_nulls()


def _why_second_label(
    values: pl.Series, codes: Indices, y: Bools, target: TargetWords
) -> str | None:
    if _level_count(values, codes) > 5 or not looks_like_label(values.name):
        return None
    strength = _separation_by_level(codes, y)
    if strength >= 0.75:
        prediction = _prediction(strength, target)
        return f"it gives {target.column} away: it is a second label, which {prediction}"
    return None


def _why_score(values: pl.Series, codes: Indices, y: Bools) -> str | None:
    has_probabilities = _level_count(values, codes) > FEW_LEVELS and looks_like_score(values)
    if named_as_score(values.name, has_probabilities):
        return SCORE
    if has_probabilities and not values.has_nulls():
        scores = values.to_numpy()
        if (
            abs(scores.mean() - y.mean()) < 0.1 * y.mean()
            and auc(y, Ranking.from_scores(scores)) > 0.7
        ):
            return f"{SCORE}: it predicts churn, and its average is close to the churn rate"
    return None


def named_as_score(header: str, between_0_and_1: bool) -> bool:
    header = words(header)
    guess = r"score|prob\w*|risk|propensity|pred\w*|likelihood"
    if not re.search(rf"\b({guess})\b", header):
        return False
    if re.search("churn|attrition|cancel|model|retention", header):
        return True
    says_no_more = re.fullmatch(rf"(({guess}|old|prior|previous|v?\d+) ?)+", header)
    return bool(says_no_more and between_0_and_1)


def looks_like_score(values: pl.Series) -> bool:
    if not values.dtype.is_float():
        return False
    numbers = values.to_numpy()
    within = np.count_nonzero((numbers >= 0) & (numbers <= 1))
    return bool(within == values.count() and len(np.unique(numbers)) > FEW_LEVELS)


def _prediction(strength: float, target: TargetWords) -> str:
    return f"predicts {target.event} with AUC {strength:.3f}, where 1 is perfect"


def _find_leak(values: pl.Series, codes: Indices, y: Bools, target: TargetWords) -> _Verdict:
    """Its reason proves a leak, and its doubt only suggests one."""
    if y.all() or not y.any():  # there is nothing to give away
        return _Verdict()
    sizes = np.bincount(codes)
    churners = np.bincount(codes, y)
    verdict = _find_pure_group(sizes, churners, target)
    if verdict.reason:
        return verdict

    strength = _separation((codes == 0).astype(np.float64), y) if sizes[0] else 0.5
    if strength >= LEAK_AUC:
        return _Verdict(f"whether it is empty {_prediction(strength, target)}")
    if values.dtype.is_numeric():
        strength = max(strength, _separation_by_size(churners, sizes - churners))
    if not values.dtype.is_numeric() or np.count_nonzero(sizes) <= FEW_LEVELS:
        strength = max(strength, _separation_by_level(codes, y))
    if strength >= LEAK_AUC:
        return _Verdict(f"alone it {_prediction(strength, target)}")
    if strength >= SUSPECT_AUC:
        return _Verdict(doubt=f"alone it {_prediction(strength, target)}", is_decisive=True)
    return verdict


def _find_pure_group(sizes: Indices, churners: np.ndarray, target: TargetWords) -> _Verdict:
    """Look for rows that are nearly all churners, given the counts by code."""
    all_rows = sizes.sum()
    all_churners = churners.sum()

    def is_pure(rows: Any, churned: Any) -> bool:
        return bool(rows >= _PURE_ROWS and churned / rows >= 0.99 > all_churners / all_rows)

    # A default such as 0 or "none" does the job of an empty cell.
    usual = (sizes - churners).argmax()
    groups = {
        "it is filled": (all_rows - sizes[0], all_churners - churners[0]),
        "it is empty": (sizes[0], churners[0]),
        "it differs from its usual value": (
            all_rows - sizes[usual],
            all_churners - churners[usual],
        ),
    }
    doubt = None
    for state, (rows, churned) in groups.items():
        if is_pure(rows, churned):
            doubt = f"{state} almost only for {target.positives}"
            if rows >= _PURE_SHARE_OF_CHURNERS * all_churners:
                return _Verdict(doubt)
    if doubt is None and sizes.max() >= _PURE_ROWS:
        commonest = (-churners).argsort(kind="stable")[:5].tolist()
        if any(is_pure(sizes[code], churners[code]) for code in commonest):
            doubt = f"one of its values occurs almost only for {target.positives}"
    return _Verdict(doubt=doubt)


def _separation(scores: Floats, y: Bools) -> float:
    """Two-sided AUC: a column that is perfectly wrong leaks as much as one perfectly right."""
    area = auc(y, Ranking.from_scores(scores))
    return max(area, 1 - area)


def _separation_by_size(churners: np.ndarray, stayers: np.ndarray) -> float:
    """The same for numbers, from their counts by code. Empty cells may belong at either end."""
    counts = np.zeros((2, len(churners) + 1))  # nobody, the falling values, and the empty cells
    counts[0, 1:] = churners[::-1]
    counts[1, 1:] = stayers[::-1]
    orders = [counts]
    if churners[0] or stayers[0]:
        orders.append(np.concatenate([counts[:, :1], counts[:, -1:], counts[:, 1:-1]], axis=1))
    strength = 0.5
    for order in orders:
        true_positives, false_positives = order.cumsum(axis=1)
        area = roc_area(true_positives, false_positives)
        strength = max(strength, area, 1 - area)
    return strength


def _separation_by_level(codes: Indices, y: Bools) -> float:
    """Score each half of the rows by the other half, or rare levels would seem to predict."""
    groups = 2 * codes  # each level's two halves, side by side
    groups[y.argsort(kind="stable")[::2]] += 1
    size = 2 * int(codes.max()) + 2
    churners = np.bincount(groups, y, size)
    customers = np.bincount(groups, minlength=size)
    rates = (churners + np.count_nonzero(y) / len(y)) / (customers + 1)
    return _separation(rates[groups ^ 1], y)
