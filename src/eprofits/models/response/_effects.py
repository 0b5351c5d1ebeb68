"""Each offer's effect: one rate, and as much variation as the evidence supports.

There are three candidates for how effects vary: linear slopes, trees for each offer's effect, and
trees for each arm's outcome. Each predicts every row from the other folds, and the R loss of all
offers together then judges how far the campaign supports them.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr

from eprofits._arrays import Floats
from eprofits.models.response._base_learners import (
    cross_fit_trees,
    learn_ridges,
    normal_equations_by_fold,
    predict_trees,
    solve_normal_equations,
)
from eprofits.models.response._randomised_rows import FOLDS, RandomisedRows

Trees: TypeAlias = list[list[str]]  # for each offer or arm, a model for each fold

PRIOR = 0.03**2  # the variance of a term's effect, where the noise has a variance of 1
EFFECT_TREES = {"learning_rate": 0.15, "lambda_l2": 30, "min_data_in_leaf": 60}
ARM_TREES = {"learning_rate": 0.2, "lambda_l2": 10, "boost_from_average": True}
# A candidate for variation is phased in from this many standard errors. Trees need more.
FIRST_SIGNS = np.array([0.25, 1.0, 1.0])
# In simulations, noise passes this in about 1 campaign of 20.
LEAST_EVIDENCE = 4.1


@dataclass(frozen=True)
class EffectModel:
    """What each offer adds to a customer's baseline outcome."""

    floor: float | None  # the least baseline to which a rate applies; None for a 0/1 outcome
    rates: list[float]
    slopes: list[list[float]]  # for each offer
    effect_trees: Trees
    arm_trees: Trees
    shares: list[float]  # of those three candidates
    overlap: list[float]  # the part of each offer's rate that the candidates hold already

    @classmethod
    def fit(
        cls, rows: RandomisedRows, terms: Floats, outcomes: Floats, baseline_slopes: list[float]
    ) -> Self:
        """Learn from cross-fitted outcomes by arm, and the terms' slopes in the baseline."""
        floor = None
        if not rows.binary:
            floor = float(np.abs(rows.y).mean() / 5) or 1.0
        level, variance = _level_and_variance(outcomes[:, 0], floor)
        expected = (outcomes * rows.propensity).sum(axis=1)
        _, expected_variance = _level_and_variance(expected, floor)
        loss = _RLoss.from_outcomes(rows, expected, expected_variance, level)
        rates, rate_z = loss.rates()

        regressions = [
            _against_control(rows, outcomes, offer, rate * level, loss.weight)
            for offer, rate in enumerate(rates, 1)
        ]
        # Penalties are in this unit, so that one set of them suits any outcome.
        unit = float(np.mean(loss.weight * variance**2))
        slopes, by_slopes = _cross_fit_slopes(
            rows, _slope_design(terms, level, variance), regressions, baseline_slopes, unit
        )
        effect_trees, by_effect_trees = _cross_fit_effect_trees(rows, variance, regressions, unit)
        arm_trees, by_arm_trees = _cross_fit_arm_trees(rows)
        shares, share_z, overlaps = loss.stack([by_slopes, by_effect_trees, by_arm_trees])

        trust = _trust(rate_z, share_z)
        # One offer's success is no reason to believe another's faint rate.
        rates = trust * rates * np.clip(rate_z - 0.5, 0, 1)
        shares = trust * shares
        _, effect_trees_share, arm_trees_share = shares
        if not effect_trees_share:
            effect_trees = [[] for _ in effect_trees]
        if not arm_trees_share:
            arm_trees = [[] for _ in arm_trees]
        return cls(
            floor=floor,
            rates=rates.tolist(),
            slopes=slopes.tolist(),
            effect_trees=effect_trees,
            arm_trees=arm_trees,
            shares=shares.tolist(),
            overlap=(overlaps @ shares).tolist(),
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            floor=stored["floor"],
            rates=stored["rates"],
            slopes=stored["slopes"],
            effect_trees=stored["effect_trees"],
            arm_trees=stored["arm_trees"],
            shares=stored["shares"],
            overlap=stored["overlap"],
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "floor": self.floor,
            "rates": self.rates,
            "slopes": self.slopes,
            "effect_trees": self.effect_trees,
            "arm_trees": self.arm_trees,
            "shares": self.shares,
            "overlap": self.overlap,
        }

    def average(self, baseline: Floats) -> Floats:
        """Each offer's effect on each row, by its one rate."""
        level, _ = _level_and_variance(baseline, self.floor)
        return np.outer(level, self.rates)

    def variation(self, matrix: Floats, terms: Floats, baseline: Floats) -> Floats:
        """What the candidates add to the average effects."""
        level, variance = _level_and_variance(baseline, self.floor)
        by_slopes = _slope_design(terms, level, variance) @ np.array(self.slopes).T
        by_effect_trees = np.column_stack(
            [variance * predict_trees(models, matrix) for models in self.effect_trees]
        )
        arm_outcomes = [predict_trees(models, matrix) for models in self.arm_trees]
        by_arm_trees = _differences_from_control(self.arm_trees, arm_outcomes)
        candidates = np.dstack([by_slopes, by_effect_trees, by_arm_trees])
        return np.asarray(candidates @ self.shares - np.outer(level, self.overlap))


