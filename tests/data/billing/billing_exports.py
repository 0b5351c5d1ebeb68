"""The population of ``subscribers.py``, as each shape of export and each vendor would write it."""

import calendar
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

import polars as pl
from subscribers import AS_OF, DAY, FACTS, RATES, happened, month_ends

_TAX = 0.19
_SETUP_FEE = 150
_SECONDS = 9 * 3600 + 754  # the time of day of whatever happens


def unix(day):
    return day and calendar.timegm(day.timetuple()) + _SECONDS


def rfc3339(day):
    return day and f"{day}T09:12:34.000Z"


def timestamp(day):
    return day and f"{day} 09:12:34"


def minor_units(amount, currency):
    return round(amount * (1 if currency == "JPY" else 100))


def interval(plan):
    return ("year", 1) if plan.months == 12 else ("month", plan.months)


@dataclass(frozen=True)
class Seen:
    """A subscription as its billing system knew it on one day."""

    subscription: object
    day: date

    def __getattr__(self, name):
        value = getattr(self.subscription, name)
        return value(self.day) if callable(value) else value

    def past(self, event):
        return event if happened(event, self.day) else None

    @property
    def ended(self):
        return self.past(self.end)

    @property
    def cancelled(self):
        """The day of the request, or else the day on which the system ended it."""
        return self.past(self.notice) or self.ended

    @property
    def will_end(self):
        return self.end if self.past(self.notice) and not self.ended else None

    @property
    def trial_start(self):
        return self.trial_end and self.signed_up

    @property
    def cents(self):
        return minor_units(self.unit_price, self.currency)

    def status(self, **words):
        """The word for its state, which is 'active' unless one is given."""
        return words.get(self.state.replace(" ", "_"), "active")

    def reason(self, failed, voluntary):
        return (failed if self.failed else voluntary) if self.cancelled else None


def latest(row):
    """The writer of a row for each subscription."""

    def write(subscriptions, as_of):
        seen = [Seen(one, as_of) for one in subscriptions if one.signed_up <= as_of]
        return list(filter(None, map(row, seen)))

    return write


def versions(row, stamp):
    """The writer of a row for each change of a subscription. ``stamp`` dates it."""

    def write(subscriptions, as_of):
        rows = []
        for subscription in subscriptions:
            days = subscription.days_of_change(as_of)
            for day, replaced in zip(days, [*days[1:], None], strict=False):
                cells = row(Seen(subscription, day))
                if cells:
                    rows.append(cells | stamp(day, replaced))
        return rows

    return write


# Shapes, under the headers of no vendor


def subscription_row(seen):
    return {
        "subscription_id": seen.id,
        "customer_id": seen.customer,
        "plan": seen.plan.tier,
        "unit_price": seen.unit_price,
        "quantity": seen.seats,
        "billing_period": seen.plan.period,
        "discount_percent": seen.percent_off,
        "currency": seen.currency,
        "status": seen.status(
            never_paid="incomplete",
            gone="cancelled",
            trial="trial",
            paused="paused",
            past_due="past due",
        ),
        "start_date": seen.signed_up,
        "trial_end": seen.trial_end,
        "paused_at": seen.past(seen.paused),
        "resumed_at": seen.past(seen.resumed),
        "canceled_at": seen.cancelled,
        "ended_at": seen.ended,
        "cancel_reason": seen.reason("payment failed", "too dear"),
    }


@dataclass(frozen=True, kw_only=True)
class Line:
    invoice: str
    subscription: object
    start: date | None
    end: date | None
    issued: date
    amount: float
    status: str = "paid"
    kind: str = "subscription"


