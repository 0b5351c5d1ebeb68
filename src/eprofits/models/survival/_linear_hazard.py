"""The linear part of the hazard: its terms, and the logistic regression that weighs them.

The terms are of a row's columns, of the month, and their products. The regression's penalties are
learned with the customer as the unit of evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from eprofits._arrays import Bools, Floats, Indices
from eprofits.models._feature_shapes import Shape, apply_shape, curve_shapes, level_shapes
from eprofits.models.survival._follow_up import LONGEST, MonthsAtRisk

Singles: TypeAlias = NDArray[np.float32]

_KNOTS = np.array([0, 1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 120])  # months
# A rise from each knot to the next, by month. A ridge on these keeps neighbouring months alike.
_RAMPS = np.clip((np.arange(LONGEST + 1) - _KNOTS[:-1, None]) / np.diff(_KNOTS)[:, None], 0, 1)
_RAMPS = _RAMPS.astype(np.float32)
_MOST_MAIN_TERMS = 60

PAIRS_PER_BLOCK = 2048
_FOLDS = 3
_WEAKEST_PENALTY = 0.1  # which keeps weights finite where nobody leaves
_SMALL_STEP = 0.15  # in log-odds: after a Newton step this small, the next is negligible
# The squared z-score that a term needs in order to stay. Held-out customers choose among these.
_STRICTNESS = (1.6, 4.0, 12.0)


def is_anniversary(tenure: Floats, month: Indices) -> Bools:
    """Whether tenure + month + 1, the months completed in that month, make whole years."""
    return np.asarray(tenure % 12 == 11 - month % 12)


class _EffectKind(NamedTuple):
    """One way in which the effect of a row's terms may run over the months."""

    term_count: int  # so many first terms have it
    strength: Any  # in each month


