"""The business in words and tables: the result of ``overview``."""

from collections.abc import Sequence
from typing import Any

from eprofits._money import Money
from eprofits._text import counted, joined
from eprofits.report._brief import Answer, Brief
from eprofits.report._tables import COUNT, Column, Form, TextTable, tabulate
from eprofits.report._words import in_which_currency
from eprofits.revenue._business import Cause, Headcount
from eprofits.revenue._movements import Month
from eprofits.revenue._overview import (
    YEAR,
    AtStake,
    BusinessOverview,
    Figures,
    LeftOut,
    Stake,
    settled_months,
)

CAUSES = {
    Cause.VOLUNTARY: "Voluntary",
    Cause.FAILED_PAYMENT: "Failed payment",
    Cause.NOT_KNOWN: "Cause not known",
}
STAKES = {
    "renewal_in_30_days": "Renews within 30 days",
    "renewal_in_90_days": "Renews within 90 days",
    "renewal_unknown": "Renewal date not known",
    "notice": "Under notice",
    "past_due": "Past due",
}
_CUSTOMERS = "Active customers"
_MRR = "Monthly recurring revenue"
HEADCOUNT_QUESTIONS = (_CUSTOMERS, _MRR)
_AGES = (1, 3, 6, 12, 24, 36)  # of cohorts, in months
_RATE = "{:.1%}".format
NOT_KNOWN = "Not known"
_DEFINITIONS = (
    "Monthly recurring revenue (MRR) is what the running subscriptions bring in a month, after "
    "discounts, and without trials, tax and one-off fees. Customers who are past due or have given "
    "notice count until their service ends. Paused customers are not active, and have not left.",
    "Movements are counted for each customer, from one month's last day to the next. Whoever joins "
    "and leaves within one month is in none of them.",
)


def two_numbers(headcount: Headcount, as_of: str | None, money: Money) -> str:
    """The sentence that ``overview`` and ``check`` both start with."""
    verb = "is" if headcount.active_customers == 1 else "are"
    opening = f"On {as_of} there" if as_of else "There"
    active = f"{opening} {verb} {counted(headcount.active_customers, 'active customer')}"
    if headcount.mrr is None:
        return f"{active}. The table has no column of recurring revenue."
    return f"{active}, with a monthly recurring revenue (MRR) of {money(headcount.mrr)}."


def other_customers(headcount: Headcount) -> list[str]:
    counts = {
        "who have left": headcount.left,
        "paused": headcount.paused,
        "on trial": headcount.on_trial,
        "on a free plan": headcount.on_free_plan,
        "who never paid": headcount.never_paid,
    }
    parts = [f"{count:,} {state}" for state, count in counts.items() if count]
    return [f"Not counted as active: {joined(parts)}."] if parts else []


def describe_left_out(left_out: Sequence[LeftOut]) -> list[str]:
    return [f"Left out {counted(part.rows, 'row')}, because {part.reason}." for part in left_out]


def overview_brief(
    overview: BusinessOverview,
    choices: Sequence[str],
    why_no_months: str,
    shows_joining: bool,
    warnings: Sequence[str],
) -> Brief:
    money = Money(overview.currency)
    whole = overview.whole
    verdict = [
        two_numbers(whole.headcount, overview.as_of, money),
        *other_customers(whole.headcount),
    ]
    if whole.months:
        verdict += _latest_month(whole.months, money)
        verdict += _churn_and_retention(whole)
        verdict += _causes(whole, money)
        verdict += _stakes(whole, money)
        verdict += _provisional_months(whole.months)
    else:
        verdict.append(f"There are no figures by month. {why_no_months}")
    if not shows_joining:
        verdict.append(
            f"The export begins in {whole.months[0].month}. A customer who joined before then "
            "counts as new in the month in which they first appear."
        )
    verdict += describe_left_out(overview.left_out)
    reading = [choice for choice in choices if choice not in verdict]
    if whole.headcount.mrr is not None:
        reading += in_which_currency(money)
    tables = [*_months_table(whole.months[-YEAR - 1 :], money), *_segment_tables(overview, money)]
    return Brief(
        subject="Customers and recurring revenue",
        verdict=verdict,
        cautions=_missing_departures(whole.months),
        answers=_answers(whole, money),
        tables=tables,
        assumptions=[*reading, *_DEFINITIONS] if whole.months else reading,
        warnings=warnings,
    )


def overview_details(overview: BusinessOverview) -> list[TextTable]:
    """The tables of the page, which has room for more than a terminal."""
    money = Money(overview.currency)
    whole = overview.whole
    return [
        *_stakes_table(whole.at_stake, money),
        *_segment_tables(overview, money),
        *_months_table(whole.months[-3 * YEAR :], money),
        *_cohorts_table(whole),
    ]


# Sentences


