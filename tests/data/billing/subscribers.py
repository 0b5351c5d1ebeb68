"""One simulated population of subscribers, and its true figures, worked out day by day.

It shares no code with the package. ``exports.py`` writes it as billing systems would.
"""

import calendar
import random
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta

OPENING = date(2023, 7, 1)
AS_OF = date(2025, 9, 30)
NEXT_MONTH = date(2025, 10, 31)
CLOSING = date(2026, 3, 31)
DAY = timedelta(days=1)
RATES = {"USD": 1.0, "EUR": 1.25, "JPY": 0.008}
_PRICE_LEVEL = {"USD": 1, "EUR": 1, "JPY": 150}

# What may happen in a population. An export is tested on those that its shape can hold.
FACTS = frozenset(
    {
        "quantities",
        "trials",
        "unpaid sign-ups",
        "upgrades",  # at a renewal
        "prorations",  # upgrades within a period
        "discounts",
        "pauses",
        "late payments",
        "failed payments",
        "dunning",  # the service goes on for two weeks after the last payment has failed
        "comebacks",
        "currencies",
        "month ends",  # billing days so late that a late payment falls in the next month
        "fresh departures",  # so recent that they may be late payments
        "departures today",  # on the day of the export, whose invoices may be still to come
    }
)


@dataclass(frozen=True)
class Plan:
    tier: str
    months: int
    price: int  # of one seat for the whole period, in dollars

    @property
    def period(self):
        return {1: "monthly", 3: "quarterly", 12: "yearly"}[self.months]

    @property
    def name(self):
        return f"{self.tier} {self.period}"


_UPGRADES = {
    Plan("basic", 1, 20): Plan("pro", 1, 35),
    Plan("basic", 3, 57): Plan("pro", 3, 99),
    Plan("basic", 12, 216): Plan("pro", 12, 378),
}


@dataclass(frozen=True)
class Bill:
    """One period of service."""

    start: date
    end: date
    paid_on: date | None  # None if every attempt failed


@dataclass
class Subscription:
    id: str
    customer: str
    currency: str
    first_plan: Plan
    signed_up: date
    seats: int = 1
    percent_off: int = 0
    trial_end: date | None = None
    upgraded: date | None = None
    paused: date | None = None
    resumed: date | None = None
    notice: date | None = None
    end: date | None = None  # the first day without service
    failed: bool = False
    bills: list[Bill] = field(default_factory=list)

    @property
    def never_started(self):
        return not self.bills and self.trial_end is None

    def plan(self, day):
        return _UPGRADES[self.first_plan] if happened(self.upgraded, day) else self.first_plan

    def unit_price(self, day):
        return self.plan(day).price * _PRICE_LEVEL[self.currency]

    def charge(self, day):
        """For a whole period, in its own currency."""
        return self.unit_price(day) * self.seats * (100 - self.percent_off) / 100

    def period(self, day):
        """The latest one that had begun."""
        periods = [(bill.start, bill.end) for bill in self.bills if bill.start <= day]
        first_end = self.trial_end or add_months(self.signed_up, self.first_plan.months)
        return periods[-1] if periods else (self.signed_up, first_end)

    def state(self, day):
        if self.never_started:
            return "never paid"
        if happened(self.end, day):
            return "gone"
        if self.trial_end and day < self.trial_end:
            return "trial"
        if happened(self.paused, day) and not happened(self.resumed, day):
            return "paused"
        if happened(self.notice, day):
            return "notice"
        if any(bill.start <= day and not happened(bill.paid_on, day) for bill in self.bills):
            return "past due"
        return "paying"

    def is_paying(self, day):
        return self.signed_up <= day and self.state(day) in ("paying", "past due", "notice")

    def mrr(self, day):
        """In its own currency."""
        return self.charge(day) / self.first_plan.months if self.is_paying(day) else 0

    def days_of_change(self, as_of):
        days = [self.signed_up, self.trial_end, self.upgraded, self.paused, self.resumed]
        days += [self.notice, self.end, *(bill.start for bill in self.bills)]
        days += [bill.paid_on for bill in self.bills]
        return sorted({day for day in days if happened(day, as_of)})


def happened(event, day):
    return event is not None and event <= day


