"""A plan's page: its answers, tables, assumptions and figure. Its verdict is in _plan_verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from eprofits._money import Money
from eprofits._text import counted
from eprofits.campaign._list_summary import ListSummary
from eprofits.campaign._plan import CampaignPlan, PlanSummary
from eprofits.campaign._recording import LedgerReceipt
from eprofits.report import _html, _plan_verdict
from eprofits.report._brief import (
    ASSUMED,
    COST,
    DO,
    EARN,
    SURE,
    Answer,
    Brief,
    Paragraph,
    how_sure,
    most_assumed,
    period,
)
from eprofits.report._chart import ORANGE, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._paying_terms import change_needed
from eprofits.report._tables import (
    GROUP_SIZES,
    Column,
    TextTable,
    lifetime_tables,
    rows_by_offer,
    tabulate,
)
from eprofits.report._words import NOT_CASH, in_which_currency, return_on_spend
from eprofits.response._offer_response import Explanation, PlanFacts

_TOP_ROWS = 10  # of the list, which the page shows


@dataclass(frozen=True)
class PlanPage:
    """All that is said of a plan, but for the places of its list, which may be saved again.

    It keeps the words and not the plan, whose forecast has figures for every customer.
    ``places`` name the list, and then the control group if that is written apart.
    """

    summary: PlanSummary
    top_contacts: pl.DataFrame
    opening: list[Paragraph]  # the verdict before the places
    closing: list[Paragraph]  # and after them
    cautions: list[Paragraph]
    later_answers: list[Answer]  # all but what to do
    assumptions: list[str]
    warnings: Sequence[str]

    @classmethod
    def from_plan(cls, plan: CampaignPlan, receipt: LedgerReceipt, warnings: Sequence[str]) -> Self:
        money = Money(plan.summary.currency)
        contacted = plan.summary.list_summary.contacted
        explanation = _explain(plan, money)
        cautions = list(explanation.cautions)
        if plan.effects.risk.doubt:
            cautions.insert(0, plan.effects.risk.doubt.text)
        if contacted:
            cautions += plan.request.risk.cautions
            later_answers = _answers_for_campaign(plan, explanation, money)
        else:
            later_answers = _answers_for_no_campaign(plan, money)
        return cls(
            summary=plan.summary,
            top_contacts=plan.contacts.head(min(_TOP_ROWS, contacted)),
            opening=_plan_verdict.opening(plan, explanation, money),
            closing=_plan_verdict.closing(plan, receipt, explanation, money),
            cautions=cautions,
            later_answers=later_answers,
            assumptions=_assumptions(plan, explanation, money),
            warnings=warnings,
        )

    @property
    def money(self) -> Money:
        return Money(self.summary.currency)

    def brief(self, places: Sequence[str]) -> Brief:
        listed = self.summary.list_summary
        return Brief(
            subject="Whom to contact",
            verdict=[*self.opening, *_plan_verdict.where(listed, places), *self.closing],
            tables=[_offer_table(listed, self.money)],
            assumptions=self.assumptions,
            warnings=self.warnings,
            answers=[_what_to_do(self.summary, places), *self.later_answers],
            cautions=self.cautions,
        )

    def html(self, places: Sequence[str]) -> str:
        listed = self.summary.list_summary
        brief = self.brief(places)
        if listed.contacted:
            top = _top_of_the_list(self.top_contacts, listed, places, self.money)
            brief = replace(brief, tables=[top, *brief.tables])
        figures = plan_figures(self.summary) if listed.worth_contacting else {}
        details = lifetime_tables(self.summary.mean_clv_by_retention, self.money)
        return _html.page(brief, figures, details=details)


def _explain(plan: CampaignPlan, money: Money) -> Explanation:
    """Have the plan's response say what the figures rest on."""
    summary = plan.summary
    listed = summary.list_summary
    facts = PlanFacts(
        money=money,
        horizon=summary.horizon,
        expected_churn=_plan_verdict.expected_churn(summary),
        value_assumptions=plan.request.pricing.value.assumptions(plan.share_at_cap),
        offers_sent={offer.name: offer.accept_rate for offer in summary.offer_forecasts},
        offers_that_pay={offer.name for offer in listed.offers if offer.values.expected_profit > 0},
        break_even_accept_rate=summary.break_even_accept_rate,
        profit=listed.expected_profit,
        spend=listed.expected_spend,
    )
    return plan.effects.explain(facts)


def _what_to_do(summary: PlanSummary, places: Sequence[str]) -> Answer:
    listed = summary.list_summary
    if not listed.contacted:
        return Answer(DO, short="Contact nobody", note=_plan_verdict.why_nobody(summary))
    note = f"The list is in {places[0]}." if places else "The top of the list is below."
    if listed.control:
        note += f" Leave the control group of {listed.control:,} alone."
    return Answer(DO, short=f"Contact {counted(listed.contacted, 'customer')}", note=note)