def _latest_month(months: Sequence[Month], money: Money) -> list[str]:
    month = months[-1]
    if month.start is None or month.end is None:
        return []
    movements = {
        "from new customers": month.new,
        "from reactivation": month.reactivation,
        "from expansion": month.expansion,
    }
    losses = {"to contraction": month.contraction, "to churn": month.churn}
    so_far = " so far" if month.partial else ""
    sentence = (
        f"In {month.month}{so_far}, MRR went from {money(month.start)} to {money(month.end)}."
    )
    if month.start == month.end:
        sentence = f"In {month.month}{so_far}, MRR stayed at {money(month.end)}."
    for verb, amounts in (("gained", movements), ("lost", losses)):
        parts = [f"{money(amount)} {words}" for words, amount in amounts.items() if amount]
        if parts:
            sentence += f" It {verb} {joined(parts)}."
    return [sentence]


def _span(months: Sequence[Month]) -> str:
    if len(months) == 1:
        return f"in {months[0].month}"
    return f"from {months[0].month} to {months[-1].month}"


def _churn_span(whole: Figures) -> str:
    return _span([month for _, month in settled_months(whole.months)])


def _churn_and_retention(whole: Figures) -> list[str]:
    sentences = []
    if whole.customer_churn is not None:
        sentences.append(
            f"Customer churn was {_RATE(whole.customer_churn)} a month {_churn_span(whole)}."
        )
    if whole.net_revenue_retention is not None:
        sentences.append(
            f"The customers of twelve months ago now pay {_RATE(whole.net_revenue_retention)} of "
            "what they paid then (net revenue retention), or "
            f"{_RATE(whole.gross_revenue_retention)} without any increases (gross)."
        )
    return sentences


def _customers_and_mrr(customers: int, mrr: float | None, money: Money) -> str:
    people = counted(customers, "customer")
    return people if mrr is None else f"{people} with {money(mrr)} of MRR"


def _causes(whole: Figures, money: Money) -> list[str]:
    causes = {
        Cause.VOLUNTARY: "by their own choice",
        Cause.FAILED_PAYMENT: "after a failed payment",
        Cause.NOT_KNOWN: "for a reason that the file does not give",
    }
    parts = [
        f"{_customers_and_mrr(churn.customers, churn.mrr, money)} left {causes[Cause(cause)]}"
        for cause, churn in (whole.churn_by_cause or {}).items()
        if churn.customers
    ]
    months = [month for month in whole.months[-YEAR:] if month.departures != "missing"]
    return [f"{_span(months).capitalize()}, {joined(parts)}."] if parts else []


def _stakes(whole: Figures, money: Money) -> list[str]:
    assert whole.at_stake is not None
    sentences = []
    for key, stake in vars(whole.at_stake).items():
        if stake.customers:
            sentences.append(
                f"{STAKES[key]}: {_customers_and_mrr(stake.customers, stake.mrr, money)}."
            )
    return [" ".join(sentences)] if sentences else []


def _provisional_months(months: Sequence[Month]) -> list[str]:
    provisional = [month for month in months if month.departures == "provisional"]
    if not provisional:
        return []
    return [
        f"The churn {_span(provisional)} is provisional, because a later export may show more "
        "departures in that time."
    ]


def _missing_departures(months: Sequence[Month]) -> list[str]:
    missing = [month for month in months if month.departures == "missing"]
    if not missing:
        return []
    if len(missing) == len(months):
        return [
            "Nobody has left in this export, so churn and retention are not given, and earlier "
            "months show only today's customers. Stripe's API leaves out cancelled subscriptions "
            "unless it is asked for status=all."
        ]
    return [
        f"The export seems to omit those who left {_span(missing)}. Those months show only the "
        "customers who stayed, so they have no churn rate and no cohorts."
    ]


def _answers(whole: Figures, money: Money) -> list[Answer]:
    headcount = whole.headcount
    others = " ".join(other_customers(headcount)) or "The table has no other customers."
    answers = [Answer(_CUSTOMERS, COUNT(headcount.active_customers), others)]
    if headcount.mrr is not None:
        yearly = f"That is {money(YEAR * headcount.mrr)} a year."
        answers.append(Answer(_MRR, money(headcount.mrr), yearly))
    if whole.at_stake is None:
        return answers

    if whole.customer_churn is None:
        needs = "It needs a whole month whose departures are in the export."
        answers.append(Answer("Customer churn", NOT_KNOWN, needs))
    else:
        rate = f"{_RATE(whole.customer_churn)} a month"
        note = f"Those lost over those at each month's start, {_churn_span(whole)}."
        answers.append(Answer("Customer churn", rate, note))
    if headcount.mrr is None:
        return answers

    if whole.net_revenue_retention is None:
        needs = "It needs twelve months whose departures are in the export."
        answers.append(Answer("Net revenue retention", NOT_KNOWN, needs))
    else:
        gross = f"Over twelve months. Gross retention is {_RATE(whole.gross_revenue_retention)}."
        answers.append(Answer("Net revenue retention", _RATE(whole.net_revenue_retention), gross))
    return [*answers, *_answers_of_stakes(whole.at_stake, money)]