@dataclass(frozen=True)
class HazardTerms:
    """The terms of the linear hazard, in plain values.

    Its methods take the ``month`` counted from the cut-off, the customer's ``age`` (their tenure in
    that month), and ``yearly``, which says whether that month is an anniversary.
    """

    terms: list[list[Any]]  # a column, a shape, and the mean and spread of the result
    groups: list[int]  # terms of one group share a penalty
    main: int  # so many first terms have every kind of effect

    @classmethod
    def from_matrix(cls, matrix: Floats, text_columns: list[int]) -> Self:
        # Each group is a column, and those of its shapes that share a penalty.
        main_groups: list[tuple[int, list[Shape]]] = []
        bend_groups = []
        for column, values in enumerate(matrix.T):
            if column in text_columns:
                main_groups.append((column, level_shapes(values)))
            else:
                main_shapes, bends = curve_shapes(values)
                main_groups += [(column, [shape]) for shape in main_shapes]
                bend_groups.append((column, bends))
        # Long lists of levels are the first to be cut.
        main_groups.sort(key=lambda group: len(group[1]))
        terms = []
        groups = []
        for group, (column, shapes) in enumerate(main_groups + bend_groups):
            for shape in shapes:
                term = apply_shape(matrix[:, column], shape)
                term = term[~np.isnan(term)]
                if term.min() < term.max():
                    # Scaled by their own spread, rare levels would escape the penalty.
                    spread = 0.5 if term.dtype == bool else float(term.std())
                    terms.append([column, shape, float(term.mean()), spread])
                    groups.append(group)
        main_terms = sum(group < len(main_groups) for group in groups)
        return cls(terms=terms, groups=groups, main=min(main_terms, _MOST_MAIN_TERMS))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(terms=stored["terms"], groups=stored["groups"], main=stored["main"])

    def to_json(self) -> dict[str, Any]:
        return {"terms": self.terms, "groups": self.groups, "main": self.main}

    def row_terms(self, matrix: Floats) -> Singles:
        """A line for each term, and a column for each row. A missing number counts as the mean."""
        lines = np.empty((len(self.terms), len(matrix)), np.float32)
        columns = np.ascontiguousarray(matrix.T)
        for line, (column, shape, mean, spread) in zip(lines, self.terms, strict=True):
            line[:] = (apply_shape(columns[column], shape) - mean) / spread
            line[np.isnan(line)] = 0
        return lines

    def fit(
        self, rows: Floats, sample: MonthsAtRisk, month: Indices, age: Indices, yearly: Bools
    ) -> tuple[Floats, Floats]:
        """Return the weights, and the log-odds that they give to each pair of the sample."""
        row_terms = self.row_terms(rows)

        def design(pairs: slice) -> Singles:
            return self.design(row_terms[:, pairs], month[pairs], age[pairs], yearly[pairs])

        weights = fit_logistic(design, sample, self.penalty_groups())
        starts = range(0, len(rows), PAIRS_PER_BLOCK)
        blocks = [slice(start, start + PAIRS_PER_BLOCK) for start in starts]
        margin = np.concatenate([weights.astype(np.float32) @ design(block) for block in blocks])
        return weights, np.asarray(margin)

    def penalty_groups(self) -> Indices:
        """For each line of the design. The first two, which are not penalised, are group 0."""
        # Then come the anniversary, the ramps of the month, and those of the age.
        parts = [np.repeat([0, 1, 2, 3], [2, 1, len(_RAMPS), len(_RAMPS)])]
        term_groups = np.array(self.groups, dtype=np.intp)
        group_count = term_groups.max(initial=0) + 1
        kinds = self._effect_kinds(month=np.zeros(1, np.intp), yearly=np.zeros(1, bool))
        for index, kind in enumerate(kinds):
            parts.append(4 + index * group_count + term_groups[: kind.term_count])
        _, without_gaps = np.unique(np.concatenate(parts), return_inverse=True)
        return without_gaps

    def design(self, row_terms: Singles, month: Indices, age: Indices, yearly: Bools) -> Singles:
        """A line for each weight, and a column for each pair of a row and a month."""
        kinds = self._effect_kinds(month, yearly)
        ends = np.cumsum([3, len(_RAMPS), len(_RAMPS)] + [kind.term_count for kind in kinds])
        # It is filled in place, because a fit builds it hundreds of times.
        lines = np.empty((ends[-1], len(month)), np.float32)
        constants, by_month, by_age, *by_kind = np.split(lines, ends[:-1])
        constants[:] = [np.ones_like(yearly), month == 0, yearly]
        by_month[:] = _RAMPS.take(month, axis=1)
        by_age[:] = _RAMPS.take(age, axis=1)
        for kind_lines, kind in zip(by_kind, kinds, strict=True):
            strength = kind.strength.astype(np.float32)
            np.multiply(row_terms[: kind.term_count], strength, out=kind_lines)
        return lines

    def margins(
        self, weights: Floats, row_terms: Singles, month: Indices, age: Indices, yearly: Bools
    ) -> Floats:
        """The weights times the design, for every row in every month, without building it."""
        kinds = self._effect_kinds(month, yearly)
        intercept, first_month, anniversary = weights[:3]
        sizes = [len(_RAMPS), len(_RAMPS)] + [kind.term_count for kind in kinds[:-1]]
        by_month, by_age, *by_kind = np.split(weights[3:], np.cumsum(sizes))
        margins = (by_age @ _RAMPS)[age] + anniversary * yearly
        margins += intercept + first_month * (month == 0) + (by_month @ _RAMPS)[month]
        for kind_weights, kind in zip(by_kind, kinds, strict=True):
            row_effects = np.einsum("t,tr->r", kind_weights, row_terms[: kind.term_count])
            margins += row_effects[:, None] * kind.strength
        return np.asarray(margins)

    def _effect_kinds(self, month: Indices, yearly: Bools) -> list[_EffectKind]:
        """An effect may last, fade within a quarter or a year, or wait for a renewal."""
        return [
            _EffectKind(len(self.terms), strength=np.ones(len(month))),
            _EffectKind(self.main, strength=np.exp(-month / 2)),
            _EffectKind(len(self.terms), strength=np.exp(-month / 10)),
            _EffectKind(self.main, strength=yearly),
        ]


