"""What an experiment taught, in words, tables and a figure."""

from collections.abc import Sequence

from eprofits._inputs import counted
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._findings import POWER, Effect, Lessons, Policy
from eprofits.experiment._scoring import BY_RISK, FOLDS, LEARNT
from eprofits.report._campaign import offer_terms, points
from eprofits.report._figure import COLOURS, Chart, Figure
from eprofits.report._page import Brief
from eprofits.report._tables import COUNT, TextTable
from eprofits.report._words import money, span, valuation
from eprofits.study.judging._bootstrap import CONFIDENCE

_TITLES = {"nobody": "Contact nobody", BY_RISK: "Target by risk", LEARNT: "Learnt policy"}
_SURE = f"{CONFIDENCE:.0%} interval"


def _title(policy: Policy, found: Lessons) -> str:
    everyone = "Everyone gets " if policy.contacted == found.customers else "All who could get "
    return _TITLES.get(policy.name, policy.name.replace("everyone: ", everyone, 1))


def _either(found: Lessons, experiment: Experiment) -> bool:
    """Whether the outcome is 0 or 1, so that its effects are percentage points."""
    return found.outcome is None or {*experiment.y.tolist()} <= {0, 1}


def _unconvinced(found: Lessons) -> bool:
    return not found.worth_contacting or (found.learnt.profit <= 0)


def doubt(found: Lessons, doubts: Sequence[str]) -> str | None:
    """What a plan from this run must say beside its forecast."""
    if doubts:
        return "The experiment's arms were not alike, so do not count on this forecast."
    if found.learnt.interval[0] > 0 or not found.worth_contacting:
        return None
    earned = (
        f"It earned {money(found.learnt.profit)} there ({_SURE} {span(*found.learnt.interval)})."
    )
    return (
        f"The experiment did not show that this policy pays. {earned} Do not count on this "
        "forecast."
    )


def _headline(found: Lessons) -> list[str]:
    learnt, who = found.learnt, counted(found.customers, "customer")
    earns = (
        f"On the experiment's {who}, the learnt policy would have contacted {learnt.contacted:,} "
        f"and earned {money(learnt.profit)} ({_SURE} {span(*learnt.interval)}) more than no "
        "campaign. Each customer was judged by a model that never saw them."
    )
    if learnt.interval[0] > 0 and found.worth_contacting:
        return [f"Acting on what was learnt would earn about {money(learnt.profit)}.", earns]
    size = []
    if found.customers_needed:
        size = [
            f"The experiment is too small to tell whether a campaign would pay. One of about "
            f"{found.customers_needed:,} customers, in the same proportions, would have an "
            f"{POWER:.0%} chance of showing a profit of the size that these results leave room for."
        ]
    paying = [e for e in found.policies if e.interval[0] > 0 and e.name != LEARNT]
    if paying and _unconvinced(found):
        best = max(paying, key=lambda each: each.profit)
        return [
            "The learnt policy found nothing to act on, but another would have paid.",
            f"{_title(best, found)!r} would have earned {money(best.profit)} "
            f"({_SURE} {span(*best.interval)}). One of several policies may look that good by "
            "chance.",
        ]
    if _unconvinced(found):
        why = (
            "No offer was shown to earn more than it costs, for everyone or for any kind of "
            "customer."
        )
        return ["Contact nobody.", why, *[earns] * bool(learnt.contacted), *size]
    return ["The learnt policy may pay, but that could be chance.", earns, *size]


def _leads(found: Lessons) -> list[str]:
    everyone = max(
        (e for e in found.policies if e.name.startswith("everyone")), key=lambda e: e.profit
    )
    rivals = {f"giving everyone {everyone.name.partition(': ')[2]!r}": everyone}
    rivals = (
        rivals if everyone.contacted == found.customers else {}
    )  # else they are other customers
    rivals["targeting by risk alone"] = next(e for e in found.policies if e.name == BY_RISK)
    said = []
    for name, policy in rivals.items() if not _unconvinced(found) else ():
        low, high = policy.lead_interval
        if low == high == 0:
            said.append(f"That is the same list as {name} gives.")
            continue
        side, ends = ("more", (low, high)) if policy.lead >= 0 else ("less", (-high, -low))
        chance = ", a gap that could be chance" * (low <= 0 <= high)
        said.append(
            f"That is {money(abs(policy.lead))} {side} than {name} ({_SURE} {span(*ends)}){chance}."
        )
    return said


def _amount(effect: float, either: bool) -> str:
    return points(effect) if either else money(effect)


def _change(effect: float, found: Lessons, either: bool) -> str:
    verb = "lower" if (effect > 0) == (found.outcome is None) else "higher"
    what = "churn" if found.outcome is None else repr(found.outcome)
    return f"{what} is {_amount(abs(effect), either)}{' points' * either} {verb}"