def add_months(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def month_ends(as_of):
    ends = [add_months(OPENING, count) - DAY for count in range(1, 40)]
    return [day for day in ends if day <= as_of]


def simulate(seed, customers=120, facts=FACTS):
    """Their subscriptions, which go on for some months after ``AS_OF``."""
    rng = random.Random(seed)
    subscriptions = []
    for number in range(customers):
        currency = "USD"
        if "currencies" in facts:
            currency = rng.choices(list(RATES), [6, 2, 2])[0]
        signed_up = OPENING + rng.randrange((NEXT_MONTH - OPENING).days + 1) * DAY
        while signed_up <= NEXT_MONTH:
            subscription = Subscription(
                id=f"sub_{len(subscriptions):04}x",
                customer=f"cus_{number:04}x",
                currency=currency,
                first_plan=rng.choices(list(_UPGRADES), [6, 2, 2])[0],
                signed_up=signed_up,
            )
            _live(subscription, rng, facts)
            subscriptions.append(subscription)
            if subscription.end is None or "comebacks" not in facts or rng.random() > 0.25:
                break
            signed_up = subscription.end + rng.randint(110, 200) * DAY
    return subscriptions


def _live(subscription, rng, facts):
    def happens(fact, chance):
        return fact in facts and rng.random() < chance

    if happens("quantities", 0.3):
        subscription.seats = rng.choice([2, 4, 5])
    if happens("discounts", 0.2):
        subscription.percent_off = rng.choice([10, 25])
    if happens("unpaid sign-ups", 0.08):
        subscription.end = subscription.signed_up + DAY
        return
    has_trial = happens("trials", 0.3)
    anchor = subscription.signed_up + 14 * has_trial * DAY
    if "month ends" not in facts:
        anchor = anchor.replace(day=1 + anchor.day % 18)
        subscription.signed_up = max(anchor - 14 * has_trial * DAY, OPENING - 14 * DAY)
    if has_trial:
        subscription.trial_end = anchor
        if rng.random() < 0.4:
            subscription.notice = anchor - 3 * DAY
            subscription.end = anchor
            return

    months = subscription.first_plan.months
    subscription.bills.append(Bill(anchor, add_months(anchor, months), paid_on=anchor))
    for cycle in range(1, 40):
        start = add_months(anchor, cycle * months)
        end = add_months(anchor, (cycle + 1) * months)
        if start > CLOSING:
            return
        if subscription.paused and start < subscription.resumed:
            continue
        if start != subscription.resumed:
            if _leaves(subscription, start, end, rng, facts):
                return
            if months == 1 and not subscription.paused and happens("pauses", 0.03):
                subscription.paused = start
                subscription.resumed = add_months(anchor, cycle + 3)
                continue
        paid_on = start + happens("late payments", 0.1) * rng.randint(1, 9) * DAY
        subscription.bills.append(Bill(start, end, paid_on))
        if not subscription.upgraded and happens("upgrades", 0.02 * months):
            subscription.upgraded = start
        elif not subscription.upgraded and happens("prorations", 0.02 * months):
            subscription.upgraded = paid_on + rng.randint(1, (end - paid_on).days - 12) * DAY


def _leaves(subscription, renewal, period_end, rng, facts):
    """Basic plans lose more customers, so that a model has something to learn."""
    age = (AS_OF - renewal).days
    if "fresh departures" not in facts and 0 <= age < 15:
        return False
    if "departures today" not in facts and age == 0:
        return False
    chance = {1: 0.07, 3: 0.15, 12: 0.3}[subscription.first_plan.months]
    if rng.random() > chance / subscription.seats:
        return False
    subscription.end = renewal
    # Charges do not say when a business gives up collecting, so there it has long done so.
    may_fail = "failed payments" in facts and ("dunning" in facts or not 0 <= age < 60)
    if may_fail and rng.random() < 0.3:
        subscription.failed = True
        subscription.bills.append(Bill(renewal, period_end, paid_on=None))
        subscription.end += 14 * ("dunning" in facts) * DAY
    else:
        subscription.notice = renewal - rng.randint(1, 11) * DAY
    return True


# The truth


def mrr_by_customer(subscriptions, day):
    """In dollars. A customer who has paused is there, at 0."""
    mrr = defaultdict(float)
    for subscription in subscriptions:
        if subscription.is_paying(day) or subscription.state(day) == "paused":
            mrr[subscription.customer] += subscription.mrr(day) * RATES[subscription.currency]
    return dict(mrr)


def paying_customers(subscriptions, day):
    return {customer for customer, mrr in mrr_by_customer(subscriptions, day).items() if mrr}


def true_months(subscriptions, as_of=AS_OF):
    """The movements of each month, from the first in which someone pays."""
    months = {}
    before = {}
    has_paid = set()
    for day in month_ends(as_of):
        after = mrr_by_customer(subscriptions, day)
        month = dict.fromkeys(["new", "reactivation", "expansion", "contraction", "churn"], 0.0)
        for customer in before.keys() | after.keys():
            change = after.get(customer, 0) - before.get(customer, 0)
            if customer not in after:
                movement = "churn"
            elif customer not in has_paid:
                movement = "new"
            elif not before.get(customer):
                movement = "reactivation"
            else:
                movement = "expansion" if change > 0 else "contraction"
            month[movement] += abs(change)
        has_paid |= after.keys()
        if has_paid:
            months[f"{day:%Y-%m}"] = month | {
                "start": sum(before.values()),
                "end": sum(after.values()),
                "lost_customers": len(before.keys() - after.keys()),
                "customers": sum(mrr > 0 for mrr in after.values()),
            }
        before = after
    return months
