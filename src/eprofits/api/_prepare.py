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
from eprofits.api._reading import read
from eprofits.api._result import SAVING, Result
from eprofits.data.history._training_table import spilled
from eprofits.data.infer._history import load_history
from eprofits.io._partitioned_frame import SpillDirectory
from eprofits.io._paths import local
from eprofits.io._writers import table_writer
from eprofits.report._check_page import table_brief
from eprofits.settings._commands import PrepareSettings
from eprofits.settings._groups import FilePath


@with_example(PREPARE)
@dataclass(frozen=True, repr=False)
class Prepared(Result):
    """The result of :func:`prepare`."""

    _rows: SpillDirectory
    _like: Any

    @property
    def table(self) -> Any:
        """A row for each customer at each cut-off, as a frame.

        After the id come ``cutoff``, ``churned``, ``outcome_months`` and ``outcome_left``, and then
        the :attr:`features`. ``churned`` is missing where the horizon is not over.
        """
        return frame_in_library_of(self._rows.frame.collect(), self._like)

    @property
    def features(self) -> list[str]:
        """The columns that a model may learn from."""
        return list(self.to_dict()["features"])

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the table as ``.parquet``, ``.csv`` or ``.xlsx``."""
        write = table_writer(path := local(out))
        self._guard.write_files({path: lambda aside: write(self._rows.frame, aside)}, force)


@with_example(PREPARE)
@command(PrepareSettings)
def prepare(settings: PrepareSettings) -> Prepared:
    """Turn a dated history into a row for each customer and month, with no look at the future."""
    guard = OutputGuard.of(settings)
    if settings.out is not None:
        table_writer(path := local(settings.out))
        guard.check_files([path], settings.force)
    with load_history(read(settings), settings, valued=False) as opened:
        diagnostics.uncoded(*opened.warnings)
        found, rows = spilled(opened)
    brief = table_brief(found, opened.choices, diagnostics.emitted_texts())
    like = frame_in_library_of(pl.DataFrame({"empty": [0]}), settings.customers)
    result = Prepared(found, brief, rows, like, _guard=guard)
    if settings.out is not None:
        result.save(settings.out, force=settings.force)
    return result
