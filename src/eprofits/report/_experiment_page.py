"""What an experiment taught, in words, tables and a figure."""

from collections.abc import Sequence
from dataclasses import dataclass

from eprofits._money import Money
from eprofits._text import counted, months_text
from eprofits.diagnostics import Diagnostic
from eprofits.economics._economics import unit_economics
from eprofits.economics._offer import describe_offer
from eprofits.experiment._cross_fitting import BY_RISK, FOLDS
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._policy_evaluation import POWER, Effect, Policy, PolicyEvaluation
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
from eprofits.report._chart import COLOURS, Axis, Chart, Symbol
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
from eprofits.response._uplift import LEARNT, worth_needed

_TITLES = {"nobody": "Contact nobody", BY_RISK: "Target by risk", LEARNT: "Learnt policy"}
_EARNED = ("earned", "lost")


def _title(policy: Policy, found: PolicyEvaluation) -> str:
    everyone = "Everyone gets " if policy.contacted == found.customers else "All who could get "
    return _TITLES.get(policy.name, policy.name.replace("everyone: ", everyone, 1))


@dataclass(frozen=True)
class _Scale:
    """How effects on the outcome are written."""

    outcome: str | None
    either: bool  # the outcome is 0 or 1, so that its effects are percentage points
    money: Money

    def __call__(self, effect: float) -> str:
        return points(effect) if self.either else self.money(effect)

    def change(self, effect: float) -> str:
        verb = "lower" if (effect > 0) == (self.outcome is None) else "higher"
        what = "churn" if self.outcome is None else repr(self.outcome)
        return f"{what} is {self(abs(effect))}{' percentage points' * self.either} {verb}"


def _unconvinced(found: PolicyEvaluation) -> bool:
    return not found.worth_contacting or (found.learnt.profit <= 0)


def doubt(found: PolicyEvaluation, doubts: Sequence[str], money: Money) -> Diagnostic | None:
    """What a plan from this run must say beside its forecast."""
    if doubts:
        return Diagnostic(
            "groups-not-alike",
            "The groups of the experiment differed in more than their offers, so it may have "
            "measured the wrong effect. Do not count on this forecast.",
        )
    if (learnt := found.learnt).interval[0] > 0 or not found.worth_contacting:
        return None
    return Diagnostic(
        "policy-not-proven",
        "The experiment did not show that this way of choosing customers pays. It would have "
        f"{earns(money, learnt.profit, _EARNED)} there {within(money, *learnt.interval)}. Do not "
        "count on this forecast.",
    )


def _headline(found: PolicyEvaluation, money: Money) -> tuple[list[str], Answer]:
    learnt, who = found.learnt, counted(found.customers, "customer")
    result = (
        "The learnt policy gives each customer the offer that is expected to earn the most from "
        f"them, if any. Of the experiment's {who}, it would have contacted {learnt.contacted:,}. "
        f"Compared with no campaign, it would have {earns(money, learnt.profit, _EARNED)} "
        f"{within(money, *learnt.interval)}. To keep this test fair, each customer's own "
        "outcome was hidden when their offer was chosen."
    )
    if learnt.interval[0] > 0 and found.worth_contacting:
        share = f"It contacts {learnt.contacted / found.customers:.0%} of customers."
        return (
            [f"Acting on what was learnt would earn about {money(learnt.profit)}.", result],
            Answer(DO, "Use the learnt policy", f"{share} Run plan for the list."),
        )
    size, action = [], Answer(DO, "Contact nobody", "No offer was shown to pay.")
    if needed := found.customers_needed:
        action = Answer(DO, "Run a larger experiment", f"It needs about {needed:,} customers.")
        size = [
            f"The experiment is too small to tell whether a campaign would pay. One of about "
            f"{needed:,} customers, in the same proportions, would have an {POWER:.0%} chance of "
            "proving a profit of the size that these results hint at."
        ]
    paying = [e for e in found.policies if e.interval[0] > 0 and e.name != LEARNT]
    if paying and _unconvinced(found):
        best = max(paying, key=lambda each: each.profit)
        other = (
            f"The policy {_title(best, found)!r} would have earned {money(best.profit)} "
            f"{within(money, *best.interval)}. One of several policies may look that good by "
            "chance."
        )
        return (
            ["The learnt policy found nothing to act on, but another would have paid.", other],
            Answer(
                DO,
                f"Test {_title(best, found)!r} again",
                "The figures here are for the learnt policy.",
            ),
        )
    if _unconvinced(found):
        why = (
            "No offer was shown to earn more than it costs, for everyone or for any kind of "
            "customer."
        )
        return ["Contact nobody.", why, *[result] * bool(learnt.contacted), *size], action
    if not needed:
        action = Answer(DO, "Try it with a control group", "That will show whether it pays.")
    return ["The learnt policy may pay, but that could be chance.", result, *size], action


