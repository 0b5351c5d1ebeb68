"""Sampling in proportion to cost (Zadrozny, Langford and Abe, 2003; Elkan, 2001)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits._inputs import Rows, number, one_of
from eprofits.models._base import draw_seed
from eprofits.models._loss import TakesCosts
from eprofits.models.sampling._resampling import Sampler


class CostSensitiveSampler(Sampler, TakesCosts):
    """Draws rows by what is at stake, so that a plain classifier learns the cheaper action.

    A row's label becomes the action that pays for it.

    Parameters
    ----------
    method
        ``"rejection sampling"`` keeps a row with its relative stake as probability.
        ``"oversampling"`` repeats it once for each ``oversampling_norm`` of that, rounded up.
    percentile_threshold
        The quantile of the stakes that counts as 1. Larger ones count as 1 too.
    loss, pos_label, random_state
        The costs as for any model, the class to target, and the seed.

    Attributes
    ----------
    sample_indices_
        The positions of the sampled rows.
    sampling_strategy_
        How many of them have each label.
    """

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

    def fit_resample(self, X: Any, y: ArrayLike, **parameters: Any) -> tuple[Any, Any]:
        """Return the sampled X and y, each of its own type. ``parameters`` are the loss's."""
        return self._resample(X, y, parameters)

    def _idle(self, given: dict[str, Any]) -> str | None:
        one_of("method", self.method, ("rejection sampling", "oversampling"))
        if self._lacks_costs(given) and given.get("sample_weight") is None:
            return (
                "No costs were given, so every row is kept. Pass `fp_cost=` and `fn_cost=` to "
                "fit_resample(), or set `loss=`."
            )
        return None

    def _sample(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[Rows, Any]:
        gain = self._bind(X, y, given)[0].gain
        stakes = np.abs(gain)
        cap = np.quantile(stakes, number("percentile_threshold", self.percentile_threshold, 0, 1))
        shares = (stakes / (cap or stakes.max())).clip(max=1)
        if self.method == "oversampling":
            copies = np.ceil(
                np.round(shares / number("oversampling_norm", self.oversampling_norm, 1e-3, 1), 9)
            )
        else:
            copies = np.random.default_rng(draw_seed(self.random_state)).random(len(gain)) < shares
        rows = np.repeat(np.arange(len(gain)), copies.astype(int))
        return rows, self._labels(gain[rows] > 0)
