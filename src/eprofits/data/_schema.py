"""How a source is read. ``infer`` proposes a schema once, and a run stores it.

Every later export is read by that schema, which guesses no role, unit or shape again. Only what is
a fact about each export, such as its day, is found anew.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import polars as pl

from eprofits._text import fold
from eprofits.data._active_customers import ActiveCustomers, NeededColumns
from eprofits.data._amount_columns import require_still_uniform
from eprofits.data._export import Export
from eprofits.data._export_summary import ExportSummary
from eprofits.data._headers import same_header
from eprofits.data._labels import Labels
from eprofits.data._tenure import Dates
from eprofits.diagnostics import InputError
from eprofits.economics._horizon import Horizon
from eprofits.economics._time_units import TIMES, months_in
from eprofits.io._source import Source


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """What the user says of one export. It takes precedence over the schema."""

    id: str | None = None
    label: str | None = None
    churned: object = None
    as_of: Any = None
    date_order: str | None = None
    events: Any = None
    snapshot: str | None = None
    grace: int | None = None
    billing: Mapping[str, Sequence[str]] | None = None
    exchange_rates: Mapping[str, Sequence[str]] | None = None
    encoding: str = "utf-8"  # of the tables of events
    decimal: str | None = None
    accept_changes: bool = False

    @classmethod
    def from_settings(cls, settings: object) -> Self:
        """Take those of the options that a command has."""
        names = [option.name for option in fields(cls) if hasattr(settings, option.name)]
        return cls(**{name: getattr(settings, name) for name in names})


@dataclass(frozen=True, kw_only=True)
class Schema(ABC):
    """What every shape of source has. Each shape is a subclass."""

    roles: dict[str, str]  # the user's column for each role
    labels: Labels = field(default_factory=Labels)
    date_order: str | None = None
    as_of: str | None = None  # the day that the training data describe, if they have dates
    revenue_unit: str | None = None  # a period, or the columns that give one for each row
    tenure_unit: str | None = None
    uniform_columns: Sequence[str] = ()  # that showed one currency, or no quantity over 1
    derived: Sequence[str] = ()  # the features that are counted from dates and events

    @property
    @abstractmethod
    def table_roles(self) -> dict[str, str]:
        """The roles in the table of customers that comes of reading the source."""

    @property
    @abstractmethod
    def table_labels(self) -> Labels:
        """The values of the label in that table."""

    @property
    @abstractmethod
    def dates(self) -> Dates:
        """The dates in that table."""

    @property
    @abstractmethod
    def label_horizon(self) -> Horizon:
        """The months that the label in that table covers."""

    @abstractmethod
    def summarise_training(self, rows: pl.DataFrame) -> ExportSummary | None:
        """What some rows of that table show of the export that they came from, if anything."""

    @property
    def money_header(self) -> str:
        """The source's column of revenue or of lifetime values, if it has one."""
        return self.roles.get("revenue") or self.roles.get("clv", "")

    @property
    def money_column(self) -> str | None:
        """The column of that table which says what a customer pays, or is worth."""
        if "revenue" not in self.roles and "clv" not in self.roles:
            return None
        return self.table_roles.get("revenue") or self.table_roles["clv"]

    @property
    def billing_columns(self) -> list[str]:
        """The columns that give the period of each row's revenue."""
        parts = self.revenue_unit.split(TIMES, 1) if self.revenue_unit else []
        return [part for part in parts if not months_in(part)]

    @property
    def needs_export_day(self) -> bool:
        """Whether the day of each export matters, and has to be guessed unless it is given."""
        return "start" in self.roles

    def apply(
        self,
        source: Source,
        needs: NeededColumns,
        options: ExportOptions,
        looking_back: bool = False,
    ) -> ActiveCustomers:
        """Read the active customers of a later export.

        ``looking_back`` also reads those whose outcomes have come in since the training data.
        """
        export = self.open_export(source, options.id, looking_back)
        carried = export.carried_columns(
            needs.carry, known=[*needs.inputs, *needs.trained_on], reserved=needs.reserved
        )
        if not options.accept_changes:
            require_still_uniform(export, self.uniform_columns, self.money_header)
        active = self.read_active(export, needs, carried, options, looking_back)
        if fold(active.ids.name) in needs.reserved:
            raise InputError(
                f"The contact list that plan writes has its own column {active.ids.name!r}, so "
                "your id column cannot have that name.",
                code="reserved-column",
                hint="Rename it in the customers' file.",
            )
        carried = [name for name in carried if not same_header(name, [active.ids.name])]
        return replace(active.with_sample(), carried=carried)

    @abstractmethod
    def open_export(self, source: Source, named_id: str | None, looking_back: bool) -> Export:
        """Hold no more of a later export in memory than this shape needs."""

    @abstractmethod
    def read_active(
        self,
        export: Export,
        needs: NeededColumns,
        carried: Sequence[str],
        options: ExportOptions,
        looking_back: bool,
    ) -> ActiveCustomers:
        """The part of :meth:`apply` that depends on the shape."""
