"""Settle a table's roles and count out its unusable rows, in memory or in an engine alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from operator import and_
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits._validation import both_classes
from eprofits.data._customers import CustomerTable, LabelledCustomers, LazyCustomers
from eprofits.data._headers import AMOUNTS, resolve
from eprofits.data._labels import Counts, Labels, churn_values, label_doubts, without_gaps
from eprofits.data._tenure import LEFT, Dates, by_day
from eprofits.data.infer import _data_checks, _unit_checks
from eprofits.data.infer._billing_period import revenue_unit
from eprofits.data.infer._feature_screening import FEW_LEVELS, GLANCE, levels_at_a_glance
from eprofits.data.infer._role_resolution import describe, settle, take_units
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics
from eprofits.economics._lazy_payoffs import CHURNED, Tallied
from eprofits.io._dates import holds_dates
from eprofits.io._lazy_frames import (
    as_read,
    count,
    filled,
    grouped,
    kind,
    marks,
    numbers,
    only,
    sampled,
    totals,
)
from eprofits.io._lazy_type_inference import with_numbers
from eprofits.io._source import Table
from eprofits.settings._groups import Columns

_Y = nw.col(CHURNED)
_SET_FIRST_DAY = (
    " Set `as_of=` to the first day of the window, which is the period that the label covers."
)


class _Rows(NamedTuple):
    whole: Any  # typed, and with CHURNED
    usable: nw.Expr
    clean: Any  # the usable rows
    sample: Any  # of those


def prepare(table: Table, settings: Columns, scores: Sequence[str] = ()) -> LabelledCustomers:
    """``scores`` are columns that are never guessed to have another role."""
    with diagnostics.revising_errors(lambda error: error.with_hint(*table.chosen)):
        return _prepare(table, settings, scores)


def _prepare(table: Table, settings: Columns, scores: Sequence[str]) -> LabelledCustomers:
    economics, roles, dates = settle(table.frame, settings, scores)
    take_units(economics, roles, table.units)
    times = [name for r, name in roles.items() if r == "time" and holds_dates(table.frame[name])]
    named_unit = economics.revenue_unit
    given = nw.from_native(by_day(table.frame, but=roles.get("time")))
    read, (whole, usable, *_) = _read(given, settings, scores, economics, roles, dates, times)
    rows = marks(whole.to_native(), usable)
    frame = whole.to_native().filter(rows)
    y, frame = frame[CHURNED].to_numpy(), frame.drop(CHURNED)
    odd = [
        *_data_checks.repeats(frame, roles),
        *_unit_checks.billing(frame, roles),
        *_data_checks.unused(economics),
    ]
    if "revenue" in roles and not named_unit:
        odd += _unit_checks.other_period(frame.head(GLANCE), economics._pricing.valuation)
    read = replace(read, warnings=[*table.notes, *read.warnings, *odd])
    return LabelledCustomers(
        **vars(read), frame=frame, y=y, source=table, source_rows=np.flatnonzero(rows)
    )


def stream(frame: Any, settings: Columns, scores: Sequence[str]) -> LazyCustomers:
    schema = frame.collect_schema()
    kinds = {name: pl.Float64 if held.is_numeric() else pl.String for name, held in schema.items()}
    settled = settle(pl.DataFrame(schema=kinds), settings, scores)
    read, rows = _read(frame, settings, scores, *settled)
    read.warnings.extend(_data_checks.unused(read.economics))
    columns = [name for name in rows.clean.collect_schema() if name != CHURNED]
    return LazyCustomers(**vars(read), frame=rows.clean, sample=rows.sample, columns=columns)


def _read(
    frame: Any,
    settings: Columns,
    scores: Sequence[str],
    economics: Economics,
    roles: dict[str, str],
    dates: Dates,
    times: Sequence[str] = (),
) -> tuple[CustomerTable, _Rows]:
    label, said = roles["label"], list[str]()
    named = economics.pos_label if settings.churned is None else settings.churned
    frame, dates = dates.parsed(frame, [*filter(None, [dates.start, dates.end]), *times])
    if label == LEFT:
        frame, dates, said = dates.with_label(frame)
        said.insert(0, dates.label_caution())
    frame, labelled, left, held = _labelled(frame, label, named)
    if "start" in roles:
        frame, dates, counted_to = _with_tenure(frame, dates, roles["tenure"], economics)
        said += counted_to
    if "revenue" in roles:
        economics.revenue_unit, guess = revenue_unit(
            frame, roles["revenue"], economics.revenue_unit
        )
        said += guess
    periods = economics._pricing.valuation.billing_columns if "revenue" in roles else []
    amounts = {roles[role]: role for role in AMOUNTS if role in roles}
    typed = amounts | economics._pricing.numbers | dict.fromkeys(scores, "score")
    frame = with_numbers(frame, typed, settings.decimal)
    # Tenure only draws the retention curve when lifetime values come ready.
    optional = "clv" in roles and "tenure" in roles and not (economics.tenure or dates.start)
    if optional and totals(frame, {0: count(~filled(frame, roles["tenure"]))})[0]:
        del amounts[roles.pop("tenure")]
    needed = [*amounts, *periods, *(roles[role] for role in ("group", "time") if role in roles)]
    if not all(kind(frame, name).is_numeric() for name in amounts):
        complete(frame, needed, {label: labelled})  # refuses an empty column as empty, not as text
    kept = _kept(frame, needed, {label: labelled})
    usable = [*kept.values()][-1]

    name = roles.get("revenue") or roles["clv"]
    money = numbers(frame, name)
    rows = {"usable": usable, "wiped": money.fill_null(0.0) <= 0}
    rows |= {"negative": usable & (money < 0), "zero": usable & (money == 0)}
    rows |= {f"kept{place}": each for place, each in enumerate(kept.values())}
    asked = {key: (each.fill_null(False).cast(nw.Int64), "sum") for key, each in rows.items()}
    if "tenure" in roles:
        asked["longest"] = only(usable, numbers(frame, roles["tenure"])), "max"
    counts = grouped(frame, {"label": as_read(frame, label), "y": _Y}, **asked)
    heads = counts.select("rows", "^kept.*$").sum().row(0)
    said += _losses(kept, heads)
    counts = counts.filter(pl.col("kept0") > 0)
    said += _data_checks.wiped_revenue(name, counts)
    counts = counts.filter(pl.col("usable") > 0)
    values, y = counts["label"].alias(label), counts["y"].to_numpy()
    both_classes(y, f"The label {label!r}")
    size, negative, zero = (int(counts[key].sum()) for key in ("usable", "negative", "zero"))
    said += _data_checks.money_signs(name, size, negative, zero)
    clean = frame if size == heads[0] else frame.filter(usable)  # every pass would repeat a filter
    churners = int(counts.filter("y")["usable"].sum())
    ids = {roles.get("id")} - {None, *needed, *typed, *economics._pricing.columns}
    sample = sampled(clean, size, min(churners, size - churners), [*map(str, ids)])
    shape = _unit_checks.Shape.of(sample, _Y, roles)
    if "tenure" in roles:  # a sample may miss the longest
        shape = replace(shape, longest=counts["longest"].to_numpy().max())
    if label != LEFT:
        said += label_doubts(label, held, left, named, shape.churners_stayed_longer)
    said += _unit_checks.units(shape, roles, economics)
    choices = describe(values, roles, [each for each in left if each in values], economics, dates)
    labels = Labels.of(held, left)
    read = CustomerTable(size, churners, roles, labels, named, economics, dates, choices, said)
    return read, _Rows(frame, usable, clean, sample)


def _with_tenure(
    frame: Any, dates: Dates, name: str, economics: Economics, **said: str
) -> tuple[Any, Dates, list[str]]:
    if economics._pricing.valuation.window is None:
        return dates.with_tenure(frame, _Y, name, **said)
    # A tenure that stopped within the window would give the label away.
    return dates.with_tenure_on_the_day(frame, name, **{"remedy": _SET_FIRST_DAY} | said)


def _labelled(frame: Any, name: str, churned: object) -> tuple[Any, nw.Expr, list[Any], Counts]:
    """The frame with ``CHURNED``, the rows that have a label, a churner's values, and all."""
    if isinstance(frame, nw.LazyFrame):
        if not (levels := levels_at_a_glance(frame, [name])[name]):
            raise InputError("The table has no rows.")
        if levels > FEW_LEVELS:
            raise InputError(
                f"{name!r} has too many values for a label, which only says whether a customer "
                "left. Name another column with `label=`."
            )
    label = as_read(frame, name)
    found = grouped(frame.filter(filled(frame, name)), {CHURNED: label})
    found = found.filter(without_gaps(found[CHURNED], churned).is_not_null())
    values = {value: int(rows) for value, rows in found.iter_rows()}
    _left_out(name, 0, len(values))
    left = churn_values(name, values, churned)
    if name == LEFT and len(values) == 1:
        raise InputError(
            f"By the end dates, {'every' if left else 'no'} customer has left. Check `end=` and "
            "`as_of=`, or name a column that says who churned with `label=`."
        )
    both_classes(np.array([each in left for each in values]), f"The label {name!r}")
    marked = frame.with_columns(label.is_in(left).fill_null(False).alias(CHURNED))
    return marked, label.is_in(list(values)).fill_null(False), left, values


