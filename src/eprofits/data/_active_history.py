"""The customers who are active on a history's as-of day, read as the run read its own."""

import datetime
from collections.abc import Sequence
from dataclasses import replace

import narwhals as nw
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import NEVER, date_of, day_of, days, month_after, month_name
from eprofits.data._export import ActiveCustomers, Export
from eprofits.data._ids import ID, CustomerIds, require_unique
from eprofits.data._labelled_table import complete
from eprofits.data._schema import NeededColumns, Schema
from eprofits.data.history._history import History, opened
from eprofits.data.history._records import ROW, SubscriptionRecords
from eprofits.data.history._schema import CUTOFF, DURATION, EVENT, LABEL, MONTH, HistorySchema
from eprofits.data.history._snapshots import LOOKBACK
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics
from eprofits.io._dates import as_dates
from eprofits.io._lazy_type_inference import with_numbers
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._commands import HistorySettings

_OPTIONAL = ("end", "label", "group")  # an export of active customers may lack these
_LOOKED_BACK = 6  # cut-offs


def of_history(
    schema: Schema,
    export: Export,
    needed: Sequence[str],
    carried: Sequence[str],
    needs: NeededColumns,
    settings: PlanSettings,
    looking_back: bool,
) -> ActiveCustomers:
    assert schema.history is not None
    recipe = schema.history
    numbers = needs.numbers
    text = ({*needs.levels} | {n for n in needed if schema.columns.get(n) == pl.String}) - {
        *numbers
    }
    counted_already = [CUTOFF, *(name for name in needed if name in recipe.derived)]
    read = _of_prepared if all(map(export.has, counted_already)) else _of_records
    extra = [name for name in carried if name not in needed]
    text |= {*extra} - {name for role, name in recipe.roles.items() if role != "id"}
    since = day_of(datetime.date.fromisoformat(schema.dates.as_of)) if looking_back else NEVER
    active = read(recipe, export, [*needed, *extra], text, settings, since)
    if str(active.as_of) < schema.dates.as_of:
        diagnostics.uncoded(
            f"This file describes the customers as of {active.as_of}, but the run learnt from data "
            f"up to {schema.dates.as_of}. The model already knows which of them left, so its "
            "scores are not a real forecast. Pass the latest export."
        )

    def usable(some: ActiveCustomers) -> ActiveCustomers:
        rows = with_numbers(nw.from_native(some.frame), numbers)
        filled, notes = complete(rows, [active.ids.name, *numbers])
        diagnostics.uncoded(*notes)
        return some.of(rows.filter(filled).to_native())

    today = usable(active)
    with diagnostics.capture():  # these rows are not today's
        past = [usable(each) for each in active.past]
    return replace(today, past=past)


def _of_prepared(
    recipe: HistorySchema,
    export: Export,
    needed: Sequence[str],
    text: set[str],
    settings: PlanSettings,
    since: int,
) -> ActiveCustomers:
    """The last cut-off of a table that prepare wrote."""
    outcomes = [name for name in (LABEL, DURATION, EVENT) if since < NEVER and export.has(name)]
    table, frame = export.read(
        [CUTOFF, *needed, *outcomes], text, id := recipe.roles.get("id", ROW)
    )
    diagnostics.uncoded(*table.notes)
    cutoffs = days(as_dates([frame[CUTOFF]], None)[0][0])
    last = int(cutoffs.drop_nulls().to_numpy().max())
    whole = frame.with_columns(month_after(pl.lit(cutoffs)).alias(MONTH), cutoffs.cast(pl.Date))
    frame = whole.filter(cutoffs == last)
    require_unique(ids := frame[str(export.id(id))], "the last cut-off")
    everyone = table.frame[ids.name].drop_nulls().unique(maintain_order=True)
    active = _active(frame, ids, everyone, last - 1, None)
    if len(outcomes) < 3:
        return active
    earlier = whole.filter(cutoffs > since, pl.col(DURATION) > 0).sort(CUTOFF, maintain_order=True)
    left = pl.col(LABEL, EVENT).cast(pl.String).str.to_lowercase().is_in(["true", "1"])
    parts = earlier.with_columns(left).partition_by(CUTOFF)[-_LOOKED_BACK:]
    return replace(active, past=[active.of(each) for each in parts])