def _effect(effect: Effect, found: Lessons, either: bool) -> list[str]:
    low, high = effect.interval if effect.effect > 0 else (-effect.interval[1], -effect.interval[0])
    chance = ", which could be chance" * (low <= 0 <= high)
    said = [
        f"With {effect.name!r}, {_change(effect.effect, found, either)} on average "
        f"({_SURE} {_amount(low, either)} to {_amount(high, either)}){chance}."
    ]
    if effect.groups and (best := effect.groups[0]).effect > 0:
        said[0] += f" It does most where {best.rule}: there, {_change(best.effect, found, either)}."
    if effect.groups and (worst := effect.groups[-1]).effect < 0:
        said[0] += (
            f" It does harm where {worst.rule}: there, {_change(worst.effect, found, either)}."
        )
    return said


def lessons_brief(found: Lessons, experiment: Experiment, warnings: Sequence[str]) -> Brief:
    either, doubts = _either(found, experiment), experiment.doubts
    verdict = [*_headline(found), *_leads(found)]
    verdict += [said for each in found.effects for said in _effect(each, found, either)]
    if not any(each.groups for each in found.effects):
        verdict.append(
            "The data shows no kind of customer who responds more than their risk implies."
        )
    if doubts:
        first, _, rest = doubts[0].partition(": ")
        verdict = [f"{first}.", f"In detail: {rest}", *doubts[1:], *verdict]
    pricing = experiment.run.economics._pricing
    assumptions = [
        *experiment.choices,
        *(f"Left out {name!r}: {why}." for name, why in found.excluded.items()),
        *(offer_terms(each, pricing) for each in experiment.offers),
        "An offer's cost is paid for every contacted customer who stays or buys, and the contact's "
        "cost for all. Customers count in the arm that they were assigned to, reached or not.",
        *valuation(pricing.valuation, None),
        f"Profits are doubly robust estimates over {FOLDS} folds: each is unbiased whatever the "
        "model, if the arms were drawn at random. They are totals over the experiment's customers, "
        "with no budget, and an offer counts only for those who had a chance of getting it.",
        "Targeting by risk gives each offer one measured rate, and contacts those whose risk and "
        "value make it pay. The groups that respond most and least describe the model.",
    ]
    subject = "Who responds to which offer"
    return Brief(subject, verdict, _tables(found, either, bool(doubts)), assumptions, warnings)


def _tables(found: Lessons, either: bool, confounded: bool) -> list[TextTable]:
    header = ["Policy", "Profit", _SURE, "Contacted", "Spend", "Learnt policy's lead", _SURE]
    rows = [
        [_title(e, found), money(e.profit), span(*e.interval), COUNT(e.contacted), money(e.spend)]
        + ([money(e.lead), span(*e.lead_interval)] if e.name != LEARNT else ["", ""])
        for e in found.policies
    ]
    what = "Fall in churn" if found.outcome is None else f"Rise in {found.outcome}"
    what += ", points" * either
    usual = f"{found.control_outcome:.1%}" if either else money(found.control_outcome)
    effects = [
        [
            e.name,
            COUNT(e.customers),
            _amount(e.effect, either),
            " to ".join(_amount(each, either) for each in e.interval),
        ]
        for e in found.effects
    ]
    groups = [
        [f"{each.name}: {group.rule}", f"{group.share:.0%}", _amount(group.effect, either)]
        for each in found.effects
        for group in each.groups
    ]
    note = (
        f"In the control group of {found.control:,}, the "
        f"{'outcome' if found.outcome else 'churn'} was {usual}."
    )
    title = "How the arms differ" if confounded else "The effect of each offer"
    return [
        TextTable(
            "What each policy would have earned",
            header,
            rows,
            "Profit is what a policy earns over no campaign. An offer goes only to customers who "
            "had a chance of it in the experiment.",
        ),
        TextTable(title, ["Offer", "Customers", what, _SURE], effects, note),
        *[
            TextTable(
                "Who responds",
                ["Offer and customers", "Share", what],
                groups,
                "These are the model's estimates. A negative one is harm.",
            )
        ]
        * bool(groups),
    ]


def spend_figure(found: Lessons) -> Figure:
    chart, curve = Chart("~s", "~s", spend="Expected spend", profit="Profit"), found.by_spend
    spend, edge = [each.spend for each in curve], {"width": 0}
    chart.add(
        "low", "Lower limit", spend, [e.interval[0] for e in curve], line=edge, showlegend=False
    )
    chart.add(
        "high",
        "95% band",
        spend,
        [e.interval[1] for e in curve],
        line=edge,
        fill="tonexty",
        fillcolor="#CCE3F0",
    )
    chart.model(0, LEARNT, "Learnt policy", spend, [each.profit for each in curve])
    others = [each for each in found.policies if each.name not in (LEARNT, "nobody")]
    for rank, policy in enumerate(others, 1):
        chart.point(
            _title(policy, found),
            policy.spend,
            policy.profit,
            "diamond",
            COLOURS[rank % len(COLOURS)],
        )
    caption = (
        "Customers are added from the best return on spend down, until no offer is expected to "
        "pay. Where the band lies above zero, that budget would surely have earned money."
    )
    return Figure("Profit against spend", caption, chart.data, chart.plot)
