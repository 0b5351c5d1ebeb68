"""Leave out the rows of a history that cannot be used, and say how many and why."""

from collections.abc import Mapping

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._missing_values import is_large_loss
from eprofits.diagnostics import InputError


def fill_missing_revenue(rows: pl.DataFrame, header: str) -> pl.DataFrame:
    missing = rows["revenue"].null_count()
    if missing:
        diagnostics.warn(
            "missing-revenue",
            f"{header!r} is missing in {counted(missing, 'row')}, where it counts as zero.",
        )
    return rows.with_columns(pl.col("revenue").fill_null(0))


def with_others_of_customer(is_faulty: pl.Expr) -> pl.Expr:
    """Faults are rare, so this is much quicker than grouping the rows by their "id"."""
    return pl.col("id").is_in(pl.col("id").filter(is_faulty).implode())


def drop_faulty_rows(
    frame: pl.DataFrame, faults: Mapping[str, pl.Expr], may_be_many: bool = False
) -> pl.DataFrame:
    """``faults`` has the rows to leave out for each reason. A null counts as a fault."""
    for reason, rows in faults.items():
        kept = frame.filter(~rows.fill_null(True))
        if kept.is_empty():
            raise InputError(
                f"No row is left after leaving out those where {reason}.",
                code="no-usable-rows",
                hint="Correct those rows.",
            )
        if len(kept) < len(frame):
            lost = counted(len(frame) - len(kept), "row")
            customers = frame["id"].drop_nulls().n_unique() - kept["id"].n_unique()
            if customers:
                lost += f", and with them {counted(customers, 'customer')},"
            if may_be_many or not is_large_loss(len(frame) - len(kept), len(frame)):
                diagnostics.warn("unusable-rows", f"Left out {lost} because {reason}.")
            else:
                diagnostics.ask(
                    "unusable-rows",
                    f"Of {counted(len(frame), 'row')}, {lost} cannot be used because {reason}. "
                    "Without so many, the figures would not describe your customers.",
                    "Correct those rows, or remove any that are not customers.",
                )
        frame = kept
    return frame
