"""How an export is read whose rows become paid periods."""

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import (
    NEVER,
    is_placeholder,
)
from eprofits.data._faulty_rows import with_others_of_customer
from eprofits.data.billing._billing import Shape
from eprofits.data.billing._charges import LATE
from eprofits.data.billing._paid_periods import paid_periods
from eprofits.data.billing._periods import (
    Periods,
    Reading,
)
from eprofits.data.billing._statuses import NOT_PAYING
from eprofits.data.history._records import Records
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._subscriptions import Subscriptions
from eprofits.data.history._timeline import (
    Timeline,
)

_START = pl.col("start")
_END = pl.col("end")


class SubscriptionSchema(HistorySchema):
    """Any shape whose rows become paid periods. A customer leaves when their last one ends."""

    def describe_leaving(self) -> str:
        if self.billing.shape is Shape.PLAN_CHANGES:
            return "they change to no plan, or to one that costs nothing"
        if self.billing.shape.is_charges:
            late = counted(LATE if self.grace is None else self.grace, "day")
            return (
                "the time that they paid for has run out. A charge that is up to "
                f"{late} late does not count as churn"
            )
        bridged = "An upgrade or a renewal"
        if self.grace:
            bridged += f", or a gap of up to {counted(self.grace, 'day')},"
        return f"their last subscription ends. {bridged} does not count as churn"

    def find_faults(
        self, rows: pl.DataFrame, as_of: int | None
    ) -> tuple[pl.DataFrame, dict[str, pl.Expr]]:
        start = self.roles["start"]
        end = self.roles.get("end")
        real_end = pl.when(~is_placeholder(_END)).then(_END) if end else pl.lit(None)
        rows = rows.with_columns(end=real_end.fill_null(NEVER).cast(pl.Int32))
        is_undated = is_placeholder(_START).fill_null(True)
        if self.billing.shape is Shape.INVOICES:  # where that marks a one-off fee
            return rows.with_columns(start=pl.when(~is_undated).then(_START)), {}
        faults = {f"{start!r} is missing or a placeholder": is_undated}
        if self.billing.shape is Shape.PAYMENTS:
            return rows, faults
        faults[f"{end!r} is before {start!r}"] = (_END < _START).fill_null(False)
        if "status" in rows.columns:  # what was never paid for needs no dates
            is_paid = ~pl.col("status").is_in(NOT_PAYING).fill_null(False)
            faults = {why: test & is_paid for why, test in faults.items()}
        # Without the row that followed it, an upgrade would look like a departure. So all of a
        # customer's rows go together.
        return rows, {why: with_others_of_customer(test) for why, test in faults.items()}

    def paid_periods(self, records: Records, reading: Reading) -> Periods:
        return paid_periods(records.frame, reading)

    def join_periods(self, periods: Periods, records: Records) -> Timeline:
        return Subscriptions.from_periods(periods, self.grace or 0)

    def warn_of_absent_column(self, role: str) -> None:
        if role == "end" and self.billing.shape is Shape.SUBSCRIPTIONS:
            diagnostics.warn(
                "no-churn-indicator",
                f"The run used {self.roles['end']!r} to tell who had left. This file has no such "
                "column, so all its subscriptions count as running.",
                "Add the column if any have ended, or former customers may be contacted.",
            )
