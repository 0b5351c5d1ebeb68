"""How a dated history is read, for training, planning, monitoring and auditing alike.

A shape of history is a subclass of :class:`HistorySchema` with its own :class:`Timeline`. It says
which rows are unusable and who was a customer when. All the rest is here, once.
"""

import datetime
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import narwhals as nw
import polars as pl

from eprofits import diagnostics
from eprofits._cached import command_cache
from eprofits.data._active_customers import ActiveCustomers, NeededColumns
from eprofits.data._calendar import day_of
from eprofits.data._export import Export
from eprofits.data._export_summary import ExportSummary
from eprofits.data._faulty_rows import drop_faulty_rows
from eprofits.data._identifiers import possible_ids
from eprofits.data._ids import ROW
from eprofits.data._labels import Labels
from eprofits.data._missing_values import complete_rows
from eprofits.data._schema import ExportOptions, Schema
from eprofits.data._tenure import DAY_FIRST, Dates, truncate_timestamps
from eprofits.data.billing._amounts import further_items, read_revenue
from eprofits.data.billing._billing import DATES, MONEY, TERMS, Billing, Shape
from eprofits.data.billing._cells import read_terms
from eprofits.data.billing._table import BillingTable, read_exchange_rates
from eprofits.data.events._events import Events, read_events
from eprofits.data.events._features import EventSchema
from eprofits.data.history import _records
from eprofits.data.history._columns import CUTOFF, DURATION, LABEL, REVENUE, SHORT_NAMES, TENURE
from eprofits.data.history._departures import Departures
from eprofits.data.history._history import History, check_coverage
from eprofits.data.history._parts import LaterPart
from eprofits.data.history._prepared_table import read_prepared_table
from eprofits.data.history._records import DATE_COLUMNS, Records
from eprofits.data.history._standing import FACT_TYPES
from eprofits.data.history._summary import summarise_cutoffs, summarise_history
from eprofits.data.history._timeline import Timeline
from eprofits.diagnostics import Diagnostic
from eprofits.economics._horizon import Horizon
from eprofits.io._dates import as_date
from eprofits.io._keyed_parts import KeyedParts
from eprofits.io._lazy_type_inference import with_numbers
from eprofits.io._source import Source
from eprofits.io._tables import RawTable

_OPTIONAL_ROLES = ("end", "label", "group")  # an export of active customers may lack these


class _Count(NamedTuple):
    """Today's customers, with all that decided how they were read."""

    export: Export  # whose cells must outlive their id
    question: list[object]
    customers: ActiveCustomers
    warnings: list[Diagnostic]


