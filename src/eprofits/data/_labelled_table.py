"""A labelled table: a row for each customer, in memory or in an engine.

Who has left is told by a label, or else by an end date. Tenure is a column, or is counted from a
start date.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._validation import both_classes
from eprofits.data._active_customers import POSITION, ActiveCustomers, NeededColumns
from eprofits.data._customers import CustomerTable
from eprofits.data._export import Export
from eprofits.data._export_summary import ExportSummary, summarise_rows
from eprofits.data._headers import (
    looks_like_account,
    only_candidate,
    resolve_column,
    role_candidates,
    same_header,
)
from eprofits.data._identifiers import possible_ids
from eprofits.data._ids import ID, ROW, CustomerIds
from eprofits.data._labels import (
    Counts,
    Labels,
    blank_missing_labels,
    describe_churn_values,
    find_churn_values,
)
from eprofits.data._missing_values import complete_rows, empty_column
from eprofits.data._schema import ExportOptions, Schema
from eprofits.data._tenure import LEFT, SET_AS_OF, Dates, truncate_timestamps
from eprofits.data.history._columns import LABEL
from eprofits.diagnostics import InputError
from eprofits.economics._economics import unit_economics
from eprofits.economics._horizon import Horizon
from eprofits.economics._lazy_payoffs import CHURNED, COUNT, CustomerGroups
from eprofits.io._lazy_frames import (
    WORKING_PREFIX,
    aggregate_by,
    as_read,
    collect,
    filled,
    marks,
    totals,
)
from eprofits.io._lazy_type_inference import with_numbers
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.io._source import Source
from eprofits.io._spilled_table import read_or_spill

_MOST_LABEL_VALUES = 20
_SET_FIRST_DAY = (
    "Set `as_of=` to the first day of the window, which is the period that the label covers."
)


@dataclass(frozen=True)
class LabelledRows:
    """A table with its outcomes worked out, and what was found on the way."""

    frame: Any  # of narwhals, with CHURNED and the tenure
    has_label: nw.Expr
    label_counts: Counts
    churn_values: list[Any]
    dates: Dates


@dataclass(frozen=True, kw_only=True)
class TableSchema(Schema):
    """A label or a tenure that comes from dates has its derived name among the roles.

    There is no label if the run learnt from an outcome in money.
    """

    window: float | None = None  # the months that the label covers

    @property
    def table_roles(self) -> dict[str, str]:
        return self.roles

    @property
    def table_labels(self) -> Labels:
        return self.labels

    @property
    def dates(self) -> Dates:
        return Dates(self.roles.get("start"), self.roles.get("end"), self.as_of, self.date_order)

    @property
    def label_horizon(self) -> Horizon:
        return Horizon.of_label(self.window)

    def summarise_training(self, rows: pl.DataFrame) -> ExportSummary | None:
        if COUNT in rows.columns:  # an engine counted them, so no row is a customer
            return None
        id_column = self.roles.get("id", ROW)
        has_ids = id_column in rows.columns
        ids = rows[id_column] if has_ids else pl.int_range(len(rows), eager=True)
        left = rows[self.roles["label"]].to_numpy() if "label" in self.roles else np.False_
        customers = self._for_summary(rows.with_columns(ids.alias(ID)), left)
        return summarise_rows([customers], self.money_column, has_ids)

    def _for_summary(self, rows: pl.DataFrame, left: Bools | np.bool_) -> pl.DataFrame:
        money = self.money_column
        revenue = pl.col(money) if money and money in rows.columns else pl.lit(None)
        return rows.select(
            id=ID, active=pl.lit(~left), revenue=revenue.cast(pl.Float64, strict=False)
        )

    def _summarise(self, everyone: CustomerIds, left: Bools, names_leavers: bool) -> ExportSummary:
        batches = everyone.rows.map_batches(
            lambda rows, span: self._for_summary(rows, left[span]), [ID, self.money_column or ID]
        )
        summary = summarise_rows(batches, self.money_column, has_ids=everyone.name != ROW)
        return replace(summary, names_leavers=names_leavers)

    def label_rows(
        self,
        frame: Any,
        options: ExportOptions,
        other_dates: Sequence[str] = (),
        advise_as_of: bool = True,
    ) -> LabelledRows:
        """Work out who left, and their tenure, in a table that has churners and stayers."""
        label = self.roles["label"]
        hint = SET_AS_OF if advise_as_of else ""
        dates = self._dates_of_export(options)
        frame, dates = dates.parse(frame, [*dates.columns, *other_dates], self.date_order)
        if label == LEFT:
            frame, dates = dates.add_label(frame, hint=hint)

        counts = _label_counts(frame, label, options.churned)
        churn_values = find_churn_values(label, counts, options.churned)
        if label == LEFT and len(counts) == 1:
            raise InputError(
                f"By the end dates, {'every' if churn_values else 'no'} customer has left.",
                code="one-class",
                hint="Check `end=` and `as_of=`, or name a column that says who churned with "
                "`label=`.",
            )
        both_classes(np.array([level in churn_values for level in counts]), f"The label {label!r}")
        cells = as_read(frame, label)
        frame = frame.with_columns(cells.is_in(churn_values).fill_null(False).alias(CHURNED))

        if dates.start and self.window is None:
            frame, dates = dates.add_tenure(frame, nw.col(CHURNED), self.roles["tenure"], hint=hint)
        elif dates.start:  # a tenure that stopped within the window would give the label away
            hint = _SET_FIRST_DAY if advise_as_of else ""
            frame, dates = dates.add_tenure_on_the_day(frame, self.roles["tenure"], hint=hint)
        return LabelledRows(
            frame=frame,
            has_label=cells.is_in(list(counts)).fill_null(False),
            label_counts=counts,
            churn_values=churn_values,
            dates=dates,
        )

    def open_export(self, source: Source, named_id: str | None, looking_back: bool) -> Export:
        return Export(read_or_spill(source) if source.lazy_frame is None else source, named_id)

    def read_active(
        self,
        export: Export,
        needs: NeededColumns,
        carried: Sequence[str],
        options: ExportOptions,
        looking_back: bool,
    ) -> ActiveCustomers:
        _refuse_options_of_histories(options)
        everyone, indicators, unused_ids = self._read_every_row(export, needs, carried, options)
        everyone.require_unique("the customers")
        rows = everyone.rows
        left, how_told = self._who_has_left(rows, indicators, options)
        if left.all():
            raise InputError(
                "Every customer in the file has churned already, so there is nobody to contact.",
                code="no-active-customers",
                hint="Pass a file of current customers.",
            )

        needed = [*needs.numbers, *self.billing_columns]
        present = _cells_present(rows, {everyone.name: ID} | {name: name for name in needed})
        # An offer's terms may rightly be known for only some customers.
        offer_terms = {name for name, role in needs.numbers.items() if role == "offer"}
        is_complete = complete_rows(
            nw.from_native(present.filter(~left).lazy()),
            present.columns,
            essential=self.essential_columns(present.columns) - offer_terms,
        )
        usable = collect(nw.from_native(present.lazy()).select(is_complete)).to_series()
        active = ActiveCustomers(
            rows=rows.filter(usable.to_numpy() & ~left),
            everyone=everyone,
            left=int(left.sum()),
            label=how_told,
            possible_ids=unused_ids,
            export=self._summarise(
                everyone, left, names_leavers=bool(indicators) or self.roles.get("label") == LEFT
            ),
        )
        # Without a window, a churner's tenure ends on the day they left, and not on the as-of day.
        tenures_compare = "start" not in self.roles or self.window is not None
        if not (looking_back and left.any() and tenures_compare):
            return active
        with diagnostics.capture():  # the active customers' gaps have been counted
            has_values = marks(present, complete_rows(nw.from_native(present), needed))
        labelled = rows.with_columns(pl.DataFrame({LABEL: left})).filter(has_values)
        return replace(active, past=[replace(active, rows=labelled)])

    def essential_columns(self, needed: Sequence[str]) -> set[str]:
        """Those that few rows may lack. A tenure from dates is lacked by all who joined later."""
        if "start" in self.roles:
            return set(needed) - {self.roles.get("tenure", "")}
        return set(needed)

    def _dates_of_export(self, options: ExportOptions) -> Dates:
        return replace(self.dates, as_of=options.as_of, date_order=options.date_order)

    def _read_every_row(
        self, export: Export, needs: NeededColumns, carried: Sequence[str], options: ExportOptions
    ) -> tuple[CustomerIds, list[str], list[str]]:
        """Make the one pass over the file.

        Also return the columns that show who has left and, if it has no id, those that could be.
        """
        inputs = needs.inputs
        start = self.roles.get("start")
        if start:
            inputs = [start, *(name for name in inputs if name != self.roles["tenure"])]
        text = (set(needs.levels) - needs.numbers.keys()) | (set(carried) - set(inputs))
        headers = export.find_columns([*inputs, *carried], self.roles.get("id"))
        id_column = export.id_column(self.roles.get("id"))
        is_guessed = "id" not in self.roles and export.named_id is None
        if is_guessed and id_column in needs.trained_on and not looks_like_account(str(id_column)):
            id_column = None  # the run found that it groups customers, as a shop's id does
        unused_ids: list[str] = []
        indicators = self._churn_indicators(export.header, list(needs.trained_on), options.label)
        numbers = {name: role for name, role in needs.numbers.items() if name in headers}
        # Without an id a customer is a place, so a row is empty only if all its cells are.
        also = export.header if id_column is None else [id_column, *indicators]

        def batches() -> Iterator[pl.DataFrame]:
            rows_done = 0
            for table, frame in export.batches(headers, text, also):
                if id_column is None and not rows_done:
                    unused = [name for name in table.frame.columns if not same_header(name, inputs)]
                    unused_ids.extend(possible_ids(table.frame, unused))
                if id_column is None:
                    ids = pl.Series(np.arange(len(frame)) + rows_done + 1)
                else:
                    ids = table.frame[id_column]
                working = [ids.alias(ID)]
                working += [table.frame[name].alias(_indicator(name)) for name in indicators]
                if needs.positions:
                    working.append(pl.Series(POSITION, table.positions))
                frame = truncate_timestamps(frame, but=self.roles.get("time"))
                frame = frame[[name for name in frame.columns if name in headers]]
                yield with_numbers(nw.from_native(frame.with_columns(working)), numbers).to_native()
                rows_done += len(frame)

        rows = PartitionedFrame.from_batches(batches())
        if start:
            rows = rows.with_columns(self._tenure_today(rows.frame([start]), options))
        return CustomerIds(rows, ROW if id_column is None else id_column), indicators, unused_ids

    def _tenure_today(self, starts: pl.DataFrame, options: ExportOptions) -> pl.DataFrame:
        """The start as a date, and the days since."""
        name = self.roles["tenure"]
        dates = self._dates_of_export(options)
        frame, dates = dates.parse(nw.from_native(starts), starts.columns, self.date_order)
        frame, _ = dates.add_tenure_on_the_day(frame.lazy(), name, earliest=self.as_of)
        return collect(frame.with_columns(nw.col(name).cast(nw.Int64)))

    def _churn_indicators(
        self, header: Sequence[str], trained_on: Sequence[str], named_label: str | None
    ) -> list[str]:
        """The columns that show who has left already: a label, or a start and an end, or none.

        An export of current customers need not have the run's own. It may have another, which must
        not be overlooked, or former customers would be contacted.
        """
        if named_label is not None:
            return [resolve_column(named_label, header)]
        new = [name for name in header if not same_header(name, trained_on)]
        labels = same_header(self.roles.get("label"), header) or role_candidates("label", new)
        label = only_candidate("label", labels)
        if label:
            return [label]
        if "end" in self.roles:
            ends = same_header(self.roles["end"], header) or role_candidates("end", new)
            if ends:
                return [resolve_column(self.roles["start"], header), ends[0]]
        return []

    def _who_has_left(
        self, rows: PartitionedFrame, indicators: list[str], options: ExportOptions
    ) -> tuple[Bools, str]:
        """Mark those who have churned already, and say how they were told."""
        if len(indicators) == 1:
            return self._left_by_label(rows, indicators[0], options.churned)
        if indicators:
            start, end = indicators
            return self._left_by_end_date(rows, start, end, options)
        if self.roles.get("label") == LEFT:
            diagnostics.warn(
                "no-churn-indicator",
                f"The run used {self.roles['end']!r} to tell who had left. This file has no such "
                "column, so all its customers count as active and may be contacted.",
                "Add the column if the file holds any who have left.",
            )
        return np.zeros(len(rows), np.bool_), ""

    def _left_by_label(
        self, rows: PartitionedFrame, header: str, churned: object
    ) -> tuple[Bools, str]:
        column = _indicator(header)
        counts = rows.scan([column]).group_by(column).len().collect(engine="streaming")
        levels = counts[column].alias(header)
        labels = self.labels
        # What the run knows of its own label's values says nothing of another column's.
        if not same_header(self.roles.get("label"), [header]):
            labels = labels.for_another_column()
        means_churn = labels.churners(levels, churned, row_counts=dict(counts.iter_rows()))
        churn_values = levels.filter(means_churn).implode()
        left = rows.map_batches(
            lambda frame, _: frame[column].is_in(churn_values).fill_null(False), [column]
        )
        return pl.concat(left).to_numpy(), describe_churn_values(levels, means_churn)

    def _left_by_end_date(
        self, rows: PartitionedFrame, start: str, end: str, options: ExportOptions
    ) -> tuple[Bools, str]:
        headers = {_indicator(name): name for name in (start, end)}
        frame = nw.from_native(rows.frame(headers).rename(headers))
        dates = replace(self._dates_of_export(options), start=start, end=end)
        frame, dates = dates.parse(frame, dates.columns, self.date_order)
        with diagnostics.capture():  # counting the tenure has warned of the as-of day
            frame, dates = dates.add_label(frame.lazy(), earliest=self.as_of)
        left = collect(frame.select(LEFT)).to_series().to_numpy()
        return left, f"Their {end!r} had passed on {dates.as_of}."


def retention_columns(customers: CustomerTable) -> list[str]:
    """Those that other customers must have, for the retention curve to be fitted on them."""
    schema = customers.schema
    assert isinstance(schema, TableSchema)
    label = schema.roles["label"]
    needed = [] if label == LEFT else [label]
    needed += schema.dates.columns or [schema.roles["tenure"]]
    return [*needed, *unit_economics(customers.economics).valuation.covariates]


def read_retention_table(frame: Any, customers: CustomerTable, decimal: str | None) -> pl.DataFrame:
    """Read other customers for the retention curve: their rows, or an engine's counts of them."""
    schema = customers.schema
    assert isinstance(schema, TableSchema)
    pricing = unit_economics(customers.economics)
    covariates = pricing.valuation.covariates
    label = schema.roles["label"]
    tenure = schema.roles["tenure"]
    needed = retention_columns(customers)
    header = frame.collect_schema()
    frame = frame.select(**{name: nw.col(resolve_column(name, header)) for name in needed})

    # It may be an earlier export, so the customers' as-of day is not its own.
    options = ExportOptions(churned=customers.named_churned)
    labelled = schema.label_rows(frame, options, advise_as_of=False)
    frame = with_numbers(labelled.frame, {tenure: "tenure"}, decimal)
    frame = frame.filter(complete_rows(frame, [tenure], {label: labelled.has_label}))
    if isinstance(frame, nw.LazyFrame):
        return CustomerGroups.count(pricing, frame, {CHURNED: nw.col(CHURNED)}).with_label(label)
    columns = dict.fromkeys([tenure, *covariates])
    rows: pl.DataFrame = frame.select(*columns, nw.col(CHURNED).alias(label)).to_native()
    return rows