def complete(
    frame: Any, needed: Sequence[str], first: Mapping[str, nw.Expr] = {}
) -> tuple[nw.Expr, list[str]]:
    """The rows that have every needed value, and what to say of the others."""
    kept = _kept(frame, needed, first)
    found = totals(frame, {0: nw.len()} | {name: count(rows) for name, rows in kept.items()})
    return [*kept.values()][-1], _losses(kept, found.values())


def _kept(frame: Any, needed: Sequence[str], first: Mapping[str, nw.Expr]) -> dict[str, nw.Expr]:
    """For each column in turn, the rows that have a value in it and in all before it."""
    tests = {**{name: filled(frame, name) for name in (*first, *needed)}, **first}
    return dict(zip(tests, accumulate(tests.values(), and_), strict=True))


def _losses(names: Iterable[str], counts: Iterable[float | None]) -> list[str]:
    """``counts`` are of all the rows, and then of those that are kept after each column."""
    steps = zip(names, pairwise(int(each or 0) for each in counts), strict=True)
    return [note for name, (then, now) in steps for note in _left_out(name, then - now, now)]


def _left_out(name: str, missing: int, left: int) -> list[str]:
    if not left:
        raise InputError(
            f"No row is left once the rows with an empty {name!r} are left out. Fill in that "
            "column."
        )
    said = (
        f"Left out {counted(missing, 'row')} where {name!r} is missing (empty or NaN). Fill in "
        "those cells to include them."
    )
    return [said] * bool(missing)


