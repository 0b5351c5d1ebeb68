"""The table that ``prepare`` writes, and that a plan can read in place of the history itself.

It has a row for each customer at each cut-off, and need not fit in memory.
"""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from eprofits import _progress
from eprofits._hashing import hash_ids
from eprofits._records import Record
from eprofits._text import months_text
from eprofits.data._active_customers import ActiveCustomers
from eprofits.data._calendar import date_of, days, month_after
from eprofits.data._export import Export
from eprofits.data._ids import require_unique
from eprofits.data.billing._periods import State
from eprofits.data.history._columns import (
    CUTOFF,
    DECISION,
    DURATION,
    EVENT,
    LABEL,
    MONTH,
    NEXT_RENEWAL,
    REVENUE,
    STATE,
    TENURE,
)
from eprofits.data.history._history import LOOKED_BACK, History, share_looked_back
from eprofits.data.history._standing import FACT_TYPES, with_short_names
from eprofits.data.history._summary import summarise_cutoffs
from eprofits.diagnostics import InputError
from eprofits.io._dates import as_dates
from eprofits.io._partitioned_frame import PartitionedFrame, SpillDirectory

_OUTCOME_COLUMNS = (LABEL, DURATION, EVENT)


class PreparedTableSummary(Record):
    customers: int
    """[customers] How many the history holds."""
    churners: int
    """[customers] How many of them have left at least once."""
    rows: int
    """[rows] The size of the table."""
    labelled_rows: int
    """[rows] Those whose outcome is known."""
    churned_rows: int
    """[rows] Those in which the customer left."""
    horizon: int
    """[months] The period that the label covers."""
    as_of: str
    """[date] The day of the export."""
    cutoffs: list[str]
    """[date] The days from which churn is forecast."""
    roles: dict[str, str]
    """The column that has each role."""
    features: list[str]
    """The columns that a model may learn from."""
    excluded: dict[str, str]
    """The reason for each column that is left out."""


def write_prepared_table(
    history: History, roles: dict[str, str], features: list[str], excluded: dict[str, str]
) -> tuple[PreparedTableSummary, SpillDirectory]:
    """Count every row into temporary files."""
    timeline = history.timeline
    cutoffs = history.past.vstack(history.today)
    names = [history.ids.name, CUTOFF, *_OUTCOME_COLUMNS, TENURE]
    if "revenue" in roles or "clv" in roles:  # a plan needs it even where it is no feature
        names.append(roles.get("clv", REVENUE))
    names = list(dict.fromkeys([*names, *features]))
    if history.has_standing:  # which a plan needs, and which is no feature
        names += FACT_TYPES

    table = SpillDirectory()
    for rows in _progress.track(history.blocks(cutoffs, features), history.block_count, "Counting"):
        table.add(rows.select(names))
    label = pl.col(LABEL)
    counts = table.scan().select(rows=pl.len(), labelled=label.count(), churned=label.sum())
    size, labelled, churned = counts.collect().row(0)
    if not labelled:
        span = timeline.known - int(cutoffs["month"][0])
        raise InputError(
            f"The history is too short for a horizon of {months_text(history.horizon)}: no row is "
            "followed by that much data, so no row has a known outcome.",
            code="history-too-short",
            hint=timeline.advice_when_too_short(history.horizon, span),
        )
    summary = PreparedTableSummary(
        customers=history.customers,
        churners=history.churners,
        rows=size,
        labelled_rows=labelled,
        churned_rows=churned,
        horizon=history.horizon,
        as_of=str(date_of(timeline.as_of)),
        cutoffs=[str(date_of(day)) for day in cutoffs["day"]],
        roles=roles,
        features=features,
        excluded=excluded,
    )
    return summary, table


def read_prepared_table(
    export: Export,
    usual_id: str,
    columns: Sequence[str],
    text: Collection[str],
    since: int | None,
    money: str | None,
) -> ActiveCustomers:
    """The customers at the last cut-off, and those at the latest ones after the day ``since``."""
    outcomes = [] if since is None else [name for name in _OUTCOME_COLUMNS if export.has(name)]
    facts = [name for name in FACT_TYPES if export.has(name)]
    headers = export.find_columns([CUTOFF, *columns, *outcomes, *facts], usual_id)
    id_column = str(export.id_column(usual_id))
    table = PartitionedFrame.from_batches(_typed(rows) for _, rows in export.batches(headers, text))
    cutoffs = table.scan([CUTOFF]).drop_nulls().unique().sort(CUTOFF).collect()[CUTOFF]
    last_cutoff = cutoffs[-1]
    everyone = [ids.drop_nulls().unique(maintain_order=True) for ids in table.batches([id_column])]
    active = ActiveCustomers.on_day(
        (rows.filter(pl.col(CUTOFF) == last_cutoff) for rows in table.batches()),
        everyone=pl.concat(everyone).to_series(),
        as_of=str(last_cutoff - datetime.timedelta(days=1)),
        export=summarise_cutoffs(
            table.batches([id_column, CUTOFF, money or CUTOFF]), id_column, money
        ),
    )
    require_unique(active.rows.frame([id_column]).to_series(), "the last cut-off")
    if since is None or len(outcomes) < len(_OUTCOME_COLUMNS):
        return active
    return replace(active, past=_looked_back(table, active, since))


def _looked_back(
    table: PartitionedFrame, active: ActiveCustomers, since: int
) -> list[ActiveCustomers]:
    """The customers at each of the latest cut-offs after that day which have outcomes."""
    followed = table.scan().filter(pl.col(CUTOFF) > date_of(since), pl.col(DURATION) > 0)
    cutoffs = followed.select(CUTOFF).unique().sort(CUTOFF).collect()[CUTOFF][-LOOKED_BACK:]
    if cutoffs.is_empty():
        return []
    share = share_looked_back(active)
    as_booleans = pl.col(LABEL, EVENT).cast(pl.String).str.to_lowercase().is_in(["true", "1"])
    samples = []
    for rows in table.batches():
        rows = rows.filter(pl.col(CUTOFF).is_in(cutoffs.implode()), pl.col(DURATION) > 0)
        draws = hash_ids([rows[active.ids.name]]) / 2**64
        samples.append(rows.filter(draws <= share).with_columns(as_booleans))
    past = pl.concat(samples).sort(CUTOFF, maintain_order=True)
    return [active.with_rows([month]) for month in past.partition_by(CUTOFF)]


def _typed(rows: pl.DataFrame) -> pl.DataFrame:
    rows = with_short_names(_with_typed_facts(rows))
    (dates,), _ = as_dates([rows[CUTOFF]], None)
    cutoffs = days(dates)
    return rows.with_columns(month_after(pl.lit(cutoffs)).alias(MONTH), cutoffs.cast(pl.Date))


def _with_typed_facts(rows: pl.DataFrame) -> pl.DataFrame:
    """A table without them has only paying customers, whom no term binds."""
    if STATE not in rows.columns:
        rows = rows.with_columns(pl.lit(State.PAYING.value).alias(STATE))
    for name in (DECISION, NEXT_RENEWAL):
        if name in rows.columns and rows[name].count():
            (dates,), _ = as_dates([rows[name]], None)
            rows = rows.with_columns(dates.alias(name))
        else:
            rows = rows.with_columns(pl.lit(None).alias(name))
    return rows.cast(pl.Schema(FACT_TYPES), strict=False)
