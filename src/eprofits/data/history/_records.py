"""A history's rows, typed and cleaned, before they are joined into a timeline."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, fold, words
from eprofits.data._calendar import days, is_placeholder
from eprofits.data._ids import ROW, other_id_columns
from eprofits.data._labels import STAYED_WORDS, Labels, blank_missing_labels
from eprofits.data._missing_values import is_large_loss, warn_of_copies
from eprofits.data._tenure import DAY_FIRST, order_name
from eprofits.data.billing._amounts import read_numbers
from eprofits.data.billing._statuses import Status, has_status
from eprofits.data.history._timeline import Timeline
from eprofits.economics._time_units import UNITS
from eprofits.io._dates import as_months_or_dates, without_times, zones
from eprofits.io._writers import unescape_ids

# The roles that hold dates, and their columns among the records.
DATE_COLUMNS = {"snapshot": "date", "start": "start", "end": "end"}
_JOINED_ID = "contact|ticket|address"  # which tells rows apart, but not subscriptions
_CHARGE_ID = "(?:invoice|payment|charge|transaction|line)(?: line| item)* (?:id|number|no)"


@dataclass(frozen=True)
class Records:
    """The usable rows of one export, and what was found in reading them."""

    source: pl.DataFrame  # the user's columns
    id_column: str | None
    # By "row" in the source, with the "customer", their "id", and what the roles' columns hold.
    frame: pl.DataFrame
    as_of: int | None  # if the user gave it
    date_order: str | None
    labels: Labels
    time_zones: Counter[str]
    accept_changes: bool  # the user says that what looks like damage is real
    unusable_rows: int  # which were left out, with a warning
    # An export that was read in parts has its timeline already, and only these other id columns.
    timeline: Timeline | None = None
    other_ids: Sequence[str] | None = None

    @cached_property
    def ids(self) -> pl.Series:
        """By customer."""
        customers = self.frame["customer"].to_numpy()
        places = np.zeros(int(customers.max()) + 1 if len(customers) else 0, np.uint32)
        places[customers] = np.arange(len(customers), dtype=np.uint32)
        return self.frame["id"].gather(places).alias(self.id_column or ROW)

    @property
    def day_column(self) -> str:
        return _day_column(self.frame)

    def column(self, name: str) -> pl.Series:
        """A column of the source, for these rows."""
        return self.source[name].gather(self.frame["row"])

    def keyed_by(self, id_column: str) -> Self:
        """The same rows, with another column taken to name the customer."""
        frame = self.frame.with_columns(id=self.column(id_column)).drop_nulls("id")
        return replace(
            self,
            id_column=id_column,
            frame=number_customers(frame),
            unusable_rows=len(self.source) - len(frame),
        )

    def event_keys(self) -> dict[str, pl.DataFrame]:
        """For each column by which an event may name its customer, its "id" and "customer"."""
        if self.id_column is None:
            return {}
        customers = pl.int_range(len(self.ids), dtype=pl.UInt32, eager=True)
        keys = {self.id_column: pl.DataFrame({"id": unescape_ids(self.ids), "customer": customers})}
        other_ids = self.other_ids
        if other_ids is None:
            other_ids = other_id_columns(self.source, self.id_column)
        for name in other_ids:
            ids = unescape_ids(self.column(name)).alias("id")
            pairs = self.frame.select(ids, "customer").drop_nulls().unique(maintain_order=True)
            if pairs["id"].is_unique().all():
                keys[name] = pairs
        return keys


def _day_column(rows: pl.DataFrame) -> str:
    """The one that dates a row: a snapshot's own, or else its start."""
    return "date" if "date" in rows.columns else "start"


def number_customers(frame: pl.DataFrame) -> pl.DataFrame:
    """In the order of their ids. Ranking every row would take several times as long."""
    numbers = frame["id"].unique().sort().to_frame().with_row_index("customer")
    return frame.drop("customer", strict=False).join(numbers, "id", "left", maintain_order="left")


def places_of_repeats(rows: pl.DataFrame) -> pl.Series:
    """The places of the rows that equal another. Sorted hashes rule out most rows quickly."""
    hashes = rows.hash_rows()
    ordered = np.sort(hashes.to_numpy())
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    suspects = hashes.is_in(repeated.implode()).arg_true()
    return suspects.filter(rows[suspects].is_duplicated())


def drop_repeated_rows(source: pl.DataFrame) -> pl.DataFrame:
    places = places_of_repeats(source)
    if places.is_empty():
        return source
    copies = places.filter(~source[places].to_struct().is_first_distinct())
    warn_of_copies(len(copies))
    return source.filter(pl.repeat(True, len(source), eager=True).scatter(copies, False))


