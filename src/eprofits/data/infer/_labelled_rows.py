"""Read the rows of a labelled table by its roles: who left, which rows are usable, and the units.

One way serves a table in memory and one that stays in its engine.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import narwhals as nw
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, listing, months_text
from eprofits._validation import both_classes
from eprofits.data._customers import CustomerTable
from eprofits.data._headers import AMOUNTS, records_leaving
from eprofits.data._labelled_table import TableSchema
from eprofits.data._labels import Labels, check_churn_values
from eprofits.data._missing_values import (
    ask_of_missing_values,
    complete_rows,
    is_large_loss,
    report_lost_rows,
    rows_kept_by_column,
)
from eprofits.data._schema import ExportOptions
from eprofits.data._tenure import LEFT
from eprofits.data.infer import _data_checks, _units
from eprofits.data.infer._roles import (
    describe_roles,
    set_amount_columns,
)
from eprofits.economics._economics import Economics, unit_economics, unit_in_force
from eprofits.economics._lazy_payoffs import CHURNED
from eprofits.economics._time_units import TIMES
from eprofits.io._lazy_frames import (
    aggregate_by,
    as_read,
    count,
    dtype_of,
    filled,
    numbers,
    only,
    sample_rows,
    totals,
)
from eprofits.io._lazy_type_inference import with_numbers
from eprofits.settings._groups import Columns


@dataclass(frozen=True)
class _Tally:
    """What one pass over the table shows of its usable rows."""

    rows: int  # with the unusable ones
    size: int
    churners: int
    label_values: pl.Series
    longest_tenure: float | None


@dataclass(frozen=True)
class Reading:
    customers: CustomerTable  # without the warnings, which were given on the way
    frame: Any  # every row, typed, and with CHURNED
    is_usable: nw.Expr
    usable_rows: Any
    sample: Any  # of those


def read_by_roles(
    frame: Any,
    schema: TableSchema,
    economics: Economics,
    settings: Columns,
    scores: Sequence[str],
    other_dates: Sequence[str] = (),
    needs_tenure: bool = True,
) -> Reading:
    """Read the table by its roles, and complete the schema with its values and units."""
    roles = dict(schema.roles)
    label = roles["label"]
    churned = economics.pos_label if settings.churned is None else settings.churned
    if label == LEFT:
        _warn_of_label_from_dates(roles["end"])
    options = ExportOptions(churned=churned, as_of=settings.as_of, date_order=settings.date_order)
    labelled = schema.label_rows(frame, options, other_dates)

    billing_columns = []
    if "revenue" in roles:
        economics.revenue_unit = _units.find_revenue_unit(
            labelled.frame, roles["revenue"], economics.revenue_unit
        )
        billing_columns = unit_economics(economics).value.billing_columns
    number_columns = {roles[role]: role for role in AMOUNTS if role in roles}
    number_columns |= unit_economics(economics).numbers | dict.fromkeys(scores, "score")
    frame = with_numbers(labelled.frame, number_columns, settings.decimal)
    # Tenure only draws the retention curve when lifetime values come ready.
    can_do_without_tenure = "clv" in roles or not needs_tenure
    if can_do_without_tenure and _has_gaps_in_optional_tenure(frame, roles, economics):
        del roles["tenure"]

    amounts = [roles[role] for role in AMOUNTS if role in roles]
    splitting = [roles[role] for role in ("group", "time") if role in roles]
    needed = [*amounts, *billing_columns, *splitting]
    if not all(dtype_of(frame, name).is_numeric() for name in amounts):
        # This refuses an empty column as empty, and not as text.
        complete_rows(frame, needed, {label: labelled.has_label})
    kept = rows_kept_by_column(frame, needed, {label: labelled.has_label})
    is_usable = list(kept.values())[-1]
    essential = schema.essential_columns(needed)
    tally = _tally_and_check(frame, roles, kept, essential, settings.keep)

    # Every later pass would repeat a filter.
    usable_rows = frame if tally.size == tally.rows else frame.filter(is_usable)
    read_later = {*needed, *number_columns, *unit_economics(economics).columns}
    sample = sample_rows(
        usable_rows,
        rows=tally.size,
        rarest=min(tally.churners, tally.size - tally.churners),
        without=[roles["id"]] if "id" in roles and roles["id"] not in read_later else [],
    )
    profile = _units.TenureProfile.measure(sample, nw.col(CHURNED), roles)
    if tally.longest_tenure is not None:  # which a sample may miss
        profile = replace(profile, longest=tally.longest_tenure)
    if label != LEFT:
        check_churn_values(
            label,
            labelled.label_counts,
            labelled.churn_values,
            churned,
            tenure_evidence=profile.label_evidence,
        )
    _units.check_tenure(profile, roles, economics)

    churn_values = [level for level in labelled.churn_values if level in tally.label_values]
    assumed_units = _complete_economics(economics, roles, churn_values)
    schema = replace(
        schema,
        roles=roles,
        labels=Labels.from_values(labelled.label_counts, labelled.churn_values),
        date_order=labelled.dates.date_order,
        as_of=labelled.dates.as_of,
        revenue_unit=economics.revenue_unit if "revenue" in roles else None,
        tenure_unit=economics.tenure_unit if "tenure" in roles else None,
    )
    customers = CustomerTable(
        size=tally.size,
        churners=tally.churners,
        schema=schema,
        named_churned=churned,
        economics=economics,
        choices=_describe(schema, tally.label_values, churn_values, assumed_units),
        warnings=[],
    )
    return Reading(
        customers=customers,
        frame=frame,
        is_usable=is_usable,
        usable_rows=usable_rows,
        sample=sample,
    )


def _warn_of_label_from_dates(end: str) -> None:
    message = f"No label was found, so a customer whose {end!r} has passed counts as a churner."
    if not records_leaving(end):
        message += (
            " That is wrong if the date is only the end of a contract's term, and they renewed."
        )
    diagnostics.warn(
        "label-from-end-date",
        message,
        (
            "If a column says who churned, name it with `label=`.",
            "Read this way, the table shows who left at any time in the past.",
            "To learn who will leave next, run compare on the same file.",
        ),
    )


def _has_gaps_in_optional_tenure(frame: Any, roles: dict[str, str], economics: Economics) -> bool:
    was_asked_for = bool(economics.tenure) or "start" in roles
    if "tenure" not in roles or was_asked_for:
        return False
    return bool(totals(frame, {"gaps": count(~filled(frame, roles["tenure"]))})["gaps"])


def _tally_and_check(
    frame: Any,
    roles: dict[str, str],
    kept: dict[str, nw.Expr],
    essential: Collection[str],
    named_to_keep: Collection[str],
) -> _Tally:
    """Count the rows in one pass, and check what they hold.

    ``kept`` has the rows that are left after each needed column, of which the label is the first.
    """
    label = roles["label"]
    money_column = roles.get("revenue") or roles["clv"]
    money = numbers(frame, money_column)
    is_usable = list(kept.values())[-1]
    kept_by_step = {f"kept{step}": rows for step, rows in enumerate(kept.values())}
    tests = {
        "usable": is_usable,
        "wiped": money.fill_null(0.0) <= 0,
        "negative": is_usable & (money < 0),
        "zero": is_usable & (money == 0),
        **kept_by_step,
    }
    aggregates = {key: (rows.fill_null(False).cast(nw.Int64), "sum") for key, rows in tests.items()}
    if "tenure" in roles:
        aggregates["longest"] = (only(is_usable, numbers(frame, roles["tenure"])), "max")
    keys = {"label": as_read(frame, label), "churned": nw.col(CHURNED)}
    counts = aggregate_by(frame, keys, **aggregates)

    sizes = counts.select("rows", *kept_by_step).sum().row(0)
    labelled = counts.filter(pl.col("kept0") > 0)
    if sizes[-1]:  # an empty column is refused as such
        _data_checks.check_wiped_revenue(money_column, labelled, named_to_keep)
    report_lost_rows(kept, sizes, essential)
    churners = counts.filter("churned").select(*kept_by_step).sum().row(0)
    for name, (before, after) in zip(list(kept)[1:], pairwise(map(int, churners)), strict=True):
        # Leaving out churners alone would make churn look rare.
        if name in essential and is_large_loss(before - after, before):
            ask_of_missing_values(name, before - after, counted(before, "churner"))
    usable = counts.filter(pl.col("usable") > 0)
    both_classes(usable["churned"].to_numpy(), f"The label {label!r}")
    size = int(usable["usable"].sum())
    _data_checks.check_signs(
        money_column, size, negative=int(usable["negative"].sum()), zero=int(usable["zero"].sum())
    )
    return _Tally(
        rows=int(sizes[0]),
        size=size,
        churners=int(usable.filter("churned")["usable"].sum()),
        label_values=usable["label"],
        longest_tenure=usable["longest"].to_numpy().max() if "tenure" in roles else None,
    )


def _complete_economics(
    economics: Economics, roles: dict[str, str], churn_values: list[Any]
) -> list[str]:
    """Fill in the columns and units, in place. Return the roles whose unit had to be assumed."""
    # Scorers made from the result then take the table's own labels.
    economics.pos_label = None
    if len(churn_values) == 1 and isinstance(churn_values[0], str) and churn_values[0] != "True":
        economics.pos_label = churn_values[0]
    set_amount_columns(economics, roles)
    assumed: list[str] = []
    for role in ("tenure", "revenue"):
        if role in roles:
            if not _units.stated_unit(economics, role, roles[role]):
                assumed.append(role)
            economics.set_params(**{f"{role}_unit": unit_in_force(economics, f"{role}_unit")})
    return assumed


def _describe(
    schema: TableSchema, label_values: pl.Series, churn_values: list[Any], assumed_units: list[str]
) -> list[str]:
    """Say how each role is read."""
    roles = schema.roles
    if roles["label"] == LEFT:
        label = (
            f", which counts a customer as having left if their {roles['end']!r} is on or before "
            f"{schema.as_of}"
        )
    else:
        others = [level for level in label_values.unique().sort() if level not in churn_values]
        label = (
            f", where {listing(churn_values)} marks a customer who left and {listing(others)} one "
            "who stayed"
        )
    if schema.window:
        label += f", over a window of {months_text(schema.window)}"

    details = {
        "label": label,
        "tenure": f", in {schema.tenure_unit}",
        "group": ", whose rows are never split between training and testing",
        "revenue": f", per {schema.revenue_unit}",
    }
    for role in assumed_units:
        details[role] += " (assumed, as the header names no unit)"
    if schema.billing_columns:
        parts = str(schema.revenue_unit).split(TIMES)
        details["revenue"] = f", for the billing period {' times '.join(map(repr, parts))}"
    if "start" in roles:
        until = "the end date or, for current customers, to"
        if schema.window:
            until = "the window's first day,"
        details["tenure"] += f", counted from the start to {until} {schema.as_of}"
    return describe_roles(schema, details)
