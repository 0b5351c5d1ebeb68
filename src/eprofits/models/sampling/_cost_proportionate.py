"""Sampling in proportion to cost (Zadrozny, Langford and Abe, 2003; Elkan, 2001)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits._arrays import Indices
from eprofits._docstrings import documented
from eprofits._validation import number, one_of
from eprofits.diagnostics import Diagnostic
from eprofits.models._base import draw_seed
from eprofits.models._cost_parameters import TakesCosts
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models.sampling._base import Sampler


@documented(MODEL_TERMS)
class CostSensitiveSampler(Sampler, TakesCosts):
    """Resamples training rows by the money at stake, so that any classifier learns the costs.

    A row's stake is what the right decision gains over the wrong one. Its label becomes the action
    that pays for it. The sampler can be a step of an imbalanced-learn pipeline. A classifier that
    is trained on the sample learns whom to target and not who churns, so use its ``predict``.

    Parameters
    ----------
    method
        ``"rejection sampling"`` keeps each row with a probability in proportion to its stake.
        ``"oversampling"`` repeats each row in proportion to its stake.
    oversampling_norm
        For oversampling, the share of a full stake that earns one copy. Copies are rounded up, so
        at 0.1 a row with a full stake appears ten times.
    percentile_threshold
        The quantile of the stakes, from 0 to 1, that counts as a full stake. Larger stakes count as
        full too, so that a few extreme customers do not take over the sample.

    Attributes
    ----------
    sample_indices_
        The positions in X of the sampled rows.
    sampling_strategy_
        The number of sampled rows with each label.

    Examples
    --------
    >>> from eprofits.models import CostSensitiveSampler
    >>> complaints = [[0]] * 60 + [[3]] * 40
    >>> churned = [0] * 88 + [1] * 12  # 30% of the customers who complained
    >>> sampler = CostSensitiveSampler("oversampling")
    >>> X, y = sampler.fit_resample(complaints, churned, fn_cost=100, fp_cost=20)
    >>> sampler.sampling_strategy_
    {0: 176, 1: 120}
    """

    # For scorers: these methods of the classifier after it have the costs in them.
    _deciding_methods = ("predict", "predict_proba")

    def __init__(
        self,
        method: str = "rejection sampling",
        *,
        oversampling_norm: float = 0.1,
        percentile_threshold: float = 0.975,
        loss: Any = None,
        pos_label: object = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.oversampling_norm = oversampling_norm
        self.percentile_threshold = percentile_threshold
        self.loss = loss
        self.pos_label = pos_label
        self.random_state = random_state

    @documented(MODEL_TERMS)
    def fit_resample(self, X: Any, y: ArrayLike, **parameters: Any) -> tuple[Any, Any]:
        """Return the sampled X and y, each of the type that it was passed as."""
        return self._resample(X, y, parameters)

    def _reason_not_to_sample(self, given: dict[str, Any]) -> Diagnostic | None:
        one_of("method", self.method, ("rejection sampling", "oversampling"))
        if self._lacks_costs(given) and given.get("sample_weight") is None:
            return Diagnostic(
                "no-costs",
                "No costs were given, so every row is kept and the sampler has no effect.",
                hint="Pass `fp_cost=` (the cost of a needless offer) and `fn_cost=` (the cost of a "
                "missed churner) to fit_resample(), or set `loss=`.",
            )
        return None

    def _sample(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[Indices, Any]:
        objective, _ = self._bind(X, y, given)
        gain = objective.gain
        stakes = np.abs(gain)
        quantile = number("percentile_threshold", self.percentile_threshold, 0, 1)
        full_stake = np.quantile(stakes, quantile) or stakes.max()
        shares = (stakes / full_stake).clip(max=1)
        if self.method == "oversampling":
            share_per_copy = number("oversampling_norm", self.oversampling_norm, 1e-3, 1)
            copies = np.ceil(np.round(shares / share_per_copy, 9))
        else:
            rng = np.random.default_rng(draw_seed(self.random_state))
            copies = rng.random(len(gain)) < shares
        rows = np.repeat(np.arange(len(gain)), copies.astype(int))
        return rows, self._labels(gain[rows] > 0)