def lines_of(subscription, as_of):
    """With a void invoice here and there, and a credit and a charge for each proration."""
    lines = []

    def add(number, start, end, amount, **facts):
        invoice = f"in_{subscription.id[4:]}{number}"
        line = Line(
            invoice=invoice,
            subscription=subscription,
            start=start,
            end=end,
            issued=start,
            amount=round(amount, 0 if subscription.currency == "JPY" else 2),
            **facts,
        )
        if start <= as_of:
            lines.append(line)

    if not subscription.bills or subscription.trial_end:
        day = subscription.signed_up
        if subscription.never_started:
            add("v", *subscription.period(day), subscription.charge(day), status="void")
        else:
            add("t", day, subscription.trial_end, 0)
    for number, bill in enumerate(subscription.bills):
        charge = subscription.charge(bill.start)
        status = "paid" if happened(bill.paid_on, as_of) else "open"
        if bill.paid_on is None and happened(subscription.end, as_of):
            status = "uncollectible"
        if bill.start.toordinal() % 17 == 0:
            add(f"{number}v", bill.start, bill.end, 2 * charge, status="void")
        add(number, bill.start, bill.end, charge, status=status)
        upgraded = subscription.upgraded
        if upgraded and bill.start < upgraded < bill.end:
            rest = (bill.end - upgraded) / (bill.end - bill.start)
            for amount in (-charge, subscription.charge(upgraded)):
                add(f"{number}p", upgraded, bill.end, amount * rest, kind="proration")
    return lines


def setup_fee(subscription, as_of):
    first_day = subscription.bills[0].start if subscription.bills else None
    if not happened(first_day, as_of) or first_day.day % 3:
        return []
    fee = Line(
        invoice=f"in_{subscription.id[4:]}0",
        subscription=subscription,
        start=first_day,
        end=first_day,
        issued=first_day,
        amount=round(_SETUP_FEE / RATES[subscription.currency]),
        kind="setup fee",
    )
    return [fee]


def lines(row):
    """The writer of a row for each line of an invoice."""

    def write(subscriptions, as_of):
        return [
            row(line)
            for subscription in subscriptions
            for line in lines_of(subscription, as_of) + setup_fee(subscription, as_of)
        ]

    return write


def invoices(row):
    """The writer of a row for each invoice, of which each has one line."""

    def write(subscriptions, as_of):
        return [row(line) for one in subscriptions for line in lines_of(one, as_of)]

    return write


def invoice_row(line):
    """Its period ends on its last day, and its total has the tax in it."""
    tax = round(_TAX * line.amount, 2)
    return {
        "invoice_number": line.invoice,
        "customer_id": line.subscription.customer,
        "invoice_date": line.issued,
        "period_start": line.start,
        "period_end": line.end - DAY,
        "tax": tax,
        "total": round(line.amount + tax, 2),
        "currency": line.subscription.currency,
        "status": line.status,
    }


def line_row(line):
    is_fee = line.start == line.end
    return {
        "invoice_id": line.invoice,
        "customer_id": line.subscription.customer,
        "subscription_id": line.subscription.id,
        "line_type": line.kind,
        "service_start": None if is_fee else line.start,
        "service_end": None if is_fee else line.end,
        "amount": line.amount,
        "tax_amount": round(_TAX * line.amount, 2),
        "currency": line.subscription.currency,
        "status": line.status,
    }


def attempts(subscription, as_of):
    """The day, the amount and the outcome of each. Some charges are made twice, and refunded."""
    charges = []
    if subscription.never_started:
        day = subscription.signed_up
        charges.append((day, subscription.charge(day), "failed"))
    for bill in subscription.bills:
        charge = subscription.charge(bill.start)
        if bill.paid_on is None:
            charges += [(bill.start + days * DAY, charge, "failed") for days in (0, 3, 7)]
            continue
        if (bill.paid_on - bill.start).days > 4:  # the others pay by hand, a little late
            charges.append((bill.start, charge, "failed"))
        charges.append((bill.paid_on, charge, "succeeded"))
        if bill.start.toordinal() % 23 == 0:
            charges.append((bill.paid_on, charge, "refunded"))
    return [charge for charge in charges if charge[0] <= as_of]


def payments_with_plans(subscriptions, as_of):
    return [
        {
            "payment_id": f"pay_{subscription.id[4:]}{number}",
            "customer_id": subscription.customer,
            "payment_date": day,
            "plan": subscription.plan(day).name,
            "amount": amount,
            "currency": subscription.currency,
            "status": outcome,
        }
        for subscription in subscriptions
        for number, (day, amount, outcome) in enumerate(attempts(subscription, as_of))
    ]


def payments(subscriptions, as_of):
    """Only the rhythm shows for how long each pays."""
    return _table(payments_with_plans(subscriptions, as_of)).drop("plan")


