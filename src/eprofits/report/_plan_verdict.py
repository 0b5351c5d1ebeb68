"""The paragraphs of a plan's verdict. Each function gives those on one subject, or none."""

import math
from collections.abc import Sequence

from eprofits._money import Money
from eprofits._text import counted, months_text
from eprofits.campaign._list_summary import ListSummary
from eprofits.campaign._plan import CampaignPlan, PlanSummary
from eprofits.campaign._recording import LedgerReceipt
from eprofits.campaign._standing import StateForecast
from eprofits.data.billing._periods import State
from eprofits.diagnostics import Diagnostic
from eprofits.economics._offer import describe_offer
from eprofits.experiment._intervals import POWER
from eprofits.report._brief import Paragraph
from eprofits.report._paying_terms import what_would_pay
from eprofits.report._tables import SHARE
from eprofits.report._words import INTERVAL, points, return_on_spend
from eprofits.response._offer_response import Explanation, MeasuredRate

_HALF_A_CENT = 0.005


def opening(plan: CampaignPlan, explanation: Explanation, money: Money) -> list[Paragraph]:
    """Whom to contact, and within which limits. The headline comes first."""
    return [
        *_profit_and_spend(plan.summary, explanation, money),
        *(describe_offer(terms, money) for terms in plan.summary.offer_terms),
        *what_would_pay(plan.summary, money),
        *_budget(plan.summary, money),
        *plan.request.notes,
        *_suppression_list(plan),
        *_kept_off_by_contracts(plan.summary),
        *(_state(state) for state in plan.summary.states),
        *_exploration(plan.summary.list_summary, money),
    ]


def where(listed: ListSummary, places: Sequence[str]) -> list[str]:
    """``places`` name the list, and then the control group if that is written apart."""
    sentences = []
    if places:
        sentences.append(f"The list is in {places[0]}.")
    if not listed.control:
        return sentences
    rule = f"The control group of {counted(listed.control, 'customer')} must not be contacted."
    if len(places) > 1:
        sentences.append(f"{rule} They are not on the list, but in {places[1]}.")
    elif not places:
        sentences.append(f"{rule} They are not on the list.")
    else:
        sentences.append(
            f"{rule} Before you send the list, remove its last {counted(listed.control, 'row')}, "
            "in which the column 'control' is true."
        )
    return sentences


def closing(
    plan: CampaignPlan, receipt: LedgerReceipt, explanation: Explanation, money: Money
) -> list[Paragraph]:
    """How the campaign can be measured, and what its figures rest on."""
    return [
        *_control_group(plan, explanation),
        *_key_accounts(plan.summary.list_summary),
        *_kept_off_by_ledger(plan.summary),
        *(_measured_rate(rate) for rate in plan.summary.measured_rates),
        *explanation.learnt,
        *_ledger_entry(receipt),
        *explanation.period,
        *plan.request.pricing.value.summary(),
    ]


def why_nobody(summary: PlanSummary) -> str:
    if summary.list_summary.worth_contacting:
        return "Some customers are worth contacting, but the limits leave room for none of them."
    if summary.barred_worth_contacting:
        barriers = []
        if summary.do_not_contact:
            barriers.append("the do-not-contact list")
        if summary.in_cooldown or summary.in_control_group:
            barriers.append("the ledger")
        if summary.under_contract or summary.deciding_too_soon:
            barriers.append("the dates of their contracts")
        return (
            f"A contact would pay for {counted(summary.barred_worth_contacting, 'customer')}, but "
            f"all of them are kept off the list by {' or '.join(barriers)}."
        )
    return "No offer is expected to earn more than it costs."


def why_no_more(summary: PlanSummary) -> str:
    """What ends the list where the budget does not."""
    reached = summary.list_summary.limits_reached
    if "max_contacts" in reached and summary.max_contacts is not None:
        return f"because the list is limited to {counted(summary.max_contacts, 'contact')}"
    if "capacity" in reached:
        return "because an offer is at its capacity"
    return "because no other contact would pay"


def what_interval_covers(explanation: Explanation) -> str:
    return f"It allows for chance, for the model's errors, and for {explanation.doubt}."


def payback(summary: PlanSummary) -> str:
    if not summary.payback_month:
        return ""
    return f"The campaign pays back its cost in month {summary.payback_month}."


