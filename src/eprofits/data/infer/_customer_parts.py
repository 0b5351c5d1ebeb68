"""Whether a large table can be read for some customers at a time, before its schema is known."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import polars as pl

from eprofits import diagnostics
from eprofits.data._amount_columns import require_still_uniform
from eprofits.data._export import Export
from eprofits.data._ids import is_id_of_customer
from eprofits.data.billing._billing import Shape
from eprofits.data.history._parts import LaterPart
from eprofits.data.history._schema import HistorySchema
from eprofits.data.infer._history_roles import history_roles
from eprofits.data.infer._history_shape import is_history
from eprofits.data.infer._layout import find_layout
from eprofits.data.infer._roles import copy_economics
from eprofits.diagnostics import InputError
from eprofits.io._keyed_parts import KeyedParts, read_in_parts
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
    def later_parts(self) -> Iterator[LaterPart]:
        # Typing would take long to leave the columns of ids and dates as they are.
        text = self.frame.head(_GLANCE).select(pl.col(pl.String))
        free_text = [values.name for values in text if values.n_unique() > _MANY_LEVELS]
        for cells in self.parts.later:
            yield partial(_typed, cells, unused=self.unused, text=free_text)

    def stands_for_all(self, schema: HistorySchema) -> bool:
        """Whether the other parts can be read by the schema that was found from this one."""
        if schema.roles.get("id") != self.parts.key:  # a customer may be in several parts
            return False
        try:
            require_still_uniform(Export(self.parts), schema.uniform_columns, schema.money_header)
        except InputError:
            return False
        return True

    def whole(self) -> Table:
        return self.parts.source.read(unused=self.unused)


def read_by_customer(source: Source, settings: HistorySettings, unused: Collection[str]) -> Table:
    """The whole table, or else the ``FirstPart`` of a large billing export."""

    def choose_key(glance: RawTable) -> str | None:
        return _customer_column(glance.table(unused=glance.header).frame, settings)

    cells = read_in_parts(source, choose_key)
    if isinstance(cells, RawTable):
        return cells.table(unused=unused)
    if not cells.first_shows_every_column:  # so it cannot show what each is for
        return source.read(unused=unused)
    first = FirstPart(**vars(cells.first.table(unused=unused)), parts=cells, unused=unused)
    if _customer_column(first.frame, settings) != cells.key:  # the first rows misled
        return first.whole()
    return first


def _typed(cells: RawTable, unused: Collection[str], text: Collection[str]) -> pl.DataFrame:
    table = cells.table(unused=unused, text=text)
    diagnostics.emit(*table.warnings)
    return table.frame


def _customer_column(frame: pl.DataFrame, settings: HistorySettings) -> str | None:
    """The column of ids, if the rows surely become paid periods and it surely names customers."""
    with suppress(InputError), diagnostics.capture(), diagnostics.gathering_questions():
        if not is_history(frame, settings):
            return None
        layout = find_layout(frame, settings)
        economics = copy_economics(settings)
        shaped = history_roles(frame, settings, economics, layout, needs_revenue=False)
        id = shaped.roles.get("id")
        if id is None or shaped.shape is Shape.SNAPSHOTS:
            return None
        # Only the whole table shows whether another column links one customer's subscriptions.
        may_be_a_subscription = shaped.shape is Shape.SUBSCRIPTIONS and not layout.system
        may_be_a_subscription &= not is_id_of_customer(id)
        if not (may_be_a_subscription and frame[id].is_unique().all()):
            return id
    return None