def plan_changes(subscriptions, as_of):
    rows = []
    for subscription in subscriptions:
        last_plan = None
        for day in subscription.days_of_change(as_of):
            seen = Seen(subscription, day)
            unpaid = {"trial": "trial", "gone": "churn", "paused": "paused", "never paid": None}
            plan = unpaid.get(seen.state, seen.plan.name)
            if plan != last_plan:
                rows.append(
                    {
                        "customer_id": seen.customer,
                        "plan_name": plan,
                        "start_date": day,
                        "price": seen.charge if seen.is_paying else 0.0,
                        "currency": seen.currency,
                    }
                )
            last_plan = plan
    return rows


def snapshots(subscriptions, as_of):
    seen = [Seen(one, day) for day in month_ends(as_of) for one in subscriptions]
    return [
        {
            "customer_id": one.customer,
            "month": f"{one.day:%Y-%m}",
            "plan": one.plan.tier,
            "status": one.status(trial="trial", paused="paused", past_due="past due"),
            "mrr": float(one.mrr),
            "currency": one.currency,
        }
        for one in seen
        if one.signed_up <= one.day and one.state not in ("gone", "never paid")
    ]


# Stripe


def stripe_status(seen):
    return seen.status(
        never_paid="incomplete_expired" if seen.ended else "incomplete",
        gone="canceled",
        trial="trialing",
        past_due="past_due",
    )


def stripe_fields(seen, time):
    """Those that the API and Fivetran both have."""
    return {
        "id": seen.id,
        "application_fee_percent": None,
        "billing_cycle_anchor": time(seen.trial_end or seen.signed_up),
        "cancel_at": time(seen.will_end),
        "cancel_at_period_end": bool(seen.past(seen.notice)),
        "canceled_at": None if seen.never_started else time(seen.cancelled),
        "created": time(seen.signed_up),
        "current_period_end": time(seen.period[1]),
        "current_period_start": time(seen.period[0]),
        "ended_at": time(seen.ended),
        "livemode": True,
        "start_date": time(seen.signed_up),
        "status": stripe_status(seen),
        "trial_end": time(seen.trial_end),
        "trial_start": time(seen.trial_start),
    }


def stripe_api_row(seen):
    is_paused = seen.state == "paused"
    return stripe_fields(seen, unix) | {
        "customer": seen.customer,
        "currency": seen.currency.lower(),
        "cancellation_details.reason": seen.reason("payment_failed", "cancellation_requested"),
        "discount.coupon.percent_off": seen.percent_off or None,
        "discount.coupon.duration": "forever" if seen.percent_off else None,
        "pause_collection.behavior": "void" if is_paused else None,
        "pause_collection.resumes_at": unix(seen.resumed) if is_paused else None,
        "items.data.0.price.nickname": seen.plan.name,
        "items.data.0.price.unit_amount": seen.cents,
        "items.data.0.price.recurring.interval": interval(seen.plan)[0],
        "items.data.0.price.recurring.interval_count": interval(seen.plan)[1],
        "items.data.0.quantity": seen.seats,
    }


def stripe_legacy_row(seen):
    """With a plan in place of the items, and a 'start' that is the day of the last change."""
    return stripe_fields(seen, unix) | {
        "customer": seen.customer,
        "start": unix(seen.past(seen.upgraded) or seen.signed_up),
        "plan.id": f"plan_{seen.plan.name.replace(' ', '_')}",
        "plan.created": unix(date(2023, 1, 5)),
        "plan.active": True,
        "plan.amount": seen.cents,
        "plan.currency": seen.currency.lower(),
        "plan.interval": interval(seen.plan)[0],
        "plan.interval_count": interval(seen.plan)[1],
        "quantity": seen.seats,
    }


def stripe_dashboard_row(seen):
    def minute(day):
        return day and f"{day} 09:12"

    return {
        "id": seen.id,
        "Customer ID": seen.customer,
        "Customer Email": f"{seen.customer}@example.com",
        "Plan": f"price_{seen.plan.name.replace(' ', '_')}",
        "Quantity": seen.seats,
        "Currency": seen.currency.lower(),
        "Interval": interval(seen.plan)[0],
        "Amount": f"{seen.unit_price:.2f}",
        "Status": stripe_status(seen),
        "Created (UTC)": minute(seen.signed_up),
        "Start (UTC)": minute(seen.past(seen.upgraded) or seen.signed_up),
        "Start Date (UTC)": minute(seen.signed_up),
        "Current Period Start (UTC)": minute(seen.period[0]),
        "Current Period End (UTC)": minute(seen.period[1]),
        "Trial Start (UTC)": minute(seen.trial_start),
        "Trial End (UTC)": minute(seen.trial_end),
        "Application Fee Percent": None,
        "Canceled At (UTC)": None if seen.never_started else minute(seen.cancelled),
        "Cancel At Period End": bool(seen.past(seen.notice)),
        "Ended At (UTC)": minute(seen.ended),
    }


