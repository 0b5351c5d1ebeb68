"""What a row of a dated table stands for, and whether it is of a subscription business at all."""

import re
from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from eprofits._text import fold, words
from eprofits.data._calendar import days
from eprofits.data._headers import looks_like_id, names_a_customer, role_candidates
from eprofits.data._identifiers import FEW_LEVELS, LEAST_DISTINCT
from eprofits.data._ids import id_columns
from eprofits.data._labels import NO, YES
from eprofits.data.billing._billing import Shape
from eprofits.data.billing._cells import by_level, plan_status
from eprofits.data.billing._payments import cycle_of_gap
from eprofits.data.billing._periods import following
from eprofits.data.billing._statuses import Status, meaning
from eprofits.data.infer._term_headers import date_columns, term_candidates
from eprofits.diagnostics import InputError
from eprofits.economics._time_units import months_in_name, unit_in_header
from eprofits.io._dates import as_months_or_dates, without_times

_CUSTOMERS = 2000  # whose rows are looked at
_FEW_GAPS = 20
_OF_A_SHOP = r"\b(?:orders?|sku|stock code|basket|cart|shipping|ship)\b"


def guess_shape(frame: pl.DataFrame, named: Mapping[str, str]) -> tuple[Shape, dict[str, str]]:
    """Return the shape, and the roles that showed it. ``named`` has those that are known."""
    customer = named.get("id") or next(iter(customer_columns(frame)), None)
    sample = frame if customer is None else _some_customers(frame, customer)
    amount = named.get("revenue") or amount_column(sample)
    states_unit = amount is not None and bool(unit_in_header("revenue_unit", amount))

    period = None if "snapshot" in named else _service_period(sample, named, customer)
    if period and not states_unit:
        return Shape.INVOICES, period
    if customer is None:
        return (Shape.SNAPSHOTS if "snapshot" in named else Shape.SUBSCRIPTIONS), {}

    has_end = "end" in named or bool(date_columns("end", sample))
    date = named.get("snapshot") or _date_of_rows(sample, named, customer, has_end)
    if date is None:
        _refuse_single_orders(frame, customer, has_end)
        return Shape.SUBSCRIPTIONS, {}
    rows = _gaps(sample, customer, date, amount)
    is_charge_date = bool(role_candidates("charge_date", [date]))
    may_be_snapshot = "snapshot" in named or bool(role_candidates("snapshot", [date]))
    may_be_changes = not is_charge_date and "snapshot" not in named and not has_end
    if may_be_changes and _are_changes_of_plan(sample, rows, may_be_snapshot, date):
        return Shape.PLAN_CHANGES, {"start": date}
    _refuse_orders(rows, date)
    if "snapshot" in named or (may_be_snapshot and not _are_payments(sample, rows, date, amount)):
        return Shape.SNAPSHOTS, {"snapshot": date}
    return Shape.PAYMENTS, {"start": date}


def customer_columns(frame: pl.DataFrame) -> list[str]:
    """Those by which to follow a customer from one date to the next, the likeliest first."""
    kinds = [values.name for values in frame if _is_surely_a_category(values)]
    return id_columns(frame.drop(kinds)) or role_candidates("email", frame.columns)


def may_be_a_category(values: pl.Series, most_rows_each: float) -> bool:
    """A bare header such as 'contract' or 'member' may stand over kinds, as 'Yearly' or 'Gold'."""
    if not names_a_customer(values.name):
        return False
    kinds = values.drop_nulls().n_unique()
    return kinds <= FEW_LEVELS and values.count() > most_rows_each * kinds


def _is_surely_a_category(values: pl.Series) -> bool:
    """It says only yes and no, or names periods."""
    if not may_be_a_category(values, most_rows_each=1 / LEAST_DISTINCT):
        return False
    kinds = {fold(kind) for kind in values.drop_nulls().unique()}
    return kinds <= YES | NO or all(not kind.isdigit() and months_in_name(kind) for kind in kinds)


def amount_column(frame: pl.DataFrame) -> str | None:
    """The likeliest column of money, by its header."""
    for role in ("revenue", "amount", "charge"):
        names = role_candidates(role, frame.columns)
        if names:
            return names[0]
    return None


