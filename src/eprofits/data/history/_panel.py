"""A history as a table to learn from: a row for each customer at each cut-off."""

from dataclasses import dataclass
from io import BytesIO
from typing import ClassVar

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, months_text
from eprofits.data._calendar import date_of
from eprofits.data._customers import LabelledCustomers
from eprofits.data.billing._periods import Arrears
from eprofits.data.history._columns import CUTOFF, DURATION, EVENT, LABEL, MONTH
from eprofits.data.history._history import History
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._standing import FACT_TYPES
from eprofits.diagnostics import InputError

MOST_ROWS = 1_000_000
_MOST_CUTOFFS = 48  # beyond which a business has changed too much to learn from
_BLOCK_ROWS = 250_000  # the most that are counted at once, which takes several times their memory


class CompressedRows:
    """Rows that are seldom needed, and take a fraction of their memory in the meantime."""

    def __init__(self) -> None:
        self._blocks: list[bytes] = []

    def add(self, rows: pl.DataFrame) -> None:
        block = BytesIO()
        rows.write_ipc(block, compression="zstd")
        self._blocks.append(block.getvalue())

    def read(self) -> pl.DataFrame:
        return pl.concat(pl.read_ipc(block) for block in self._blocks)


@dataclass(frozen=True)
class Panel(LabelledCustomers):
    """Its ``frame`` has the rows whose horizon is over. It counts customers, and not rows."""

    working_columns: ClassVar[tuple[str, ...]] = (MONTH, DURATION, EVENT, *FACT_TYPES)

    schema: HistorySchema
    followed: CompressedRows  # every past row that was followed for a month or more
    today: pl.DataFrame
    # What the whole history shows of the columns, before any split's training rows are screened.
    candidate_features: list[str]
    excluded: dict[str, str]
    allows_for_contacts: bool  # whether a ledger said whom campaigns had contacted
    arrears: Arrears | None

    @property
    def months(self) -> np.ndarray:
        return self.frame[MONTH].to_numpy()

    @property
    def base_size(self) -> int:
        return round(len(self.today) / self.sampled)

    @property
    def campaigns(self) -> np.ndarray:
        return self.months


@dataclass(frozen=True)
class PanelRows:
    labelled: pl.DataFrame
    followed: CompressedRows
    today: pl.DataFrame
    share_sampled: float


def sample_panel_rows(history: History, roles: dict[str, str], seed: int) -> PanelRows:
    """Count the rows at the latest cut-offs, of as many customers as can be learnt from."""
    timeline = history.timeline
    past = history.past[-max(_MOST_CUTOFFS, 4 * history.horizon) :]
    _, active = timeline.by_month(int(past["month"][0]) if len(past) else timeline.known)
    share = MOST_ROWS / max(active.sum(), 1)
    chosen = np.random.default_rng(seed).random(len(history.ids)) < share
    if share < 1:
        diagnostics.warn(
            "history-sampled",
            f"The history is large, so a random sample of {chosen.sum():,} of its {len(chosen):,} "
            "customers is used to train and test the models. The test's totals cover only that "
            "sample, but a plan covers every customer.",
        )

    carried = [name for role, name in roles.items() if role in ("group", "revenue")]
    carried += [name for name in history.source.columns if name not in roles.values()]
    cutoffs = past.vstack(history.today)
    labelled_blocks = []
    followed = CompressedRows()
    today_blocks = []
    for rows in history.blocks(cutoffs, carried, chosen, size=_BLOCK_ROWS // len(cutoffs)):
        labelled_blocks.append(rows.drop_nulls(LABEL))
        followed.add(rows.filter(pl.col(DURATION) > 0))
        today_blocks.append(rows.filter(pl.col(CUTOFF) > date_of(timeline.as_of)))
    # NumPy can share the memory of a column only if that is in one piece.
    labelled = pl.concat(labelled_blocks, rechunk=True)
    labelled = labelled.with_columns(pl.col(DURATION).clip(None, history.horizon))
    _require_enough_outcomes(history, labelled)
    return PanelRows(
        labelled=labelled,
        followed=followed,
        today=pl.concat(today_blocks, rechunk=True),
        share_sampled=float(chosen.mean()),
    )


def _require_enough_outcomes(history: History, labelled: pl.DataFrame) -> None:
    horizon = history.horizon
    months = labelled[MONTH].unique().sort()
    if months.is_empty() or months[-1] - months[0] < horizon:
        span = 0
        if len(history.past):
            span = max(history.timeline.known - int(history.past["month"][0]), 0)
        raise InputError(
            f"The history is too short for a horizon of {months_text(horizon)}, the period to "
            f"forecast. It shows who left in {counted(span, 'whole month')}, but {2 * horizon} "
            f"months in a row are needed: {horizon} to learn from and {horizon} to test on.",
            code="history-too-short",
            hint=history.timeline.advice_when_too_short(horizon, span // 2),
        )
    if not labelled[LABEL].any():
        raise InputError(
            "Nobody leaves in this history, so there is nothing to learn.",
            code="no-churners",
            hint="Export the customers who have left too, and check `end=` and `as_of=`.",
        )