def _answers_for_campaign(
    plan: CampaignPlan, explanation: Explanation, money: Money
) -> list[Answer]:
    summary = plan.summary
    listed = summary.list_summary
    low, high = summary.expected_profit_interval
    returns = return_on_spend(money, listed.expected_profit, listed.expected_spend)
    return [
        Answer(
            EARN,
            short=money(listed.expected_profit),
            note="This is the profit after costs, from all "
            f"{summary.customers:,} active customers.",
        ),
        Answer(
            COST,
            short=money(listed.expected_spend),
            note=f"{returns} The most that it can cost is {money(listed.worst_case_spend)}.",
        ),
        period(plan.request.pricing.value, summary.horizon, _plan_verdict.payback(summary)),
        how_sure(money, low, high, _plan_verdict.what_interval_covers(explanation)),
        most_assumed(explanation.key_assumption),
    ]


def _answers_for_no_campaign(plan: CampaignPlan, money: Money) -> list[Answer]:
    if plan.summary.list_summary.worth_contacting:
        assumed = Answer(
            ASSUMED, short="The limits", note="Raise the budget or the number of contacts."
        )
    elif plan.summary.paying_terms:
        nearest = max(
            plan.summary.paying_terms, key=lambda terms: (terms.contacts, terms.cost_share or 0)
        )
        note = change_needed(nearest, money)
        assumed = Answer(ASSUMED, short="What the offer costs and keeps", note=note)
    else:
        assumed = Answer(ASSUMED, short="Who may be contacted", note="Nobody who would pay may be.")
    nothing = "No campaign is run."
    return [
        Answer(EARN, short=money(0), note=nothing),
        Answer(COST, short=money(0), note=nothing),
        period(plan.request.pricing.value, plan.summary.horizon, nothing),
        Answer(SURE, short="As sure as the model", note="The run's report shows how well it did."),
        assumed,
    ]


def _offer_table(listed: ListSummary, money: Money) -> TextTable:
    return tabulate(
        title="The list by offer",
        first_heading="Offer",
        rows=rows_by_offer(listed.offers, total=listed),
        columns=[
            *GROUP_SIZES,
            ("expected_profit", "Expected profit", money),
            ("expected_spend", "Expected spend", money),
            ("worst_case_spend", "Worst-case spend", money),
        ],
        note="In the worst case, everyone who is contacted takes the offer.",
    )


def _top_of_the_list(
    top: pl.DataFrame, listed: ListSummary, places: Sequence[str], money: Money
) -> TextTable:
    """Without the columns that were carried along, which may be personal."""
    reason_heading = "Main reason"
    columns: list[Column] = [
        ("offer", "Offer", str),
        ("churn_probability", "Churn probability", "{:.0%}".format),
        ("clv", "Lifetime value", money),
        ("expected_gain", "Expected profit", money),
        ("reason_1", reason_heading, str),
    ]
    ids = [str(customer) for customer in top.to_series()]
    order = (
        f"Of the {listed.contacted:,} to contact, these {len(top)} are expected to earn the most."
    )
    return tabulate(
        title="The top of the list",
        first_heading="Customer",
        rows=zip(ids, top.to_dicts(), strict=True),
        columns=columns,
        note=" ".join([order, *_plan_verdict.where(listed, places)]),
        prose=["Offer", reason_heading],
    )


def _assumptions(plan: CampaignPlan, explanation: Explanation, money: Money) -> list[str]:
    summary = plan.summary
    assumptions = list(explanation.assumptions)
    if plan.extrapolated:
        assumptions.append(
            f"{plan.extrapolated:.0%} of the listed customers' value lies further ahead than the "
            "history has followed anyone, so that part is an extrapolation."
        )
    if summary.list_summary.contacted:
        assumptions.append(
            "The interval covers the doubt about what the offers do, chance in who leaves and who "
            "is kept, and the model's errors in how many leave, who they are and what they are "
            "worth. It takes the margin and the costs as given."
        )
    if summary.payback_month:
        assumptions.append(
            "The campaign has paid back when the margin of the customers who were kept has covered "
            "the expected spend, all of which is taken to be due at the start."
        )
    elif summary.list_summary.expected_spend:
        assumptions += plan.request.pricing.value.why_no_payback()
    return [
        *assumptions,
        NOT_CASH,
        *in_which_currency(money),
        "A reason on the list says why that customer was chosen. It need not be why they would "
        "leave.",
    ]


def plan_figures(summary: PlanSummary) -> dict[str, Figure]:
    money = Money(summary.currency)
    listed = summary.list_summary
    chart = Chart(
        x=Axis.of_money("budget", f"Budget for the {summary.budget_on} spend", money),
        y=Axis.of_money("expected_profit", "Expected profit", money),
    )
    budgets = [point.budget for point in listed.by_budget]
    profits = [point.expected_profit for point in listed.by_budget]
    chart.model(rank=0, name="Best list", title="Best list for each budget", x=budgets, y=profits)
    budget = listed.useful_budget if summary.budget is None else summary.budget
    chart.point("This plan", x=budget, y=listed.expected_profit, symbol="circle", colour=ORANGE)
    if listed.worth_contacting:
        caption = (
            "The customers who bring the most for the money come first, so each addition to the "
            f"budget earns less than the last. Above {money(listed.useful_budget)}, the profit "
            f"stays at {money(max(profits))}, {_plan_verdict.why_no_more(summary)}."
        )
    else:
        caption = "No budget would earn a profit, because nobody is worth contacting."
    return {"budget": chart_figure(chart, title="Profit against budget", caption=caption)}
