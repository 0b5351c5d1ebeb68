"""What each offer does, and what each policy would have earned."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from eprofits._arrays import Floats
from eprofits._records import Record
from eprofits.diagnostics import InputError
from eprofits.economics._knapsack import allocate
from eprofits.economics._potential_outcomes import expected_gains
from eprofits.experiment._cross_fitting import BY_RISK, CrossFittedScores, Z, total
from eprofits.experiment._effect_groups import EffectGroup, groups
from eprofits.experiment._experiment import Experiment
from eprofits.response._uplift import LEARNT, UpliftModel

POWER = 0.8
Interval = tuple[float, float]


class Effect(Record):
    name: str
    customers: int
    effect: float  # the fall in churn, or the rise in the outcome
    interval: Interval
    groups: list[EffectGroup]


class Policy(Record):
    name: str
    profit: float
    interval: Interval
    contacted: int
    spend: float
    lead: float  # of the learnt policy over this one
    lead_interval: Interval


class AtSpend(Record):
    spend: float
    profit: float
    interval: Interval


class PolicyEvaluation(Record):
    customers: int
    control: int
    outcome: str | None
    control_outcome: float  # the share who churned, or the mean outcome
    roles: dict[str, str]
    features: list[str]
    excluded: dict[str, str]
    effects: list[Effect]
    policies: list[Policy]
    by_spend: list[AtSpend]
    worth_contacting: int  # by the model that saw every row
    customers_needed: int | None  # if these are too few to tell

    @property
    def learnt(self) -> Policy:
        return next(each for each in self.policies if each.name == LEARNT)


@dataclass(frozen=True)
class _Judge:
    experiment: Experiment
    scores: CrossFittedScores

    def chosen(self, gain: Floats) -> Floats:
        """Customer by offer: 1 for their best one, if that pays."""
        choice = allocate(gain.T).choice
        return np.asarray(np.arange(gain.shape[1]) == choice[:, None], np.float64)

    def profit(self, chosen: Floats) -> tuple[float, Interval]:
        return total((chosen * self.scores.money).sum(axis=1), self.experiment.customer)

    def spend(self, chosen: Floats) -> float:
        return float((chosen * self.scores.spend).sum())

    def by_spend(self) -> list[AtSpend]:
        """The multi-armed Qini curve (Sverdrup et al., 2023): the list at each price of money."""
        gain, cost = self.scores.gains[LEARNT], self.scores.spend
        returns = (gain / cost.clip(1e-9)).max(axis=1)
        prices = (
            np.quantile(returns[returns > 0], np.linspace(1, 0, 16)[1:])
            if (returns > 0).any()
            else []
        )
        lists = [self.chosen(gain - price * cost) for price in (*prices, 0)]
        return [AtSpend(self.spend(each), *self.profit(each)) for each in (gain * 0, *lists)]


def evaluate_policies(
    experiment: Experiment, scores: CrossFittedScores, model: UpliftModel
) -> PolicyEvaluation:
    judge, tried, offers = _Judge(experiment, scores), experiment.tried, experiment.offers
    lists: dict[str, Floats] = {"nobody": np.zeros(tried.shape)}
    lists |= {f"everyone: {e.name}": tried * np.eye(len(offers))[at] for at, e in enumerate(offers)}
    if taken := lists.keys() & scores.gains.keys():
        raise InputError(f"A policy is already named {taken.pop()!r}. Give yours another name.")
    lists |= {name: judge.chosen(gain) for name, gain in scores.gains.items()}
    policies = [
        Policy(
            name,
            *judge.profit(each),
            int(each.sum()),
            judge.spend(each),
            *judge.profit(lists[LEARNT] - each),
        )
        for name, each in lists.items()
    ]
    outcomes, effects = model.outcomes(experiment.frame), []
    for at, (offer, rows) in enumerate(zip(offers, tried.T, strict=True)):
        if not (size := int(rows.sum())):
            raise InputError(
                f"No customer who could get {offer.name!r} had a control group to be compared "
                "with, so its effect cannot be measured. Leave its rows out, or test it again with "
                "a control group."
            )
        whole, (low, high) = total(scores.outcome[rows, at], experiment.customer[rows])
        varies = model.models[0].variation_ > 0
        rule = (
            groups(experiment.frame[model.inputs].filter(rows), outcomes.effects[rows, at])
            if varies and model.inputs
            else []
        )
        given = int((experiment.arm == at + 1).sum())
        effects.append(Effect(offer.name, given, whole / size, (low / size, high / size), rule))
    gain = expected_gains(
        outcomes.risk, outcomes.payoffs(experiment.usual, offers, experiment.frame)
    )
    alone = experiment.arm == 0
    return PolicyEvaluation(
        customers=len(experiment.y),
        control=int(alone.sum()),
        outcome=model.outcome,
        control_outcome=float(
            np.average(experiment.y[alone], weights=1 / experiment.chance[alone, 0])
        ),
        roles=experiment.customers.schema.table_roles,
        features=model.inputs,
        excluded=experiment.excluded,
        effects=effects,
        policies=policies,
        by_spend=judge.by_spend(),
        worth_contacting=int((gain.T * tried > 0).any(axis=1).sum()),
        customers_needed=_needed(policies, len(experiment.y)),
    )


def _needed(policies: list[Policy], size: int) -> int | None:
    """The size at which the most promising policy would probably be told from no campaign."""
    own = [
        each
        for each in policies
        if each.name in (BY_RISK, LEARNT) or each.name.startswith("everyone")
    ]
    if any(each.interval[0] > 0 for each in own):
        return None
    # A policy that may yet pay is taken to earn its estimate, or else half of its upper limit.
    hopes = [
        (e.profit if e.profit > 0 else e.interval[1] / 2) / (e.interval[1] - e.profit) * Z
        for e in own
        if e.interval[1] > 0 and e.contacted >= 0.02 * size
    ]
    if not hopes:
        return None
    needed = size * ((Z + ndtri(POWER)) / max(hopes)) ** 2
    step = 10 ** (math.floor(math.log10(needed)) - 1)
    return int(math.ceil(needed / step) * step)
