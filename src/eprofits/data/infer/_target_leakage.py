"""Columns that are as of the export or the day of leaving, and so give away the time left.

A backtest cannot see them, because its test rows leak too. Nor is a strong link with leaving any
proof. Each test here looks for a pattern that a column fixed at signup would hardly have.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import words
from eprofits.economics._time_units import DAYS_PER_MONTH

_SAMPLE = 50_000
_FEW_ROWS = 20
_LEVELS = 24  # a numeric column with more values is cut into bands
_BANDS = 12
_WINDOWS = np.array([7, 14, 31, 62, 92, 183, 275, 366, 548, 731])  # days back from the export

_AS_OF = "it describes the day of the export, so it was not known in advance: "
_OF_END = (
    "it seems to be recorded on the day of leaving, because customers who left at the same time "
    "share its value"
)
_STATUS = _AS_OF + "it shows who has left"
_TOTAL = _AS_OF + "it grows with the time that a customer stayed"
_WINDOW = _AS_OF + "some of its values hardly occur for those who left long before the export"

_SPAN = r"\d+ ?(?:d|w|wk|m|mo|mth|y|yr|(?:day|week|month|year)s?)"
_BILLS = "(?:invoice|payment|bill|renewal|order|transaction|charge|cycle)"
_COUNT = "(?:n|no|num|number|count|cnt)"
_HEADERS = {
    "a status or a reason for leaving": r"status|reason|(?:is|still) active|^active$|churn\w*"
    r"|cancel\w*|terminated|auto ?renew\w*|will renew",
    "a running total": "total|lifetime|life time|to date|cumulative|ever|[ymq]td|ltv"
    rf"|{_BILLS}s? {_COUNT}|{_COUNT} (?:of )?{_BILLS}s|^{_BILLS}s(?: paid| made)?$",
    "recent activity": rf"last|latest|recent|recency|since|updated|modified|l?{_SPAN}",
}
_FIXED = re.compile(
    r"\b(?:sign ?up|initial|first|original|acquisition|at (?:start|joining)|last name|marital"
    rf"|employment|since(?: year| month)?$|(?:contract|term|plan|commitment|trial)\b.* {_SPAN})\b"
)


def leaks_in_history(
    columns: pl.DataFrame,
    start: Floats,
    end: Floats,
    left: Bools,
    revenue: Floats | None = None,
    sample_size: int = _SAMPLE,
) -> dict[str, str]:
    """The columns that a model of the past must not use, each with the reason.

    There is one row for each subscription. `start` and `end` are days, and `end` is the day of
    the export for those still running. `left` is false for a row that ended in an upgrade.
    """
    by_values = {}
    for column, spells in _testable_columns(columns, start, end, left, sample_size):
        if _follows_end(column, spells):
            by_values[column.name] = _OF_END
        elif _shows_leaving(column, spells, odds=10):
            by_values[column.name] = _STATUS
        elif _grows(column, spells, revenue):
            by_values[column.name] = _TOTAL
        elif _fades(column, spells) or _blank_for_leavers(column, spells):
            by_values[column.name] = _WINDOW
    reasons = {name: by_values.get(name) or _reason_in_header(name) for name in columns.columns}
    return {name: reason for name, reason in reasons.items() if reason}


def leaks_in_labelled_table(
    columns: pl.DataFrame, start: Floats, end: Floats, left: Bools
) -> dict[str, str]:
    """The same for a labelled table, where a model may know the tenure up to the end.

    A total then tells it nothing new, and a column may be measured just before each customer's
    own end, which no header shows and which can be a strong sign of leaving.
    """
    reasons = {}
    for column, spells in _testable_columns(columns, start, end, left, _SAMPLE):
        if _follows_end(column, spells):
            reasons[column.name] = _OF_END
        elif _shows_leaving(column, spells, odds=50):
            reasons[column.name] = _STATUS
        elif _blank_for_leavers(column, spells) or (
            _fades(column, spells) and not _grows(column, spells)
        ):
            reasons[column.name] = _WINDOW
    return reasons


def _reason_in_header(header: str) -> str | None:
    header = words(header)
    if _FIXED.search(header):
        return None
    for kind, pattern in _HEADERS.items():
        if re.search(rf"\b(?:{pattern})\b", header):
            return f"{_AS_OF}its name suggests {kind}"
    return None


def _ranks(values: Any) -> Floats:
    return np.asarray((pl.Series(values).rank() - 0.5) / len(values))


def _neighbours(days: Floats, rows: Indices) -> Indices:
    """Pairs of rows of the same day or, where those are few, of the nearest days."""
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(days[rows], kind="stable")]
    # One busy day, such as the closing of a plan, must not outweigh the others.
    place_in_day = np.arange(len(rows)) - np.searchsorted(days[rows], days[rows])
    rows = rows[place_in_day < max(4, 400 / (place_in_day == 0).sum())]
    pairs = np.array([rows[:-1], rows[1:]])
    same_day = days[pairs[0]] == days[pairs[1]]
    return pairs[:, same_day] if same_day.sum() >= 3 * _FEW_ROWS else pairs


def _starts_on_a_day_of_changes(start: Floats, ends_by_change: Floats) -> Bools:
    """Mark the rows that start on a day when most starts carry on from other rows."""
    day = np.unique(np.r_[start, ends_by_change], return_inverse=True)[1]
    start_day = day[: len(start)]
    opened = np.bincount(start_day, minlength=len(day))
    changed = np.bincount(day[len(start) :], minlength=len(day))
    return np.asarray(2 * changed > opened)[start_day]


@dataclass(frozen=True)
class _Spells:
    """The rows, in order of their cohort of signup and then from the longest stay."""

    rows: Indices  # the position of each in the table
    tenure: Floats
    ago: Floats  # days from the end to the export
    left: Bools
    running: Bools
    tenure_rank: Floats
    age_rank: Floats  # of the days from the start to the export
    leavers: Indices
    stayed: Floats  # each leaver's tenure, in rising order
    # For each leaver, the range of rows in their cohort that stayed at least as long.
    peers: Indices
    by_start: Indices  # pairs of neighbours
    by_end: Indices

    @cached_property
    def earlier(self) -> Floats:
        """For each window that the history is long enough for, who left before it."""
        ago = self.ago[self.leavers]
        windows = _WINDOWS[0.6 * ago.max() > _WINDOWS]
        return np.asarray(ago > windows[:, None], dtype=np.float64)

    @classmethod
    def from_rows(cls, rows: Indices, start: Floats, end: Floats, left: Bools) -> Self:
        cohort = np.floor(_ranks(start[rows]) * np.clip(len(rows) // 40, 1, 100))
        width = np.ptp((end - start)[rows]) + 1
        key = cohort * width + (start - end)[rows]
        order = np.argsort(key, kind="stable")
        rows = rows[order]
        cohort = cohort[order]
        key = key[order]
        start = start[rows]
        end = end[rows]
        left = left[rows]

        tenure = end - start
        ago = end.max() - end
        running = ~left & (ago < 1)
        # Most rows that start on the day of a price rise carry on from others. Their own length
        # says nothing of when an anniversary is due, so they count as having a tenure apart.
        carried_on = _starts_on_a_day_of_changes(start, end[~left & ~running])
        stayed = tenure + carried_on * 2 * width
        leavers = np.flatnonzero(left)[np.argsort(stayed[left], kind="stable")]
        first_peer = np.searchsorted(cohort, cohort[leavers])
        after_last_peer = key.searchsorted(key[leavers], "right")
        # Rows that start and end together may be one customer's, so only one of them is paired.
        distinct = leavers[np.unique((start + 1j * end)[leavers], return_index=True)[1]]
        return cls(
            rows=rows,
            tenure=tenure,
            ago=ago,
            left=left,
            running=running,
            tenure_rank=_ranks(tenure),
            age_rank=_ranks(-start),
            leavers=leavers,
            stayed=stayed[leavers],
            peers=np.array([first_peer, after_last_peer]),
            by_start=_neighbours(start, np.arange(len(rows))),
            by_end=_neighbours(end, distinct),
        )


@dataclass(frozen=True)
class _Column:
    """A column in the order of the spells, with its values grouped into bands."""

    name: str
    codes: Indices  # of its values, in their order, with 0 for an empty cell
    numbers: Floats | None
    bands: Indices
    seen: Floats  # for each leaver and band, whether they are in it
    usual: Floats  # and the share of their peers who are

    @classmethod
    def from_values(cls, values: pl.Series, spells: _Spells) -> Self:
        values = values.gather(spells.rows)
        numbers = None
        if values.dtype.is_numeric() or values.dtype.is_temporal():
            values = values.to_physical().cast(pl.Float64)
            values = values.set(~values.is_finite(), None)
            numbers = values.fill_null(0).to_numpy()
        codes = values.rank("dense").fill_null(0).to_numpy().astype(np.intp)
        counts = np.bincount(codes)
        if numbers is not None and len(counts) > _LEVELS:
            band = np.floor((counts.cumsum() - counts / 2) / len(codes) * _BANDS)
            band[:2] = -2, -1  # an empty cell and the least value often mean "none"
        else:
            band = np.argsort(np.argsort(-counts, kind="stable")).clip(max=_LEVELS)
        bands = np.unique(band, return_inverse=True)[1][codes]
        in_band = np.eye(bands.max() + 1, dtype=np.int32)[bands]
        sums = np.vstack([np.zeros_like(in_band[0]), in_band.cumsum(axis=0, dtype=np.int32)])
        first, last = spells.peers
        return cls(
            name=values.name,
            codes=codes,
            numbers=numbers,
            bands=bands,
            seen=in_band[spells.leavers].astype(np.float64),
            usual=(sums[last] - sums[first]) / (last - first)[:, None],
        )


def _testable_columns(
    columns: pl.DataFrame, start: Floats, end: Floats, left: Bools, sample_size: int
) -> Iterator[tuple[_Column, _Spells]]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(end >= start))[:sample_size]
    if left[rows].sum() < _FEW_ROWS:
        return
    spells = _Spells.from_rows(rows, start, end, left)
    for values in columns:
        if values.n_unique() > 1:
            yield _Column.from_values(values, spells), spells


def _follows_end(column: _Column, spells: _Spells) -> bool:
    """Whether those who left together are alike, and far more so than those who joined together."""

    def roughness(pairs: Indices) -> float:
        first, second = column.codes[pairs]
        strangers = np.roll(second, len(second) // 2)
        if (first != strangers).sum() < _FEW_ROWS:
            return 1.0
        gaps = np.abs(first - [second, strangers])
        if column.numbers is None:  # two levels are either the same or not
            gaps = gaps.clip(max=1)
        return float(gaps[0].sum() / gaps[1].sum())

    # An honest plan may have been closed on one day, or end only on New Year's Day.
    codes = column.codes[spells.left]
    ago = spells.ago[spells.left]
    commonest = codes == np.bincount(codes).argmax()
    days = min(len(np.unique(ago[rows])) for rows in (commonest, ~commonest))
    if days < 8 and len(np.unique(codes)) < 5:
        return False
    by_end = roughness(spells.by_end)
    return by_end < 0.35 and by_end < roughness(spells.by_start) / 2


def _lowest(rows: Bools, key: Floats, share: float = 0.25) -> Bools:
    return np.asarray(rows & (key <= np.quantile(key[rows], share)))


def _shows_leaving(column: _Column, spells: _Spells, odds: float) -> bool:
    """Whether some values are at least `odds` times as common among leavers as among the rest."""
    left = spells.left
    running = spells.running
    if running.sum() < _FEW_ROWS:
        return False
    staying = np.bincount(column.bands[running], minlength=column.seen.shape[1]) / running.sum()
    marked = (odds * staying < column.seen.mean(axis=0))[column.bands]
    share = marked[left].mean()
    if share < max(0.1, _FEW_ROWS / min(running.sum(), left.sum())):
        return False
    # An honest value with a high risk is common among newcomers, and dies out with tenure.
    newcomers = marked[_lowest(running, spells.tenure)].mean()
    lasting = min(marked[_lowest(left, key)].mean() for key in (spells.ago, -spells.tenure))
    latest = marked[_lowest(left, spells.ago, 0.05)].mean()  # a plan may have been closed
    return bool(odds * newcomers < share and lasting > 0.7 * share and latest > 0.2 * share)


def _grows(column: _Column, spells: _Spells, revenue: Floats | None = None) -> bool:
    """Whether it rises with tenure, among those who joined together and from cohort to cohort."""
    if column.numbers is None or column.codes.max() < 3:
        return False
    versions = [column.numbers]
    if revenue is not None:  # a total over its price is far less noisy
        price = revenue[spells.rows]
        paying = np.isfinite(price) & (price > 0)
        if paying.any():
            versions.append(column.numbers / np.where(paying, price, np.median(price[paying])))
    left = spells.left
    design = np.column_stack([spells.tenure_rank, spells.age_rank, np.ones(len(left))])
    inverse = np.linalg.pinv(design[left].T @ design[left])
    lately, long_ago = np.quantile(spells.age_rank, [0.15, 0.6])
    new = spells.age_rank <= lately
    old = spells.age_rank >= long_ago
    for values in versions:
        ranks = _ranks(values)
        coefficients = inverse @ (ranks[left] @ design[left])
        slope, by_cohort, _ = coefficients
        error = np.std(ranks[left] - design[left] @ coefficients) * np.sqrt(inverse[0, 0])
        if slope <= max(5 * error, 2 * abs(by_cohort), 0.1):
            continue
        # An honest column that keeps customers rises too, as the others leave. But it is no
        # lower among all who joined lately than among all who joined long ago.
        starts_low = values.min() >= 0 and values[new].mean() < 0.5 * values[old].mean()
        if starts_low or (slope > 0.5 and ranks[old].mean() - ranks[new].mean() > 0.2):
            return True
    return False


def _blank_for_leavers(column: _Column, spells: _Spells) -> bool:
    """Whether all who left before some window share one value, where their peers do not."""
    blank = column.seen.sum(axis=0).argmax()
    has_other = 1 - column.seen[:, blank]
    peers_with_other = 1 - column.usual[:, blank]
    # As many as would have another value if, honestly, it had a tenth of the risk.
    least = peers_with_other / (10 - 9 * peers_with_other)
    # Nobody leaves a contract before its term, so the peers must have outlasted that.
    usual_term = (24 if np.mean(column.bands == blank) > 0.7 else 12) * DAYS_PER_MONTH
    term = spells.stayed[has_other > 0].min(initial=usual_term)
    past_term = spells.tenure[spells.leavers] > term + DAYS_PER_MONTH
    by_leaver = np.array([has_other, least, peers_with_other * past_term])
    seen, expected, outlasted = by_leaver @ spells.earlier.T
    return bool(((expected > 7 + 20 * seen) & (outlasted > 5)).any())


def _fades(column: _Column, spells: _Spells) -> bool:
    """Whether some values are missing among earlier leavers, but not later ones of equal tenure.

    What is expected of a leaver is worked out twice. Their peers allow for changes in who signs
    up. Other leavers alone allow for a column that is measured at each customer's own end.
    """
    months = np.round(spells.stayed / DAYS_PER_MONTH)
    _, firsts, month = np.unique(months, return_index=True, return_inverse=True)
    totals = np.add.reduceat(column.seen, firsts)
    by_peers = column.usual.copy()
    for _ in range(4):  # iterative proportional fitting, to each month's totals and each leaver
        by_peers *= (totals / np.add.reduceat(by_peers, firsts).clip(1e-9))[month]
        by_peers /= by_peers.sum(axis=1, keepdims=True)
    by_tenure = (totals / totals.sum(axis=1, keepdims=True))[month]

    earlier = spells.earlier
    whole = totals.sum(axis=0)
    early = earlier @ column.seen
    late = whole - early
    rare = early < 0.6 * (earlier @ column.usual)
    evidence = []
    for expected_early in (earlier @ by_peers, earlier @ by_tenure):
        expected_late = whole - expected_early
        missing = rare & (early * expected_late < 0.45 * late * expected_early)
        deviance = 2 * (_surprise(early, expected_early) + _surprise(late, expected_late))
        # Each band pays for having been picked.
        evidence.append(((deviance - 2).clip(0) * missing).sum(axis=1))
    return bool((np.min(evidence, axis=0) > 15).any())


def _surprise(seen: Floats, expected: Floats) -> Floats:
    return np.asarray(seen * np.log(seen.clip(1e-9) / expected.clip(1e-9)))
