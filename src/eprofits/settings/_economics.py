"""The options of an Economics. They are not frozen, because scikit-learn sets them."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from eprofits._validation import LARGEST, number, whole_number
from eprofits.diagnostics import InputError
from eprofits.settings._checks import among, between, check_cap, check_step
from eprofits.settings._option import option

# The inclusive range of each setting that may differ between customers.
BOUNDS: dict[str, tuple[float, float]] = {
    "margin": (0, 1),
    "offer_rate": (0, 1),
    "min_contact_cost": (0, math.inf),
    "contact_rate": (0, math.inf),
    "accept_rate": (0, 1),
}
PERPETUITY, USUAL_MONTHS = "perpetuity", 36
column = partial(option, "Columns (found from usual headers if not named)")
assumed = partial(option, "Economics")


def _rate(default: float, help: str) -> Any:
    def check(name: str, value: Any) -> Any:
        low, high = BOUNDS[name]
        return value if isinstance(value, str) else number(name, value, low, min(high, LARGEST))

    return assumed(default, "X|COL", help, check, "A number, or a column's name.")


def _check_lifetime(name: str, value: Any) -> Any:
    if isinstance(value, str) and value != PERPETUITY:
        raise InputError(
            f"`{name}=` is a whole number of months such as 36, or {PERPETUITY!r}, not {value!r}."
        )
    return value if isinstance(value, str) else whole_number(name, value, 1, 1200)


@dataclass(kw_only=True, eq=False, repr=False)
class Assumptions:
    """What a plan may assume differently from its run."""

    margin: float | str = _rate(0.3, "The share of revenue that is profit.")
    offer_rate: float | str = _rate(
        0.1, "What the offer costs if it is taken, as a share of the customer's lifetime value."
    )
    contact_rate: float | str = _rate(
        0.3, "What making contact costs, as a share of the offer's cost."
    )
    min_contact_cost: float | str = _rate(5.0, "The least that a contact costs, in your currency.")
    accept_rate: float | str = _rate(
        1.0,
        "The share of the contacted customers who would have left, but accept the offer and stay. "
        "1 is the best case, so set a realistic rate.",
    )
    retention: Any = assumed(
        "kaplan-meier",
        "CURVE",
        "The kind of retention curve, which gives the share of customers who remain after each "
        "month: kaplan-meier, weibull or beta-geometric. With by:COL or weibull:COL, each value "
        "of that column has a curve of its own.",
        more="Also a curve object, or a lifelines ``CoxPHFitter`` fitted on these columns.",
    )
    retention_cap: float = assumed(
        0.995,
        "X",
        "The highest monthly retention that is believed where value has no end date. 0.995 means "
        "a lifetime of 200 months.",
        check_cap,
    )
    retention_rate: str = assumed(
        "trr",
        "trr|arr",
        "With trr, each customer has the retention rate of their own tenure. With arr, all have "
        "the average rate.",
        check=among("trr", "arr"),
    )
    retention_step: float | None = assumed(
        None,
        "MONTHS",
        "The months over which a retention rate is measured. If unset, 1, or the step in which "
        "tenure is recorded if that is longer.",
        check_step,
    )
    lifetime_months: int | str | None = assumed(
        None,
        "N|perpetuity",
        "The months of margin that lifetime value adds up, or perpetuity for no end date. If "
        f"unset, {USUAL_MONTHS} months in a plan or where churn has a known period, and otherwise "
        "the perpetuity.",
        _check_lifetime,
    )
    discount_rate: float = assumed(
        0.0, "X", "The yearly rate at which later margin is discounted, such as 0.1.", between(0, 1)
    )


@dataclass(kw_only=True, eq=False, repr=False)
class EconomicsOptions(Assumptions):
    revenue: str | None = column(None, "COL", "The column of revenue per period.")
    tenure: str | None = column(None, "COL", "The column of how long each has been a customer.")
    clv: str | None = column(
        None,
        "COL",
        "A column of lifetime values that you already have, in place of revenue. No margin is "
        "applied to them.",
    )
    tenure_unit: str | None = column(
        None, "UNIT", "days, weeks, months or years. If unset, what the header says, or months."
    )
    revenue_unit: str | None = column(
        None,
        "UNIT|COL",
        "day, week, month, quarter, year or such as '3 months', or the column of each customer's "
        "billing period. If unset, what the header says, a column such as Interval, or month.",
    )
    pos_label: object = column(None, None, "A churner's label, if labels are not 0/1 or booleans.")