def expected_churn(summary: PlanSummary) -> Paragraph:
    """How many customers the forecast expects to leave, and over what time."""
    if summary.horizon is None:  # an experiment's response says what time it covers
        return ""
    months = months_text(summary.horizon)
    if summary.as_of:
        covers = f"The forecast covers the {months} after {summary.as_of}, in which"
    else:
        covers = f"The forecast covers the next {months}, in which"
    leavers = (
        f"{summary.expected_churners:,.0f} of all {summary.customers:,} active customers to leave."
    )
    if summary.window is None:
        return Diagnostic(
            "forecast-by-retention-curve",
            f"{covers} your past rate of churn leads one to expect {leavers} The model says only "
            "who is likeliest to be among them, as its label is taken to say who has ever left.",
            hint="If it says who left within a known time, such as 12 months, pass `window=` with "
            "that number of months.",
        )
    if summary.window == summary.horizon:
        return f"{covers} the model expects {leavers}"
    return (
        f"{covers} the model expects {leavers} It learnt who leaves within "
        f"{months_text(summary.window)}, so its probabilities were converted as if each customer's "
        "monthly risk were constant."
    )


def _profit_and_spend(summary: PlanSummary, explanation: Explanation, money: Money) -> list[str]:
    listed = summary.list_summary
    if not listed.contacted:
        return ["Contact nobody.", why_nobody(summary)]
    cost = money(listed.expected_spend)
    if money(listed.worst_case_spend) != cost:
        cost += f", or {money(listed.worst_case_spend)} if they all take the offer"
    returns = return_on_spend(money, listed.expected_profit, listed.expected_spend)
    paragraphs = [
        f"Contact {listed.contacted:,} of {counted(summary.customers, 'customer')}, for an "
        f"expected profit of {money(listed.expected_profit)}.",
        f"The campaign is expected to cost {cost}. {returns} {payback(summary)}".strip(),
    ]
    paragraphs.append(
        "The real profit will very probably be in the range of "
        f"{money.span(*summary.expected_profit_interval)}, which is the {INTERVAL}. "
        f"{what_interval_covers(explanation)}"
    )
    if not listed.explored and not listed.chosen_to_learn:
        paragraphs.append(_optimality(listed, money))
    return paragraphs


def _optimality(listed: ListSummary, money: Money) -> str:
    subject = "This list is"
    if listed.control:
        subject = "Before the control group was taken out, this list was"
    best = "the best possible one under these assumptions"
    if listed.optimality_gap < _HALF_A_CENT:
        return f"{subject} {best}."
    return f"{subject} within {money.exact(math.ceil(listed.optimality_gap))} of {best}."


def _budget(summary: PlanSummary, money: Money) -> list[str]:
    if summary.budget is None:
        return []
    listed = summary.list_summary
    limit = f"The budget of {money.exact(summary.budget)} is for the {summary.budget_on} spend."
    if not listed.marginal_profit:
        return [f"{limit} A larger budget would earn no more, {why_no_more(summary)}."]
    return [
        f"{limit} Each extra {money(100)} of budget would earn about "
        f"{money(100 * listed.marginal_profit)} at first, and less as the budget grows. Above "
        f"{money(listed.useful_budget)}, a larger budget would earn no more, "
        f"{why_no_more(summary)}."
    ]


def _suppression_list(plan: CampaignPlan) -> list[str]:
    entries = plan.suppression.entries
    if entries is None:
        return []
    unmatched = plan.suppression.unmatched
    matched = f"{unmatched:,} of them matched no" if unmatched else "every one matched a"
    return [
        f"The do-not-contact list holds {counted(entries, 'id')}, and {matched} customer. It bars "
        f"{counted(plan.summary.do_not_contact, 'active customer')}."
    ]


def _kept_off_by_contracts(summary: PlanSummary) -> list[Paragraph]:
    paragraphs: list[Paragraph] = []
    if summary.under_contract:
        paragraphs.append(
            f"The list leaves off {counted(summary.under_contract, 'customer')} whose contract or "
            "prepaid time outlasts the forecast, because the history shows next to nobody leaving "
            "within such a term."
        )
    if summary.deciding_too_soon:
        too_soon = Diagnostic(
            "deciding-too-soon",
            f"The list leaves off {counted(summary.deciding_too_soon, 'customer')} whose contract "
            f"or notice runs out in under {counted(summary.lead_days, 'day')}, which is too soon "
            "for an offer to work.",
            hint="If your team needs more or less time, pass `lead_days=`.",
        )
        paragraphs.append(too_soon)
    return paragraphs


def _state(state: StateForecast) -> str:
    has_notice = state.state == State.NOTICE
    who = "who gave notice" if has_notice else "with a payment past due"
    sentence = (
        f"Of the {counted(state.customers, 'customer')} {who}, the forecast expects "
        f"{state.expected_churners:,.0f} to leave, and the list has {state.listed:,}."
    )
    if state.is_assumed and not has_notice:
        sentence += (
            " That risk is assumed, because the export does not show what became of earlier "
            "failed payments."
        )
    return sentence