def _of_records(
    recipe: HistorySchema,
    export: Export,
    needed: Sequence[str],
    text: set[str],
    settings: PlanSettings,
    since: int,
) -> ActiveCustomers:
    carried = [name for name in needed if name not in recipe.derived]
    rows = rows_of(recipe, export, [*recipe.changing, *carried], text, settings)
    with opened(rows, settings, True) as history:
        _check_depth(history, needed)
        frame, timeline = pl.concat(history.blocks(history.today, carried)), history.timeline
        cutoffs = history.since(since)[-_LOOKED_BACK:]
        past = [pl.concat(history.blocks(each, carried)) for each in cutoffs.iter_slices(1)]
    if frame.is_empty():
        raise InputError(f"No customer is active on {date_of(timeline.as_of)}. Check `as_of=`.")
    recent = timeline.recent(recipe.horizon)
    active = _active(frame, frame.to_series(), history.ids, timeline.as_of, recent)
    return replace(active, past=[active.of(each) for each in past if len(each)])


def rows_of(
    recipe: HistorySchema,
    export: Export,
    more: Sequence[str],
    text: set[str],
    settings: PlanSettings | HistorySettings,
) -> SubscriptionRecords:
    """A later export, read by a run's recipe. ``more`` are columns besides its roles."""
    named = {role: getattr(settings, role) for role in recipe.roles.keys() & {"label", "snapshot"}}
    renamed = {recipe.roles[role]: name for role, name in named.items() if name}
    roles = {
        role: name
        for role, name in recipe.roles.items()
        if role != "id" and (role not in _OPTIONAL or name in renamed or export.has(name))
    }
    billing = Economics(revenue_unit=recipe.revenue_unit)._pricing.valuation.billing_columns
    columns, usual = [*roles.values(), *billing, *more], recipe.roles.get("id")
    table, source = export.read(columns, text, usual, renamed)
    diagnostics.uncoded(*table.notes)
    roles |= {"id": str(export.id(usual))} if usual or settings.id else {}
    if recipe.shape == "subscriptions" and "end" not in roles:
        diagnostics.uncoded(
            f"The run used {recipe.roles['end']!r} to tell who had left. This file has no such "
            "column, so all its subscriptions count as running. Add the column if any have ended, "
            "or former customers may be contacted."
        )
    grace = recipe.grace if settings.grace is None else settings.grace
    return SubscriptionRecords.of(source, replace(recipe, roles=roles, grace=grace), settings)


def _active(
    frame: pl.DataFrame, ids: pl.Series, everyone: pl.Series, day: int, recent: float | None
) -> ActiveCustomers:
    as_of, left = str(date_of(day)), len(everyone) - len(ids)
    told = f"They were not customers on {as_of}."
    known = CustomerIds(PartitionedFrame.of([everyone.to_frame(ID)]), ids.name)
    return ActiveCustomers(known.rows, known, left, told, as_of=as_of, recent=recent).of(frame)


def _check_depth(history: History, needed: Sequence[str]) -> None:
    """Refuse a file with too few past months, where features would be wrong and not missing."""
    recipe, months = history.recipe, history.timeline.cutoffs["month"]
    if recipe.first_snapshot is not None and months[0] != recipe.first_snapshot:
        raise InputError(
            "The run counted tenure from the monthly snapshot of "
            f"{month_name(recipe.first_snapshot)}, but this file begins in "
            f"{month_name(months[0])}, so its tenures would not match. Pass all the snapshots from "
            f"{month_name(recipe.first_snapshot)} on."
        )
    looks_back = any(name.endswith(" snapshots") for name in set(needed) & set(recipe.derived))
    if looks_back and len(months) <= LOOKBACK:
        raise InputError(
            f"The model looks back over {LOOKBACK + 1} monthly snapshots to see how each customer "
            f"has changed, but this file has {counted(len(months), 'snapshot')}. Add the rows of "
            "the earlier months."
        )
