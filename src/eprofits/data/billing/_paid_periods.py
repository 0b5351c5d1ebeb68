"""The one place where the rows of any shape of billing export become paid periods.

Snapshots need no more than their own timeline, which gives their periods too.
"""

from dataclasses import replace

import polars as pl

from eprofits.data.billing._billing import Shape
from eprofits.data.billing._invoices import from_invoices
from eprofits.data.billing._payments import from_payments
from eprofits.data.billing._periods import Periods, Reading, with_absent_columns
from eprofits.data.billing._subscriptions import from_plan_changes, from_subscriptions

_READERS = {
    Shape.SUBSCRIPTIONS: from_subscriptions,
    Shape.PLAN_CHANGES: from_plan_changes,
    Shape.INVOICES: from_invoices,
    Shape.PAYMENTS: from_payments,
}


def paid_periods(rows: pl.DataFrame, reading: Reading) -> Periods:
    """``rows`` have "row", "id", "customer", "start", "end", "revenue", "price" and any terms."""
    periods = _READERS[reading.billing.shape](with_absent_columns(rows), reading)
    return replace(periods, left_out=reading.left_out)
