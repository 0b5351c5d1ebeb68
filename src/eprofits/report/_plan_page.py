"""A plan, in words, a table and a figure."""

import math
from collections.abc import Sequence

from eprofits._money import Money
from eprofits._records import Record
from eprofits._text import counted, months_text
from eprofits.campaign._list_summary import ListSummary
from eprofits.campaign._plan import CampaignPlan, PlanSummary
from eprofits.campaign._recording import LedgerReceipt
from eprofits.experiment._audit import AuditResult
from eprofits.experiment._intervals import POWER
from eprofits.ledger._contact_list import BEST
from eprofits.report._brief import (
    ASSUMED,
    COST,
    DO,
    EARN,
    SURE,
    Answer,
    Brief,
    how_sure,
    most_assumed,
    period,
)
from eprofits.report._chart import ORANGE, Axis, Chart
from eprofits.report._contact_list import where
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._ledger_page import of_the_ledger
from eprofits.report._tables import COUNT, Column, tabulate
from eprofits.report._words import (
    INTERVAL,
    NOT_CASH,
    earns,
    in_which_currency,
    points,
    return_on_spend,
)
from eprofits.response._offer_response import Explanation, PlanFacts

COUNTS: list[Column] = [("contacted", "Contacted", COUNT), ("control", "Control group", COUNT)]


def by_offer(found: ListSummary | AuditResult) -> list[tuple[str, Record]]:
    named: list[tuple[str, Record]] = [(each.name, each.values) for each in found.offers]
    return named + [("All offers", found)] * (len(named) > 1)


def plan_brief(
    plan: CampaignPlan, entered: LedgerReceipt, warnings: Sequence[str], places: Sequence[str]
) -> Brief:
    """``places`` name the list, and then the control group if that is written apart."""
    outlook, found, money = plan.outlook, plan.outlook.summary, Money(plan.outlook.currency)
    amounts: list[Column] = [
        ("expected_profit", "Expected profit", money),
        ("expected_spend", "Expected spend", money),
        ("worst_case_spend", "Worst-case spend", money),
    ]
    note = "In the worst case, everyone who is contacted takes the offer."
    table = tabulate("The list by offer", "Offer", by_offer(found), COUNTS + amounts, note)
    verdict = [*_outlook(outlook, money), *_limits(outlook, money), *plan.request.notes]
    verdict += [*_barred(plan), *_exploring(found, money), *where(found, places), *_control(plan)]
    verdict += of_the_ledger(plan, entered)
    explanation = _explain(plan, money)
    verdict += explanation.period
    verdict += [*plan.request.pricing.value.summary(), *_shared_curve(outlook, money)]
    doubt = plan.effects.risk.doubt
    return Brief(
        subject="Whom to contact",
        verdict=verdict,
        tables=[table],
        assumptions=_assumptions(plan, explanation, money),
        warnings=warnings,
        answers=_answers(plan, explanation, places, money),
        cautions=[doubt.text, *explanation.cautions] if doubt else explanation.cautions,
    )


def _explain(plan: CampaignPlan, money: Money) -> Explanation:
    outlook = plan.outlook
    facts = PlanFacts(
        money=money,
        horizon=outlook.horizon,
        expected_churn=_period(outlook),
        value_assumptions=plan.request.pricing.value.assumptions(plan.share_at_cap),
        offers_sent={offer.name for offer in outlook.summary.offers if offer.values.contacted},
        break_even_accept_rate=outlook.break_even_accept_rate,
        profit=outlook.summary.expected_profit,
        spend=outlook.summary.expected_spend,
    )
    return plan.effects.explain(facts)


def _why_nobody(found: ListSummary) -> str:
    if found.worth_contacting:
        return "Some customers are worth contacting, but the limits leave room for none of them."
    return "No offer is expected to earn more than it costs."