def price_id(seen):
    return f"price_{seen.plan.name.replace(' ', '_')}_{seen.currency}"


def fivetran_row(seen):
    return stripe_fields(seen, timestamp) | {"customer_id": seen.customer, "quantity": None}


def fivetran_stamp(day, replaced):
    return {
        "_fivetran_start": timestamp(day),
        "_fivetran_end": timestamp(replaced) or "9999-12-31 23:59:59",
        "_fivetran_active": replaced is None,
        "_fivetran_synced": timestamp(replaced or day),
    }


def fivetran_item_row(seen):
    return {
        "id": f"si_{seen.id[4:]}",
        "subscription_id": seen.id,
        "plan_id": price_id(seen),
        "quantity": seen.seats,
        "created": timestamp(seen.signed_up),
        "_fivetran_synced": timestamp(seen.day),
    }


def fivetran_price_row(seen):
    """A price that is no longer sold is deleted, although its subscriptions go on."""
    return {
        "id": price_id(seen),
        "active": seen.plan.months != 3,
        "is_deleted": seen.plan.months == 3,
        "created": timestamp(date(2023, 1, 5)),
        "currency": seen.currency.lower(),
        "nickname": seen.plan.name,
        "recurring_interval": interval(seen.plan)[0],
        "recurring_interval_count": interval(seen.plan)[1],
        "unit_amount": seen.cents,
        "_fivetran_synced": timestamp(seen.day),
    }


def stripe_invoice_row(line):
    """Its own period is the one that has just ended."""
    currency = line.subscription.currency
    amount = minor_units(line.amount, currency)
    return {
        "id": line.invoice,
        "customer": line.subscription.customer,
        "subscription": line.subscription.id,
        "billing_reason": "subscription_cycle",
        "created": unix(line.issued),
        "period_start": unix(line.subscription.period(line.start - DAY)[0]),
        "period_end": unix(line.start),
        "status": line.status,
        "currency": currency.lower(),
        "subtotal": amount,
        "tax": round(_TAX * amount),
        "total": amount + round(_TAX * amount),
        "total_excluding_tax": amount,
        "amount_due": amount + round(_TAX * amount),
        "lines.data.0.amount": amount,
        "lines.data.0.quantity": line.subscription.seats,
        "lines.data.0.period.start": unix(line.start),
        "lines.data.0.period.end": unix(line.end),
    }


def fivetran_line_row(line):
    return {
        "id": f"il_{line.invoice[3:]}{line.amount:.0f}",
        "invoice_id": line.invoice,
        "subscription_id": line.subscription.id,
        "amount": minor_units(line.amount, line.subscription.currency),
        "currency": line.subscription.currency.lower(),
        "discountable": line.kind != "proration",
        "proration": line.kind == "proration",
        "period_start": timestamp(line.start),
        "period_end": timestamp(line.end),
        "quantity": line.subscription.seats,
        "type": "subscription" if line.kind == "subscription" else "invoiceitem",
        "_fivetran_synced": timestamp(line.issued),
    }


def fivetran_invoice_row(line):
    row = stripe_invoice_row(line)
    return {
        "id": line.invoice,
        "customer_id": row["customer"],
        "billing_reason": row["billing_reason"],
        "created": timestamp(line.issued),
        "period_start": timestamp(line.subscription.period(line.start - DAY)[0]),
        "period_end": timestamp(line.start),
        "status": line.status,
        **{name: abs(row[name]) * (line.kind != "proration") for name in ("tax", "total")},
        "amount_due": row["amount_due"] * (line.kind != "proration"),
    }


# Other vendors


