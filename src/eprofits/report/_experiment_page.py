"""What an experiment taught, in words, tables and a figure."""

from collections.abc import Sequence
from dataclasses import dataclass

from eprofits._money import Money
from eprofits._text import counted, months_text
from eprofits.diagnostics import Diagnostic
from eprofits.economics._economics import unit_economics
from eprofits.economics._offer import describe_offer
from eprofits.experiment._cross_fitting import BY_RISK
from eprofits.experiment._intervals import POWER
from eprofits.experiment._learning_task import Imbalance, LearningTask
from eprofits.experiment._policy_evaluation import NOBODY, Effect, Policy, PolicyEvaluation
from eprofits.report._brief import (
    AS_LISTED,
    COST,
    DO,
    EARN,
    PERIOD,
    Answer,
    Brief,
    how_sure,
    most_assumed,
)
from eprofits.report._chart import Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._tables import COUNT, TextTable
from eprofits.report._words import (
    INTERVAL,
    earns,
    in_which_currency,
    lead,
    points,
    return_on_spend,
    within,
)
from eprofits.response._uplift import GROUPS_NOT_ALIKE, LEARNT, worth_needed

_TITLES = {NOBODY: "Contact nobody", BY_RISK: "Target by risk", LEARNT: "Learnt policy"}
_EARNED = ("earned", "lost")


@dataclass(frozen=True)
class _EffectUnit:
    """How effects on the outcome are written."""

    outcome: str | None
    is_binary: bool  # the outcome is 0 or 1, so that its effects are percentage points
    money: Money

    def format(self, effect: float) -> str:
        return points(effect) if self.is_binary else self.money(effect)

    def describe(self, effect: float) -> str:
        if self.outcome is None:
            subject = "churn"
            direction = "lower" if effect > 0 else "higher"
        else:
            subject = repr(self.outcome)
            direction = "higher" if effect > 0 else "lower"
        unit = " percentage points" if self.is_binary else ""
        return f"{subject} is {self.format(abs(effect))}{unit} {direction}"

    @property
    def heading(self) -> str:
        heading = "Fall in churn" if self.outcome is None else f"Rise in {self.outcome}"
        return f"{heading}, in percentage points" if self.is_binary else heading