def forget_counted_features() -> None:
    """Free the memory of what a monitor has kept for a plan."""
    command_cache(_Count).clear()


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
    def timeline(self, records: Records, events: Sequence[Events]) -> Timeline:
        """Say who was a customer when."""

    def open_export(self, source: Source, named_id: str | None, looking_back: bool) -> Export:
        return Export(self.read_cells(source, named_id), named_id)

    def read_cells(self, source: Source, named_id: str | None) -> RawTable | KeyedParts:
        """A later export, which is in parts if it is large and this shape can be read so."""
        return source.raw()

    def with_later_parts(
        self,
        first: Records,
        later: Iterable[LaterPart],
        options: ExportOptions,
        columns: Collection[str],
    ) -> Records:
        """Add the other customers of an export that is in parts, with these of their columns."""
        raise NotImplementedError  # a shape that cannot do so opens its exports whole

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
        return summarise_cutoffs(rows, self.table_roles["id"], self.money_column)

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
        """The export may be a history like the run's own, or the table that prepare wrote."""
        assert self.as_of is not None
        inputs = [name for name in needs.inputs if not _is_fact(name, export, needs)]
        only_carried = [name for name in carried if name not in inputs]
        text = {name for name in inputs if needs.trained_on.get(name) == pl.String}
        text = text.union(needs.levels) - needs.numbers.keys()
        typed_roles = {name for role, name in self.roles.items() if role != "id"}
        text |= set(only_carried) - typed_roles
        columns = [*inputs, *only_carried]
        since = day_of(datetime.date.fromisoformat(self.as_of)) if looking_back else None

        derived = [name for name in inputs if name in self.derived]
        if all(export.has(name) for name in (CUTOFF, *derived)):
            usual_id = self.roles.get("id", ROW)
            active = read_prepared_table(export, usual_id, columns, text, since, self.money_column)
        else:
            active = self._count_features_once(export, columns, text, options, since)
        if str(active.as_of) < self.as_of:
            diagnostics.warn(
                "export-older-than-run",
                f"This file describes the customers as of {active.as_of}, but the run learnt from "
                f"data up to {self.as_of}. The model already knows which of them left, so its "
                "scores are not a real forecast.",
                "Pass the latest export.",
            )
        today = _with_every_number(active, needs.numbers)
        with diagnostics.capture():  # these rows are not today's
            past = [_with_every_number(earlier, needs.numbers) for earlier in active.past]
        return replace(today, past=past)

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

    def _count_features_once(
        self,
        export: Export,
        columns: Sequence[str],
        text: set[str],
        options: ExportOptions,
        since: int | None,
    ) -> ActiveCustomers:
        """An update's plan takes the customers that its monitor has read."""
        question = [self, columns, text, options]
        counts: dict[int, _Count] = command_cache(_Count)
        count = counts.pop(id(export.cells), None)
        if count is not None and since is None and count.question == question:
            diagnostics.emit(*count.warnings)
            return count.customers
        del count  # which may be large
        with diagnostics.recording() as warnings:
            customers = self._count_features(export, columns, text, options, since)
        if since is not None:
            today = replace(customers, past=())
            counts[id(export.cells)] = _Count(export, question, today, warnings)
        return customers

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
        self, export: Export, more: Sequence[str], text: set[str], options: ExportOptions
    ) -> tuple[Self, Records]:
        """Return the schema with the roles that this export has, and its records.

        ``more`` are columns to read besides the roles'.
        """
        named = {"label": options.label, "snapshot": options.snapshot}
        renamed = {
            self.roles[role]: name for role, name in named.items() if name and role in self.roles
        }
        billing = _billing_of_later_export(self.billing, export, options)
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
        if export.is_in_parts:
            later = export.later_parts(headers, text)
            records = schema.with_later_parts(records, later, options, columns=more)
        return schema, records


def _is_fact(name: str, export: Export, needs: NeededColumns) -> bool:
    """Whether every row gets this column anyway, so that no export needs to have it."""
    if name not in SHORT_NAMES:
        return name in FACT_TYPES
    our_type = FACT_TYPES[SHORT_NAMES[name]]
    return not export.has(name) and needs.trained_on.get(name, our_type) == our_type


def _billing_of_later_export(stored: Billing, export: Export, options: ExportOptions) -> Billing:
    """The user may explain a new status, a new currency, or a term that was not there before."""
    table = BillingTable.from_entries(options.billing or {})
    columns = dict(stored.columns)
    for term, headers in table.headers.items():
        present = [header for header in headers if export.has(header)]
        if term in TERMS and present:
            columns[term] = present[0]
        elif not headers:
            columns.pop(term, None)
    billing = replace(
        stored,
        columns=columns,
        statuses={**stored.statuses, **table.statuses},
        exchange_rates={
            **stored.exchange_rates,
            **read_exchange_rates(options.exchange_rates or {}),
        },
    )
    return billing.without([*filter(stored.can_do_without, billing.absent_terms(export.header))])


def _with_every_number(customers: ActiveCustomers, numbers: dict[str, str]) -> ActiveCustomers:
    names = list(dict.fromkeys([customers.ids.name, *numbers]))
    written = customers.rows.frame(names)
    typed = with_numbers(nw.from_native(written), numbers)
    is_complete = typed.select(complete_rows(typed, names)).to_native().to_series()
    rows = customers.rows
    retyped = [column for column in typed.to_native() if column.dtype != written[column.name].dtype]
    if retyped:
        rows = rows.with_columns(pl.DataFrame(retyped))
    return replace(customers, rows=rows.filter(is_complete.to_numpy()))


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
