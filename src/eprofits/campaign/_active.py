"""Next month's customers, read the way that the run read its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._inputs import Bools, InputError, fold
from eprofits.campaign import _drift
from eprofits.campaign._columns import COLUMNS
from eprofits.campaign._spelling import Active, Export
from eprofits.campaign._today import of_history
from eprofits.history._recipe import LABEL
from eprofits.io._engines import marks
from eprofits.io._recoding import with_numbers
from eprofits.io._sources import read_cells
from eprofits.models._encoding import Features
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._groups import File
from eprofits.settings._history import Records
from eprofits.settings._option import values
from eprofits.study.storage._saved_run import Run
from eprofits.tables._ids import require_unique
from eprofits.tables._labels import marked
from eprofits.tables._preparing import complete
from eprofits.tables._roles import candidates, resolve, same_header
from eprofits.tables._tenure import LEFT, Dates, by_day

ROW = "row"


def read_active(
    run: Run,
    numbers: dict[str, str],
    others: Sequence[str],
    settings: PlanSettings,
    warn: Callable[..., None],
    looking_back: bool = False,
) -> Active:
    """``numbers`` are the columns that no row may lack, with their roles."""
    features = run.model.features if run.model else Features([], {})
    needed = list(dict.fromkeys([*numbers, *features.names, *others]))
    export = Export.of(read_cells(settings.customers, **values(settings, File)), settings.id)
    carried = export.carried(settings.carry, [*needed, *run.learnt.columns])
    if run.forecaster:
        active = of_history(run, export, needed, carried, numbers, settings, warn, looking_back)
    else:
        active = _of_table(run, export, needed, carried, numbers, settings, warn, looking_back)
    if fold(active.ids.name) in COLUMNS:
        raise InputError(
            f"The contact list that plan writes has its own column {active.ids.name!r}, so your id "
            "column cannot have that name. Rename it in the customers' file."
        )
    carried = [name for name in carried if not same_header(name, [active.ids.name])]
    active = replace(active, shifts=_drift.shifts(active, run, features, warn), carried=carried)
    if moved := [f"{name!r} ({active.shifts[name]:.2f})" for name in _drift.moved(active)]:
        warn(
            f"{_drift.HAVE_MOVED}, so the forecast may be less accurate: {', '.join(moved)}. Each "
            f"number is a population stability index, where 0 is no change and over {_drift.MOVED} "
            "is a large one. Check that the columns still have the same units and meaning. If they "
            "do, run compare again on newer data."
        )
    warn(*_drift.new_to_the_curve(active, run, others))
    return active


def _of_table(
    run: Run,
    export: Export,
    needed: list[str],
    carried: list[str],
    numbers: dict[str, str],
    settings: PlanSettings,
    warn: Callable[..., None],
    looking_back: bool,
) -> Active:
    if given := [name for name in values(settings, Records) if getattr(settings, name) is not None]:
        raise InputError(
            "This run learnt from a labelled table and not from a dated history, so it has no use "
            f"for `{given[0]}=`. Leave that option out, or run compare again with it."
        )
    if start := run.dates.start:
        needed = [start, *(name for name in needed if name != run.roles["tenure"])]
    text = run.text - numbers.keys() | {*carried} - {*needed}
    table, frame = export.read([*needed, *carried], text, run.roles.get("id"))
    id, frame = export.id(run.roles.get("id")), by_day(frame, but=run.roles.get("time"))
    warn(*table.notes)
    if start:
        dates = Dates(start, None, settings.as_of, settings.date_order)
        dated, dates = dates.parsed(nw.from_native(frame), [start], run.dates.date_order)
        dated, _, said = dates.with_tenure_on_the_day(dated, run.roles["tenure"], run.dates.as_of)
        frame = dated.to_native()
        warn(*said)
    if id is None:
        warn(
            "No column looks like a customer id, so the list identifies customers by their place "
            f"in the file, counted from 1, in a column {ROW!r}. Name the id column with `id=`."
        )
    ids = pl.Series(ROW, np.arange(len(frame)) + 1) if id is None else table.frame[id]
    require_unique(ids, "the customers")

    left, label = _left(table.frame, run, settings, warn)
    if left.all():
        raise InputError(
            "Every customer in the file has churned already, so there is nobody to contact. Pass a "
            "file of current customers."
        )
    frame = with_numbers(nw.from_native(frame), numbers).to_native()
    staying, usable = frame.with_columns(ids).filter(~left), ~left
    periods = run.economics._pricing.valuation.billing_columns
    filled, notes = complete(nw.from_native(staying), [ids.name, *numbers, *periods])
    usable[~left] = marks(staying, filled)
    warn(*notes)
    rows = frame.filter(usable), ids.filter(usable), table.positions[usable]
    active = Active(*rows, ids.drop_nulls(), int(left.sum()), label)
    # Without a window, a churner's tenure ends on the day they left, and not on the as-of day.
    if looking_back and left.any() and (not start or run.economics._period):
        whole = frame.with_columns(ids, pl.Series(LABEL, left))
        known = marks(whole, complete(nw.from_native(whole), [*numbers, *periods])[0])
        return replace(active, past=[active.of(whole.filter(known), table.positions[known])])
    warn(*_drift.learnt_from(active, run))
    return active


def _left(
    frame: pl.DataFrame, run: Run, settings: PlanSettings, warn: Callable[..., None]
) -> tuple[Bools, str]:
    """Who has churned already, and how that was told."""
    usual = same_header(run.roles["label"], frame.columns)
    new = [name for name in frame.columns if not same_header(name, run.learnt.columns)]
    named = [resolve(settings.label, frame.columns)] if settings.label is not None else []
    if found := named or usual or candidates("label", new):
        # What the run knows of its own label's values says nothing of another column's.
        labels = run.labels if found[0] in usual else run.labels.of_another_column()
        left, doubts = labels.left(frame[found[0]], settings.churned)
        warn(*doubts)
        return left, marked(frame[found[0]], left)
    if run.dates.end and (
        ends := same_header(run.dates.end, frame.columns) or candidates("end", new)
    ):
        start = resolve(str(run.dates.start), frame.columns)
        dates = Dates(start, ends[0], settings.as_of, settings.date_order)
        dated, dates = dates.parsed(nw.from_native(frame), [start, ends[0]], run.dates.date_order)
        dated, dates, _ = dates.with_label(dated, run.dates.as_of)
        return dated[LEFT].to_numpy(), f"Their {ends[0]!r} had passed on {dates.as_of}."
    if run.roles["label"] == LEFT:
        warn(
            f"The run used {run.dates.end!r} to tell who had left. This file has no such column, "
            "so all its customers count as active and may be contacted. Add the column if the file "
            "holds any who have left."
        )
    return np.zeros(len(frame), np.bool_), ""
