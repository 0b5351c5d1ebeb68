"""A simulated business as Stripe's API and a CRM would export it, for the demo and the manual.

The paying customers and their revenue are those of ``Business.subscriptions``. Trials and sign-ups
that never paid are added. What varies goes by each customer's number, so nothing is drawn.
"""

import datetime

import polars as pl

from eprofits.datasets._simulated_business import Business

_TRIAL = datetime.timedelta(days=14)
_NOTICE = datetime.timedelta(days=12)
_DUNNING = datetime.timedelta(days=45)  # from a failed payment until the subscription ends
_OWNERS = ["Ana", "Ben", "Chloe", "Dev"]
_NUMBER = pl.col("customer_id").str.slice(1).cast(pl.Int64)
_START = pl.col("start_date")
_END = pl.col("end_date")


def stripe_subscriptions(business: Business) -> pl.DataFrame:
    """A row for each subscription, with flattened fields, Unix times and cents."""
    rows = pl.concat([_paid(business), _never_paid(business)], how="diagonal")
    is_yearly = pl.col("contract") == "Yearly"
    cents = (100 * pl.col("monthly_revenue")).round().cast(pl.Int64)
    export = rows.select(
        pl.format("sub_{}", "subscription_id").alias("id"),
        pl.col("customer_id").alias("customer"),
        "status",
        _START,
        "trial_end",
        "cancel_at",
        pl.col("cancel_at").is_not_null().alias("cancel_at_period_end"),
        "canceled_at",
        _END.alias("ended_at"),
        pl.col("reason").alias("cancellation_details.reason"),
        pl.lit("usd").alias("currency"),
        pl.lit(1).alias("quantity"),
        pl.col("plan").alias("plan.nickname"),
        pl.when(is_yearly).then(12 * cents).otherwise(cents).alias("plan.amount"),
        pl.when(is_yearly).then(pl.lit("year")).otherwise(pl.lit("month")).alias("plan.interval"),
        pl.lit(1).alias("plan.interval_count"),
    )
    return export.with_columns(pl.col(pl.Date).dt.epoch("s")).sort("start_date", "id")


def crm_accounts(business: Business) -> pl.DataFrame:
    """A row for each customer of ``stripe_subscriptions``."""
    columns = ["customer_id", "channel"]
    accounts = pl.concat([business.subscriptions[columns], _never_paid(business)[columns]])
    return accounts.unique("customer_id", maintain_order=True).with_columns(
        owner=pl.lit(pl.Series(_OWNERS)).gather(_NUMBER % len(_OWNERS)),
        email=pl.format("{}@example.com", pl.col("customer_id").str.to_lowercase()),
        do_not_contact=_NUMBER % 23 == 0,
    )


def _paid(business: Business) -> pl.DataFrame:
    leaving = pl.DataFrame([business.active, business.leaves_on])
    rows = business.subscriptions.join(leaving, "customer_id", "left", maintain_order="left")
    had_trial = pl.col("customer_id").is_first_distinct() & (_NUMBER % 3 == 0)
    has_left = pl.col("cancel_reason").is_not_null()
    has_failed = has_left & (_NUMBER % 4 == 0)
    request = pl.col("leaves_on") - _NOTICE
    has_given_notice = _END.is_null() & request.is_between(_START, business.as_of)
    # Of those who are past due, some will never pay, and the others mend their card.
    will_fail = (_NUMBER % 4 == 0) & (pl.col("leaves_on") <= business.as_of + _DUNNING)
    is_past_due = will_fail.fill_null(False) | (_NUMBER % 61 == 0)
    status = (
        pl.when(_END.is_not_null())
        .then(pl.lit("canceled"))
        .when(~has_given_notice.fill_null(False), is_past_due)
        .then(pl.lit("past_due"))
        .otherwise(pl.lit("active"))
    )
    reason = (
        pl.when(has_failed)
        .then(pl.lit("payment_failed"))
        .when(has_left | has_given_notice)
        .then(pl.lit("cancellation_requested"))
    )
    return rows.with_columns(
        status=status,
        start_date=pl.when(had_trial).then(_START - _TRIAL).otherwise(_START),
        trial_end=pl.when(had_trial).then(_START),
        cancel_at=pl.when(has_given_notice).then("leaves_on"),
        canceled_at=pl.when(has_given_notice).then(request).otherwise(_END),
        reason=reason,
    )


def _never_paid(business: Business) -> pl.DataFrame:
    """Beside every sixth customer, someone who tried the service, or whose card was declined."""
    rows = business.subscriptions.unique("customer_id", keep="first", maintain_order=True)
    was_declined = _NUMBER % 24 == 0
    trial_end = _START + _TRIAL
    is_over = trial_end <= business.as_of
    end = pl.when(was_declined).then(_START).when(is_over).then(trial_end)
    return rows.filter(_NUMBER % 6 == 0).with_columns(
        pl.col("customer_id", "subscription_id").str.replace("0", "9"),
        status=pl.when(was_declined)
        .then(pl.lit("incomplete_expired"))
        .when(is_over)
        .then(pl.lit("canceled"))
        .otherwise(pl.lit("trialing")),
        trial_end=pl.when(~was_declined).then(trial_end),
        canceled_at=end,
        end_date=end,
    )
