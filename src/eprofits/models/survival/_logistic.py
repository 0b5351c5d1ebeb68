"""A logistic regression whose penalties are learned with the customer as the unit of evidence."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from eprofits._inputs import Floats, Rows
from eprofits.models.survival._months import Sample

BLOCK = 4096
WEAKEST, STRONGEST = 0.1, 1e8
# At 1, a third of the useless terms would stay in the model.
STRICTNESS = 2.0


def fit_logistic(design: Callable[[slice], Any], sample: Sample, groups: Rows) -> Floats:
    """Return the weights, by Newton's method. ``design`` gives the lines of some pairs."""
    starts = np.searchsorted(sample.customer, sample.customer[::BLOCK])
    edges = np.unique([*starts, len(sample.row)])
    blocks = list(map(slice, edges[:-1], edges[1:]))
    weights = np.zeros(len(groups))
    weights[0] = np.log((sample.left.sum() + 0.5) / ((~sample.left).sum() + 0.5))
    # The first steps are rough anyway, so a part of the customers will do for them.
    for some in [blocks[::6]] * (len(blocks) > 6) + [blocks]:
        for _ in range(12):
            slope, curvature, scatter, lines = _derivatives(design, sample, some, weights)
            step = _penalised(curvature @ weights + slope, curvature, scatter, groups) - weights
            # Far from the optimum the quadratic misleads, and a full step may overshoot.
            weights += step * min(1, 4 / max(np.abs(lines @ step).max(), 1e-9))
            if step @ curvature @ step < 2e-3 * curvature[0, 0]:
                break
    return weights


def _derivatives(
    design: Callable[[slice], Any], sample: Sample, blocks: list[slice], weights: Floats
) -> tuple[Floats, Floats, Floats, Any]:
    """The likelihood's slope and curvature, the slope's scatter over customers, and some lines."""
    slope = np.zeros(len(weights))
    curvature, scatter = np.zeros((2, len(weights), len(weights)))
    for pairs in blocks:
        lines = design(pairs)
        chance = expit(lines @ weights.astype(np.float32))
        _, starts = np.unique(sample.customer[pairs], return_index=True)
        errors = sample.left[pairs] - chance, np.arange(len(lines)), np.append(starts, len(lines))
        by_customer = sparse.csr_array(errors) @ lines
        weighed = lines * np.sqrt(chance * (1 - chance))[:, None]
        slope += by_customer.sum(axis=0)
        curvature += weighed.T @ weighed
        scatter += by_customer.T @ by_customer
    return slope, curvature, scatter, design(blocks[0])


def _penalised(target: Floats, curvature: Floats, scatter: Floats, groups: Rows) -> Floats:
    """Solve the quadratic, with a ridge for each group of terms.

    This is MacKay's (1992) update. Its count of fitted parameters is replaced by Takeuchi's (1976),
    which is what leaving out one customer at a time would add to the loss, to first order.
    """
    penalties = np.full(groups.max() + 1, 10.0)
    for _ in range(15):
        penalties[0] = WEAKEST
        live = np.flatnonzero(penalties[groups] < STRONGEST)
        own, part = groups[live], np.ix_(live, live)
        inverse = linalg.inv(curvature[part] + np.diag(penalties[own]), check_finite=False)
        solved = inverse @ target[live]
        # The scatter is too small for a level that has no leavers yet.
        spent = np.maximum(
            *(np.bincount(own, (inverse * each[part]).sum(axis=1)) for each in (scatter, curvature))
        )
        wanted = (STRICTNESS * spent + 1e-12) / (np.bincount(own, solved**2) + 1e-20)
        penalties[own] = np.maximum(wanted, WEAKEST)[own]
    weights = np.zeros(len(groups))
    weights[live] = solved
    return weights