def _answers_of_stakes(at_stake: AtStake, money: Money) -> list[Answer]:
    def mrr(stake: Stake) -> str:
        return money(stake.mrr or 0)

    renewing = f"{mrr(at_stake.renewal_in_30_days)} of MRR"
    note = f"{mrr(at_stake.renewal_in_90_days)} renews within 90 days."
    if at_stake.renewal_unknown.customers:
        unknown = f"The file gives no renewal date for {mrr(at_stake.renewal_unknown)} of MRR."
        note = f"{note} {unknown}"
        if not at_stake.renewal_in_90_days.customers:
            renewing = NOT_KNOWN
            note = unknown
    past_due = "The file shows nothing as past due."
    if at_stake.past_due.customers:
        past_due = f"{mrr(at_stake.past_due)} of MRR is past due."
    notice = f"{mrr(at_stake.notice)} of MRR" if at_stake.notice.customers else "None in the file"
    leaving = Answer("Under notice", notice, past_due)
    return [Answer("Renews within 30 days", renewing, note), leaving]


# Tables


def _whole_units(money: Money, amounts: Sequence[float | None]) -> Form:
    """A column that mixes cents with whole amounts is hard to add up."""
    has_large_amounts = max((amount or 0 for amount in amounts), default=0) >= 1000
    decimals = 0 if has_large_amounts else 2
    return lambda amount: f"{money.prefix}{amount:,.{decimals}f}"


def _months_table(months: Sequence[Month], money: Money) -> list[TextTable]:
    if not months:
        return []
    columns: list[Column] = [
        ("customers", "Customers", COUNT),
        ("lost_customers", "Lost", COUNT),
        ("customer_churn", "Customer churn", _RATE),
    ]
    if months[0].end is not None:
        amount = _whole_units(money, [month.end for month in months])
        keys = ("start", "new", "reactivation", "expansion", "contraction", "churn", "end")
        columns = [*((key, key.capitalize(), amount) for key in keys), *columns]
    rows: list[tuple[str, dict[str, Any]]] = []
    for month in reversed(months):
        cells = vars(month)
        if month.departures == "missing" and not month.lost_customers:
            cells = cells | {"churn": None, "lost_customers": None}
        rows.append((f"{month.month} so far" if month.partial else month.month, cells))
    title = "MRR and customers by month" if months[0].end is not None else "Customers by month"
    return [tabulate(title, "Month", rows, columns, note="The JSON has every month.")]


def _stakes_table(at_stake: AtStake | None, money: Money) -> list[TextTable]:
    if at_stake is None:
        return []
    table = tabulate(
        title="Revenue at stake",
        first_heading="Subscriptions",
        rows=[(STAKES[key], stake) for key, stake in vars(at_stake).items()],
        columns=[("customers", "Customers", COUNT), ("mrr", "MRR", money)],
        note="The 90 days include the 30. What is under notice does not renew, but what is past "
        "due may.",
    )
    return [table]


def _segment_tables(overview: BusinessOverview, money: Money) -> list[TextTable]:
    whole = overview.whole
    amount = _whole_units(money, [whole.headcount.mrr])
    columns: list[Column] = [
        ("active_customers", "Active customers", COUNT),
        ("mrr", "MRR", amount),
        ("left", "Have left", COUNT),
        ("customer_churn", "Monthly churn", _RATE),
        ("net_revenue_retention", "Net retention", _RATE),
        ("gross_revenue_retention", "Gross retention", _RATE),
        ("renewal_in_30_days", "Renews in 30 days", amount),
        ("notice", "Under notice", amount),
        ("past_due", "Past due", amount),
    ]

    def cells(figures: Figures) -> dict[str, Any]:
        stakes = vars(figures.at_stake) if figures.at_stake else {}
        amounts = {key: stake.mrr for key, stake in stakes.items()}
        return vars(figures) | vars(figures.headcount) | amounts

    columns = [column for column in columns if cells(whole).get(column[0]) not in (None, 0)]
    tables = []
    for name in dict.fromkeys(segment.column for segment in overview.segments):
        rows = [
            (part.value, cells(part.figures)) for part in overview.segments if part.column == name
        ]
        table = tabulate(
            title=f"By {name}",
            first_heading=name,
            rows=[*rows, ("All customers", cells(whole))],
            columns=columns,
            note="Each customer is in one segment: that of the dearest of their latest "
            "subscriptions.",
        )
        tables.append(table)
    return tables


def _cohorts_table(whole: Figures) -> list[TextTable]:
    cohorts = whole.cohorts[-3 * YEAR :]
    if not cohorts:
        return []
    unfinished = 1 if whole.months[-1].partial else 0
    ages = [age for age in _AGES if age < len(cohorts[0].customers) - unfinished]
    rows = []
    for cohort in reversed(cohorts):
        cells: dict[str, Any] = {"size": cohort.size, "today": cohort.customers[-1] / cohort.size}
        for age in ages:
            is_reached = age < len(cohort.customers) - unfinished
            cells[str(age)] = cohort.customers[age] / cohort.size if is_reached else None
        rows.append((cohort.month, cells))
    share = "{:.0%}".format
    table = tabulate(
        title="Cohorts",
        first_heading="First paid",
        rows=rows,
        columns=[
            ("size", "Customers", COUNT),
            *((str(age), f"After {counted(age, 'month')}", share) for age in ages),
            ("today", "Today", share),
        ],
        note="The share of each month's new customers who were active so many months after that "
        "month's end.",
    )
    return [table]