def learning_brief(
    evaluation: PolicyEvaluation,
    task: LearningTask,
    folds: int,
    warnings: Sequence[str],
    money: Money,
) -> Brief:
    unit = _EffectUnit(evaluation.outcome, task.sample.is_binary, money)
    headline, action = _headline(evaluation, money)
    if task.imbalances:
        action = Answer(
            DO,
            "Do not act on this yet",
            "The groups differ in more than their offers, so plan refuses this run.",
        )
    verdict = [*_imbalances(task.imbalances), *headline, *_leads(evaluation, money)]
    verdict += [_effect_of_offer(effect, unit) for effect in evaluation.effects]
    verdict += [describe_offer(terms, money) for terms in evaluation.offer_terms]
    tables = [
        _policy_table(evaluation, money),
        _effect_table(evaluation, unit, is_confounded=bool(task.imbalances)),
    ]
    if any(effect.groups for effect in evaluation.effects):
        tables.append(_group_table(evaluation, unit))
    else:
        verdict.append(
            "The data shows no kind of customer who responds more than their risk implies."
        )
    return Brief(
        subject="Who responds to which offer",
        verdict=verdict,
        tables=tables,
        assumptions=_assumptions(evaluation, task, folds, money),
        warnings=warnings,
        answers=_answers(evaluation, task, action, money),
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
    return Diagnostic(
        "policy-not-proven",
        "The experiment did not show that this way of choosing customers pays. It would have "
        f"{earns(money, learnt.profit, _EARNED)} there {_interval(learnt, money)}. Do not count on "
        "this forecast.",
    )


def _interval(policy: Policy, money: Money) -> str:
    low, high = policy.interval
    return within(money, low, high)


def _title(policy: Policy, evaluation: PolicyEvaluation) -> str:
    if policy.offer_for_everyone is None:
        return _TITLES.get(policy.name, policy.name)
    if policy.contacted == evaluation.customers:
        return f"Everyone gets {policy.offer_for_everyone}"
    return f"All who could get {policy.offer_for_everyone}"


def _found_nothing(evaluation: PolicyEvaluation) -> bool:
    return not evaluation.worth_contacting or evaluation.learnt.profit <= 0


# The verdict


def _imbalances(imbalances: Sequence[Imbalance]) -> list[str]:
    """The first one's finding stands alone, as the headline."""
    if not imbalances:
        return []
    first, *others = imbalances
    sentences = [f"{first.finding}.", f"In detail: {first.explanation}"]
    return sentences + [imbalance.warning.text for imbalance in others]


def _headline(evaluation: PolicyEvaluation, money: Money) -> tuple[list[str], Answer]:
    """The verdict's first paragraphs, and what to do."""
    learnt = evaluation.learnt
    learnt_result = (
        "The learnt policy gives each customer the offer that is expected to earn the most from "
        f"them, if any. Of the experiment's {counted(evaluation.customers, 'customer')}, it would "
        f"have contacted {learnt.contacted:,}. Compared with no campaign, it would have "
        f"{earns(money, learnt.profit, _EARNED)} {_interval(learnt, money)}. To keep this test "
        "fair, each customer's own outcome was hidden when their offer was chosen."
    )
    if learnt.surely_pays and evaluation.worth_contacting:
        share = f"It contacts {learnt.contacted / evaluation.customers:.0%} of customers."
        return (
            [f"Acting on what was learnt would earn about {money(learnt.profit)}.", learnt_result],
            Answer(DO, "Use the learnt policy", f"{share} Run plan for the list."),
        )

    paying = [
        policy for policy in evaluation.policies if policy.surely_pays and policy.name != LEARNT
    ]
    if paying and _found_nothing(evaluation):
        best = max(paying, key=lambda policy: policy.profit)
        title = _title(best, evaluation)
        paragraphs = [
            "The learnt policy found nothing to act on, but another would have paid.",
            f"The policy {title!r} would have earned {money(best.profit)} "
            f"{_interval(best, money)}. One of several policies may look that good by chance.",
        ]
        caveat = "The figures here are for the learnt policy."
        return paragraphs, Answer(DO, f"Test {title!r} again", caveat)

    if _found_nothing(evaluation):
        paragraphs = [
            "Contact nobody.",
            "No offer was shown to earn more than it costs, for everyone or for any kind of "
            "customer.",
        ]
        if learnt.contacted:
            paragraphs.append(learnt_result)
        action = Answer(DO, "Contact nobody", "No offer was shown to pay.")
    else:
        paragraphs = ["The learnt policy may pay, but that could be chance.", learnt_result]
        action = Answer(DO, "Try it with a control group", "That will show whether it pays.")
    needed = evaluation.customers_needed
    if needed:
        paragraphs.append(
            "The experiment is too small to tell whether a campaign would pay. One of about "
            f"{needed:,} customers, in the same proportions, would have an {POWER:.0%} chance of "
            "proving a profit of the size that these results hint at."
        )
        action = Answer(DO, "Run a larger experiment", f"It needs about {needed:,} customers.")
    return paragraphs, action


def _leads(evaluation: PolicyEvaluation, money: Money) -> list[str]:
    """How the learnt policy compares with the simpler ones."""
    if _found_nothing(evaluation):
        return []
    blanket_policies = [policy for policy in evaluation.policies if policy.offer_for_everyone]
    best_blanket = max(blanket_policies, key=lambda policy: policy.profit)
    simpler = {}
    if best_blanket.contacted == evaluation.customers:  # else they are other customers
        simpler[f"giving everyone {best_blanket.offer_for_everyone!r}"] = best_blanket
    simpler["targeting by risk alone"] = evaluation.policy(BY_RISK)
    sentences = []
    for name, policy in simpler.items():
        low, high = policy.lead_interval
        sentence = f"It earns {lead(money, policy.lead, low, high, name)}."
        if policy.lead < 0 < high:
            sentence += " Either would do, and a plan from this run uses the learnt policy."
        sentences.append(sentence)
    return sentences


def _effect_of_offer(effect: Effect, unit: _EffectUnit) -> str:
    low, high = effect.interval
    if effect.effect <= 0:  # its size is given, and the direction in words
        low = -effect.interval[1]
        high = -effect.interval[0]
    chance = ", which could be chance" if low <= 0 <= high else ""
    paragraph = (
        f"With {effect.name!r}, {unit.describe(effect.effect)} on average "
        f"({INTERVAL} {unit.format(low)} to {unit.format(high)}){chance}."
    )
    if effect.groups:
        best = effect.groups[0]
        worst = effect.groups[-1]
        if best.effect > 0:
            paragraph += f" It does most where {best.rule}: there, {unit.describe(best.effect)}."
        if worst.effect < 0:
            paragraph += f" It does harm where {worst.rule}: there, {unit.describe(worst.effect)}."
    return paragraph


# The answers and the assumptions


def _answers(
    evaluation: PolicyEvaluation, task: LearningTask, action: Answer, money: Money
) -> list[Answer]:
    learnt = evaluation.learnt
    low, high = learnt.interval
    scope = (
        f"This is the profit on the experiment's {evaluation.customers:,} customers, or "
        f"{money(1000 * learnt.profit / evaluation.customers)} for every 1,000 like them."
    )
    return [
        action,
        Answer(EARN, money(learnt.profit), scope),
        Answer(COST, money(learnt.spend), return_on_spend(money, learnt.profit, learnt.spend)),
        _period(task),
        how_sure(money, low, high, "It holds if the offers were given out at random."),
        most_assumed(worth_needed(learnt.profit, learnt.spend)),
    ]


def _period(task: LearningTask) -> Answer:
    horizon = task.sample.horizon
    span = months_text(horizon) if horizon else "the time that your file covers"
    follow_up = f"Outcomes were counted over {span}."
    if task.sample.outcome:
        return Answer(PERIOD, "That of the experiment", follow_up)
    if task.values_are_listed:
        return AS_LISTED
    term = unit_economics(task.basis.customers.economics).valuation.term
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
        "everywhere, and contacts those whose risk and value then make it pay. The groups that "
        "respond most and least summarise the model, and were not tested separately.",
        *in_which_currency(money),
    ]


