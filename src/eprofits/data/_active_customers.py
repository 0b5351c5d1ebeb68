"""Next month's customers, read the way that the run read its own."""

from collections.abc import Iterator
from dataclasses import replace

import narwhals as nw
import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import fold
from eprofits.data._active_history import of_history
from eprofits.data._churn_indicators import ChurnIndicators
from eprofits.data._export import POSITION, ActiveCustomers, Export
from eprofits.data._headers import same_header
from eprofits.data._ids import ID, CustomerIds
from eprofits.data._labelled_table import complete
from eprofits.data._schema import NeededColumns, Schema
from eprofits.data._tenure import Dates, by_day
from eprofits.data.history._schema import LABEL
from eprofits.diagnostics import InputError
from eprofits.io._lazy_frames import collected, filled, marks
from eprofits.io._lazy_type_inference import with_numbers
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.io._portions import Portions
from eprofits.io._source import read_raw
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._groups import File
from eprofits.settings._history import Records
from eprofits.settings._option import values

ROW = "row"


def read_active(
    schema: Schema,
    needs: NeededColumns,
    settings: PlanSettings,
    looking_back: bool = False,
) -> ActiveCustomers:
    numbers = needs.numbers
    needed = list(dict.fromkeys([*numbers, *needs.others]))
    source, options = settings.customers, values(settings, File)
    # A customer's rows may be anywhere in a history, and looking back keeps every row.
    large = None if schema.history or looking_back else Portions.of(source, **options)
    export = Export.of(large or read_raw(source, **options), settings.id)
    carried = export.carried(settings.carry, [*needed, *schema.columns], needs.reserved)
    if schema.history:
        active = of_history(schema, export, needed, carried, needs, settings, looking_back)
    else:
        read = _table(schema, export, needed, carried, needs, settings)
        active = _of_table(schema, *read, needs, settings, looking_back)
    if fold(active.ids.name) in needs.reserved:
        raise InputError(
            f"The contact list that plan writes has its own column {active.ids.name!r}, so your id "
            "column cannot have that name. Rename it in the customers' file."
        )
    carried = [name for name in carried if not same_header(name, [active.ids.name])]
    return replace(active, sample=active.sampled(), carried=carried)


def _table(
    schema: Schema,
    export: Export,
    needed: list[str],
    carried: list[str],
    needs: NeededColumns,
    settings: PlanSettings,
) -> tuple[CustomerIds, ChurnIndicators]:
    """Every row of the file, in the one pass over it."""
    if given := [name for name in values(settings, Records) if getattr(settings, name) is not None]:
        raise InputError(
            "This run learnt from a labelled table and not from a dated history, so it has no use "
            f"for `{given[0]}=`. Leave that option out, or run compare again with it."
        )
    if start := schema.dates.start:
        needed = [start, *(name for name in needed if name != schema.roles["tenure"])]
    text = {*needs.levels} - needs.numbers.keys() | {*carried} - {*needed}
    theirs = export.spellings([*needed, *carried], schema.roles.get("id"))
    id, signs = (
        export.id(schema.roles.get("id")),
        ChurnIndicators.of(export.header, schema, settings),
    )
    amounts = {name: role for name, role in needs.numbers.items() if name in theirs}

    def batches() -> Iterator[pl.DataFrame]:
        # Without an id a customer is a place, so a row is empty only if all its cells are.
        done, also = 0, export.header if id is None else [id, *signs.columns]
        for table, frame in export.batches(theirs, text, also):
            diagnostics.uncoded(*table.notes)
            frame = by_day(frame, but=schema.roles.get("time"))
            ids = pl.Series(np.arange(len(frame)) + done + 1) if id is None else table.frame[id]
            own = [ids.alias(ID), *signs.within(table.frame)]
            own += [pl.Series(POSITION, table.positions)] * needs.positions
            frame = frame[[name for name in frame.columns if name in theirs]].with_columns(own)
            yield with_numbers(nw.from_native(frame), amounts).to_native()
            done += len(frame)

    rows = PartitionedFrame.of(batches())
    if start:
        rows = rows.with_columns(_tenure(rows.frame([start]), schema, settings))
    if id is None:
        diagnostics.uncoded(
            "No column looks like a customer id, so the list identifies customers by their place "
            f"in the file, counted from 1, in a column {ROW!r}. Name the id column with `id=`."
        )
    return CustomerIds(rows, ROW if id is None else id), signs


def _tenure(starts: pl.DataFrame, schema: Schema, settings: PlanSettings) -> pl.DataFrame:
    """The start as a date, and the days since."""
    dates, name = (
        Dates(schema.dates.start, None, settings.as_of, settings.date_order),
        schema.roles["tenure"],
    )
    dated, dates = dates.parsed(nw.from_native(starts), starts.columns, schema.dates.date_order)
    dated, _, said = dates.with_tenure_on_the_day(dated.lazy(), name, schema.dates.as_of)
    diagnostics.uncoded(*said)
    return collected(dated.with_columns(nw.col(name).cast(nw.Int64)))


def _of_table(
    schema: Schema,
    everyone: CustomerIds,
    signs: ChurnIndicators,
    needs: NeededColumns,
    settings: PlanSettings,
    looking_back: bool,
) -> ActiveCustomers:
    everyone.require_unique("the customers")
    left, label = signs.left(rows := everyone.rows, schema, settings)
    if left.all():
        raise InputError(
            "Every customer in the file has churned already, so there is nobody to contact. Pass a "
            "file of current customers."
        )
    needed = [*needs.numbers, *needs.billing]
    present = _present(rows, {everyone.name: ID} | {name: name for name in needed})
    test, notes = complete(nw.from_native(present.filter(~left).lazy()), present.columns)
    diagnostics.uncoded(*notes)
    usable = collected(nw.from_native(present.lazy()).select(test)).to_series().to_numpy()
    active = ActiveCustomers(rows.filter(usable & ~left), everyone, int(left.sum()), label)
    # Without a window, a churner's tenure ends on the day they left, and not on the as-of day.
    if looking_back and left.any() and (not schema.dates.start or schema.window):
        known = marks(present, complete(nw.from_native(present), needed)[0])
        whole = rows.with_columns(pl.DataFrame({LABEL: left})).filter(known)
        return replace(active, past=[replace(active, rows=whole)])
    return active


def _present(rows: PartitionedFrame, columns: dict[str, str]) -> pl.DataFrame:
    """One bit for each cell, which is null where the cell is empty."""

    def bits(frame: pl.DataFrame, _: slice) -> pl.DataFrame:
        cells = nw.from_native(frame)
        there = {name: nw.when(filled(cells, own)).then(True) for name, own in columns.items()}
        return cells.select(**there).to_native()

    return pl.concat(rows.each(bits, columns.values()))
