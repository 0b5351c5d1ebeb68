"""What the statuses of subscriptions, invoices and payments mean."""

from collections.abc import Mapping
from enum import StrEnum

import polars as pl

from eprofits._text import fold, words
from eprofits.data._labels import LEFT_WORDS, STAYED_WORDS


class Status(StrEnum):
    """A meaning, which serves subscriptions and their charges alike."""

    PAYING = "paying"  # of a charge: paid
    PAST_DUE = "past_due"  # of a charge: open, or failed
    NOTICE = "notice"
    PAUSED = "paused"
    GONE = "gone"
    UNPAID = "unpaid"  # gone, because payment failed; of a charge: written off
    LAPSED = "lapsed"  # gone, at the trial's end if no date says otherwise
    TRIAL = "trial"
    NEVER_PAID = "never_paid"  # of a charge: void, or refunded


STATUS = pl.Enum([status.value for status in Status])
RUNNING = [Status.PAYING.value, Status.PAST_DUE.value]
ENDED = [Status.GONE.value, Status.UNPAID.value, Status.LAPSED.value]
NOT_PAYING = [Status.TRIAL.value, Status.NEVER_PAID.value]

_REPLACED = ("upgraded", "downgraded", "replaced", "superseded")  # by a row that follows
_OF_SUBSCRIPTIONS = {
    Status.PAYING: {*STAYED_WORDS, "renewed", "running", "live", "paid", "paying", "subscribed"},
    Status.PAST_DUE: {"past due", "overdue", "dunning", "in dunning", "delinquent"},
    Status.NOTICE: {
        "non renewing",
        "pending cancellation",
        "pending cancel",
        "cancelling",
        "canceling",
        "notice",
        "notice given",
    },
    Status.PAUSED: {"paused", "pause", "on hold", "frozen"},
    Status.GONE: {
        *LEFT_WORDS,
        *_REPLACED,
        "ended",
        "closed",
        "inactive",
        "deleted",
        "unsubscribed",
    },
    Status.UNPAID: {"unpaid"},
    Status.LAPSED: {"expired"},
    Status.TRIAL: {"trial", "trialing", "trialling", "in trial", "on trial", "free trial"},
    Status.NEVER_PAID: {
        "incomplete",
        "incomplete expired",
        "future",
        "draft",
        "trial expired",
        "trial ended",
        "never paid",
    },
}
_OF_CHARGES = {
    Status.PAYING: {
        "paid",
        "success",
        "successful",
        "succeeded",
        "complete",
        "completed",
        "settled",
        "captured",
        "collected",
        "approved",
        "partially refunded",
    },
    Status.PAST_DUE: {
        "open",
        "sent",
        "posted",
        "billed",
        "pending",
        "processing",
        "payment due",
        "past due",
        "overdue",
        "unpaid",
        "failed",
        "failure",
        "payment failed",
        "declined",
    },
    Status.UNPAID: {"uncollectible", "not paid", "written off", "bad debt"},
    Status.NEVER_PAID: {
        "void",
        "voided",
        "draft",
        "canceled",
        "cancelled",
        "refund",
        "refunded",
        "reversed",
        "chargeback",
        "charged back",
    },
}


def has_status(*statuses: str, column: str = "status") -> pl.Expr:
    return pl.col(column).is_in([str(status) for status in statuses]).fill_null(False)


def has_ended() -> pl.Expr:
    """Whether a row's status or its label says that it is over."""
    return has_status(*ENDED) | pl.col("flagged")


def spelling(status: object) -> str:
    """The one spelling of 'Past Due', 'past-due' and 'past_due'."""
    return words(fold(status)) or fold(status)


def meaning(status: object, stated: Mapping[str, Status], of_charge: bool) -> Status | None:
    """``stated`` has the meanings that a vendor's table or the user gives, by their spelling."""
    word = spelling(status)
    if word in stated:
        return stated[word]
    usual = _OF_CHARGES if of_charge else _OF_SUBSCRIPTIONS
    for candidate, spellings in usual.items():
        if word in spellings:
            return candidate
    return None
