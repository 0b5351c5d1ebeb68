"""A plan, in words, a table and a figure."""

from collections.abc import Sequence
from dataclasses import replace

from eprofits._inputs import counted, months_text
from eprofits._records import Record
from eprofits.campaign._audit import Findings
from eprofits.campaign._choice import Summary
from eprofits.campaign._columns import BEST
from eprofits.campaign._planning import Outlook, Planned
from eprofits.campaign._recording import Entered
from eprofits.experiment._findings import POWER
from eprofits.report._figure import COLOURS, Chart, Figure
from eprofits.report._page import Brief
from eprofits.report._routine import of_the_ledger
from eprofits.report._tables import COUNT, Column, tabulated
from eprofits.report._words import (
    joined,
    long_horizon,
    money,
    setting,
    span,
    usual_offer,
    valuation,
    valued_by,
)
from eprofits.study.judging._bootstrap import CONFIDENCE
from eprofits.value._offer import Offer
from eprofits.value._pricing import Pricing

COUNTS: list[Column] = [("contacted", "Contacted", COUNT), ("control", "Control", COUNT)]


def points(share: float) -> str:
    return f"{100 * share:.1f}"


def by_offer(found: Summary | Findings) -> list[tuple[str, Record]]:
    offers: list[tuple[str, Record]] = [(each.name, each.values) for each in found.offers]
    return offers + [("All offers", found)] * (len(offers) > 1)


def plan_brief(plan: Planned, entered: Entered, apart: bool, warnings: Sequence[str]) -> Brief:
    """``apart`` says that the control group is written apart from the list."""
    outlook, found = plan.outlook, plan.outlook.summary
    money_columns: list[Column] = [
        ("expected_profit", "Expected profit", money),
        ("expected_spend", "Expected spend", money),
        ("worst_case_spend", "Worst-case spend", money),
    ]
    note = "In the worst case, everyone who is contacted takes the offer."
    table = tabulated("The list by offer", "Offer", by_offer(found), COUNTS + money_columns, note)
    verdict = [*_outlook(outlook), *filter(None, [plan.doubt]), *_limits(outlook)]
    verdict += plan.offering.said
    verdict += [*_barred(plan), *_exploring(found), *_control(found, plan, apart)]
    verdict += of_the_ledger(plan, entered)
    verdict += [_measured_period(outlook) if plan.responder else _period(outlook)]
    verdict += [
        *long_horizon(None if plan.responder else outlook.horizon),
        *valued_by(plan.offering.pricing.valuation),
    ]
    verdict += _shared_curve(outlook)
    return Brief("Whom to contact", verdict, [table], _assumptions(plan), warnings)


def _shared_curve(found: Outlook) -> list[str]:
    if (
        lasting := found.profit_if_risk_lasts
    ) is None or lasting > 0.9 * found.summary.expected_profit:
        return []
    return [
        "Those values come from a curve that all customers share, as if a saved customer became an "
        f"ordinary one. If each keeps their present risk, the list earns {money(lasting)} instead. "
        "The truth probably lies between the two, and a dated history would show where."
    ]


def _outlook(outlook: Outlook) -> list[str]:
    if not (found := outlook.summary).contacted:
        cause = "The limits leave room for nobody."
        if not found.worth_contacting:
            cause = "No offer is expected to earn more than it costs."
        return ["Contact nobody.", cause]
    gap = found.optimality_gap
    best = f"earns over {money(gap)} more." if gap >= 0.005 else "earns more."
    best = f"{'Before the control group is drawn, no' if found.control else 'No'} list {best}" * (
        not found.explored
    )
    interval = outlook.expected_profit_interval
    sure = f" ({CONFIDENCE:.0%} interval {span(*interval)})" if interval else ""
    return [
        f"Contact {found.contacted:,} of {counted(outlook.customers, 'customer')}, for an "
        f"expected profit of {money(found.expected_profit)}{sure}.",
        f"That is expected to cost {money(found.expected_spend)}, and "
        f"{money(found.worst_case_spend)} if they all take the offer. {best}".strip(),
    ]


def _limits(outlook: Outlook) -> list[str]:
    if outlook.budget is None:
        return []
    found, more = outlook.summary, "More would buy nothing."
    if found.marginal_profit:
        more = (
            f"More would add about {found.marginal_profit:,.2f} of profit a unit at first, and "
            f"any beyond {money(found.useful_budget)} would add nothing."
        )
    return [f"The budget of {money(outlook.budget)} caps the {outlook.budget_on} spend. {more}"]


def _barred(plan: Planned) -> list[str]:
    if (entries := plan.barring.entries) is None:
        return []
    unmatched = plan.barring.unmatched
    matched = f"{unmatched:,} of them matched no" if unmatched else "every one matched a"
    return [
        f"The do-not-contact list holds {counted(entries, 'id')}, and {matched} customer. It bars "
        f"{counted(plan.outlook.do_not_contact, 'active customer')}."
    ]


def _control(found: Summary, plan: Planned, apart: bool) -> list[str]:
    if not found.control:
        alone = "Nobody is held back by `control=`, so no audit can tell what this earned."
        return [alone] * bool(found.contacted)
    held = f"The list also has a control group of {found.control:,}, who must not be contacted."
    if apart:
        held = f"A control group of {found.control:,} is kept off the list, and must be left alone."
    if not plan.contacts.filter("control", stratum=BEST).height:
        return [f"{held} They are all explorers, so no audit can tell what the best list earned."]
    if plan.responder and plan.responder.outcome:
        return [f"{held} Run learn on the list and its outcomes to measure what it earned."]
    fall = found.detectable_effect
    seen = "cannot detect any fall in churn"
    if fall is not None:
        seen = f"can detect a fall in churn of {points(fall)} points ({POWER:.0%} power)"
    return [
        f"{held} A group of that size {seen}; the plan expects "
        f"{points(found.expected_effect or 0)}."
    ]


