"""What looks wrong in a table, or in the settings that it is read with."""

import polars as pl

from eprofits._text import counted
from eprofits.data._headers import looks_like_account
from eprofits.data.infer._feature_screening import shared_accounts
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics, unused_settings
from eprofits.economics._unit_economics import negative_values


def wiped_revenue(money: str, counts: pl.DataFrame) -> list[str]:
    """Billing systems often wipe the revenue of those who leave, which is what a campaign saves."""
    sides = counts.filter("y"), counts.filter(~pl.col("y"))
    churners, stayers = (float(side["wiped"].sum()) / float(side["rows"].sum()) for side in sides)
    if churners < 2 * stayers + 0.05 or sides[0]["wiped"].sum() < 5:
        return []
    message = (
        f"{money!r} is zero or missing for {churners:.0%} of churners but {stayers:.0%} of the "
        "customers who stayed. If your system wiped it when they left, keeping them looks worth "
        "too little, and a model can spot churners by the wiped value alone. Export each churner's "
        "last value before leaving instead."
    )
    if churners > 0.9:
        raise InputError(message)
    return [message]


def money_signs(money: str, customers: int, negative: int, zero: int) -> list[str]:
    if negative + zero == customers:
        raise InputError(
            f"{money!r} is positive for no customer, so no campaign can earn anything. Check that "
            "this is the column that says what customers pay or are worth."
        )
    worthless = (
        f"{money!r} is zero for {counted(zero, 'customer')}, so keeping them is counted as earning "
        "nothing. If they do pay, fill in their amounts."
    )
    return [negative_values(money, negative).text] * bool(negative) + [worthless] * bool(zero)


def repeats(frame: pl.DataFrame, roles: dict[str, str]) -> list[str]:
    found = []
    if repeats := len(frame) - frame.n_unique():
        found.append(
            f"Kept {counted(repeats, 'duplicate row')}. Copies of the same customer make the "
            "results look better and more certain than they are. Remove them, unless they are "
            "different customers who look alike."
        )
    elif "id" in roles and "group" not in roles:
        ids = frame[roles["id"]].drop_nulls()
        if repeats := len(ids) - ids.n_unique():
            found.append(
                f"{ids.name!r} repeats an earlier id in {counted(repeats, 'row')}. Each row counts "
                "as a customer of its own, so the results may look better than they are. If one "
                "customer can have several rows, name this column with `group=` to keep their rows "
                "together."
            )
    for values in frame if "group" not in roles else ():
        if values.name not in roles.values() and looks_like_account(values.name):
            filled = values.drop_nulls()
            found += shared_accounts(values.name, filled.n_unique(), len(filled), f"{len(frame):,}")
    return found


def unused(economics: Economics) -> list[str]:
    return [warning.text for warning in unused_settings(economics)]
