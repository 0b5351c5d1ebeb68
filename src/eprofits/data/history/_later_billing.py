"""The terms of billing by which to read a later export."""

from dataclasses import replace

from eprofits.data._export import Export
from eprofits.data._schema import ExportOptions
from eprofits.data.billing._billing import TERMS, Billing
from eprofits.data.billing._table import BillingTable, read_exchange_rates


def billing_of_later_export(stored: Billing, export: Export, options: ExportOptions) -> Billing:
    """The user may explain a new status, a new currency, or a term that was not there before."""
    table = BillingTable.from_entries(options.billing or {})
    columns = dict(stored.columns)
    for term, headers in table.headers.items():
        present = [header for header in headers if export.has(header)]
        if term in TERMS and present:
            columns[term] = present[0]
        elif not headers:
            columns.pop(term, None)
    billing = replace(
        stored,
        columns=columns,
        statuses={**stored.statuses, **table.statuses},
        exchange_rates={
            **stored.exchange_rates,
            **read_exchange_rates(options.exchange_rates or {}),
        },
    )
    return billing.without([*filter(stored.can_do_without, billing.absent_terms(export.header))])
