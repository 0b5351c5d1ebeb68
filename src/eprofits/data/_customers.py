"""Customers with known outcomes, to train and judge models on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits._arrays import Bools, Indices
from eprofits._records import Record
from eprofits._text import counted
from eprofits.data._export_summary import ExportSummary
from eprofits.data._schema import Schema
from eprofits.diagnostics import Diagnostic
from eprofits.economics._economics import Economics, unit_economics, unit_in_force
from eprofits.io._tables import Table


@dataclass(frozen=True)
class CustomerTable:
    """How a labelled table was read, wherever its rows are."""

    size: int
    churners: int
    schema: Schema
    named_churned: object  # the churner's label as the user named it, if they did
    economics: Economics  # unfitted, with its columns and units filled in
    choices: list[str]  # how each role was read, in words
    warnings: list[Diagnostic]
    # Only where the training rows cannot stand for the export, as a history's cannot.
    export: ExportSummary | None = field(default=None, kw_only=True)
    repeated_ids: int = field(default=0, kw_only=True)  # rows with the id of an earlier one
    # The columns that each joined table gave to the source.
    joined: Mapping[str, Sequence[str]] = field(default_factory=dict, kw_only=True)

    @property
    def roles(self) -> dict[str, str]:
        """The column of this table for each role. The schema has those of the user's source."""
        return self.schema.table_roles

    @property
    def base_size(self) -> int:
        """The number of customers that totals are scaled to."""
        return self.size

    @property
    def headcount(self) -> str:
        if self.repeated_ids:
            customers = counted(self.size - self.repeated_ids, "customer")
            return (
                f"Read {self.size:,} rows of {customers}. Each row counts as a customer from here "
                f"on, and {self.churners:,} of them churned"
            )
        return f"Read {counted(self.size, 'customer')}, of whom {self.churners:,} churned"


@dataclass(frozen=True)
class LabelledCustomers(CustomerTable):
    """Customers in memory."""

    working_columns: ClassVar[tuple[str, ...]] = ()  # that mean nothing to the user

    frame: pl.DataFrame
    y: Bools
    source: Table  # with the unusable rows too
    source_rows: Indices  # each usable row's position in it
    sampled: float = field(default=1.0, kw_only=True)  # the share of all customers that are here

    @property
    def positions(self) -> Indices:
        """Each row's position in what the user passed."""
        return self.source.positions[self.source_rows]

    @property
    def groups(self) -> Indices | None:
        if "group" not in self.roles:
            return None
        return np.asarray(self.frame[self.roles["group"]].rank("dense"), dtype=np.intp) - 1

    @property
    def campaigns(self) -> np.ndarray:
        """Which campaign each row is in. A plain table is one campaign."""
        return np.zeros(len(self.y))

    @property
    def labelled(self) -> pl.DataFrame:
        """The frame, with true and false for the label's own values."""
        return self.frame.with_columns(pl.Series(self.roles["label"], self.y))


@dataclass(frozen=True)
class LazyCustomers(CustomerTable):
    """Customers that stay in their engine, or on disk."""

    frame: Any  # the usable rows, with CHURNED
    sample: Any  # of those rows, or all of them if they are few
    columns: list[str]  # the user's
    checked_for_duplicates: bool


class TableSummary(Record):
    """What can be said of a table before anything is trained."""

    customers: int
    """[customers] How many were read."""
    churners: int
    """[customers] How many of them churned."""
    roles: dict[str, str]
    """The column that has each role."""
    units: dict[str, str]
    """The units of time in which `tenure` and `revenue` were read."""
    features: list[str]
    """The columns that a model may learn from."""
    excluded: dict[str, str]
    """The reason for each column that is left out."""
    mean_clv: float | None
    """[money] The mean lifetime value, or null if a history has too few outcomes to train on."""
    share_at_retention_cap: float | None
    """[share] The customers whose value the retention cap lowers, if one applies."""


def summarise_table(
    customers: LabelledCustomers, features: list[str], excluded: dict[str, str]
) -> TableSummary:
    frame = customers.frame
    pricing = unit_economics(clone(customers.economics).fit(frame, customers.y))
    measured_roles = [role for role in customers.roles if role in ("tenure", "revenue")]
    return TableSummary(
        customers=customers.size,
        churners=customers.churners,
        roles=customers.schema.roles,
        units={role: unit_in_force(customers.economics, f"{role}_unit") for role in measured_roles},
        features=features,
        excluded=excluded,
        mean_clv=float(pricing.payoffs(frame).clv.mean()),
        share_at_retention_cap=pricing.value.share_at_cap(frame),
    )
