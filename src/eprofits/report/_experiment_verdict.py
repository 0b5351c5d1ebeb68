"""What an experiment advises, and what each of its offers did, in sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from eprofits._money import Money
from eprofits._text import counted, joined
from eprofits.experiment._cross_fitting import BY_RISK
from eprofits.experiment._effect_groups import EffectGroup
from eprofits.experiment._intervals import POWER
from eprofits.experiment._learning_task import Imbalance
from eprofits.experiment._policy_evaluation import NOBODY, Effect, Policy, PolicyEvaluation
from eprofits.report._brief import DO, Answer
from eprofits.report._words import INTERVAL, earns, lead, points, within
from eprofits.response._uplift import LEARNT

_TITLES = {NOBODY: "Contact nobody", BY_RISK: "Target by risk", LEARNT: "Learnt policy"}
_EARNED = ("earned", "lost")


@dataclass(frozen=True)
class EffectUnit:
    """How effects on the outcome are written."""

    outcome: str | None
    is_binary: bool  # the outcome is 0 or 1, so that its effects are percentage points
    money: Money

    def format(self, effect: float) -> str:
        return points(effect) if self.is_binary else self.money(effect)

    def span(self, interval: tuple[float, float]) -> str:
        return " to ".join(map(self.format, interval))

    def describe(self, effect: float, interval: tuple[float, float]) -> str:
        """Its size is given, and the direction in words."""
        if self.outcome is None:
            subject = "churn"
            direction = "lower" if effect > 0 else "higher"
        else:
            subject = repr(self.outcome)
            direction = "higher" if effect > 0 else "lower"
        low, high = interval
        span = self.span(interval if effect > 0 else (-high, -low))
        unit = " percentage points" if self.is_binary else ""
        return f"{subject} is {self.format(abs(effect))}{unit} {direction} ({INTERVAL} {span})"

    @property
    def heading(self) -> str:
        heading = "Fall in churn" if self.outcome is None else f"Rise in {self.outcome}"
        return f"{heading}, in percentage points" if self.is_binary else heading


class Recommendation(NamedTuple):
    paragraphs: list[str]  # the headline first
    action: Answer
    policy: Policy  # whose figures stand beside the action


def recommend(evaluation: PolicyEvaluation, money: Money) -> Recommendation:
    learnt = evaluation.learnt
    learnt_result = (
        "The learnt policy gives each customer the offer that is expected to earn the most from "
        f"them, if any. Of the experiment's {counted(evaluation.customers, 'customer')}, it would "
        f"have contacted {learnt.contacted:,}. Compared with no campaign, it would have "
        f"{earns(money, learnt.profit, _EARNED)} {within(money, *learnt.interval)}. To keep this "
        "test fair, each customer's own outcome was hidden when their offer was chosen."
    )
    if learnt.surely_pays and evaluation.worth_contacting:
        headline = f"Acting on what was learnt would earn about {money(learnt.profit)}."
        note = f"{_recipients(evaluation)} Run plan for the list.".lstrip()
        action = Answer(DO, f"Give {_offers_given(evaluation)}", note)
        summary = f"The learnt policy is to give {_offers_given(evaluation)}. {note}"
        return Recommendation([headline, summary, learnt_result], action, learnt)

    paying = [
        policy for policy in evaluation.policies if policy.surely_pays and policy.name != LEARNT
    ]
    if paying and _found_nothing(evaluation):
        best = max(paying, key=lambda policy: policy.profit)
        title = policy_title(best, evaluation)
        by_chance = "One of several policies may look that good by chance."
        paragraphs = [
            "The learnt policy found nothing to act on, but another would have paid.",
            f"The policy {title!r} would have earned {money(best.profit)} "
            f"{within(money, *best.interval)}. {by_chance}",
        ]
        return Recommendation(paragraphs, Answer(DO, f"Test {title!r} again", by_chance), best)

    needed = evaluation.customers_needed
    if all(effect.sign < 0 for effect in evaluation.effects):
        needed = None  # more customers would only be harmed
    if _found_nothing(evaluation):
        advised = evaluation.policy(NOBODY)
        paragraphs = [
            f"Contact nobody. {_why_nobody(evaluation)}",
            "No offer was shown to earn more than it costs, for everyone or for any kind of "
            "customer.",
        ]
        if learnt.contacted:
            paragraphs.append(learnt_result)
        action = Answer(DO, "Contact nobody", _why_nobody(evaluation))
    else:
        advised = learnt
        paragraphs = ["The learnt policy may pay, but that could be chance.", learnt_result]
        trial = f"It gives {_offers_given(evaluation)}. {_recipients(evaluation)}".rstrip()
        action = Answer(DO, "Try it with a control group", trial)
    if needed:
        paragraphs.append(
            f"An experiment of about {needed:,} customers, in the same proportions, would have an "
            f"{POWER:.0%} chance of proving a profit of the size that these results leave room "
            "for. This one is too small to tell whether a campaign would pay."
        )
        action = Answer(DO, "Run a larger experiment", f"It needs about {needed:,} customers.")
    return Recommendation(paragraphs, action, advised)


def policy_title(policy: Policy, evaluation: PolicyEvaluation) -> str:
    if policy.offer_for_everyone is None:
        return _TITLES.get(policy.name, policy.name)
    if policy.contacted == evaluation.customers:
        return f"Everyone gets {policy.offer_for_everyone}"
    return f"All who could get {policy.offer_for_everyone}"


def _found_nothing(evaluation: PolicyEvaluation) -> bool:
    return not evaluation.worth_contacting or evaluation.learnt.profit <= 0


def _why_nobody(evaluation: PolicyEvaluation) -> str:
    harmful = [repr(effect.name) for effect in evaluation.effects if effect.sign < 0]
    if len(harmful) == 1:
        return f"The offer {harmful[0]} does harm."
    if harmful:
        return f"The offers {joined(harmful)} do harm."
    if evaluation.customers_needed:
        return "The experiment is too small to show whether an offer pays."
    return "No offer was shown to pay."


def _offers_given(evaluation: PolicyEvaluation) -> str:
    """Such as "'call' to 20% and 'gift' to 5% of customers"."""
    given = []
    for offer in evaluation.learnt_offers:
        share = offer.customers / evaluation.customers
        amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
        given.append(f"{offer.name!r} to {amount}")
    return f"{joined(given)} of customers"


def _recipients(evaluation: PolicyEvaluation) -> str:
    return " ".join(
        f"Most who get {offer.name!r} are those where {offer.rule}."
        for offer in evaluation.learnt_offers
        if offer.rule
    )


def leads(evaluation: PolicyEvaluation, money: Money) -> list[str]:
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
        comparison = f"It earns {lead(money, policy.lead, low, high, name)}."
        if policy.lead < 0 < high:
            comparison += " Either would do, and a plan from this run uses the learnt policy."
        sentences.append(comparison)
    return sentences


def _notable_group(effect: Effect, sign: int) -> EffectGroup | None:
    """The one that is most helped, or most harmed, if it was shown to differ from the others."""
    groups = [
        group
        for group in effect.groups
        if group.stands_out and group.sign == sign and sign * group.effect > sign * effect.effect
    ]
    return max(groups, key=lambda group: abs(group.effect), default=None)


def does_harm(effect: Effect) -> bool:
    """Whether that was shown, on average or for a group."""
    return effect.sign < 0 or _notable_group(effect, sign=-1) is not None


def effect_of_offer(effect: Effect, unit: EffectUnit) -> str:
    """Any harm comes first."""

    def where(group: EffectGroup) -> str:
        assert group.interval is not None
        return f"where {group.rule}: there, {unit.describe(group.effect, group.interval)}."

    offer = f"The offer {effect.name!r}"
    average = unit.describe(effect.effect, effect.interval)
    if not effect.sign:
        average += ", which could be chance"
    harmed = _notable_group(effect, sign=-1)
    helped = _notable_group(effect, sign=1)
    if effect.sign < 0:
        sentences = [f"{offer} does harm: on average, {average}."]
        if harmed:
            sentences.append(f"The harm is greatest {where(harmed)}")
    elif harmed:
        sentences = [f"{offer} does harm {where(harmed)}", f"On average, {average}."]
    elif effect.sign > 0:
        sentences = [f"{offer} helps: on average, {average}."]
    else:
        sentences = [f"{offer} has no clear effect on average: {average}."]
    if helped:
        verb = "helps most" if effect.sign > 0 else "helps"
        sentences.append(f"It {verb} {where(helped)}")
    return " ".join(sentences)


def imbalance_paragraphs(imbalances: Sequence[Imbalance]) -> list[str]:
    """The first one's finding stands alone, as the headline."""
    if not imbalances:
        return []
    first, *others = imbalances
    sentences = [f"{first.finding}.", f"In detail: {first.explanation}"]
    sentences += [imbalance.warning.text for imbalance in others]
    return [*sentences, "What follows would be true only if the groups were alike after all."]
