"""What each offer does, and what each policy would have earned.

A policy's choices are customer by offer, with 1 for the offer that the customer gets.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eprofits._arrays import Floats, Indices
from eprofits._records import Record
from eprofits.diagnostics import InputError
from eprofits.economics._knapsack import allocate
from eprofits.economics._offer import Offer, OfferTerms, full_terms
from eprofits.economics._potential_outcomes import PotentialOutcomes
from eprofits.economics._unit_economics import DefaultTerms
from eprofits.experiment._cross_fitting import BY_RISK, CrossFittedScores, offer_gains
from eprofits.experiment._effect_groups import (
    EffectGroup,
    MeasuredEffects,
    describe_chosen,
    find_effect_groups,
)
from eprofits.experiment._intervals import DETECTABLE_ERRORS, Estimate, Z, estimate_total
from eprofits.experiment._uplift_sample import UpliftSample
from eprofits.response._uplift import LEARNT, EffectErrors, UpliftModel

NOBODY = "nobody"
EVERYONE = "everyone: "  # and then the offer's name
Interval = tuple[float, float]
_LARGEST_GROWTH = 100  # of an experiment. A profit that needs more to show is too small to seek.


class Effect(Record):
    name: str
    """The offer's name."""
    customers: int
    """[customers] How many got it."""
    effect: float
    """[share or money] The fall in churn, or the rise in another outcome."""
    interval: Interval
    """[share or money] The two ends of that effect's interval."""
    groups: list[EffectGroup]
    """For whom the offer works, as the leaves of a tree that is two questions deep."""

    @property
    def sign(self) -> int:
        """0 unless the offer was shown to help or to harm."""
        return Estimate(self.effect, *self.interval).sign


class LearntOffer(Record):
    """To whom the learnt policy gives an offer."""

    name: str
    """The offer's name."""
    customers: int
    """[customers] How many get it."""
    rule: str | None
    """A rule that most of them meet, if there is one."""


class Policy(Record):
    name: str
    """"nobody", "everyone: OFFER", "risk", "learnt", or that of one of your own."""
    profit: float
    """[money] What it would have earned over no campaign."""
    interval: Interval
    """[money] The two ends of that profit's interval."""
    contacted: int
    """[customers] How many it contacts."""
    spend: float
    """[money] What it costs."""
    lead: float
    """[money] How much more the learnt policy earns."""
    lead_interval: Interval
    """[money] The two ends of that lead's interval."""
    offer_for_everyone: str | None  # if it gives one offer to all who could get it

    @property
    def surely_pays(self) -> bool:
        return self.interval[0] > 0

    def to_dict(self) -> dict[str, Any]:
        content = super().to_dict()
        del content["offer_for_everyone"]  # which its name says
        return content


class AtSpend(Record):
    spend: float
    """[money] A level of spend."""
    profit: float
    """[money] What the learnt policy earns with it."""
    interval: Interval
    """[money] The two ends of that profit's interval."""


class PolicyEvaluation(Record):
    customers: int
    """[customers] How many the experiment holds."""
    control: int
    """[customers] How many of them got no offer."""
    outcome: str | None
    """The column of the outcome, or null if it is churn."""
    control_outcome: float
    """[share or money] The churn rate of the control group, or its mean outcome."""
    roles: dict[str, str]
    """The column that has each role."""
    features: list[str]
    """The columns that the model may learn from."""
    excluded: dict[str, str]
    """The reason for each column that is left out."""
    offer_terms: list[OfferTerms]
    """The full terms of each offer."""
    effects: list[Effect]
    """The effect of each offer."""
    policies: list[Policy]
    """What each way of choosing customers would have earned."""
    learnt_offers: list[LearntOffer]
    """The offers that the learnt policy gives, the commonest first."""
    by_spend: list[AtSpend]
    """The profit at each level of spend."""
    worth_contacting: int
    """[customers] Those for whom the final model expects some offer to pay."""
    customers_needed: int | None
    """[customers] If no policy clearly pays but one may, the size of experiment that has an 80%
    chance of showing it. That policy is taken to earn its estimate, or half the upper end of its
    interval if that is more. It is null beyond 100 times this experiment's size."""

    def policy(self, name: str) -> Policy:
        return next(policy for policy in self.policies if policy.name == name)

    @property
    def learnt(self) -> Policy:
        return self.policy(LEARNT)

    @property
    def effect_errors(self) -> EffectErrors:
        return EffectErrors(
            by_offer=[(effect.interval[1] - effect.effect) / Z for effect in self.effects],
            control_outcome=self.control_outcome,
            share_worth_contacting=self.worth_contacting / self.customers,
        )