def _level_and_variance(baseline: Floats, floor: float | None) -> tuple[Floats, Floats]:
    """Return the level that an offer's rate multiplies, and the outcome's relative variance."""
    if floor is None:
        return baseline, np.maximum(baseline * (1 - baseline), 1e-4)
    return np.maximum(baseline, floor), np.maximum(baseline, floor)


def _slope_design(terms: Floats, level: Floats, variance: Floats) -> Floats:
    # The second column lets the rate itself rise or fall with the baseline.
    tilt = 10 * (level / (1 + level) - 0.2)
    return np.column_stack([level, variance * tilt, variance[:, None] * terms])


class _Regression(NamedTuple):
    target: Floats
    weight: Floats


def _against_control(
    rows: RandomisedRows, outcomes: Floats, offer: int, average: Floats, weight: Floats
) -> _Regression:
    """Return the target and weights of one offer's R loss (Nie and Wager, 2021).

    The offer's average effect is subtracted, so that only its variation is left to learn.
    """
    chance_of_either = rows.propensity[:, [0, offer]].sum(axis=1)
    chance = rows.propensity[:, offer] / np.maximum(chance_of_either, 1e-300)
    in_either = np.isin(rows.arm, (0, offer))
    surprise = np.where(in_either, (rows.arm == offer) - chance, 0)
    residual = rows.y - (1 - chance) * outcomes[:, 0] - chance * outcomes[:, offer]
    return _Regression(
        target=residual / np.where(surprise, surprise, 1) - average, weight=weight * surprise**2
    )


def _cross_fit_slopes(
    rows: RandomisedRows,
    design: Floats,
    regressions: list[_Regression],
    baseline_slopes: list[float],
    unit: float,
) -> tuple[Floats, Floats]:
    """Slopes for each offer. The design has two columns more than the baseline has slopes."""
    # What predicts the outcome is likelier to modify an effect (Cox 1984).
    size = np.abs(baseline_slopes)
    relative_size = size * len(size) / (size.sum() or 1)
    prior = np.r_[1, (1 + relative_size) / 2] * PRIOR / unit

    def solve(grams: Floats, moments: Floats) -> Floats:
        ridges = learn_ridges(grams, moments, free=1, prior=prior)
        return solve_normal_equations(grams + ridges, moments)

    equations = [
        normal_equations_by_fold(design, target, weight, rows.fold)
        for target, weight in regressions
    ]
    fold_grams = np.array([grams for grams, _ in equations])  # by offer, and then by fold
    fold_moments = np.array([moments for _, moments in equations])
    grams = fold_grams.sum(axis=1)
    moments = fold_moments.sum(axis=1)
    out_of_fold = np.empty((len(design), len(regressions)))
    for fold in range(FOLDS):
        held_out = rows.fold == fold
        slopes = solve(grams - fold_grams[:, fold], moments - fold_moments[:, fold])
        out_of_fold[held_out] = design[held_out] @ slopes.T
    return solve(grams, moments), out_of_fold


def _cross_fit_effect_trees(
    rows: RandomisedRows, variance: Floats, regressions: list[_Regression], unit: float
) -> tuple[Trees, Floats]:
    """Trees for each offer's effect, as a share of the room that the outcome has to vary."""
    trees = []
    effects = []
    for target, weight in regressions:
        models, out_of_fold = cross_fit_trees(
            rows, target / variance, weight * variance**2 / unit, EFFECT_TREES
        )
        trees.append(models)
        effects.append(variance * out_of_fold)
    return trees, np.column_stack(effects)


