"""What an experiment taught, as a page. Its sentences are in _experiment_verdict."""

from collections.abc import Sequence

from eprofits._money import Money
from eprofits._text import months_text
from eprofits.diagnostics import Diagnostic
from eprofits.economics._economics import unit_economics
from eprofits.economics._offer import describe_offer
from eprofits.experiment._learning_task import Imbalance, LearningTask
from eprofits.experiment._policy_evaluation import NOBODY, Policy, PolicyEvaluation
from eprofits.report._brief import (
    AS_LISTED,
    COST,
    DO,
    EARN,
    PERIOD,
    SURE,
    Answer,
    Brief,
    how_sure,
    most_assumed,
)
from eprofits.report._chart import Axis, Chart
from eprofits.report._experiment_verdict import (
    EffectUnit,
    Recommendation,
    does_harm,
    effect_of_offer,
    imbalance_paragraphs,
    leads,
    policy_title,
    recommend,
)
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._tables import COUNT, TextTable
from eprofits.report._words import (
    INTERVAL,
    earns,
    in_which_currency,
    return_on_spend,
    within,
)
from eprofits.response._key_assumption import worth_needed
from eprofits.response._uplift import GROUPS_NOT_ALIKE, LEARNT

_FINDINGS = {1: "Helps", 0: "Not clear", -1: "Does harm"}


def learning_brief(
    evaluation: PolicyEvaluation,
    task: LearningTask,
    folds: int,
    warnings: Sequence[str],
    money: Money,
) -> Brief:
    unit = EffectUnit(evaluation.outcome, task.sample.is_binary, money)
    advice = recommend(evaluation, money)
    harmful = [effect for effect in evaluation.effects if does_harm(effect)]
    if task.imbalances:
        why = "The groups differ in more than their offers, so plan refuses this run."
        advice = advice._replace(action=Answer(DO, "Do not act on this yet", why))
        harmful = []
    verdict = [*imbalance_paragraphs(task.imbalances), *advice.paragraphs]
    verdict += leads(evaluation, money)
    verdict += [
        effect_of_offer(effect, unit) for effect in evaluation.effects if effect not in harmful
    ]
    verdict += [describe_offer(terms, money) for terms in evaluation.offer_terms]
    tables = [
        _policy_table(evaluation, money),
        _effect_table(evaluation, unit, is_confounded=bool(task.imbalances)),
    ]
    groups = [group for effect in evaluation.effects for group in effect.groups]
    if groups:
        tables.append(_group_table(evaluation, unit))
    if not any(group.stands_out for group in groups):
        verdict.append("No kind of customer was shown to respond differently from the others.")
    return Brief(
        subject="Who responds to which offer",
        verdict=verdict,
        tables=tables,
        assumptions=_assumptions(evaluation, task, folds, money),
        warnings=warnings,
        answers=_answers(evaluation, task, advice, money),
        cautions=[effect_of_offer(effect, unit) for effect in harmful],
    )


def forecast_doubt(
    evaluation: PolicyEvaluation, imbalances: Sequence[Imbalance], money: Money
) -> Diagnostic | None:
    """What a plan from this run must say beside its forecast, or why there can be none."""
    if imbalances:
        return Diagnostic(
            GROUPS_NOT_ALIKE,
            "The groups of this run's experiment differed in more than their offers, so it may "
            "have measured the wrong effect, and no list can be planned from it. "
            f"{imbalances[0].finding}.",
            hint="Correct what the run's report names first, and run learn again.",
        )
    learnt = evaluation.learnt
    if learnt.surely_pays or not evaluation.worth_contacting:
        return None
    outcome = earns(money, learnt.profit, words=("earned", "lost"))
    return Diagnostic(
        "policy-not-proven",
        "The experiment did not show that this way of choosing customers pays. It would have "
        f"{outcome} there {within(money, *learnt.interval)}. Do not count on this "
        "forecast.",
    )


# The answers and the assumptions


def _answers(
    evaluation: PolicyEvaluation, task: LearningTask, advice: Recommendation, money: Money
) -> list[Answer]:
    policy = advice.policy
    scope = "No campaign is run."
    if policy.contacted:
        scope = (
            f"This is the profit on the experiment's {evaluation.customers:,} customers, or "
            f"{money(1000 * policy.profit / evaluation.customers)} for every 1,000 like them."
        )
    proven_profit = policy.profit if policy.surely_pays else 0
    return [
        advice.action,
        Answer(EARN, money(policy.profit), scope),
        Answer(COST, money(policy.spend), return_on_spend(money, policy.profit, policy.spend)),
        _period(task),
        _certainty(evaluation, policy, money),
        most_assumed(worth_needed(proven_profit, policy.spend)),
    ]


def _certainty(evaluation: PolicyEvaluation, advised: Policy, money: Money) -> Answer:
    """Contacting nobody surely earns nothing, so there the doubt is about what is forgone."""
    if advised.contacted:
        return how_sure(
            money, *advised.interval, "It holds if the offers were given out at random."
        )
    blanket_policies = [policy for policy in evaluation.policies if policy.offer_for_everyone]
    hopeful = max(blanket_policies, key=lambda policy: policy.interval[1])
    note = (
        f"This is the {INTERVAL} of the profit from giving {hopeful.offer_for_everyone!r} to all "
        "who could get it."
    )
    return Answer(SURE, money.span(*hopeful.interval), note)


