"""What looks wrong in a table's amounts, and rows that repeat."""

from collections.abc import Collection
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Indices
from eprofits._text import counted
from eprofits.data._headers import looks_like_account, same_header
from eprofits.data._identifiers import FEW_LEVELS, NEARLY_ALL
from eprofits.data._missing_values import warn_of_copies
from eprofits.data.infer._feature_screening import GLANCE, groups_rows, shared_accounts
from eprofits.diagnostics import InputError
from eprofits.economics._unit_economics import negative_values
from eprofits.io._lazy_frames import totals

# Customers who pay nothing often leave more, but seldom by so large a share of all churners.
_MOST_UNPAID_CHURNERS = 0.2


def check_wiped_revenue(money: str, counts: pl.DataFrame, kept: Collection[str]) -> None:
    """Billing systems often wipe the revenue of those who leave, which is what a campaign saves.

    ``counts`` has groups of "rows", with whether they "churned" and how many are "wiped".
    """
    churners = counts.filter("churned")
    stayers = counts.filter(~pl.col("churned"))
    of_churners = float(churners["wiped"].sum()) / float(churners["rows"].sum())
    of_stayers = float(stayers["wiped"].sum()) / float(stayers["rows"].sum())
    if of_churners < 2 * of_stayers + 0.05 or churners["wiped"].sum() < 5:
        return
    message = (
        f"{money!r} is zero or missing for {of_churners:.0%} of churners but {of_stayers:.0%} of "
        "the customers who stayed. If your system wiped it when they left, keeping them looks "
        "worth too little, and a model can spot churners by the wiped value alone."
    )
    hint = "Export each churner's last value before leaving instead."
    if of_churners > 0.9:
        trials = "If those rows are free trials, remove them."
        raise InputError(message, code="wiped-revenue", hint=(hint, trials))
    if same_header(money, kept):
        return
    if of_churners - of_stayers > _MOST_UNPAID_CHURNERS:
        answer = f"If they really paid nothing, say so by naming {money!r} in `keep=`."
        diagnostics.ask("wiped-revenue", message, (hint, answer))
    else:
        diagnostics.warn("wiped-revenue", message, hint)


def check_signs(money: str, customers: int, negative: int, zero: int) -> None:
    if negative + zero == customers:
        raise InputError(
            f"{money!r} is positive for no customer, so no campaign can earn anything.",
            code="no-positive-value",
            hint="Check that this is the column that says what customers pay or are worth.",
        )
    if negative:
        diagnostics.emit(negative_values(money, negative))
    if zero:
        diagnostics.warn(
            "zero-values",
            f"{money!r} is zero for {counted(zero, 'customer')}, so keeping them is counted as "
            "earning nothing.",
            "If they do pay, fill in their amounts.",
        )


def rows_without_copies(frame: pl.DataFrame, roles: dict[str, str]) -> Indices:
    """The rows to read. Two customers without an id may well be alike, or two rows of a group."""
    id_column = roles.get("id")
    if id_column is None or id_column == roles.get("group") or frame[id_column].is_unique().all():
        return np.arange(len(frame))
    is_first = frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    rows = np.flatnonzero(is_first | frame[id_column].is_null())
    warn_of_copies(len(frame) - len(rows))
    return rows


def find_account_column(frame: pl.DataFrame, roles: dict[str, str]) -> str | None:
    """The column of accounts that have several rows, which must then be kept together."""
    accounts = [
        name
        for name in _account_columns(frame, roles)
        if groups_rows(frame[name].n_unique(), len(frame)) and not frame[name].has_nulls()
    ]
    return min(accounts, key=lambda name: frame[name].n_unique(), default=None)


def _account_columns(frame: pl.DataFrame, roles: dict[str, str]) -> list[str]:
    return [
        name for name in frame.columns if looks_like_account(name) and name not in roles.values()
    ]


def check_repeats(frame: pl.DataFrame, roles: dict[str, str]) -> None:
    """Look for customers who have several rows, which would count as several customers."""
    if "id" not in roles:
        _check_duplicate_rows(frame)
    if "group" in roles:
        return
    for name in _account_columns(frame, roles):
        filled = frame[name].drop_nulls()
        diagnostics.emit(*shared_accounts(name, filled.n_unique(), len(filled), f"{len(frame):,}"))


def _check_duplicate_rows(frame: pl.DataFrame) -> None:
    copies = frame.hash_rows().unique_counts()
    duplicates = len(frame) - len(copies)
    if not duplicates:
        return
    # Customers who are alike by chance come in odd numbers as often as in even ones.
    is_multiplied = any((copies % times == 0).sum() > NEARLY_ALL * len(copies) for times in (2, 3))
    if is_multiplied and len(copies) > FEW_LEVELS:
        diagnostics.ask(
            "duplicate-rows",
            f"The {len(frame):,} rows are copies of only {len(copies):,}, as a join or an export "
            "that was appended twice leaves them. Every total would be too high.",
            "Remove the copies, or add a column of customer ids to tell them apart.",
        )
    else:
        diagnostics.warn(
            "duplicate-rows",
            f"Kept {counted(duplicates, 'duplicate row')}, because without an id they may be "
            "different customers who are alike. If they are copies, the results look better and "
            "more certain than they are.",
            "Add a column of customer ids to tell them apart.",
        )


def check_repeated_ids(frame: Any, roles: dict[str, str]) -> None:
    """Of a lazy frame only the first rows are looked at, as all its ids may not fit in memory."""
    if "id" not in roles or "group" in roles:
        return
    name = roles["id"]
    ids = frame.select(name).drop_nulls()
    if isinstance(ids, nw.LazyFrame):
        ids = ids.head(GLANCE)
    counts = totals(ids, {"rows": nw.len(), "ids": nw.col(name).n_unique()})
    repeats = int(counts["rows"] - (counts["ids"] or 0))
    if repeats:
        diagnostics.ask(
            "repeated-ids",
            f"{name!r} repeats an earlier id in {counted(repeats, 'row')} of {counts['rows']:,}. "
            "Each row would count as a customer, so if a join or an appended export repeated them, "
            "every total would be too high.",
            (
                "Keep one row for each customer.",
                "If another column is the id, name it with `id=`.",
                "If each row is a contract of its own, name this column with `group=`.",
            ),
        )