@dataclass(frozen=True)
class _Judge:
    """Adds up the scores that a policy chooses."""

    scores: CrossFittedScores
    customer: Indices

    def profit(self, choices: Floats) -> Estimate:
        return estimate_total((choices * self.scores.money).sum(axis=1), self.customer)

    def spend(self, choices: Floats) -> float:
        return float((choices * self.scores.spend).sum())


def check_policy_names(names: Collection[str], offers: Sequence[Offer]) -> None:
    """Refuse a name of the user's that one of our own policies has."""
    for ours in (BY_RISK, LEARNT, NOBODY, *(EVERYONE + offer.name for offer in offers)):
        if ours in names:
            raise InputError(
                f"A policy is already named {ours!r}.",
                code="name-clash",
                hint="Give yours another name.",
            )


def evaluate_policies(
    sample: UpliftSample,
    scores: CrossFittedScores,
    model: UpliftModel,
    roles: dict[str, str],
    excluded: dict[str, str],
    terms: DefaultTerms,
) -> PolicyEvaluation:
    """``model`` saw every row. ``roles`` and ``excluded`` describe the columns, for the result."""
    judge = _Judge(scores, sample.customer)
    policies = _judge_policies(sample, judge)
    outcomes = model.outcomes(sample.frame)
    effects = [
        _offer_effect(place, sample, scores, model, outcomes) for place in range(len(sample.offers))
    ]
    pays = offer_gains(sample, outcomes) * sample.tried > 0
    is_control = sample.arm == 0
    control_weights = 1 / sample.propensity[is_control, 0]
    return PolicyEvaluation(
        customers=len(sample),
        control=int(is_control.sum()),
        outcome=model.outcome,
        control_outcome=float(np.average(sample.y[is_control], weights=control_weights)),
        roles=roles,
        features=model.inputs,
        excluded=excluded,
        offer_terms=[full_terms(offer, terms, accept_rate=None) for offer in sample.offers],
        effects=effects,
        policies=policies,
        learnt_offers=_learnt_offers(sample, scores, model.inputs),
        by_spend=_profit_by_spend(judge),
        worth_contacting=int(pays.any(axis=1).sum()),
        customers_needed=_customers_needed(policies, len(sample)),
    )


def _best_offers(gain: Floats) -> Floats:
    """The choices that give each customer their best offer, if that pays."""
    choice = allocate(gain.T).choice
    return np.asarray(np.arange(gain.shape[1]) == choice[:, None], np.float64)


def _judge_policies(sample: UpliftSample, judge: _Judge) -> list[Policy]:
    tried = sample.tried
    by_name: dict[str, Floats] = {NOBODY: np.zeros(tried.shape)}
    blanket_offers = {EVERYONE + offer.name: offer.name for offer in sample.offers}
    for name, only_this in zip(blanket_offers, np.eye(len(sample.offers)), strict=True):
        by_name[name] = tried * only_this
    for name, gain in judge.scores.gains.items():
        by_name[name] = _best_offers(gain)
    policies = []
    for name, choices in by_name.items():
        profit = judge.profit(choices)
        lead = judge.profit(by_name[LEARNT] - choices)
        policy = Policy(
            name=name,
            profit=profit.estimate,
            interval=profit.interval,
            contacted=int(choices.sum()),
            spend=judge.spend(choices),
            lead=lead.estimate,
            lead_interval=lead.interval,
            offer_for_everyone=blanket_offers.get(name),
        )
        policies.append(policy)
    return policies