def chargebee_row(seen):
    if seen.never_started:
        return None
    is_paused = seen.state == "paused"
    status = seen.status(gone="cancelled", trial="in_trial", paused="paused", notice="non_renewing")
    is_activated = bool(seen.bills) and seen.past(seen.bills[0].start)
    fields = {
        "id": seen.id,
        "customer_id": seen.customer,
        "status": status,
        "currency_code": seen.currency,
        "billing_period": interval(seen.plan)[1],
        "billing_period_unit": interval(seen.plan)[0],
        "plan_id": seen.plan.name.replace(" ", "-"),
        "plan_quantity": seen.seats,
        "plan_unit_price": seen.cents,
        "plan_amount": seen.cents * seen.seats,
        "mrr": minor_units(seen.mrr, seen.currency),
        "created_at": unix(seen.signed_up),
        "start_date": None,
        "started_at": unix(seen.signed_up),
        "activated_at": unix(seen.past(seen.resumed) or is_activated or None),
        "trial_start": unix(seen.trial_start),
        "trial_end": unix(seen.trial_end),
        "current_term_start": unix(seen.period[0]),
        "current_term_end": unix(seen.period[1]),
        "pause_date": unix(seen.paused) if is_paused else None,
        "resume_date": unix(seen.resumed) if is_paused else None,
        "cancel_schedule_created_at": unix(seen.past(seen.notice)),
        "cancelled_at": unix(seen.ended or seen.will_end),
        "cancel_reason": seen.reason("not_paid", None),
        "updated_at": unix(seen.days_of_change[-1]),
        "deleted": False,
    }
    return {f"subscription.{name}": value for name, value in fields.items()}


def recurly_row(seen):
    """The period of its price shows only in its dates. Its term is a year, however it is billed."""
    state = seen.status(never_paid="failed", gone="expired", paused="paused")
    term_start = seen.period[0].replace(month=1, day=1)
    return {
        "uuid": seen.id,
        "account_code": seen.customer,
        "plan_code": seen.plan.tier,
        "state": "canceled" if seen.will_end else state,
        "currency": seen.currency,
        "unit_amount": f"{seen.unit_price:.2f}",
        "quantity": seen.seats,
        "created_at": rfc3339(seen.signed_up),
        "activated_at": None if seen.never_started else rfc3339(seen.signed_up),
        "current_term_started_at": rfc3339(term_start),
        "current_term_ends_at": rfc3339(term_start.replace(year=term_start.year + 1)),
        "current_period_started_at": rfc3339(seen.period[0]),
        "current_period_ends_at": rfc3339(seen.period[1]),
        "trial_started_at": rfc3339(seen.trial_start),
        "trial_ends_at": rfc3339(seen.trial_end),
        "paused_at": rfc3339(seen.paused) if seen.state == "paused" else None,
        "canceled_at": rfc3339(seen.past(seen.notice)),
        "expires_at": rfc3339(seen.ended or seen.will_end),
        "expiration_reason": seen.reason("nonpayment", "canceled") if seen.ended else None,
    }


def paddle_row(seen):
    if seen.never_started:
        return None
    is_billed = seen.state not in ("gone", "paused")
    return {
        "id": seen.id,
        "customer_id": seen.customer,
        "status": seen.status(
            gone="canceled", trial="trialing", paused="paused", past_due="past_due"
        ),
        "currency_code": seen.currency,
        "created_at": rfc3339(seen.signed_up),
        "updated_at": rfc3339(seen.days_of_change[-1]),
        "started_at": rfc3339(seen.signed_up),
        "first_billed_at": rfc3339(seen.past(seen.bills[0].start)) if seen.bills else None,
        "next_billed_at": rfc3339(seen.period[1]) if is_billed and not seen.will_end else None,
        "paused_at": rfc3339(seen.paused) if seen.state == "paused" else None,
        "canceled_at": rfc3339(seen.ended),
        "current_billing_period.starts_at": rfc3339(seen.period[0]) if is_billed else None,
        "current_billing_period.ends_at": rfc3339(seen.period[1]) if is_billed else None,
        "billing_cycle.interval": interval(seen.plan)[0],
        "billing_cycle.frequency": interval(seen.plan)[1],
        "scheduled_change.action": seen.will_end and "cancel",
        "scheduled_change.effective_at": rfc3339(seen.will_end),
        "items.0.status": "active",
        "items.0.quantity": seen.seats,
        "items.0.price.unit_price.amount": str(seen.cents),
        "items.0.price.unit_price.currency_code": seen.currency,
    }


