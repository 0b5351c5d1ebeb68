"""How a dated history is read, for training, planning, monitoring and auditing alike.

A shape of history is a subclass of :class:`HistorySchema` with its own :class:`Timeline`. It says
which rows are unusable and who was a customer when. All the rest is here, once.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import polars as pl

from eprofits import diagnostics
from eprofits.data._active_customers import ActiveCustomers, NeededColumns
from eprofits.data._calendar import date_of, day_of, today
from eprofits.data._coverage import last_usual_day
from eprofits.data._export import Export, renamed_rows
from eprofits.data._export_summary import ExportSummary
from eprofits.data._faulty_rows import drop_faulty_rows
from eprofits.data._identifiers import possible_ids
from eprofits.data._ids import ROW
from eprofits.data._labels import Labels, named_values_among
from eprofits.data._schema import ExportOptions, Schema
from eprofits.data._tenure import DAY_FIRST, Dates, truncate_timestamps
from eprofits.data.billing._amounts import further_items, read_revenue
from eprofits.data.billing._billing import DATES, MONEY, Billing, Shape
from eprofits.data.billing._cells import read_terms
from eprofits.data.billing._periods import Periods, Reading
from eprofits.data.events._events import Events, read_events
from eprofits.data.events._features import EventSchema
from eprofits.data.history import _records
from eprofits.data.history._active_customers import read_active_customers
from eprofits.data.history._columns import CUTOFF, DURATION, LABEL, REVENUE, TENURE
from eprofits.data.history._departures import Departures
from eprofits.data.history._history import History, check_coverage, daily_counts
from eprofits.data.history._later_billing import billing_of_later_export
from eprofits.data.history._parts import LaterParts, PartReader, with_later_parts
from eprofits.data.history._records import DATE_COLUMNS, Records
from eprofits.data.history._summary import summarise_cutoffs, summarise_history
from eprofits.data.history._timeline import WEEKEND, Timeline
from eprofits.economics._horizon import Horizon
from eprofits.io._dates import as_date
from eprofits.io._keyed_parts import EACH_ROW, KeyedParts, read_in_parts
from eprofits.io._source import Source
from eprofits.io._tables import RawTable

_OPTIONAL_ROLES = ("end", "label", "group")  # an export of active customers may lack these


@dataclass(frozen=True, kw_only=True)
class HistorySchema(Schema):
    """A source whose dates say who was a customer when."""

    billing: Billing = field(default_factory=Billing)
    horizon: int
    grace: int | None = None
    changing: Sequence[str] = ()  # the snapshots' columns whose recent course is a feature
    events: Sequence[EventSchema] = ()
    first_snapshot: int | None = None  # its month, if tenure is counted from it

    # What each shape defines

    @abstractmethod
    def describe_leaving(self) -> str:
        """The words that follow "A customer leaves when"."""

    @abstractmethod
    def find_faults(
        self, rows: pl.DataFrame, as_of: int | None
    ) -> tuple[pl.DataFrame, dict[str, pl.Expr]]:
        """Tidy the records' dates and revenue. Also return the rows to leave out, by reason."""

    @abstractmethod
    def paid_periods(self, records: Records, reading: Reading) -> Periods:
        """All that can be worked out from some customers' rows, whoever the others are."""

    @abstractmethod
    def join_periods(self, periods: Periods, records: Records) -> Timeline:
        """Say who was a customer when, from the periods of all the customers."""

    def changes_over_time(self, source: pl.DataFrame, name: str) -> bool:
        """Whether a column is as of each row's own date, and so cannot be as of the export."""
        return False

    def require_enough_past(self, timeline: Timeline, features: Collection[str]) -> None:
        """Refuse a later export that is so short that features would be wrong, and not missing."""

    def warn_of_absent_column(self, role: str) -> None:
        """Say what follows if a later export lacks one of the optional roles."""

    # What all shapes share

    @property
    def table_roles(self) -> dict[str, str]:
        id_column = self.roles.get("id", ROW)
        money = {"clv": self.roles["clv"]} if "clv" in self.roles else {"revenue": REVENUE}
        return {
            "label": LABEL,
            "tenure": TENURE,
            "id": id_column,
            "group": self.roles.get("group", id_column),
            **money,
            "time": CUTOFF,
            "duration": DURATION,
        }

    @property
    def table_labels(self) -> Labels:
        return Labels(churned=["true"], stayed=["false"])

    @property
    def dates(self) -> Dates:
        return Dates(as_of=self.as_of, date_order=self.date_order)

    @property
    def label_horizon(self) -> Horizon:
        return Horizon(months=self.horizon, window=self.horizon, overlap=self.horizon)

    def summarise_training(self, rows: pl.DataFrame) -> ExportSummary | None:
        return summarise_cutoffs([rows], self.table_roles["id"], self.money_column)

    def open_export(self, source: Source, named_id: str | None, looking_back: bool) -> Export:
        """A large one is in parts."""

        def choose_key(glance: RawTable) -> str | None:
            export = Export(glance, named_id)
            usual_id = self.roles.get("id")
            if not export.has(CUTOFF) and not self.finds_dates_in(export):
                return None  # and so it will be refused
            if named_id is not None or export.has(usual_id or ROW):
                return export.id_column(usual_id or ROW)
            return EACH_ROW if usual_id is None else None

        return Export(read_in_parts(source, choose_key), named_id)

    def read_records(self, source: pl.DataFrame, options: ExportOptions) -> Records:
        """Type and clean the rows of a table whose columns have this schema's names."""
        roles = self.roles
        if "id" in roles:  # without one, two customers may well be alike
            source = _records.drop_repeated_rows(source)
        time_zones = _records.count_time_zones(source, roles)
        headers = {name: roles[role] for role, name in DATE_COLUMNS.items() if role in roles}
        dated_terms = {term: name for term, name in self.billing.columns.items() if term in DATES}
        dates, date_order = _records.read_dates(
            source, headers | dated_terms, options.date_order, self.date_order
        )
        term_dates = {term: dates.pop(term) for term in dated_terms}
        terms = read_terms(source, self.billing, term_dates, DAY_FIRST.get(date_order))
        source = truncate_timestamps(source)
        ids = source[roles["id"]] if "id" in roles else pl.int_range(1, len(source) + 1, eager=True)
        rows = pl.DataFrame({"id": ids, **dates, **terms, **self._read_amounts(source, terms)})
        labels = self.labels
        if "label" in roles:
            flags, labels = _records.read_label(source[roles["label"]], labels, options.churned)
            rows = rows.with_columns(**flags)
        source, rows = _records.order_tied_rows(source, rows)
        as_of = None
        if options.as_of:
            as_of = day_of(as_date("as_of", options.as_of, DAY_FIRST.get(date_order)))

        if "end" in roles:
            _records.warn_of_placeholder_ends(rows, roles["end"])
        rows, faults = self.find_faults(rows.with_row_index("row"), as_of)
        no_id = {f"{roles.get('id')!r} is missing": pl.col("id").is_null()}
        rows = drop_faulty_rows(rows, no_id | faults)
        return Records(
            source=source,
            id_column=roles.get("id"),
            frame=_records.number_customers(rows),
            as_of=as_of,
            date_order=date_order,
            labels=labels,
            time_zones=time_zones,
            accept_changes=options.accept_changes,
            unusable_rows=len(source) - len(rows),
        )

    def _read_amounts(
        self, source: pl.DataFrame, terms: Mapping[str, pl.Series]
    ) -> dict[str, pl.Series]:
        """Monthly "revenue", or a ready lifetime value in its place, and any "tenure" in months.

        What a missing revenue means depends on the shape, so it stays missing.
        """
        if self.money_header:
            unit = self.revenue_unit if "revenue" in self.roles else "month"
            amounts = read_revenue(source, self.money_header, unit, self.billing, terms)
        else:
            amounts = dict.fromkeys(("revenue", "price"), pl.zeros(len(source), eager=True))
        if "tenure" in self.roles:
            amounts["tenure"] = _records.read_tenure(source[self.roles["tenure"]], self.tenure_unit)
        return amounts

    def with_later_parts(
        self, first: Records, later: LaterParts, options: ExportOptions, columns: Collection[str]
    ) -> Records:
        """Add the other customers of an export that is in parts, with these of their columns."""
        # A part's own dates might fit either order of day and month. No events go to a worker.
        as_of = None if first.as_of is None else date_of(first.as_of)
        options = replace(options, as_of=as_of, date_order=first.date_order, events=None)
        reader = PartReader(
            read_records=partial(self._records_of_part, options=options),
            paid_periods=self._periods_of_part,
            columns=[*self.changing, *columns],
            billing=self.billing,
        )
        records, periods = with_later_parts(first, later, reader)
        return replace(records, timeline=self.join_periods(periods, records))

    def _records_of_part(self, source: pl.DataFrame, options: ExportOptions) -> Records:
        if options.churned is not None and "label" in self.roles:
            # The first part has shown that each named value occurs, but this one may lack some.
            churned = named_values_among(source[self.roles["label"]], options.churned)
            options = replace(options, churned=churned)
        return self.read_records(source, options)

    def _periods_of_part(self, records: Records, least_wait: int) -> Periods:
        self.check_repeats(records)
        reading = replace(self._reading(records, events=[]), least_wait=least_wait)
        return self.paid_periods(records, reading)

    def timeline(self, records: Records, events: Sequence[Events]) -> Timeline:
        """Say who was a customer when."""
        reading = self._reading(records, events)
        if records.timeline is None:
            return self.join_periods(self.paid_periods(records, reading), records)
        if records.as_of is None and self.needs_export_day:
            _ask_for_day_if_events_go_on(records.timeline.as_of, reading.last_event)
        return records.timeline

    def _reading(self, records: Records, events: Sequence[Events]) -> Reading:
        last_events = [last_usual_day(*daily_counts(table), today()) for table in events]
        return Reading(
            source=records.source,
            roles=self.roles,
            billing=self.billing,
            as_of=records.as_of,
            last_event=max(last_events, default=None),
            grace=self.grace,
        )

    def check_repeats(self, records: Records) -> None:
        """Rows with the id of one subscription are its versions, and are never added up."""
        if records.timeline is not None:  # each part was checked as it was read
            return
        if self.billing.shape is not Shape.SUBSCRIPTIONS or "subscription" not in records.frame:
            _records.check_repeated_charges(records)

    def build_history(self, records: Records, events: list[Events], for_training: bool) -> History:
        self.check_repeats(records)
        time_zones = records.time_zones
        for table in events:
            diagnostics.emit(*table.warnings)
            time_zones = time_zones + table.zones
        _warn_of_mixed_zones(time_zones)
        timeline = self.timeline(records, events)
        coverage = check_coverage(timeline, events, for_training)
        return History(
            source=records.source,
            ids=records.ids,
            timeline=timeline,
            horizon=self.horizon,
            clv_column=self.roles.get("clv"),
            events=events,
            counted_until=coverage.counted_until,
            past=coverage.past,
            summary=summarise_history(records, timeline, self.money_column, events, coverage),
        )

    def read_active(
        self,
        export: Export,
        needs: NeededColumns,
        carried: Sequence[str],
        options: ExportOptions,
        looking_back: bool,
    ) -> ActiveCustomers:
        return read_active_customers(
            self, export, needs, carried, options, looking_back, self._count_features
        )

    def finds_dates_in(self, export: Export) -> bool:
        return all(export.has(self.roles[role]) for role in self.billing.shape.date_roles)

    def read_departures(self, export: Export, options: ExportOptions) -> Departures:
        """Say who left when. Of the export's columns, only the id and the dates are needed."""
        roles = {
            role: name for role, name in self.roles.items() if role == "id" or export.has(name)
        }
        schema = replace(self, changing=())
        if not self.billing.shape.is_charges:  # whose amounts show how long each is for
            absent = self.billing.absent_terms(export.header)
            if not all(export.has(name) for name in self.billing_columns) or {*absent} & {*MONEY}:
                roles.pop("revenue", None)
            billing = self.billing.without(absent if "revenue" in roles else [*absent, *MONEY])
            unit = self.revenue_unit if "revenue" in roles else None
            schema = replace(schema, roles=roles, billing=billing, revenue_unit=unit)
        schema, records = schema._read_later_export(export, [], set(), options)  # noqa: SLF001
        timeline = schema.timeline(records, events=[])
        summary = summarise_history(records, timeline, schema.money_column)
        return Departures(records.ids, timeline, summary, has_revenue="revenue" in schema.roles)

    def _count_features(
        self,
        export: Export,
        columns: Sequence[str],
        text: set[str],
        options: ExportOptions,
        since: int | None,
    ) -> ActiveCustomers:
        """Today's customers, and those at the latest cut-offs after the day ``since``."""
        plain = [name for name in columns if name not in self.derived]
        schema, records = self._read_later_export(export, [*self.changing, *plain], text, options)
        with read_events(
            options.events,
            {} if options.events is None else records.event_keys(),
            self.events,
            encoding=options.encoding,
            decimal=options.decimal,
            date_order=options.date_order,
        ) as events:
            history = schema.build_history(records, events, for_training=False)
            schema.require_enough_past(history.timeline, columns)
            active = history.active_customers(plain, export.batch_rows, since)
        if records.id_column is None:
            used = [*schema.roles.values(), *columns]
            unused = [name for name in records.source.columns if name not in used]
            active = replace(active, possible_ids=possible_ids(records.source, unused))
        return active

    def _read_later_export(
        self,
        export: Export,
        more: Sequence[str],
        text: set[str],
        options: ExportOptions,
    ) -> tuple[Self, Records]:
        """Return the schema with the roles that this export has, and its records.

        ``more`` are columns to read besides the roles'.
        """
        named = {"label": options.label, "snapshot": options.snapshot}
        renamed = {
            self.roles[role]: name for role, name in named.items() if name and role in self.roles
        }
        billing = billing_of_later_export(self.billing, export, options)
        if options.label and "label" not in self.roles and "status" in self.billing.columns:
            renamed[self.billing.columns["status"]] = options.label
            billing = replace(billing, columns={**self.billing.columns, **billing.columns})
        optional = set(_OPTIONAL_ROLES) - ({"end"} if billing.shape is Shape.INVOICES else set())
        roles = {}
        for role, name in self.roles.items():
            is_absent = role in optional and name not in renamed and not export.has(name)
            if role != "id" and not is_absent:
                roles[role] = name
        usual_id = self.roles.get("id")
        columns = [*roles.values(), *self.billing_columns, *billing.columns.values(), *more]
        for first_item in (self.money_header, billing.columns.get("quantity")):
            columns += further_items(export.header, first_item)
        columns = [name for name in columns if name != usual_id or name in more]
        headers = export.find_columns(columns, usual_id, renamed)
        _, source = export.read(headers, text)
        if usual_id or options.id:
            roles["id"] = str(export.id_column(usual_id))
        for role in self.roles:
            if role not in roles:
                self.warn_of_absent_column(role)
        grace = self.grace if options.grace is None else options.grace
        if billing.columns.get("subscription") == usual_id and usual_id:
            billing = replace(billing, columns={**billing.columns, "subscription": roles["id"]})
        schema = replace(self, roles=roles, billing=billing, grace=grace)
        records = schema.read_records(source, options)
        if isinstance(export.cells, KeyedParts):
            later = LaterParts(export.cells, partial(renamed_rows, headers=headers, text=text))
            records = schema.with_later_parts(records, later, options, columns=more)
        return schema, records


def _warn_of_mixed_zones(time_zones: Counter[str]) -> None:
    if len(time_zones) <= 1:
        return
    counts = ", ".join(f"{count:,} in {zone}" for zone, count in time_zones.most_common(5))
    diagnostics.warn(
        "mixed-time-zones",
        f"The timestamps mix time zones: {counts}. Those that give only a zone's name are taken "
        "as they are written, so some may be a day off.",
        "Export them with offsets, such as -06:00, or all in one zone.",
    )


def _ask_for_day_if_events_go_on(assumed: int, last_event: int | None) -> None:
    """An export in parts is dated before its events are read."""
    if last_event is not None and last_event > assumed + WEEKEND:
        diagnostics.ask(
            "export-day-unclear",
            f"The export's own dates end on {date_of(assumed)}, but its events go on until "
            f"{date_of(last_event)}, so it is not clear on which day it was made.",
            "Give that day in `as_of=`.",
        )