def _label_counts(frame: Any, name: str, churned: object) -> Counts:
    if isinstance(frame, nw.LazyFrame):
        # The first rows show a wrong column, before all its values are brought out of the engine.
        first_rows = frame.select(name).head(10_000)
        levels = totals(first_rows, {name: nw.col(name).n_unique()})[name]
        if not levels:
            raise InputError("The table has no rows.", code="no-rows")
        if levels > _MOST_LABEL_VALUES:
            raise InputError(
                f"{name!r} has too many values for a label, which only says whether a customer "
                "left.",
                code="too-many-label-values",
                hint="Name another column with `label=`.",
            )
    counts = aggregate_by(frame.filter(filled(frame, name)), {CHURNED: as_read(frame, name)})
    counts = counts.filter(blank_missing_labels(counts[CHURNED], churned).is_not_null())
    if counts.is_empty():
        raise empty_column(name)
    return {level: int(rows) for level, rows in counts.iter_rows()}


def _refuse_options_of_histories(options: ExportOptions) -> None:
    for name in ("events", "snapshot", "grace"):
        if getattr(options, name) is not None:
            raise InputError(
                "This run learnt from a labelled table and not from a dated history, so it has no "
                f"use for `{name}=`.",
                code="not-a-history",
                hint="Leave that option out, or run compare again with it.",
            )


def _indicator(header: str) -> str:
    """The working name of a column that shows who has left, which no feature has."""
    return f"{WORKING_PREFIX}indicator_{header}"


def _cells_present(rows: PartitionedFrame, columns: dict[str, str]) -> pl.DataFrame:
    """One bit for each cell, which is null where it is empty. The keys name the new columns."""

    def bits(frame: pl.DataFrame, _: slice) -> pl.DataFrame:
        cells = nw.from_native(frame)
        tests = {new: nw.when(filled(cells, old)).then(True) for new, old in columns.items()}
        return cells.select(**tests).to_native()

    return pl.concat(rows.map_batches(bits, columns.values()))