def check_repeated_charges(records: Records) -> None:
    """A join repeats a row with other columns beside it, and its revenue would be added up."""
    if records.id_column is None:
        return
    dates = [name for name in DATE_COLUMNS.values() if name in records.frame.columns]
    is_charged = pl.col("revenue") > 0
    if "status" in records.frame.columns:  # an invoice that was void is issued again
        is_charged &= ~has_status(Status.NEVER_PAID, Status.PAST_DUE)
    charges = records.frame.select("row", "customer", *dates, "revenue", is_charged=is_charged)
    charges = charges.filter("is_charged")
    alike = charges[places_of_repeats(charges.drop("row"))]
    if alike.is_empty():
        return
    keys = alike.drop("row")
    ids = other_id_columns(records.source, records.id_column)
    ids += [name for name in records.source.columns if re.fullmatch(_CHARGE_ID, words(name))]
    for number, name in enumerate(ids):
        if not re.search(_JOINED_ID, words(name)):
            keys = keys.with_columns(records.source[name].gather(alike["row"]).alias(str(number)))
    repeats = len(keys) - keys.n_unique()
    finding = f"Another row has the same ids, dates and amount in {counted(repeats, 'case')}"
    hint = "Keep one row for each subscription, or give each subscription an id of its own."
    if is_large_loss(repeats, len(charges)):
        message = f"{finding}, as after a join. Adding them up would value customers too highly."
        diagnostics.ask("repeated-charges", message, hint)
    elif repeats:
        message = f"{finding}. Each is taken to be a further subscription, and is added up."
        diagnostics.warn("repeated-charges", message, hint)


def order_tied_rows(source: pl.DataFrame, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Put a customer's rows of the same day in the order of their cells.

    Of those with the same revenue, the last describes the customer. Which that is must not depend
    on the order of the export.
    """
    tied = places_of_repeats(rows.select("id", _day_column(rows)))
    if tied.is_empty():
        return source, rows
    cells = [column.gather(tied) for column in source if column.dtype not in (pl.Object, pl.Null)]
    by_cells = pl.DataFrame(cells).to_struct().arg_sort()
    order = pl.int_range(len(rows), eager=True).scatter(tied, tied.gather(by_cells))
    return source[order], rows[order]


def count_time_zones(source: pl.DataFrame, roles: Mapping[str, str]) -> Counter[str]:
    stated = Counter[str]()
    for role in DATE_COLUMNS:
        if role in roles:
            stated += zones(source[roles[role]])
    return stated


def read_dates(
    source: pl.DataFrame,
    headers: Mapping[str, str],
    given_order: str | None,
    usual_order: str | None,
) -> tuple[dict[str, pl.Series], str | None]:
    """Return the days of the columns with these headers, and their order of day and month."""
    cells = [without_times(source[header]) for header in headers.values()]
    dates, day_first = as_months_or_dates(
        cells, DAY_FIRST.get(given_order), DAY_FIRST.get(usual_order)
    )
    return dict(zip(headers, map(days, dates), strict=True)), order_name(day_first)


def read_tenure(cells: pl.Series, unit: str | None) -> pl.Series:
    """Months that were written as days or years may fall just short of a whole one."""
    months = UNITS["tenure_unit"][unit or "months"]
    return read_numbers(cells, "tenure", least=0) * months + 0.02


def read_label(
    label: pl.Series, known: Labels, churned: object
) -> tuple[dict[str, pl.Series], Labels]:
    """Return what the label says of each row, and the values that it was found to have.

    A row is "flagged" as a churner's, or has "stayed"; it is "current" if a word says so.
    """
    label = blank_missing_labels(label, churned)
    flagged = pl.Series(known.churners(label, churned))
    levels = label.drop_nulls().unique()
    current_levels = [level for level in levels if fold(level) in STAYED_WORDS]
    columns = {
        "flagged": flagged,
        "stayed": label.is_not_null() & ~flagged,
        "current": label.is_in(current_levels).fill_null(False),
    }
    return columns, Labels.from_values(levels, label.filter(flagged).unique())


def warn_of_placeholder_ends(frame: pl.DataFrame, header: str) -> None:
    placeholders = frame.select(is_placeholder(pl.col("end")).sum()).item()
    if placeholders:
        diagnostics.warn(
            "placeholder-dates",
            f"{header!r} is a placeholder, such as 9999-12-31, in {counted(placeholders, 'row')}. "
            "Those rows are read as having no end date.",
        )
