"""An event table's columns: which they are, and each batch of them in a compact form."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from eprofits._text import counted, fold, listing
from eprofits.data._headers import same_header
from eprofits.data.events._features import EventSchema, to_billionths
from eprofits.data.events._matching import CustomerLookup, match_ids_by_cells, match_ids_by_header
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io._distinct_values import MISSING, VOID
from eprofits.io._reading_warnings import ReadingWarning
from eprofits.io._tables import RawTable
from eprofits.io._type_inference import infer_types

_LARGEST_AMOUNT = 1e18


class CellCodes:
    """Numbers a column's distinct cells as they come, so that each is read once, at the end."""

    def __init__(self) -> None:
        self.counts = Counter[Any]()  # of each cell, in the order of the codes

    def encode(self, cells: pl.Series) -> pl.Series:
        distinct = cells.drop_nulls().alias("cell").value_counts().sort("cell")
        if distinct.is_empty():
            return pl.repeat(None, len(cells), dtype=pl.UInt32, eager=True)
        self.counts.update(dict(distinct.iter_rows()))
        code_of = {cell: code for code, cell in enumerate(self.counts)}
        codes = [code_of[cell] for cell in distinct["cell"]]
        return cells.replace_strict(distinct["cell"], codes, default=None, return_dtype=pl.UInt32)

    def levels(self) -> list[str | None]:
        """By code. They have no case, so that next month's export spells them alike."""
        return [None if re.match(VOID, cell) else fold(cell) for cell in self.counts]


class EventColumns(ABC):
    """The roles of an event table's columns, while the table is read.

    ``SchemaColumns`` takes them from a schema. ``data.infer`` guesses them instead, batch by
    batch, so that proposing a schema needs no second pass over the events.
    """

    def __init__(self, id: str, date: str, lookup: CustomerLookup) -> None:
        self.id = id
        self.date = date
        self.lookup = lookup
        self.renamed: dict[str, str] = {}  # from the table's headers to the names used here
        self.usual_date_order: str | None = None
        self.amounts: list[str] = []
        self.kinds: dict[str, CellCodes] = {}
        self.excluded: dict[str, str] = {}  # the reason for each column that is no feature
        self._too_large = Counter[str]()

    @abstractmethod
    def encode(self, batch: RawTable, warnings: list[ReadingWarning]) -> list[pl.Series]:
        """The batch's amounts as floats and its kinds as codes, as ``addends`` reads them."""

    @abstractmethod
    def final_schema(self, rows: int, date_order: str | None, monthly: bool) -> EventSchema:
        """The schema, once so many rows have been encoded and their dates read in this order.

        ``monthly`` says that nearly all of them are dated the first of a month.
        """

    def read_amounts(
        self, batch: RawTable, candidates: Sequence[str], warnings: list[ReadingWarning]
    ) -> list[pl.Series]:
        """Encode the amounts. The ``candidates`` that hold numbers become amounts too."""
        cells = pl.DataFrame([batch.frame[name] for name in [*self.amounts, *candidates]])
        encoded = []
        for column in infer_types(cells, batch.places, batch.number_format, warnings):
            if column.dtype.is_numeric():
                if column.name not in self.amounts:
                    self.amounts.append(column.name)
                amounts = column.cast(pl.Float64)
                too_large = amounts.abs() > _LARGEST_AMOUNT
                self._too_large[column.name] += int(too_large.sum())
                encoded.append(amounts.set(too_large, None).alias(f"amount {column.name}"))
            elif column.name in self.amounts and has_values(column):
                text = column.filter(column.cast(pl.String).str.contains(r"[^-\d.,]|^0\d"))
                raise InputError(
                    f"Column {column.name!r} holds amounts that are summed, but also text such as "
                    f"{listing(text.head(1))}.",
                    code="text-among-amounts",
                    hint="Write numbers there, or leave the cells empty.",
                )
        return encoded

    def encode_kind(self, cells: pl.Series) -> pl.Series:
        return self.kinds[cells.name].encode(cells).alias(f"kind {cells.name}")

    def addends(self, schema: EventSchema) -> list[pl.Expr]:
        """What each encoded event adds to the schema's totals, after the count of events."""
        addends = [to_billionths(pl.col(f"amount {name}")) for name in schema.amounts]
        for name, counted_levels in schema.kinds.items():
            levels = self.kinds[name].levels()
            for counted_level in counted_levels:
                codes = [code for code, level in enumerate(levels) if level == counted_level]
                addends.append(pl.col(f"kind {name}").is_in(codes).cast(pl.UInt32))
        return addends

    def amount_warnings(self) -> list[Diagnostic]:
        return [
            Diagnostic(
                "amounts-too-large",
                f"Left out {counted(count, 'value')} of {name!r} for being infinite or too large.",
            )
            for name, count in self._too_large.items()
            if count
        ]


class SchemaColumns(EventColumns):
    """The columns that a schema names, which leaves nothing to choose."""

    def __init__(
        self, schema: EventSchema, table: str, first: RawTable, lookups: Sequence[CustomerLookup]
    ) -> None:
        renamed = _find_columns(schema, first.header)
        match = match_ids_by_header([schema.id], lookups, table)
        _, lookup = match or match_ids_by_cells(first.frame.rename(renamed), [schema.id], lookups)
        super().__init__(schema.id, schema.date, lookup)
        self.renamed = renamed
        self.usual_date_order = schema.date_order
        self.amounts = list(schema.amounts)
        self.kinds = {name: CellCodes() for name in schema.kinds}
        self._schema = schema
        self._empty_amounts = list(schema.amounts)  # so far

    def encode(self, batch: RawTable, warnings: list[ReadingWarning]) -> list[pl.Series]:
        self._empty_amounts = [
            name for name in self._empty_amounts if not has_values(batch.frame[name])
        ]
        encoded = self.read_amounts(batch, candidates=[], warnings=warnings)
        for name, levels in self._schema.kinds.items():
            cells = batch.frame[name].cast(pl.String)
            wanted = [cell for cell in cells.drop_nulls().unique() if fold(cell) in levels]
            encoded.append(self.encode_kind(cells.set(~cells.is_in(wanted), None)))
        return encoded

    def final_schema(self, rows: int, date_order: str | None, monthly: bool) -> EventSchema:
        if self._empty_amounts:
            raise InputError(
                f"The run learnt from the sums of {listing(self._empty_amounts)}, but no event has "
                "a number there.",
                code="empty-column",
                hint="Export the amounts as before.",
            )
        return self._schema


def _find_columns(schema: EventSchema, header: list[str]) -> dict[str, str]:
    """Map the table's spelling of each of the schema's columns to the schema's."""
    spellings = {name: same_header(name, header) for name in schema.columns}
    missing = [name for name, same in spellings.items() if not same]
    if missing:
        raise InputError(
            f"The run learnt from {listing(missing)} in {schema.name!r}, which this table lacks.",
            code="missing-column",
            hint="Export it with the same columns as before.",
        )
    return {same[0]: name for name, same in spellings.items()}


def has_values(cells: pl.Series) -> bool:
    def all_missing(some: pl.Series) -> bool:
        return some.cast(pl.String).str.contains(MISSING).all()

    # The first cells mostly settle it.
    return not (all_missing(cells.head(100)) and all_missing(cells.drop_nulls()))