def _leads(found: PolicyEvaluation, money: Money) -> list[str]:
    blanket = (each for each in found.policies if each.name.startswith("everyone"))
    everyone, rivals = max(blanket, key=lambda each: each.profit), {}
    if everyone.contacted == found.customers:  # else they are other customers
        rivals[f"giving everyone {everyone.name.partition(': ')[2]!r}"] = everyone
    rivals["targeting by risk alone"] = next(e for e in found.policies if e.name == BY_RISK)
    said = []
    for name, policy in rivals.items() if not _unconvinced(found) else ():
        said.append(f"It earns {lead(money, policy.lead, *policy.lead_interval, name)}.")
        if policy.lead < 0 < policy.lead_interval[1]:
            said[-1] += " Either would do, and a plan from this run uses the learnt policy."
    return said


def _effect(effect: Effect, scale: _Scale) -> str:
    low, high = effect.interval if effect.effect > 0 else (-effect.interval[1], -effect.interval[0])
    chance = ", which could be chance" if low <= 0 <= high else ""
    said = (
        f"With {effect.name!r}, {scale.change(effect.effect)} on average "
        f"({INTERVAL} {scale(low)} to {scale(high)}){chance}."
    )
    if effect.groups and (best := effect.groups[0]).effect > 0:
        said += f" It does most where {best.rule}: there, {scale.change(best.effect)}."
    if effect.groups and (worst := effect.groups[-1]).effect < 0:
        said += f" It does harm where {worst.rule}: there, {scale.change(worst.effect)}."
    return said


def _answers(
    found: PolicyEvaluation, experiment: Experiment, action: Answer, money: Money
) -> list[Answer]:
    learnt, horizon = found.learnt, experiment.uplift.months
    covered = (
        f"This is the profit on the experiment's {found.customers:,} customers, or "
        f"{money(1000 * learnt.profit / found.customers)} for every 1,000 like them."
    )
    followed = (
        "Outcomes were counted over "
        f"{months_text(horizon) if horizon else 'the time that your file covers'}."
    )
    period = Answer(PERIOD, "That of the experiment", followed)
    if experiment.listed and not found.outcome:
        period = AS_LISTED
    elif not found.outcome:
        value = unit_economics(experiment.customers.economics).valuation
        short = f"The next {months_text(value.term)}" if value.term else "Customers' lifetimes"
        period = Answer(
            PERIOD, short, f"The margin of kept customers comes in over that time. {followed}"
        )
    if experiment.doubts:
        action = Answer(DO, "Repeat the experiment", "Assign the offers at random this time.")
    return [
        action,
        Answer(EARN, money(learnt.profit), covered),
        Answer(COST, money(learnt.spend), return_on_spend(money, learnt.profit, learnt.spend)),
        period,
        how_sure(money, *learnt.interval, "It holds if the offers were given out at random."),
        most_assumed(worth_needed(learnt.profit, learnt.spend)),
    ]


