"""Whether a large table can be read for some customers at a time, before its schema is known."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import polars as pl

from eprofits import diagnostics
from eprofits.data._headers import same_header
from eprofits.data.history._parts import LaterParts
from eprofits.data.history._schema import HistorySchema
from eprofits.data.infer._billing_shape import customer_columns
from eprofits.data.infer._history_roles import history_roles
from eprofits.data.infer._history_shape import has_dates, is_history, may_be_history
from eprofits.data.infer._layout import find_layout
from eprofits.data.infer._roles import copy_economics
from eprofits.diagnostics import InputError
from eprofits.io._keyed_parts import EACH_ROW, KeyedParts, read_in_parts
from eprofits.io._source import Source
from eprofits.io._tables import RawTable, Table
from eprofits.settings._commands import HistorySettings

_GLANCE = 50_000  # rows
_MANY_LEVELS = 1000


@dataclass(frozen=True, kw_only=True)
class FirstPart(Table):
    """All the rows of a random sample of a history's customers, from which its schema is found."""

    parts: KeyedParts
    unused: Collection[str]

    @property
    def later_parts(self) -> LaterParts:
        # Typing would take long to leave the columns of ids and dates as they are.
        text = self.frame.head(_GLANCE).select(pl.col(pl.String))
        free_text = [values.name for values in text if values.n_unique() > _MANY_LEVELS]
        key = self.parts.key
        if key in free_text and not text[key].str.contains(r"\d").all():
            free_text.remove(key)  # as the spellings of a name are merged
        return LaterParts(self.parts, partial(_typed, unused=self.unused, text=free_text))

    def is_split_by_id(self, schema: HistorySchema) -> bool:
        return schema.roles.get("id", EACH_ROW) == self.parts.key

    def has_whole_customers(self, schema: HistorySchema) -> bool:
        return self.is_split_by_id(schema) or schema.roles.get("group") == self.parts.key

    def sample_by(self, column: str) -> pl.DataFrame:
        """All the rows of some of its values, from every part."""
        return self.later_parts.type_cells(self.parts.sample_by(column))

    def split_by(self, column: str) -> Table:
        return _first_part(read_in_parts(self.parts.source, lambda _: column), self.unused)

    def whole(self) -> Table:
        return self.parts.source.read(unused=self.unused)


def read_by_customer(
    source: Source, settings: HistorySettings, unused: Collection[str], prefers_dates: bool
) -> Table:
    """The whole table, or else the ``FirstPart`` of a large billing export.

    A command that ``prefers_dates`` reads them even where the table has a label too.
    """

    def choose_key(glance: RawTable) -> str | None:
        first_rows = glance.table(unused=glance.header)
        sure_key = _customer_column(first_rows, settings, prefers_dates)
        return sure_key or _likely_key(first_rows.frame, settings, prefers_dates)

    table = _first_part(read_in_parts(source, choose_key), unused)
    if not isinstance(table, FirstPart):
        return table
    key = _customer_column(table, settings, prefers_dates)
    if key == table.parts.key:
        return table
    return table.whole() if key is None else table.split_by(key)  # as the first rows misled


def every_row(table: Table) -> Table:
    return table.whole() if isinstance(table, FirstPart) else table


def _first_part(cells: RawTable | KeyedParts, unused: Collection[str]) -> Table:
    if isinstance(cells, RawTable):
        return cells.table(unused=unused)
    return FirstPart(**vars(cells.first.table(unused=unused)), parts=cells, unused=unused)


def _typed(cells: RawTable, unused: Collection[str], text: Collection[str]) -> pl.DataFrame:
    table = cells.table(unused=unused, text=text)
    diagnostics.emit(*table.warnings)
    return table.frame


def _customer_column(table: Table, settings: HistorySettings, prefers_dates: bool) -> str | None:
    """The key by which to split it, if it surely is a history."""
    frame = table.frame
    with _only_guessing():
        layout = find_layout(frame, settings, table.joined)
        may_use_dates = prefers_dates and settings.window is None
        has_both_dates = may_use_dates and has_dates(frame, settings, layout, both=True)
        if has_both_dates or is_history(frame, settings):
            economics = copy_economics(settings)
            shaped = history_roles(frame, settings, economics, layout, needs_revenue=False)
            return shaped.roles.get("id", EACH_ROW)
    return None


def _likely_key(
    first_rows: pl.DataFrame, settings: HistorySettings, prefers_dates: bool
) -> str | None:
    """Where they do not settle it, the first part by this key will."""
    with _only_guessing():
        if may_be_history(first_rows, settings, prefers_dates):
            named = same_header(settings.group or settings.id, first_rows.columns)
            return next(iter(named or customer_columns(first_rows)), None)
    return None


@contextmanager
def _only_guessing() -> Iterator[None]:
    """The real reading will say whatever there is to say."""
    with suppress(InputError), diagnostics.capture(), diagnostics.gathering_questions():
        yield
