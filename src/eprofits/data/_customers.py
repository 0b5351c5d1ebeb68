"""A table with its roles settled and its unusable rows counted out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Indices
from eprofits._text import counted
from eprofits.data._labels import Labels
from eprofits.data._tenure import Dates
from eprofits.economics._economics import Economics
from eprofits.io._source import Table


@dataclass(frozen=True)
class CustomerTable:
    """How a table was read, wherever its rows are."""

    size: int
    churners: int
    roles: dict[str, str]
    labels: Labels
    named_churned: object  # the churner's label as the user named it, if they did
    economics: Economics  # unfitted, with its columns and units filled in
    dates: Dates
    choices: list[str]  # how each role was read, in words
    warnings: list[str]

    @property
    def named(self) -> dict[str, str]:
        """The roles, by the columns of what the user passed."""
        return self.roles

    @property
    def headcount(self) -> str:
        return f"Read {counted(self.size, 'customer')}, of whom {self.churners:,} churned"


@dataclass(frozen=True)
class LabelledCustomers(CustomerTable):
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
    def labelled(self) -> pl.DataFrame:
        return self.frame.with_columns(pl.Series(self.roles["label"], self.y))


@dataclass(frozen=True)
class LazyCustomers(CustomerTable):
    """Customers that stay in their engine."""

    frame: Any  # the usable rows, with CHURNED
    sample: Any  # of those rows, or all of them if they are few
    columns: list[str]  # the user's
