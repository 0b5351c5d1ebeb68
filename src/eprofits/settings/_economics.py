"""The options of an Economics. They are not frozen, because scikit-learn sets them."""

import math
from dataclasses import dataclass
from typing import Any

from eprofits._validation import LARGEST, number, whole_number
from eprofits.diagnostics import InputError
from eprofits.settings._checks import among, between, check_cap, check_step
from eprofits.settings._option import HelpSection, option

# The inclusive range of each setting that may differ between customers.
BOUNDS: dict[str, tuple[float, float]] = {
    "margin": (0, 1),
    "offer_rate": (0, 1),
    "min_contact_cost": (0, math.inf),
    "contact_rate": (0, math.inf),
    "accept_rate": (0, 1),
}
PERPETUITY = "perpetuity"
USUAL_MONTHS = 36
# The terms of the paper's offer, of which it matters whether the user stated them.
COST_TERMS = ("offer_rate", "min_contact_cost", "contact_rate")
OFFER_TERMS = (*COST_TERMS, "accept_rate")


class Unstated(float):
    """The paper's value for a term that the user did not state.

    The metrics use it as any number. A plan puts its prior in place of such an acceptance rate,
    and an offer that states a cost of its own is spared such a cost.
    """


def _check_rate(name: str, rate: Any) -> Any:
    if isinstance(rate, str):  # a column's name
        return rate
    lower, upper = BOUNDS[name]
    return number(name, rate, lower, min(upper, LARGEST))


def _rate(default: float, help: str) -> Any:
    """Declare one of the settings in ``BOUNDS``."""
    return option(
        default=default,
        section=HelpSection.ECONOMICS,
        metavar="X|COL",
        help=help,
        python_help="A number, or a column's name.",
        check=_check_rate,
    )


def _check_lifetime(name: str, months: Any) -> Any:
    if not isinstance(months, str):
        return whole_number(name, months, 1, 1200)
    if months != PERPETUITY:
        raise InputError(
            f"`{name}=` is a whole number of months such as 36, or {PERPETUITY!r}, not {months!r}.",
            code="not-a-number",
        )
    return months


@dataclass(kw_only=True, eq=False, repr=False)
class Assumptions:
    """What a plan may assume differently from its run."""

    margin: float | str = _rate(0.3, "The share of revenue that is profit.")
    offer_rate: float | str = _rate(
        Unstated(0.1),
        "What the offer costs if it is taken, as a share of the customer's lifetime value.",
    )
    contact_rate: float | str = _rate(
        Unstated(0.3), "What making contact costs, as a share of the offer's cost."
    )
    min_contact_cost: float | str = _rate(
        Unstated(5.0), "The least that a contact costs, in your currency."
    )
    accept_rate: float | str = _rate(
        Unstated(1.0),
        "The share of the contacted customers who would have left, but accept the offer and stay. "
        "If unset, a plan assumes 0.1, as trials suggest, and all else the best case of 1.",
    )
    retention: Any = option(
        default="kaplan-meier",
        section=HelpSection.ECONOMICS,
        metavar="CURVE",
        help="The kind of retention curve, which gives the share of customers who remain after "
        "each month: kaplan-meier, weibull or beta-geometric. With by:COL or weibull:COL, each "
        "value of that column has a curve of its own.",
        python_help="Also a curve object, or a lifelines ``CoxPHFitter`` fitted on these columns.",
    )
    retention_cap: float = option(
        default=0.995,
        section=HelpSection.ECONOMICS,
        metavar="X",
        help="The highest monthly retention that is believed where value has no end date. 0.995 "
        "means a lifetime of 200 months.",
        check=check_cap,
    )
    retention_rate: str = option(
        default="trr",
        section=HelpSection.ECONOMICS,
        metavar="trr|arr",
        help="With trr, each customer has the retention rate of their own tenure. With arr, all "
        "have the average rate.",
        check=among("trr", "arr"),
    )
    retention_step: float | None = option(
        default=None,
        section=HelpSection.ECONOMICS,
        metavar="MONTHS",
        help="The months over which a retention rate is measured. If unset, 1, or the step in "
        "which tenure is recorded if that is longer.",
        check=check_step,
    )
    lifetime_months: int | str | None = option(
        default=None,
        section=HelpSection.ECONOMICS,
        metavar="N|perpetuity",
        help="The months of margin that lifetime value adds up, or perpetuity for no end date. If "
        f"unset, {USUAL_MONTHS} months in a plan or where churn has a known period, and otherwise "
        "the perpetuity.",
        check=_check_lifetime,
    )
    discount_rate: float = option(
        default=0.0,
        section=HelpSection.ECONOMICS,
        metavar="X",
        help="The yearly rate at which later margin is discounted, such as 0.1.",
        check=between(0, 1),
    )


@dataclass(kw_only=True, eq=False, repr=False)
class AmountColumns:
    """The columns that say what each customer pays and for how long they have."""

    revenue: str | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="COL",
        help="The column of revenue per period.",
    )
    tenure: str | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="COL",
        help="The column of how long each has been a customer.",
    )
    clv: str | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="COL",
        help="A column of lifetime values that you already have, in place of revenue. No margin is "
        "applied to them.",
    )
    tenure_unit: str | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="UNIT",
        help="days, weeks, months or years. If unset, what the header says, or months.",
    )
    revenue_unit: str | None = option(
        default=None,
        section=HelpSection.COLUMNS,
        metavar="UNIT|COL",
        help="day, week, month, quarter, year or such as '3 months', or the column of each "
        "customer's billing period. If unset, what the header says, a column such as Interval, or "
        "month.",
    )


@dataclass(kw_only=True, eq=False, repr=False)
class EconomicsOptions(AmountColumns, Assumptions):
    """The assumptions, and the columns that they are applied to."""

    pos_label: object = option(
        default=None,
        section=HelpSection.COLUMNS,
        help="A churner's label, if labels are not 0/1 or booleans.",
        python_only=True,
    )
