"""A logistic regression whose penalties are learned with the customer as the unit of evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from eprofits._arrays import Floats, Indices
from eprofits.models.survival._months import Sample

BLOCK, FOLDS = 2048, 3
WEAKEST = 0.1  # the least penalty, which keeps weights finite where nobody leaves
CLOSE = 0.15  # in log-odds: after a Newton step this small, the next is negligible
# The squared z-score that a term needs in order to stay. Held-out customers choose among these.
STRICTNESS = (1.6, 4.0, 12.0)


def fit_logistic(design: Callable[[slice], Any], sample: Sample, groups: Indices) -> Floats:
    """Return the weights, by Newton's method. ``design`` gives the columns of some pairs."""
    size = min(BLOCK, 1 + len(sample.row) // FOLDS)
    edges = np.unique([*np.searchsorted(sample.customer, sample.customer[::size]), len(sample.row)])
    blocks = list(map(slice, edges[:-1], edges[1:]))
    weights, probe = np.zeros(len(groups)), design(blocks[0])
    weights[0] = np.log((sample.left.sum() + 0.5) / ((~sample.left).sum() + 0.5))
    # The first steps are rough anyway, so a part of the customers will do for them.
    for some in [blocks[::8]] * (len(blocks) > 16) + [blocks]:
        for _ in range(12):
            folds = [_quadratic(design, sample, some[at::FOLDS], weights) for at in range(FOLDS)]
            whole = sum(folds[1:], folds[0])
            step = whole.solved(groups, STRICTNESS[0]) - weights
            # Far from the optimum the quadratic misleads, and a full step may overshoot.
            weights += step * min(1, 4 / max(np.abs(step @ probe).max(), 1e-9))
            if step @ whole.curvature @ step < CLOSE**2 * whole.curvature[0, 0]:
                break

    repeats = whole.scatter.trace() / whole.curvature.trace()  # how often each fact is counted

    def held_out(strictness: float) -> float:
        loss = sum(each.loss((whole - each).solved(groups, strictness)) for each in folds)
        # A laxer choice must win by more than one useless term would by chance.
        return loss - STRICTNESS.index(strictness) * float(repeats)

    return whole.solved(groups, min(STRICTNESS, key=held_out))


@dataclass(frozen=True)
class _Quadratic:
    """A quadratic approximation of some customers' log loss, around the present weights."""

    pull: Floats  # the fall in loss for each weight, where all are zero
    curvature: Floats
    scatter: Floats  # of the slope, over customers

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.add, vars(self).values(), vars(other).values()))

    def __sub__(self, other: Self) -> Self:
        return type(self)(*map(np.subtract, vars(self).values(), vars(other).values()))

    def loss(self, weights: Floats) -> float:
        return float(weights @ (self.curvature @ weights / 2 - self.pull))

    def solved(self, groups: Indices, strictness: float) -> Floats:
        """The best weights, with a ridge learned for each group by MacKay's (1992) update.

        Its count of fitted parameters is replaced by Takeuchi's (1976), which is, to first order,
        what leaving out one customer at a time would add to the loss.
        """
        penalties = np.full(groups.max() + 1, 10.0)
        for _ in range(10):
            penalties[0] = WEAKEST
            live = np.flatnonzero(np.isfinite(penalties[groups]))
            own = groups[live]
            curvature, scatter = self.curvature[live][:, live], self.scatter[live][:, live]
            inverse = np.linalg.inv(curvature + np.diag(penalties[own]))
            solved = inverse @ self.pull[live]
            # The scatter alone is too small for a level that has no leavers yet.
            spent = [np.bincount(own, (inverse * each).sum(1)) for each in (scatter, curvature)]
            sizes = np.bincount(own, solved**2)
            wanted = (strictness * np.maximum(*spent) + 1e-12) / (sizes + 1e-20)
            # A group that is shrunk to nothing is dropped, which makes later rounds cheap.
            penalties[own] = np.where(spent[1] < 0.01, np.inf, np.maximum(wanted, WEAKEST))[own]
        weights = np.zeros(len(groups))
        weights[live] = solved
        return weights


def _quadratic(
    design: Callable[[slice], Any], sample: Sample, blocks: list[slice], weights: Floats
) -> _Quadratic:
    slope = np.zeros(len(weights))
    curvature, scatter = np.zeros((2, len(weights), len(weights)))
    for pairs in blocks:
        lines = design(pairs)
        chance = expit(weights.astype(np.float32) @ lines)
        _, starts = np.unique(sample.customer[pairs], return_index=True)
        by_customer = np.add.reduceat(lines * (sample.left[pairs] - chance), starts, axis=1)
        lines *= np.sqrt(chance * (1 - chance))
        slope += by_customer.sum(axis=1)
        curvature += lines @ lines.T
        scatter += by_customer @ by_customer.T
    return _Quadratic(curvature @ weights + slope, curvature, scatter)