def _some_customers(frame: pl.DataFrame, customer: str) -> pl.DataFrame:
    """All the rows of some customers, who do not depend on the order of the rows."""
    if len(frame) <= 50 * _CUSTOMERS:
        return frame
    return frame.filter(frame[customer].hash() % (len(frame) // (25 * _CUSTOMERS)) == 0)


def _service_period(
    frame: pl.DataFrame, named: Mapping[str, str], customer: str | None
) -> dict[str, str] | None:
    """The columns of the days that each invoice is for, if the rows are invoices."""
    starts = [named["start"]] if "start" in named else date_columns("service_start", frame)
    ends = [named["end"]] if "end" in named else date_columns("service_end", frame)
    is_of_invoices = bool(role_candidates("invoice", frame.columns))
    if is_of_invoices:
        starts = starts or date_columns("start", frame)
        ends = ends or date_columns("end", frame)
    if not starts or not ends:
        return None
    start = starts[0]
    end = ends[0]
    if not is_of_invoices:
        is_named_so = role_candidates("service_start", [start])
        if not is_named_so or frame[end].null_count() > frame[start].null_count():
            return None
    if frame[end].null_count() - frame[start].null_count() > 0.1 * len(frame):
        return None
    # Beside a start of its own, a period that each subscription has once is its current one.
    others = [name for name in frame.columns if name != start]
    if customer and not is_of_invoices:
        periods = frame.n_unique([customer, start])
        for other in date_columns("start", frame[others]):
            if periods <= 1.2 * frame.n_unique([customer, other]):
                return None
    return {"start": start, "end": end}


def _date_of_rows(
    frame: pl.DataFrame, named: Mapping[str, str], customer: str, has_end: bool
) -> str | None:
    """The column in which customers come back with other dates, unless those are subscriptions'."""
    starts = [named["start"]] if "start" in named else date_columns("start", frame)
    charge_dates = date_columns("charge_date", frame)
    if "start" in named and not has_end:
        charge_dates = []
    for name in [*charge_dates, *role_candidates("snapshot", frame.columns)]:
        # Where a start changes as often, the rows are a customer's subscriptions.
        rivals = [start for start in starts if start != name and (has_end or not charge_dates)]
        counts = [frame.n_unique([customer, start]) for start in rivals]
        to_exceed = 1.2 * max([frame[customer].n_unique(), *counts])
        if frame.n_unique([customer, name]) > to_exceed and _days(frame[name][:1000]) is not None:
            return name
    if has_end:
        return None
    for name in [*starts, *date_columns("change_date", frame)]:
        if frame.n_unique([customer, name]) > 1.05 * frame[customer].n_unique():
            return name
    return None


def _days(cells: pl.Series) -> pl.Series | None:
    with suppress(InputError):
        (dates,), _ = as_months_or_dates([without_times(cells)], None, usual=True)
        return days(dates)
    return None


def _gaps(frame: pl.DataFrame, customer: str, date: str, amount: str | None) -> pl.DataFrame:
    """Each "day" on which a customer has rows, with their "amount" and the "gap" to the next."""
    statuses = term_candidates("status", frame.columns, Shape.PAYMENTS)
    for name in statuses[:1]:  # a failed attempt is no part of the rhythm
        readings = by_level(frame[name], lambda cell: meaning(cell, {}, True), pl.String)
        frame = frame.filter((readings != Status.PAST_DUE).fill_null(True))
    subscriptions = term_candidates("subscription", frame.columns, Shape.PAYMENTS)
    day = _days(frame[date])
    has_numbers = amount is not None and frame[amount].dtype.is_numeric()
    rows = frame.select(
        key=pl.struct(list(dict.fromkeys([customer, *subscriptions[:1]]))).hash(),
        customer=pl.col(customer).hash(),
        day=pl.lit(None, pl.Int32) if day is None else day,
        amount=pl.col(str(amount)).cast(pl.Float64) if has_numbers else pl.lit(None, pl.Float64),
    )
    if rows["key"].is_unique().all():  # each row has an id of its own
        rows = rows.with_columns(key="customer")
    rows = rows.drop_nulls("day").group_by("key", "day").agg(pl.col("amount").sum())
    rows = rows.sort("key", "day")
    change = (following(pl.col("amount")) - pl.col("amount")).abs()
    return rows.with_columns(
        gap=following(pl.col("day")) - pl.col("day"),
        keeps_amount=change <= 0.15 * pl.col("amount").abs(),
    )


def _are_changes_of_plan(
    frame: pl.DataFrame, rows: pl.DataFrame, may_be_snapshot: bool, date: str
) -> bool:
    """Each row has another price than the one before, and some mark a departure."""
    steps = rows.drop_nulls("gap")
    if steps.is_empty() or (may_be_snapshot and _dates_are_shared(rows)):
        return False
    if steps["keeps_amount"].sum() > 0.6 * len(steps) and (rows["amount"] > 0).any():
        return False
    plans = term_candidates("plan", frame.columns, Shape.PLAN_CHANGES)
    marks = [plan_status(level) for name in plans for level in frame[name].unique().head(200)]
    for name in term_candidates("status", frame.columns, Shape.PLAN_CHANGES):
        marks += [meaning(level, {}, of_charge=False) for level in frame[name].unique().head(200)]
    if any(re.search(_OF_A_SHOP, words(name)) for name in frame.columns):
        return False
    last_amounts = rows.filter(pl.col("gap").is_null(), ~pl.col("key").is_first_distinct())[
        "amount"
    ]
    falls_to_zero = (last_amounts == 0).sum() > 0.1 * len(last_amounts) and (
        rows["amount"] > 0
    ).any()
    starts_plans = bool(plans) and bool(re.search("start|effective|change", words(date)))
    return Status.GONE in marks or bool(falls_to_zero) or starts_plans


def _dates_are_shared(rows: pl.DataFrame) -> bool:
    """Whether most customers are there on each date, as in snapshots of any frequency."""
    place = rows["day"].rank("dense")
    steps = rows.with_columns(place=place).select(following(pl.col("place")) - pl.col("place"))
    next_dates = steps.to_series().drop_nulls()
    return (next_dates == 1).sum() > 0.5 * len(next_dates)


def _are_payments(frame: pl.DataFrame, rows: pl.DataFrame, date: str, amount: str | None) -> bool:
    """Under a header such as 'date', rows may be payments as well as snapshots."""
    if amount is None or unit_in_header("revenue_unit", amount) or words(date) != "date":
        return False
    is_a_charge = bool(role_candidates("amount", [amount]) or role_candidates("charge", [amount]))
    if not _dates_are_shared(rows):
        return True
    measures = [
        values.name
        for values in frame
        if values.dtype.is_numeric() and values.name != amount and not looks_like_id(values.name)
    ]
    is_monthly = (rows["gap"] > 20).sum() > 0.5 * rows["gap"].count()
    return is_a_charge and is_monthly and not measures


def _refuse_orders(rows: pl.DataFrame, date: str) -> None:
    steps = rows.with_columns(place=pl.col("day").rank("dense"))
    is_next_date = (following(pl.col("place")) - pl.col("place") == 1) & _dates_are_shared(rows)
    is_regular = cycle_of_gap(pl.col("gap")).is_not_null() | is_next_date
    # Two subscriptions of one customer are each regular, though together they are not.
    at_one_price = rows.with_columns(key=pl.struct("key", "amount").hash()).sort("key", "day")
    own_gap = following(pl.col("day")) - pl.col("day")
    regular_at_one_price = at_one_price.select(cycle_of_gap(own_gap).count()).item()
    steps = steps.with_columns(is_regular=is_regular).drop_nulls("gap")
    if len(steps) < _FEW_GAPS:
        return
    regular = max(int(steps["is_regular"].sum()), regular_at_one_price) / len(steps)
    steady = steps["keeps_amount"].sum() / len(steps)
    # A month's total of orders is there in most months, but is never the same.
    skips_months = (steps["gap"] > 45).sum() > 0.15 * len(steps) and (steps["gap"] < 45).any()
    if regular >= 0.6 and not (skips_months and steady < 0.4):
        return
    raise _orders_error(
        f"Only {regular:.0%} of the gaps between a customer's dates in {date!r} are a billing "
        f"period such as a month, and {steady:.0%} of the amounts are about the same as the one "
        "before."
    )


def _refuse_single_orders(frame: pl.DataFrame, customer: str, has_end: bool) -> None:
    """Where hardly anyone comes back, only the headers show what the rows are."""
    dates = [name for name in date_columns("charge_date", frame) if "order" in words(name)]
    if dates and not has_end and not date_columns("start", frame):
        raise _orders_error(f"Hardly any {customer!r} comes back with another {dates[0]!r}.")


def _orders_error(evidence: str) -> InputError:
    return InputError(
        f"These rows look like a shop's orders, and not like subscriptions. {evidence} A shop's "
        "customers never cancel, so nothing says who has left, and eprofits cannot plan for them.",
        code="orders-not-subscriptions",
        hint="If the rows are payments for subscriptions, give 'shape=payments' in `billing=`.",
    )