def _cross_fit_arm_trees(rows: RandomisedRows) -> tuple[Trees, Floats]:
    """Trees for each arm's outcome, which may be simpler than the difference between two."""
    settings = ARM_TREES | {"objective": "binary" if rows.binary else "l2"}
    trees = []
    outcomes = []
    for arm, chance in enumerate(rows.propensity.T):
        weight = np.zeros(len(chance))
        # An arm that some rows could not get is left out: its trees would invent their effect.
        if chance.min() > 0:
            weight[rows.arm == arm] = 1
        models, out_of_fold = cross_fit_trees(rows, rows.y, weight, settings)
        trees.append(models)
        outcomes.append(out_of_fold)
    return trees, _differences_from_control(trees, outcomes)


def _differences_from_control(trees: Trees, outcomes: list[Floats]) -> Floats:
    """Each offer's effect, which is 0 unless both its arm and the control have trees."""
    both_fitted = [bool(trees[0] and offer_trees) for offer_trees in trees[1:]]
    differences = np.column_stack(outcomes[1:]) - outcomes[0][:, None]
    return np.where(both_fitted, differences, 0)


@dataclass(frozen=True)
class _RLoss:
    """The R loss (Nie and Wager, 2021), as a weighted regression.

    It regresses the outcome's residual on each row's surprise: 1 for the arm that it was assigned
    and 0 for the others, minus its probability of being assigned each.
    """

    rows: RandomisedRows
    residual: Floats
    weight: Floats  # the inverse of each row's variance
    surprise: Floats  # (rows, offers)
    rate_design: Floats  # the design that gives one rate for each offer
    rate_solver: Floats  # (offers, rows): its least-squares solution, as a matrix

    @classmethod
    def from_outcomes(
        cls, rows: RandomisedRows, expected: Floats, variance: Floats, level: Floats
    ) -> Self:
        """The variance is needed only up to a factor. A rate multiplies the level."""
        residual = rows.y - expected
        weight = 1 / (variance + variance.mean() / 8)
        weight /= np.mean(weight * residual**2) + 1e-6
        assigned = np.eye(rows.propensity.shape[1])[rows.arm]
        surprise = (assigned - rows.propensity)[:, 1:]
        design = surprise * level[:, None]
        weighted_design = design.T * weight
        return cls(
            rows=rows,
            residual=residual,
            weight=weight,
            surprise=surprise,
            rate_design=design,
            rate_solver=np.linalg.pinv(weighted_design @ design) @ weighted_design,
        )

    def rates(self) -> tuple[Floats, Floats]:
        """Return each offer's rate, and its size in standard errors."""
        z_scores = np.abs([self._z_score(contrast) for contrast in self.rate_solver])
        return self.rate_solver @ self.residual, z_scores

    def stack(self, candidates: list[Floats]) -> tuple[Floats, Floats, Floats]:
        """Return each cross-fitted candidate's share, evidence in standard errors, and rates."""
        columns = np.column_stack([(self.surprise * effects).sum(axis=1) for effects in candidates])
        rates = self.rate_solver @ columns
        columns -= self.rate_design @ rates  # what the rates explain is no variation
        z_scores = np.array([self._z_score(self.weight * column) for column in columns.T])
        phased_in = np.clip((z_scores - FIRST_SIGNS) / 1.25, 0, 1)
        root_weight = np.sqrt(self.weight)
        admitted = np.where(phased_in > 0, columns * root_weight[:, None], 0)
        # The linear candidate has shrunk itself already, so three more rows lean towards all of it.
        design = np.vstack([admitted, 3 * np.eye(3)])
        target = np.r_[root_weight * self.residual, 3, 0, 0]
        best_shares, _ = nnls(design, target)
        shares = phased_in * best_shares
        return shares / max(1, shares.sum() / 1.2), z_scores, rates

    def _z_score(self, contrast: Floats) -> float:
        # A small arm's own spread may be far too low, as when none of its customers left.
        expected_error = float(np.sqrt(contrast**2 @ (1 / self.weight)))
        error = max(self.rows.standard_error(contrast * self.residual), expected_error)
        return float(contrast @ self.residual / error) if error > 1e-12 else 0.0


def _trust(rate_z: Floats, share_z: Floats) -> float:
    """Return how far to trust the effects, from 0 to 1.

    Fisher's method combines the evidence for any average effect with that for any variation.
    """
    no_rate = 1 - (1 - 2 * ndtr(-rate_z.max())) ** len(rate_z)
    # Cross-fitting counts every pair of folds twice, which doubles the variance of a null z.
    no_variation = 1 - ndtr(share_z.max() / np.sqrt(2)) ** len(share_z)
    evidence = -np.log(no_rate * no_variation + 1e-300)
    return float(np.clip((evidence - LEAST_EVIDENCE) / 0.8, 0, 1))
