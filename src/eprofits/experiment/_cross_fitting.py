"""Learn's estimator: doubly robust (AIPW) terms, from models that never saw the row.

It gives each customer a term for each offer (Dudik, Langford and Li, 2011), so that any policy can
be judged by adding up the terms that it chooses. That takes fitted models. The audit measures only
the list that was sent, and does so without any, in ``_campaign_effect``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eprofits import _progress
from eprofits._arrays import Floats, Indices
from eprofits.economics._potential_outcomes import PotentialOutcomes, expected_gains
from eprofits.experiment._benchmark_learners import BenchmarkLearner
from eprofits.experiment._uplift_sample import UpliftSample, fit_uplift
from eprofits.response._uplift import LEARNT

BY_RISK = "risk"  # the policy that takes each offer to keep one share of would-be leavers


@dataclass(frozen=True)
class CrossFittedScores:
    """Each is customer by offer."""

    money: Floats
    outcome: Floats
    spend: Floats  # as expected
    gains: dict[str, Floats]  # as each learner expects them, and zero for an untried offer


def aipw_scores(expected: Floats, observed: Floats, arm: Indices, propensity: Floats) -> Floats:
    """Customer by offer: an unbiased estimate of what the offer adds, whatever was expected."""
    rows = np.arange(len(arm))
    terms = expected.copy()
    terms[rows, arm] += (observed - expected[rows, arm]) / propensity[rows, arm]
    return np.asarray(terms[:, 1:] - terms[:, :1])


def cross_fit(
    sample: UpliftSample,
    features: list[str],
    benchmarks: Mapping[str, BenchmarkLearner],
    folds: int,
    seed: int,
) -> CrossFittedScores:
    fold_of_row = assign_folds(sample.customer, sample.arm, folds, seed)
    parts = []
    for fold in _progress.track(range(folds), folds, "Judging"):
        training = sample.take(np.flatnonzero(fold_of_row != fold))
        held_out = sample.take(np.flatnonzero(fold_of_row == fold))
        parts.append(_score_fold(training, held_out, features, benchmarks, seed))
    original_order = np.argsort(np.argsort(fold_of_row, kind="stable"))

    def join(by_fold: Sequence[Floats]) -> Floats:
        return np.asarray(np.concatenate(by_fold)[original_order] * sample.tried)

    return CrossFittedScores(
        money=join([part.money for part in parts]),
        outcome=join([part.outcome for part in parts]),
        spend=join([part.spend for part in parts]),
        gains={name: join([part.gains[name] for part in parts]) for name in parts[0].gains},
    )


def assign_folds(customer: Indices, arm: Indices, folds: int, seed: int) -> Indices:
    """Each arm is spread evenly, and a customer's rows stay together."""
    _, first_rows, customer_of_row = np.unique(customer, return_index=True, return_inverse=True)
    draws = np.random.default_rng(seed).random(len(first_rows))
    order = np.lexsort([draws, arm[first_rows]])
    return np.asarray((np.argsort(order) % folds)[customer_of_row])


def offer_gains(sample: UpliftSample, outcomes: PotentialOutcomes) -> Floats:
    """Customer by offer: the gain that these outcomes lead one to expect."""
    payoffs = outcomes.payoffs(sample.default_payoffs, sample.offers, sample.frame)
    return expected_gains(outcomes.risk, payoffs).T


def _score_fold(
    training: UpliftSample,
    held_out: UpliftSample,
    features: list[str],
    benchmarks: Mapping[str, BenchmarkLearner],
    seed: int,
) -> CrossFittedScores:
    model = fit_uplift(training, features, seed)
    outcomes = model.outcomes(held_out.frame)
    gains = {
        BY_RISK: offer_gains(held_out, model.outcomes(held_out.frame, varying=False)),
        LEARNT: offer_gains(held_out, outcomes),
    }
    for name, learner in benchmarks.items():
        gains[name] = offer_gains(held_out, outcomes.with_effects(learner(training, held_out)))

    payoffs = outcomes.payoffs(held_out.default_payoffs, held_out.offers, held_out.frame)
    free = np.zeros(len(held_out))  # leaving a customer alone
    offer_costs = np.column_stack([free, *(offer.offer for offer in payoffs)])
    contact_costs = np.column_stack([free, *(offer.contact for offer in payoffs)])
    value = held_out.default_payoffs.clv[:, None]

    def money_by_arm(amount: Floats, kept: Any) -> Floats:
        return np.asarray(value * amount - offer_costs * kept - contact_costs)

    amount = held_out.amount[:, None]
    observed_money = money_by_arm(amount, kept=amount > 0)[np.arange(len(held_out)), held_out.arm]
    expected_money = money_by_arm(outcomes.amount, kept=outcomes.kept)
    return CrossFittedScores(
        money=aipw_scores(expected_money, observed_money, held_out.arm, held_out.propensity),
        outcome=aipw_scores(outcomes.amount, held_out.amount, held_out.arm, held_out.propensity),
        spend=np.column_stack([offer.spend(outcomes.risk) for offer in payoffs]),
        gains=gains,
    )
