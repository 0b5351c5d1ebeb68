"""The options of an Economics. They are not frozen, because scikit-learn sets them."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from eprofits._inputs import LARGEST, InputError, number, whole_number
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
    offer_rate: float | str = _rate(0.1, "The offer's cost, as a share of lifetime value.")
    contact_rate: float | str = _rate(0.3, "A contact's cost, as a share of the offer.")
    min_contact_cost: float | str = _rate(5.0, "The least that a contact costs.")
    accept_rate: float | str = _rate(
        1.0, "The share of contacted churners who stay. 1 is the best case."
    )
    retention: Any = assumed(
        "kaplan-meier",
        "CURVE",
        "kaplan-meier, weibull or beta-geometric; by:COL or weibull:COL for one curve per level.",
        more="Also a curve object, or a lifelines ``CoxPHFitter`` fitted on these columns.",
    )
    retention_cap: float = assumed(
        0.995, "X", "The perpetuity's highest monthly retention.", check_cap
    )
    retention_rate: str = assumed(
        "trr",
        "trr|arr",
        "trr for the retention at each customer's tenure, or arr for its mean.",
        check=among("trr", "arr"),
    )
    retention_step: float | None = assumed(
        None,
        "MONTHS",
        "The months that retention is measured over: 1, or the tenure's resolution if coarser.",
        check_step,
    )
    lifetime_months: int | str | None = assumed(
        None,
        "N|perpetuity",
        "Sum lifetime value over so many months, or take the paper's perpetuity. If unset, "
        f"{USUAL_MONTHS} months in a plan or where churn has a known period, and otherwise the "
        "perpetuity.",
        _check_lifetime,
    )
    discount_rate: float = assumed(
        0.0, "X", "The yearly rate by which later months count for less.", between(0, 1)
    )


@dataclass(kw_only=True, eq=False, repr=False)
class EconomicsOptions(Assumptions):
    revenue: str | None = column(None, "COL", "The column of revenue per period.")
    tenure: str | None = column(None, "COL", "The column of how long each has been a customer.")
    clv: str | None = column(
        None, "COL", "Ready lifetime values, in place of revenue. No margin is applied to them."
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