# The tables and the figure


def _policy_table(evaluation: PolicyEvaluation, money: Money) -> TextTable:
    rows = []
    for policy in evaluation.policies:
        low, high = policy.interval
        row = [_title(policy, evaluation), money(policy.profit), money.span(low, high)]
        row += [COUNT(policy.contacted), money(policy.spend)]
        if policy.name == LEARNT:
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


def _effect_table(
    evaluation: PolicyEvaluation, unit: _EffectUnit, is_confounded: bool
) -> TextTable:
    rows = []
    for effect in evaluation.effects:
        interval = " to ".join(unit.format(end) for end in effect.interval)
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


def _group_table(evaluation: PolicyEvaluation, unit: _EffectUnit) -> TextTable:
    return TextTable(
        title="Who responds",
        header=["Offer and customers", "Share of customers", unit.heading],
        rows=[
            [f"{effect.name}: {group.rule}", f"{group.share:.0%}", unit.format(group.effect)]
            for effect in evaluation.effects
            for group in effect.groups
        ],
        note="These are the model's estimates. A negative one means that the offer does harm.",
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
        chart.rival(rank, _title(policy, evaluation), policy.spend, policy.profit)
    caption = (
        "Customers are added from the best return on spend down, until no offer is expected to "
        "pay. Where the band lies above zero, that budget would very probably have earned money."
    )
    return chart_figure(chart, title="Profit against spend", caption=caption)