def fit_logistic(design: Callable[[slice], Any], sample: MonthsAtRisk, groups: Indices) -> Floats:
    """Return the weights, by Newton's method. ``design`` gives the columns of some pairs."""
    blocks = _blocks_of_whole_customers(sample.customer)
    weights = np.zeros(len(groups))
    weights[0] = np.log((sample.left.sum() + 0.5) / ((~sample.left).sum() + 0.5))
    first_block = design(blocks[0])
    # The first steps are rough anyway, so a part of the customers will do for them.
    stages = [blocks[::8], blocks] if len(blocks) > 16 else [blocks]
    for stage_blocks in stages:
        for _ in range(12):
            folds = [
                _approximate_loss(design, sample, stage_blocks[fold::_FOLDS], weights)
                for fold in range(_FOLDS)
            ]
            whole = sum(folds[1:], start=folds[0])
            step = whole.solve(groups, _STRICTNESS[0]) - weights
            # Far from the optimum the quadratic misleads, and a full step may overshoot.
            largest_move = max(np.abs(step @ first_block).max(), 1e-9)
            weights += step * min(1, 4 / largest_move)
            if step @ whole.curvature @ step < _SMALL_STEP**2 * whole.curvature[0, 0]:
                break

    repeats = whole.scatter.trace() / whole.curvature.trace()  # how often each fact is counted

    def held_out_loss(strictness: float) -> float:
        loss = sum(fold.loss((whole - fold).solve(groups, strictness)) for fold in folds)
        # A laxer choice must win by more than one useless term would by chance.
        return loss - _STRICTNESS.index(strictness) * float(repeats)

    return whole.solve(groups, min(_STRICTNESS, key=held_out_loss))


def _blocks_of_whole_customers(customer: Indices) -> list[slice]:
    size = min(PAIRS_PER_BLOCK, 1 + len(customer) // _FOLDS)
    starts = np.searchsorted(customer, customer[::size])
    edges = np.unique([*starts, len(customer)])
    return [slice(start, end) for start, end in pairwise(edges)]


@dataclass(frozen=True)
class _Quadratic:
    """A quadratic approximation of some customers' log loss, around the present weights."""

    pull: Floats  # the fall in loss for each weight, where all are zero
    curvature: Floats
    scatter: Floats  # of the slope, over customers

    def __add__(self, other: Self) -> Self:
        return type(self)(
            pull=self.pull + other.pull,
            curvature=self.curvature + other.curvature,
            scatter=self.scatter + other.scatter,
        )

    def __sub__(self, other: Self) -> Self:
        return type(self)(
            pull=self.pull - other.pull,
            curvature=self.curvature - other.curvature,
            scatter=self.scatter - other.scatter,
        )

    def loss(self, weights: Floats) -> float:
        return float(weights @ (self.curvature @ weights / 2 - self.pull))

    def solve(self, groups: Indices, strictness: float) -> Floats:
        """The best weights, with a ridge learned for each group by MacKay's (1992) update.

        Its count of fitted parameters is replaced by Takeuchi's (1976), which is, to first order,
        what leaving out one customer at a time would add to the loss.
        """
        penalties = np.full(groups.max() + 1, 10.0)
        for _ in range(10):
            penalties[0] = _WEAKEST_PENALTY
            live = np.flatnonzero(np.isfinite(penalties[groups]))
            live_groups = groups[live]
            curvature = self.curvature[live][:, live]
            scatter = self.scatter[live][:, live]
            inverse = np.linalg.inv(curvature + np.diag(penalties[live_groups]))
            live_weights = inverse @ self.pull[live]
            takeuchi_count = np.bincount(live_groups, (inverse * scatter).sum(axis=1))
            mackay_count = np.bincount(live_groups, (inverse * curvature).sum(axis=1))
            # The scatter alone is too small for a level that has no leavers yet.
            parameter_count = np.maximum(takeuchi_count, mackay_count)
            squared_size = np.bincount(live_groups, live_weights**2)
            wanted = (strictness * parameter_count + 1e-12) / (squared_size + 1e-20)
            # A group that is shrunk to nothing is dropped, which makes later rounds cheap.
            updated = np.where(mackay_count < 0.01, np.inf, np.maximum(wanted, _WEAKEST_PENALTY))
            penalties[live_groups] = updated[live_groups]
        weights = np.zeros(len(groups))
        weights[live] = live_weights
        return weights


def _approximate_loss(
    design: Callable[[slice], Any], sample: MonthsAtRisk, blocks: list[slice], weights: Floats
) -> _Quadratic:
    slope = np.zeros(len(weights))
    curvature = np.zeros((len(weights), len(weights)))
    scatter = np.zeros_like(curvature)
    for pairs in blocks:
        lines = design(pairs)
        hazard = expit(weights.astype(np.float32) @ lines)
        _, starts = np.unique(sample.customer[pairs], return_index=True)
        by_customer = np.add.reduceat(lines * (sample.left[pairs] - hazard), starts, axis=1)
        lines *= np.sqrt(hazard * (1 - hazard))
        slope += by_customer.sum(axis=1)
        curvature += lines @ lines.T
        scatter += by_customer @ by_customer.T
    return _Quadratic(pull=curvature @ weights + slope, curvature=curvature, scatter=scatter)