def lessons_brief(
    found: PolicyEvaluation, experiment: Experiment, warnings: Sequence[str], money: Money
) -> Brief:
    either, doubts = found.outcome is None or {*experiment.y.tolist()} <= {0, 1}, experiment.doubts
    scale, (verdict, action) = _Scale(found.outcome, either, money), _headline(found, money)
    verdict += [*_leads(found, money), *(_effect(each, scale) for each in found.effects)]
    if not any(each.groups for each in found.effects):
        verdict.append(
            "The data shows no kind of customer who responds more than their risk implies."
        )
    if doubts:
        first, _, rest = doubts[0].partition(": ")
        verdict = [f"{first}.", f"In detail: {rest}", *doubts[1:], *verdict]
    pricing = unit_economics(experiment.customers.economics)
    assumptions = [
        *experiment.choices,
        *(f"The column {name!r} was not used: {why}." for name, why in found.excluded.items()),
        *(describe_offer(each, pricing.terms, money) for each in experiment.offers),
        "An offer's cost is paid for every contacted customer who stays or buys, and the contact's "
        "cost for all. Customers count in the group that they were assigned to, reached or not.",
        *([] if experiment.listed else pricing.value.assumptions(None)),
        f"The customers were split into {FOLDS} parts, and each part was judged by models that "
        "learnt from the others. The profits are doubly robust estimates, which means that they "
        "are unbiased even with a poor model, if the offers were given out at random. They are "
        "totals over the experiment's customers, with no budget, and an offer counts only for "
        "those who had a chance of getting it.",
        "Targeting by risk assumes that an offer keeps the same share of would-be leavers "
        "everywhere, and contacts those whose risk and value then make it pay. The groups that "
        "respond most and least summarise the model, and were not tested separately.",
        *in_which_currency(money),
    ]
    tables, answers = (
        _tables(found, scale, bool(doubts)),
        _answers(found, experiment, action, money),
    )
    return Brief(
        subject="Who responds to which offer",
        verdict=verdict,
        tables=tables,
        assumptions=assumptions,
        warnings=warnings,
        answers=answers,
    )


def _tables(found: PolicyEvaluation, scale: _Scale, confounded: bool) -> list[TextTable]:
    money = scale.money
    header = ["Policy", "Profit", INTERVAL, "Contacted", "Spend", "Learnt policy's lead"]
    rows = [
        [_title(e, found), money(e.profit), money.span(*e.interval), COUNT(e.contacted)]
        + [money(e.spend)]
        + ([money(e.lead), money.span(*e.lead_interval)] if e.name != LEARNT else ["", ""])
        for e in found.policies
    ]
    note = (
        "A policy is a way of choosing who gets which offer, and its profit is what it earns over "
        "no campaign. An offer goes only to customers who had a chance of it in the experiment."
    )
    header.append(f"{INTERVAL} of the lead")
    tables = [
        TextTable(title="What each policy would have earned", header=header, rows=rows, note=note)
    ]

    what = "Fall in churn" if found.outcome is None else f"Rise in {found.outcome}"
    what += ", in percentage points" * scale.either
    usual = f"{found.control_outcome:.1%}" if scale.either else money(found.control_outcome)
    rows = [
        [e.name, COUNT(e.customers), scale(e.effect), " to ".join(map(scale, e.interval))]
        for e in found.effects
    ]
    note = (
        f"In the control group of {found.control:,} customers, who got no offer, the "
        f"{'average outcome' if found.outcome else 'churn'} was {usual}."
    )
    title = "How the groups differ" if confounded else "The effect of each offer"
    tables.append(
        TextTable(title=title, header=["Offer", "Customers", what, INTERVAL], rows=rows, note=note)
    )

    rows = [
        [f"{each.name}: {group.rule}", f"{group.share:.0%}", scale(group.effect)]
        for each in found.effects
        for group in each.groups
    ]
    note = "These are the model's estimates. A negative one means that the offer does harm."
    header = ["Offer and customers", "Share of customers", what]
    return tables + [TextTable(title="Who responds", header=header, rows=rows, note=note)] * bool(
        rows
    )


def spend_figure(found: PolicyEvaluation, money: Money) -> Figure:
    axes = Axis.of_money("spend", "Expected spend", money), Axis.of_money("profit", "Profit", money)
    chart, curve = Chart(*axes), found.by_spend
    spend = [each.spend for each in curve]
    chart.band(spend, *zip(*(each.interval for each in curve), strict=True))
    chart.model(0, LEARNT, "Learnt policy", spend, [each.profit for each in curve])
    others = [each for each in found.policies if each.name not in (LEARNT, "nobody")]
    for rank, each in enumerate(others, 1):
        turn, place = divmod(rank, len(COLOURS))
        symbol: Symbol = "square" if turn else "diamond"
        chart.point(_title(each, found), each.spend, each.profit, symbol, COLOURS[place])
    caption = (
        "Customers are added from the best return on spend down, until no offer is expected to "
        "pay. Where the band lies above zero, that budget would very probably have earned money."
    )
    return chart_figure(chart, title="Profit against spend", caption=caption)