def read_history(
    frame: Any, customers: CustomerTable, decimal: str | None
) -> tuple[pl.DataFrame, list[str]]:
    """Read an earlier table for the retention curve: its rows, or an engine's counts of them."""
    roles, pricing, said = customers.roles, customers.economics._pricing, list[str]()
    label, tenure, covariates = roles["label"], roles["tenure"], pricing.valuation.covariates
    dates = Dates(customers.dates.start, customers.dates.end)
    when = list(filter(None, [dates.start, dates.end]))
    needed, held = (*{label} - {LEFT}, *(when or [tenure]), *covariates), frame.collect_schema()
    frame = frame.select(**{name: nw.col(resolve(name, held)) for name in needed})
    # It may be an earlier export, so the customers' as-of date is not its own.
    frame, dates = dates.parsed(frame, when, customers.dates.date_order)
    if label == LEFT:
        frame, dates, said = dates.with_label(frame, remedy="")
    frame, labelled, *_ = _labelled(frame, label, customers.named_churned)
    if when:
        frame, _, counted_to = _with_tenure(frame, dates, tenure, customers.economics, remedy="")
        said += counted_to
    frame = with_numbers(frame, {tenure: "tenure"}, decimal)
    usable, missing = complete(frame, [tenure], {label: labelled})
    if isinstance(frame := frame.filter(usable), nw.LazyFrame):
        return Tallied.of(pricing, frame, {CHURNED: _Y}).labelled(label), said + missing
    frame = frame.select(*dict.fromkeys([tenure, *covariates]), _Y.alias(label))
    return frame.to_native(), said + missing