def _exploration(listed: ListSummary, money: Money) -> list[str]:
    sentences = []
    if listed.chosen_to_learn:
        verb = "is" if listed.chosen_to_learn == 1 else "are"
        sentences.append(
            f"Of the contacts, {listed.chosen_to_learn:,} {verb} chosen in order to learn, because "
            "their offer may work better than is expected."
        )
    if listed.explored:
        sentences.append(
            f"Of the contacts, {listed.explored:,} are a test that will improve the next campaign. "
            "They go at random to customers and offers outside the best list, and part of any "
            "control group is held back for them."
        )
    if not sentences:
        return []
    if listed.forgone_by_exploring >= _HALF_A_CENT:
        sentences.append(
            f"That lowers the expected profit by {money(listed.forgone_by_exploring)}."
        )
    else:
        sentences.append("That costs no expected profit.")
    if listed.forgone_by_control >= _HALF_A_CENT:
        sentences.append(
            f"Holding back the control group costs {money(listed.forgone_by_control)}."
        )
    return [" ".join(sentences)]


def _control_group(plan: CampaignPlan, explanation: Explanation) -> list[Paragraph]:
    listed = plan.summary.list_summary
    if not listed.control and not listed.contacted:
        return []
    if not listed.control:
        advice = Diagnostic(
            "plan-without-control-group",
            "There is no control group, so no audit can tell what this campaign earned.",
            hint="To hold back a random share of the list for comparison, pass `control=`.",
        )
        return [advice]
    if not plan.best_list_has_holdout:
        advice = Diagnostic(
            "control-group-only-explorers",
            "The whole control group comes from the customers who were added at random, so no "
            "audit can tell what the best list earned.",
            hint="Raise `control=`.",
        )
        return [advice]
    return [explanation.instead_of_audit or _power_of_audit(listed)]


def _key_accounts(listed: ListSummary) -> list[str]:
    if not listed.key_accounts:
        return []
    return [
        f"The contacts include {counted(listed.key_accounts, 'key account')}. Such accounts are "
        "never held back, so an audit will leave them out of its comparison."
    ]


def _power_of_audit(listed: ListSummary) -> str:
    expected_fall = listed.expected_effect or 0
    expectation = (
        "The plan expects the offers to lower churn among the contacted by "
        f"{points(expected_fall)} percentage points."
    )
    if listed.detectable_effect is None:
        return f"{expectation} The control group is far too small to show whether they do."
    size = "large enough" if listed.detectable_effect <= expected_fall else "probably too small"
    return (
        f"{expectation} The control group is {size} to show whether they do: an audit would "
        f"usually ({POWER:.0%} of the time) notice a fall of {points(listed.detectable_effect)} "
        "percentage points."
    )


def _kept_off_by_ledger(summary: PlanSummary) -> list[str]:
    groups = []
    if summary.in_cooldown:
        groups.append(f"{counted(summary.in_cooldown, 'customer')} who had a contact too recently")
    if summary.in_control_group:
        groups.append(
            f"{counted(summary.in_control_group, 'customer')} from the control group of a "
            "campaign that is still running"
        )
    if not groups:
        return []
    return [f"The ledger keeps off the list {', and '.join(groups)}."]


def _measured_rate(rate: MeasuredRate) -> Paragraph:
    measurement = (
        f"In {counted(rate.campaigns, 'audited campaign')}, the offer {rate.name!r} kept "
        f"{SHARE(rate.measured)} of the contacted customers who would have left ({INTERVAL} "
        f"{SHARE(rate.low)} to {SHARE(rate.high)})."
    )
    if rate.used is not None:
        return measurement
    return Diagnostic(
        "measured-rate-not-used",
        f"{measurement} This plan assumes {rate.assumed:.0%}.",
        hint="To learn from the ledger, turn `measured_rates=` back on.",
    )


def _ledger_entry(receipt: LedgerReceipt) -> list[str]:
    sentences = []
    if receipt.recorded:
        sentences.append(f"The ledger records this as campaign {receipt.campaign}.")
    elif receipt.campaign:
        sentences.append(
            f"The ledger holds this same plan as campaign {receipt.campaign}, so nothing was added."
        )
    if receipt.dry_run:
        sentences.append(
            "This is a dry run, which the ledger does not record. Do not send its list."
        )
    return sentences
