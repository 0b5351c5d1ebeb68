"""A plan and an audit, in words, tables and a figure."""

from collections.abc import Sequence

from eprofits._inputs import counted
from eprofits._records import Record
from eprofits.campaign._audit import Estimate, Findings
from eprofits.campaign._choice import POWER, Summary
from eprofits.campaign._planning import Outlook, Planned
from eprofits.report._figure import COLOURS, Chart, Figure
from eprofits.report._page import Brief
from eprofits.report._tables import COUNT, Column, Form, tabulated
from eprofits.report._words import money, setting, span, usual_offer, valuation
from eprofits.study.judging._bootstrap import CONFIDENCE

_COUNTS: list[Column] = [("contacted", "Contacted", COUNT), ("control", "Control", COUNT)]


def _points(share: float) -> str:
    return f"{100 * share:.1f}"


def _by_offer(found: Summary | Findings) -> list[tuple[str, Record]]:
    offers: list[tuple[str, Record]] = [(each.name, each.values) for each in found.offers]
    return offers + [("All offers", found)] * (len(offers) > 1)


def plan_brief(plan: Planned, warnings: Sequence[str]) -> Brief:
    outlook, found = plan.outlook, plan.outlook.summary
    money_columns: list[Column] = [
        ("expected_profit", "Expected profit", money),
        ("expected_spend", "Expected spend", money),
        ("worst_case_spend", "Worst-case spend", money),
    ]
    note = "In the worst case, everyone who is contacted takes the offer."
    table = tabulated("The list by offer", "Offer", _by_offer(found), _COUNTS + money_columns, note)
    verdict = [*_outlook(outlook), *_limits(outlook), *_control(found), _period(outlook)]
    return Brief("Whom to contact", verdict, [table], _assumptions(plan), warnings)


def _outlook(outlook: Outlook) -> list[str]:
    if not (found := outlook.summary).contacted:
        cause = "The limits leave room for nobody."
        if not found.worth_contacting:
            cause = "No offer is expected to earn more than it costs."
        return ["Contact nobody.", cause]
    gap = found.optimality_gap
    best = f"earns over {money(gap)} more." if gap >= 0.005 else "earns more."
    best = f"{'Before the control group is drawn, no' if found.control else 'No'} list {best}"
    return [
        f"Contact {found.contacted:,} of {counted(outlook.customers, 'customer')}, for an "
        f"expected profit of {money(found.expected_profit)}.",
        f"That is expected to cost {money(found.expected_spend)}, and "
        f"{money(found.worst_case_spend)} if they all take the offer. {best}",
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


def _control(found: Summary) -> list[str]:
    if not found.control:
        alone = "Nobody is held back by `control=`, so no audit can tell what this earned."
        return [alone] * bool(found.contacted)
    fall = found.detectable_effect
    seen = "cannot detect any fall in churn"
    if fall is not None:
        seen = f"can detect a fall in churn of {_points(fall)} points ({POWER:.0%} power)"
    return [
        f"The list also has a control group of {found.control:,}, who must not be contacted. "
        f"A group of that size {seen}; the plan expects {_points(found.expected_effect or 0)}."
    ]


def _period(found: Outlook) -> str:
    model = f"{found.model_churners:,.0f} churners"
    if found.horizon is not None:
        return (
            f"The forecast covers the next {found.horizon:g} months, in which the retention "
            f"curve expects {found.curve_churners:,.0f} of these customers to leave. The "
            f"model's probabilities summed to {model}, and were shifted to match."
        )
    said = f"The forecast has the label's period, which a snapshot lacks: it counts on {model}"
    if found.curve_churners is None:
        return f"{said}."
    return (
        f"{said}, while the retention curve expects {found.curve_churners:,.0f} within a year. "
        "Set `horizon=` to plan for so many months."
    )


def _assumptions(plan: Planned) -> list[str]:
    pricing, score = plan.offering.pricing, plan.offering.score
    model = f"the column {score!r}" if score else f"the run's winner, {plan.outlook.model}"
    said = [f"Churn probabilities come from {model}."]
    said += valuation(pricing.valuation, plan.share_at_cap) + usual_offer(pricing)
    for offer in plan.offering.named:
        terms = [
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
        said += [f"In place of those terms, {offer.name!r} {', '.join(terms)}."] * bool(terms)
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


def _within(estimate: Estimate, form: Form) -> str:
    return f"{CONFIDENCE:.0%} interval {form(estimate.low)} to {form(estimate.high)}"


def _findings(found: Findings) -> list[str]:
    effect, profit, accepted = found.effect, found.incremental_profit, found.accept_rate
    if not found.contacted:
        return ["No contacted customer has an outcome, so there is nothing to measure."]
    churn = f"Of {found.contacted:,} contacted customers, {found.churn_contacted:.1%} churned"
    forecast = f"The plan forecast {money(found.forecast_profit)}"
    if effect is None or profit is None:
        return [
            "There is no control group, so nothing here shows what the campaign caused.",
            f"{churn}. The plan expected {found.forecast_churn:.1%} without contact, but the "
            "gap may be the model's error as much as the offer's effect.",
            f"{forecast} of profit. To measure it, plan the next campaign with `control=`.",
        ]
    if profit.low > 0 or profit.high < 0:
        result = "earned" if profit.low > 0 else "lost"
        headline = f"The campaign {result} about {money(abs(profit.estimate))}."
    elif effect.low > 0:
        headline = "The campaign cut churn, but whether it paid is not sure."
    else:
        headline = "The campaign's profit cannot be told from zero."
    place = "within"
    if not profit.low <= found.forecast_profit <= profit.high:
        place = "above" if found.forecast_profit > profit.high else "below"
    said = [
        headline,
        f"{churn}, against {found.churn_control:.1%} of {found.control:,} in the control "
        f"group. The effect is a fall of {_points(effect.estimate)} points "
        f"({_within(effect, _points)}).",
        f"Incremental profit is {money(profit.estimate)} ({_within(profit, money)}), after a "
        f"spend of {money(found.spend)}. {forecast}, which is {place} that interval.",
    ]
    if accepted is not None and found.forecast_accept_rate is not None:
        said.append(
            f"That implies that {accepted.estimate:.0%} of contacted churners stayed "
            f"({_within(accepted, '{:.0%}'.format)}). The plan assumed "
            f"{found.forecast_accept_rate:.0%}."
        )
    return said


def audit_brief(found: Findings, reading: str, warnings: Sequence[str]) -> Brief:
    columns: list[Column] = [
        ("churn_contacted", "Churn, contacted", "{:.1%}".format),
        ("churn_control", "Churn, control", "{:.1%}".format),
        ("forecast_profit", "Forecast profit", money),
        ("incremental_profit", "Measured profit", lambda each: money(each["estimate"])),
        ("incremental_profit", "95% interval", lambda each: span(each["low"], each["high"])),
    ]
    note = "Each row is measured against its own control group, so the profits need not add up."
    table = tabulated("By offer", "Offer", _by_offer(found), _COUNTS + columns, note)
    assumptions = [
        "The control group was drawn at random and left alone, and everyone else was contacted.",
        "A customer who stays is worth the lifetime value on the list, and took the offer.",
        "The churn that was prevented is prevented for good, not put off past the outcomes' date.",
    ]
    verdict = [*_findings(found), reading]
    return Brief("What the campaign earned", verdict, [table], assumptions, warnings)