def _measured_period(found: Outlook) -> str:
    months = f", {months_text(found.horizon)}" if found.horizon else ""
    return (
        "The response was measured in an experiment, and the forecast covers the same time as "
        f"its outcomes did{months}."
    )


def _period(found: Outlook) -> str:
    model = f"{found.model_churners:,.0f} churners"
    if found.horizon is None:
        curve = ""
        if found.curve_churners is not None:
            curve = f", while the retention curve expects {found.curve_churners:,.0f} within a year"
        return (
            "Your file does not say over what period its customers left, so this forecast has no "
            f"period either and is probably too high. It counts on {model}{curve}. If the label "
            "covers a known period, pass `window=`."
            + " Otherwise, set `horizon=` to plan for so many months."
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
            f"{covers} the retention curve expects {leave} The model's probabilities summed to "
            f"{model}, and were shifted to match."
        )
    if found.window == found.horizon:
        return f"{covers} the model expects {leave}"
    return (
        f"{covers} the model expects {leave} Its probabilities are for a window of "
        f"{months_text(found.window)}, and were converted as if each customer's monthly risk "
        "were constant."
    )


def _terms(offer: Offer) -> list[str]:
    return [
        words.format(setting(value, *form))
        for value, words, form in (
            (offer.cost, "costs {}", ("{:g}", 1)),
            (offer.offer_rate, "costs {} of lifetime value", ()),
            (offer.contact_cost, "has a contact cost of {}", ("{:g}", 1)),
            (offer.accept_rate, "has an acceptance rate of {}", ()),
            (offer.capacity, "goes to at most {}", ("{:,}", 1)),
        )
        if value is not None
    ]


def offer_terms(offer: Offer, usual: Pricing | None) -> str:
    """With ``usual``, also those that the offer leaves to the economics."""
    if usual is None:
        return f"In place of those terms, {offer.name!r} {', '.join(_terms(offer))}."
    if offer.cost is None and offer.offer_rate is None:
        offer = replace(offer, offer_rate=usual.terms.offer_rate)
    contact = (
        f"has a contact cost of {setting(usual.terms.contact_rate)} of that, and at least "
        f"{setting(usual.terms.min_contact_cost, '{:g}', 1)}"
    )
    terms = _terms(offer) + [contact] * (offer.contact_cost is None)
    return f"The offer {offer.name!r} {joined(terms)}."


def _exploring(found: Summary) -> list[str]:
    return [
        f"Of the contacts, {found.explored:,} go at random to customers and offers outside the "
        "best list, with a control group of their own, so that the next campaign can learn about "
        f"them. That lowers the expected profit by {money(found.forgone_by_exploring)}."
    ] * bool(found.explored)


def _assumptions(plan: Planned) -> list[str]:
    pricing, score = plan.offering.pricing, plan.offering.score
    model = f"the column {score!r}" if score else f"the run's winner, {plan.outlook.model}"
    said = [f"Churn probabilities come from {model}."]
    said += valuation(pricing.valuation, plan.share_at_cap) + usual_offer(pricing)
    said += [offer_terms(offer, None) for offer in plan.offering.named if _terms(offer)]
    if responder := plan.responder:
        said = [
            "Each customer's risk, and their response to each offer, come from the experiment.",
            *valuation(pricing.valuation, plan.share_at_cap),
            *(offer_terms(offer, pricing) for offer in plan.offering.offers),
            *[f"On the list, churn stands for no {responder.outcome!r}, and clv for its margin."]
            * bool(responder.outcome),
        ]
    if plan.extrapolated:
        said.append(
            f"{plan.extrapolated:.0%} of the listed customers' value lies further ahead than the "
            "history has followed anyone, where their curves are extrapolated."
        )
    if plan.outlook.expected_profit_interval:
        said.append(
            "The interval covers chance in who leaves, and the model's errors in how many leave, "
            "who they are and what they are worth, as far as the backtest shows those. It takes "
            "the acceptance rate, the margin and the costs as given."
        )
    return [
        *said,
        "Profit is lifetime value saved, less costs, in the table's currency. It comes in over the "
        "customers' lifetimes, while the spend is due now.",
        "A reason is an input that raises the model's risk for that customer. It is not a cause.",
    ]


def budget_figure(outlook: Outlook) -> Figure:
    spend = f"Budget for the {outlook.budget_on} spend"
    chart = Chart("~s", "~s", budget=spend, expected_profit="Expected profit")
    found = outlook.summary
    budgets = [row.budget for row in found.by_budget]
    profits = [row.expected_profit for row in found.by_budget]
    chart.model(0, "Best list", "Best list for each budget", budgets, profits)
    own = found.useful_budget if outlook.budget is None else outlook.budget
    chart.point("This plan", own, found.expected_profit, "circle", COLOURS[1])
    caption = (
        "The best customers for the money come first, so each further unit buys less. Profit "
        f"stops rising at a budget of {money(found.useful_budget)}, where it is "
        f"{money(max(profits))}."
    )
    return Figure("Profit against budget", caption, chart.data, chart.plot)