def _period(task: LearningTask) -> Answer:
    valuation = unit_economics(task.basis.customers.economics).valuation
    horizon = task.sample.horizon or valuation.window
    span = months_text(horizon) if horizon else "the time that your file covers"
    follow_up = f"Outcomes were counted over {span}."
    if task.sample.outcome:
        return Answer(PERIOD, "That of the experiment", follow_up)
    if task.values_are_listed:
        return AS_LISTED
    term = valuation.term
    period = f"The next {months_text(term)}" if term else "Customers' lifetimes"
    return Answer(
        PERIOD, period, f"The margin of kept customers comes in over that time. {follow_up}"
    )


def _assumptions(
    evaluation: PolicyEvaluation, task: LearningTask, folds: int, money: Money
) -> list[str]:
    pricing = unit_economics(task.basis.customers.economics)
    assumptions = list(task.choices)
    for name, reason in evaluation.excluded.items():
        assumptions.append(f"The column {name!r} was not used: {reason}.")
    assumptions.append(
        "An offer's cost is paid for every contacted customer who stays or buys, and the contact's "
        "cost for all. Customers count in the group that they were assigned to, reached or not."
    )
    if not task.values_are_listed:
        assumptions += pricing.value.assumptions(None)
    return [
        *assumptions,
        f"The customers were split into {folds} parts, and each part was judged by models that "
        "learnt from the others. The profits are doubly robust estimates, which means that they "
        "are unbiased even with a poor model, if the offers were given out at random. They are "
        "totals over the experiment's customers, with no budget, and an offer counts only for "
        "those who had a chance of getting it.",
        "Targeting by risk assumes that an offer keeps the same share of would-be leavers "
        "everywhere, and contacts those whose risk and value then make it pay.",
        *in_which_currency(money),
    ]


# The tables and the figure


def _policy_table(evaluation: PolicyEvaluation, money: Money) -> TextTable:
    rows = []
    for policy in evaluation.policies:
        low, high = policy.interval
        interval = money.span(low, high) if policy.contacted else ""
        row = [policy_title(policy, evaluation), money(policy.profit), interval]
        row += [COUNT(policy.contacted), money(policy.spend)]
        if policy.lead_interval == (0, 0):  # it makes the same choices
            row += ["", ""]
        else:
            least_lead, most_lead = policy.lead_interval
            row += [money(policy.lead), money.span(least_lead, most_lead)]
        rows.append(row)
    header = ["Policy", "Profit", INTERVAL, "Contacted", "Spend"]
    header += ["Learnt policy's lead", f"{INTERVAL} of the lead"]
    return TextTable(
        title="What each policy would have earned",
        header=header,
        rows=rows,
        note="A policy is a way of choosing who gets which offer, and its profit is what it earns "
        "over no campaign. An offer goes only to customers who had a chance of it in the "
        "experiment.",
    )


def _effect_table(evaluation: PolicyEvaluation, unit: EffectUnit, is_confounded: bool) -> TextTable:
    rows = []
    for effect in evaluation.effects:
        interval = unit.span(effect.interval)
        rows.append([effect.name, COUNT(effect.customers), unit.format(effect.effect), interval])
    if unit.is_binary:
        baseline = f"{evaluation.control_outcome:.1%}"
    else:
        baseline = unit.money(evaluation.control_outcome)
    return TextTable(
        title="How the groups differ" if is_confounded else "The effect of each offer",
        header=["Offer", "Customers", unit.heading, INTERVAL],
        rows=rows,
        note=f"In the control group of {evaluation.control:,} customers, who got no offer, the "
        f"{'average outcome' if evaluation.outcome else 'churn'} was {baseline}.",
    )


def _group_table(evaluation: PolicyEvaluation, unit: EffectUnit) -> TextTable:
    rows = []
    for effect in evaluation.effects:
        for group in effect.groups:
            interval = unit.span(group.interval) if group.interval else "Too few customers"
            row = [f"{effect.name}: {group.rule}", f"{group.share:.0%}", unit.format(group.effect)]
            rows.append([*row, interval, _FINDINGS[group.sign]])
    return TextTable(
        title="Who responds",
        header=["Offer and customers", "Share of customers", unit.heading, INTERVAL, "Finding"],
        rows=rows,
        note="These groups were picked from many, of which some would look striking by chance. The "
        "intervals are widened to allow for that search.",
    )


def spend_figure(evaluation: PolicyEvaluation, money: Money) -> Figure:
    chart = Chart(
        Axis.of_money("spend", "Expected spend", money), Axis.of_money("profit", "Profit", money)
    )
    curve = evaluation.by_spend
    spend = [point.spend for point in curve]
    lows = [point.interval[0] for point in curve]
    highs = [point.interval[1] for point in curve]
    chart.band(spend, lows, highs)
    chart.model(0, LEARNT, "Learnt policy", spend, [point.profit for point in curve])
    others = [policy for policy in evaluation.policies if policy.name not in (LEARNT, NOBODY)]
    for rank, policy in enumerate(others, 1):
        chart.rival(rank, policy_title(policy, evaluation), policy.spend, policy.profit)
    caption = (
        "Customers are added from the best return on spend down, until no offer is expected to "
        "pay. Where the band lies above zero, that budget would very probably have earned money."
    )
    return chart_figure(chart, title="Profit against spend", caption=caption)