def _answers(
    plan: CampaignPlan, explanation: Explanation, places: Sequence[str], money: Money
) -> list[Answer]:
    outlook, found = plan.outlook, plan.outlook.summary
    profit, spend, value = (
        found.expected_profit,
        found.expected_spend,
        plan.request.pricing.value,
    )
    assumed = most_assumed(explanation.key_assumption)
    if not found.contacted:
        nothing = "No campaign is run."
        assumed = Answer(ASSUMED, "What the offers cost", "A cheaper or better offer might pay.")
        if found.worth_contacting:
            assumed = Answer(ASSUMED, "The limits", "Raise the budget or the number of contacts.")
        return [
            Answer(DO, "Contact nobody", _why_nobody(found)),
            *(Answer(question, money(0), nothing) for question in (EARN, COST)),
            period(value, outlook.horizon, nothing),
            Answer(SURE, "As sure as the model", "The run's report shows how well it did."),
            assumed,
        ]
    action = [f"The list is in {places[0]}." if places else "The top of the list is below."]
    action += [f"Leave the control group of {found.control:,} alone."] * bool(found.control)
    sure = Answer(
        SURE,
        "Not known for this list",
        "A plan has an interval only if its model learnt from a dated history. The run's report "
        "shows how sure its own result was.",
    )
    if interval := outlook.expected_profit_interval:
        covers = "It allows for chance and the model's errors, but not for a wrong acceptance rate."
        sure = how_sure(money, *interval, covers)
    covered = f"This is the profit after costs, from all {outlook.customers:,} active customers."
    worst = f" The most that it can cost is {money(found.worst_case_spend)}."
    return [
        Answer(DO, f"Contact {counted(found.contacted, 'customer')}", " ".join(action)),
        Answer(EARN, money(profit), covered),
        Answer(COST, money(spend), return_on_spend(money, profit, spend) + worst),
        period(value, outlook.horizon, _payback(outlook)),
        sure,
        assumed,
    ]


def _payback(outlook: PlanSummary) -> str:
    month = outlook.payback_month
    return f"The campaign pays back its cost in month {month}." if month else ""


def _shared_curve(found: PlanSummary, money: Money) -> list[str]:
    lasting = found.profit_if_risk_lasts
    if lasting is None or lasting > 0.9 * found.summary.expected_profit:
        return []
    return [
        "Those values come from one retention curve for all customers, as if a customer who is "
        "kept became an ordinary one. If each stays as likely to leave as they are today, the list "
        f"{earns(money, lasting)} instead. The truth probably lies between the two, and a run on a "
        "dated history would show where."
    ]


def _outlook(outlook: PlanSummary, money: Money) -> list[str]:
    if not (found := outlook.summary).contacted:
        return ["Contact nobody.", _why_nobody(found)]
    profit, spend, worst = found.expected_profit, found.expected_spend, found.worst_case_spend
    more = f", or {money(worst)} if they all take the offer" * (money(worst) != money(spend))
    said = [
        f"Contact {found.contacted:,} of {counted(outlook.customers, 'customer')}, for an "
        f"expected profit of {money(profit)}.",
        f"The campaign is expected to cost {money(spend)}{more}. "
        f"{return_on_spend(money, profit, spend)} {_payback(outlook)}".strip(),
    ]
    if interval := outlook.expected_profit_interval:
        said.append(
            f"If the acceptance rate is right, the real profit will very probably be in the range "
            f"of {money.span(*interval)}, which is the {INTERVAL}."
        )
    if not found.explored:
        list_ = (
            "Before the control group was taken out, this list was"
            if found.control
            else "This list is"
        )
        gap = money.exact(math.ceil(found.optimality_gap))
        gap = f"within {gap} of " * (found.optimality_gap >= 0.005)
        said.append(f"{list_} {gap}the best possible one under these assumptions.")
    return said


def _limits(outlook: PlanSummary, money: Money) -> list[str]:
    if outlook.budget is None:
        return []
    found, more = outlook.summary, "A larger budget would earn no more."
    if found.marginal_profit:
        more = (
            f"Each extra {money(100)} of budget would earn about "
            f"{money(100 * found.marginal_profit)} at first, and less as the budget grows. Above "
            f"{money(found.useful_budget)}, a larger budget would earn no more."
        )
    return [
        f"The budget of {money.exact(outlook.budget)} limits the {outlook.budget_on} spend. {more}"
    ]


def _barred(plan: CampaignPlan) -> list[str]:
    if (entries := plan.suppression.entries) is None:
        return []
    unmatched = plan.suppression.unmatched
    matched = f"{unmatched:,} of them matched no" if unmatched else "every one matched a"
    return [
        f"The do-not-contact list holds {counted(entries, 'id')}, and {matched} customer. It bars "
        f"{counted(plan.outlook.do_not_contact, 'active customer')}."
    ]