def _learnt_offers(
    sample: UpliftSample, scores: CrossFittedScores, inputs: list[str]
) -> list[LearntOffer]:
    choices = _best_offers(scores.gains[LEARNT]) > 0
    given = [
        LearntOffer(offer.name, int(chosen.sum()), describe_chosen(sample.frame[inputs], chosen))
        for offer, chosen in zip(sample.offers, choices.T, strict=True)
        if chosen.any()
    ]
    return sorted(given, key=lambda offer: -offer.customers)


def _offer_effect(
    place: int,
    sample: UpliftSample,
    scores: CrossFittedScores,
    model: UpliftModel,
    outcomes: PotentialOutcomes,
) -> Effect:
    name = sample.offers[place].name
    rows = sample.tried[:, place]
    size = int(rows.sum())
    if not size:
        raise InputError(
            f"No customer who could get {name!r} had a control group to be compared with, so its "
            "effect cannot be measured.",
            code="offer-without-control",
            hint="Leave its rows out, or test it again with a control group.",
        )
    measured = MeasuredEffects(
        scores=scores.outcome[rows, place],
        customer=sample.customer[rows],
        got_offer=sample.arm[rows] == place + 1,
        is_control=sample.arm[rows] == 0,
    )
    total = estimate_total(measured.scores, measured.customer)
    groups = []
    if model.inputs and model.models[0].variation_ > 0:
        features = sample.frame[model.inputs].filter(rows)
        predicted = outcomes.effects[rows, place]
        groups = find_effect_groups(features, predicted, measured, offers=len(sample.offers))
    return Effect(
        name=name,
        customers=int((sample.arm == place + 1).sum()),
        effect=total.estimate / size,
        interval=(total.low / size, total.high / size),
        groups=groups,
    )


def _profit_by_spend(judge: _Judge) -> list[AtSpend]:
    """The multi-armed Qini curve (Sverdrup et al., 2023): the list at each price of money."""
    gain = judge.scores.gains[LEARNT]
    cost = judge.scores.spend
    returns = (gain / cost.clip(1e-9)).max(axis=1)
    prices = [0.0]
    if (returns > 0).any():
        prices = [*np.quantile(returns[returns > 0], np.linspace(1, 0, 16)[1:]), 0.0]
    nobody = np.zeros(gain.shape)
    curve = []
    for choices in (nobody, *(_best_offers(gain - price * cost) for price in prices)):
        profit = judge.profit(choices)
        curve.append(AtSpend(judge.spend(choices), profit.estimate, profit.interval))
    return curve


def _customers_needed(policies: list[Policy], size: int) -> int | None:
    """The size at which the most promising policy would probably be told from no campaign."""
    ours = [
        policy
        for policy in policies
        if policy.name in (BY_RISK, LEARNT) or policy.offer_for_everyone
    ]
    if any(policy.surely_pays for policy in ours):
        return None
    z_scores = []
    for policy in ours:
        high = policy.interval[1]
        if high > 0 and policy.contacted >= 0.02 * size:
            # A policy that may yet pay is taken to earn at least half its upper limit.
            hoped_for = max(policy.profit, high / 2)
            z_scores.append(hoped_for / (high - policy.profit) * Z)
    if not z_scores:
        return None
    needed = size * (DETECTABLE_ERRORS / max(z_scores)) ** 2
    if needed > _LARGEST_GROWTH * size:
        return None
    step = 10 ** (math.floor(math.log10(needed)) - 1)  # for two significant digits
    return int(math.ceil(needed / step) * step)
