"""Doubly robust terms (Dudik, Langford and Li, 2011), from models that never saw the row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from eprofits import _progress
from eprofits._arrays import Floats, Indices
from eprofits.economics._potential_outcomes import PotentialOutcomes, expected_gains
from eprofits.evaluation._bootstrap import CONFIDENCE
from eprofits.experiment._benchmark_learners import Rival
from eprofits.experiment._experiment import Experiment
from eprofits.response._uplift import LEARNT

FOLDS = 5
Z = float(ndtri((1 + CONFIDENCE) / 2))
BY_RISK = "risk"


def aipw_scores(expected: Floats, seen: Floats, arm: Indices, chance: Floats) -> Floats:
    """Customer by offer: an unbiased estimate of what the offer adds, whatever was expected."""
    rows, terms = np.arange(len(arm)), expected.copy()
    terms[rows, arm] += (seen - expected[rows, arm]) / chance[rows, arm]
    return np.asarray(terms[:, 1:] - terms[:, :1])


def total(terms: Floats, customer: Indices) -> tuple[float, tuple[float, float]]:
    """With its interval. A customer who has several rows is one draw."""
    sums = np.bincount(np.unique(customer, return_inverse=True)[1], terms)
    half = Z * float(np.sqrt(len(sums) * sums.var(ddof=1))) if len(sums) > 1 else 0.0
    whole = float(terms.sum()) + 0.0
    return whole, (whole - half, whole + half)


@dataclass(frozen=True)
class CrossFittedScores:
    """Each is customer by offer."""

    money: Floats
    outcome: Floats
    spend: Floats  # as expected
    gains: dict[str, Floats]  # as each learner expects them, and zero for an untried offer

    @classmethod
    def of(cls, experiment: Experiment, rivals: Mapping[str, Rival], seed: int) -> Self:
        fold = _folds(experiment, seed)
        parts = [
            cls._of_fold(
                experiment.of(np.flatnonzero(fold != each)),
                experiment.of(np.flatnonzero(fold == each)),
                rivals,
                seed,
            )
            for each in _progress.track(range(FOLDS), FOLDS, "Judging")
        ]
        order = np.argsort(np.argsort(fold, kind="stable"))

        def joined(arrays: Iterable[Floats]) -> Floats:
            return np.concatenate([*arrays])[order] * experiment.tried

        named = {name: joined(each.gains[name] for each in parts) for name in parts[0].gains}
        money, outcome, spend = (
            joined(getattr(e, name) for e in parts) for name in ("money", "outcome", "spend")
        )
        return cls(money, outcome, spend, named)

    @classmethod
    def _of_fold(
        cls, past: Experiment, rows: Experiment, rivals: Mapping[str, Rival], seed: int
    ) -> Self:
        model = past.fitted(seed)
        outcomes = model.outcomes(rows.frame)

        def gain(expected: PotentialOutcomes) -> Floats:
            return expected_gains(
                expected.risk, expected.payoffs(rows.usual, rows.offers, rows.frame)
            ).T

        found = {BY_RISK: gain(model.outcomes(rows.frame, varying=False)), LEARNT: gain(outcomes)}
        found |= {
            name: gain(outcomes.with_effects(each(past, rows))) for name, each in rivals.items()
        }
        payoffs = outcomes.payoffs(rows.usual, rows.offers, rows.frame)
        offer, contact = (
            np.column_stack([np.zeros(len(rows.y)), *(getattr(each, part) for each in payoffs)])
            for part in ("offer", "contact")
        )

        def money(amount: Floats, kept: Any) -> Floats:
            return np.asarray(rows.usual.clv[:, None] * amount - offer * kept - contact)

        amount, own = rows.amount[:, None], (np.arange(len(rows.y)), rows.arm)
        expected, seen = money(outcomes.amount, outcomes.kept), money(amount, amount > 0)[own]
        return cls(
            aipw_scores(expected, seen, rows.arm, rows.chance),
            aipw_scores(outcomes.amount, rows.amount, rows.arm, rows.chance),
            np.column_stack([each.spend(outcomes.risk) for each in payoffs]),
            found,
        )


def _folds(experiment: Experiment, seed: int) -> Indices:
    """Each arm is spread evenly, and a customer's rows stay together."""
    _, first, customer = np.unique(experiment.customer, return_index=True, return_inverse=True)
    order = np.lexsort([np.random.default_rng(seed).random(len(first)), experiment.arm[first]])
    return np.asarray((np.argsort(order) % FOLDS)[customer])
