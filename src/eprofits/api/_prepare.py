"""A history as a table that models can learn from without seeing the future."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._docstrings import documented, with_example
from eprofits._frames import frame_in_library_of
from eprofits.api._command import command
from eprofits.api._examples import PREPARE
from eprofits.api._output_guard import OutputGuard
from eprofits.api._reading import effects_in, read_ledger, read_source
from eprofits.api._result import SAVING, Result
from eprofits.data.history._prepared_table import write_prepared_table
from eprofits.data.infer._history import load_history
from eprofits.io._partitioned_frame import SpillDirectory
from eprofits.io._paths import local_path
from eprofits.io._writers import table_writer
from eprofits.report._check_page import prepared_brief
from eprofits.settings._commands import PrepareSettings
from eprofits.settings._groups import FilePath


@with_example(PREPARE)
@dataclass(frozen=True, repr=False)
class Prepared(Result):
    """The result of :func:`prepare`."""

    _rows: SpillDirectory
    _like: Any  # an empty frame of the library that the customers came in

    @property
    def table(self) -> Any:
        """A row for each customer at each cut-off, as a frame.

        After the id come ``cutoff``, ``churned``, ``outcome_months`` and ``outcome_left``, and then
        the :attr:`features`. ``churned`` is missing where the horizon is not over.
        """
        return frame_in_library_of(self._rows.scan().collect(), self._like)

    @property
    def features(self) -> list[str]:
        """The columns that a model may learn from."""
        return list(self.to_dict()["features"])

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the table as ``.parquet``, ``.csv`` or ``.xlsx``."""
        path = local_path(out)
        write = table_writer(path, sheet="Prepared table")
        self._guard.write_files({path: lambda aside: write(self._rows.scan(), aside)}, force)


@with_example(PREPARE)
@command(PrepareSettings)
def prepare(settings: PrepareSettings) -> Prepared:
    """Turn a dated history into a row for each customer and month, with no look at the future."""
    guard = OutputGuard.from_settings(settings)
    if settings.out is not None:
        path = local_path(settings.out)
        table_writer(path)  # which refuses an unknown suffix, before the long work
        guard.check_files([path], settings.force)
    effects = effects_in(read_ledger(settings))
    with load_history(
        read_source(settings), settings, needs_revenue=False, effects=effects
    ) as loaded:
        diagnostics.emit(*loaded.warnings)
        summary, rows = write_prepared_table(
            loaded.history, loaded.schema.roles, loaded.features, loaded.excluded
        )
    prepared = Prepared(
        _record=summary,
        _brief=prepared_brief(summary, loaded.choices, diagnostics.emitted_texts()),
        _rows=rows,
        _like=frame_in_library_of(pl.DataFrame({"empty": [0]}), settings.customers),
        _guard=guard,
    )
    if settings.out is not None:
        prepared.save(settings.out, force=settings.force)
    return prepared
