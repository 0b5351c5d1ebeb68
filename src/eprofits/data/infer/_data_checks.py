"""What looks wrong in a table's amounts, and rows that repeat."""

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._headers import looks_like_account
from eprofits.data.infer._feature_screening import shared_accounts
from eprofits.diagnostics import InputError
from eprofits.economics._unit_economics import negative_values


def check_wiped_revenue(money: str, counts: pl.DataFrame) -> None:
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
        raise InputError(message, code="wiped-revenue", hint=hint)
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


def check_repeats(frame: pl.DataFrame, roles: dict[str, str]) -> None:
    """Warn where one customer may have several rows, which then look independent."""
    duplicates = len(frame) - frame.n_unique()
    if duplicates:
        diagnostics.warn(
            "duplicate-rows",
            f"Kept {counted(duplicates, 'duplicate row')}. Copies of the same customer make the "
            "results look better and more certain than they are.",
            "Remove them, unless they are different customers who look alike.",
        )
    if "group" in roles:
        return
    if "id" in roles and not duplicates:
        _check_repeated_ids(frame[roles["id"]].drop_nulls())
    for name in frame.columns:
        if name not in roles.values() and looks_like_account(name):
            filled = frame[name].drop_nulls()
            rows = f"{len(frame):,}"
            diagnostics.emit(*shared_accounts(name, filled.n_unique(), len(filled), rows))


def _check_repeated_ids(ids: pl.Series) -> None:
    repeats = len(ids) - ids.n_unique()
    if repeats:
        diagnostics.warn(
            "repeated-ids",
            f"{ids.name!r} repeats an earlier id in {counted(repeats, 'row')}. Each row counts as "
            "a customer of its own, so the results may look better than they are.",
            "If one customer can have several rows, name this column with `group=` to keep their "
            "rows together.",
        )