@dataclass(frozen=True)
class Layout:
    write: Callable
    lacks: set[str] = field(default_factory=set)  # the facts that it cannot hold
    forgets: set[str] = field(default_factory=set)  # those of which it holds only today's state
    hides: set[str] = field(default_factory=set)  # what it does not tell of who leaves
    joins: dict[str, Callable] = field(default_factory=dict)

    @property
    def shows(self):
        return _SHOWN - self.hides

    @property
    def facts(self):
        return FACTS - self.lacks - self.forgets

    def tables(self, subscriptions, as_of=AS_OF):
        """The export, and the tables to join to it."""
        joined = {
            name: _table(write(subscriptions, as_of)).unique("id", maintain_order=True)
            for name, write in self.joins.items()
        }
        return _table(self.write(subscriptions, as_of)), joined

    def save(self, subscriptions, folder, as_of=AS_OF):
        """Return the file, and the options that any command needs to read it."""
        export, joined = self.tables(subscriptions, as_of)
        folder.mkdir(exist_ok=True)
        for name, table in {"export": export, **joined}.items():
            table.write_csv(folder / f"{name}.csv")
        options = {"join": [folder / f"{name}.csv" for name in joined]} if joined else {}
        return folder / "export.csv", options


def _table(rows):
    return pl.DataFrame(rows, infer_schema_length=None)


def _updated_at(time):
    return lambda day, replaced: {"updated_at": time(day)}


_PRICES = {"upgrades", "prorations"}
_PAST = {*_PRICES, "pauses"}
_OF_INVOICES = {"pauses", "dunning", "departures today"}
_OF_PAYMENTS = {*_OF_INVOICES, "prorations", "month ends", "fresh departures"}
_WITHOUT_COUPONS = {"discounts", "pauses"}
_SHOWN = {"days", "causes", "notice", "past due"}
LAYOUTS = {
    "subscriptions": Layout(latest(subscription_row), forgets=_PRICES),
    "versions": Layout(versions(subscription_row, _updated_at(timestamp))),
    "invoices": Layout(invoices(invoice_row), {*_OF_INVOICES, "prorations"}, hides={"notice"}),
    "invoice lines": Layout(lines(line_row), _OF_INVOICES, hides={"notice"}),
    # A first payment for four seats and a quarter looks just like one for a year.
    "payments": Layout(
        payments, {*_OF_PAYMENTS, "quantities", "discounts"}, hides=_SHOWN - {"causes"}
    ),
    "payments with plans": Layout(payments_with_plans, _OF_PAYMENTS, hides=_SHOWN - {"causes"}),
    "changes of plan": Layout(plan_changes, hides=_SHOWN - {"days"}),
    "snapshots": Layout(snapshots, hides=_SHOWN - {"past due"}),
    "Stripe": Layout(latest(stripe_api_row), forgets=_PAST),
    "Stripe with plans": Layout(
        latest(stripe_legacy_row), _WITHOUT_COUPONS, forgets=_PRICES, hides={"causes"}
    ),
    "Stripe's Dashboard": Layout(
        latest(stripe_dashboard_row), _WITHOUT_COUPONS, forgets=_PRICES, hides={"causes"}
    ),
    "Stripe in Fivetran": Layout(
        versions(fivetran_row, fivetran_stamp),
        _WITHOUT_COUPONS,
        forgets=_PRICES,
        hides={"causes"},
        joins={"subscription_item": latest(fivetran_item_row), "price": latest(fivetran_price_row)},
    ),
    "Stripe's invoices": Layout(
        invoices(stripe_invoice_row), {*_OF_INVOICES, "prorations"}, hides={"notice"}
    ),
    "Stripe's lines in Fivetran": Layout(
        lines(fivetran_line_row),
        _OF_INVOICES,
        hides={"notice"},
        joins={"invoice": invoices(fivetran_invoice_row)},
    ),
    "Chargebee": Layout(latest(chargebee_row), forgets={*_PAST, "discounts"}, hides={"past due"}),
    "Recurly": Layout(latest(recurly_row), {"discounts"}, forgets=_PAST, hides={"past due"}),
    "Recurly with versions": Layout(
        versions(recurly_row, _updated_at(rfc3339)), {"discounts"}, hides={"past due"}
    ),
    "Paddle": Layout(latest(paddle_row), {"discounts"}, forgets=_PAST, hides={"causes"}),
}