def _control(plan: CampaignPlan) -> list[str]:
    if not (found := plan.outlook.summary).control:
        return [
            "There is no control group, so no audit can tell what this campaign earned. To hold "
            "back a random share of the list for comparison, pass `control=`."
        ] * bool(found.contacted)
    if not plan.contacts.filter("control", stratum=BEST).height:
        return [
            "The whole control group comes from the customers who were added at random, so no "
            "audit can tell what the best list earned. Raise `control=`."
        ]
    if plan.effects.outcome:
        return ["To measure what the campaign earned, run learn on the list and its outcomes."]
    expected = (
        "The plan expects the offers to lower churn among the contacted by "
        f"{points(found.expected_effect or 0)} percentage points."
    )
    if (fall := found.detectable_effect) is None:
        return [f"{expected} The control group is far too small to show whether they do."]
    size = "large enough" if fall <= (found.expected_effect or 0) else "probably too small"
    return [
        f"{expected} The control group is {size} to show whether they do: an audit would "
        f"usually ({POWER:.0%} of the time) notice a fall of {points(fall)} percentage points."
    ]


def _period(found: PlanSummary) -> str:
    model = f"{found.model_churners:,.0f}"
    if found.horizon is None:
        curve = ""
        if found.curve_churners is not None:
            curve = (
                f", while at your past rate of churn {found.curve_churners:,.0f} would leave "
                "within a year"
            )
        return (
            f"The forecast counts on {model} of today's customers leaving{curve}. If your churn "
            "column says who left within a known time, such as 12 months, pass `window=` with that "
            "number of months."
            + " If you do not know, set `horizon=` to the months to plan for, such as 3."
            * bool(curve)
        )
    covers = f"The forecast covers the next {months_text(found.horizon)}, in which"
    if found.as_of:
        covers = (
            f"The forecast covers the {months_text(found.horizon)} after {found.as_of}, in which"
        )
    leave = f"{found.expected_churners:,.0f} of these customers to leave."
    if found.window is None:
        return (
            f"{covers} your past rate of churn leads one to expect {leave} The model says only "
            "who is likeliest to be among them."
        )
    if found.window == found.horizon:
        return f"{covers} the model expects {leave}"
    return (
        f"{covers} the model expects {leave} It learnt who leaves within "
        f"{months_text(found.window)}, so its probabilities were converted as if each customer's "
        "monthly risk were constant."
    )


def _exploring(found: ListSummary, money: Money) -> list[str]:
    return [
        f"Of the contacts, {found.explored:,} are a test that will improve the next campaign. They "
        "go at random to customers and offers outside the best list, and part of any control "
        "group is held back for them. That lowers the expected profit by "
        f"{money(found.forgone_by_exploring)}."
    ] * bool(found.explored)


def _assumptions(plan: CampaignPlan, explanation: Explanation, money: Money) -> list[str]:
    said = list(explanation.assumptions)
    if plan.extrapolated:
        said.append(
            f"{plan.extrapolated:.0%} of the listed customers' value lies further ahead than the "
            "history has followed anyone, so that part is an extrapolation."
        )
    if plan.outlook.expected_profit_interval:
        said.append(
            "The interval covers chance in who leaves, and the model's errors in how many leave, "
            "who they are and what they are worth, as far as its test on past months shows those. "
            "It takes the acceptance rate, the margin and the costs as given."
        )
    if plan.outlook.payback_month:
        said.append(
            "The campaign has paid back when the margin of the customers who were kept has covered "
            "the expected spend, all of which is taken to be due at the start."
        )
    elif plan.outlook.summary.expected_spend and not plan.request.pricing.value.has_timing:
        said.append("There is no payback month, because the values do not say when they come in.")
    reason = (
        "A reason on the list is a column that raises the model's risk for that customer. It need "
        "not be why they would leave."
    )
    return [*said, NOT_CASH, *in_which_currency(money), reason]


def budget_figure(outlook: PlanSummary) -> Figure:
    money, found = Money(outlook.currency), outlook.summary
    chart = Chart(
        Axis.of_money("budget", f"Budget for the {outlook.budget_on} spend", money),
        Axis.of_money("expected_profit", "Expected profit", money),
    )
    budgets = [row.budget for row in found.by_budget]
    profits = [row.expected_profit for row in found.by_budget]
    chart.model(0, "Best list", "Best list for each budget", budgets, profits)
    own = found.useful_budget if outlook.budget is None else outlook.budget
    chart.point("This plan", own, found.expected_profit, "circle", ORANGE)
    caption = (
        "The customers who bring the most for the money come first, so each addition to the budget "
        f"earns less than the last. Profit stops rising at a budget of {money(found.useful_budget)}"
        f", where it is {money(max(profits))}."
    )
    if not found.worth_contacting:
        caption = "No budget would earn a profit, because nobody is worth contacting."
    return chart_figure(chart, title="Profit against budget", caption=caption)
