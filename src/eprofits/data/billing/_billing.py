"""How one billing system's export is read, beyond its id, its dates and its amount.

A term is a column that changes what a row's dates or amount mean, such as a trial's end or a
quantity. docs/reference/billing.md describes each.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from eprofits.data._headers import same_header
from eprofits.data.billing._statuses import Status


class Shape(StrEnum):
    """What a row of the export stands for."""

    SUBSCRIPTIONS = "subscriptions"  # or versions of them
    PLAN_CHANGES = "plan-changes"
    INVOICES = "invoices"
    PAYMENTS = "payments"
    SNAPSHOTS = "snapshots"

    @property
    def is_charges(self) -> bool:
        return self in (Shape.INVOICES, Shape.PAYMENTS)

    @property
    def date_roles(self) -> tuple[str, ...]:
        """The roles without which an export cannot show who left."""
        if self is Shape.SNAPSHOTS:
            return ("snapshot",)
        return ("start", "end") if self in (Shape.SUBSCRIPTIONS, Shape.INVOICES) else ("start",)


# The terms, by what their cells hold.
DATES = (
    "trial_start",
    "trial_end",
    "first_paid",
    "signed",
    "cancel_request",
    "scheduled_end",
    "period_start",
    "period_end",
    "pause_start",
    "pause_end",
    "discount_start",
    "discount_end",
    "issued",
    "due",
    "paid",
)
FLAGS = ("is_trial", "is_paused", "is_latest", "is_deleted", "cancels_at_period_end")
KEYS = ("subscription", "item")
STATUSES = ("status", "subscription_status")
WORDS = ("plan", "kind", "reason", "scheduled_action")
MONEY = (
    "quantity",
    "interval",
    "interval_count",
    "currency",
    "mrr",
    "tax",
    "refund",
    "discount_percent",
    "discount_share",
    "discount_amount",
    "discount_duration",
)
TERMS = (*KEYS, "version", *STATUSES, *DATES, *FLAGS, *WORDS, *MONEY, "contract_months")

# These describe what was bought. The others describe the export's day, or only the bookkeeping.
_MAY_BE_FEATURES = (
    "plan",
    "item",
    "quantity",
    "interval",
    "interval_count",
    "contract_months",
    "currency",
    "discount_percent",
    "discount_share",
    "discount_amount",
)
# Without these, the customers and their revenue stay the same.
_DISPENSABLE = (
    "subscription",
    "reason",
    "paid",
    "cancel_request",
    "scheduled_end",
    "scheduled_action",
    "cancels_at_period_end",
)


@dataclass(frozen=True, kw_only=True)
class Billing:
    """The default describes a table whose dates and amounts mean just what they say."""

    system: str | None = None  # the vendor's name, if the layout is a known one
    shape: Shape = Shape.SUBSCRIPTIONS
    columns: Mapping[str, str] = field(default_factory=dict)  # by term
    statuses: Mapping[str, Status] = field(default_factory=dict)  # which outrank the usual words
    minor_units: bool = False
    decimals: Mapping[str, int] = field(default_factory=dict)  # where they are not ISO 4217's
    exchange_rates: Mapping[str, float] = field(default_factory=dict)

    @property
    def hindsight_columns(self) -> dict[str, str]:
        """The term of each column that no model may learn from."""
        return {name: term for term, name in self.columns.items() if term not in _MAY_BE_FEATURES}

    def without(self, terms: Collection[str]) -> Self:
        kept = {term: name for term, name in self.columns.items() if term not in terms}
        return replace(self, columns=kept)

    def absent_terms(self, header: Collection[str]) -> list[str]:
        return [term for term, name in self.columns.items() if not same_header(name, header)]

    def can_do_without(self, term: str) -> bool:
        """Whether a later export that lacks the term's column can still be read right."""
        if term == "status":  # the dates tell as much as these two
            return set(self.statuses.values()) <= {Status.PAYING, Status.GONE}
        return term in _DISPENSABLE
