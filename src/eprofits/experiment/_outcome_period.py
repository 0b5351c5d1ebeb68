"""Whether outcomes cover a list's horizon, and neither much less time nor much more.

Dates of leaving can be cut to the horizon, so they need only reach its end. A label has no dates:
it counts everyone who had left by the day on which it was exported.
"""

import datetime
import math

import polars as pl

from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.experiment._intervals import estimate_rate
from eprofits.ledger._contact_list import Period

EARLY = "early-outcomes"
LATE = "late-outcomes"
LATE_ABSENCE = "late-absence"

_LEEWAY = 1 / 3  # of the horizon: enough for a quarter's campaign to await the next monthly export
# The control group's rate of leaving over the forecast's, where a label covers the horizon.
_LEAST_RATIO = 0.5
_MOST_RATIO = 1.5
_STARK_RATIO = 0.3  # the least in a rehearsal
_SURELY_SOME = 5  # expected leavers, of whom chance would hardly leave none

_NAME_THEIR_DAY = "Set `as_of=` to the day on which the outcomes were exported."
_USE_DATES = "Pass an export with the dates of leaving, which can be cut to the horizon."
_DATE_THE_LIST = "If the list was planned from older data, plan it again as of that data's day."


def leeway(period: Period) -> datetime.timedelta:
    return (period.end - period.start) * _LEEWAY


def is_late(period: Period, day: datetime.date) -> bool:
    return day - period.end > leeway(period)


def too_early(name: str, period: Period, day: datetime.date) -> InputError:
    """``name`` is the list or the campaign, as a sentence says it."""
    return InputError(
        f"The horizon of {name} runs from {period.start} to {period.end}, but these outcomes go "
        f"only up to {day}. Most offers are paid for at once and keep customers later, so a result "
        "now would be wrong.",
        code=EARLY,
        hint=(
            f"Export the outcomes again once {period.end} has passed.",
            "If they were exported later than it seems, set `as_of=` to that day.",
            _DATE_THE_LIST,
        ),
    )


def too_late(name: str, period: Period, day: datetime.date) -> InputError:
    return InputError(
        f"{_lateness(name, period, day)} Their label has no dates, so it also counts the customers "
        "who left after the horizon.",
        code=LATE,
        hint=(f"If it says who had left by {period.end}, set `as_of=` to that day.", _USE_DATES),
    )


def absent_too_late(name: str, period: Period, day: datetime.date) -> InputError:
    return InputError(
        f"{_lateness(name, period, day)} The customers who are missing from them may have left "
        "after the horizon, so counting them all as churners covers more time than the forecast.",
        code=LATE_ABSENCE,
        hint=(
            "Audit it with an export that also has those who left, with their end dates.",
            "If the outcomes were exported earlier than it seems, set `as_of=` to that day.",
        ),
    )


def _lateness(name: str, period: Period, day: datetime.date) -> str:
    gap = counted((day - period.end).days, "day")
    return f"The horizon of {name} ended on {period.end}, {gap} before the outcomes' day, {day}."


def check_label(
    name: str, period: Period, listed: pl.DataFrame, day: datetime.date, day_is_known: bool
) -> None:
    """Refuse outcomes without dates that cover another period.

    ``listed`` has each customer's "control", "churn_probability", "accept_rate" and "churned".
    Unless it is known, the ``day`` is today, and the outcomes may be any older.
    """
    if period.start < day < period.end:
        raise too_early(name, period, day)
    # No campaign has outcomes on its first day. So the list was planned from older data than its
    # date says, as in a rehearsal, and no date can show what the label covers.
    is_rehearsal = day <= period.start
    all_stayed = not listed["churned"].fill_null(True).any()
    if is_rehearsal and all_stayed and listed["churn_probability"].sum() >= _SURELY_SOME:
        raise too_early(name, period, day)

    is_amount = not listed["churned"].count()  # which shows nothing of its period
    if day_is_known or is_amount:
        if is_late(period, day):
            raise too_late(name, period, day)
    elif listed["control"].any():  # without which no effect is claimed
        _check_by_churn(name, listed, is_rehearsal, may_be_late=is_late(period, day))


def _check_by_churn(name: str, listed: pl.DataFrame, is_rehearsal: bool, may_be_late: bool) -> None:
    """The more time a label covers, the more customers it shows as gone.

    The control group shows that best, but may be small. The whole list is larger, but its churn
    also depends on the offers.
    """
    controls = listed.filter("control")
    forecast = _mean(controls["churn_probability"])
    at_most = estimate_rate(controls["churned"].fill_null(True).to_numpy())
    at_least = estimate_rate(controls["churned"].fill_null(False).to_numpy())

    least_ratio = _STARK_RATIO if is_rehearsal else _LEAST_RATIO
    if _hazard(at_most.estimate) < least_ratio * _hazard(forecast):
        kept = listed["accept_rate"] * ~listed["control"]
        with_offers = _mean(listed["churn_probability"] * (1 - kept))
        list_agrees = _mean(listed["churned"].fill_null(True)) < least_ratio * with_offers
        is_sure = at_most.high < forecast
        # A rehearsal's outcomes may be made up, and just after the horizon a label is likely fresh.
        if is_rehearsal:
            is_early = is_sure and list_agrees
        else:
            is_early = is_sure or (may_be_late and list_agrees)
        if is_early:
            raise _another_period(EARLY, name, left=at_most.estimate, forecast=forecast)

    if may_be_late and _hazard(at_least.estimate) > _MOST_RATIO * _hazard(forecast):
        without_offers = _mean(listed["churn_probability"])
        left = _mean(listed["churned"].fill_null(False))
        if at_least.low > forecast or _hazard(left) > _MOST_RATIO * _hazard(without_offers):
            raise _another_period(LATE, name, left=at_least.estimate, forecast=forecast)


def _mean(column: pl.Series) -> float:
    return float(column.to_numpy().mean())


def _hazard(churn: float) -> float:
    """Unlike the share who left, it grows in proportion to the time."""
    return -math.log1p(-min(churn, 0.999))


def _another_period(code: str, name: str, left: float, forecast: float) -> InputError:
    when = "before" if code == EARLY else "long after"
    return InputError(
        f"The outcomes have no dates, and seem to have been exported {when} the horizon of {name} "
        f"ended: {left:.1%} of the control group left, where the plan expected {forecast:.1%} "
        "within the horizon.",
        code=code,
        hint=(_NAME_THEIR_DAY, _USE_DATES),
    )


def misdated_list(name: str, period: Period, day: datetime.date) -> InputError:
    return InputError(
        f"The outcomes go up to {day}, so they are no later than {name}, which is dated "
        f"{period.start}. The listed customers' dates of leaving also span more time than its "
        "horizon, so nothing shows which of them belong to the campaign.",
        code=LATE,
        hint=(_DATE_THE_LIST, "Otherwise, pass a later export."),
    )
