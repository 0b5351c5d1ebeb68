"""Type the columns of an export's terms, other than those of money."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, fold, listing, words
from eprofits.data._calendar import days, is_placeholder
from eprofits.data._labels import NO
from eprofits.data.billing._billing import FLAGS, KEYS, STATUSES, Billing, Shape
from eprofits.data.billing._statuses import STATUS, Status, meaning
from eprofits.io._dates import as_dates, holds_unix_times, without_times

_LONGEST_CONTRACT = 240  # months
_FAILED_PAYMENT = (
    r"payments? (?:fail|issue|problem|declin|disput)|failed (?:payment|charge|card)|non ?payment"
    r"|not paid|unpaid|no card|card (?:declin|expir|fail)|expired card|dunning|involuntary"
    r"|delinquen|insufficient funds|past due|billing (?:fail|error)"
)
_ONE_OFF = (
    r"\b(?:one ?(?:time|off)|non ?recurring|set ?up|onboarding|implementation|installation"
    r"|activation fee|late fee|shipping|ad ?hoc|overage)\b|^(?:sales )?tax$|^vat$"
)
_PLAN_STATUSES = {
    Status.GONE: r"^(?:churn(?:ed)?|cancel(?:l?ed|l?ation)?|ended|terminated|expired|none)$",
    Status.PAUSED: r"^paused?$",
    Status.TRIAL: r"\btrial\b",
    Status.NEVER_PAID: r"^free(?:mium| plan| tier)?$",
}


def by_level(cells: pl.Series, read: Callable[[Any], Any], dtype: Any) -> pl.Series:
    """Read each distinct cell once. An empty cell stays empty."""
    levels = cells.drop_nulls().unique()
    if levels.is_empty():
        return pl.repeat(None, len(cells), dtype=dtype, eager=True)
    readings = pl.Series([read(level) for level in levels], dtype=dtype)
    return cells.replace_strict(levels, readings, default=None, return_dtype=dtype)


def read_terms(
    source: pl.DataFrame, billing: Billing, dates: Mapping[str, pl.Series], day_first: bool | None
) -> dict[str, pl.Series]:
    """A column for each term that the export has. ``dates`` are those of the dated terms."""
    cells = {term: source[name] for term, name in billing.columns.items()}
    terms = {term: _without_placeholders(column) for term, column in dates.items()}
    for term in cells.keys() & KEYS:
        terms[term] = cells[term].hash().set(cells[term].is_null(), None)
    for term in cells.keys() & FLAGS:
        terms[term] = by_level(cells[term], _is_set, pl.Boolean).fill_null(False)
    for term in cells.keys() & STATUSES:
        terms[term] = _read_statuses(cells[term], billing, term)
    if "version" in cells:
        terms |= _read_versions(cells["version"], day_first)
    if "contract_months" in cells:
        months = cells["contract_months"].cast(pl.Float64, strict=False)
        terms["contract_months"] = months.set(~months.is_between(1, _LONGEST_CONTRACT), None)
    if "plan" in cells:
        terms["plan_status"] = by_level(cells["plan"], plan_status, STATUS)
    if "kind" in cells:
        terms["is_one_off"] = _matches(cells["kind"], _ONE_OFF).fill_null(False)
    if "reason" in cells:
        terms["failed_payment"] = _matches(cells["reason"], _FAILED_PAYMENT)
    if "scheduled_action" in cells and "scheduled_end" in terms:
        is_cancellation = _matches(cells["scheduled_action"], "cancel").fill_null(False)
        terms["scheduled_end"] = terms["scheduled_end"].set(~is_cancellation, None)
    return terms


def plan_status(plan: object) -> Status | None:
    """What a plan's name says, if it is a plan such as 'trial' or 'churn'."""
    for status, pattern in _PLAN_STATUSES.items():
        if re.search(pattern, words(str(plan))):
            return status
    return None


def _is_set(cell: object) -> bool:
    """Stripe marks a pause by saying what becomes of the invoices, so any other word is a yes."""
    return fold(cell) not in NO | {"none", "null", "nan", "n/a", "na", "-", "{}"}


def _matches(cells: pl.Series, pattern: str) -> pl.Series:
    return by_level(cells, lambda cell: bool(re.search(pattern, words(str(cell)))), pl.Boolean)


def _without_placeholders(column: pl.Series) -> pl.Series:
    day = pl.lit(column)
    return pl.select(pl.when(~is_placeholder(day)).then(day)).to_series()


def _read_statuses(cells: pl.Series, billing: Billing, term: str) -> pl.Series:
    of_charge = billing.shape.is_charges and term == "status"
    statuses = by_level(cells, lambda cell: meaning(cell, billing.statuses, of_charge), STATUS)
    if billing.shape.is_charges:  # no date can stand in for the status of a charge
        require_known_statuses(cells.filter(statuses.is_null()), "")
    return statuses


def require_known_statuses(unknown: pl.Series, which_rows: str) -> None:
    """Ask about the cells of a status column whose rows would otherwise count as paid."""
    unknown = unknown.drop_nulls()
    if unknown.is_empty():
        return
    levels = unknown.unique().sort()
    diagnostics.ask(
        "unknown-statuses",
        f"{unknown.name!r} is {listing(levels, 8)} in {counted(len(unknown), 'row')}{which_rows}. "
        "They would count as paying customers, and could be contacted.",
        (
            f"Say what each means with `billing=`, as {f'statuses.{levels[0]}=never_paid'!r}. The "
            f"meanings are {', '.join(Status)}.",
            "If the column is no status of billing, give 'status=' there.",
        ),
    )


def _read_versions(cells: pl.Series, day_first: bool | None) -> dict[str, pl.Series]:
    """The "version" puts rows in order. It is a counter, or a time that gives a "version_day"."""
    if cells.dtype.is_numeric() and not holds_unix_times(cells):
        return {"version": cells.cast(pl.Float64)}
    (dates,), _ = as_dates([without_times(cells)], None, usual=day_first)
    moments = cells
    if cells.dtype == pl.String:
        (moments,), _ = as_dates([cells], None, usual=day_first)
    return {"version": moments.to_physical().cast(pl.Float64), "version_day": days(dates)}


def status_of_rows(shape: Shape) -> pl.Expr:
    """A row's own status, unless its flag or its plan says that it is no paid subscription."""
    costs_nothing = pl.col("price").fill_null(0) <= 0
    by_plan = pl.col("plan_status")
    if shape is not Shape.PLAN_CHANGES:  # a plan such as 'Pro with trial' is paid for later
        by_plan = pl.when(costs_nothing).then(by_plan)
    else:
        by_plan = pl.when(costs_nothing | (by_plan != Status.TRIAL.value)).then(by_plan)
    # A flag on a row with a price and a trial's end only says how the subscription began.
    is_trial = pl.col("is_trial") & pl.col("trial_end").is_null()
    by_flag = pl.when(is_trial).then(pl.lit(Status.TRIAL.value, STATUS))
    return pl.coalesce(by_flag, by_plan, "status")
